"""Making diagonal matrices, and taking diagonals."""

from __future__ import annotations

from pi._base import errors
from pi._core.ops import aten
from pi._core.tensor import Tensor


def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """The matrix with a vector on a diagonal, or a copy of a matrix's diagonal."""
    if input.ndim not in (1, 2):
        raise errors.ShapeError(f"diag: expects a vector or a matrix, but got {input._meta}")
    return (aten.diag_embed if input.ndim == 1 else aten.diagonal_copy)(input, diagonal)


def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """The matrix with all the elements on a diagonal."""
    return aten.diag_embed(aten.flatten(input), offset)
