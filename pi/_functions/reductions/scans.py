"""Running totals along a dim."""

from __future__ import annotations

from pi._base import dtypes
from pi._core.ops import aten
from pi._core.tensor import Tensor


def cumsum(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """The running sum. Integers and bools are summed as int64."""
    return aten.cumsum(input, dim, dtype=dtype)


def cumprod(input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
    """The running product. Integers and bools are multiplied as int64."""
    return aten.cumprod(input, dim, dtype=dtype)


def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """log(cumsum(exp(input))), without overflow."""
    return aten.logcumsumexp(input, dim)
