"""The gamma function and its relatives."""

from __future__ import annotations

import math
import operator

import numpy as np

from pi._base import dtypes, errors
from pi._core import deferred
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.arithmetic.operands import real_function, require_tensors
from pi._functions.arithmetic.selection import where
from pi._functions.basics.gradients import with_gradient, with_slope
from pi._functions.creation.conversion import cast
from pi._functions.layouts import contiguous_if_all_are
from pi._functions.special.approximation import Interpolant, horner
from pi._functions.special.normal import erfc

# The Bernoulli numbers B(2), B(4), ..., which asymptotic series take from `_LARGE` on.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
_LARGE = 10
_LGAMMA_NEAR_TWO = Interpolant(lambda t: math.lgamma(2 + t) / t, -0.5, 0.5)


def _lgamma_of_positive(x: Tensor) -> Tensor:
    whole = x.round()
    t = x - whole
    # The recurrence leads from the gamma function of `2 + t` to that of `x`.
    product = where(whole > 2, x - 1, 1.0)
    for k in range(2, _LARGE - 1):
        product = where(whole > k + 1, product * (x - k), product)
    divisor = where(whole < 1, x * (x + 1), where(whole < 2, x, 1.0))
    small = _LGAMMA_NEAR_TWO(t) * t + product.log() - divisor.log()

    terms = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]
    series = horner((x * x).reciprocal(), terms) / x + (math.log(2 * math.pi) - 1) / 2
    return where(x < _LARGE, small, (x - 0.5) * (x.log() - 1) + series)


@with_slope(lambda x, y: digamma(x))
@real_function
def lgamma(input: Tensor) -> Tensor:
    """The logarithm of the gamma function's absolute value."""
    size = abs(input)
    direct = _lgamma_of_positive(size)
    sine = abs(((size - size.round()) * math.pi).sin())
    reflected = -(sine / math.pi).log() - size.log() - direct
    return where(size == math.inf, math.inf, where(input < 0, reflected, direct))


