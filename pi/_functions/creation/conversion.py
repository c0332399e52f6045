"""Changing a tensor's dtype or memory format. Devices are checked, and change nothing."""

from __future__ import annotations

from typing import Any, overload

from pi._base import devices, dtypes, errors
from pi._core import _C, aliasing
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.types import Device, DType
from pi._infer import layout


def as_dtype(given: object, function: str) -> dtypes.dtype:
    """A `dtype=` argument, which may also be one of Python's number types."""
    found = dtypes.of_python(given) if isinstance(given, type) else given
    if not isinstance(found, dtypes.dtype):
        raise errors.TypeError(f"{function}: dtype must be a pi.dtype, not {given!r}")
    return found


def cast(input: Tensor, dtype: dtypes.dtype | None) -> Tensor:
    """`input` in this dtype. Nothing is emitted if there is nothing to do."""
    return input if dtype is None or dtype is input.dtype else aten.to.dtype(input, dtype)


def widen(input: Tensor) -> Tensor:
    """`input` in the dtype in which PyTorch would accumulate it."""
    return cast(input, dtypes.widened(input.dtype))


def check_device(device: object) -> None:
    if device is not None and not isinstance(device, devices.device):
        if not isinstance(device, (str, int)):
            raise errors.TypeError(f"device must be a pi.device or its name, not {device!r}")
        devices.device(device)


def is_contiguous(
    self: Tensor, memory_format: devices.memory_format = devices.contiguous_format
) -> bool:
    """Whether PyTorch would lay the tensor out densely in this format."""
    return layout.is_in_format(self._meta, memory_format)


def contiguous(
    self: Tensor, memory_format: devices.memory_format = devices.contiguous_format
) -> Tensor:
    """The tensor itself if it is in this format, and otherwise a copy that is."""
    if layout.is_in_format(self._meta, memory_format) and not self._meta.guessed:
        return self
    result = aten.contiguous(self, memory_format=memory_format)
    if self._meta.guessed and (trace := _C.active_trace()) is not None:
        twins = trace.twins[id(result)] = trace.twins.setdefault(id(self), [self])
        twins.append(result)
    elif aliasing.has_deferred_doubts(result._cell):
        from pi._core import deferred_doubts

        deferred_doubts.note_twins(self, result)
    return result


def _converted(
    self: Tensor,
    dtype: object = None,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: devices.memory_format | None = None,
) -> Tensor:
    target = self.dtype if dtype is None else as_dtype(dtype, "to")
    if target is self.dtype and not copy:
        if memory_format is None or memory_format is devices.preserve_format:
            return self
        if is_contiguous(self, memory_format):
            return self
    return aten.to.dtype(self, target, False, copy, memory_format)


@overload
def to(
    self: Tensor,
    dtype: DType,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: devices.memory_format | None = None,
) -> Tensor: ...
@overload
def to(
    self: Tensor,
    device: Device | None = None,
    dtype: DType | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: devices.memory_format | None = None,
) -> Tensor: ...
@overload
def to(
    self: Tensor,
    other: Tensor,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: devices.memory_format | None = None,
) -> Tensor: ...
def to(
    self: Tensor,
    *args: Any,
    device: Device | None = None,
    other: Tensor | None = None,
    **options: Any,
) -> Tensor:
    """The tensor in a dtype, or in that of `other`: itself, if nothing changes and not `copy`.

    A device is checked, and changes nothing.
    """
    first = args[0] if args else options.pop("tensor", other)
    if isinstance(first, Tensor):
        args = (first.dtype, *args[1:])
    elif args and not isinstance(first, (dtypes.dtype, type)):
        check_device(first)
        args = args[1:]
    check_device(device)
    return _converted(self, *args, **options)


def type_as(self: Tensor, other: Tensor) -> Tensor:
    """The tensor in the dtype of `other`."""
    if isinstance(other, Tensor) and other.dtype is self.dtype:
        return self
    return aten.type_as(self, other)


def convert(
    dtype: dtypes.dtype, self: Tensor, memory_format: devices.memory_format | None = None
) -> Tensor:
    """What methods such as `float()` do."""
    return _converted(self, dtype, memory_format=memory_format)


def cpu(self: Tensor, memory_format: devices.memory_format | None = None) -> Tensor:
    """The tensor itself: the compiler places tensors."""
    return _converted(self, memory_format=memory_format)


def cuda(
    self: Tensor,
    device: Device | None = None,
    non_blocking: bool = False,
    memory_format: devices.memory_format | None = None,
) -> Tensor:
    """The tensor itself: the compiler places tensors."""
    check_device(device)
    return _converted(self, memory_format=memory_format)


def pin_memory(self: Tensor) -> Tensor:
    """A copy: the compiler places tensors."""
    return _converted(self, copy=True)
