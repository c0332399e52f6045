"""Fills, ranges and patterns."""

from __future__ import annotations

from typing import Any

import numpy as np

from pi._base import dtypes
from pi._core.numpy_ops.entries import Entry, each
from pi._infer.meta import TensorMeta


def _arange(out: TensorMeta, start: Any, end: Any, step: Any = 1, *_: Any) -> Any:
    number = float if out.dtype.is_floating_point else int
    return number(start) + np.arange(out.shape[0]) * number(step)


def _linspace(out: TensorMeta, start: Any, end: Any, steps: int, *_: Any) -> Any:
    if out.dtype._category == dtypes.INTEGER:
        start, end = int(start), int(end)
    # The second half is counted back from the end, which is therefore exact.
    at, step = np.arange(steps), (end - start) / max(steps - 1, 1)
    return np.where(at < max(steps // 2, 1), start + step * at, end - step * (steps - 1 - at))


def _hann_window(out: TensorMeta, length: int, periodic: bool, *_: Any) -> Any:
    return 1 if length == 1 else np.hanning(length + periodic)[:length]


ENTRIES: dict[str, Entry] = {
    **each("empty.memory_format empty_like empty_strided new_empty_strided", lambda *_: 0),
    **each("zeros zeros_like new_empty new_zeros zero", lambda *_: 0),
    **each("ones ones_like new_ones", lambda *_: 1),
    **each("full full_like fill.Scalar fill.Tensor copy", lambda out, _, value, *rest: value),
    "aten.new_full": lambda out, self, size, value, *_: value,
    **each("scalar_tensor tensor tensor.bool tensor.int tensor.float", lambda out, data, *_: data),
    "prim.NumToTensor.Scalar": lambda out, number: number,
    **each("eye eye.m", lambda out, *_: np.eye(*out.shape, dtype=np.bool_)),
    "aten.arange": lambda out, end, *_: _arange(out, 0, end),
    "aten.arange.start": lambda out, start, end, *_: _arange(out, start, end),
    "aten.arange.start_step": _arange,
    "aten.linspace": _linspace,
    "aten.hann_window.periodic": _hann_window,
    "aten.tril_indices": lambda out, row, col, k, *_: np.stack(np.tril_indices(row, k, col)),
    "aten.triu_indices": lambda out, row, col, k, *_: np.stack(np.triu_indices(row, k, col)),
}
