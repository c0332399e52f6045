"""What pi knows about an op of the dialect: its ODS definition joined with PyTorch's schema."""

from __future__ import annotations

from typing import Any, NamedTuple


class Constraint(NamedTuple):
    """An ODS type constraint, taken apart. `kind` names a `pi::Kind` of the extension."""

    kind: str
    optional: bool = False
    list: bool = False
    optional_items: bool = False


class Parameter(NamedTuple):
    """One parameter of an op's wrapper."""

    name: str
    constraint: Constraint
    # PyTorch's spelling, without alias marks or `Sym`: `int[2]`, `Tensor?[]`, `ScalarType?`.
    # For an attribute, its ODS name: `I64Attr`.
    type: str
    required: bool = True
    default: Any = None
    keyword_only: bool = False
    written: bool = False
    # "operand", "optional" (an operand that may be left out), "variadic", "attribute",
    # or "result_types".
    role: str = "operand"


class Result(NamedTuple):
    name: str
    constraint: Constraint
    variadic: bool = False


class OpSchema(NamedTuple):
    name: str  # `aten.add.Tensor`
    packet: str  # `aten.add`
    parameters: tuple[Parameter, ...]
    results: tuple[Result, ...]
    # PyTorch's tags (`pointwise`, `nondeterministic_seeded`, `inplace_view`, ...), and `view`
    # where the results may alias the first operand.
    tags: frozenset[str]
    mlir_name: str  # `torch.aten.add.Tensor`
