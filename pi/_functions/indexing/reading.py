"""Functions that read elements by position or by mask."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, overload

import numpy as np

from pi._base import dtypes, errors
from pi._base.size import wrap_dim
from pi._base.symbolic import IntLike, same, surely
from pi._core import deferred
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.layouts import as_contiguous
from pi._functions.reshaping import broadcast_shapes
from pi._functions.types import Real


def require_int64(name: str, index: Tensor) -> None:
    if index.dtype is not dtypes.int64:
        raise errors.DTypeError(f"{name}: expected an int64 index, but got {index._meta}")


def take(input: Tensor, index: Tensor) -> Tensor:
    """The elements at these positions of the flattened `input`."""
    require_int64("take", index)
    return aten.index.Tensor(aten.flatten(input), [index])


def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather`, with `input` and `indices` broadcast along the other dims."""
    require_int64("take_along_dim", indices)
    if dim is None:
        return aten.gather(aten.flatten(input), 0, aten.flatten(indices))
    if input.ndim != indices.ndim:
        raise errors.ShapeError(
            f"take_along_dim: input {input._meta} and indices {indices._meta} differ in rank"
        )
    dim = wrap_dim(dim, input.ndim)
    if input.ndim:
        shapes = [[*x.shape[:dim], 1, *x.shape[dim + 1 :]] for x in (input, indices)]
        shape = list(broadcast_shapes(*shapes))
        shape[dim] = -1
        indices = aten.where(indices < 0, indices + input.shape[dim], indices)
        input, indices = aten.expand(input, shape), aten.expand(indices, shape)
    return aten.gather(input, dim, indices)


def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """The elements where `mask` is true, as a vector. Only a constant mask gives a static size."""
    if mask.dtype is dtypes.bool and (known := deferred.values_if_constant(mask)) is not None:
        shape = broadcast_shapes(input.shape, mask.shape)
        if all(isinstance(size, int) for size in shape):
            positions = deferred.from_array(np.flatnonzero(np.broadcast_to(known, shape)))
            return aten.index_select(aten.reshape(aten.expand(input, shape), [-1]), 0, positions)
    return aten.masked_select(input, mask)


@overload
def nonzero(input: Tensor, *, as_tuple: Literal[False] = False) -> Tensor: ...
@overload
def nonzero(input: Tensor, *, as_tuple: Literal[True]) -> tuple[Tensor, ...]: ...
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Tensor | tuple[Tensor, ...]:
    """The positions of the elements that are not zero: one row each, or one vector for each dim."""
    if as_tuple:
        return argwhere(input if input.ndim else input[None]).unbind(1)
    return argwhere(input)


def argwhere(input: Tensor) -> Tensor:
    """The positions of the elements that are not zero, one row each."""
    return deferred.with_static_sizes(_positions_by_columns, input)


def _positions_by_columns(input: Tensor) -> Tensor:
    """PyTorch keeps them by columns. pi's inference does too, but not its evaluation."""
    positions = aten.nonzero(input)
    if input.ndim < 2 or not positions._meta.is_contiguous:
        return positions
    return positions.T.contiguous().T


def unravel_index(indices: Tensor, shape: IntLike | Sequence[IntLike]) -> tuple[Tensor, ...]:
    """The coordinates, in a tensor of this shape, of positions in its flattened form."""
    if indices.dtype._category != dtypes.INTEGER:
        raise errors.TypeError(f"unravel_index: expected integer indices, but got {indices._meta}")
    sizes = list(shape) if isinstance(shape, Sequence) else [shape]
    if not all(hasattr(size, "__index__") for size in sizes):
        raise errors.TypeError(f"unravel_index: the shape must hold only ints, but is {shape}")
    if any(surely(size < 0) for size in sizes):
        raise errors.ValueError(f"unravel_index: the shape {shape} has a negative size")
    flat = aten.to.dtype(indices, dtypes.int64)
    steps = [math.prod(sizes[dim + 1 :]) for dim in range(len(sizes))]
    return tuple(
        as_contiguous((flat if same(step, 1) else flat // step) % size, is_guess=True)
        for step, size in zip(steps, sizes, strict=True)
    )


def clamped(self: Tensor, indices: Sequence[Tensor | None]) -> list[Tensor | None]:
    return [
        None if index is None else aten.clamp(index, -size, size - 1)
        for index, size in zip(indices, self.shape, strict=False)
    ]


def _unsafe_masked_index(
    input: Tensor, mask: Tensor, indices: Sequence[Tensor | None], fill: Real
) -> Tensor:
    """`input[indices]` where `mask` is true, and `fill` elsewhere, whatever the indices there."""
    if same(input.numel(), 0):
        roomy = aten.new_zeros(input, [1 if same(size, 0) else size for size in input.shape])
        shape = aten.index.Tensor(roomy, clamped(roomy, indices)).shape
        return aten.new_full(input, shape, fill)
    return aten.index.Tensor(input, clamped(input, indices)).masked_fill(~mask, fill)
