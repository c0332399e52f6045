"""Elementwise arithmetic, comparisons and selections."""

from __future__ import annotations

from collections.abc import Sequence

from pi._base import dtypes, errors
from pi._base.symbolic import same
from pi._infer import layout
from pi._infer.checks import check_constants_fit, check_mask, check_one_dtype
from pi._infer.meta import TensorMeta
from pi._infer.promotion import (
    ANY,
    BOOL,
    COMPLEX,
    FIRST,
    FIRST_THREE,
    FIRST_TWO,
    FLOAT,
    INT,
    REAL,
    Number,
    Operand,
    Promotion,
    category_of,
    promoted_dtype,
)  # fmt: skip
from pi._infer.registry import rule


def _to_bool(dtype: dtypes.dtype) -> dtypes.dtype:
    return dtypes.bool


def _to_double(dtype: dtypes.dtype) -> dtypes.dtype:
    return dtypes.complex128 if dtype.is_complex else dtypes.float64


def _bool_to_int(dtype: dtypes.dtype) -> dtypes.dtype:
    return dtypes.int64 if dtype is dtypes.bool else dtype


@rule(
    "aten.acos", "aten.acosh", "aten.asin", "aten.asinh", "aten.atan", "aten.atanh", "aten.cos",
    "aten.cosh", "aten.sin", "aten.sinh", "aten.tan", "aten.tanh", "aten.exp", "aten.exp2",
    "aten.expm1", "aten.special_expm1", "aten.log", "aten.log10", "aten.log1p", "aten.log2",
    "aten.reciprocal", "aten.rsqrt", "aten.sqrt", "aten.sigmoid",
    promotion=Promotion(FIRST, ANY, dtypes.floating),
)  # fmt: skip
@rule(
    "aten.deg2rad", "aten.rad2deg", "aten.erf", "aten.erfinv", "aten.logit",
    promotion=Promotion(FIRST, REAL, dtypes.floating),
)  # fmt: skip
@rule(
    "aten.ceil", "aten.floor", "aten.round", "aten.trunc", "aten.fix",
    promotion=Promotion(FIRST, INT | FLOAT),
)  # fmt: skip
@rule(
    "aten.abs", "aten.absolute",
    promotion=Promotion(FIRST, ANY - BOOL, returns=dtypes.dtype.to_real),
)  # fmt: skip
@rule(
    "aten.isnan", "aten.isinf", "aten.isfinite", "aten.logical_not",
    promotion=Promotion(FIRST, ANY, returns=_to_bool),
)  # fmt: skip
@rule(
    "aten.isposinf", "aten.isneginf", "aten.signbit",
    promotion=Promotion(FIRST, REAL, returns=_to_bool),
)  # fmt: skip
@rule("aten.frac", "aten.round.decimals", promotion=Promotion(FIRST, FLOAT))
@rule("aten.neg", promotion=Promotion(FIRST, ANY - BOOL))
@rule("aten.sgn", "aten.nan_to_num", promotion=Promotion(FIRST, ANY))
@rule("aten.sign", promotion=Promotion(FIRST, REAL))
@rule("aten.square", promotion=Promotion(FIRST, ANY, _bool_to_int))
@rule("aten.bitwise_not", promotion=Promotion(FIRST, BOOL | INT))
def unary(self: TensorMeta, *, promotion: Promotion) -> TensorMeta:
    return promotion.result(self)


@rule("prims.sqrt")
def primitive_sqrt(self: TensorMeta) -> TensorMeta:
    """Primitives do not promote."""
    return self.like()


