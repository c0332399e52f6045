"""Copies of a tensor with other values in one of its views."""

from __future__ import annotations

from pi._base.symbolic import IntLike
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.layouts import as_contiguous
from pi._infer import layout


def diagonal_scatter(
    input: Tensor, src: Tensor, offset: IntLike = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """A copy of `input` with `src` stored in the view that `diagonal` would give."""
    return _laid_out(aten.diagonal_scatter(input, src, offset, dim1, dim2), input)


def select_scatter(input: Tensor, src: Tensor, dim: int, index: IntLike) -> Tensor:
    """A copy of `input` with `src` stored in the view that `select` would give."""
    return _laid_out(aten.select_scatter(input, src, dim, index), input)


def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: int = 0,
    start: IntLike | None = None,
    end: IntLike | None = None,
    step: IntLike = 1,
) -> Tensor:
    """A copy of `input` with `src` stored in the slice `start:end:step` of a dim."""
    return _laid_out(aten.slice_scatter(input, src, dim, start, end, step), input)


def _laid_out(result: Tensor, input: Tensor) -> Tensor:
    """Unless `input` is expanded, PyTorch's copy has its very strides, with any gaps."""
    if layout.is_dense(input._meta) or layout.is_expanded(input._meta):
        return result
    return as_contiguous(result, is_guess=True)
