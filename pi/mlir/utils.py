"""Building IR by hand."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from torch_mlir import ir

from pi._core import context as contexts
from pi._core.trace import Trace


@contextmanager
def mlir_mod_ctx(
    src: str | None = None, context: ir.Context | None = None, location: ir.Location | None = None
) -> Iterator[ir.Module]:
    """Gives a module, new or parsed from `src`, to whose body both pi and upstream's builders add."""
    context = context or (location.context if location else contexts.new_context())
    contexts.prepare(context)
    context.load_all_available_dialects()
    with context, location or ir.Location.unknown():
        module = ir.Module.create() if src is None else ir.Module.parse(src)
        trace = Trace(module, module.body, ambient=True)
        try:
            with ir.InsertionPoint(module.body), trace.active():
                yield module
        finally:
            trace.close()
