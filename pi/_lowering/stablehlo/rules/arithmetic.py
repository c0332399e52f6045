"""Elementwise arithmetic, comparison and selection."""

from __future__ import annotations

import math

from torch_mlir import ir

from pi._base import dtypes
from pi._ir.passes import run_passes
from pi._ir.reading import Value, entry_of, functions_of
from pi._lowering.stablehlo.arrays import product
from pi._lowering.stablehlo.attributes import dtype_of
from pi._lowering.stablehlo.numbers import equal, unequal
from pi._lowering.stablehlo.rules.scalars import ZERO_DIVISION
from pi._lowering.stablehlo.table import Site, rule
from pi._lowering.stablehlo.tensors import (
    Operand,
    Tensor,
    broadcast,
    cast,
    compare,
    elementwise,
    emit,
    select,
    tensor_type,
)

# StableHLO's op for each of these has the same operands and the same meaning.
_ALIKE = {
    "aten.__and__.Tensor": "and",
    "aten.__lshift__.Scalar": "shift_left",
    "aten.__or__.Tensor": "or",
    "aten.atan2": "atan2",
    "aten.bitwise_and.Scalar": "and",
    "aten.bitwise_and.Tensor": "and",
    "aten.bitwise_left_shift.Tensor": "shift_left",
    "aten.bitwise_not": "not",
    "aten.bitwise_or.Tensor": "or",
    "aten.bitwise_xor.Tensor": "xor",
    "aten.cos": "cosine",
    "aten.div.Scalar": "divide",
    "aten.div.Tensor": "divide",
    "aten.exp": "exponential",
    "aten.expm1": "exponential_minus_one",
    "aten.log": "log",
    "aten.log1p": "log_plus_one",
    "aten.logical_and": "and",
    "aten.logical_not": "not",
    "aten.logical_or": "or",
    "aten.logical_xor": "xor",
    "aten.maximum": "maximum",
    "aten.minimum": "minimum",
    "aten.mul.Scalar": "multiply",
    "aten.mul.Tensor": "multiply",
    "aten.neg": "negate",
    "aten.pow.Scalar": "power",
    "aten.pow.Tensor_Scalar": "power",
    "aten.pow.Tensor_Tensor": "power",
    "aten.rsqrt": "rsqrt",
    "aten.sigmoid": "logistic",
    "aten.sin": "sine",
    "aten.sqrt": "sqrt",
    "aten.tan": "tan",
    "aten.tanh": "tanh",
}
_ROUNDINGS = {"aten.ceil": "ceil", "aten.floor": "floor", "aten.round": "round_nearest_even"}


def _in_dtype(x: Operand, dtype: dtypes.dtype) -> Operand:
    """A number stays one, since it takes the dtype of the tensor that it meets."""
    return cast(x, dtype) if isinstance(x, Tensor) else x


@rule(*_ALIKE)
def alike(site: Site, *operands: Operand) -> Tensor:
    dtype = site.dtype
    return elementwise(_ALIKE[site.name], *(_in_dtype(x, dtype) for x in operands))


@rule(*_ROUNDINGS)
def rounding(site: Site, self: Tensor) -> Tensor:
    return elementwise(_ROUNDINGS[site.name], self) if self.dtype.is_floating_point else self


@rule(
    *"""aten.eq.Tensor aten.eq.Scalar aten.ne.Tensor aten.ne.Scalar aten.lt.Tensor aten.lt.Scalar
    aten.le.Tensor aten.le.Scalar aten.gt.Tensor aten.gt.Scalar aten.ge.Tensor
    aten.ge.Scalar""".split()
)
def comparison(site: Site, self: Tensor, other: Operand) -> Tensor:
    return compare(site.name.split(".")[1].upper(), self, _in_dtype(other, self.dtype))


def _scaled(x: Operand, alpha: Operand, dtype: dtypes.dtype) -> Operand:
    return _in_dtype(x, dtype) if alpha == 1 else cast(x, dtype) * _in_dtype(alpha, dtype)


@rule("aten.add.Tensor", "aten.add.Scalar")
def add(site: Site, self: Tensor, other: Operand, alpha: Operand) -> Tensor:
    return cast(self, site.dtype) + _scaled(other, alpha, site.dtype)


@rule("aten.sub.Tensor", "aten.sub.Scalar")
def subtract(site: Site, self: Tensor, other: Operand, alpha: Operand) -> Tensor:
    return cast(self, site.dtype) - _scaled(other, alpha, site.dtype)


