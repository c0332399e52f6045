"""Reads `table.txt`, whose head says what its columns mean."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from codegen.errors import GeneratorError

PATH = Path(__file__).with_name("table.txt")

# Each prefix that a name may have, and the module that offers such names.
NAMESPACES = {
    "": "pi",
    "F": "pi.nn.functional",
    "fft": "pi.fft",
    "linalg": "pi.linalg",
    "masked": "pi.masked",
    "special": "pi.special",
}
_FORMS = frozenset(
    "function method function_ method_ unordered unrecorded rebinding out exact_out spread "
    "with_indices property setter static operator reflected shortcut".split()
)


@dataclass(frozen=True)
class Row:
    module: str
    names: tuple[str, ...]  # Each with its prefix, if it has one.
    source: str  # The name of the `def` in `module`. It is empty where an op is the function.
    bound: tuple[ast.expr, ...]  # The first arguments of that `def`.
    forms: frozenset[str]
    ops: tuple[str, ...]
    doc: str

    def names_in(self, prefix: str) -> list[str]:
        parts = (name.rpartition(".") for name in self.names)
        return [name for own_prefix, _, name in parts if own_prefix == prefix]

    def error(self, message: str) -> GeneratorError:
        return GeneratorError(f"{PATH.name}: {self.names[0]}: {message}")


def read(known_ops: Collection[str]) -> Iterator[Row]:
    module = ""
    for line in PATH.read_text("utf-8").splitlines():
        if line.startswith("["):
            module = line.strip("[]")
        elif line and not line.startswith("#"):
            row = _row(module, line)
            prefixes = {name.rpartition(".")[0] for name in row.names}
            for kind, given, known in (
                ("prefix", prefixes, NAMESPACES),
                ("form", row.forms, _FORMS),
                ("op", row.ops, known_ops),
            ):
                if unknown := sorted(each for each in given if each not in known):
                    raise row.error(f"there is no {kind} named {unknown[0]}")
            if {"unordered", "unrecorded"} <= row.forms:
                raise row.error("an update is unordered or unrecorded, but not both")
            yield row


def _row(module: str, line: str) -> Row:
    head, forms, ops, doc = (cell.strip() for cell in [*line.split("|", 3), "", "", ""][:4])
    names, _, given = (part.strip() for part in head.partition("="))
    first = names.split()[0].rpartition(".")[2]
    source, bound = given or ("" if doc else first), []
    if "(" in given:
        call = ast.parse(given, mode="eval").body
        assert isinstance(call, ast.Call)
        source, bound = ast.unparse(call.func), call.args
    return Row(
        module,
        tuple(names.split()),
        source,
        tuple(bound),
        frozenset(forms.split()),
        tuple(ops.split()),
        doc,
    )
