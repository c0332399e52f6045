"""Factories and conversions."""

from __future__ import annotations

import math
from typing import Any

from pi._base import dtypes
from pi._base.symbolic import Symbolic, SymFloat, SymInt, sym_int, sym_max
from pi._core import deferred, scalars
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._lowering.table import LINALG, TARGETS, TOSA, Site, rewrite

_PLACEMENT = ("layout", "device", "pin_memory", "memory_format")


def _aten(names: str) -> list[str]:
    return [f"aten.{name}" for name in names.split()]


@rewrite(
    *_aten(
        "zeros ones full empty.memory_format zeros_like ones_like full_like empty_like new_zeros "
        "new_ones new_full new_empty scalar_tensor eye eye.m arange arange.start arange.start_step "
        "rand randn"
    ),
    targets=TARGETS,
    priority=1,
)
def placed_factory(site: Site, *operands: Any) -> Any:
    """Passes refuse pinned memory and channels-last formats, which change no value."""
    names = [parameter.name for parameter in site.call.schema.parameters]
    plain = [None if name in _PLACEMENT else x for name, x in zip(names, operands, strict=True)]
    return None if all(a is b for a, b in zip(plain, operands, strict=True)) else site.again(*plain)


@rewrite(*_aten("empty_strided new_empty_strided"), targets=TARGETS)
def strided_factory(site: Site, *_: Any) -> Tensor:
    """The decomposition takes only contiguous strides."""
    return aten.empty(site.result.shape, dtype=site.result.dtype)


def _saturated(site: Site, self: Tensor, *options: Any) -> Tensor | None:
    """The conversion overflows to NaN, where PyTorch saturates.

    `non_blocking=True`, which `Tensor.to` never passes on, marks an operand that is clamped.
    """
    if site.name == "aten.to.dtype" and options[1]:
        return None
    clamped = aten.clamp(self.float(), *dtypes.limits(site.result.dtype))
    return aten.to.dtype(clamped, site.result.dtype, True)


def _is_unfolded(site: Site) -> bool:
    """Folding a conversion to uint8 makes a signed literal, and `copy=True` is never folded."""
    return site.result.dtype is dtypes.uint8 and site.target == LINALG


@rewrite(
    *_aten(
        "to.dtype to.dtype_layout to.device to.other to.prim_Device _to_copy type_as clone "
        "contiguous cpu cuda lift_fresh_copy detach_copy"
    ),
    targets=TARGETS,
    priority=1,
)
def plain_conversion(site: Site, self: Tensor, *options: Any) -> Tensor | None:
    """Passes refuse some of these ops, and most of their options, which change no value."""
    if site.result.dtype is self.dtype:
        return self
    if site.result.dtype is dtypes.float8_e4m3fn and site.target == LINALG:
        return _saturated(site, self, *options)
    if site.name == "aten.to.dtype" and options[1:] == (False, _is_unfolded(site), None):
        return None
    return aten.to.dtype(self, site.result.dtype, False, _is_unfolded(site))


@rewrite("aten.to.dtype", targets=TARGETS)
def conversion_in_steps(site: Site, self: Tensor, dtype: dtypes.dtype, *_: Any) -> Tensor | None:
    """Some pairs of dtypes crash the conversion, and others are given the wrong sign."""
    source = self.dtype
    if source.is_complex and not dtype.is_complex:
        if dtype is dtypes.bool:
            return aten.logical_or(aten.real(self).bool(), aten.imag(self).bool())
        return aten.real(self).to(dtype)
    if dtype.is_complex and not source.is_complex and source is not dtype.to_real():
        return self.to(dtype.to_real()).to(dtype)
    if source.is_floating_point and dtype is dtypes.uint8:
        return self.int().to(dtype)
    if all(kind.is_floating_point and kind.itemsize == 1 for kind in (source, dtype)):
        return self.float().to(dtype)
    return None


@rewrite("aten.to.dtype", targets=[TOSA], priority=2)
def conversion_of_uint8(site: Site, self: Tensor, dtype: dtypes.dtype, *_: Any) -> Tensor | None:
    """TOSA's integers are all signed, so 200 widens to -56."""
    if self.dtype is not dtypes.uint8 or dtype in (dtypes.bool, dtypes.int8, dtypes.uint8):
        return None
    return (self.to(dtypes.int8).int() & 255).to(dtype)


