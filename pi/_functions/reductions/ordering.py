"""Sorting, and what is read from sorted elements. A NaN sorts after every number."""

from __future__ import annotations

from typing import Any

from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.publishing import named_results


def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False
) -> Any:
    """(values, indices), in order along `dim`. Equal elements always keep their order."""
    return named_results("sort", "values", "indices")(*aten.sort(input, dim, descending))


def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> Tensor:
    """The indices that `sort` gives."""
    return aten.argsort(input, dim, descending)


def msort(input: Tensor) -> Tensor:
    """The values, in order along the first dim."""
    return aten.sort(input, 0)[0]


def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    """(values, indices) of the `k` largest elements along `dim`, or of the smallest."""
    return named_results("topk", "values", "indices")(*aten.topk(input, k, dim, largest, sorted))


def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    """(values, indices) of the `k`-th smallest element along `dim`, counting from 1."""
    return named_results("kthvalue", "values", "indices")(*aten.kthvalue(input, k, dim, keepdim))