@rule(
    "aten.eq.Tensor", "aten.eq.Scalar", "aten.ne.Tensor", "aten.ne.Scalar",
    "aten.logical_and", "aten.logical_or", "aten.logical_xor",
    promotion=Promotion(FIRST_TWO, ANY, returns=_to_bool),
)  # fmt: skip
@rule(
    "aten.lt.Tensor", "aten.lt.Scalar", "aten.le.Tensor", "aten.le.Scalar",
    "aten.gt.Tensor", "aten.gt.Scalar", "aten.ge.Tensor", "aten.ge.Scalar",
    promotion=Promotion(FIRST_TWO, REAL, returns=_to_bool),
)  # fmt: skip
@rule(
    "aten.bitwise_and.Tensor", "aten.bitwise_and.Scalar", "aten.bitwise_or.Tensor",
    "aten.bitwise_xor.Tensor", "aten.__and__.Tensor", "aten.__and__.Scalar", "aten.__or__.Tensor",
    promotion=Promotion(FIRST_TWO, BOOL | INT),
)  # fmt: skip
@rule(
    "aten.bitwise_left_shift.Tensor", "aten.bitwise_right_shift.Tensor",
    "aten.__lshift__.Scalar", "aten.__rshift__.Scalar",
    promotion=Promotion(FIRST_TWO, INT),
)  # fmt: skip
@rule(
    "aten.maximum", "aten.minimum", "aten.max.other", "aten.min.other", "aten.fmax", "aten.fmin",
    "aten.clamp_min.Tensor", "aten.clamp_max.Tensor",
    promotion=Promotion(FIRST_TWO, REAL),
)  # fmt: skip
@rule("aten.div.Tensor", "aten.div.Scalar", promotion=Promotion(FIRST_TWO, ANY, dtypes.floating))
@rule(
    "aten.ldexp.Tensor",
    promotion=Promotion(FIRST_TWO, ANY, dtypes.floating), strides=layout.guessed,
)  # fmt: skip
@rule(
    "aten.floor_divide", "aten.remainder.Tensor", "aten.fmod.Tensor",
    promotion=Promotion(FIRST_TWO, INT | FLOAT),
)  # fmt: skip
@rule(
    "aten.atan2", "aten.copysign.Tensor", "aten.xlogy.Tensor",
    promotion=Promotion(FIRST_TWO, REAL, dtypes.floating),
)  # fmt: skip
@rule("aten.mul.Tensor", "aten.mul.Scalar", "aten.pow.Scalar", promotion=Promotion(FIRST_TWO, ANY))
@rule("aten.pow.Tensor_Tensor", promotion=Promotion(FIRST_TWO, ANY - BOOL))
@rule("aten.float_power.Tensor_Tensor", promotion=Promotion(FIRST_TWO, ANY, _to_double))
@rule("aten.logaddexp", promotion=Promotion(FIRST_TWO, FLOAT | COMPLEX))
@rule("aten.logaddexp2", promotion=Promotion(FIRST_TWO, FLOAT))
def binary(self: Operand, other: Operand, *, promotion: Promotion) -> TensorMeta:
    return promotion.result(self, other)


@rule("aten.add.Tensor", "aten.add.Scalar", promotion=Promotion(FIRST_TWO, ANY))
def add(self: TensorMeta, other: Operand, alpha: Number, *, promotion: Promotion) -> TensorMeta:
    dtype = promoted_dtype(self, other)
    if category_of(alpha) == dtypes.BOOLEAN and dtype is not dtypes.bool:
        raise errors.DTypeError(f"a bool alpha is only for bool results, not {dtype}")
    if category_of(alpha) == dtypes.FLOATING and dtype._category < dtypes.FLOATING:
        raise errors.DTypeError(f"alpha must not be a float when the result is {dtype}")
    if dtype._category == dtypes.INTEGER:
        check_constants_fit(dtype, alpha)
    return promotion.result(self, other)


@rule("aten.sub.Tensor", "aten.sub.Scalar", "aten.rsub.Scalar", promotion=Promotion(FIRST_TWO, ANY))
def sub(self: TensorMeta, other: Operand, alpha: Number, *, promotion: Promotion) -> TensorMeta:
    if dtypes.BOOLEAN in (category_of(self), category_of(other)):
        raise errors.DTypeError(
            f"subtraction does not take bools, but got {self} and {other}: "
            "use `~` to invert a mask, or `^` for the difference of two"
        )
    return add(self, other, alpha, promotion=promotion)


def _are_integers(self: TensorMeta, other: Operand) -> bool:
    return max(category_of(self), category_of(other)) < dtypes.FLOATING


def _check_divisor(self: TensorMeta, other: Operand) -> None:
    is_zero = isinstance(other, int) and other == 0
    if is_zero and _are_integers(self, other) and not same(self.numel, 0):
        raise errors.RuntimeError(f"ZeroDivisionError: {self} is divided by the integer 0")


@rule(
    "aten.floor_divide.Scalar", "aten.remainder.Scalar", "aten.fmod.Scalar",
    promotion=Promotion(FIRST_TWO, INT | FLOAT),
)  # fmt: skip
def divide_by_number(self: TensorMeta, other: Number, *, promotion: Promotion) -> TensorMeta:
    _check_divisor(self, other)
    return promotion.result(self, other)


class _ByRoundingMode(Promotion):
    """With a rounding mode of None, it is a true division."""

    def common_dtype(self, operands: Sequence[object]) -> dtypes.dtype:
        dividend, divisor, rounding_mode = operands
        if rounding_mode is None:
            return dtypes.floating(promoted_dtype(dividend, divisor))
        return super().common_dtype(operands)