def _precomputed(site: Site) -> Tensor | None:
    """A factory's values as a literal, if they are known: then no target needs 64-bit floats."""
    if any(isinstance(operand, Symbolic) for operand in site.call.operands):
        return None
    with deferred.untraced():
        return deferred.from_array(deferred.to_array(site.again()))


def _is_whole(*numbers: Any) -> bool:
    return all(type(number) in (int, SymInt) for number in numbers)


def _positions(count: Any) -> Tensor:
    return aten.arange(count, dtype=dtypes.int64)


@rewrite(*_aten("arange arange.start arange.start_step"), targets=TARGETS)
def arange_in_any_dtype(site: Site, *operands: Any) -> Tensor | None:
    """The conversion finds the length, as well as the values, in the result's dtype."""
    bounds = operands[:-4]
    start, end, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    dtype = site.result.dtype
    if _is_whole(*bounds):
        if dtype is dtypes.int64:
            return None
        return aten.arange.start_step(start, end, step, dtype=dtypes.int64).to(dtype)
    if (known := _precomputed(site)) is not None:
        return known
    positions = _positions(site.result.shape[0])
    if dtype.is_floating_point:
        return aten.add.Scalar(positions.double() * step, start).to(dtype)
    return aten.add.Scalar(positions * sym_int(step), sym_int(start)).to(dtype)


@rewrite("aten.linspace", targets=TARGETS)
def linspace(site: Site, start: Any, end: Any, steps: Any, *_: Any) -> Tensor:
    """The decomposition works in float32, and misses the end."""
    if (known := _precomputed(site)) is not None:
        return known
    if site.result.dtype._category == dtypes.INTEGER:
        start, end = sym_int(start), sym_int(end)
    at, step = _positions(steps).double(), (end - start) / sym_max(steps - 1, 1)
    from_end = (at - (steps - 1)) * step + end
    return aten.where(at < sym_max(steps // 2, 1), at * step + start, from_end).to(
        site.result.dtype
    )


@rewrite("aten.hann_window.periodic", targets=TARGETS)
def hann_window(site: Site, length: Any, periodic: bool, *_: Any) -> Tensor:
    """The decomposition has six digits of pi, and needs a static length."""
    if (known := _precomputed(site)) is not None:
        return known
    angles = _positions(length).double() * (math.pi / sym_max(length - 1 + periodic, 1))
    is_single = scalars.to_tensor(length, dtypes.int64) == 1
    return aten.masked_fill(aten.square(aten.sin(angles)), is_single, 1).to(site.result.dtype)


@rewrite(*_aten("tensor tensor.bool tensor.int tensor.float"), targets=TARGETS)
def tensor_of_data(site: Site, data: Any, *_: Any) -> Tensor:
    """Only some constant data is folded, and no dtype can be named."""

    def made(item: Any) -> Tensor:
        if not isinstance(item, tuple):
            return scalars.to_tensor(item, site.result.dtype)
        return aten.stack([made(inner) for inner in item])

    return made(data)


@rewrite("aten.fill.Tensor", targets=TARGETS)
def fill_with_tensor(site: Site, self: Tensor, value: Tensor) -> Tensor:
    """The conversion refuses bytes, and gives unsigned values a sign."""
    return aten.expand(value.to(self.dtype), self.shape)


_IMPLIED = dict.fromkeys(_aten("zeros zeros_like new_zeros zero"), 0)
_IMPLIED |= dict.fromkeys(_aten("ones ones_like new_ones"), 1)
_VALUE_AT = {"aten.scalar_tensor": 0, "aten.new_full": 2}


@rewrite(*_IMPLIED, *_VALUE_AT, *_aten("full full_like fill.Scalar"), targets=TARGETS)
def fill_of_a_rare_dtype(site: Site, *operands: Any) -> Tensor | None:
    """Folders and conversions mishandle a fill of bools, bytes or complex numbers."""
    dtype = site.result.dtype
    if dtype.itemsize > 1 and not dtype.is_complex:
        return None
    value = _IMPLIED[site.name] if site.name in _IMPLIED else operands[_VALUE_AT.get(site.name, 1)]
    if isinstance(value, Symbolic):
        wide = dtypes.float64 if isinstance(value, SymFloat) else dtypes.int64
        return aten.expand(scalars.to_tensor(value, wide).to(dtype), site.result.shape)
    with deferred.untraced():
        element = deferred.from_array(deferred.to_array(scalars.to_tensor(value, dtype)))
    return aten.expand(element, site.result.shape) if site.result.rank else element
