"""The dialect as ODS defines it. Both readers produce these records."""

from __future__ import annotations

import re
from dataclasses import dataclass

from codegen.constraints import ATTRIBUTES, TYPES, unknown_constraint
from codegen.errors import GeneratorError

OPTIONAL = "Optional"
VARIADIC = "Variadic"

REGIONS = "regions"
NESTED = "nested"
SYMBOL = "symbol"

# Why an op of each structure has no wrapper.
STRUCTURES = {
    REGIONS: "has regions, which the caller fills",
    NESTED: "stands only inside a particular op, as its terminator or as a declaration",
    SYMBOL: "declares a symbol of the module",
}

_SLOT = re.compile(rf"(?:({OPTIONAL}|{VARIADIC})<(\w+)>|(\w+)):\$(\w+)")


@dataclass(frozen=True)
class Slot:
    """An operand, an attribute or a result."""

    name: str
    constraint: str
    arity: str = ""  # `OPTIONAL`, `VARIADIC`, or empty for exactly one.

    def __str__(self) -> str:
        constraint = f"{self.arity}<{self.constraint}>" if self.arity else self.constraint
        return f"{constraint}:${self.name}"

    @classmethod
    def parse(cls, text: str) -> Slot:
        match = _SLOT.fullmatch(text)
        if not match:
            raise GeneratorError(f"`{text}` is not of the form `Constraint:$name`")
        return cls(match[4], match[2] or match[3], match[1] or "")


@dataclass(frozen=True)
class OdsOp:
    """One op. A structural op is known by its name and its `structure` alone."""

    name: str
    operands: tuple[Slot, ...] = ()
    attributes: tuple[Slot, ...] = ()
    results: tuple[Slot, ...] = ()
    structure: str = ""  # A key of `STRUCTURES`, or empty.

    def __post_init__(self) -> None:
        for slots, known in (self.operands + self.results, TYPES), (self.attributes, ATTRIBUTES):
            for slot in slots:
                if slot.constraint not in known:
                    raise unknown_constraint(self.name, slot.name, slot.constraint)

    def __str__(self) -> str:
        if self.structure:
            return f"{self.name} [{self.structure}]"
        attributes = f" {{{_joined(self.attributes)}}}" if self.attributes else ""
        return f"{self.name}({_joined(self.operands)}){attributes} -> ({_joined(self.results)})"

    @classmethod
    def parse(cls, line: str) -> OdsOp:
        """The inverse of `str`."""
        if match := re.fullmatch(rf"([\w.]+) \[({'|'.join(STRUCTURES)})\]", line):
            return cls(match[1], structure=match[2])
        if match := re.fullmatch(r"([\w.]+)\((.*?)\)(?: \{(.*)\})? -> \((.*)\)", line):
            return cls(match[1], _slots(match[2]), _slots(match[3]), _slots(match[4]))
        raise GeneratorError(f"cannot read the op definition `{line}`")


Dialect = dict[str, OdsOp]


def dialect_of(ops: list[OdsOp]) -> Dialect:
    return {op.name: op for op in sorted(ops, key=lambda op: op.name)}


def _joined(slots: tuple[Slot, ...]) -> str:
    return ", ".join(map(str, slots))


def _slots(text: str | None) -> tuple[Slot, ...]:
    return tuple(map(Slot.parse, text.split(", "))) if text else ()
