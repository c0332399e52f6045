"""Storing a function's result in a tensor that exists: its first operand, or `out`."""

from __future__ import annotations

from pi._base import errors
from pi._base.size import Shape
from pi._base.symbolic import same
from pi._core import aliasing
from pi._core.grad_mode import grad_mode
from pi._core.ops import aten
from pi._core.tensor import Tensor


def update(name: str, result: Tensor, target: Tensor, *operands: object) -> Tensor:
    """Finishes an in-place call, whose other operands may be the target but not a part of it."""
    if not isinstance(result, Tensor):  # An operator gives NotImplemented for a strange operand.
        return result
    aliasing.refuse_partial_overlap(target, *operands)
    return aliasing.assign(target, result, name)


def update_unordered(name: str, result: Tensor, target: Tensor, *operands: object) -> Tensor:
    """As `update`, where PyTorch writes in no fixed order, so no operand may share an element."""
    aliasing.refuse_any_overlap(target, *operands)
    return aliasing.assign(target, result, name)


def update_unrecorded(name: str, result: Tensor, target: Tensor, *operands: object) -> Tensor:
    """As `update`, for an op that PyTorch's autograd never sees."""
    with grad_mode(enabled=False):
        return update(name, result, target, *operands)


def store(name: str, result: object, out: object, exact: bool) -> object:
    """Writes a result, or a tuple of them, to `out`. If `exact`, the dtypes must be the same."""
    if isinstance(out, (tuple, list)) and isinstance(result, tuple) and len(out) == len(result):
        stored = [store(name, one, each, exact) for one, each in zip(result, out, strict=True)]
        return getattr(result, "_make", tuple)(stored)  # A named tuple stays one.
    if not (isinstance(out, Tensor) and isinstance(result, Tensor)):
        raise errors.TypeError(f"{name}: out must hold one tensor for each result")
    if exact and out.dtype is not result.dtype:
        raise errors.DTypeError(f"{name}: out is {out.dtype}, but the result is {result.dtype}")
    if not same(out.shape, result.shape):
        resize(out, result.shape)
    return aliasing.assign(out, result, name)


def resize(out: Tensor, shape: Shape) -> None:
    """PyTorch keeps the memory where it suffices, so `out`'s aliases may see what is written."""
    resized = aten.new_empty(out, shape)
    if not (out._cell.root or out._cell).meta.is_empty:
        aliasing.stand_in("resizing out=", out, resized)
    aliasing.rebind(out, resized)