def mvlgamma(input: Tensor, p: int) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`."""
    require_tensors("mvlgamma", input)
    if p < 1 or input.dtype is dtypes.bool:
        raise errors.RuntimeError(f"mvlgamma needs numbers and p >= 1, not {input._meta} and {p}")
    x = cast(input, dtypes.floating(input.dtype))
    halves = aten.arange(p, dtype=x.dtype) / 2
    return lgamma(x.unsqueeze(-1) - halves).sum(-1) + p * (p - 1) / 4 * math.log(math.pi)


@with_slope(lambda x, y: polygamma(1, x))
@real_function
def digamma(input: Tensor) -> Tensor:
    """The derivative of `lgamma`."""
    x = where(input < 0, 1 - input, input)
    far = x + _LARGE
    inverse_square = (far * far).reciprocal()
    series = horner(inverse_square, [b / (2 * k) for k, b in enumerate(_BERNOULLI, 1)])
    result = far.log() - 0.5 / far - series * inverse_square
    for k in range(_LARGE - 1, 0, -1):
        result = result - (x + k).reciprocal()
    result = result - x.reciprocal()
    fraction = input - input.round()
    reflected = where(fraction == 0, math.nan, result - math.pi / (fraction * math.pi).tan())
    return where(input < 0, reflected, result)


def _zeta_of_positive(s: Tensor, q: Tensor) -> Tensor:
    """Some terms of the series, and the Euler-Maclaurin formula for the rest."""
    far, exponent = q + _LARGE, -s
    rising = s / far
    corrections = rising * (_BERNOULLI[0] / 2) + 0.5
    for k, b in enumerate(_BERNOULLI[1:], 2):
        rising = rising * (s + (2 * k - 3)) / far * (s + (2 * k - 2)) / far
        corrections = corrections + rising * (b / math.factorial(2 * k))
    last = far**exponent
    total = where(last == 0, 0.0, last * corrections) + far ** (1 - s) / (s - 1)
    for k in reversed(range(_LARGE)):
        total = total + (q + k) ** exponent
    return total


@real_function
def zeta(input: Tensor, other: Tensor) -> Tensor:
    """Hurwitz's zeta function: the sum of `(other + k) ** -input` over all natural `k`."""

    def backward(grad: Tensor, _: Tensor, s: Tensor, q: Tensor) -> tuple[None, Tensor]:
        _refuse_gradient(s, "zeta has no gradient for its exponent")
        return None, -grad * s * zeta(s + 1, q)

    return contiguous_if_all_are(with_gradient(_zeta, backward, input, other), input, other)


def _refuse_gradient(operand: Tensor, message: str) -> None:
    if operand.requires_grad:
        raise errors.UnsupportedError(f"{message}: detach() it")


def _zeta(s: Tensor, q: Tensor) -> Tensor:
    fraction = q - q.floor()
    direct = _zeta_of_positive(s, where(q < 0, fraction, q))
    # The terms with negative bases are the difference of two more such sums.
    negatives = _zeta_of_positive(s, q.ceil() - q) - _zeta_of_positive(s, 1 - q)
    below_zero = where(s == s.floor(), direct + where(s % 2 == 0, negatives, -negatives), math.nan)
    result = where(q <= 0, where(fraction == 0, math.inf, below_zero), direct)
    return where(s == 1, math.inf, where(s < 1, math.nan, result))


def polygamma(n: int, input: Tensor) -> Tensor:
    """The `n`th derivative of `digamma`."""
    require_tensors("polygamma", input)
    if operator.index(n) < 0:
        raise errors.RuntimeError(f"polygamma: n must not be negative, but is {n}")
    if n == 0:
        return digamma(input)
    x = cast(input, dtypes.floating(input.dtype))
    factorial = math.factorial(n) if n <= 170 else math.inf
    result = zeta(n + 1, cast(x, dtypes.widened(x.dtype))) * ((-1.0) ** (n + 1) * factorial)
    return cast(result, x.dtype)


def polygamma_method(self: Tensor, n: int) -> Tensor:
    """The `n`th derivative of `digamma`."""
    return polygamma(n, self)


@real_function
def _incomplete_gamma(a: Tensor, x: Tensor, *, upper: bool) -> Tensor:
    """Integrates the lesser tail, over `t = x * exp(±u)`, with a double-exponential rule."""
    dtype = a.dtype
    a, x = cast(a, dtypes.float64), cast(x, dtypes.float64)  # The factor's exponent cancels.
    step = 1 / 10 if dtype is dtypes.float64 else 1 / 6
    grid = np.arange(-3.6, 4.4, step)
    nodes = np.exp(grid - np.exp(-grid))
    weights = deferred.from_array(nodes * (1 + np.exp(-grid)) * step)

    is_low = x < a + 1
    power = where(is_low, a + 1, a)  # One step of the recurrence makes the lower tail short.
    width = (abs(x - power) + (a + 1).sqrt()).reciprocal()
    u = where(is_low, -width, width).unsqueeze(-1) * deferred.from_array(nodes)
    integral = ((power.unsqueeze(-1) * u - x.unsqueeze(-1) * u.expm1()).exp() * weights).sum(-1)
    factor = (a * x.log() - x - lgamma(a + 1)).exp()
    tail = factor * where(is_low, 1 + x * width * integral, a * width * integral)

    tail = where((x == 0) | (a == math.inf) | (x == math.inf), 0.0, tail)
    result = where(is_low, 1 - tail, tail) if upper else where(is_low, tail, 1 - tail)
    # For a huge order, Wilson and Hilferty's normal approximation is closer than the factor is.
    score = ((((x - a) / a).log1p() / 3).expm1() + (9 * a).reciprocal()) * (4.5 * a).sqrt()
    result = where((a > 1e7) & (a < math.inf), erfc(score if upper else -score) / 2, result)
    result = where(a == 0, float(not upper), result)
    is_defined = (a >= 0) & (x >= 0) & ((a != x) | ((a > 0) & (a < math.inf)))
    return cast(where(is_defined, result, math.nan), dtype)


def _differentiable_gamma(a: Tensor, x: Tensor, *, upper: bool) -> Tensor:
    def backward(grad: Tensor, _: Tensor, a: Tensor, x: Tensor) -> tuple[None, Tensor]:
        _refuse_gradient(a, "igamma and igammac have no gradient for their order")
        density = ((a - 1) * x.log() - x - lgamma(a)).exp()
        return None, grad * (-density if upper else density)

    return with_gradient(lambda a, x: _incomplete_gamma(a, x, upper=upper), backward, a, x)


def igamma(input: Tensor, other: Tensor) -> Tensor:
    """The regularized lower incomplete gamma function of order `input`, at `other`."""
    require_tensors("igamma", input, other)
    return _differentiable_gamma(input, other, upper=False)


def igammac(input: Tensor, other: Tensor) -> Tensor:
    """`1 - igamma(input, other)`, accurate where it is small."""
    require_tensors("igammac", input, other)
    return _differentiable_gamma(input, other, upper=True)
