"""Elementwise functions of several operands, any of which may be a number."""

from __future__ import annotations

import math
from typing import Any

from pi._autograd.table import Step, only, rule, zeros_like
from pi._base.symbolic import same
from pi._core import scalars
from pi._core.ops import aten
from pi._core.tensor import Tensor


def _conj(x: Any) -> Any:
    return x.conj() if isinstance(x, Tensor) else x


def _scaled(grad: Tensor, factor: Any) -> Tensor:
    return grad if same(factor, 1) else grad * factor


def _promoted(step: Step, *operands: Any) -> list[Tensor]:
    dtype = step.result.dtype
    return [x.to(dtype) if isinstance(x, Tensor) else scalars.to_tensor(x, dtype) for x in operands]


@rule("add", complex=True)
def add(step: Step, grad: Tensor, a: Any, b: Any, alpha: Any) -> Any:
    return grad, lambda: _scaled(grad, alpha)


@rule("sub", complex=True)
def sub(step: Step, grad: Tensor, a: Any, b: Any, alpha: Any) -> Any:
    return grad, lambda: _scaled(-grad, alpha)


@rule("rsub", complex=True)
def rsub(step: Step, grad: Tensor, a: Any, b: Any, alpha: Any) -> Any:
    return _scaled(-grad, alpha)


@rule("mul", complex=True)
def mul(step: Step, grad: Tensor, a: Any, b: Any) -> Any:
    return lambda: grad * _conj(b), lambda: grad * _conj(a)


@rule("div", complex=True)
def div(step: Step, grad: Tensor, a: Any, b: Any, rounding: str | None = None) -> Any:
    if rounding is not None:
        return (zeros_like(grad),) * 2
    return lambda: grad / _conj(b), lambda: -grad * _conj(step.result / b)


@rule("floor_divide heaviside")
def stepped(step: Step, grad: Tensor, *_: Any) -> Any:
    return (zeros_like(grad),) * 2


@rule("remainder fmod")
def remainder(step: Step, grad: Tensor, a: Tensor, b: Any) -> Any:
    rounding = "trunc" if step.name == "fmod" else "floor"
    return grad, lambda: -grad * a.div(b, rounding_mode=rounding)


@rule("addcmul")
def addcmul(step: Step, grad: Tensor, _: Tensor, a: Tensor, b: Tensor, value: Any) -> Any:
    return grad, lambda: _scaled(grad * b, value), lambda: _scaled(grad * a, value)


@rule("addcdiv")
def addcdiv(step: Step, grad: Tensor, _: Tensor, a: Tensor, b: Tensor, value: Any) -> Any:
    return grad, lambda: _scaled(grad / b, value), lambda: _scaled(-grad * (a / b / b), value)


@rule("lerp")
def lerp(step: Step, grad: Tensor, start: Tensor, end: Tensor, weight: Any) -> Any:
    return lambda: grad * (1 - weight), lambda: grad * weight, lambda: grad * (end - start)


@rule("pow.Tensor_Scalar", complex=True)
def power(step: Step, grad: Tensor, x: Tensor, exponent: Any) -> Any:
    if same(exponent, 0):
        return zeros_like(grad)
    return grad * _conj((x if same(exponent, 2) else x.pow(exponent - 1)) * exponent)


@rule("pow float_power")
def general_power(step: Step, grad: Tensor, *operands: Any) -> Any:
    base, exponent = _promoted(step, *operands)
    return (
        lambda: only(exponent != 0, grad * exponent * base.pow(exponent - 1)),
        lambda: grad * only((base != 0) | (exponent < 0), step.result * base.log()),
    )


@rule("ldexp")
def ldexp(step: Step, grad: Tensor, x: Tensor, exponent: Tensor) -> Any:
    return lambda: step.again(grad), lambda: grad * step.result * math.log(2)


