"""Pooling and unpooling. Each rule takes the number of spatial dims first."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from pi._base import dtypes, errors
from pi._base.size import shape_text
from pi._infer import windows
from pi._infer.meta import TensorMeta
from pi._infer.registry import rule

_R = TypeVar("_R", bound=Callable[..., Any])
_INTEGERS = (dtypes.uint8, dtypes.int8, dtypes.int16, dtypes.int32, dtypes.int64)


def _rule_by_rank(pattern: str, ranks: tuple[int, ...] = (1, 2, 3)) -> Callable[[_R], _R]:
    def register(function: _R) -> _R:
        for dims in ranks:
            rule(pattern.format(dims))(functools.partial(function, dims))
        return function

    return register


def _pooled(self: TensorMeta, sliding: list[windows.Window]) -> TensorMeta:
    windows.check_image(self, len(sliding))
    for window in sliding:
        if window.padding > window.kernel // 2:
            raise errors.ShapeError(
                f"padding {window.padding} must be at most half of kernel size {window.kernel}"
            )
    return self.like([*self.shape[: -len(sliding)], *windows.steps(sliding, self.shape)])


@_rule_by_rank("aten.max_pool{}d")
def max_pool(dims: int, self: TensorMeta, *options: Any) -> TensorMeta:
    result = _pooled(self, windows.pooling(dims, *options))
    windows.check_floating(self, *_INTEGERS, *dtypes.QUANTIZED)
    return result


@_rule_by_rank("aten.max_pool{}d_with_indices")
def max_pool_with_indices(dims: int, *operands: Any) -> tuple[TensorMeta, TensorMeta]:
    result = max_pool(dims, *operands)
    return result, result.like(dtype=dtypes.int64)


@_rule_by_rank("aten.max_pool{}d_with_indices_backward", (2, 3))
def max_pool_backward(dims: int, grad: TensorMeta, self: TensorMeta, *options: Any) -> TensorMeta:
    output = max_pool(dims, self, *options[:-1])
    _check_indices(options[-1], output)
    return _gradient(grad, output, self)


@_rule_by_rank("aten.avg_pool{}d")
def avg_pool(
    dims: int,
    self: TensorMeta,
    kernel: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor: int | None = None,
) -> TensorMeta:
    if divisor is not None and divisor == 0:
        raise errors.RuntimeError("divisor_override must not be zero")
    sliding = windows.pooling(dims, kernel, stride, padding, 1, ceil_mode)
    result = _pooled(self, sliding)
    windows.check_floating(self, dtypes.int64)
    if dims == 3 and any(n < w.kernel for n, w in zip(self.shape[-3:], sliding, strict=True)):
        raise errors.ShapeError(f"input {self} is smaller than the kernel {shape_text(kernel)}")
    return result


@_rule_by_rank("aten.avg_pool{}d_backward", (2, 3))
def avg_pool_backward(dims: int, grad: TensorMeta, self: TensorMeta, *options: Any) -> TensorMeta:
    return _gradient(grad, avg_pool(dims, self, *options), self)


@_rule_by_rank("aten.adaptive_avg_pool{}d")
@_rule_by_rank("aten._adaptive_avg_pool{}d", (2, 3))
def adaptive_avg_pool(dims: int, self: TensorMeta, output_size: Any) -> TensorMeta:
    if len(output_size) != dims or any(size < 0 for size in output_size):
        raise errors.ShapeError(f"output_size must be {dims} sizes, but got {output_size}")
    windows.check_image(self, dims, may_be_empty=1)
    windows.check_floating(self)
    return self.like([*self.shape[:-dims], *output_size])


@_rule_by_rank("aten._adaptive_avg_pool{}d_backward", (2, 3))
def adaptive_avg_pool_backward(dims: int, grad: TensorMeta, self: TensorMeta) -> TensorMeta:
    return _gradient(grad, adaptive_avg_pool(dims, self, grad.shape[-dims:]), self)


@_rule_by_rank("aten.adaptive_max_pool{}d")
def adaptive_max_pool(dims: int, self: TensorMeta, size: Any) -> tuple[TensorMeta, TensorMeta]:
    windows.check_image(self, dims)
    result = adaptive_avg_pool(dims, self, size)
    return result, result.like(dtype=dtypes.int64)


@_rule_by_rank("aten.max_unpool{}d", (2, 3))
def max_unpool(
    dims: int, self: TensorMeta, indices: TensorMeta, size: Any, stride: Any = 1, padding: Any = 0
) -> TensorMeta:
    windows.check_image(self, dims)
    windows.check_floating(self)
    windows.per_dim(stride, dims, "stride", 1)
    _check_indices(indices, self)
    if len(size) != dims or any(length < 0 for length in size):
        raise errors.ShapeError(f"output_size must be {dims} sizes, but got {size}")
    return self.like([*self.shape[:-dims], *size])


def _check_indices(indices: TensorMeta, pooled: TensorMeta) -> None:
    if indices.dtype is not dtypes.int64:
        raise errors.DTypeError(f"indices must be int64, but got {indices}")
    windows.check_shape("indices", indices, pooled.shape)


def _gradient(grad: TensorMeta, output: TensorMeta, self: TensorMeta) -> TensorMeta:
    windows.check_shape("grad_output", grad, output.shape)
    if grad.dtype is not self.dtype:
        raise errors.DTypeError(f"grad_output {grad} and input {self} must have the same dtype")
    return self.like()
