"""Elementwise functions, and the operators of `Tensor`."""

from typing import Any

from pi._core.tensor import Tensor
from pi._functions.pointwise.arithmetic import (
    add,
    addcdiv,
    addcmul,
    div,
    float_power,
    floor_divide,
    fmod,
    lerp,
    mul,
    pow,
    remainder,
    rsub,
    sub,
    true_divide,
)
from pi._functions.pointwise.logic import (
    allclose,
    bitwise_and,
    bitwise_left_shift,
    bitwise_not,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    eq,
    equal,
    ge,
    gt,
    isclose,
    isfinite,
    isinf,
    isnan,
    isneginf,
    isposinf,
    le,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    lt,
    ne,
    signbit,
)
from pi._functions.pointwise.operators import Operators
from pi._functions.pointwise.selection import (
    clamp,
    clamp_max,
    clamp_min,
    fmax,
    fmin,
    masked_fill,
    maximum,
    minimum,
    where,
)
from pi._functions.pointwise.unary import (
    abs,
    acos,
    acosh,
    asin,
    asinh,
    atan,
    atanh,
    ceil,
    cos,
    cosh,
    deg2rad,
    erf,
    erfinv,
    exp,
    exp2,
    expm1,
    floor,
    frac,
    log,
    log1p,
    log2,
    log10,
    logit,
    nan_to_num,
    neg,
    positive,
    rad2deg,
    reciprocal,
    relu,
    round,
    rsqrt,
    selu,
    sgn,
    sigmoid,
    sign,
    sin,
    sinh,
    sqrt,
    square,
    tan,
    tanh,
    trunc,
)
from pi._functions.publishing import in_place, tensor_methods

# fmt: off
__all__ = [
    "abs",
    "abs_",
    "absolute",
    "acos",
    "acos_",
    "acosh",
    "acosh_",
    "add",
    "addcdiv",
    "addcmul",
    "allclose",
    "arccos",
    "arccos_",
    "arccosh",
    "arccosh_",
    "arcsin",
    "arcsin_",
    "arcsinh",
    "arcsinh_",
    "arctan",
    "arctan_",
    "arctanh",
    "arctanh_",
    "asin",
    "asin_",
    "asinh",
    "asinh_",
    "atan",
    "atan_",
    "atanh",
    "atanh_",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "ceil",
    "ceil_",
    "clamp",
    "clamp_",
    "clamp_max",
    "clamp_max_",
    "clamp_min",
    "clamp_min_",
    "clip",
    "clip_",
    "cos",
    "cos_",
    "cosh",
    "cosh_",
    "deg2rad",
    "deg2rad_",
    "div",
    "divide",
    "eq",
    "equal",
    "erf",
    "erf_",
    "erfinv",
    "exp",
    "exp2",
    "exp2_",
    "exp_",
    "expm1",
    "expm1_",
    "fix",
    "fix_",
    "float_power",
    "floor",
    "floor_",
    "floor_divide",
    "fmax",
    "fmin",
    "fmod",
    "frac",
    "frac_",
    "ge",
    "greater",
    "greater_equal",
    "gt",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "isneginf",
    "isposinf",
    "le",
    "lerp",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log1p_",
    "log2",
    "log2_",
    "log10",
    "log10_",
    "log_",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logit",
    "logit_",
    "lt",
    "masked_fill",
    "maximum",
    "minimum",
    "mul",
    "multiply",
    "nan_to_num",
    "nan_to_num_",
    "ne",
    "neg",
    "neg_",
    "negative",
    "negative_",
    "not_equal",
    "positive",
    "pow",
    "rad2deg",
    "rad2deg_",
    "reciprocal",
    "reciprocal_",
    "relu",
    "relu_",
    "remainder",
    "round",
    "round_",
    "rsqrt",
    "rsqrt_",
    "rsub",
    "selu",
    "selu_",
    "sgn",
    "sigmoid",
    "sigmoid_",
    "sign",
    "signbit",
    "sin",
    "sin_",
    "sinh",
    "sinh_",
    "sqrt",
    "sqrt_",
    "square",
    "square_",
    "sub",
    "subtract",
    "tan",
    "tan_",
    "tanh",
    "tanh_",
    "true_divide",
    "trunc",
    "trunc_",
    "where",
]
# fmt: on

