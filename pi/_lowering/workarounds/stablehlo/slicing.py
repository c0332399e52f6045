"""Reads and writes of part of a tensor."""

from __future__ import annotations

from torch_mlir import ir

from pi._base import dtypes
from pi._base.symbolic import IntLike, depends_on_data
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._infer.rules.slicing import from_the_front
from pi._ir.editing import before, emit
from pi._ir.layers import passed_as
from pi._ir.reading import Op, Value, ops_by_name, producer, users_of
from pi._lowering.stablehlo.tensors import cast, measured, select
from pi._lowering.targets import STABLEHLO
from pi._lowering.workarounds.stablehlo import XLA_RELEASE
from pi._lowering.workarounds.table import REFUSED, WRONG, Site, edit, workaround

_SLICE_WRITE = "stablehlo.dynamic_update_slice"
# For each op that XLA does in place on its first operand, which operand has the new elements.
_NEW_ELEMENTS = {_SLICE_WRITE: 1, "stablehlo.scatter": 2}
# XLA may find that what these give is their first operand's memory.
_VIEWS = tuple(
    f"stablehlo.{name}"
    for name in (
        "broadcast_in_dim",
        "dynamic_broadcast_in_dim",
        "dynamic_reshape",
        "real_dynamic_slice",
        "reshape",
        "slice",
        "transpose",
    )
)


@workaround("aten.narrow", effect=REFUSED, targets=[STABLEHLO], priority=1)
def narrow_from_a_computed_start(
    site: Site, self: Tensor, dim: int, start: IntLike, length: IntLike
) -> Tensor | None:
    """The decomposition is a slice between two bounds, whose length then depends on values."""
    if not depends_on_data(start):
        return None
    return aten.index_select(
        self, dim, aten.arange(length) + from_the_front(start, self.shape[dim])
    )


@edit(STABLEHLO, effect=WRONG, release=XLA_RELEASE)
def write_views_into_copies(module: ir.Module) -> None:
    """In `x[0, 0] = x[0, 0].flip(-1)`, XLA may overwrite elements that it has yet to read.

    `ShouldFuseInPlaceOp` keeps a read of the written tensor out of the write's loop, but only if
    both have the very same operand. It does not look through a reshape. On the CPU no barrier
    lasts until fusion, so the write gets a copy, which a barrier keeps from being folded.
    """
    ops = ops_by_name(module)
    calls = ops["func.call"]
    for name, at in _NEW_ELEMENTS.items():
        for write in ops[name]:
            is_constant = producer(write.operands[at], "stablehlo.constant") is not None
            viewed = _viewed_by(write.operands[0])
            if viewed and not is_constant and _are_shared([write.operands[0], *viewed], calls):
                with before(write):
                    true = cast(True, dtypes.bool).value
                    keeps = measured(emit("stablehlo.optimization_barrier", true.type, true))
                    write.operands[0] = select(keeps, measured(write.operands[0]), 0).value


def _viewed_by(tensor: Value) -> list[Value]:
    """The tensors whose memory XLA may find this one to be, from the nearest on."""
    found = []
    while op := producer(tensor, _SLICE_WRITE, *_VIEWS):
        if op.name == _SLICE_WRITE and op.operands[1].type != tensor.type:
            break
        # A write of every element gives what is written.
        tensor = op.operands[1 if op.name == _SLICE_WRITE else 0]
        found.append(tensor)
    return found


def _are_shared(tensors: list[Value], calls: list[Op]) -> bool:
    """Whether any has several users, here or, if the last is a layer's argument, in a caller."""
    if producer(tensors[-1]) is None:
        tensors = tensors + passed_as(tensors[-1], calls)
    return any(len(users_of(tensor)) > 1 for tensor in tensors)
