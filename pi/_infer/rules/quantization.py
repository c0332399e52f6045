"""Quantizing, dequantizing, and pretending to."""

from __future__ import annotations

from typing import Any

from pi._base import dtypes, errors
from pi._base.size import wrap_dim
from pi._infer.meta import TensorMeta
from pi._infer.registry import rule

_QUANTIZED = {storage: quantized for quantized, storage in dtypes.STORAGE.items()}


def _check_floats(self: TensorMeta) -> None:
    if not self.dtype.is_floating_point:
        raise errors.DTypeError(f"it needs a floating point tensor, not {self}")


def _check_channels(self: TensorMeta, axis: int, *parameters: TensorMeta | None) -> None:
    if not self.rank:
        raise errors.ShapeError(f"{self} has no channels")
    channels = self.shape[wrap_dim(axis, self.rank)]
    for each in parameters:
        if each is not None and (each.rank != 1 or each.shape[0] != channels):
            raise errors.ShapeError(f"{each} must hold one number for each of {channels} channels")


def _check_within(low: Any, high: Any, zero_point: Any = None) -> None:
    if low > high:
        raise errors.RuntimeError(f"quant_min {low} must not exceed quant_max {high}")
    if zero_point is not None and not low <= zero_point <= high:
        raise errors.RuntimeError(f"the zero point {zero_point} must be in [{low}, {high}]")


def _quantized(self: TensorMeta, dtype: dtypes.dtype) -> TensorMeta:
    if self.dtype is not dtypes.float32 or dtype not in dtypes.QUANTIZED:
        raise errors.DTypeError(f"it turns float32 into a quantized dtype, not {self} into {dtype}")
    return self.like(dtype=dtype)


@rule("aten.quantize_per_tensor")
def per_tensor(self: TensorMeta, scale: Any, zero_point: Any, dtype: dtypes.dtype) -> TensorMeta:
    result = _quantized(self, dtype)
    _check_within(*dtypes.limits(dtype), zero_point)
    return result


@rule("aten.quantize_per_channel")
def per_channel(
    self: TensorMeta, scales: TensorMeta, zero_points: TensorMeta, axis: int, dtype: dtypes.dtype
) -> TensorMeta:
    _check_channels(self, axis, scales, zero_points)
    return _quantized(self, dtype)


@rule("aten._make_per_tensor_quantized_tensor", "per_tensor_affine.create")
def of_integers(self: TensorMeta, *_: Any) -> TensorMeta:
    if self.dtype not in _QUANTIZED:
        raise errors.DTypeError(f"it needs int8, uint8 or int32 numbers, not {self}")
    return self.like(dtype=_QUANTIZED[self.dtype])


@rule("aten._make_per_channel_quantized_tensor")
def of_channels(self: TensorMeta, scale: TensorMeta, zero: TensorMeta, axis: int) -> TensorMeta:
    _check_channels(self, axis, scale, zero)
    return of_integers(self)


@rule("aten.int_repr")
def int_repr(self: TensorMeta) -> TensorMeta:
    if self.dtype not in dtypes.QUANTIZED:
        raise errors.DTypeError(f"it needs a quantized tensor, not {self}")
    return self.like(dtype=dtypes.STORAGE[self.dtype])


@rule("aten.dequantize.self", "aten.dequantize.tensor")
def dequantize(self: TensorMeta) -> TensorMeta:
    return self.like(dtype=dtypes.float32)


@rule("quantized.linear")
def linear(*_: Any) -> TensorMeta:
    raise errors.TypeError("packed weights do not show their shape: pass result_types")


@rule("aten.fake_quantize_per_tensor_affine")
def fake(self: TensorMeta, scale: Any, zero_point: Any, low: Any, high: Any) -> TensorMeta:
    _check_floats(self)
    _check_within(low, high, zero_point)
    return self.like()


@rule("aten.fake_quantize_per_tensor_affine.tensor_qparams")
def fake_by_tensors(self: TensorMeta, scale: TensorMeta, zero: TensorMeta, *rest: Any) -> Any:
    if scale.numel != 1 or zero.numel != 1:
        raise errors.ShapeError(f"scale {scale} and zero point {zero} must be one number each")
    return fake(self, None, None, *rest[-2:])


@rule("aten.fake_quantize_per_channel_affine")
def fake_per_channel(self: TensorMeta, scale: Any, zero: Any, axis: int, *bounds: Any) -> Any:
    _check_channels(self, axis, scale, zero)
    return fake(self, None, None, *bounds)


for _name, _rule in {
    "aten.fake_quantize_per_tensor_affine_cachemask": fake,
    "aten._fake_quantize_per_tensor_affine_cachemask_tensor_qparams": fake_by_tensors,
    "aten.fake_quantize_per_channel_affine_cachemask": fake_per_channel,
}.items():
    rule(_name)(lambda x, *rest, found=_rule: (found(x, *rest), x.like(dtype=dtypes.bool)))


def _in_dtype(self: TensorMeta, code: int | None) -> TensorMeta:
    if code is not None and code not in dtypes.BY_CODE:
        raise errors.DTypeError(f"the dialect has no dtype {code}")
    return self.like(dtype=dtypes.float32 if code is None else dtypes.BY_CODE[code])


def _check_groups(self: TensorMeta, size: int, *parameters: TensorMeta | None) -> None:
    if size < 1 or not self.rank or (self.shape[-1] > size and self.shape[-1] % size != 0):
        raise errors.ShapeError(f"the rows of {self} do not split into groups of {size}")
    groups = self.numel // min(size, self.shape[-1] or 1)
    for each in parameters:
        if each is not None and each.numel != groups:
            raise errors.ShapeError(f"{each} must hold one number for each of {groups} groups")


@rule("quantized_decomposed.quantize_per_tensor")
def to_integers(self: TensorMeta, scale: Any, zero: Any, low: Any, high: Any, code: int) -> Any:
    _check_floats(self)
    _check_within(low, high)
    return _in_dtype(self, code)


@rule("quantized_decomposed.quantize_per_channel")
def channels_to_integers(self: TensorMeta, scale: Any, zero: Any, axis: int, *rest: Any) -> Any:
    _check_channels(self, axis, scale, zero)
    return to_integers(self, scale, zero, *rest)


@rule("quantized_decomposed.quantize_per_channel_group")
def groups_to_integers(self: TensorMeta, scale: Any, zero: Any, *rest: Any) -> Any:
    _check_groups(self, rest[-1], scale, zero)
    return to_integers(self, scale, zero, *rest[:-1])


@rule("quantized_decomposed.dequantize_per_tensor")
def to_floats(self: TensorMeta, *rest: Any) -> TensorMeta:
    return _in_dtype(self, rest[-1])


@rule("quantized_decomposed.dequantize_per_channel")
def channels_to_floats(self: TensorMeta, scale: Any, zero: Any, axis: int, *rest: Any) -> Any:
    _check_channels(self, axis, scale, zero)
    return _in_dtype(self, rest[-1])


@rule("quantized_decomposed.dequantize_per_channel_group")
def groups_to_floats(self: TensorMeta, scale: Any, zero: Any, *rest: Any) -> TensorMeta:
    _check_groups(self, rest[-2], scale, zero)
    return _in_dtype(self, rest[-1])
