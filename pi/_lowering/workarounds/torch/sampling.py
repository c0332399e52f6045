"""Resizing, sampling on a grid, and shuffling pixels or channels."""

from __future__ import annotations

from pi._base import dtypes
from pi._base.size import Shape
from pi._base.symbolic import same
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._decompositions.sampling import Resize, resize_of
from pi._decompositions.table import Results
from pi._lowering.targets import LINALG, TOSA
from pi._lowering.workarounds.table import REFUSED, WRONG, Site, by_decomposition, workaround

_POWERS_OF_TWO = (2, 4, 8, 16, 32)


def _is_exact(input: Tensor, sizes: Shape, how: Resize) -> bool:
    """Whether each dim grows by a power of two, so that no way of placing samples rounds.

    PyTorch copies a dim that keeps its size. Blending it would spread an infinity or a NaN.
    """
    exact = (1, *_POWERS_OF_TWO) if how.mode == "nearest" else _POWERS_OF_TWO
    return all(
        any(same(outputs, size * x) and (factor is None or same(factor, x)) for x in exact)
        for size, outputs, factor in zip(input.shape[2:], sizes, how.factors, strict=True)
    )


def _grows_exactly(site: Site, input: Tensor) -> bool:
    if not site.name.startswith("aten.__interpolate") or input._meta.is_dynamic:
        return False
    how = resize_of(site)
    is_plain = input.ndim == 4 and input.dtype is dtypes.float32 and not how.antialias
    is_spelt_out = how.mode == "bilinear" and site.call.argument("align_corners") is not None
    is_known = how.mode == "nearest" or is_spelt_out
    return is_plain and is_known and _is_exact(input, site.result.shape[2:], how)


@workaround(
    "aten.__interpolate.size_list_scale_list",
    "aten.upsample_nearest1d",
    "aten.upsample_nearest2d",
    "aten.upsample_bilinear2d",
    "aten.upsample_bilinear2d.vec",
    effect=WRONG,
    harmless=_grows_exactly,
)
def resize_in_any_mode(site: Site, input: Tensor) -> Results | None:
    """Most modes are refused, antialiasing is ignored, and positions are rounded otherwise."""
    sizes, how = site.result.shape[2:], resize_of(site)
    is_plain = input.ndim == 4 and input.dtype is dtypes.float32 and not how.antialias
    if is_plain and _is_exact(input, sizes, how):
        if site.target == LINALG and how.mode in ("nearest", "bilinear"):
            is_done = site.name.startswith("aten.__interpolate") and site.call.operands[1]
            if is_done and site.call.argument("align_corners") is not None:
                return None
            return aten.__interpolate(input, sizes, None, how.mode, how.align_corners)
        if site.target == TOSA and how.mode == "bilinear" and not input._meta.is_dynamic:
            if site.name == "aten.upsample_bilinear2d":
                return None
            return aten.upsample_bilinear2d(input, sizes, how.align_corners)
    return site.decomposed()


by_decomposition(
    "upsample_nearest_backward",
    "aten.upsample_nearest2d_backward",
    fault="The scale is rounded to a whole number.",
    effect=WRONG,
)

by_decomposition(
    "grid_sampler",
    "aten.grid_sampler",
    fault="Most modes are refused or ignored, and points outside the image are misread.",
    effect=WRONG,
)


@workaround("aten.channel_shuffle", effect=REFUSED)
def exchanged_sizes_in_shuffle(site: Site, self: Tensor, groups: int) -> Results | None:
    """The decomposition exchanges two sizes where the channels are dynamic."""
    if isinstance(self.shape[1], int):
        return None
    return site.decomposed()
