"""Resizing and grid sampling, composed from gathers, with PyTorch's rounding."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from pi._base import dtypes
from pi._base.size import Shape
from pi._base.symbolic import IntLike, same, surely, sym_max, sym_min
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._core.trace import require, require_sizes
from pi._functions.taps import table

GRID_MODES = ("bilinear", "nearest", "bicubic")
GRID_PADDINGS = ("zeros", "border", "reflection")
# Up to this height plus width, PyTorch has another kernel for nearest resizing.
_SMALL_IMAGE = 128


def _triangle(distance: Tensor) -> Tensor:
    return (1 - distance.abs()).clamp(min=0)


def _cubic(distance: Tensor, a: float = -0.75) -> Tensor:
    x = distance.abs().clamp(max=2)
    near, far = ((a + 2) * x - (a + 3)) * x * x + 1, (((x - 5) * x + 8) * x - 4) * a
    return aten.where.self(x < 1, near, far)


def _lanczos(distance: Tensor) -> Tensor:
    x = distance * math.pi
    lobes = 3 * x.sin() * (x / 3).sin() / (x * x)
    return lobes.masked_fill(x == 0, 1).masked_fill(distance.abs() >= 3, 0)


# How far each filter reaches, and its weight at a distance.
_Filter = tuple[int, Callable[[Tensor], Tensor]]
_LINEAR: _Filter = 1, _triangle
_CUBIC: _Filter = 2, _cubic
_ANTIALIASING: dict[str, _Filter] = {
    "bilinear": _LINEAR,
    "bicubic": (2, functools.partial(_cubic, a=-0.5)),
    "lanczos": (3, _lanczos),
}


def _around(source: Tensor, filter: _Filter) -> tuple[Tensor, Tensor]:
    """The whole positions within a filter's reach of each source position, and their weights."""
    reach, weight_at = filter
    positions = table(source.floor() - (reach - 1), 2 * reach)
    return positions, weight_at(positions - source.unsqueeze(-1))


def _step(size: IntLike, outputs: IntLike, factor: Any, align_corners: bool) -> Any:
    """The distance between neighbouring outputs, in input pixels."""
    if align_corners:
        return (size - 1) / sym_max(outputs - 1, 1) * sym_min(outputs - 1, 1)
    return size / outputs if factor is None else 1.0 / factor


def _if_equal(a: IntLike, b: IntLike, then: Any, otherwise: Any) -> Any:
    differs = sym_min(abs(a - b), 1)
    return then * (1 - differs) + otherwise * differs


def nearest_sources(
    size: IntLike, outputs: IntLike, factor: Any, offset: float = 0.0, snaps: IntLike = 0
) -> Tensor:
    """The input pixel that each output copies.

    If `snaps` is 1, a dim that keeps or doubles its size does so evenly, whatever its factor.
    """
    step = _step(size, outputs, factor, False)
    for times in 1, 2:
        if factor is not None and not same(factor, times):
            step = _if_equal(outputs * snaps, size * times, 1.0 / times, step)
    places = aten.arange(outputs, dtype=dtypes.float32)
    return ((places + offset) * step).long().clamp(max=size - 1)  # type: ignore[no-any-return]


def _interpolating(
    size: IntLike, places: Tensor, step: Any, cubic: bool, align_corners: bool
) -> tuple[Tensor, Tensor]:
    sources = places * step if align_corners else (places + 0.5) * step - 0.5
    positions, weights = _around(sources, _CUBIC) if cubic else _around(sources.relu(), _LINEAR)
    return positions.long().clamp(0, size - 1), weights


def _antialiasing(
    size: IntLike, places: Tensor, step: Any, filter: _Filter
) -> tuple[Tensor, Tensor]:
    """When shrinking, the filter stretches to cover every input pixel."""
    (reach, weight_at), stretch = filter, sym_max(step, 1.0)
    centres = (places + 0.5) * step
    starts = (centres - reach * stretch + 0.5).long().clamp(min=0)
    ends = (centres + reach * stretch + 0.5).long().clamp(max=size).unsqueeze(-1)
    positions = table(starts, sym_max(2 * math.ceil(reach * stretch) + 1, 1))
    weights = weight_at((positions - centres.unsqueeze(-1) + 0.5) / stretch)
    weights = weights.masked_fill(positions >= ends, 0)
    totals = weights.sum(-1, keepdim=True)
    return positions.minimum(ends - 1).clamp(min=0), weights / totals.masked_fill(totals == 0, 1)


def _blend(input: Tensor, dim: int, index: Tensor, weights: Tensor) -> Tensor:
    values = aten.index.Tensor(input, [*[None] * dim, index])
    return (values * weights[(..., *[None] * (input.ndim - dim - 1))]).sum(dim + 1)


def _blend_bytes(input: Tensor, dim: int, index: Tensor, weights: Tensor) -> Tensor:
    """PyTorch resizes uint8 with the finest fixed-point weights that fit in 16 bits."""
    fits = weights.amax() * aten.exp2(aten.arange(1, 23, dtype=weights.dtype)) + 0.5 < 2**15
    one = aten.exp2(fits.sum().to(weights.dtype)).round()
    fixed = (weights.abs() * one + 0.5).floor() * weights.sign()
    return (_blend(input, dim, index, fixed) / one + 0.5).floor().clamp(0, 255)