@rule(
    "aten.div.Tensor_mode", "aten.div.Scalar_mode",
    promotion=_ByRoundingMode(FIRST_TWO, INT | FLOAT),
)  # fmt: skip
def divide(
    self: TensorMeta, other: Operand, rounding_mode: str | None, *, promotion: Promotion
) -> TensorMeta:
    if rounding_mode not in (None, "trunc", "floor"):
        raise errors.RuntimeError(
            f"rounding_mode must be None, 'trunc' or 'floor', not {rounding_mode!r}"
        )
    if rounding_mode:
        _check_divisor(self, other)
    return promotion.result(self, other, rounding_mode)


@rule("aten.pow.Tensor_Scalar", promotion=Promotion(FIRST_TWO, ANY))
def power(self: TensorMeta, exponent: Number, *, promotion: Promotion) -> TensorMeta:
    if _are_integers(self, exponent) and exponent < 0:
        raise errors.RuntimeError(
            f"{self} ** {exponent} would hold fractions: convert the base to a float type"
        )
    return promotion.result(self, exponent)


@rule("aten.addcmul", promotion=Promotion(FIRST_THREE, ANY - BOOL))
def addcmul(self: TensorMeta, a: TensorMeta, b: TensorMeta, *, promotion: Promotion) -> TensorMeta:
    return promotion.result(self, a, b)


@rule("aten.addcdiv", promotion=Promotion(FIRST_THREE, FLOAT | COMPLEX))
def addcdiv(self: TensorMeta, a: TensorMeta, b: TensorMeta, *, promotion: Promotion) -> TensorMeta:
    if _are_integers(a, b):
        raise errors.DTypeError(f"it does not divide integers, but got {a} and {b}")
    return promotion.result(self, a, b)


@rule("aten.heaviside", promotion=Promotion(FIRST_TWO, REAL))
def heaviside(self: TensorMeta, values: TensorMeta, *, promotion: Promotion) -> TensorMeta:
    check_one_dtype(input=self, values=values)
    return promotion.result(self, values)


@rule("aten.isclose", promotion=Promotion(FIRST_TWO, ANY, returns=_to_bool))
def isclose(
    self: TensorMeta, other: TensorMeta, rtol: Number, atol: Number, *, promotion: Promotion
) -> TensorMeta:
    check_one_dtype(input=self, other=other)
    if any(isinstance(x, (int, float)) and x < 0 for x in (rtol, atol)):
        raise errors.RuntimeError(f"rtol and atol must not be negative, but are {rtol} and {atol}")
    return promotion.result(self, other)


@rule("aten.lerp.Tensor", "aten.lerp.Scalar", promotion=Promotion(FIRST_TWO, FLOAT | COMPLEX))
def lerp(self: TensorMeta, end: TensorMeta, weight: Operand, *, promotion: Promotion) -> TensorMeta:
    weights = weight if isinstance(weight, TensorMeta) and weight.rank else None
    check_one_dtype(input=self, end=end, weight=weights)
    return promotion.result(self, end, weight)


@rule("aten.clamp", promotion=Promotion(FIRST_THREE, INT | FLOAT))
@rule("aten.clamp.Tensor", promotion=Promotion(FIRST_THREE, REAL))
@rule("aten.clamp_min", "aten.clamp_max", promotion=Promotion(FIRST_TWO, INT | FLOAT))
def clamp(
    self: TensorMeta, bound: Operand | None, other: Operand | None = None, *, promotion: Promotion
) -> TensorMeta:
    bounds = [each for each in (bound, other) if each is not None]
    if not bounds:
        raise errors.RuntimeError("it needs a min or a max, but both are None")
    check_constants_fit(promoted_dtype(self, max(bounds, key=category_of)), *bounds)
    return promotion.result(self, bound, other)


@rule(
    "aten.where.self", "aten.where.Scalar", "aten.where.ScalarSelf", "aten.where.ScalarOther",
    promotion=Promotion((1, 2), ANY),
)  # fmt: skip
def where(mask: TensorMeta, self: Operand, other: Operand, *, promotion: Promotion) -> TensorMeta:
    check_mask("condition", mask)
    dtype = promoted_dtype(self, other)
    if dtype._category == dtypes.INTEGER:
        check_constants_fit(dtype, self, other)
    return promotion.result(mask, self, other)


@rule(
    "aten.masked_fill.Tensor", "aten.masked_fill.Scalar",
    promotion=Promotion(FIRST, ANY), strides=layout.contiguous,
)  # fmt: skip
def masked_fill(
    self: TensorMeta, mask: TensorMeta, value: Operand, *, promotion: Promotion
) -> TensorMeta:
    check_mask("mask", mask)
    check_constants_fit(self.dtype, value)
    if isinstance(value, TensorMeta) and value.rank:
        raise errors.ShapeError(f"the value must be a number or a 0-dim tensor, not {value}")
    if category_of(value) == dtypes.COMPLEX and not self.dtype.is_complex:
        raise errors.DTypeError(f"the value {value} cannot be stored in {self}")
    return promotion.result(self, mask)
