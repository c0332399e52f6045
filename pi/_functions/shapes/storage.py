"""What addresses a tensor's storage, which is that of the root of its chain of views."""

from __future__ import annotations

import math
from typing import Any

from pi._base import devices, errors
from pi._base.size import Shape
from pi._base.symbolic import IntLike, same, surely
from pi._core import aliasing, storage
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.shapes.reshaping import listed
from pi._infer import layout, meta


def storage_offset(self: Tensor) -> IntLike:
    """How many elements of its storage lie ahead of the tensor's first."""
    offset = storage.byte_offset(self._cell)
    if offset is None:
        raise errors.UnsupportedError("the storage offset of a view that starts at a tensor")
    return offset // self.dtype.itemsize


def _storage_of(tensor: Tensor) -> Tensor:
    """A contiguous view of the whole storage, in the tensor's dtype."""
    cell = tensor._cell
    whole = tensor if cell.root is None else Tensor._of(cell.root, tensor._requires_grad)
    if not whole._meta.is_contiguous:
        whole = aten.permute(whole, layout.order_of(whole._meta))
    if whole.dtype.is_complex and not tensor.dtype.is_complex:
        whole = aten.view_as_real(whole)
    if whole.dtype is not tensor.dtype:
        whole = aten.view.dtype(aten.flatten(whole), tensor.dtype)
    return whole


def as_strided(
    input: Tensor, size: Shape, stride: Shape, storage_offset: IntLike | None = None
) -> Tensor:
    """A view of the storage with these sizes and strides; by default, from where `input` starts."""
    offset = input.storage_offset() if storage_offset is None else storage_offset
    return aten.as_strided(_storage_of(input), size, stride, offset)


def as_strided_scatter(
    input: Tensor, src: Tensor, size: Shape, stride: Shape, storage_offset: IntLike | None = None
) -> Tensor:
    """A copy of `input` in which `src` takes the place of that `as_strided` view."""
    whole, own = _storage_of(input), input.storage_offset()
    offset = own if storage_offset is None else storage_offset
    written = aten.as_strided_scatter(whole, src, size, stride, offset)
    if whole is input:
        return written
    return aten.as_strided(written, input.shape, input._meta.strides, own)


def _grown(tensor: Tensor, size: Shape, stride: Shape, offset: IntLike) -> Tensor:
    """`as_strided`, on a larger copy of the storage if it is too small."""
    whole = _storage_of(tensor)
    needed = offset + 1 + sum((count - 1) * step for count, step in zip(size, stride, strict=True))
    if not same(math.prod(size), 0) and not surely(needed <= whole.numel()):
        whole = aten.resize(whole, [needed])
    return aten.as_strided(whole, size, stride, offset)


def resize_(
    self: Tensor, *sizes: Any, size: Any = None, memory_format: devices.memory_format | None = None
) -> Tensor:
    """Lays a new shape over the storage, which grows if it must."""
    wanted = meta.tensor(listed(sizes, size), self.dtype)
    if memory_format is devices.preserve_format:
        raise errors.RuntimeError("resize_: preserve_format is not a format to lay a tensor out in")
    if same(wanted.shape, self.shape) and memory_format is None:
        return self
    if self.requires_grad:
        raise errors.RuntimeError("resize_: a tensor that requires gradients cannot be resized")
    strides = layout.in_format(wanted, memory_format, wanted).strides
    return aliasing.rebind(self, _grown(self, wanted.shape, strides, storage_offset(self)))


def resize_as_(
    self: Tensor, the_template: Tensor, *, memory_format: devices.memory_format | None = None
) -> Tensor:
    """`resize_`, to the shape of another tensor."""
    if memory_format is devices.preserve_format:
        formats = (devices.contiguous_format, devices.channels_last, devices.channels_last_3d)
        fitting = (form for form in formats if layout.is_in_format(the_template._meta, form))
        memory_format = next(fitting, None)
    return resize_(self, the_template.shape, memory_format=memory_format)


def set_(
    self: Tensor,
    source: Tensor | None = None,
    storage_offset: IntLike = 0,
    size: Shape | None = None,
    stride: Shape = (),
) -> Tensor:
    """Makes the tensor a view of `source`, or an empty one."""
    if source is None:
        return aliasing.rebind(self, aten.new_empty(self, [0]))
    if not isinstance(source, Tensor):
        raise errors.TypeError(f"set_: source must be a tensor, not a {type(source).__name__}")
    if source.dtype is not self.dtype:
        raise errors.DTypeError(f"set_: {self._meta} cannot be made a view of {source._meta}")
    if size is None:
        return aliasing.rebind(self, aten.detach(source))
    if not source._meta.is_contiguous or len(stride) not in (0, len(size)):
        raise errors.ShapeError("set_: needs a contiguous source, and a stride for each size")
    offset = source.storage_offset() + storage_offset
    strides = stride or meta.contiguous_strides(size)
    return aliasing.rebind(self, _grown(aten.detach(source), size, strides, offset))
