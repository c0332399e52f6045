"""Ops that may return views. The library has no strides, so all of these are written here."""

from __future__ import annotations

import math
from typing import Any

from pi._base import devices, dtypes, errors
from pi._base.size import Shape, shape_text, wrap_dim, wrap_dims
from pi._base.symbolic import IntLike, SymInt, same, surely, sym_max, sym_min
from pi._infer import layout
from pi._infer.meta import Copied, TensorMeta, contiguous_strides, tensor
from pi._infer.registry import TWINS, rule

INT64_MAX = 2**63 - 1

TWINS |= {
    f"aten.{packet}_copy{dot}{overload}": f"aten.{name}"
    for name in (
        "alias _reshape_alias as_strided detach diagonal expand permute select.int "
        "slice.Tensor split.Tensor split_with_sizes squeeze squeeze.dim t transpose.int "
        "unbind.int unfold unsqueeze view view.dtype "
    ).split()
    for packet, dot, overload in [name.partition(".")]
}


def _pick(self: TensorMeta, dims: list[int]) -> TensorMeta:
    return self.view([self.shape[dim] for dim in dims], [self.strides[dim] for dim in dims])


def _replace(self: TensorMeta, dim: int, sizes: Shape, strides: Shape) -> TensorMeta:
    """A view in which `dim` gives way to these dims."""
    return self.view(
        [*self.shape[:dim], *sizes, *self.shape[dim + 1 :]],
        [*self.strides[:dim], *strides, *self.strides[dim + 1 :]],
    )


def _dim_of(self: TensorMeta, dim: int, error: type[errors.Error] = errors.IndexError) -> int:
    if self.rank == 0:
        raise error(f"it cannot be applied to the 0-dim tensor {self}")
    return wrap_dim(dim, self.rank)


@rule("aten.alias", "aten.detach", "aten.cpu", "aten.cuda", "prims.view_of")
def unchanged(self: TensorMeta) -> TensorMeta:
    return self


@rule("aten.contiguous")
def contiguous(self: TensorMeta, memory_format: devices.memory_format) -> TensorMeta | Copied:
    if layout.is_in_format(self, memory_format):
        return self
    if memory_format is devices.preserve_format:
        raise errors.RuntimeError("preserve_format is not a format to make a tensor contiguous in")
    return Copied(layout.in_format(self, memory_format, self))


@rule("aten.clone")
def clone(self: TensorMeta, memory_format: devices.memory_format | None) -> TensorMeta:
    return layout.in_format(self, memory_format, self)


@rule("aten.to.dtype")
def to_dtype(
    self: TensorMeta,
    dtype: dtypes.dtype | None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: devices.memory_format | None = None,
) -> TensorMeta | Copied:
    keeps_format = memory_format in (None, devices.preserve_format) or (
        memory_format is not None and layout.is_in_format(self, memory_format)
    )
    if dtype in (None, self.dtype) and keeps_format and not copy:
        return self
    return Copied(layout.in_format(self.like(dtype=dtype), memory_format, self))


@rule("aten.to.dtype_layout")
def to_dtype_layout(self: TensorMeta, dtype: Any, *options: Any) -> TensorMeta | Copied:
    return to_dtype(self, dtype, *options[3:])


@rule("aten.to.device", "aten.to.prim_Device")
def to_device(self: TensorMeta, device: Any, *options: Any) -> TensorMeta | Copied:
    dtype, *rest = options
    return to_dtype(self, dtypes.BY_CODE[dtype] if isinstance(dtype, int) else dtype, *rest)


@rule("aten.to.other")
def to_other(self: TensorMeta, other: TensorMeta, *options: Any) -> TensorMeta | Copied:
    return to_dtype(self, other.dtype, *options)


@rule("aten._to_copy")
def to_copy(self: TensorMeta, dtype: dtypes.dtype | None, *options: Any) -> TensorMeta:
    return layout.in_format(self.like(dtype=dtype), options[-1], self)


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


@rule("aten._unsafe_view")
def unsafe_view(self: TensorMeta, sizes: Shape) -> TensorMeta:
    return self.like(resolve_shape(sizes, self.numel, f"input {self}"))


