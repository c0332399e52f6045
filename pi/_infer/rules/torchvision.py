"""The dialect's ops from torchvision."""

from __future__ import annotations

from typing import Any

from pi._base import dtypes, errors
from pi._base.symbolic import bounds, unknown_int
from pi._infer import windows
from pi._infer.meta import TensorMeta, tensor
from pi._infer.registry import rule
from pi._infer.rules.convolution import convolution


@rule("torchvision.nms")
def nms(boxes: TensorMeta, scores: TensorMeta, *_: Any) -> TensorMeta:
    if scores.rank != 1:
        raise errors.ShapeError(f"scores must be 1D, but got {scores}")
    windows.check_shape("boxes", boxes, [scores.shape[0], 4])
    windows.check_floating(boxes)
    return tensor([unknown_int(0, bounds(scores.shape[0])[1])], dtypes.int64)


def _regions(input: TensorMeta, rois: TensorMeta, height: int, width: int) -> TensorMeta:
    if input.rank != 4 or rois.rank != 2 or rois.shape[1] != 5:
        raise errors.ShapeError(f"input {input} must be 4D, and rois {rois} have shape [K,5]")
    windows.check_floating(input)
    if rois.dtype is not input.dtype:
        raise errors.DTypeError(f"input {input} and rois {rois} must have the same dtype")
    return input.like([rois.shape[0], input.shape[1], height, width])


@rule("torchvision.roi_align")
def roi_align(input: TensorMeta, rois: TensorMeta, scale: float, *options: Any) -> TensorMeta:
    return _regions(input, rois, *options[:2])


@rule("torchvision.roi_pool")
def roi_pool(
    input: TensorMeta, rois: TensorMeta, scale: float, *options: Any
) -> tuple[TensorMeta, TensorMeta]:
    result = _regions(input, rois, *options[:2])
    return result, result.like(dtype=dtypes.int32)


@rule("torchvision.deform_conv2d")
def deform_conv2d(
    input: TensorMeta,
    weight: TensorMeta,
    offset: TensorMeta,
    mask: TensorMeta,
    bias: TensorMeta,
    *options: Any,
) -> TensorMeta:
    stride, padding, dilation = options[0:2], options[2:4], options[4:6]
    groups, offset_groups, use_mask = options[6:9]
    result = convolution(input, weight, bias, stride, padding, dilation, False, (), groups)
    windows.check_floating(input)
    if input.rank != 4 or offset_groups < 1 or input.shape[1] % offset_groups != 0:
        raise errors.ShapeError(f"input {input} must be 4D, in {offset_groups} offset groups")
    batch, _, height, width = result.shape
    taps = offset_groups * weight.shape[2] * weight.shape[3]
    windows.check_shape("offset", offset, [batch, 2 * taps, height, width])
    if use_mask:
        windows.check_shape("mask", mask, [batch, taps, height, width])
    return result
