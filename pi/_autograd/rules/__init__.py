"""The derivatives, in files by family. `pi._autograd.table` says how they are written."""

import functools
import importlib
import pkgutil


@functools.cache
def load() -> None:
    from pi._lowering import rewriter

    rewriter.load_table()  # Expansions use the rewrites, which must be registered in their order.
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
