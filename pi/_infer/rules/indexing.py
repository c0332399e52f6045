"""Ops that read or write elements at computed positions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from pi._base import dtypes, errors
from pi._base.size import Shape, broadcast_size, shape_text, wrap_dim
from pi._base.symbolic import IntLike, bounds, same, unknown_int
from pi._infer import layout
from pi._infer.checks import check_one_dtype
from pi._infer.meta import TensorMeta
from pi._infer.promotion import Operand, broadcast
from pi._infer.registry import rule

MASKS = (dtypes.bool, dtypes.uint8)
POSITIONS = (dtypes.int64, dtypes.int32)
REDUCTIONS = ("sum", "prod", "mean", "amax", "amin")

Indices = Sequence["TensorMeta | None"]


def count_within(mask: TensorMeta) -> IntLike:
    """The number of a tensor's elements that are not zero."""
    return unknown_int(0, bounds(mask.numel)[1])


class Selection(NamedTuple):
    """The shape of `x[indices]`: kept sizes, the indices' broadcast shape, and more kept sizes."""

    before: list[IntLike]
    picked: list[IntLike]
    after: list[IntLike]
    counted: bool  # Whether the last of `picked` is the number of elements that a mask selects.


def selection(self: TensorMeta, indices: Indices) -> Selection:
    dims: list[int] = []
    shapes, masks, dim = [], [], 0
    for index in indices:
        width = index.rank if index is not None and index.dtype in MASKS else 1
        if dim + width > self.rank or not width:
            raise errors.IndexError(f"the indices take more dims than the {self.rank} of {self}")
        if index is not None:
            dims += range(dim, dim + width)
            if index.dtype in POSITIONS:
                shapes.append(index.shape)
            elif index.dtype not in MASKS:
                raise errors.IndexError(
                    f"{index} cannot be an index: it holds neither positions (int64, int32) "
                    "nor a mask (bool, uint8)"
                )
            elif any(a != b for a, b in zip(index.shape, self.shape[dim:], strict=False)):
                raise errors.IndexError(
                    f"the mask {index} must have the sizes that {self} has from dim {dim} on"
                )
            else:
                masks.append(index)
        dim += width
    if not dims:
        raise errors.IndexError("at least one index must be a tensor")
    try:
        picked = broadcast(*shapes)
    except errors.ShapeError as error:
        raise errors.IndexError(f"the indexing tensors' {error.args[0]}") from None
    counted = bool(masks) and (not picked or same(picked[-1], 1))
    if counted:
        picked[-1:] = [count_within(max(masks, key=lambda mask: bounds(mask.numel)[1]))]
    if any(same(self.shape[dim], 0) for dim in dims) and not masks and math.prod(picked) != 0:
        raise errors.IndexError(f"an index is out of bounds for a dim of size 0 in {self}")
    kept: list[IntLike] = [size for dim, size in enumerate(self.shape) if dim not in dims]
    place = dims[0] if dims[-1] - dims[0] == len(dims) - 1 else 0
    return Selection(kept[:place], picked, kept[place:], counted)


@rule("aten.index.Tensor", "aten.index.Tensor_hacked_twin")
def index(self: TensorMeta, indices: Indices) -> TensorMeta:
    before, picked, after, _ = selection(self, indices)
    return self.like([*before, *picked, *after])


@rule("aten.index_put", "aten.index_put.hacked_twin", strides=layout.like_first)
@rule("aten._index_put_impl", "aten._unsafe_index_put.hacked_twin")
def index_put(self: TensorMeta, indices: Indices, values: TensorMeta) -> TensorMeta:
    before, picked, after, counted = selection(self, indices)
    shape = [*before, *picked, *after]
    # How many elements a mask selects is known only at run time, so lowering checks that size.
    unchecked = len(after) if counted else None
    sizes = enumerate(zip(reversed(values.shape), reversed(shape), strict=False))
    if values.rank > len(shape) or any(
        broadcast_size(given, wanted) is None if at == unchecked else given != wanted
        for at, (given, wanted) in sizes
        if not same(given, 1)
    ):
        raise errors.ShapeError(
            f"the values {values} do not broadcast to the indexed shape {shape_text(shape)}"
        )
    check_one_dtype(input=self, values=values)
    return self.like()


