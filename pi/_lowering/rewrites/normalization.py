"""Normalization and dropout."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from pi._base import dtypes
from pi._base.symbolic import same
from pi._core import recipes
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.neural.normalization import all_but, per_channel
from pi._lowering.table import TARGETS, TOSA, Site, rewrite

_Optional: TypeAlias = Tensor | None
_Tensors: TypeAlias = tuple[Tensor, ...]


def _standardized(input: Tensor, dims: Sequence[int], eps: float) -> _Tensors:
    """The input with mean 0 and variance 1 over `dims`; its mean; and 1 / its deviation."""
    mean = _mean(input, dims)
    centred = input - mean
    rstd = aten.rsqrt(_mean(centred * centred, dims) + eps)
    return centred * rstd, mean, rstd


def _mean(input: Tensor, dims: Sequence[int]) -> Tensor:
    return aten.mean.dim(input, [*dims], True) if dims else input


def _sum(input: Tensor, dims: Sequence[int]) -> Tensor:
    return aten.sum.dim_IntList(input, [*dims]) if dims else input


def _channelwise(input: Tensor, weight: _Optional, bias: _Optional = None) -> Tensor:
    input = input if weight is None else input * per_channel(weight, input)
    return input if bias is None else input + per_channel(bias, input)


def _trailing(input: Tensor, count: int) -> range:
    return range(input.ndim - count, input.ndim)


@rewrite(
    *(f"aten.{kind}_norm" for kind in ("batch", "group", "instance", "layer", "rms")),
    *(
        f"aten.native_{kind}_norm{way}"
        for kind in ("batch", "group", "layer")
        for way in ("", "_backward")
    ),
    "aten._weight_norm_interface",
    targets=TARGETS,
    priority=1,
)
def narrow_norm(site: Site, input: Tensor, *rest: Any) -> list[Tensor] | None:
    """The decompositions work in 16 bits, where squares overflow, and cannot mix dtypes."""
    wide = dtypes.widened(input.dtype)
    if all(tensor.dtype is wide for tensor in recipes.tensors_in([input, *rest])):
        return None
    made = site.again(*recipes.map_tensors(lambda tensor: tensor.to(wide), [input, *rest]))
    results = made if isinstance(made, (tuple, list)) else [made]
    return [result.to(meta.dtype) for result, meta in zip(results, site.results, strict=True)]


@rewrite("aten.native_batch_norm", targets=TARGETS)
def native_batch_norm_in_evaluation(site: Site, *operands: Any) -> _Tensors | None:
    """The decomposition saves statistics for each channel, where PyTorch's are empty."""
    input, *_, training, _momentum, _eps = operands
    if training:
        return None
    saved = aten.new_zeros(input, [0])
    with_cudnn: list[Any] = [*operands, False]
    return aten.batch_norm(*with_cudnn), saved, saved


@rewrite("aten.batch_norm", "aten.native_batch_norm", targets=TARGETS)
def batch_norm_of_dynamic_channels(site: Site, input: Tensor, *rest: Any) -> _Tensors | None:
    """The decomposition gives static weights the input's dynamic size, which does not convert."""
    weight, bias, mean, var, training, _, eps, *_ = rest
    if isinstance(input.shape[1], int):
        return None
    if training:
        result, mean, rstd = _standardized(input, all_but(1, input), eps)
    else:
        rstd = aten.rsqrt(var + eps)
        result = _channelwise(input - per_channel(mean, input), rstd)
    return (_channelwise(result, weight, bias), mean.flatten(), rstd.flatten())[: len(site.results)]


@rewrite("aten.instance_norm", targets=TARGETS)
def instance_norm(site: Site, input: Tensor, weight: _Optional, bias: _Optional, *rest: Any) -> Any:
    """The decomposition crashes without a weight, and ignores running statistics."""
    _, _, use_input_stats, _, eps, _ = rest
    if not use_input_stats:
        return aten.batch_norm(input, weight, bias, *rest)
    return _channelwise(_standardized(input, range(2, input.ndim), eps)[0], weight, bias)


