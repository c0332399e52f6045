"""Ops that give the same elements another shape: as a view, where the strides allow it."""

from __future__ import annotations

import math
from typing import Any

from pi._base import devices, errors
from pi._base.size import Shape, shape_text, wrap_dim, wrap_dims
from pi._base.symbolic import IntLike, same
from pi._infer import layout
from pi._infer.meta import Copied, TensorMeta, contiguous_strides, tensor
from pi._infer.registry import rule
from pi._infer.rules.views import dim_of, pick, replace_dim


def resolve_shape(sizes: Shape, count: IntLike, subject: str) -> list[Any]:
    """`sizes` with its -1 worked out, checked to hold `count` elements."""

    def refuse(why: str) -> errors.ShapeError:
        return errors.ShapeError(f"shape {shape_text(sizes)} is invalid for {subject}: {why}")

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
    if count % product != 0 if free else count != product:
        raise refuse(f"it has {count} elements")
    return shape


@rule("aten.reshape")
def reshape(self: TensorMeta, sizes: Shape) -> TensorMeta | Copied:
    shape = resolve_shape(sizes, self.numel, f"input {self}")
    strides = layout.view_strides(self, shape)
    return Copied(self.like(shape)) if strides is None else self.view(shape, strides)


@rule("aten.reshape_as")
def reshape_as(self: TensorMeta, other: TensorMeta) -> TensorMeta | Copied:
    return reshape(self, other.shape)


@rule("aten.view", "aten._unsafe_view")
def view(self: TensorMeta, sizes: Shape) -> TensorMeta:
    result = reshape(self, sizes)
    if isinstance(result, TensorMeta):
        return result
    if self.guessed or self.is_dynamic:  # PyTorch's strides may well allow it.
        return tensor(result.meta.shape, self.dtype, guessed=True)
    raise errors.ShapeError(
        f"view size {shape_text(sizes)} is not compatible with input {self}, whose strides are "
        f"{shape_text(self.strides)}: use .reshape(...) instead"
    )


@rule("aten._reshape_alias")
def reshape_alias(self: TensorMeta, sizes: Shape, strides: Shape) -> TensorMeta:
    return view(self, sizes)


@rule("aten.flatten.using_ints")
def flatten(self: TensorMeta, start: int, end: int) -> TensorMeta | Copied:
    start, end = wrap_dim(start, self.rank), wrap_dim(end, self.rank)
    if start > end:
        raise errors.ShapeError(f"start_dim {start} cannot come after end_dim {end}")
    merged = math.prod(self.shape[start : end + 1])
    return reshape(self, [*self.shape[:start], merged, *self.shape[end + 1 :]])


@rule("prims.collapse")
def collapse(self: TensorMeta, start: int, end: int) -> TensorMeta:
    result = flatten(self, start, end)
    return (result.meta if isinstance(result, Copied) else result).like()


@rule("aten.unflatten.int")
def unflatten(self: TensorMeta, dim: int, sizes: Shape) -> TensorMeta:
    dim = dim_of(self, dim, errors.ShapeError)
    if not sizes:
        raise errors.ShapeError("sizes must not be empty")
    sizes = resolve_shape(sizes, self.shape[dim], f"dim {dim} of {self}")
    strides = [step * self.strides[dim] for step in contiguous_strides(sizes)]
    return replace_dim(self, dim, sizes, strides)


@rule("prims.split_dim")
def split_dim(self: TensorMeta, dim: int, outer_length: IntLike) -> TensorMeta:
    return unflatten(self, dim, [outer_length, -1])


@rule("aten.unsqueeze")
def unsqueeze(self: TensorMeta, dim: int) -> TensorMeta:
    dim = wrap_dim(dim, self.rank + 1)
    stride = self.shape[dim] * self.strides[dim] if dim < self.rank else 1
    return self.view(
        [*self.shape[:dim], 1, *self.shape[dim:]],
        [*self.strides[:dim], stride, *self.strides[dim:]],
    )


@rule("prims.squeeze")
def squeeze_dims(self: TensorMeta, dims: Any) -> TensorMeta:
    dims = wrap_dims(dims, self.rank)
    return pick(self, [d for d in range(self.rank) if d not in dims or self.shape[d] != 1])


@rule("aten.squeeze")
def squeeze(self: TensorMeta) -> TensorMeta:
    return squeeze_dims(self, range(self.rank))


@rule("aten.squeeze.dim")
def squeeze_dim(self: TensorMeta, dim: int) -> TensorMeta:
    return squeeze_dims(self, [dim])


@rule("aten.resize")
def resize(
    self: TensorMeta, size: Shape, memory_format: devices.memory_format | None
) -> TensorMeta:
    result = self.like(size)
    return layout.in_format(result, memory_format, result)
