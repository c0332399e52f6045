"""The one table of rewrites. Each has a test that shows the fault without it.

A rewrite takes a `Site` and then its op's operands, by position, as `pi._core.reader` reads them.
It returns what replaces the op's results, built with `pi.ops` or `pi._functions`; or, having
emitted nothing, None to leave the op alone. What it emits is rewritten in turn, and so is what
torch-mlir's decompositions emit, so it must not apply to its own output. Its docstring names the
fault. An op's rewrites are tried by `priority`, and then in the order of their definition.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, NamedTuple, TypeVar

from pi._core.reader import Call
from pi._infer.meta import TensorMeta

TORCH, LINALG, TOSA, STABLEHLO = "torch", "linalg-on-tensors", "tosa", "stablehlo"
# `BACKENDS` suits a fault in the conversions. A fault in a decomposition needs `TARGETS`.
BACKENDS = (LINALG, TOSA, STABLEHLO)
TARGETS = (TORCH, *BACKENDS)

_R = TypeVar("_R", bound=Callable[..., Any])


class Site(NamedTuple):
    """The op that is being rewritten."""

    call: Call
    results: list[Any]  # Their metas.
    target: str

    @property
    def name(self) -> str:
        return self.call.schema.name

    @property
    def result(self) -> TensorMeta:
        meta: TensorMeta = self.results[0]
        return meta

    def again(self, *operands: Any) -> Any:
        """The same op, with its leading operands replaced."""
        return self.call.emit([*operands, *self.call.operands[len(operands) :]])


class Rewrite(NamedTuple):
    function: Callable[..., Any]
    targets: Collection[str]
    priority: int


# By op name. Those under "*" are tried on every op.
REWRITES: dict[str, list[Rewrite]] = {}


def rewrite(
    *ops: str, targets: Collection[str] = BACKENDS, priority: int = 0
) -> Callable[[_R], _R]:
    def register(function: _R) -> _R:
        for op in ops:
            REWRITES.setdefault(op, []).append(Rewrite(function, targets, priority))
        return function

    return register