@rule("aten.view")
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
    dim = _dim_of(self, dim)
    if not sizes:
        raise errors.ShapeError("sizes must not be empty")
    sizes = resolve_shape(sizes, self.shape[dim], f"dim {dim} of {self}")
    strides = [step * self.strides[dim] for step in contiguous_strides(sizes)]
    return _replace(self, dim, sizes, strides)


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
    return _pick(self, [d for d in range(self.rank) if d not in dims or self.shape[d] != 1])


@rule("aten.squeeze")
def squeeze(self: TensorMeta) -> TensorMeta:
    return squeeze_dims(self, range(self.rank))


@rule("aten.squeeze.dim")
def squeeze_dim(self: TensorMeta, dim: int) -> TensorMeta:
    return squeeze_dims(self, [dim])


@rule("aten.permute")
def permute(self: TensorMeta, dims: Any) -> TensorMeta:
    if len(dims) != self.rank:
        raise errors.ShapeError(f"input {self} has {self.rank} dims, but the order is {list(dims)}")
    return _pick(self, wrap_dims(dims, self.rank))


@rule("aten.transpose.int")
def transpose(self: TensorMeta, dim0: int, dim1: int) -> TensorMeta:
    a, b = wrap_dim(dim0, self.rank), wrap_dim(dim1, self.rank)
    return _pick(self, [{a: b, b: a}.get(dim, dim) for dim in range(self.rank)])


@rule("aten.numpy_T")
def reverse_dims(self: TensorMeta) -> TensorMeta:
    return _pick(self, list(reversed(range(self.rank))))


@rule("aten.t")
def t(self: TensorMeta) -> TensorMeta:
    if self.rank > 2:
        raise errors.ShapeError(f"expects a tensor with at most 2 dims, but got {self}")
    return reverse_dims(self)


@rule("aten.movedim.int")
def movedim(self: TensorMeta, source: int, destination: int) -> TensorMeta:
    source, destination = wrap_dim(source, self.rank), wrap_dim(destination, self.rank)
    dims = [dim for dim in range(self.rank) if dim != source]
    return _pick(self, [*dims[:destination], source, *dims[destination:]]) if self.rank else self


@rule("aten.expand", "aten.broadcast_to")
def expand(self: TensorMeta, sizes: Shape, implicit: bool = False) -> TensorMeta:
    def refuse(why: str) -> errors.ShapeError:
        return errors.ShapeError(f"cannot expand {self} to {shape_text(sizes)}: {why}")

    added = len(sizes) - self.rank
    if added < 0:
        raise refuse("there are fewer sizes than dims")
    if any(size < 0 for size in sizes[:added]):
        raise refuse("a new dim needs a size")
    shape, strides = list(sizes[:added]), [0] * added
    for old, stride, new in zip(self.shape, self.strides, sizes[added:], strict=True):
        stretches = same(old, 1) and not same(new, -1) and not same(new, 1)
        if new < 0 if stretches else not same(new, -1) and old != new:
            raise refuse(f"size {old} cannot become {new}; only a static 1 can")
        shape.append(new if stretches or (isinstance(new, int) and new >= 0) else old)
        strides.append(0 if stretches else stride)
    return self.view(shape, strides)


@rule("aten.expand_as")
def expand_as(self: TensorMeta, other: TensorMeta) -> TensorMeta:
    return expand(self, other.shape)


def clamp_bound(bound: IntLike | None, size: IntLike, default: IntLike) -> IntLike:
    """One end of a slice, counted from the front and within [0, size]."""
    if bound is None:
        return default
    if same(bound, INT64_MAX):
        return size
    # `x[:-n]` differs in kind where n is 0, so a bound of either sign needs arithmetic for both.
    negative = 1 if surely(bound < 0) else sym_min(sym_max(-bound, 0), 1)
    return sym_min(sym_max(bound + negative * size, 0), size)  # type: ignore[no-any-return]


