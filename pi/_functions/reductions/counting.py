"""Distinct elements and histograms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from pi._base import dtypes, errors
from pi._base.symbolic import same
from pi._core import scalars
from pi._core.deferred import with_static_sizes
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._core.trace import require
from pi._functions.layouts import as_contiguous
from pi._functions.reductions.dims import along
from pi._functions.requirements import require_floating, require_values
from pi._functions.types import returned_by


class Histogram(NamedTuple):
    """What falls in each bin, and the edges of the bins."""

    hist: Tensor
    bin_edges: Tensor


class GridHistogram(NamedTuple):
    """What falls in each cell of a grid, and the edges along each of its dims."""

    hist: Tensor
    bin_edges: tuple[Tensor, ...]


def _requested(
    results: Sequence[Tensor], inverse: bool, counts: bool
) -> Tensor | tuple[Tensor, ...]:
    kept = tuple(x for x, wanted in zip(results, (True, inverse, counts), strict=True) if wanted)
    return kept if len(kept) > 1 else kept[0]


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """The first of each run of equal elements; if asked, each element's run and the runs' sizes."""
    values, *others = with_static_sizes(
        aten.unique_consecutive, input, return_inverse, return_counts, dim
    )
    return _requested(
        [as_contiguous(values, is_guess=True), *others], return_inverse, return_counts
    )


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`, always in order.

    If asked, also where each element went, and how often each occurs.
    """
    if dim is not None:
        results = with_static_sizes(
            aten.unique_dim, input, dim, sorted, return_inverse, return_counts
        )
        return _requested(results, return_inverse, return_counts)
    ordered, order = aten.sort(input.flatten())
    values, inverse, counts = with_static_sizes(
        aten.unique_consecutive, ordered, return_inverse, return_counts
    )
    if return_inverse:
        inverse = aten.scatter(inverse, 0, order, inverse).view(input.shape)
    return _requested((values, inverse, counts), return_inverse, return_counts)


def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, ..., max(input) occurs, or the sum of its weights."""
    return with_static_sizes(aten.bincount, input, weights, minlength)


def _span(name: str, values: Tensor, given: Sequence[float] | None, margin: float) -> list[Tensor]:
    """The histogram's range: the given one or the data's, widened by `margin` if it is a point."""
    if given is not None:
        if len(given) != 2 or not (all(map(math.isfinite, given)) and given[0] <= given[1]):
            raise errors.RuntimeError(f"{name}: the range {given} must be finite and ascending")
        low, high = (scalars.to_tensor(end, values.dtype) for end in given)
    elif same(values.numel(), 0):
        low, high = values.new_zeros(()), values.new_ones(())
    else:
        low, high = aten.aminmax(values)
        require_values(high - low < math.inf, f"{name}: the data's range is not finite")
    return [
        aten.where(low == high, low - margin, low),
        aten.where(low == high, high + margin, high),
    ]


def _tally(bins: int, index: Tensor, inside: Tensor, weights: Tensor) -> Tensor:
    index = aten.where(inside, index.clamp_max(bins - 1), 0)
    weights = aten.where(inside, weights, 0)
    return aten.scatter_add(weights.new_zeros([bins]), 0, index, weights)


def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """How many elements fall in each of equal bins over [min, max], or if equal over the data."""
    require_floating("histc", input)
    require(bins > 0, f"histc: bins must be positive, but is {bins}")
    values = input.flatten()
    low, high = _span("histc", values, None if min == max else (min, max), 1)
    inside = (values >= low) & (values <= high)
    index = aten.where(inside, (values - low) * bins / (high - low), 0).long()
    return _tally(bins, index, inside, aten.ones_like(values, dtype=dtypes.int64)).to(input.dtype)


def _edges(name: str, values: Tensor, bins: int | Tensor, span: Sequence[float] | None) -> Tensor:
    if isinstance(bins, Tensor):
        if bins.dtype is not values.dtype:
            raise errors.DTypeError(f"{name}: the edges {bins._meta} must be {values.dtype}")
        require(bins.ndim == 1, f"{name}: the edges must be a vector, not {bins._meta}")
    count = bins.shape[0] - 1 if isinstance(bins, Tensor) else bins
    require(count > 0, f"{name}: needs at least one bin, but got {count}")
    if isinstance(bins, Tensor):
        return aten.clone(bins)
    low, high = _span(name, values, span, 0.5)
    return low.lerp(high, aten.arange(bins + 1, dtype=values.dtype) / bins)


def _in_cells(
    name: str, axes: Sequence[Tensor], edges: Sequence[Tensor], weight: Tensor | None, density: bool
) -> Tensor:
    """The weight in each cell of a grid, given the points' coordinates and the edges by axis."""
    weights = aten.ones_like(axes[0]) if weight is None else weight.flatten()
    if weights.dtype is not axes[0].dtype:
        raise errors.DTypeError(f"{name}: the weights {weights._meta} must be {axes[0].dtype}")
    require(weights.numel() == axes[0].numel(), f"{name}: needs one weight for each point")
    shape, cells = [x.shape[0] - 1 for x in edges], aten.zeros_like(weights, dtype=dtypes.int64)
    for values, marks, bins in zip(axes, edges, shape, strict=True):
        index = (values.unsqueeze(1) >= marks).sum(1) - 1
        weights = aten.where((index >= 0) & (values <= marks[-1]), weights, 0)
        cells = cells * bins + index.clamp(0, bins - 1)
    hist = aten.scatter_add(weights.new_zeros([math.prod(shape)]), 0, cells, weights).view(shape)
    if density:
        hist = hist / hist.sum()
        for dim, marks in enumerate(edges):
            hist = hist / along(marks.diff(), dim, hist.ndim)
    return hist


def histogram(
    input: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """(hist, bin_edges). `bins` is a number of equal bins over `range`, or their edges."""
    require_floating("histogram", input)
    edges = _edges("histogram", input.flatten(), bins, range)
    hist = _in_cells("histogram", [input.flatten()], [edges], weight, density)
    return returned_by("histogram", Histogram)(hist, edges)


def histogramdd(
    input: Tensor,
    bins: int | Sequence[int] | Sequence[Tensor],
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> GridHistogram:
    """`histogram` of points whose coordinates lie along the last dim.

    `bins` has a count or the edges for each coordinate, and `range` has two bounds for each.
    """
    require_floating("histogramdd", input)
    require(input.ndim >= 2, f"histogramdd: {input._meta} must have at least 2 dimensions")
    count = input.shape[-1]
    listed: Sequence[int | Tensor] = [bins] * int(count) if isinstance(bins, int) else bins
    require(0 < len(listed) == count, f"histogramdd: needs bins for each of {count} coordinates")
    require(range is None or len(range) == 2 * count, "histogramdd: needs two bounds for each")
    axes = [input[..., at].flatten() for at, _ in enumerate(listed)]
    edges = tuple(
        _edges("histogramdd", axes[at], given, range and range[2 * at : 2 * at + 2])
        for at, given in enumerate(listed)
    )
    hist = _in_cells("histogramdd", axes, edges, weight, density)
    return returned_by("histogramdd", GridHistogram)(hist, edges)
