"""Views whose elements lie at even steps across several dims: strided ones and diagonals."""

from __future__ import annotations

from typing import Any

from pi._base.size import Shape
from pi._base.symbolic import IntLike
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.shapes import movedim
from pi._lowering.rewrites.empty import is_empty
from pi._lowering.table import TARGETS, Site, rewrite


def _positions(size: Shape, stride: Shape, offset: IntLike | None) -> Tensor:
    """A vector of each element's position in storage."""
    offset = 0 if offset is None else offset
    positions = aten.arange(offset, offset + 1)
    for count, step in zip(size, stride, strict=True):
        positions = aten.add(aten.unsqueeze(positions, -1), aten.mul(aten.arange(count), step))
    return aten.flatten(positions)


@rewrite("aten.as_strided", targets=TARGETS)
def as_strided(site: Site, self: Tensor, size: Shape, stride: Shape, offset: Any) -> Tensor:
    """Nothing lowers it. To the IR, an operand is its own contiguous storage."""
    picked = aten.index_select(aten.flatten(self), 0, _positions(size, stride, offset))
    return aten.reshape(picked, size)


@rewrite("aten.as_strided_scatter", targets=TARGETS)
def as_strided_scatter(site: Site, self: Tensor, src: Tensor, *geometry: Any) -> Tensor:
    """Nothing lowers it."""
    if is_empty(src._meta):
        return self
    values = aten.flatten(aten.to.dtype(src, self.dtype))
    flat = aten.index_put(aten.flatten(self), [_positions(*geometry)], values)
    return aten.reshape(flat, self.shape)


@rewrite("aten.diagonal_scatter", targets=TARGETS)
def diagonal_scatter(site: Site, self: Tensor, src: Tensor, offset: int, *dims: int) -> Tensor:
    """Nothing lowers it."""
    if is_empty(src._meta):
        return self
    matrices = movedim(self, dims, (-2, -1))
    *batch, rows, columns = matrices.shape
    first = max(-offset, 0)
    by_row = aten.new_zeros(self, [*batch, rows])
    by_row = aten.slice_scatter(by_row, src, -1, first, first + src.shape[-1])
    chosen = aten.eq(aten.unsqueeze(aten.arange(offset, rows + offset), 1), aten.arange(columns))
    return movedim(aten.where(chosen, aten.unsqueeze(by_row, -1), matrices), (-2, -1), dims)
