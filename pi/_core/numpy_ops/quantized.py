"""Quantized tensors, which NumPy has no type for."""

from __future__ import annotations

from typing import Any

import numpy as np

from pi._base import dtypes
from pi._core.numpy_ops.entries import Entry, each
from pi._infer.meta import TensorMeta


class Quantized:
    """Integers, with scales and zero points that broadcast against them."""

    def __init__(self, values: Any, scale: Any, zero_point: Any, axis: int = 0) -> None:
        shape = (-1, *[1] * (values.ndim - 1 - axis % values.ndim)) if np.ndim(scale) else ()
        self.values = values
        self.scale = np.asarray(scale, np.float32).reshape(shape)
        self.zero_point = np.asarray(zero_point, np.float64).reshape(shape)


def _quantize(out: TensorMeta, *operands: Any) -> Quantized:
    made = Quantized(*operands[:-1])
    steps = np.rint(made.values * (1 / made.scale)) + made.zero_point
    made.values = np.clip(steps, *dtypes.limits(out.dtype))
    return made


ENTRIES: dict[str, Entry] = {
    **each("quantize_per_tensor quantize_per_channel", _quantize),
    **each(
        "_make_per_tensor_quantized_tensor _make_per_channel_quantized_tensor",
        lambda out, *operands: Quantized(*operands),
    ),
    "aten.int_repr": lambda out, q: q.values,
    **each(
        "dequantize.self dequantize.tensor",
        lambda out, q: (q.values - q.zero_point) * q.scale if isinstance(q, Quantized) else q,
    ),
}
