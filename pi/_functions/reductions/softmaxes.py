"""Softmax."""

from __future__ import annotations

from pi._base import dtypes
from pi._core.ops import aten
from pi._core.tensor import Tensor


def softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """exp(input), scaled to sum to 1 along `dim`."""
    return aten.softmax.int(input, dim, dtype)


def log_softmax(input: Tensor, dim: int, dtype: dtypes.dtype | None = None) -> Tensor:
    """The logarithm of `softmax`, without its underflow."""
    return aten.log_softmax.int(input, dim, dtype)
