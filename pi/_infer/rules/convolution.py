"""Convolutions, and their parts `im2col` and `col2im`."""

from __future__ import annotations

import functools
import math
from typing import Any

from pi._base import dtypes, errors
from pi._base.size import Shape, shape_text
from pi._base.symbolic import same
from pi._infer import windows
from pi._infer.meta import TensorMeta
from pi._infer.registry import rule


def _check_dtypes(input: TensorMeta, weight: TensorMeta, bias: TensorMeta | None) -> None:
    if input.dtype in dtypes.QUANTIZED:
        return
    for name, other in ("weight", weight), ("bias", bias):
        if other is not None and other.dtype is not input.dtype:
            raise errors.DTypeError(f"input {input} and {name} {other} must have the same dtype")
    if input.dtype is dtypes.bool:
        raise errors.DTypeError(f"it is not implemented for {input}")


def _out_channels(
    input: TensorMeta, channels: Any, weight: TensorMeta, transposed: bool, groups: int
) -> Any:
    if groups < 1:
        raise errors.ShapeError(f"groups must be positive, but got {groups}")
    if weight.shape[0] < groups or weight.shape[0] % groups != 0:
        raise errors.ShapeError(f"dim 0 of weight {weight} does not divide into {groups} groups")
    whole, grouped = weight.shape[0], weight.shape[1] * groups
    taken, given = (whole, grouped) if transposed else (grouped, whole)
    if channels != taken:
        raise errors.ShapeError(
            f"input {input} has {channels} channels, but weight {weight} takes {taken}"
            + f" in {groups} groups" * (groups > 1)
        )
    return given


def _transposed_sizes(sliding: list[windows.Window], sizes: Shape, output_padding: Any) -> Shape:
    extras = windows.per_dim(output_padding, len(sliding), "output_padding", 0)
    if any(x >= w.stride and x >= w.dilation for x, w in zip(extras, sliding, strict=True)):
        raise errors.ShapeError(f"output_padding {extras} must be less than stride or dilation")
    spans = [w.span(n) + extra for w, n, extra in zip(sliding, sizes, extras, strict=True)]
    if any(span < 1 for span in spans):
        raise errors.ShapeError(f"the padding leaves an output of size {shape_text(spans)}")
    return spans


def _convolved(
    dims: int,
    input: TensorMeta,
    weight: TensorMeta,
    bias: TensorMeta | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    output_padding: Any = None,
) -> TensorMeta:
    """The result of a convolution, which is transposed if it has an `output_padding`."""
    windows.check_image(input, dims, may_be_empty=dims + 1)
    if weight.rank != dims + 2:
        raise errors.ShapeError(f"a {dims}D convolution takes a {dims + 2}D weight, not {weight}")
    _check_dtypes(input, weight, bias)
    batch, channels, sizes = input.shape[: -dims - 1], input.shape[-dims - 1], input.shape[-dims:]
    features = _out_channels(input, channels, weight, output_padding is not None, groups)
    if bias is not None:
        windows.check_shape("bias", bias, [features])
    if any(size == 0 for size in sizes) and math.prod(batch) * channels != 0:
        raise errors.ShapeError(f"input {input} is empty in a spatial dim")

    sliding = windows.sliding(
        dims, weight.shape[2:], stride, 0 if isinstance(padding, str) else padding, dilation
    )
    if output_padding is not None:
        result = _transposed_sizes(sliding, sizes, output_padding)
    elif padding == "same":
        if any(window.stride != 1 for window in sliding):
            raise errors.ShapeError("padding='same' is not supported for strided convolutions")
        result = sizes
    elif padding == "valid" or not isinstance(padding, str):
        result = windows.steps(sliding, sizes)
    else:
        raise errors.RuntimeError(f"padding must be 'same', 'valid' or ints, not {padding!r}")
    dtype = dtypes.int32 if input.dtype in dtypes.QUANTIZED else input.dtype
    return input.like([*batch, 0 if same(channels, 0) else features, *result], dtype)


def _transposed(dims: int, *operands: Any) -> TensorMeta:
    input, weight, bias, stride, padding, output_padding, groups, dilation = operands
    return _convolved(dims, input, weight, bias, stride, padding, dilation, groups, output_padding)


for _dims in 1, 2, 3:
    rule(f"aten.conv{_dims}d", f"aten.conv{_dims}d.padding")(functools.partial(_convolved, _dims))
    rule(f"aten.conv_transpose{_dims}d" + ".input" * (_dims > 1))(
        functools.partial(_transposed, _dims)
    )


@rule("aten.convolution", "aten._convolution", "aten._convolution.deprecated")
def convolution(input: TensorMeta, weight: TensorMeta, *operands: Any) -> TensorMeta:
    bias, stride, padding, dilation, transposed, output_padding, groups = operands[:7]
    if not 3 <= weight.rank <= 5 or input.rank != weight.rank:
        raise errors.ShapeError(f"input {input} and weight {weight} must both be 3D, 4D or 5D")
    extra = output_padding if transposed else None
    return _convolved(
        weight.rank - 2, input, weight, bias, stride, padding, dilation, groups, extra
    )


@rule("aten.convolution_backward")
def convolution_backward(
    grad_output: TensorMeta, input: TensorMeta, weight: TensorMeta, bias_sizes: Any, *options: Any
) -> tuple[TensorMeta, ...]:
    output = convolution(input, weight, None, *options)
    windows.check_shape("grad_output", grad_output, output.shape)
    _check_dtypes(grad_output, weight, None)
    return input.like(), weight.like(), weight.like([output.shape[1]])


@rule("aten.conv_tbc")
def conv_tbc(self: TensorMeta, weight: TensorMeta, bias: TensorMeta, pad: int) -> TensorMeta:
    if self.rank != 3 or weight.rank != 3:
        raise errors.ShapeError(f"input {self} and weight {weight} must both be 3D")
    time, batch, channels = self.shape
    signal, kernel = self.like([batch, channels, time]), weight.like(weight.shape[::-1])
    _, features, length = _convolved(1, signal, kernel, bias, 1, pad, 1, 1).shape
    return self.like([length, batch, features])


@rule("aten.conv_tbc_backward")
def conv_tbc_backward(
    self: TensorMeta, input: TensorMeta, weight: TensorMeta, bias: TensorMeta, pad: int
) -> tuple[TensorMeta, ...]:
    windows.check_shape("the gradient", self, conv_tbc(input, weight, bias, pad).shape)
    return input.like(), weight.like(), bias.like()


def _check_columns_dtype(self: TensorMeta) -> None:
    windows.check_floating(self, dtypes.bool, dtypes.complex64, dtypes.complex128)


@rule("aten.im2col")
def im2col(self: TensorMeta, kernel: Any, dilation: Any, padding: Any, stride: Any) -> TensorMeta:
    windows.check_image(self, 2)
    _check_columns_dtype(self)
    sliding = windows.sliding(2, kernel, stride, padding, dilation)
    rows = self.shape[-3] * math.prod(window.kernel for window in sliding)
    return self.like([*self.shape[:-3], rows, math.prod(windows.steps(sliding, self.shape))])


@rule("aten.col2im")
def col2im(
    self: TensorMeta, output_size: Any, kernel: Any, dilation: Any, padding: Any, stride: Any
) -> TensorMeta:
    windows.check_image(self, 1)
    _check_columns_dtype(self)
    sizes = windows.per_dim(output_size, 2, "output_size", 0)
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