def _grouped(input: Tensor, groups: int) -> tuple[Tensor, range]:
    """The input with a dim for the groups, and the dims that each group spans."""
    return input.unflatten(1, (groups, input.shape[1] // groups)), range(2, input.ndim + 1)


@rewrite("aten.group_norm", "aten.native_group_norm", targets=[TOSA])
def dynamic_group_norm(site: Site, input: Tensor, *rest: Any) -> Any:
    """The decomposition takes the variance in float64, which TOSA refuses with a dynamic batch."""
    if not input._meta.is_dynamic:
        return None
    if site.name == "aten.group_norm":
        groups, weight, bias, eps, _ = rest
    else:
        weight, bias, *_, groups, eps = rest
    result, mean, rstd = _standardized(*_grouped(input, groups), eps)
    results = _channelwise(result.flatten(1, 2), weight, bias), mean.flatten(1), rstd.flatten(1)
    return results[: len(site.results)]


@rewrite("aten.native_layer_norm", targets=TARGETS)
def layer_norm_of_nothing(site: Site, input: Tensor, shape: Any, *_: Any) -> _Tensors | None:
    """The mean of no elements is NaN in the decomposition, and 0 in PyTorch."""
    if not any(same(size, 0) for size in shape):
        return None
    mean = aten.new_zeros(input, site.results[1].shape)
    return input, mean, aten.full_like(mean, np.nan)


@rewrite("aten.rms_norm", targets=TARGETS)
def rms_norm_without_eps(site: Site, input: Tensor, shape: Any, weight: Any, eps: Any) -> Any:
    """The decomposition takes a missing eps as 0."""
    if eps is not None:
        return None
    return site.again(input, shape, weight, float(np.finfo(dtypes.to_numpy(input.dtype)).eps))


@rewrite("aten.rms_norm", targets=TARGETS)
def undecomposed_rms_norm(site: Site, input: Tensor, shape: Any, weight: Any, eps: Any) -> Any:
    """The decomposition leaves complex inputs, and normalized sizes that are dynamic."""
    dims = _trailing(input, len(shape))
    if not input.dtype.is_complex and all(isinstance(input.shape[dim], int) for dim in dims):
        return None
    result = input / aten.sqrt(_mean(input * input, dims) + eps)
    return result if weight is None else result * weight


@rewrite("aten._weight_norm_interface", targets=TARGETS)
def weight_norm(site: Site, v: Tensor, g: Tensor, dim: int) -> _Tensors:
    """The decomposition gives the norm the type of `v`."""
    dims = all_but(dim, v)
    norm = aten.sqrt(aten.sum.dim_IntList(v * v, dims, True)) if dims else aten.abs(v)
    return v * (g.reshape(norm.shape) / norm), norm.reshape(g.shape)


def _through_statistics(grad: Tensor, standard: Tensor, dims: Sequence[int]) -> Tensor:
    """The gradient of a standardized tensor, less what flows back through mean and variance."""
    return grad - _mean(grad, dims) - standard * _mean(grad * standard, dims)


@rewrite("aten.native_layer_norm_backward", targets=TARGETS)
def layer_norm_backward(site: Site, grad: Tensor, input: Tensor, *rest: Any) -> _Tensors:
    """No target has it."""
    shape, mean, rstd, weight, *_ = rest
    standard, outer = (input - mean) * rstd, range(input.ndim - len(shape))
    scaled = grad if weight is None else grad * weight
    by_input = _through_statistics(scaled, standard, _trailing(input, len(shape))) * rstd
    return by_input, _sum(grad * standard, outer), _sum(grad, outer)


@rewrite("aten.native_batch_norm_backward", targets=TARGETS)
def batch_norm_backward(site: Site, grad: Tensor, input: Tensor, *rest: Any) -> _Tensors:
    """No target has it."""
    weight, running_mean, running_var, mean, rstd, train, eps, _ = rest
    if not train:
        mean, rstd = running_mean, aten.rsqrt(running_var + eps)
    standard, dims = _channelwise(input - per_channel(mean, input), rstd), all_but(1, input)
    by_standard = _through_statistics(grad, standard, dims) if train else grad
    by_input = _channelwise(by_standard, rstd if weight is None else rstd * weight)
    return by_input, _sum(grad * standard, dims), _sum(grad, dims)


@rewrite("aten.native_group_norm_backward", targets=TARGETS)
def group_norm_backward(site: Site, grad: Tensor, input: Tensor, *rest: Any) -> _Tensors:
    """No target has it."""
    mean, rstd, weight, *_, groups, _mask = rest
    grouped, within = _grouped(input, groups)
    mean, rstd = (x[(..., *[None] * len(within))] for x in (mean, rstd))
    standard, dims = (grouped - mean) * rstd, all_but(1, input)
    scaled, _ = _grouped(_channelwise(grad, weight), groups)
    by_input = (_through_statistics(scaled, standard, within) * rstd).flatten(1, 2)
    return by_input, _sum(grad * standard.flatten(1, 2), dims), _sum(grad, dims)


@rewrite("aten.dropout", "aten.native_dropout", targets=TARGETS)
def certain_dropout(site: Site, input: Tensor, p: float, train: bool | None) -> Any:
    """The decomposition divides by 0 when all is dropped, and takes `train=None` as False."""
    if train is None:
        return site.again(input, p, True)
    if not (train and (same(p, 0) or same(p, 1))):
        return None
    result = input * aten.new_zeros(input, []) if p else input
    return [result, aten.full_like(input, not p, dtype=dtypes.bool)][: len(site.results)]


@rewrite("aten.native_dropout_backward", targets=TARGETS)
def dropout_backward(site: Site, grad: Tensor, mask: Tensor, scale: float) -> Tensor:
    """The decomposition needs a mask with the gradient's shape, and a floating point gradient."""
    return grad * mask * scale