@rule("aten.rsub.Scalar")
def subtract_from(site: Site, self: Tensor, other: Operand, alpha: Operand) -> Tensor:
    return cast(other, site.dtype) - _scaled(self, alpha, site.dtype)


def _divisor(site: Site, dividend: Tensor, other: Operand) -> Operand:
    divisor = _in_dtype(other, site.dtype)
    if not site.dtype.is_floating_point and (is_safe := unequal(divisor, 0)) is not True:
        # An empty tensor divides nothing.
        site.checks.require(is_safe | equal(product(dividend.shape), 0), ZERO_DIVISION)
    return divisor


@rule("aten.div.Tensor_mode", "aten.div.Scalar_mode")
def divide(site: Site, self: Tensor, other: Operand, mode: str | None) -> Tensor:
    dividend, divisor = cast(self, site.dtype), _divisor(site, self, other)
    if not site.dtype.is_floating_point:
        return dividend // divisor if mode == "floor" else dividend / divisor
    quotient = dividend / divisor
    if mode is None:
        return quotient
    floor = elementwise("floor", quotient)
    return floor if mode == "floor" else select(quotient < 0, elementwise("ceil", quotient), floor)


@rule("aten.remainder.Tensor", "aten.remainder.Scalar")
def remainder(site: Site, self: Tensor, other: Operand) -> Tensor:
    return cast(self, site.dtype) % _divisor(site, self, other)


@rule("aten.bitwise_right_shift.Tensor", "aten.__rshift__.Scalar")
def shift_right(site: Site, self: Tensor, other: Operand) -> Tensor:
    name = "shift_right_arithmetic" if site.dtype.is_signed else "shift_right_logical"
    return elementwise(name, cast(self, site.dtype), _in_dtype(other, site.dtype))


@rule("aten.abs")
def absolute(site: Site, self: Tensor) -> Tensor:
    return elementwise("abs", self) if self.dtype.is_signed else self


@rule("aten.reciprocal")
def reciprocal(site: Site, self: Tensor) -> Tensor:
    return 1 / cast(self, site.dtype)


@rule("aten.clamp", "aten.clamp.Tensor")
def clamp(site: Site, self: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    result = cast(self, site.dtype)
    for name, bound in (("maximum", low), ("minimum", high)):
        if bound is not None:
            result = elementwise(name, result, _in_dtype(bound, site.dtype))
    return result


@rule("aten.where.self")
def where(site: Site, condition: Tensor, self: Tensor, other: Tensor) -> Tensor:
    return select(cast(condition, dtypes.bool), cast(self, site.dtype), cast(other, site.dtype))


_BASES = {"aten.log2": 2, "aten.log10": 10}


def by_chlo(name: str, x: Tensor) -> Tensor:
    """Has StableHLO's own library expand a function of one number, and repeats that for `x`."""
    wide = dtypes.widened(x.dtype)
    scalar = tensor_type((), wide)
    formula = ir.Module.parse(
        f"""func.func @main(%x: {scalar}) -> {scalar} {{
          %y = "chlo.{name}"(%x) : ({scalar}) -> {scalar}
          return %y : {scalar}
        }}"""
    )
    # The pass that expands CHLO can be reached only as a part of this pipeline.
    run_passes(formula, "torch-backend-to-stablehlo-backend-pipeline")
    entry = entry_of(functions_of(formula)[0])
    repeated: dict[Value, Tensor] = {entry.arguments[0]: cast(x, wide)}
    *body, end = (view.operation for view in entry.operations)
    for op in body:
        operands = broadcast([repeated[operand] for operand in op.operands], wide)
        shape = operands[0].shape if operands else ()
        attributes = {key: op.attributes[key] for key in op.attributes}
        kind = op.name.removeprefix("stablehlo.")
        repeated[op.result] = emit(kind, operands, shape, dtype_of(op.result.type), **attributes)
    return cast(repeated[end.operands[0]], x.dtype)


@rule(
    *"""aten.acos aten.acosh aten.asin aten.asinh aten.atan aten.atanh aten.cosh aten.erf
    aten.sinh""".split()
)
def elementary_function(site: Site, self: Tensor) -> Tensor:
    return by_chlo(site.name.removeprefix("aten."), cast(self, site.dtype))


@rule(*_BASES)
def logarithm(site: Site, self: Tensor) -> Tensor:
    x, base = cast(self, site.dtype), _BASES[site.name]
    rough = elementwise("log", x) / math.log(base)
    # That of a power of the base is exact, as callers who take its floor rely on.
    whole = elementwise("round_nearest_even", rough)
    return select(compare("EQ", elementwise("power", base, whole), x), whole, rough)
