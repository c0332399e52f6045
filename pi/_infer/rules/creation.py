"""Factories, fills, conversions and random numbers."""

from __future__ import annotations

import functools
import math
from typing import Any

from pi._base import dtypes, errors
from pi._base.size import Shape, shape_text
from pi._base.symbolic import Symbolic, SymInt, same, sym_int, sym_max, sym_min
from pi._infer import layout
from pi._infer.meta import TensorMeta, tensor
from pi._infer.prelude import number_dtype
from pi._infer.registry import TWINS, rule

Kind = dtypes.dtype | None

TWINS |= {"valsem.bernoulli.float": "aten.bernoulli.p"}


def check_fits(value: Any, dtype: dtypes.dtype) -> None:
    """Refuses a number that PyTorch will not convert to this dtype."""
    if isinstance(value, Symbolic) or dtype is dtypes.bool:
        return
    low, high = dtypes.limits(dtype.to_real())
    if dtype._category >= dtypes.FLOATING:
        fits = not math.isfinite(value) or -high <= value <= high
    else:  # As in C, a negative int may stand for an unsigned one.
        fits = (-high if low == 0 and isinstance(value, int) else low) <= value <= high
    if not fits:
        raise errors.RuntimeError(f"value {value} cannot be converted to {dtype} without overflow")


def _made(size: Shape, dtype: Kind) -> TensorMeta:
    if any(each < 0 for each in size):
        raise errors.ShapeError(f"a tensor cannot have a negative size: {shape_text(size)}")
    return tensor(size, dtype or dtypes.default())


@rule("aten.zeros", "aten.ones")
def of_shape(size: Shape, dtype: Kind, *_: Any) -> TensorMeta:
    return _made(size, dtype)


@rule("aten.empty.memory_format")
def empty(size: Shape, dtype: Kind, *options: Any) -> TensorMeta:
    made = _made(size, dtype)
    return layout.in_format(made, options[-1], made)


@rule("aten.empty_strided")
def empty_strided(size: Shape, stride: Shape, dtype: Kind, *_: Any) -> TensorMeta:
    if len(size) != len(stride) or any(each < 0 for each in stride):
        raise errors.ShapeError(
            f"shape {shape_text(size)} needs a stride of 0 or more for each size, "
            f"but got {shape_text(stride)}"
        )
    return _made(size, dtype).view(size, stride)


@rule("aten.full")
def full(size: Shape, value: Any, dtype: Kind, *_: Any) -> TensorMeta:
    return fill_with_number(_made(size, dtype or number_dtype(value)), value)


@rule("aten.zeros_like", "aten.ones_like", "aten.empty_like")
def like(self: TensorMeta, dtype: Kind, *options: Any) -> TensorMeta:
    return layout.in_format(self.like(dtype=dtype), options[-1], self)


@rule("aten.full_like")
def full_like(self: TensorMeta, value: Any, *options: Any) -> TensorMeta:
    made = like(self, *options)
    check_fits(value, made.dtype)
    return made


@rule("aten.new_zeros", "aten.new_ones", "aten.new_empty")
def new(self: TensorMeta, size: Shape, dtype: Kind, *_: Any) -> TensorMeta:
    return _made(size, dtype or self.dtype)


@rule("aten.new_full")
def new_full(self: TensorMeta, size: Shape, value: Any, dtype: Kind, *_: Any) -> TensorMeta:
    return full(size, value, dtype or self.dtype)


@rule("aten.new_empty_strided")
def new_strided(self: TensorMeta, size: Shape, stride: Shape, dtype: Kind, *_: Any) -> TensorMeta:
    return empty_strided(size, stride, dtype or self.dtype)


@rule("aten.scalar_tensor")
def scalar_tensor(value: Any, dtype: Kind, *_: Any) -> TensorMeta:
    return _made((), dtype)


@rule("prim.NumToTensor.Scalar")
def number_to_tensor(value: Any) -> TensorMeta:
    is_whole = not isinstance(value, str) and not number_dtype(value).is_floating_point
    return tensor((), number_dtype(value) if is_whole else dtypes.float64)


@rule("aten.tensor", "aten.tensor.bool", "aten.tensor.int", "aten.tensor.float")
def from_data(data: Any, dtype: Kind, *_: Any) -> TensorMeta:
    if not isinstance(data, tuple):
        return tensor((), dtype or number_dtype(data))
    items = [from_data(item, dtype) for item in data] or [_made((), dtype)]
    if len({item.shape for item in items}) > 1:
        raise errors.ShapeError("the lists in its data must have one length at each depth")
    kind = functools.reduce(dtypes.promote, (item.dtype for item in items))
    return tensor((len(data), *items[0].shape), kind)


@rule("aten._shape_as_tensor")
def shape_as_tensor(self: TensorMeta) -> TensorMeta:
    return tensor([self.rank], dtypes.int64)


@rule("aten.zero", "aten.lift_fresh_copy")
def as_self(self: TensorMeta) -> TensorMeta:
    return self.like()


