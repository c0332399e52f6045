"""Functions that write elements by position or by mask."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from pi._base import dtypes, errors
from pi._base.size import wrap_dim
from pi._base.symbolic import same, surely
from pi._core import aliasing, scalars
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._core.trace import require, require_sizes
from pi._functions.indexing.reading import clamped, require_int64
from pi._functions.layouts import as_contiguous, contiguous_if_all_are
from pi._functions.types import Number
from pi._infer.rules.indexing import POSITIONS, REDUCTIONS


def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Number | Tensor | None = None,
    *,
    value: Number | Tensor | None = None,
    reduce: str | None = None,
) -> Tensor:
    """A copy of `input` with `src` stored at the positions along `dim` that `index` gives."""
    source: Any = value if src is None else src
    if reduce is None and not isinstance(source, complex):
        return aten.scatter(input, dim, index, source)
    if not isinstance(source, Tensor):
        source = aten.expand(scalars.to_tensor(source, input.dtype), index.shape)
    if reduce is None:
        return aten.scatter.src(input, dim, index, source)
    return aten.scatter.reduce(input, dim, index, source, reduce=reduce)


def _check_slices(name: str, input: Tensor, dim: int, index: Tensor, source: Tensor) -> None:
    """`source` must hold one of `input`'s slices for each entry of `index`."""
    if index.ndim > 1:
        raise errors.IndexError(f"{name}: the index must be a vector, but is {index._meta}")
    if index.dtype not in POSITIONS:
        raise errors.DTypeError(f"{name}: expected an int64 or int32 index, not {index._meta}")
    wanted, given = list(input.shape or [1]), source.shape or [1]
    wanted[dim] = index.numel()
    mismatch = (
        f"{name}: source {source._meta} must have {wanted[dim]} slices along dim {dim}, "
        f"each shaped as those of {input._meta}"
    )
    if name == "index_copy" and (len(given) != len(wanted) or surely(given[dim] != wanted[dim])):
        raise errors.IndexError(mismatch)
    require_sizes(given, wanted, mismatch)


def _put_slices(input: Tensor, dim: int, index: Tensor, source: Tensor, add: bool) -> Tensor:
    if not input.ndim:
        return _put_slices(input[None], dim, index, source, add)[0]
    written = aten.index_put(input, [*[None] * dim, aten.flatten(index)], source, add)
    return as_contiguous(written, is_guess=False)


def _without_negatives(index: Tensor, input: Tensor, dim: int) -> Tensor:
    """`index_put` counts a negative index from the end, where these must find it out of bounds."""
    return aten.masked_fill(index, index < 0, input.shape[dim] if input.ndim else 1)


def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """A copy of `input` whose slices at `index` along `dim` are those of `source`."""
    dim = wrap_dim(dim, input.ndim)
    _check_slices("index_copy", input, dim, index, source)
    require_int64("index_copy", index)
    return _put_slices(input, dim, _without_negatives(index, input, dim), source, add=False)


def index_add(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1
) -> Tensor:
    """As `index_copy`, but it adds `alpha * source` to what is there."""
    dim = wrap_dim(dim, input.ndim)
    _check_slices("index_add", input, dim, index, source)
    if not same(alpha, 1):
        source = source * scalars.to_tensor(alpha, source.dtype)
    return _put_slices(input, dim, _without_negatives(index, input, dim), source, add=True)


def index_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """As `index_copy`, but it combines all the slices that reach one position."""
    if reduce not in REDUCTIONS[1:]:
        raise errors.RuntimeError(f"index_reduce: reduce must be one of {REDUCTIONS[1:]}")
    dim = wrap_dim(dim, input.ndim)
    _check_slices("index_reduce", input, dim, index, source)
    along = [index.numel() if at == dim else 1 for at in range(source.ndim)]
    index = aten.expand(aten.reshape(index, along), source.shape)
    return aten.scatter_reduce(input, dim, index, source, reduce, include_self=include_self)


def index_fill(input: Tensor, dim: int, index: Tensor, value: Number | Tensor) -> Tensor:
    """A copy of `input` whose slices at `index` along `dim` are filled with `value`."""
    if index.dtype is not dtypes.int64:
        raise errors.IndexError(f"index_fill: expected an int64 index, but got {index._meta}")
    require(index.ndim <= 1, f"index_fill: the index must be a vector, but is {index._meta}")
    if isinstance(value, Tensor):
        require(not value.ndim, f"index_fill: the value must have no dims, but is {value._meta}")
        value = aten.to.dtype(value, input.dtype)
        if value.requires_grad:  # An index that repeats must count once in the gradient.
            filled = index_fill(aten.zeros_like(input), dim, index, 1) != 0
            return aten.where(filled, value, input)
    else:
        value = scalars.to_tensor(value, input.dtype)
    written = _put_slices(input, wrap_dim(dim, input.ndim), index, value, add=False)
    return contiguous_if_all_are(written, input)


def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """A copy of `input` with `source` stored at these positions of its flattened form."""
    require_int64("put", index)
    mismatch = f"put: index {index._meta} and source {source._meta} must have as many elements"
    if surely(index.numel() != source.numel()):
        raise errors.IndexError(mismatch)
    require(index.numel() == source.numel(), mismatch)
    flat, index, source = map(aten.flatten, (input, index, source))
    written = aten.index_put(flat, [index], source, accumulate)
    return contiguous_if_all_are(aten.reshape(written, input.shape), input)


def fill_diagonal_(input: Tensor, fill_value: Number, wrap: bool = False) -> Tensor:
    """Fills the main diagonal. With `wrap`, it starts again below itself in a tall matrix."""
    shape = input.shape
    require(input.ndim > 1, f"fill_diagonal_: needs at least 2 dims, but got {input._meta}")
    for size in shape[1:] if input.ndim > 2 else ():
        require(size == shape[0], f"fill_diagonal_: the sizes of {input._meta} must all be equal")
    step = sum(math.prod(shape[dim + 1 :]) for dim in range(input.ndim))
    positions = aten.reshape(aten.arange(input.numel()), shape)
    diagonal = positions % step == 0
    if not wrap:
        diagonal = diagonal & (positions < shape[1] * step)
    filled = aten.where(diagonal, scalars.to_tensor(fill_value, input.dtype), input)
    return aliasing.assign(input, filled, "fill_diagonal_")


def _unsafe_masked_index_put_accumulate(
    input: Tensor, mask: Tensor, indices: Sequence[Tensor | None], values: Tensor
) -> Tensor:
    """Adds `values` to `input[indices]` where `mask` is true, whatever the indices elsewhere."""
    if same(input.numel(), 0):
        return aten.clone(input)
    return aten.index_put(input, clamped(input, indices), aten.masked_fill(values, ~mask, 0), True)
