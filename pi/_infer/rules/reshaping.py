"""Ops that show the same elements in another shape or order: as a view, where the strides allow."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pi._base import dtypes, errors
from pi._base.size import Shape, shape_text, wrap_dim, wrap_dims
from pi._base.symbolic import IntLike, same
from pi._infer import layout
from pi._infer.checks import existing_dim
from pi._infer.meta import Copied, TensorMeta, ViewOrCopy, contiguous_strides, tensor
from pi._infer.registry import rule


def _resolve_shape(sizes: Shape, count: IntLike, subject: str) -> list[IntLike]:
    """`sizes` with its -1 worked out, checked to hold `count` elements."""

    def refuse(why: str) -> errors.ShapeError:
        return errors.ShapeError(f"{subject} cannot take the shape {shape_text(sizes)}: {why}")

    free = [at for at, size in enumerate(sizes) if same(size, -1)]
    known = [size for at, size in enumerate(sizes) if at not in free]
    if len(free) > 1:
        raise refuse("only one size can be -1")
    if any(size < 0 for size in known):
        raise refuse("a size is negative")
    product, shape = math.prod(known), list(sizes)
    if free and product == 0:
        raise refuse("beside a size of 0, the -1 could be any size")
    if free:
        shape[free[0]] = count // product
    if (count % product != 0) if free else (count != product):
        raise refuse(f"it has {count} elements")
    return shape


@rule("aten.reshape")
def reshape(self: TensorMeta, sizes: Shape) -> ViewOrCopy:
    shape = _resolve_shape(sizes, self.numel, f"input {self}")
    strides = layout.view_strides(self, shape)
    return Copied(self.like(shape)) if strides is None else self.view(shape, strides)


@rule("aten.reshape_as")
def reshape_as(self: TensorMeta, other: TensorMeta) -> ViewOrCopy:
    return reshape(self, other.shape)


@rule("aten.view", "aten.view_copy", "aten._unsafe_view")
@rule("aten._reshape_alias", "aten._reshape_alias_copy")
def view(self: TensorMeta, sizes: Shape) -> TensorMeta:
    result = reshape(self, sizes)
    if isinstance(result, TensorMeta):
        return result
    if self.guessed or self.is_dynamic:  # The strides that PyTorch really has may allow the view.
        return tensor(result.meta.shape, self.dtype, guessed=True)
    raise errors.ShapeError(
        f"input {self} has the strides {shape_text(self.strides)}, so no view of it has the shape "
        f"{shape_text(sizes)}: .reshape(...) makes a copy"
    )


@rule("aten.view.dtype", "aten.view_copy.dtype")
def view_dtype(self: TensorMeta, dtype: dtypes.dtype) -> TensorMeta:
    old, new = self.dtype.itemsize, dtype.itemsize
    if old == new:
        return tensor(self.shape, dtype, self.strides, self.guessed)
    if not self.rank or self.shape[-1] * old % new != 0 or not same(self.strides[-1], 1):
        raise errors.ShapeError(f"the last dim of {self} does not hold whole, adjacent {dtype}s")
    strides = [*(stride * old // new for stride in self.strides[:-1]), 1]
    return tensor([*self.shape[:-1], self.shape[-1] * old // new], dtype, strides, self.guessed)


@rule("aten.flatten.using_ints")
def flatten(self: TensorMeta, start: int, end: int) -> ViewOrCopy:
    start, end = wrap_dim(start, self.rank), wrap_dim(end, self.rank)
    if start > end:
        raise errors.ShapeError(f"there are no dims from start_dim {start} to end_dim {end}")
    merged = math.prod(self.shape[start : end + 1])
    return reshape(self, [*self.shape[:start], merged, *self.shape[end + 1 :]])


@rule("prims.collapse")
def collapse(self: TensorMeta, start: int, end: int) -> TensorMeta:
    result = flatten(self, start, end)
    return (result.meta if isinstance(result, Copied) else result).like()


@rule("aten.unflatten.int")
def unflatten(self: TensorMeta, dim: int, sizes: Shape) -> TensorMeta:
    dim = existing_dim(self, dim, errors.ShapeError)
    if not sizes:
        raise errors.ShapeError("sizes must not be empty")
    sizes = _resolve_shape(sizes, self.shape[dim], f"dim {dim} of {self}")
    strides = [step * self.strides[dim] for step in contiguous_strides(sizes)]
    return self.replace_dim(dim, sizes, strides)


@rule("prims.split_dim")
def split_dim(self: TensorMeta, dim: int, outer_length: IntLike) -> TensorMeta:
    return unflatten(self, dim, [outer_length, -1])


@rule("aten.unsqueeze", "aten.unsqueeze_copy")
def unsqueeze(self: TensorMeta, dim: int) -> TensorMeta:
    dim = wrap_dim(dim, self.rank + 1)
    stride = self.shape[dim] * self.strides[dim] if dim < self.rank else 1
    return self.view(
        [*self.shape[:dim], 1, *self.shape[dim:]],
        [*self.strides[:dim], stride, *self.strides[dim:]],
    )


@rule("aten.atleast_1d", rank=1)
@rule("aten.atleast_2d", rank=2)
def at_least(self: TensorMeta, *, rank: int) -> TensorMeta:
    return self.like([*[1] * (rank - self.rank), *self.shape])


def _pick(self: TensorMeta, dims: Sequence[int]) -> TensorMeta:
    """A view with these dims, in this order."""
    return self.view([self.shape[dim] for dim in dims], [self.strides[dim] for dim in dims])


@rule("aten.squeeze", "aten.squeeze_copy", "prims.squeeze")
def squeeze(self: TensorMeta, dims: Sequence[int] | None = None) -> TensorMeta:
    dims = range(self.rank) if dims is None else wrap_dims(dims, self.rank)
    return _pick(self, [d for d in range(self.rank) if d not in dims or self.shape[d] != 1])


@rule("aten.squeeze.dim", "aten.squeeze_copy.dim")
def squeeze_dim(self: TensorMeta, dim: int) -> TensorMeta:
    return squeeze(self, [dim])


@rule("aten.permute", "aten.permute_copy")
def permute(self: TensorMeta, dims: Sequence[int]) -> TensorMeta:
    if len(dims) != self.rank:
        raise errors.ShapeError(f"input {self} has {self.rank} dims, but the order is {list(dims)}")
    return _pick(self, wrap_dims(dims, self.rank))


@rule("aten.transpose.int", "aten.transpose_copy.int")
def transpose(self: TensorMeta, dim0: int, dim1: int) -> TensorMeta:
    a, b = wrap_dim(dim0, self.rank), wrap_dim(dim1, self.rank)
    return _pick(self, [{a: b, b: a}.get(dim, dim) for dim in range(self.rank)])


@rule("aten.numpy_T")
def reverse_dims(self: TensorMeta) -> TensorMeta:
    return _pick(self, range(self.rank)[::-1])


@rule("aten.t", "aten.t_copy")
def t(self: TensorMeta) -> TensorMeta:
    if self.rank > 2:
        raise errors.ShapeError(f"it needs a tensor with at most 2 dims, but got {self}")
    return reverse_dims(self)


@rule("aten.movedim.int")
def movedim(self: TensorMeta, source: int, destination: int) -> TensorMeta:
    source, destination = wrap_dim(source, self.rank), wrap_dim(destination, self.rank)
    dims = [dim for dim in range(self.rank) if dim != source]
    return _pick(self, [*dims[:destination], source, *dims[destination:]]) if self.rank else self


@rule("aten.expand", "aten.expand_copy", "aten.broadcast_to")
def expand(self: TensorMeta, sizes: Shape) -> TensorMeta:
    def refuse(why: str) -> errors.ShapeError:
        return errors.ShapeError(f"cannot expand {self} to {shape_text(sizes)}: {why}")

    added = len(sizes) - self.rank
    if added < 0:
        raise refuse("there are fewer sizes than dims")
    if any(size < 0 for size in sizes[:added]):
        raise refuse("a new dim needs a size")
    shape = list(sizes[:added])
    strides: list[IntLike] = [0] * added
    for old, stride, wanted in zip(self.shape, self.strides, sizes[added:], strict=True):
        new = old if same(wanted, -1) else wanted
        stretches = same(old, 1) and not same(new, 1)
        if (new < 0) if stretches else (old != new):
            raise refuse(f"size {old} cannot become {new}; only a static 1 can")
        shape.append(old if isinstance(old, int) and not stretches else new)
        strides.append(0 if stretches else stride)
    return self.view(shape, strides)


@rule("aten.expand_as")
def expand_as(self: TensorMeta, other: TensorMeta) -> TensorMeta:
    return expand(self, other.shape)
