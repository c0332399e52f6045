"""Normalization and dropout."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

from pi._base import dtypes, errors
from pi._base.size import Shape, shape_text, simpler, wrap_dim
from pi._base.symbolic import same
from pi._infer.meta import TensorMeta, tensor
from pi._infer.prelude import broadcast
from pi._infer.registry import rule

_Optional: TypeAlias = TensorMeta | None
_Metas: TypeAlias = tuple[TensorMeta, ...]


def _statistics_dtype(input: TensorMeta, *parameters: _Optional) -> dtypes.dtype:
    """That of the parameters, which may be float32 beside a narrower input."""
    if not input.dtype.is_floating_point:
        raise errors.DTypeError(f"input must be floating point, not {input}")
    given = [parameter for parameter in parameters if parameter is not None]
    kinds = {parameter.dtype for parameter in given} or {input.dtype}
    if kinds not in ({input.dtype}, {dtypes.widened(input.dtype)}):
        listed = ", ".join(map(str, given))
        raise errors.DTypeError(f"input {input} cannot be normalized with parameters {listed}")
    return kinds.pop()


def _channels(input: TensorMeta, **parameters: _Optional) -> Any:
    if input.rank < 2:
        raise errors.ShapeError(f"input {input} must have a batch dim and a channel dim")
    channels = input.shape[1]
    for name, parameter in parameters.items():
        if parameter is not None and (parameter.rank != 1 or parameter.shape[0] != channels):
            raise errors.ShapeError(
                f"input {input} has {channels} channels, but {name} is {parameter}"
            )
        channels = channels if parameter is None else simpler(channels, parameter.shape[0])
    return channels


@rule("aten.native_batch_norm")
def native_batch_norm(
    input: TensorMeta,
    weight: _Optional,
    bias: _Optional,
    mean: _Optional,
    var: _Optional,
    training: bool,
    *_: Any,
) -> _Metas:
    channels = _channels(input, running_mean=mean, running_var=var, weight=weight, bias=bias)
    if not training and (mean is None or var is None):
        raise errors.RuntimeError("running_mean and running_var must be given in evaluation mode")
    if (mean is None) != (var is None):
        raise errors.ValueError("running_mean and running_var must both be given, or neither")
    saved = tensor([channels if training else 0], _statistics_dtype(input, weight, bias, mean, var))
    return input.like([input.shape[0], channels, *input.shape[2:]]), saved, saved


@rule("aten.batch_norm", "aten.instance_norm")
def batch_norm(input: TensorMeta, *rest: Any) -> TensorMeta:
    is_nothing = input.rank == 1 and same(input.shape[0], 0)
    return input.like() if is_nothing else native_batch_norm(input, *rest)[0]


@rule("aten.native_batch_norm_backward")
def native_batch_norm_backward(
    grad: TensorMeta, input: TensorMeta, weight: _Optional, *_: Any
) -> _Metas:
    _check_gradient(grad, input)
    each = tensor([_channels(input, weight=weight)], _statistics_dtype(input, weight))
    return input.like(), each, each


def _check_gradient(grad: TensorMeta, input: TensorMeta) -> None:
    if not _is_shaped(grad.shape, input.shape):
        raise errors.ShapeError(f"the gradient {grad} must have the shape of input {input}")


@rule("aten.group_norm")
def group_norm(
    input: TensorMeta, groups: int, weight: _Optional, bias: _Optional, *_: Any
) -> TensorMeta:
    channels = _channels(input, weight=weight, bias=bias)
    if groups <= 0:
        raise errors.ShapeError(f"the number of groups must be positive, not {groups}")
    if channels % groups != 0:
        raise errors.ShapeError(
            f"input {input} has {channels} channels, which do not divide into {groups} groups"
        )
    _statistics_dtype(input, weight, bias)
    return input.like()


@rule("aten.native_group_norm")
def native_group_norm(
    input: TensorMeta, weight: _Optional, bias: _Optional, *options: Any
) -> _Metas:
    *sizes, groups, _ = options
    result = group_norm(input, groups, weight, bias)
    if not _is_shaped(sizes, [*input.shape[:2], math.prod(input.shape[2:])]):
        raise errors.ShapeError(f"N, C and HxW are {shape_text(sizes)}, but input is {input}")
    saved = tensor([input.shape[0], groups], _statistics_dtype(input, weight, bias))
    return result, saved, saved


@rule("aten.native_group_norm_backward")
def native_group_norm_backward(
    grad: TensorMeta, input: TensorMeta, mean: Any, rstd: Any, weight: _Optional, *options: Any
) -> _Metas:
    native_group_norm(input, weight, None, *options)
    return native_batch_norm_backward(grad, input, weight)


def _is_shaped(shape: Shape, wanted: Shape) -> bool:
    return len(shape) == len(wanted) and not any(a != b for a, b in zip(shape, wanted, strict=True))


def _check_trailing(input: TensorMeta, shape: Shape, **parameters: _Optional) -> None:
    wanted = f"normalized_shape {shape_text(shape)}"
    if not shape:
        raise errors.ShapeError("normalized_shape must have at least one size")
    for name, parameter in parameters.items():
        if parameter is not None and not _is_shaped(parameter.shape, shape):
            raise errors.ShapeError(f"{name} {parameter} must have the {wanted}")
    if not _is_shaped(input.shape[-len(shape) :], shape):
        raise errors.ShapeError(f"input {input} must end in the {wanted}")


@rule("aten.native_layer_norm")
def native_layer_norm(
    input: TensorMeta, shape: Shape, weight: _Optional, bias: _Optional, *_: Any
) -> _Metas:
    _check_trailing(input, shape, weight=weight, bias=bias)
    sizes = [*input.shape[: -len(shape)], *[1] * len(shape)]
    saved = tensor(sizes, _statistics_dtype(input, weight, bias))
    return input.like(), saved, saved


@rule("aten.layer_norm")
def layer_norm(*operands: Any) -> TensorMeta:
    return native_layer_norm(*operands)[0]


@rule("aten.native_layer_norm_backward")
def native_layer_norm_backward(
    grad: TensorMeta, input: TensorMeta, shape: Shape, mean: Any, rstd: Any, *rest: Any
) -> _Metas:
    _check_gradient(grad, input)
    result, saved, _ = native_layer_norm(input, shape, *rest)
    return result, saved.like(shape), saved.like(shape)


@rule("aten.rms_norm")
def rms_norm(input: TensorMeta, shape: Shape, weight: _Optional, eps: Any) -> TensorMeta:
    if input.rank < len(shape):
        raise errors.ValueError(f"input {input} has fewer dims than {shape_text(shape)}")
    _check_trailing(input, shape, weight=weight)
    if not input.differentiable:
        raise errors.DTypeError(f"input must be floating point or complex, not {input}")
    trailing = map(simpler, input.shape[-len(shape) :], shape if weight is None else weight.shape)
    return input.like([*input.shape[: -len(shape)], *trailing])


@rule("aten._weight_norm_interface")
def weight_norm(v: TensorMeta, g: TensorMeta, dim: int) -> _Metas:
    if not v.dtype.is_floating_point or g.dtype is not v.dtype:
        raise errors.DTypeError(f"v {v} and g {g} must have the same floating point dtype")
    if not v.rank or g.numel != v.shape[wrap_dim(dim, v.rank)]:
        raise errors.ShapeError(f"g {g} must have one element for each of dim {dim} of v {v}")
    return v.like(), g.like(dtype=dtypes.widened(g.dtype))


@rule("aten.dropout")
def dropout(input: TensorMeta, p: float, train: bool | None) -> TensorMeta:
    if not 0 <= p <= 1:
        raise errors.RuntimeError(f"the probability must be between 0 and 1, not {p}")
    if train is not False and 0 < p < 1 and not input.dtype.is_floating_point:
        raise errors.DTypeError(f"input must be floating point in training, not {input}")
    return input.like()


@rule("aten.native_dropout")
def native_dropout(input: TensorMeta, p: float, train: bool | None) -> _Metas:
    return dropout(input, p, train), input.like(dtype=dtypes.bool)


@rule("aten.native_dropout_backward")
def native_dropout_backward(grad: TensorMeta, mask: TensorMeta, scale: float) -> TensorMeta:
    kind = dtypes.result_type([(grad.rank, grad.dtype), (mask.rank, mask.dtype)])
    return tensor(broadcast(grad.shape, mask.shape), dtypes.floating(kind))