def check_positions(index: TensorMeta) -> None:
    if index.dtype not in POSITIONS:
        raise errors.DTypeError(f"expected an int64 or int32 index, but got {index}")


def _sizes(self: TensorMeta) -> Shape:
    """These ops treat a 0-dim tensor as one of shape [1]."""
    return self.shape or (1,)


@rule("aten.index_select", strides=layout.contiguous)
def index_select(self: TensorMeta, dim: int, index: TensorMeta) -> TensorMeta:
    dim = wrap_dim(dim, self.rank)
    if index.rank > 1:
        raise errors.IndexError(f"the index must be a vector, but is {index}")
    check_positions(index)
    if not self.rank:
        if index.numel != 1:
            raise errors.ShapeError(f"a 0-dim tensor takes one index, but got {index}")
        return self.like()
    if same(self.shape[dim], 0) and index.numel != 0:
        raise errors.ShapeError(f"dim {dim} of {self} is empty, so nothing can be selected from it")
    return self.like([*self.shape[:dim], index.numel, *self.shape[dim + 1 :]])


def _check_within(index: TensorMeta, other: TensorMeta, apart_from: int | None) -> None:
    if len(_sizes(index)) != len(_sizes(other)):
        raise errors.ShapeError(f"index {index} must have as many dims as {other}")
    for dim, (ours, theirs) in enumerate(zip(_sizes(index), _sizes(other), strict=True)):
        if dim != apart_from and ours > theirs:
            raise errors.ShapeError(f"index {index} is larger than {other} at dim {dim}")


def _check_index(self: TensorMeta, dim: int, index: TensorMeta) -> None:
    dim = wrap_dim(dim, self.rank)
    if not same(index.numel, 0):
        check_positions(index)
        _check_within(index, self, dim)
        if same(_sizes(self)[dim], 0) and index.numel != 0:
            raise errors.ShapeError(f"an index is out of bounds: dim {dim} of {self} is empty")


@rule("aten.gather", strides=layout.contiguous)
def gather(self: TensorMeta, dim: int, index: TensorMeta) -> TensorMeta:
    _check_index(self, dim, index)
    return self.like(index.shape)


@rule("aten.scatter.src", "aten.scatter.value", "aten.scatter_add", strides=layout.contiguous)
def scatter(self: TensorMeta, dim: int, index: TensorMeta, source: Operand) -> TensorMeta:
    _check_index(self, dim, index)
    if isinstance(source, TensorMeta):
        check_one_dtype(input=self, src=source)
        if not same(index.numel, 0):
            _check_within(index, source, None)
    return self.like()


@rule("aten.scatter.reduce", strides=layout.contiguous)
def scatter_with_reduction(
    self: TensorMeta, dim: int, index: TensorMeta, source: TensorMeta, reduce: str
) -> TensorMeta:
    if reduce not in ("add", "multiply"):
        raise errors.RuntimeError(f"reduce must be 'add' or 'multiply', not {reduce!r}")
    return scatter(self, dim, index, source)


@rule("aten.scatter_reduce.two")
def scatter_reduce(
    self: TensorMeta, dim: int, index: TensorMeta, source: TensorMeta, reduce: str
) -> TensorMeta:
    if reduce not in (*REDUCTIONS, "max", "min"):
        raise errors.RuntimeError(f"reduce must be one of {REDUCTIONS}, not {reduce!r}")
    if self.dtype.is_complex and reduce.endswith(("max", "min")):
        raise errors.DTypeError(f"complex numbers have no {reduce}")
    if self.dtype is dtypes.bool and reduce == "mean":
        raise errors.DTypeError("bools have no mean")
    return scatter(self, dim, index, source)
