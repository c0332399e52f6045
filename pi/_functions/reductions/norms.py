"""Norms and distances."""

from __future__ import annotations

from pi._base import dtypes, errors
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.reductions.dims import Dims, listed


def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """The p-norm of the elements over `dim`, or of all of them. "fro" is the 2-norm."""
    if p == "nuc":
        raise errors.UnsupportedError("norm: the dialect has no SVD for the nuclear norm")
    if isinstance(p, str) and p != "fro":
        raise errors.RuntimeError(f"norm: p must be a number, 'fro' or 'nuc', not {p!r}")
    order = 2 if p is None or isinstance(p, str) else p
    return aten.linalg_vector_norm(input, order, listed(dim) or None, keepdim, dtype=dtype)