@rule("aten.slice.Tensor")
def slice_(
    self: TensorMeta, dim: int, start: IntLike | None, end: IntLike | None, step: IntLike
) -> TensorMeta:
    dim = _dim_of(self, dim)
    if step <= 0:
        raise errors.ShapeError(f"slice step must be positive, but is {step}")
    size = self.shape[dim]
    length = sym_max(clamp_bound(end, size, size) - clamp_bound(start, size, 0), 0)
    return _replace(self, dim, [(length + step - 1) // step], [self.strides[dim] * step])


@rule("aten.narrow", "aten.narrow.Tensor")
def narrow(self: TensorMeta, dim: int, start: IntLike | TensorMeta, length: IntLike) -> TensorMeta:
    dim = _dim_of(self, dim, errors.ShapeError)
    size = self.shape[dim]
    if isinstance(start, TensorMeta):
        if start.rank or start.dtype._category != dtypes.INTEGER:
            raise errors.ShapeError(f"start must be a 0-dim integer tensor, but is {start}")
        start = 0
    if length < 0:
        raise errors.ShapeError(f"length must not be negative, but is {length}")
    if start < -size or start > size:
        raise errors.IndexError(f"start {start} is out of range for dim {dim} of {self}")
    if start + length > (0 if start < 0 else size):
        raise errors.ShapeError(f"start {start} + length {length} exceeds dim {dim} of {self}")
    return _replace(self, dim, [length], [self.strides[dim]])


@rule("aten.select.int")
def select(self: TensorMeta, dim: int, index: IntLike) -> TensorMeta:
    dim = _dim_of(self, dim)
    if index < -self.shape[dim] or index >= self.shape[dim]:
        raise errors.IndexError(f"index {index} is out of bounds for dim {dim} of {self}")
    return _replace(self, dim, [], [])


def _count(number: IntLike, self: TensorMeta, dim: int) -> int:
    if isinstance(number, SymInt):
        raise errors.TraceError(
            f"the number of pieces of dim {dim} of {self} would be {number}, which is known only "
            "at run time: give the pieces' sizes, or make the size static"
        )
    return number


@rule("aten.unbind.int")
def unbind(self: TensorMeta, dim: int) -> list[TensorMeta]:
    dim = _dim_of(self, dim)
    return [_replace(self, dim, [], [])] * _count(self.shape[dim], self, dim)


@rule("aten.split_with_sizes", "aten.split.sizes")
def split_with_sizes(self: TensorMeta, sizes: Shape, dim: int) -> list[TensorMeta]:
    dim = _dim_of(self, dim, errors.ShapeError)
    if any(size < 0 for size in sizes) or sum(sizes) != self.shape[dim]:
        raise errors.ShapeError(
            f"sizes {shape_text(sizes)} must not be negative, and must sum to dim {dim} of {self}"
        )
    return [_replace(self, dim, [size], [self.strides[dim]]) for size in sizes]


@rule("aten.split.Tensor")
def split(self: TensorMeta, size: IntLike, dim: int) -> list[TensorMeta]:
    dim = _dim_of(self, dim, errors.ShapeError)
    total = self.shape[dim]
    if size < 0 or (size == 0 and total != 0):
        raise errors.ShapeError(f"dim {dim} of {self} cannot be split into pieces of {size}")
    whole = 0 if same(total, 0) else _count((total - 1) // size, self, dim)
    return split_with_sizes(self, [*[size] * whole, total - size * whole], dim)


@rule("aten.chunk")
def chunk(self: TensorMeta, chunks: int, dim: int) -> list[TensorMeta]:
    dim = _dim_of(self, dim, errors.ShapeError)
    if chunks <= 0:
        raise errors.ShapeError(f"chunks must be greater than 0, but is {chunks}")
    total = self.shape[dim]
    size = (total + chunks - 1) // chunks
    if isinstance(total, int) and total:
        return split(self, size, dim)
    last = total - size * (chunks - 1)
    if isinstance(total, SymInt) and last <= 0:
        raise errors.ShapeError(f"dim {dim} of {self} is too short to give {chunks} chunks")
    return split_with_sizes(self, [*[size] * (chunks - 1), last], dim)


@rule("aten.tensor_split.sections")
def tensor_split(self: TensorMeta, sections: int, dim: int) -> list[TensorMeta]:
    dim = _dim_of(self, dim, errors.ShapeError)
    if sections <= 0:
        raise errors.ShapeError(f"sections must be greater than 0, but is {sections}")
    sizes = [(self.shape[dim] + sections - 1 - at) // sections for at in range(sections)]
    return [_replace(self, dim, [size], [self.strides[dim]]) for size in sizes]


@rule("aten.diagonal")
def diagonal(self: TensorMeta, offset: int, dim1: int, dim2: int) -> TensorMeta:
    a, b = wrap_dim(dim1, self.rank), wrap_dim(dim2, self.rank)
    if a == b:
        raise errors.ShapeError(f"dims {dim1} and {dim2} of {self} are the same dim")
    length = sym_max(sym_min(self.shape[a] + min(offset, 0), self.shape[b] - max(offset, 0)), 0)
    rest = [dim for dim in range(self.rank) if dim not in (a, b)]
    return self.view(
        [*(self.shape[dim] for dim in rest), length],
        [*(self.strides[dim] for dim in rest), self.strides[a] + self.strides[b]],
    )


@rule("aten.unfold")
def unfold(self: TensorMeta, dim: int, size: int, step: int) -> TensorMeta:
    dim = wrap_dim(dim, self.rank)
    total = self.shape[dim] if self.rank else 1
    if size < 0 or size > total or step <= 0:
        raise errors.ShapeError(f"dim {dim} of {self} has no windows of size {size}, step {step}")
    if not self.rank:
        return self.view([size], [1])
    shape, strides = [*self.shape, size], [*self.strides, self.strides[dim]]
    shape[dim], strides[dim] = (total - size) // step + 1, strides[dim] * step
    return self.view(shape, strides)


@rule("aten.as_strided")
def as_strided(self: TensorMeta, size: Shape, stride: Shape, offset: IntLike | None) -> TensorMeta:
    offset = 0 if offset is None else offset
    call = f"size {shape_text(size)}, stride {shape_text(stride)} and offset {offset}"
    if len(size) != len(stride) or any(number < 0 for number in (*size, *stride, offset)):
        raise errors.ShapeError(f"{call} must agree in length, and not be negative")
    last = offset + sum((count - 1) * step for count, step in zip(size, stride, strict=True))
    if not any(same(count, 0) for count in size) and last >= self.numel:
        raise errors.ShapeError(f"{call} are out of bounds for {self}")
    return self.view(size, stride)


def _parts_of(self: TensorMeta) -> tuple[dtypes.dtype, list[Any]]:
    if not self.dtype.is_complex:
        raise errors.DTypeError(f"expects a complex tensor, but got {self}")
    return self.dtype.to_real(), [2 * stride for stride in self.strides]


@rule("aten.imag")
def imag(self: TensorMeta) -> TensorMeta:
    return tensor(self.shape, *_parts_of(self))


@rule("aten.real")
def real(self: TensorMeta) -> TensorMeta:
    return imag(self) if self.dtype.is_complex else self


@rule("aten.view_as_real")
def view_as_real(self: TensorMeta) -> TensorMeta:
    dtype, strides = _parts_of(self)
    return tensor([*self.shape, 2], dtype, [*strides, 1])


@rule("aten.view_as_complex")
def view_as_complex(self: TensorMeta) -> TensorMeta:
    if self.dtype not in (dtypes.float16, dtypes.float32, dtypes.float64):
        raise errors.DTypeError(f"expects float16, float32 or float64, but got {self}")
    if not self.rank or self.shape[-1] != 2:
        raise errors.ShapeError(f"the last dim must have size 2, but got {self}")
    strides = [stride // 2 for stride in self.strides[:-1]]
    return tensor(self.shape[:-1], dtypes.complex_of(self.dtype), strides)


@rule("aten.view.dtype")
def view_dtype(self: TensorMeta, dtype: dtypes.dtype) -> TensorMeta:
    old, new = self.dtype.itemsize, dtype.itemsize
    if old == new:
        return tensor(self.shape, dtype, self.strides, self.guessed)
    if not self.rank or self.shape[-1] * old % new != 0 or not same(self.strides[-1], 1):
        raise errors.ShapeError(f"the last dim of {self} does not hold whole, adjacent {dtype}s")
    strides = [*(stride * old // new for stride in self.strides[:-1]), 1]
    return tensor([*self.shape[:-1], self.shape[-1] * old // new], dtype, strides)
