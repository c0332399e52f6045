"""Products, factorizations and Fourier transforms."""

from __future__ import annotations

from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.linear_algebra.products import (
    addmv,
    addr,
    chain_matmul,
    cross,
    dot,
    einsum,
    inner,
    kron,
    matmul,
    tensordot,
    vdot,
)
from pi._functions.publishing import in_place, plain, tensor_methods

__all__ = [
    "addbmm",
    "addmm",
    "addmv",
    "addmv_",
    "addr",
    "baddbmm",
    "bmm",
    "chain_matmul",
    "cross",
    "dot",
    "einsum",
    "ger",
    "inner",
    "kron",
    "matmul",
    "mm",
    "mv",
    "outer",
    "tensordot",
    "vdot",
]

addbmm = plain("addbmm")
addmm = plain("addmm")
addmv_ = in_place(addmv)
baddbmm = plain("baddbmm")
bmm = plain("bmm")
ger = plain("outer", "ger")
mm = plain("mm")
mv = plain("mv")
outer = plain("outer")


@tensor_methods
class Methods:
    addbmm, addbmm_ = addbmm, in_place(addbmm)
    addmm, addmm_ = addmm, in_place(addmm)
    addmv, addmv_ = addmv, addmv_
    addr, addr_ = addr, in_place(addr)
    baddbmm, baddbmm_ = baddbmm, in_place(baddbmm)
    bmm = bmm
    cross = cross
    dot = dot
    ger = ger
    inner = inner
    kron = kron
    matmul = matmul
    mm = mm
    mv = mv
    outer = outer
    vdot = vdot

    def __matmul__(self, other: Tensor) -> Tensor:
        return aten.matmul(self, other) if isinstance(other, Tensor) else NotImplemented

    def __rmatmul__(self, other: Tensor) -> Tensor:
        return aten.matmul(other, self) if isinstance(other, Tensor) else NotImplemented
