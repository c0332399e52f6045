"""Ops that make complex numbers from their parts, or take them apart."""

from __future__ import annotations

from pi._base import dtypes, errors
from pi._infer.checks import check_one_dtype
from pi._infer.meta import TensorMeta, tensor
from pi._infer.promotion import FIRST_TWO, FLOAT, Promotion
from pi._infer.registry import rule


def _check_parts(parts: TensorMeta) -> None:
    if parts.dtype not in (dtypes.float16, dtypes.float32, dtypes.float64):
        raise errors.DTypeError(f"the parts must be float16, float32 or float64, but got {parts}")


@rule("aten.complex", promotion=Promotion(FIRST_TWO, FLOAT, returns=dtypes.complex_of))
@rule("aten.polar", promotion=Promotion(FIRST_TWO, FLOAT, returns=dtypes.complex_of))
def from_parts(first: TensorMeta, second: TensorMeta, *, promotion: Promotion) -> TensorMeta:
    check_one_dtype(first=first, second=second)
    _check_parts(first)
    return promotion.result(first, second)


@rule("aten.imag")
def imag(self: TensorMeta) -> TensorMeta:
    if not self.dtype.is_complex:
        raise errors.DTypeError(f"it needs a complex tensor, but got {self}")
    strides = [2 * stride for stride in self.strides]
    return tensor(self.shape, self.dtype.to_real(), strides, self.guessed)


@rule("aten.real")
def real(self: TensorMeta) -> TensorMeta:
    return imag(self) if self.dtype.is_complex else self


@rule("aten.view_as_real")
def view_as_real(self: TensorMeta) -> TensorMeta:
    part = imag(self)
    return part.view([*part.shape, 2], [*part.strides, 1])


@rule("aten.view_as_complex")
def view_as_complex(self: TensorMeta) -> TensorMeta:
    _check_parts(self)
    if not self.rank or self.shape[-1] != 2:
        raise errors.ShapeError(f"the last dim must have size 2, but got {self}")
    strides = [stride // 2 for stride in self.strides[:-1]]
    return tensor(self.shape[:-1], dtypes.complex_of(self.dtype), strides, self.guessed)