absolute, arccos, arccosh, arcsin, arcsinh, arctan = abs, acos, acosh, asin, asinh, atan
arctanh, clip, divide, fix, greater, greater_equal, less = atanh, clamp, div, trunc, gt, ge, lt
less_equal, multiply, negative, not_equal, subtract = le, mul, neg, ne, sub

abs_, acos_, acosh_, arccos_ = in_place(abs), in_place(acos), in_place(acosh), in_place(arccos)
arccosh_, arcsin_, arcsinh_ = in_place(arccosh), in_place(arcsin), in_place(arcsinh)
arctan_, arctanh_, asin_ = in_place(arctan), in_place(arctanh), in_place(asin)
asinh_, atan_, atanh_, ceil_ = in_place(asinh), in_place(atan), in_place(atanh), in_place(ceil)
clamp_, clamp_max_, clamp_min_ = in_place(clamp), in_place(clamp_max), in_place(clamp_min)
clip_, cos_, cosh_, deg2rad_ = in_place(clip), in_place(cos), in_place(cosh), in_place(deg2rad)
erf_, exp_, exp2_, expm1_ = in_place(erf), in_place(exp), in_place(exp2), in_place(expm1)
fix_, floor_, frac_, log_ = in_place(fix), in_place(floor), in_place(frac), in_place(log)
log10_, log1p_, log2_, logit_ = in_place(log10), in_place(log1p), in_place(log2), in_place(logit)
nan_to_num_, neg_, negative_ = in_place(nan_to_num), in_place(neg), in_place(negative)
rad2deg_, reciprocal_, relu_ = in_place(rad2deg), in_place(reciprocal), in_place(relu)
round_, rsqrt_, selu_ = in_place(round), in_place(rsqrt), in_place(selu)
sigmoid_, sin_, sinh_, sqrt_ = in_place(sigmoid), in_place(sin), in_place(sinh), in_place(sqrt)
square_, tan_, tanh_, trunc_ = in_place(square), in_place(tan), in_place(tanh), in_place(trunc)


