"""Resizing, sampling on a grid, and shuffling pixels or channels."""

from __future__ import annotations

from collections.abc import Sequence

from pi._base import dtypes, errors
from pi._base.size import Shape, shape_text
from pi._infer import layout, windows
from pi._infer.checks import (
    check_floating,
    check_least_rank,
    check_one_dtype,
    check_rank,
    check_shape,
)
from pi._infer.meta import TensorMeta
from pi._infer.registry import rule

# The numbers of spatial dims that each mode resizes.
_MODES = {
    "nearest": (1, 2, 3),
    "nearest-exact": (1, 2, 3),
    "area": (1, 2, 3),
    "linear": (1,),
    "bilinear": (2,),
    "bicubic": (2,),
    "lanczos": (2,),
    "trilinear": (3,),
}


@rule("aten.upsample_nearest1d", "aten.upsample_nearest1d.vec", dims=1)
@rule(
    "aten.upsample_nearest2d", "aten.upsample_nearest2d.vec",
    "aten.upsample_bilinear2d", "aten.upsample_bilinear2d.vec",
    dims=2, strides=layout.keeps_channels_last,
)  # fmt: skip
def upsample(
    input: TensorMeta,
    size: Shape | None,
    *,
    scale_factors: Sequence[float] | None = None,
    dims: int,
) -> TensorMeta:
    check_rank(dims + 2, input=input)
    given = [each for each in (size, scale_factors) if each is not None]
    if len(given) != 1:
        raise errors.RuntimeError("it needs either an output size or scale factors, and not both")
    if len(given[0]) != dims:
        raise errors.ShapeError(f"{input} has {dims} dims to resize, but got {given[0]}")
    sizes = size or windows.scaled(input.shape[2:], scale_factors or ())
    windows.check_image(input, dims)
    if any(length < 1 for length in sizes):
        raise errors.ShapeError(f"{input} cannot be resized to {shape_text(sizes)}")
    check_floating(input, dtypes.uint8)
    return input.like([*input.shape[:2], *sizes])


@rule("aten.__interpolate.size_list_scale_list", strides=layout.keeps_channels_last_2d)
def interpolate(
    input: TensorMeta,
    size: Shape | None,
    scale_factors: Sequence[float] | None,
    mode: str,
    align_corners: bool | None,
    *,
    antialias: bool,
) -> TensorMeta:
    if mode not in _MODES:
        raise errors.UnsupportedError(f"mode must be one of {tuple(_MODES)}, not {mode!r}")
    if antialias and not (_MODES[mode] == (2,) and input.rank == 4):
        raise errors.ValueError("antialias needs a 4D input, and bilinear, bicubic or lanczos mode")
    if input.rank - 2 not in _MODES[mode]:
        ranks = " or ".join(f"{dims + 2}D" for dims in _MODES[mode])
        raise errors.UnsupportedError(f"the mode {mode!r} needs a {ranks} input, but got {input}")
    if mode == "lanczos" and (align_corners or not antialias):
        raise errors.ValueError("the mode 'lanczos' needs antialias=True and no align_corners")
    if mode in ("area", "linear", "trilinear"):
        check_floating(input)
    return upsample(input, size, scale_factors=scale_factors, dims=input.rank - 2)


@rule("aten.upsample_nearest2d_backward")
def upsample_backward(grad: TensorMeta, output_size: Shape, input_size: Shape) -> TensorMeta:
    input = grad.like(input_size)
    check_shape("grad_output", grad, upsample(input, output_size, dims=2).shape)
    return input


@rule("aten.grid_sampler")
def grid_sampler(input: TensorMeta, grid: TensorMeta, mode: int, padding_mode: int) -> TensorMeta:
    if input.rank not in (4, 5) or grid.rank != input.rank:
        raise errors.ShapeError(f"input {input} and grid {grid} must both be 4D or both 5D")
    dims = input.rank - 2
    check_shape("grid", grid, [input.shape[0], *grid.shape[1:-1], dims])
    windows.check_image(input, dims, may_be_empty=1)
    check_floating(input)
    check_one_dtype(input=input, grid=grid)
    if mode not in (0, 1, 2) or padding_mode not in (0, 1, 2):
        raise errors.RuntimeError(f"modes must be 0, 1 or 2, but got {mode} and {padding_mode}")
    if mode == 2 and dims == 3:
        raise errors.ShapeError(f"bicubic sampling needs a 4D input, but got {input}")
    return input.like([*input.shape[:2], *grid.shape[1:-1]])


def _check_shuffle(self: TensorMeta, factor: int) -> None:
    check_least_rank(self, 3)
    if factor < 1:
        raise errors.ShapeError(f"expected a positive factor, but got {factor}")


@rule("aten.pixel_shuffle", strides=layout.keeps_channels_last)
def pixel_shuffle(self: TensorMeta, factor: int) -> TensorMeta:
    _check_shuffle(self, factor)
    *batch, channels, height, width = self.shape
    if channels % factor**2 != 0:
        raise errors.ShapeError(f"the {channels} channels of {self} do not divide by {factor}**2")
    return self.like([*batch, channels // factor**2, height * factor, width * factor])


@rule("aten.pixel_unshuffle")
def pixel_unshuffle(self: TensorMeta, factor: int) -> TensorMeta:
    _check_shuffle(self, factor)
    *batch, channels, height, width = self.shape
    if height % factor != 0 or width % factor != 0:
        raise errors.ShapeError(f"the height and width of {self} must divide by {factor}")
    return self.like([*batch, channels * factor**2, height // factor, width // factor])


@rule("aten.channel_shuffle")
def channel_shuffle(self: TensorMeta, groups: int) -> TensorMeta:
    _check_shuffle(self, groups)
    if self.shape[1] % groups != 0:
        raise errors.ShapeError(f"the channels of {self} do not divide into {groups} groups")
    return self.like()
