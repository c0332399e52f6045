"""Convolutions, and their parts `im2col` and `col2im`."""

from __future__ import annotations

import math

from pi._base import dtypes, errors
from pi._base.size import Shape, shape_text
from pi._base.symbolic import IntLike, same
from pi._infer import layout, windows
from pi._infer.checks import (
    check_floating,
    check_not_bool,
    check_one_dtype,
    check_rank,
    check_shape,
)
from pi._infer.meta import TensorMeta, Triple
from pi._infer.registry import rule
from pi._infer.windows import Sizes, Window

_COLUMN_DTYPES = (dtypes.bool, dtypes.complex64, dtypes.complex128)


def _check_dtypes(input: TensorMeta, weight: TensorMeta, bias: TensorMeta | None) -> None:
    if input.dtype not in dtypes.QUANTIZED:
        check_one_dtype(input=input, weight=weight, bias=bias)
        check_not_bool(input)


def _out_channels(
    input: TensorMeta, channels: IntLike, weight: TensorMeta, transposed: bool, groups: int
) -> IntLike:
    if groups < 1:
        raise errors.ShapeError(f"groups must be positive, but got {groups}")
    whole: IntLike = weight.shape[0]
    if whole < groups or whole % groups != 0:
        raise errors.ShapeError(f"dim 0 of weight {weight} does not divide into {groups} groups")
    grouped: IntLike = weight.shape[1] * groups
    taken, given = (whole, grouped) if transposed else (grouped, whole)
    if channels != taken:
        grouping = f" in {groups} groups" if groups > 1 else ""
        raise errors.ShapeError(
            f"input {input} has {channels} channels, but weight {weight} takes {taken}{grouping}"
        )
    return given


def _transposed_sizes(sliding: list[Window], sizes: Shape, output_padding: Sizes) -> Shape:
    extras = windows.per_dim(output_padding, len(sliding), "output_padding", 0)
    if any(x >= w.stride and x >= w.dilation for x, w in zip(extras, sliding, strict=True)):
        raise errors.ShapeError(f"output_padding {extras} must be less than stride or dilation")
    spans = [w.span(n) + extra for w, n, extra in zip(sliding, sizes, extras, strict=True)]
    if any(span < 1 for span in spans):
        raise errors.ShapeError(f"the padding leaves an output of size {shape_text(spans)}")
    return spans


@rule("aten.conv1d", "aten.conv1d.padding", dims=1)
@rule("aten.conv2d", "aten.conv2d.padding", dims=2, strides=layout.keeps_channels_last)
@rule("aten.conv3d", "aten.conv3d.padding", dims=3, strides=layout.keeps_channels_last_3d)
@rule("aten.conv_transpose1d", dims=1)
@rule("aten.conv_transpose2d.input", dims=2, strides=layout.keeps_channels_last)
@rule("aten.conv_transpose3d.input", dims=3, strides=layout.keeps_channels_last_3d)
def conv(
    input: TensorMeta,
    weight: TensorMeta,
    bias: TensorMeta | None,
    stride: Sizes,
    padding: Sizes | str,
    *,
    dilation: Sizes = 1,
    groups: int = 1,
    output_padding: Sizes | None = None,
    dims: int,
) -> TensorMeta:
    """The result of a convolution, which is transposed if it has an `output_padding`."""
    windows.check_image(input, dims, may_be_empty=dims + 1)
    if weight.rank != dims + 2:
        raise errors.ShapeError(f"a {dims}D convolution takes a {dims + 2}D weight, not {weight}")
    _check_dtypes(input, weight, bias)
    batch, channels, sizes = input.shape[: -dims - 1], input.shape[-dims - 1], input.shape[-dims:]
    features = _out_channels(input, channels, weight, output_padding is not None, groups)
    check_shape("bias", bias, [features])
    if any(size == 0 for size in sizes) and math.prod(batch) * channels != 0:
        raise errors.ShapeError(f"input {input} is empty in a spatial dim")

    sliding = windows.sliding(
        dims, weight.shape[2:], stride, 0 if isinstance(padding, str) else padding, dilation
    )
    if output_padding is not None:
        result = _transposed_sizes(sliding, sizes, output_padding)
    elif padding == "same":
        if any(window.stride != 1 for window in sliding):
            raise errors.ShapeError(f"padding='same' needs a stride of 1, but got {stride}")
        result = sizes
    elif padding == "valid" or not isinstance(padding, str):
        result = windows.steps(sliding, sizes)
    else:
        raise errors.RuntimeError(f"padding must be 'same', 'valid' or ints, not {padding!r}")
    dtype = dtypes.int32 if input.dtype in dtypes.QUANTIZED else input.dtype
    has_no_channels = same(channels, 0) or same(weight.shape[1], 0)
    return input.like([*batch, 0 if has_no_channels else features, *result], dtype)


