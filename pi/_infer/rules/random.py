"""Random numbers."""

from __future__ import annotations

from pi._base import dtypes, errors
from pi._base.size import Shape
from pi._base.symbolic import IntLike, Symbolic, surely
from pi._infer import layout
from pi._infer.checks import check_expands, check_floating, check_floating_or_complex, check_real
from pi._infer.meta import TensorMeta, tensor
from pi._infer.promotion import Number, Operand
from pi._infer.registry import rule
from pi._infer.rules.creation import OptionalDtype, OptionalFormat, like, of_shape


@rule("aten.rand", "aten.randn", "aten.randn.generator")
def rand(size: Shape, *, dtype: OptionalDtype) -> TensorMeta:
    result = of_shape(size, dtype)
    check_floating_or_complex(result)
    return result


@rule("aten.rand_like", "aten.randn_like")
def rand_like(
    self: TensorMeta, *, dtype: OptionalDtype, memory_format: OptionalFormat
) -> TensorMeta:
    result = like(self, dtype=dtype, memory_format=memory_format)
    check_floating_or_complex(result)
    return result


@rule("aten.uniform", strides=layout.like_operands)
def uniform(self: TensorMeta, low: Number, high: Number) -> TensorMeta:
    check_floating_or_complex(self)
    if not low <= high:
        raise errors.RuntimeError(f"it needs from <= to, but got from={low} and to={high}")
    most = dtypes.limits(self.dtype.to_real())[1]
    if not isinstance(high - low, Symbolic) and max(-low, high, high - low) > most:
        raise errors.RuntimeError(f"the range from {low} to {high} overflows {self.dtype}")
    return self.like()


@rule("aten.normal_functional", strides=layout.like_operands)
def normal(self: TensorMeta, mean: Number, std: Number) -> TensorMeta:
    if not std >= 0:
        raise errors.RuntimeError(f"it needs std >= 0, but got {std}")
    check_floating_or_complex(self)
    return self.like()


@rule("aten.exponential")
def exponential(self: TensorMeta, lambd: Number) -> TensorMeta:
    if not lambd > 0:
        raise errors.RuntimeError(f"it needs lambd > 0, but got {lambd}")
    check_floating(self)
    return self.like()


@rule("aten.random", "aten.random.from")
def random(self: TensorMeta, *, from_: IntLike = 0, to: IntLike | None = None) -> TensorMeta:
    check_real(self)
    low, high = dtypes.random_range(self.dtype, from_, to)
    if low >= high:
        raise errors.RuntimeError(f"it needs from < to, but got from={low} and to={high}")
    least, most = dtypes.limits(self.dtype)
    if low < least or high - 1 > most:
        raise errors.RuntimeError(f"the range from {low} to {high} overflows {self.dtype}")
    return self.like()


@rule("aten.randint", "aten.randint.low")
def randint(*, low: IntLike = 0, high: IntLike, size: Shape, dtype: OptionalDtype) -> TensorMeta:
    return random(of_shape(size, dtype or dtypes.int64), from_=low, to=high)


@rule("aten.bernoulli", strides=layout.contiguous)
def bernoulli(self: TensorMeta) -> TensorMeta:
    check_floating(self)
    return self.like()


@rule("aten.bernoulli.p", "aten.bernoulli.Tensor", strides=layout.like_operands)
@rule("valsem.bernoulli.float", strides=layout.like_operands)
def bernoulli_with_p(self: TensorMeta, p: Operand) -> TensorMeta:
    check_real(self)
    if isinstance(p, TensorMeta):
        check_floating(p)
        check_expands("p", p, self.shape)
    elif not 0 <= p <= 1:
        raise errors.RuntimeError(f"it needs p in [0, 1], but got {p}")
    return self.like()


@rule("aten.multinomial")
def multinomial(self: TensorMeta, count: IntLike, replacement: bool) -> TensorMeta:
    if self.rank not in (1, 2):
        raise errors.ShapeError(f"the weights must have 1 or 2 dims, but are {self}")
    check_floating(self)
    if count <= 0 or self.shape[-1] == 0 or (not replacement and count > self.shape[-1]):
        manner = "with" if replacement else "without"
        raise errors.ShapeError(f"cannot draw {count} samples from {self} {manner} replacement")
    if surely(self.shape[-1] > 2**24):
        raise errors.ShapeError(f"it draws from at most 2**24 weights, but got {self}")
    return tensor([*self.shape[:-1], count], dtypes.int64)
