"""Pooling and unpooling. `dims` is the number of spatial dims."""

from __future__ import annotations

from pi._base import dtypes, errors
from pi._base.size import Shape, shape_text
from pi._infer import layout, windows
from pi._infer.checks import check_floating, check_one_dtype, check_shape
from pi._infer.meta import Pair, TensorMeta
from pi._infer.registry import rule
from pi._infer.windows import Sizes, Window

_INTEGERS = (dtypes.uint8, dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64)


def _pooled(self: TensorMeta, sliding: list[Window]) -> TensorMeta:
    windows.check_image(self, len(sliding))
    for window in sliding:
        if window.padding > window.kernel // 2:
            raise errors.ShapeError(
                f"padding {window.padding} is more than half of the kernel, {window.kernel}"
            )
    return self.like([*self.shape[: -len(sliding)], *windows.steps(sliding, self.shape)])


def _with_spatial_sizes(self: TensorMeta, sizes: Shape, dims: int) -> TensorMeta:
    if len(sizes) != dims or any(size < 0 for size in sizes):
        raise errors.ShapeError(f"output_size must be {dims} sizes, but got {sizes}")
    return self.like([*self.shape[:-dims], *sizes])


def _check_indices(indices: TensorMeta, pooled: TensorMeta) -> None:
    if indices.dtype is not dtypes.int64:
        raise errors.DTypeError(f"indices must be int64, but got {indices}")
    check_shape("indices", indices, pooled.shape)


def _gradient(grad: TensorMeta, output: TensorMeta, self: TensorMeta) -> TensorMeta:
    check_shape("grad_output", grad, output.shape)
    check_one_dtype(grad_output=grad, input=self)
    return self.like()


@rule("aten.max_pool1d", dims=1)
@rule("aten.max_pool2d", dims=2, strides=layout.keeps_channels_last)
@rule("aten.max_pool3d", dims=3, strides=layout.keeps_channels_last_3d)
def max_pool(
    self: TensorMeta, kernel: Shape, stride: Shape, padding: Shape, dilation: Shape,
    ceil_mode: bool, *, dims: int,
) -> TensorMeta:  # fmt: skip
    result = _pooled(self, windows.pooling(dims, kernel, stride, padding, dilation, ceil_mode))
    check_floating(self, *_INTEGERS, *dtypes.QUANTIZED)
    return result


@rule("aten.max_pool1d_with_indices", dims=1)
@rule("aten.max_pool2d_with_indices", dims=2, strides=layout.keeps_channels_last)
@rule("aten.max_pool3d_with_indices", dims=3)
def max_pool_with_indices(
    self: TensorMeta, kernel: Shape, stride: Shape, padding: Shape, dilation: Shape,
    ceil_mode: bool, *, dims: int,
) -> Pair:  # fmt: skip
    result = max_pool(self, kernel, stride, padding, dilation, ceil_mode, dims=dims)
    return result, result.like(dtype=dtypes.int64)


@rule("aten.max_pool2d_with_indices_backward", dims=2)
@rule("aten.max_pool3d_with_indices_backward", dims=3)
def max_pool_backward(
    grad: TensorMeta, self: TensorMeta, kernel: Shape, stride: Shape, padding: Shape,
    dilation: Shape, ceil_mode: bool, indices: TensorMeta, *, dims: int,
) -> TensorMeta:  # fmt: skip
    output = max_pool(self, kernel, stride, padding, dilation, ceil_mode, dims=dims)
    _check_indices(indices, output)
    return _gradient(grad, output, self)


@rule("aten.avg_pool1d", dims=1)
@rule("aten.avg_pool2d", dims=2, strides=layout.keeps_channels_last)
@rule("aten.avg_pool3d", dims=3)
def avg_pool(
    self: TensorMeta, kernel: Shape, stride: Shape, padding: Shape, ceil_mode: bool,
    *, divisor_override: int | None = None, dims: int,
) -> TensorMeta:  # fmt: skip
    if divisor_override == 0:
        raise errors.RuntimeError("divisor_override must not be zero")
    sliding = windows.pooling(dims, kernel, stride, padding, ceil_mode=ceil_mode)
    result = _pooled(self, sliding)
    check_floating(self, dtypes.int64)
    if dims == 3 and any(n < w.kernel for n, w in zip(self.shape[-3:], sliding, strict=True)):
        raise errors.ShapeError(f"input {self} is smaller than the kernel {shape_text(kernel)}")
    return result


@rule("aten.avg_pool2d_backward", dims=2)
@rule("aten.avg_pool3d_backward", dims=3)
def avg_pool_backward(
    grad: TensorMeta, self: TensorMeta, kernel: Shape, stride: Shape, padding: Shape,
    ceil_mode: bool, *, divisor_override: int | None, dims: int,
) -> TensorMeta:  # fmt: skip
    output = avg_pool(
        self, kernel, stride, padding, ceil_mode, divisor_override=divisor_override, dims=dims
    )
    return _gradient(grad, output, self)


@rule("aten.adaptive_avg_pool1d", dims=1)
@rule("aten.adaptive_avg_pool2d", dims=2, strides=layout.keeps_channels_last)
@rule("aten._adaptive_avg_pool2d", dims=2)
@rule("aten.adaptive_avg_pool3d", "aten._adaptive_avg_pool3d", dims=3)
def adaptive_avg_pool(self: TensorMeta, output_size: Shape, *, dims: int) -> TensorMeta:
    result = _with_spatial_sizes(self, output_size, dims)
    windows.check_image(self, dims, may_be_empty=1)
    check_floating(self)
    return result


@rule("aten._adaptive_avg_pool2d_backward", dims=2)
@rule("aten._adaptive_avg_pool3d_backward", dims=3)
def adaptive_avg_pool_backward(grad: TensorMeta, self: TensorMeta, *, dims: int) -> TensorMeta:
    return _gradient(grad, adaptive_avg_pool(self, grad.shape[-dims:], dims=dims), self)


@rule("aten.adaptive_max_pool1d", dims=1)
@rule("aten.adaptive_max_pool2d", dims=2, strides=layout.keeps_channels_last)
@rule("aten.adaptive_max_pool3d", dims=3)
def adaptive_max_pool(self: TensorMeta, output_size: Shape, *, dims: int) -> Pair:
    windows.check_image(self, dims)
    result = adaptive_avg_pool(self, output_size, dims=dims)
    return result, result.like(dtype=dtypes.int64)


@rule("aten.max_unpool2d", dims=2)
@rule("aten.max_unpool3d", dims=3)
def max_unpool(
    self: TensorMeta, indices: TensorMeta, output_size: Shape, stride: Sizes = 1, *, dims: int
) -> TensorMeta:
    windows.check_image(self, dims)
    check_floating(self)
    windows.per_dim(stride, dims, "stride", 1)
    _check_indices(indices, self)
    return _with_spatial_sizes(self, output_size, dims)