@rule("aten.convolution", strides=layout.keeps_channels_last)
@rule("aten._convolution", "aten._convolution.deprecated")
def convolution(
    input: TensorMeta,
    weight: TensorMeta,
    bias: TensorMeta | None,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    transposed: bool,
    output_padding: Shape,
    groups: int,
) -> TensorMeta:
    if not 3 <= weight.rank <= 5 or input.rank != weight.rank:
        raise errors.ShapeError(f"input {input} and weight {weight} must both be 3D, 4D or 5D")
    return conv(
        input, weight, bias, stride, padding, dilation=dilation, groups=groups,
        output_padding=output_padding if transposed else None, dims=weight.rank - 2,
    )  # fmt: skip


@rule("aten.convolution_backward")
def convolution_backward(
    grad: TensorMeta,
    input: TensorMeta,
    weight: TensorMeta,
    bias_sizes: Shape | None,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    transposed: bool,
    output_padding: Shape,
    groups: int,
) -> Triple:
    output = convolution(
        input, weight, None, stride, padding, dilation, transposed, output_padding, groups
    )
    check_shape("grad_output", grad, output.shape)
    _check_dtypes(grad, weight, None)
    return input.like(), weight.like(), weight.like([output.shape[1]])


@rule("aten.conv_tbc")
def conv_tbc(self: TensorMeta, weight: TensorMeta, bias: TensorMeta, pad: int) -> TensorMeta:
    check_rank(3, input=self, weight=weight)
    time, batch, channels = self.shape
    signal, kernel = self.like([batch, channels, time]), weight.like(weight.shape[::-1])
    _, features, length = conv(signal, kernel, bias, 1, pad, dims=1).shape
    return self.like([length, batch, features])


@rule("aten.conv_tbc_backward")
def conv_tbc_backward(
    grad: TensorMeta, input: TensorMeta, weight: TensorMeta, bias: TensorMeta, pad: int
) -> Triple:
    check_shape("the gradient", grad, conv_tbc(input, weight, bias, pad).shape)
    return input.like(), weight.like(), bias.like()


@rule("aten.im2col")
def im2col(
    self: TensorMeta, kernel: Shape, dilation: Shape, padding: Shape, stride: Shape
) -> TensorMeta:
    windows.check_image(self, 2)
    check_floating(self, *_COLUMN_DTYPES)
    sliding = windows.sliding(2, kernel, stride, padding, dilation)
    rows = self.shape[-3] * math.prod(window.kernel for window in sliding)
    return self.like([*self.shape[:-3], rows, math.prod(windows.steps(sliding, self.shape))])


@rule("aten.col2im")
def col2im(
    self: TensorMeta, size: Shape, kernel: Shape, dilation: Shape, padding: Shape, stride: Shape
) -> TensorMeta:
    windows.check_image(self, 1)
    check_floating(self, *_COLUMN_DTYPES)
    sizes = windows.per_dim(size, 2, "output_size", 0)
    sliding = windows.sliding(2, kernel, stride, padding, dilation)
    area = math.prod(window.kernel for window in sliding)
    blocks = math.prod(windows.steps(sliding, sizes))
    *batch, rows, columns = self.shape
    if rows % area != 0:
        raise errors.ShapeError(f"the {rows} rows of {self} do not divide into kernels of {area}")
    if columns != blocks:
        raise errors.ShapeError(
            f"an output of size {shape_text(sizes)} has {blocks} blocks, but {self} has {columns}"
        )
    return self.like([*batch, rows // area, *sizes])
