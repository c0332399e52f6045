"""Assembles the translated functions into the source of one module."""

import ast
import re

from torch_mlir import ir
from torch_mlir._mlir_libs._torchMlir import register_dialect

from codegen.library.function import translate_function
from codegen.library.source import DTYPE_PREFIX, SHAPE_PREFIX
from codegen.library.spelling import PRELUDE

_HEADER = f'''\
"""torch-mlir's shape and dtype rules, written by `python -m codegen.library`. Do not edit."""
from pi._infer.prelude import {", ".join(PRELUDE)}
from functools import reduce
'''


def translate_library(text: str) -> str:
    """Python source that defines `SHAPE_RULES` and `DTYPE_RULES`, each by op name."""
    context = ir.Context()
    register_dialect(context)
    module = ir.Module.parse(text, context)
    functions = _Functions(module)
    tables = [
        f"SHAPE_RULES = {functions.table(SHAPE_PREFIX)}",
        f"DTYPE_RULES = {functions.table(DTYPE_PREFIX)}",
    ]
    # The round trip drops the parentheses that precedence does not need.
    return ast.unparse(ast.parse("\n".join([_HEADER, *functions.definitions(), *tables]))) + "\n"


class _Functions:
    """Translates functions as they are asked for, so that unused helpers are left out."""

    def __init__(self, module: ir.Module) -> None:
        self._ops = {op.attributes["sym_name"].value: op.operation for op in module.body}
        self._name_of_symbol: dict[str, str] = {}
        # Most rules share their code with another; one copy of each keeps the import quick.
        self._name_of_source: dict[str, str] = {}

    def table(self, prefix: str) -> str:
        """A dict display of the rules whose symbols start with `prefix`."""
        rules = (symbol for symbol in self._ops if symbol.startswith(prefix))
        entries = (f"{rule.removeprefix(prefix)!r}: {self._python_name(rule)}" for rule in rules)
        return f"{{{', '.join(entries)}}}"

    def definitions(self) -> list[str]:
        """Every function that the tables need."""
        return [f"def {name}{source}" for source, name in self._name_of_source.items()]

    def _python_name(self, symbol: str) -> str:
        if symbol not in self._name_of_symbol:
            source = translate_function(self._ops[symbol], self._python_name)
            stem = re.sub(r"^__torch__.*\.|^__torch_mlir_", "", symbol).replace(".", "_")
            unique = f"{stem}_{len(self._name_of_source)}"
            self._name_of_symbol[symbol] = self._name_of_source.setdefault(source, unique)
        return self._name_of_symbol[symbol]
