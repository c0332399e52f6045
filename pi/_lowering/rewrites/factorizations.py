"""Determinants and factorizations."""

from __future__ import annotations

from typing import Any

from pi._core.tensor import Tensor
from pi._functions.linear_algebra import elimination
from pi._lowering.table import TARGETS, Site, rewrite


@rewrite("aten.linalg_det", "aten._linalg_det", "aten.linalg_slogdet", targets=TARGETS)
def determinant_by_pivoting(site: Site, A: Tensor) -> Any:
    """The conversion does not pivot, so it divides by zero; and `slogdet` overflows with it."""
    LU, pivots = elimination.factor_lu(A)
    factors = elimination.signed_diagonal(LU, pivots)
    if site.name == "aten.linalg_slogdet":
        return factors.sgn().prod(-1), factors.abs().log().sum(-1)
    return (factors.prod(-1), LU, pivots)[: len(site.results)]


@rewrite("aten.linalg_qr")
def qr_by_reflections(site: Site, A: Tensor, mode: str) -> tuple[Tensor, Tensor]:
    """There is no conversion."""
    packed, taus = elimination.factor_qr(A)
    inner = site.results[1].shape[-2]
    R = packed.narrow(-2, 0, inner).triu()
    if mode == "r":
        return A.new_empty(0), R
    return elimination.apply_q(packed, taus, elimination.identity(A, A.shape[-2], inner)), R
