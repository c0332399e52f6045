"""Resizing, sampling on a grid, and shuffling pixels or channels."""

from __future__ import annotations

from typing import Any

from pi._base import dtypes
from pi._base.size import Shape
from pi._base.symbolic import same, surely
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.neural import resampling
from pi._lowering.table import LINALG, STABLEHLO, TARGETS, TOSA, Site, rewrite

_EXACT_FACTORS = (1, 2, 4, 8, 16, 32)


def _is_exact(input: Tensor, sizes: Shape, factors: Any) -> bool:
    """Whether each dim grows by a power of two, so that no way of placing samples rounds."""
    return all(
        any(same(outputs, size * x) and (factor is None or same(factor, x)) for x in _EXACT_FACTORS)
        for size, outputs, factor in zip(input.shape[2:], sizes, factors, strict=True)
    )


def _resize(
    site: Site, input: Tensor, factors: Any, mode: str, align: bool = False, antialias: bool = False
) -> Any:
    sizes = site.result.shape[2:]
    if mode == "area":
        return getattr(aten, f"adaptive_avg_pool{len(sizes)}d")(input, sizes)
    factors = [None if x is None or surely(x <= 0) else x for x in factors or [None] * len(sizes)]
    is_plain = input.ndim == 4 and input.dtype is dtypes.float32 and not antialias
    if is_plain and _is_exact(input, sizes, factors):
        if site.target == LINALG and mode in ("nearest", "bilinear"):
            is_done = site.name.startswith("aten.__interpolate") and site.call.operands[1]
            is_done = is_done and site.call.operands[4] is not None
            return None if is_done else aten.__interpolate(input, sizes, None, mode, align)
        if site.target == TOSA and mode == "bilinear" and not input._meta.is_dynamic:
            is_done = site.name == "aten.upsample_bilinear2d"
            return None if is_done else aten.upsample_bilinear2d(input, sizes, align)
    return resampling.resize(input, sizes, factors, mode, align, antialias)


@rewrite("aten.__interpolate.size_list_scale_list")
def interpolate(
    site: Site, input: Tensor, size: Any, factors: Any, mode: str, *options: Any
) -> Any:
    """Most modes are refused, antialiasing is ignored, and positions are rounded otherwise."""
    align_corners, recompute, antialias = options
    factors = None if recompute else factors
    return _resize(site, input, factors, mode, bool(align_corners), antialias)


@rewrite("aten.upsample_nearest1d", "aten.upsample_nearest2d")
def upsample_nearest(site: Site, self: Tensor, size: Any, *factors: Any) -> Any:
    """The scale is rounded to a whole number, and in 1D it has no lowering."""
    return _resize(site, self, factors, "nearest")


@rewrite("aten.upsample_bilinear2d")
def upsample_bilinear(site: Site, self: Tensor, size: Any, align: bool, *factors: Any) -> Any:
    """Only TOSA lowers it."""
    return _resize(site, self, factors, "bilinear", align)


@rewrite("aten.upsample_bilinear2d.vec")
def upsample_bilinear_vec(site: Site, input: Tensor, size: Any, align: bool, factors: Any) -> Any:
    """Only TOSA lowers it."""
    return _resize(site, input, factors, "bilinear", align)


@rewrite("aten.upsample_nearest2d_backward")
def upsample_nearest_backward(
    site: Site, grad: Tensor, outputs: Shape, shape: Shape, *factors: Any
) -> Tensor:
    """The scale is rounded to a whole number."""
    rows, columns = (
        resampling.nearest_sources(size, count, factor or None, snaps=1)
        for size, count, factor in zip(shape[2:], outputs, factors, strict=True)
    )
    return aten.index_put(grad.new_zeros(shape), [None, None, rows[:, None], columns], grad, True)


@rewrite("aten.grid_sampler")
def grid_sampler(
    site: Site, input: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool
) -> Tensor:
    """Most modes are refused or ignored, and points outside the image are misread."""
    modes = resampling.GRID_MODES[mode], resampling.GRID_PADDINGS[padding]
    return resampling.sample(input, grid, *modes, align_corners)


@rewrite("aten.channel_shuffle", targets=TARGETS)
def channel_shuffle(site: Site, self: Tensor, groups: int) -> Tensor | None:
    """The decomposition exchanges two sizes for StableHLO, and where the channels are dynamic."""
    if site.target != STABLEHLO and isinstance(self.shape[1], int):
        return None
    return self.unflatten(1, (groups, self.shape[1] // groups)).transpose(1, 2).flatten(1, 2)