@rule("aten.fill.Scalar")
def fill_with_number(self: TensorMeta, value: Any) -> TensorMeta:
    if not (same(self.numel, 1) and dtypes.widened(self.dtype) is not self.dtype):
        check_fits(value, self.dtype)
    return self.like()


@rule("aten.fill.Tensor")
def fill_with_tensor(self: TensorMeta, value: TensorMeta) -> TensorMeta:
    if value.rank:
        raise errors.ShapeError(f"the value must be a 0-dim tensor, but is {value}")
    return self.like()


@rule("aten.copy")
def copy(self: TensorMeta, src: TensorMeta, *_: Any) -> TensorMeta:
    pairs = zip(reversed(src.shape), reversed(self.shape), strict=False)
    if src.rank > self.rank or any(not same(a, 1) and a != b for a, b in pairs):
        raise errors.ShapeError(f"{src} does not broadcast to the shape of {self}")
    return self.like()


@rule("aten.type_as")
def type_as(self: TensorMeta, other: TensorMeta) -> TensorMeta:
    return self.like(dtype=other.dtype)


@rule("prims.convert_element_type")
def convert_element_type(self: TensorMeta, dtype: dtypes.dtype) -> TensorMeta:
    return self.like(dtype=dtype)


@rule("aten._cast_Float")
def cast_to_float(self: TensorMeta, *_: Any) -> TensorMeta:
    return self.like(dtype=dtypes.float32)


@rule("aten._cast_Long")
def cast_to_long(self: TensorMeta, *_: Any) -> TensorMeta:
    return self.like(dtype=dtypes.int64)


# Ranges and patterns.


def _is_whole(number: Any) -> bool:
    return isinstance(number, (int, SymInt))


def _is_finite(number: Any) -> bool:
    return not isinstance(number, float) or math.isfinite(number)


