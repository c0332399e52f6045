"""Random numbers. All are made from uniform ones, which the conversions give."""

from __future__ import annotations

import math
from typing import Any

from pi._base import dtypes
from pi._base.symbolic import same, surely
from pi._core import trace
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._lowering.table import LINALG, TARGETS, Site, rewrite

# A float64 has too few bits for the widest ranges, so the lowest ones are drawn apart.
_FINE_STEPS = 2**12


def _fractions(shape: Any) -> Tensor:
    return aten.rand(shape, dtype=dtypes.float64)


def _exponentials(shape: Any) -> Tensor:
    return aten.neg(aten.log1p(-_fractions(shape)))


@rewrite("aten.uniform", targets=[LINALG])
def uniform_below_its_bound(site: Site, self: Tensor, low: Any, high: Any, _: Any) -> Tensor | None:
    """Rounding to the result's dtype can reach the upper bound."""
    if self.dtype is dtypes.float64:
        return None
    values = aten.uniform(aten.empty(self.shape, dtype=dtypes.float64), low, high).to(self.dtype)
    return aten.masked_fill(values, values == high, low)


@rewrite("aten.rand_like", "aten.randn_like", targets=TARGETS)
def random_like(site: Site, *_: Any) -> Tensor:
    """The decompositions refuse an operand of integers, and channels-last formats."""
    factory = aten.rand if site.name == "aten.rand_like" else aten.randn
    return factory(site.result.shape, dtype=site.result.dtype)


@rewrite(
    "aten.rand", "aten.randn", "aten.uniform", "aten.normal_functional", targets=TARGETS, priority=1
)
def random_complex(site: Site, *operands: Any) -> Tensor | None:
    """Nothing makes complex random numbers."""
    if not site.result.dtype.is_complex:
        return None
    blank = aten.empty(site.result.shape, dtype=site.result.dtype.to_real())
    a, b = operands[1:3] if isinstance(operands[0], Tensor) else (0.0, 1.0)
    if site.name in ("aten.rand", "aten.uniform"):
        return aten.complex(*(aten.uniform(blank, a, b) for _ in range(2)))
    return aten.complex(*(aten.normal_functional(blank, a, b / math.sqrt(2)) for _ in range(2)))


@rewrite("aten.randn", "aten.randn.generator", targets=TARGETS)
def normal_numbers(site: Site, *_: Any) -> Tensor:
    """The decomposition takes the logarithm of a number that can be 0."""
    shape, dtype = site.result.shape, dtypes.widened(site.result.dtype)
    radius = aten.sqrt(aten.log1p(-aten.rand(shape, dtype=dtype)) * -2)
    angle = aten.rand(shape, dtype=dtype) * math.tau
    return aten.mul(radius, aten.cos(angle)).to(site.result.dtype)


def _below(count: Any, shape: Any) -> Tensor:
    return aten.floor(_fractions(shape) * (count * 1.0)).long()


@rewrite("aten.randint", "aten.randint.low", "aten.random", "aten.random.from", targets=TARGETS)
def whole_numbers(site: Site, *operands: Any) -> Tensor:
    """`randint` rounds a float32 towards zero, and nothing lowers `random`."""
    bounds = {"aten.randint": (0, operands[0]), "aten.randint.low": operands[:2]}
    shape, dtype = site.result.shape, site.result.dtype
    low, high = dtypes.random_range(dtype, *bounds.get(site.name, operands[1:-1]))
    if surely(high - low > 2**48):
        coarse = _below((high - low) // _FINE_STEPS, shape)
        offsets = coarse * _FINE_STEPS + _below(_FINE_STEPS, shape)
    else:
        offsets = _below(high - low, shape)
    return aten.add(offsets, low).to(dtype)


def _require_all(holds: Tensor, message: str) -> None:
    trace.require(aten.all(holds).item(), message)


@rewrite("aten.multinomial", targets=TARGETS)
def multinomial(site: Site, self: Tensor, count: Any, replacement: bool, _: Any) -> Tensor:
    """The conversion needs replacement, and takes any weights."""
    weights = self.double()
    total = weights.sum(-1, keepdim=True)
    if site.target == LINALG:
        is_valid = (weights >= 0) & (total > 0) & (total < math.inf)
        _require_all(is_valid, "multinomial: weights must be finite, >= 0, and not all 0")
    if same(count, 1) or not replacement:
        # Of clocks that ring at these rates, the first to ring are a sample without replacement.
        earliness = weights / _exponentials(self.shape)
        if same(count, 1):
            return aten.argmax(earliness, -1, True)
        return aten.topk(earliness, count)[1]
    bounds = aten.cumsum(weights, -1)
    marks = _fractions(site.result.shape) * bounds[..., -1:]
    return aten.le(bounds.unsqueeze(-2), marks.unsqueeze(-1)).sum(-1)