@tensor_methods
class Methods(Operators):
    abs, absolute, acos, acosh, add, addcdiv = abs, absolute, acos, acosh, add, addcdiv
    addcmul, allclose, arccos, arccosh, arcsin = addcmul, allclose, arccos, arccosh, arcsin
    arcsinh, arctan, arctanh, asin, asinh, atan = arcsinh, arctan, arctanh, asin, asinh, atan
    atanh, bitwise_and, bitwise_left_shift = atanh, bitwise_and, bitwise_left_shift
    bitwise_not, bitwise_or, bitwise_right_shift = bitwise_not, bitwise_or, bitwise_right_shift
    bitwise_xor, ceil, clamp, clamp_max, clamp_min = bitwise_xor, ceil, clamp, clamp_max, clamp_min
    clip, cos, cosh, deg2rad, div, divide, eq = clip, cos, cosh, deg2rad, div, divide, eq
    equal, erf, erfinv, exp, exp2, expm1, fix = equal, erf, erfinv, exp, exp2, expm1, fix
    float_power, floor, floor_divide, fmax, fmin = float_power, floor, floor_divide, fmax, fmin
    fmod, frac, ge, greater, greater_equal, gt = fmod, frac, ge, greater, greater_equal, gt
    isclose, isfinite, isinf, isnan, isneginf = isclose, isfinite, isinf, isnan, isneginf
    isposinf, le, lerp, less, less_equal, log = isposinf, le, lerp, less, less_equal, log
    log10, log1p, log2, logical_and, logical_not = log10, log1p, log2, logical_and, logical_not
    logical_or, logical_xor, logit, lt = logical_or, logical_xor, logit, lt
    masked_fill, maximum, minimum, mul, multiply = masked_fill, maximum, minimum, mul, multiply
    nan_to_num, ne, neg, negative, not_equal = nan_to_num, ne, neg, negative, not_equal
    positive, pow, rad2deg, reciprocal, relu = positive, pow, rad2deg, reciprocal, relu
    remainder, round, rsqrt, sgn, sigmoid, sign = remainder, round, rsqrt, sgn, sigmoid, sign
    signbit, sin, sinh, sqrt, square, sub = signbit, sin, sinh, sqrt, square, sub
    subtract, tan, tanh, true_divide, trunc = subtract, tan, tanh, true_divide, trunc

    abs_, acos_, acosh_, arccos_, arccosh_ = abs_, acos_, acosh_, arccos_, arccosh_
    arcsin_, arcsinh_, arctan_, arctanh_, asin_ = arcsin_, arcsinh_, arctan_, arctanh_, asin_
    asinh_, atan_, atanh_, ceil_, clamp_ = asinh_, atan_, atanh_, ceil_, clamp_
    clamp_max_, clamp_min_, clip_, cos_, cosh_ = clamp_max_, clamp_min_, clip_, cos_, cosh_
    deg2rad_, erf_, exp_, exp2_, expm1_, fix_ = deg2rad_, erf_, exp_, exp2_, expm1_, fix_
    floor_, frac_, log_, log10_, log1p_, log2_ = floor_, frac_, log_, log10_, log1p_, log2_
    logit_, nan_to_num_, neg_, negative_, rad2deg_ = logit_, nan_to_num_, neg_, negative_, rad2deg_
    reciprocal_, relu_, round_, rsqrt_, sigmoid_ = reciprocal_, relu_, round_, rsqrt_, sigmoid_
    sin_, sinh_, sqrt_, square_, tan_, tanh_ = sin_, sinh_, sqrt_, square_, tan_, tanh_
    trunc_ = trunc_
    absolute_, add_, addcdiv_ = in_place(absolute), in_place(add), in_place(addcdiv)
    addcmul_, bitwise_and_ = in_place(addcmul), in_place(bitwise_and)
    bitwise_left_shift_, bitwise_not_ = in_place(bitwise_left_shift), in_place(bitwise_not)
    bitwise_or_, bitwise_right_shift_ = in_place(bitwise_or), in_place(bitwise_right_shift)
    bitwise_xor_, div_, divide_ = in_place(bitwise_xor), in_place(div), in_place(divide)
    eq_, erfinv_, floor_divide_ = in_place(eq), in_place(erfinv), in_place(floor_divide)
    fmod_, ge_, greater_ = in_place(fmod), in_place(ge), in_place(greater)
    greater_equal_, gt_, le_ = in_place(greater_equal), in_place(gt), in_place(le)
    lerp_, less_, less_equal_ = in_place(lerp), in_place(less), in_place(less_equal)
    logical_and_, logical_not_ = in_place(logical_and), in_place(logical_not)
    logical_or_, logical_xor_, lt_ = in_place(logical_or), in_place(logical_xor), in_place(lt)
    masked_fill_, mul_, multiply_ = in_place(masked_fill), in_place(mul), in_place(multiply)
    ne_, not_equal_, pow_ = in_place(ne), in_place(not_equal), in_place(pow)
    remainder_, sgn_, sign_ = in_place(remainder), in_place(sgn), in_place(sign)
    sub_, subtract_, true_divide_ = in_place(sub), in_place(subtract), in_place(true_divide)

    def where(self: Any, condition: Tensor, other: Any) -> Tensor:
        """This tensor where the condition holds, and `other` elsewhere."""
        return where(condition, self, other)  # type: ignore[no-any-return]
