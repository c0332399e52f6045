"""Reductions under a mask: what it leaves out is replaced by the reduction's identity."""

from __future__ import annotations

import math

import numpy as np

from pi._base import dtypes, errors
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.creation.conversion import cast, widen
from pi._functions.layouts import contiguous_if_all_are
from pi._functions.reductions.dims import reduced
from pi._functions.requirements import require_floating
from pi._functions.types import Dims


def _filled(input: Tensor, mask: Tensor | None, identity: float) -> Tensor:
    if mask is None:
        return input
    return input.masked_fill(~cast(mask, dtypes.bool).expand_as(input), identity)


def _limit(input: Tensor, highest: bool) -> float:
    if input.dtype._category >= dtypes.FLOATING:
        return math.inf if highest else -math.inf
    if input.dtype is dtypes.bool:
        return highest
    limits = np.iinfo(dtypes.to_numpy(input.dtype))
    return limits.max if highest else limits.min


def _count(input: Tensor, mask: Tensor | None, dim: Dims, keepdim: bool) -> Tensor:
    return _filled(aten.ones_like(input, dtype=dtypes.int64), mask, 0).sum(dim, keepdim)


def sum(
    input: Tensor,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    dtype: dtypes.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The sum of the elements where `mask` is true."""
    return _filled(input, mask, 0).sum(dim, keepdim, dtype=dtype)


def prod(
    input: Tensor,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    dtype: dtypes.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The product of the elements where `mask` is true."""
    result = _filled(input, mask, 1)
    for at in reversed(reduced(input, dim) or [0]):
        result = result.prod(at, keepdim, dtype=dtype)
    return result


def cumsum(
    input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None, mask: Tensor | None = None
) -> Tensor:
    """The running sum of the elements where `mask` is true."""
    return _filled(input, mask, 0).cumsum(dim, dtype=dtype or input.dtype)


def cumprod(
    input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None, mask: Tensor | None = None
) -> Tensor:
    """The running product of the elements where `mask` is true."""
    return _filled(input, mask, 1).cumprod(dim, dtype=dtype or input.dtype)


def extremum(
    kind: str,
    input: Tensor,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    dtype: dtypes.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """`amax` or `amin`."""
    values = _filled(input, mask, _limit(input, highest=kind == "min"))
    return cast((values.amax if kind == "max" else values.amin)(dim, keepdim), dtype)


def index_of_extremum(
    kind: str,
    input: Tensor,
    dim: int | None = None,
    *,
    keepdim: bool = False,
    dtype: dtypes.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """`argmax` or `argmin`."""
    values = _filled(input, mask, _limit(input, highest=kind == "min"))
    index = (values.argmax if kind == "max" else values.argmin)(dim, keepdim)
    return cast(index, dtype or input.dtype)


def mean(
    input: Tensor,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    dtype: dtypes.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The mean of the elements where `mask` is true."""
    if (dtype or input.dtype)._category < dtypes.FLOATING:
        raise errors.ValueError(f"mean: needs a floating point or complex dtype for {input._meta}")
    total = sum(input, dim, keepdim=keepdim, dtype=dtype, mask=mask)
    return total / _count(input, mask, dim, keepdim)


def median(
    input: Tensor,
    dim: int = -1,
    *,
    keepdim: bool = False,
    dtype: dtypes.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The median of the elements where `mask` is true."""
    values = cast(input, dtype)
    require_floating("median", values)
    return _filled(values, mask, math.nan).nanmedian(dim, keepdim).values


def logsumexp(
    input: Tensor,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    dtype: dtypes.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """`logsumexp` of the elements where `mask` is true."""
    result = _filled(input, mask, _limit(input, False)).logsumexp(dim, keepdim)
    return cast(result, dtype or input.dtype)


def logaddexp(
    input: Tensor,
    other: Tensor,
    *,
    dtype: dtypes.dtype | None = None,
    input_mask: Tensor | None = None,
    other_mask: Tensor | None = None,
) -> Tensor:
    """`log(exp(input) + exp(other))`, without the terms whose masks are false."""
    terms = _filled(input, input_mask, -math.inf), _filled(other, other_mask, -math.inf)
    return contiguous_if_all_are(cast(aten.logaddexp(*terms), dtype or input.dtype), input, other)


def norm(
    input: Tensor,
    ord: float | None = 2.0,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    dtype: dtypes.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The norm of the elements where `mask` is true."""
    identity = math.inf if ord == -math.inf else 0
    return _filled(input, mask, identity).norm(ord, dim, keepdim, dtype=dtype)


def normalize(
    input: Tensor,
    ord: float,
    dim: int,
    *,
    eps: float = 1e-12,
    dtype: dtypes.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """Divides the elements where `mask` is true by their norm. The others become 0."""
    lengths = norm(input, ord, dim, keepdim=True, dtype=dtype, mask=mask)
    return _filled(input, mask, 0) / lengths.clamp_min(eps)


def moment(
    kind: str,
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: dtypes.dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """`var` or `std`."""
    if unbiased is not None and correction is not None:
        raise errors.AssertionError("give either unbiased or correction, not both")
    correction = int(unbiased is not False) if correction is None else correction
    values = widen(cast(input, dtypes.floating(input.dtype)))
    squares = (values - mean(values, dim, keepdim=True, mask=mask)).abs().square()
    freedom = (_count(input, mask, dim, keepdim) - correction).clamp_min(0)
    variance = sum(squares, dim, keepdim=keepdim, mask=mask) / freedom
    result = variance.sqrt() if kind == "std" else variance
    return cast(result, dtype or dtypes.floating(input.dtype))


def softmax(
    input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None, mask: Tensor | None = None
) -> Tensor:
    """`softmax` over the elements where `mask` is true. The others become 0."""
    return _filled(input, mask, _limit(input, False)).softmax(dim, dtype)


def log_softmax(
    input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None, mask: Tensor | None = None
) -> Tensor:
    """`log_softmax` over the elements where `mask` is true. The others become `-inf`."""
    return _filled(input, mask, _limit(input, False)).log_softmax(dim, dtype)


def softmin(
    input: Tensor, dim: int, *, dtype: dtypes.dtype | None = None, mask: Tensor | None = None
) -> Tensor:
    """`softmax` of `-input`, under the mask."""
    return softmax(-input, dim, dtype=dtype, mask=mask)