@rule("aten.arange.start_step")
def arange(start: Any, end: Any, step: Any, dtype: Kind, *_: Any) -> TensorMeta:
    if dtype is dtypes.int64 and all(map(_is_finite, (start, end, step))):
        if isinstance(step, float) and 0 < abs(step) < 1:
            raise errors.ValueError(f"a step of {step} is zero in {dtype}")
        start, end, step = map(sym_int, (start, end, step))
    is_whole = all(map(_is_whole, (start, end, step)))
    dtype = dtype or (dtypes.int64 if is_whole else dtypes.default())
    if dtype is dtypes.bool or dtype.is_complex:
        raise errors.DTypeError(f"it cannot count in {dtype}")
    if not all(map(_is_finite, (start, end, step))):
        raise errors.RuntimeError(f"unsupported range: from {start} to {end} in steps of {step}")
    if step == 0:
        raise errors.RuntimeError("step must be nonzero")
    if (end - start) * step < 0:
        raise errors.RuntimeError(f"steps of {step} do not lead from {start} to {end}")
    length = -((start - end) // step) if is_whole else math.ceil((end - start) / step)
    if same(step, 1) and is_whole:
        length = end - start
    return tensor([length], dtype)


@rule("aten.arange.start")
def arange_from(start: Any, end: Any, dtype: Kind, *_: Any) -> TensorMeta:
    return arange(start, end, 1, dtype)


@rule("aten.arange")
def arange_to(end: Any, dtype: Kind, *_: Any) -> TensorMeta:
    return arange(0, end, 1, dtype)


@rule("prims.iota")
def iota(length: Any, start: Any, step: Any, dtype: dtypes.dtype, *_: Any) -> TensorMeta:
    if dtype._category != dtypes.INTEGER or step == 0:
        raise errors.RuntimeError(f"it needs an integer dtype and a step, not {dtype} and {step}")
    return _made([length], dtype)


@rule("aten.linspace")
def linspace(start: Any, end: Any, steps: Any, dtype: Kind, *_: Any) -> TensorMeta:
    if dtype is dtypes.bool:
        raise errors.DTypeError(f"it cannot count in {dtype}")
    return _made([steps], dtype)


@rule("aten.hann_window.periodic")
def window(length: Any, periodic: bool, dtype: Kind, *_: Any) -> TensorMeta:
    return _of_floats(_made([length], dtype))


@rule("aten.eye.m")
def eye(n: Any, m: Any, dtype: Kind, *_: Any) -> TensorMeta:
    return _made([n, m], dtype)


@rule("aten.eye")
def square_eye(n: Any, dtype: Kind, *_: Any) -> TensorMeta:
    return _made([n, n], dtype)


def _lower_count(row: Any, col: Any, offset: Any) -> Any:
    """The number of elements on or under a diagonal: a triangle, less what overhangs the matrix."""

    def triangle(side: Any) -> Any:
        side = sym_max(side, 0)
        return side * (side + 1) // 2

    offset = sym_min(offset, col)
    return triangle(row + offset) - triangle(offset) - triangle(row + offset - col)


def _indices(row: Any, col: Any, count: Any, dtype: Kind) -> TensorMeta:
    _made([row, col], dtype)
    return tensor([2, count], dtype or dtypes.int64)


@rule("aten.tril_indices")
def tril_indices(row: Any, col: Any, offset: Any, dtype: Kind, *_: Any) -> TensorMeta:
    return _indices(row, col, _lower_count(row, col, offset), dtype)


@rule("aten.triu_indices")
def triu_indices(row: Any, col: Any, offset: Any, dtype: Kind, *_: Any) -> TensorMeta:
    return _indices(row, col, row * col - _lower_count(row, col, offset - 1), dtype)


# Random numbers.


def _of_floats(made: TensorMeta, or_complex: bool = False) -> TensorMeta:
    if not (made.differentiable if or_complex else made.dtype.is_floating_point):
        raise errors.DTypeError(f"it needs floating point numbers, not {made}")
    return made


@rule("aten.rand", "aten.randn")
def rand(size: Shape, dtype: Kind, *_: Any) -> TensorMeta:
    return _of_floats(_made(size, dtype), or_complex=True)


@rule("aten.randn.generator")
def randn(size: Shape, generator: Any, dtype: Kind, *_: Any) -> TensorMeta:
    return rand(size, dtype)


@rule("aten.rand_like", "aten.randn_like")
def rand_like(self: TensorMeta, *options: Any) -> TensorMeta:
    return _of_floats(like(self, *options), or_complex=True)


@rule("aten.uniform")
def uniform(self: TensorMeta, low: Any, high: Any, *_: Any) -> TensorMeta:
    _of_floats(self, or_complex=True)
    if not low <= high:
        raise errors.RuntimeError(f"it needs from <= to, but got from={low} and to={high}")
    most = dtypes.limits(self.dtype.to_real())[1]
    if not isinstance(high - low, Symbolic) and max(-low, high, high - low) > most:
        raise errors.RuntimeError(f"the range from {low} to {high} overflows {self.dtype}")
    return self.like()


@rule("aten.normal_functional")
def normal(self: TensorMeta, mean: Any, std: Any, *_: Any) -> TensorMeta:
    if not std >= 0:
        raise errors.RuntimeError(f"it needs std >= 0, but got {std}")
    return _of_floats(self, or_complex=True).like()


@rule("aten.exponential")
def exponential(self: TensorMeta, rate: Any, *_: Any) -> TensorMeta:
    if not rate > 0:
        raise errors.RuntimeError(f"it needs lambd > 0, but got {rate}")
    return _of_floats(self).like()


@rule("aten.random", "aten.random.from")
def random(self: TensorMeta, *operands: Any) -> TensorMeta:
    if self.dtype.is_complex:
        raise errors.DTypeError(f"it needs real numbers, not {self}")
    low, high = dtypes.random_range(self.dtype, *operands[:-1])
    if low >= high:
        raise errors.RuntimeError(f"it needs from < to, but got from={low} and to={high}")
    least, most = dtypes.limits(self.dtype)
    if low < least or high - 1 > most:
        raise errors.RuntimeError(f"the range from {low} to {high} overflows {self.dtype}")
    return self.like()


@rule("aten.randint.low")
def randint(low: Any, high: Any, size: Shape, dtype: Kind, *_: Any) -> TensorMeta:
    return random(_made(size, dtype or dtypes.int64), low, high, None)


@rule("aten.randint")
def randint_below(high: Any, size: Shape, dtype: Kind, *_: Any) -> TensorMeta:
    return randint(0, high, size, dtype)


@rule("aten.bernoulli")
def bernoulli(self: TensorMeta, *_: Any) -> TensorMeta:
    return _of_floats(self).like()


@rule("aten.bernoulli.p", "aten.bernoulli.Tensor")
def bernoulli_with(self: TensorMeta, p: Any, *_: Any) -> TensorMeta:
    if self.dtype.is_complex:
        raise errors.DTypeError(f"it needs real numbers, not {self}")
    if isinstance(p, TensorMeta):
        return copy(self, _of_floats(p))
    if not 0 <= p <= 1:
        raise errors.RuntimeError(f"it needs p in [0, 1], but got {p}")
    return self.like()


@rule("aten.multinomial")
def multinomial(self: TensorMeta, count: Any, replacement: bool, *_: Any) -> TensorMeta:
    if self.rank not in (1, 2):
        raise errors.ShapeError(f"the weights must have 1 or 2 dims, but are {self}")
    if not self.dtype.is_floating_point:
        raise errors.DTypeError(f"the weights must be floating point, but are {self}")
    if count <= 0 or self.shape[-1] == 0 or (not replacement and count > self.shape[-1]):
        manner = "with" if replacement else "without"
        raise errors.ShapeError(f"cannot draw {count} samples from {self} {manner} replacement")
    if same(self.shape[-1] > 2**24, True):
        raise errors.ShapeError(f"the number of categories cannot exceed 2^24, but got {self}")
    return tensor([*self.shape[:-1], count], dtypes.int64)
