"""Slices, the ops that stand for several of them, and writes to them."""

from __future__ import annotations

import itertools
from typing import Any

from pi._base.size import Shape
from pi._base.symbolic import IntLike, same, surely, sym_max
from pi._core import scalars
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._infer.rules.views import clamp_bound, from_the_front
from pi._lowering.rewrites.empty import is_empty
from pi._lowering.table import STABLEHLO, TARGETS, TOSA, Site, rewrite

# torch-mlir folds slices of constants that have at most this many elements.
_MOST_FOLDED = 16


def _edges(name: str, total: IntLike, count: int, how: Any) -> Shape:
    """Where each piece of a split starts, and the last ends."""
    if isinstance(how, tuple):
        return [0, *itertools.accumulate(how)]
    if name == "aten.tensor_split.sections":
        return [0, *itertools.accumulate((total + how - 1 - at) // how for at in range(how))]
    size = (total + how - 1) // how if name == "aten.chunk" else how
    return [*(at * size for at in range(count)), total]


@rewrite(
    "aten.split.Tensor",
    "aten.split.sizes",
    "aten.split_with_sizes",
    "aten.chunk",
    "aten.tensor_split.sections",
    targets=TARGETS,
)
def split_into_slices(site: Site, self: Tensor, how: Any, dim: int) -> list[Tensor]:
    """Dynamic sizes are refused."""
    edges = _edges(site.name, self.shape[dim], len(site.results), how)
    return [aten.slice(self, dim, start, end) for start, end in itertools.pairwise(edges)]


@rewrite("aten.unbind.int", targets=TARGETS)
def unbind_into_selects(site: Site, self: Tensor, dim: int) -> list[Tensor]:
    """It becomes selects only after they could have been decomposed, and then nothing lowers it."""
    return [aten.select(self, dim, index) for index in range(self.shape[dim])]


@rewrite("aten.narrow", "aten.narrow.Tensor", targets=TARGETS)
def narrow_from_the_end(
    site: Site, self: Tensor, dim: int, start: Any, length: IntLike
) -> Tensor | None:
    """A negative start that reaches the end gives `end=0`, and so an empty slice."""
    if isinstance(start, Tensor):
        return aten.narrow(self, dim, scalars.item(start), length)
    if surely(start >= 0):
        return None
    start = from_the_front(start, self.shape[dim])
    return aten.slice(self, dim, start, start + length)


@rewrite("aten.slice.Tensor", targets=TARGETS)
def slice_with_long_steps(
    site: Site, self: Tensor, dim: int, start: Any, end: Any, step: IntLike
) -> Tensor | None:
    """Folding a slice of a constant runs past its end. It is not tried without an `end`."""
    if end is None or not surely(step > 2) or not surely(site.result.numel <= _MOST_FOLDED):
        return None
    return aten.slice(aten.slice(self, dim, start, end), dim, 0, None, step)


@rewrite("aten.slice.Tensor")
def slice_with_a_dynamic_step(
    site: Site, self: Tensor, dim: int, start: Any, end: Any, step: IntLike
) -> Tensor | None:
    """The step must be a constant."""
    if isinstance(step, int):
        return None
    part = aten.slice(self, dim, start, end)
    count = (part.shape[dim] + step - 1) // step
    return aten.index_select(part, dim, aten.mul(aten.arange(count), step))


@rewrite("aten.slice.Tensor", targets=[STABLEHLO])
def slice_that_may_be_empty(
    site: Site, self: Tensor, dim: int, start: Any, end: Any, step: IntLike
) -> Tensor | None:
    """An end that comes to 0 is taken for the dim's end, and one ahead of the start is invalid."""
    if end is None or surely(site.result.shape[dim] > 0):
        return None
    if surely(end > 0) and (start is None or (surely(start >= 0) and surely(start <= end))):
        return None
    shape = list(self.shape)
    size, shape[dim] = shape[dim], 1
    start, end = clamp_bound(start, size, 0), clamp_bound(end, size, size)
    padded = aten.cat([aten.new_zeros(self, shape), self], dim)
    return aten.slice(padded, dim, start + 1, start + 1 + sym_max(end - start, 0), step)


@rewrite("aten.slice.Tensor", targets=[TOSA])
def slice_without_a_start(site: Site, self: Tensor, dim: int, start: Any, *_: Any) -> Tensor | None:
    """`start=None` is refused."""
    return site.again(self, dim, 0) if start is None else None


@rewrite("aten.select_scatter", targets=TARGETS)
def select_scatter_from_the_end(
    site: Site, self: Tensor, src: Tensor, dim: int, index: IntLike
) -> Tensor | None:
    """Index -1 becomes the slice from -1 to 0, which is empty."""
    if surely(index >= 0):
        return None
    start = from_the_front(index, self.shape[dim])
    return aten.slice_scatter(self, aten.unsqueeze(src, dim), dim, start, start + 1)


@rewrite("aten.slice_scatter", "aten.select_scatter", targets=TARGETS, priority=1)
def scatter_of_another_dtype(site: Site, self: Tensor, src: Tensor, *_: Any) -> Tensor | None:
    """The source is not converted."""
    return None if src.dtype is self.dtype else site.again(self, aten.to.dtype(src, self.dtype))


@rewrite("aten.slice_scatter", targets=TARGETS)
def scatter_of_all_or_nothing(site: Site, self: Tensor, src: Tensor, *_: Any) -> Tensor | None:
    """An empty source is refused where it lies at the end."""
    return self if is_empty(src._meta) else src if same(src.shape, self.shape) else None


@rewrite("aten.slice_scatter", targets=[TOSA, STABLEHLO])
def scatter_between_plain_bounds(
    site: Site, self: Tensor, src: Tensor, dim: int, start: Any, end: Any, step: IntLike
) -> Tensor | None:
    """Bounds that are absent, negative or beyond the end are refused."""
    size = self.shape[dim]
    bounds = clamp_bound(start, size, 0), clamp_bound(end, size, size)
    if self._meta.is_dynamic or same((start, end), bounds):
        return None
    return aten.slice_scatter(self, src, dim, *bounds, step)
