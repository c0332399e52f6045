"""Elementwise arithmetic, rounding and selection. Operands arrive promoted: see `promotion`."""

from __future__ import annotations

import math
from typing import Any

from pi._base import dtypes
from pi._core import reader
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.pointwise import clamp, copysign, div, fmod, maximum, minimum, normal, where
from pi._functions.pointwise.operands import as_tensors, cast, number_as
from pi._infer.rules.pointwise import ops
from pi._lowering.rewrites.bits import INTEGERS
from pi._lowering.table import LINALG, STABLEHLO, TARGETS, TOSA, Site, rewrite


def _is_integral(site: Site) -> bool:
    return not site.result.differentiable


@rewrite("aten.neg")
def integer_negation(site: Site, self: Tensor) -> Tensor | None:
    """Integers are negated as float32."""
    return 0 - self if _is_integral(site) else None


@rewrite("aten.reciprocal", targets=[LINALG])
def reciprocal_of_zero(site: Site, self: Tensor) -> Tensor:
    """The conversion asserts that no element is zero or NaN."""
    return div(1, self)


@rewrite("aten.trunc", "aten.fix", targets=TARGETS)
def truncation(site: Site, self: Tensor) -> Tensor:
    """The decomposition loses the sign of zero."""
    return self if _is_integral(site) else where(self < 0, self.ceil(), self.floor())


@rewrite("aten.round.decimals", targets=TARGETS)
def rounding_to_tens(site: Site, self: Tensor, decimals: int) -> Tensor | None:
    """Negative decimals multiply by a power of ten that has no exact float."""
    if decimals >= 0:
        return None
    unit = 10.0 ** min(-decimals, 308)
    return (self / unit).round() * unit


@rewrite(*ops("div.*_mode floor_divide floor_divide.Scalar"), targets=TARGETS)
def floor_division(site: Site, self: Tensor, other: Any, mode: Any = "floor") -> Tensor | None:
    """Integers are divided as float64, and a float's quotient is rounded before its floor."""
    if mode != "floor":
        return None
    a, b = as_tensors(site.name, self, other)
    if _is_integral(site):
        quotient = div(a, b, rounding_mode="trunc")
        return where((quotient * b != a) & ((a < 0) ^ (b < 0)), quotient - 1, quotient)
    if site.target != LINALG:  # Only there is `fmod` exact.
        return (a / b).floor()
    rest = fmod(a, b)
    quotient = (a - rest) / b
    quotient = where((rest != 0) & ((rest < 0) ^ (b < 0)), quotient - 1, quotient)
    whole = quotient.floor()
    whole = where(quotient - whole > 0.5, whole + 1, whole)
    return where(b == 0, a / b, where(quotient == 0, a / b * 0, whole))


def _might_fold(tensor: Tensor) -> bool:
    """Whether a tensor is made of constants alone, by ops that all have folders or might."""
    seen, pending = set(), [tensor._ir()]
    while pending:
        op = reader.producer(pending.pop())
        if op is None or op.name == "torch.aten.maximum" or not op.name.startswith("torch."):
            return False
        if op not in seen:
            seen.add(op)
            pending += op.operands
    return True


@rewrite("aten.div.Tensor_mode", targets=TARGETS, priority=-1)
def quotient_of_constants(site: Site, self: Tensor, other: Tensor, mode: Any) -> Tensor | None:
    """That of constant int64s is folded through float64."""
    if site.result.dtype is not dtypes.int64 or not (_might_fold(self) and _might_fold(other)):
        return None
    unfoldable: Tensor = site.again(aten.maximum(self, self))
    return unfoldable


@rewrite(*ops("fmod.*"), targets=[LINALG])
def exact_fmod(site: Site, self: Tensor, other: Any) -> Tensor:
    """The decomposition rounds a quotient, so it is wrong for large ones."""
    a, b = as_tensors(site.name, self, other)
    if _is_integral(site):
        return a - div(a, b, rounding_mode="trunc") * b
    return copysign(abs(a) % abs(b), a)


@rewrite("aten.remainder.Scalar", targets=TARGETS, priority=-1)
def remainder_of_a_constant(site: Site, self: Tensor, other: Any) -> Tensor:
    """That of a constant is folded with the sign of the dividend."""
    return self % number_as(other, self.dtype)


@rewrite(*ops("remainder.*"), targets=[STABLEHLO])
def remainder_of_the_divisors_sign(site: Site, self: Tensor, other: Any) -> Tensor:
    """It becomes `stablehlo.remainder`, which has the sign of the dividend."""
    quotient: Tensor = self // other if _is_integral(site) else (self / other).floor()
    return aten.sub(self, aten.mul(quotient, other))