@rule("atan2")
def atan2(step: Step, grad: Tensor, y: Tensor, x: Tensor) -> Any:
    squares = x * x + y * y
    share = only(squares != 0, grad / squares)
    return lambda: share * x, lambda: -share * y


@rule("logaddexp logaddexp2")
def logaddexp(step: Step, grad: Tensor, a: Tensor, b: Tensor) -> Any:
    lead = _scaled(a - b, 1 if step.name == "logaddexp" else math.log(2))
    return lambda: grad * lead.sigmoid(), lambda: grad * (-lead).sigmoid()


@rule("xlogy")
def xlogy(step: Step, grad: Tensor, x: Tensor, y: Tensor) -> Any:
    return lambda: only((x != 0) | ~(y <= 0), aten.xlogy(grad, y)), lambda: grad * x / y


@rule("copysign")
def copysign(step: Step, grad: Tensor, x: Tensor, sign: Tensor) -> Any:
    return lambda: grad * x.sign() * step.result.sign(), lambda: zeros_like(grad)


@rule("maximum minimum max.other min.other")
def extremum(step: Step, grad: Tensor, a: Tensor, b: Tensor) -> Any:
    share = aten.where(a == b, grad / 2, grad)
    low, high = (a, b) if step.name.startswith("max") else (b, a)
    return lambda: share.masked_fill(low < high, 0), lambda: share.masked_fill(low > high, 0)


@rule("fmax fmin")
def extremum_of_numbers(step: Step, grad: Tensor, a: Tensor, b: Tensor) -> Any:
    first = (a >= b if step.name == "fmax" else a <= b) | b.isnan()
    return lambda: only(first, grad), lambda: only(~first, grad)


@rule("clamp")
def clamp(step: Step, grad: Tensor, x: Tensor, low: Any, high: Any) -> Any:
    def of_input() -> Tensor:
        above = grad if low is None else only(x >= low, grad)
        return above if high is None else only(x <= high, above)

    return (
        of_input,
        lambda: only(x < low if high is None else (x < low) & (low < high), grad),
        lambda: only(x > high if low is None else (x > high) | (high < low), grad),
    )


@rule("clamp_min")
def clamp_min(step: Step, grad: Tensor, x: Tensor, low: Any) -> Any:
    return clamp(step, grad, x, low, None)[:2]


@rule("clamp_max")
def clamp_max(step: Step, grad: Tensor, x: Tensor, high: Any) -> Any:
    return clamp(step, grad, x, None, high)[::2]


@rule("where", complex=True)
def where(step: Step, grad: Tensor, condition: Tensor, *_: Any) -> Any:
    chosen = condition.bool()
    return None, lambda: only(chosen, grad), lambda: only(~chosen, grad)


@rule("masked_fill", complex=True)
def masked_fill(step: Step, grad: Tensor, x: Tensor, mask: Tensor, value: Any) -> Any:
    return lambda: grad.masked_fill(mask, 0), None, lambda: only(mask, grad)


@rule("complex", complex=True)
def from_parts(step: Step, grad: Tensor, *_: Tensor) -> Any:
    return lambda: aten.real(grad), lambda: aten.imag(grad)


@rule("polar", complex=True)
def polar(step: Step, grad: Tensor, length: Tensor, angle: Tensor) -> Any:
    real, imag, cos, sin = aten.real(grad), aten.imag(grad), angle.cos(), angle.sin()
    return lambda: real * cos + imag * sin, lambda: length * (imag * cos - real * sin)


@rule("imag", complex=True)
def imag(step: Step, grad: Tensor, x: Tensor) -> Any:
    return aten.complex(zeros_like(grad), grad)


@rule("view_as_real", complex=True)
def view_as_real(step: Step, grad: Tensor, x: Tensor) -> Any:
    return aten.complex(grad[..., 0], grad[..., 1])


@rule("view_as_complex", complex=True)
def view_as_complex(step: Step, grad: Tensor, x: Tensor) -> Any:
    return aten.view_as_real(grad)
