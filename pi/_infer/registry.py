"""The tables of hand-written rules, and the decorators that fill them.

A rule takes its op's operands by position: a `TensorMeta` for a tensor, a `dtype` for a
ScalarType, a tuple for a list, and otherwise the constant or symbol itself. It raises for operands
that PyTorch refuses, and the engine puts the op's name in front of the message. Sizes may be
symbolic, and a plain `if` on them is fine: a branch that only guards a `raise` becomes a run-time
check. Use `sym_min`, `sym_max`, `same` and `surely` where the result would otherwise depend on one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

Rule = Callable[..., Any]
_R = TypeVar("_R", bound=Rule)

RULES: dict[str, Rule] = {}
SHAPE_RULES: dict[str, Rule] = {}
DTYPE_RULES: dict[str, Rule] = {}
CHECKS: dict[str, Rule] = {}
# Ops whose results have the types of another op's, called on the same operands.
TWINS: dict[str, str] = {}


def _filler(table: dict[str, Rule]) -> Callable[..., Callable[[_R], _R]]:
    def for_ops(*names: str) -> Callable[[_R], _R]:
        def register(function: _R) -> _R:
            for name in names:
                if table.setdefault(name, function) is not function:
                    raise ValueError(f"{name} has two rules")
            return function

        return register

    return for_ops


# Returns a `TensorMeta`, a tuple of them, or a list for `Tensor[]`; for a result that is not a
# tensor, the text of its type.
rule = _filler(RULES)
# These replace one half of the library's rule. They return a tuple for several results.
shape_rule = _filler(SHAPE_RULES)
dtype_rule = _filler(DTYPE_RULES)
# Runs ahead of a rule that is right for valid operands but too lax.
check = _filler(CHECKS)
