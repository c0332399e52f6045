"""Quantized tensors: integers with a scale and a zero point."""

from __future__ import annotations

from typing import Any

from pi._base import dtypes
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.publishing import plain

quantize_per_tensor = plain("quantize_per_tensor")
quantize_per_channel = plain("quantize_per_channel")
fake_quantize_per_tensor_affine = plain("fake_quantize_per_tensor_affine")
fake_quantize_per_channel_affine = plain("fake_quantize_per_channel_affine")
_make_per_tensor_quantized_tensor = plain("_make_per_tensor_quantized_tensor")
_make_per_channel_quantized_tensor = plain("_make_per_channel_quantized_tensor")
int_repr = plain("int_repr")


def dequantize(input: Any) -> Any:
    """The float32 values of a quantized tensor, or of each of several."""
    if isinstance(input, (tuple, list)):
        return tuple(map(dequantize, input))
    return aten.dequantize.self(input)


def is_quantized(self: Tensor) -> bool:
    """Whether the dtype is a quantized one."""
    return self.dtype in dtypes.QUANTIZED