def resize(
    input: Tensor,
    sizes: Shape,
    factors: Sequence[Any],
    mode: str,
    align_corners: bool = False,
    antialias: bool = False,
) -> Tensor:
    """Resizes one dim after another. A factor that is not None places the samples."""
    axes = [*zip(range(2, input.ndim), input.shape[2:], sizes, factors, strict=True)]
    if mode.startswith("nearest"):
        offset = 0.0 if mode == "nearest" else 0.5
        is_small = sym_min(sym_max(_SMALL_IMAGE + 1 - sum(sizes), 0), 1)
        snaps = is_small if mode == "nearest" and len(sizes) == 2 else 0
        for dim, size, outputs, factor in axes:
            input = input.index_select(dim, nearest_sources(size, outputs, factor, offset, snaps))
        return input

    is_bytes = input.dtype is dtypes.uint8
    result = input.to(dtypes.float64 if is_bytes else dtypes.widened(input.dtype))
    for dim, size, outputs, factor in reversed(axes):
        step = _step(size, outputs, factor, align_corners)
        copies_if_equal = mode != "bicubic" or antialias or is_bytes
        if copies_if_equal:
            if same(size, outputs):
                continue
            step = step if factor is None else _if_equal(size, outputs, 1.0, step)
        places = aten.arange(outputs, dtype=result.dtype)
        if antialias:
            index, weights = _antialiasing(size, places, step, _ANTIALIASING[mode])
        else:
            index, weights = _interpolating(size, places, step, mode == "bicubic", align_corners)
        if copies_if_equal and not surely(size != outputs):
            # A neighbour's weight is 0 then, but an infinity there would still give NaN.
            index = _if_equal(size, outputs, aten.arange(outputs).unsqueeze(-1), index)
        result = (_blend_bytes if is_bytes else _blend)(result, dim, index, weights)
    return result.to(input.dtype)


def _bring_inside(positions: Tensor, size: IntLike, padding: str, align_corners: bool) -> Tensor:
    if padding == "reflection":
        edge, span = (0.0, sym_max(size - 1, 1)) if align_corners else (-0.5, size)
        turns = ((positions - edge) / (2 * span)).round()
        positions = (positions - edge - turns * (2 * span)).abs() + edge
    return positions if padding == "zeros" else positions.clamp(0, size - 1)


def _grid_taps(
    coordinates: Tensor, size: IntLike, mode: str, padding: str, align_corners: bool
) -> tuple[Tensor, Tensor]:
    if align_corners:
        sources = (coordinates + 1) * ((size - 1) / 2)
    else:
        sources = (coordinates + 1) * (size / 2) - 0.5
    if mode == "bicubic":
        positions, weights = _around(sources, _CUBIC)
        return _bring_inside(positions, size, padding, align_corners), weights
    sources = _bring_inside(sources, size, padding, align_corners)
    if mode == "bilinear":
        return _around(sources, _LINEAR)
    nearest = sources.round().unsqueeze(-1)
    return nearest, aten.ones_like(nearest)


def sample(input: Tensor, grid: Tensor, mode: str, padding: str, align_corners: bool) -> Tensor:
    """Reads `input` at the points of `grid`, whose coordinates run from -1 to 1."""
    dims, wide = input.ndim - 2, dtypes.widened(input.dtype)
    pixels = aten.arange(input.shape[0])[(..., *[None] * (2 * dims))]
    weights, outside = [], []
    for axis, size in enumerate(input.shape[2:]):
        coordinates = grid[..., dims - 1 - axis].to(wide)
        positions, weight = _grid_taps(coordinates, size, mode, padding, align_corners)
        # Each dim's taps get a dim of their own: [batch, *points, *taps].
        own = (..., *[None] * axis, slice(None), *[None] * (dims - 1 - axis))
        outside.append(~((positions >= 0) & (positions < size))[own])
        pixels = pixels * size + positions[own].masked_fill(outside[-1], 0).long()
        weights.append(weight[own])
    values = aten.index.Tensor(input.to(wide).movedim(1, -1).flatten(0, -2), [pixels])
    values = values.masked_fill(functools.reduce(operator.or_, outside).unsqueeze(-1), 0)
    blended = values * functools.reduce(operator.mul, weights).unsqueeze(-1)
    return blended.sum(list(range(-1 - dims, -1))).movedim(-1, 1).to(input.dtype)


def affine_grid_generator(theta: Tensor, size: Shape, align_corners: bool) -> Tensor:
    """Where each matrix of `theta` sends the pixels of an image of shape `size`."""
    batch, _, *sizes = size
    dims = len(sizes)
    complaint = f"theta {theta._meta} does not suit an image of size {size}"
    require(dims in (2, 3), complaint)
    require_sizes(theta.shape, (batch, dims, dims + 1), complaint)
    theta = theta[(slice(None), *[None] * dims, slice(dims))]
    grid = theta[..., dims]
    for axis, length in enumerate(reversed(sizes)):
        # Twice each pixel's distance from the middle.
        offsets = aten.arange(1 - length, length, 2, dtype=theta.dtype)
        centres = offsets / (offsets[-1].clamp(min=1) if align_corners else length)
        grid = grid + centres[(..., *[None] * (axis + 1))] * theta[..., axis]
    return grid