@rewrite("aten.addcmul", "aten.addcdiv", targets=TARGETS, priority=15)
def scaled_update(site: Site, self: Tensor, a: Tensor, b: Tensor, value: Any) -> Tensor:
    """The decomposition gives the product the shape of the sum, and refuses complex numbers."""
    a = a if isinstance(value, int) and value == 1 else a * value
    return self + (a * b if site.name == "aten.addcmul" else a / b)


def _natural_power(base: Tensor, exponent: int) -> Tensor:
    if exponent < 2:
        return base if exponent else aten.ones_like(base)
    half = _natural_power(base * base, exponent // 2)
    return half * base if exponent % 2 else half


@rewrite("aten.pow.Tensor_Scalar", priority=15)
def power_of_a_number(site: Site, self: Tensor, exponent: Any) -> Tensor | None:
    """Integer bases are refused, an int exponent costs accuracy, and 0.5 is not a square root."""
    is_known = isinstance(exponent, (int, float))
    if is_known and (_is_integral(site) or (self.dtype.is_complex and exponent in range(4))):
        return _natural_power(self, int(exponent))
    if is_known and exponent in (0.5, -0.5):
        return self.sqrt() if exponent > 0 else self.rsqrt()
    if is_known and self.dtype.is_floating_point:
        is_right = isinstance(exponent, float) or exponent in (2, 3)
        return None if is_right else self ** float(exponent)
    return self ** number_as(exponent, self.dtype)


@rewrite("aten.pow.Scalar", "aten.pow.Tensor_Tensor")
def integer_power(site: Site, self: Any, exponent: Tensor) -> Tensor | None:
    """Integers are refused, or raised as floats, which drops their low bits."""
    if not _is_integral(site):
        return None
    base = square = as_tensors(site.name, self, exponent)[0]
    bits = 8 * exponent.dtype.itemsize - 1
    if isinstance(self, int) and self % 2 == 0:  # Its 64th power has only zeros in 64 bits.
        bits, exponent = 7, clamp(exponent, max=64)
    result = where((exponent & 1) != 0, base, 1)
    for bit in range(1, bits):
        square = square * square
        result = where((exponent & (1 << bit)) != 0, result * square, result)
    return where((exponent < 0) & (abs(base) != 1), 0, result)


def _is_masked(count: Tensor, last: int) -> bool:
    source = reader.producer(count._ir())
    if source is None or source.name != "torch.aten.bitwise_and.Scalar":
        return False
    mask = reader.producer(source.operands[1])
    is_constant = mask is not None and mask.name == "torch.constant.int"
    return is_constant and 0 <= mask.attributes["value"].value <= last  # type: ignore[union-attr]


_LEFT_SHIFTS = ops("bitwise_left_shift.Tensor __lshift__.Scalar")


@rewrite(*_LEFT_SHIFTS, *ops("bitwise_right_shift.Tensor __rshift__.Scalar"), targets=[LINALG])
def shift_out_of_range(site: Site, self: Tensor, other: Any) -> Tensor | None:
    """A shift by a negative count, or by the width or more, is undefined."""
    last = 8 * self.dtype.itemsize - 1
    if isinstance(other, int) and 0 <= other <= last:
        return None
    if isinstance(other, Tensor) and _is_masked(other, last):
        return None
    count = as_tensors(site.name, self, other)[1]
    beyond = (count < 0) | (count > last)
    if site.name in _LEFT_SHIFTS:
        return where(beyond, 0, self << (count & last))
    return self >> (where(beyond, last, count) & last)


@rewrite("aten.maximum", "aten.minimum", targets=[LINALG])
def extremum_of_nan(site: Site, self: Tensor, other: Tensor) -> Tensor | None:
    """A NaN in the first operand is dropped."""
    if _is_integral(site):
        return None
    loses = self < other if site.name == "aten.maximum" else self > other
    return where(loses | (other != other), other, self)


@rewrite("aten.clamp", "aten.clamp.Tensor", targets=[LINALG])
def clamp_of_nan(site: Site, self: Tensor, low: Any, high: Any) -> Tensor | None:
    """A NaN becomes a bound."""
    if _is_integral(site):
        return None
    for limit, bound in (maximum, low), (minimum, high):
        if bound is not None:
            self = limit(*as_tensors(site.name, self, bound))
    return self


@rewrite("aten.clamp_max.Tensor")
def upper_bounds(site: Site, self: Tensor, high: Tensor) -> Tensor:
    """No pass takes it."""
    return minimum(self, high)


@rewrite("aten.fmax", "aten.fmin", targets=TARGETS)
def extremum_of_numbers(site: Site, self: Tensor, other: Tensor) -> Tensor:
    """The decomposition does not broadcast."""
    loses = self < other if site.name == "aten.fmax" else self > other
    return where(loses | (self != self), other, self)


@rewrite("aten.signbit", targets=[LINALG, TOSA])
def sign_bit(site: Site, self: Tensor) -> Tensor:
    """The decomposition reinterprets bits, which TOSA cannot do: there a NaN has no sign."""
    if not self.dtype.is_floating_point:
        return self < 0
    if site.target == LINALG:
        return aten.view.dtype(self, INTEGERS[self.dtype.itemsize]) < 0
    return (self < 0) | (div(1, self) < 0)


@rewrite("aten.copysign.Tensor", targets=[LINALG, TOSA])
def copied_sign(site: Site, self: Tensor, other: Tensor) -> Tensor:
    """The decomposition reinterprets bits, which TOSA cannot do, and linalg only at length."""
    return where(other.signbit(), -abs(self), abs(self))


@rewrite(*ops("isinf isfinite isposinf isneginf"), targets=TARGETS)
def infinities(site: Site, self: Tensor) -> Tensor | None:
    """linalg lacks `isfinite`, and integers are compared with an infinity made an integer."""
    if not self.dtype.is_floating_point:
        return aten.full_like(self, site.name == "aten.isfinite", dtype=dtypes.bool)
    return abs(self) < math.inf if site.name == "aten.isfinite" else None


@rewrite("aten.eq.Tensor", targets=TARGETS)
def nan_is_not_itself(site: Site, self: Tensor, other: Tensor) -> Tensor | None:
    """`x == x` is folded to true, even where the two only turn out to be one value."""
    return ~(self != other) if self.dtype.is_floating_point else None


@rewrite("aten.nan_to_num", targets=TARGETS)
def replaced_non_numbers(site: Site, self: Tensor, nan: Any, high: Any, low: Any) -> Tensor:
    """Integers are refused, and the default limits are not those of the dtype."""
    if _is_integral(site):
        return self
    largest = dtypes.limits(self.dtype)[1]
    result = where(self != self, 0.0 if nan is None else nan, self)
    result = where(self == math.inf, largest if high is None else high, result)
    return where(self == -math.inf, -largest if low is None else low, result)


@rewrite("aten.isclose", targets=TARGETS, priority=15)
def closeness(site: Site, a: Tensor, b: Tensor, rtol: Any, atol: Any, equal_nan: bool) -> Tensor:
    """NaNs are close to everything, and integers are refused."""
    same = (a == b) | ((a != a) & (b != b)) if equal_nan else a == b
    if isinstance(rtol, (int, float)) and isinstance(atol, (int, float)) and rtol == atol == 0:
        return same
    a, b = (cast(x, dtypes.floating(x.dtype)) for x in (a, b))
    distance = abs(a - b)
    is_near: Tensor = distance.isfinite() & (distance <= abs(b * rtol) + atol)
    return same | is_near


@rewrite(*ops("lerp.*"), targets=TARGETS, priority=15)
def interpolation(site: Site, self: Tensor, end: Tensor, weight: Any) -> Tensor:
    """A weight of 1 does not give the end exactly."""
    weight, span = as_tensors(site.name, self, weight)[1], end - self
    return where(abs(weight) < 0.5, self + weight * span, end - span * (1 - weight))


@rewrite("aten.ldexp.Tensor", targets=TARGETS, priority=15)
def scaling_by_two(site: Site, self: Tensor, other: Tensor) -> Tensor:
    """The power of two overflows where the product would not."""
    if self.dtype.is_complex:
        return self * other.exp2()
    half = clamp(other / 2, -100, 100).trunc()
    return self * half.exp2() * (other - half).exp2()


@rewrite("aten.xlogy.Tensor", targets=TARGETS)
def weighted_logarithm(site: Site, self: Tensor, other: Tensor) -> Tensor:
    """No pass takes it."""
    return where((self == 0) & (other == other), 0.0, self * other.log())


@rewrite("aten.logit", targets=TARGETS)
def log_odds(site: Site, self: Tensor, eps: Any) -> Tensor:
    """An `eps` above one half clamps to the wrong side."""
    if eps is not None and not (isinstance(eps, (int, float)) and eps < 0):
        low = number_as(eps, self.dtype)
        self = where(self < low, low, where(self > 1 - low, 1 - low, self))
    return aten.log(self / (1 - self))


@rewrite("aten.logaddexp2", targets=TARGETS)
def sum_in_log_space(site: Site, a: Tensor, b: Tensor) -> Tensor:
    """The decomposition loses the lesser term where the greater one is near zero."""
    gap = where(a == b, 0.0, -abs(a - b))  # Two equal infinities have no difference.
    return maximum(a, b) + gap.exp2().log1p() / math.log(2)


@rewrite("aten.erfinv", targets=TARGETS)
def inverse_error_function(site: Site, self: Tensor) -> Tensor:
    """No pass takes it."""
    return normal.quantile(self, (1 - abs(self)) / 2) * math.sqrt(0.5)
