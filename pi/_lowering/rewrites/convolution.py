"""Convolutions, and their parts `im2col` and `col2im`."""

from __future__ import annotations

import functools
import operator
from typing import Any

from pi._base import dtypes
from pi._base.symbolic import same, surely, sym_max
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.neural import taps
from pi._infer import windows
from pi._infer.windows import Window, pad_list
from pi._lowering.table import LINALG, TARGETS, TOSA, Site, rewrite

_GENERAL = "aten.convolution"
_SPECIAL = (
    *(f"aten.conv{dims}d{overload}" for dims in (1, 2, 3) for overload in ("", ".padding")),
    "aten.conv_transpose1d",
    "aten.conv_transpose2d.input",
    "aten.conv_transpose3d.input",
    "aten._convolution",
    "aten._convolution.deprecated",
)
# TOSA takes a grouped convolution as one convolution for each group, up to this many.
_MOST_TOSA_GROUPS = 31


def _convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    sliding: list[Window],
    groups: int,
    output_padding: Any = None,
) -> Tensor:
    """Emits `aten.convolution`, transposed if it has an `output_padding`."""
    _, stride, padding, dilation, _ = zip(*sliding, strict=True)
    transposed = output_padding is not None
    extras = windows.per_dim(output_padding if transposed else 0, len(sliding), "output_padding")
    return aten.convolution(
        input, weight, bias, stride, padding, dilation, transposed, extras, groups
    )


def _sliding(weight: Tensor, stride: Any, padding: Any, dilation: Any) -> list[Window]:
    return windows.sliding(weight.ndim - 2, weight.shape[2:], stride, padding, dilation)


def _add_bias(result: Tensor, bias: Tensor | None) -> Tensor:
    return result if bias is None else result + bias[(..., *[None] * (result.ndim - 2))]


@rewrite(_GENERAL, *_SPECIAL, targets=TARGETS, priority=2)
def abbreviated_convolution(
    site: Site, input: Tensor, weight: Tensor, bias: Tensor | None, *options: Any
) -> Tensor | None:
    """Passes crash without a batch dim or a list entry per dim, and misplace "same" padding."""
    names = [parameter.name for parameter in site.call.schema.parameters[3:]]
    given = dict(zip(names, options, strict=False))
    stride, padding, dilation = given["stride"], given["padding"], given["dilation"]
    extras = given.get("output_padding") if given.get("transposed", True) else None
    lists = [stride, padding, dilation, stride if extras is None else extras]
    is_batched, dims = input.ndim == weight.ndim, weight.ndim - 2
    if is_batched and all(not isinstance(x, str) and len(x) == dims for x in lists):
        return None
    input = input if is_batched else input.unsqueeze(0)
    if padding == "same":
        pairs = windows.same_padding(weight.shape[2:], windows.per_dim(dilation, dims, "dilation"))
        padding = [before for before, _ in pairs]
        if not all(same(*pair) for pair in pairs):
            input, padding = aten.constant_pad_nd(input, pad_list(pairs)), 0
    sliding = _sliding(weight, stride, 0 if padding == "valid" else padding, dilation)
    result = _convolve(input, weight, bias, sliding, given["groups"], extras)
    return result if is_batched else result.squeeze(0)


@rewrite(_GENERAL, priority=1)
def complex_convolution(
    site: Site, input: Tensor, weight: Tensor, bias: Tensor | None, *_: Any
) -> Tensor | None:
    """No target convolves complex numbers."""
    if not input.dtype.is_complex:
        return None
    (a, b), (c, d) = ((aten.real(x), aten.imag(x)) for x in (input, weight))
    real = site.again(a, c, None) - site.again(b, d, None)
    imaginary = site.again(a, d, None) + site.again(b, c, None)
    return _add_bias(aten.complex(real, imaginary), bias)


@rewrite(_GENERAL, targets=[LINALG], priority=1)
def narrow_integer_convolution(
    site: Site, input: Tensor, weight: Tensor, bias: Tensor | None, *_: Any
) -> Tensor | None:
    """Plain bytes are taken for quantized ones."""
    if input.dtype not in (dtypes.uint8, dtypes.int8, dtypes.int16):
        return None
    wide = [x if x is None else x.long() for x in (input, weight, bias)]
    return site.again(*wide).to(input.dtype)  # type: ignore[no-any-return]


@rewrite(_GENERAL, targets=[LINALG], priority=1)
def bias_of_dynamic_size(
    site: Site, input: Tensor, weight: Tensor, bias: Tensor | None, *_: Any
) -> Tensor | None:
    """The bias is refused where only it, or only the result, has a static number of channels."""
    if bias is None or all(isinstance(size, int) for size in (*weight.shape[:2], *bias.shape)):
        return None
    return _add_bias(site.again(input, weight, None), bias)


def _swap_channels(weight: Tensor, groups: int) -> Tensor:
    """Exchanges the first two dims within each group."""
    if groups == 1:
        return weight.transpose(0, 1)
    return weight.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)


@rewrite(_GENERAL)
def transposed_convolution(
    site: Site, input: Tensor, weight: Tensor, bias: Tensor | None, *options: Any
) -> Tensor | None:
    """Wide padding is miscompiled; linalg refuses the depthwise case, and the rest most others."""
    stride, padding, dilation, transposed, extras, groups = options
    if not transposed:
        return None
    sliding = _sliding(weight, stride, padding, dilation)
    if site.target == LINALG:
        converts = groups == 1 or not same(weight.shape[1], 1)
    else:
        is_static = not (input._meta.is_dynamic or weight._meta.is_dynamic)
        converts = is_static and groups == 1 and max(dilation) == 1 and input.ndim == 4
        converts = converts and (site.target == TOSA or not any(extras))
    if converts and all(surely(window.padding < window.extent) for window in sliding):
        return None
    margins = []
    for dim, (window, extra) in enumerate(zip(sliding, extras, strict=True), 2):
        if window.stride > 1:  # Zeros follow each element.
            gaps = [0, 0] * (input.ndim - dim - 1) + [0, window.stride - 1]
            input = aten.constant_pad_nd(input.unsqueeze(dim + 1), gaps).flatten(dim, dim + 1)
        margin = window.extent - 1 - window.padding
        margins.append((margin, margin + extra - (window.stride - 1)))
    flipped = _swap_channels(weight, groups).flip(list(range(2, weight.ndim)))
    dense = [window._replace(stride=1, padding=0) for window in sliding]
    return _convolve(_pad_then_crop(input, margins), flipped, bias, dense, groups)


def _pad_then_crop(input: Tensor, margins: list[tuple[Any, Any]]) -> Tensor:
    """Unlike `pad`, this may crop from one side what it adds on the other."""
    amounts = pad_list(margins)
    padded = aten.constant_pad_nd(input, [sym_max(x, 0) for x in amounts])
    return aten.constant_pad_nd(padded, [-sym_max(-x, 0) for x in amounts])


@rewrite(_GENERAL, targets=[LINALG, TOSA])
def grouped_3d_convolution(
    site: Site, input: Tensor, weight: Tensor, bias: Tensor | None, *options: Any
) -> Tensor | None:
    """In 3D, linalg refuses depthwise or integer groups, and TOSA any groups."""
    stride, padding, dilation, transposed, _, groups = options
    if input.ndim != 5 or groups == 1:
        return None
    is_depthwise = same(input.shape[1], groups) and same(weight.shape[0], groups)
    if site.target == LINALG and input.dtype.is_floating_point and not is_depthwise:
        return None
    if transposed or not isinstance(weight.shape[2], int):
        biases = [None] * groups if bias is None else bias.unflatten(0, (groups, -1)).unbind(0)
        inputs = input.unflatten(1, (groups, -1)).unbind(1)
        parts = zip(inputs, weight.unflatten(0, (groups, -1)).unbind(0), biases, strict=True)
        return aten.cat([site.again(*part, *options[:-1], 1) for part in parts], 1)

    # Each layer of the kernel is a 2D convolution of a batch of the input's layers.
    deep, *flat = _sliding(weight, stride, padding, dilation)
    wide, depth = dtypes.widened(input.dtype), site.result.shape[2]
    layers = aten.constant_pad_nd(input, [0] * 4 + [deep.padding] * 2).transpose(1, 2).to(wide)
    terms = []
    for at, kernel in enumerate(weight.to(wide).unbind(2)):
        start = at * deep.dilation
        batch = layers[:, start : start + (depth - 1) * deep.stride + 1 : deep.stride].flatten(0, 1)
        terms.append(_convolve(batch, kernel, None, flat, groups))
    total = functools.reduce(operator.add, terms).unflatten(0, (input.shape[0], depth))
    return _add_bias(total.transpose(1, 2), bias).to(input.dtype)


@rewrite(_GENERAL, targets=[TOSA])
def many_groups(
    site: Site, input: Tensor, weight: Tensor, bias: Tensor | None, *options: Any
) -> Tensor | None:
    """TOSA refuses as many groups as ResNeXt has."""
    groups = options[-1]
    if groups <= _MOST_TOSA_GROUPS or same(weight.shape[1], 1):
        return None
    channels, features, parts = weight.shape[1], weight.shape[0] // groups, []
    for first in range(0, groups, _MOST_TOSA_GROUPS):
        count = min(_MOST_TOSA_GROUPS, groups - first)
        rows = slice(first * features, (first + count) * features)
        some = input.narrow(1, first * channels, count * channels)
        biases = None if bias is None else bias[rows]
        parts.append(site.again(some, weight[rows], biases, *options[:-1], count))
    return aten.cat(parts, 1)


def _weight_gradient(image: Tensor, grad: Tensor, sliding: list[Window], groups: int) -> Tensor:
    """Correlates the image with the gradient, with their batches as the channels."""
    swapped = [w._replace(stride=w.dilation, dilation=w.stride) for w in sliding]
    batches = _swap_channels(image.transpose(0, 1), groups).transpose(0, 1)
    result = _convolve(batches, grad.transpose(0, 1), None, swapped, groups).transpose(0, 1)
    return result[(..., *(slice(window.kernel) for window in sliding))]


@rewrite("aten.convolution_backward", targets=TARGETS)
def convolution_backward(
    site: Site, grad: Tensor, input: Tensor, weight: Tensor, bias_sizes: Any, *options: Any
) -> tuple[Tensor, ...]:
    """Only some ranks, strides and masks lower, and none of them if transposed."""
    stride, padding, dilation, transposed, _, groups, _ = options
    sliding, sizes = _sliding(weight, stride, padding, dilation), input.shape[2:]
    if transposed:
        of_input = _convolve(grad, weight.conj(), None, sliding, groups)[(..., *map(slice, sizes))]
        of_weight = _weight_gradient(grad, input.conj(), sliding, groups)
    else:
        unread = [n - w.span(w.steps(n)) for w, n in zip(sliding, sizes, strict=True)]
        of_input = _convolve(grad, weight.conj(), None, sliding, groups, unread)
        of_weight = _weight_gradient(input.conj(), grad, sliding, groups)
    return of_input, of_weight, grad.sum([0, *range(2, grad.ndim)], dtype=grad.dtype)


@rewrite("aten.conv_tbc", targets=TARGETS)
def conv_tbc(site: Site, self: Tensor, weight: Tensor, bias: Tensor, pad: int) -> Tensor:
    """The decomposition puts the result's dims in the wrong order."""
    return aten.conv1d(self.permute(1, 2, 0), weight.permute(2, 1, 0), bias, 1, pad).permute(
        2, 0, 1
    )


@rewrite("aten.conv_tbc_backward", targets=TARGETS)
def conv_tbc_backward(
    site: Site, grad: Tensor, input: Tensor, weight: Tensor, bias: Tensor, pad: int
) -> tuple[Tensor, ...]:
    """It has no lowering."""
    tensors = grad.permute(1, 2, 0), input.permute(1, 2, 0), weight.permute(2, 1, 0)
    options: tuple[Any, ...] = [1], [pad], [1], False, [0], 1, [True] * 3
    of_input, of_weight, of_bias = aten.convolution_backward(*tensors, None, *options)
    return of_input.permute(2, 0, 1), of_weight.permute(2, 1, 0), of_bias


@rewrite("aten.im2col")
def im2col(
    site: Site, self: Tensor, kernel: Any, dilation: Any, padding: Any, stride: Any
) -> Tensor:
    """It has no lowering."""
    sliding = windows.sliding(2, kernel, stride, padding, dilation)
    patches = taps.gather(self, [*map(taps.sliding, sliding, self.shape[-2:])])
    return patches.flatten(-4, -3).flatten(-2).transpose(-1, -2).flatten(-3, -2)


@rewrite("aten.col2im")
def col2im(
    site: Site, self: Tensor, size: Any, kernel: Any, dilation: Any, padding: Any, stride: Any
) -> Tensor:
    """Only linalg lowers it, and only for a batch of static size."""
    sliding = windows.sliding(2, kernel, stride, padding, dilation)
    *_, channels, height, width = site.result.shape
    kernel, blocks = [w.kernel for w in sliding], [*map(Window.steps, sliding, (height, width))]
    # As an image whose rows run over the kernel's rows and then the blocks'; likewise its columns.
    split = self.unflatten(self.ndim - 1, blocks).unflatten(self.ndim - 2, (channels, *kernel))
    image = split.transpose(-3, -2).flatten(-4, -3).flatten(-2)
    parts = [
        taps.Taps(index + aten.arange(length) * count, inside)
        for (index, inside), length, count in zip(
            map(taps.covering, sliding, (height, width)), kernel, blocks, strict=True
        )
    ]
    return taps.total(image, parts).to(self.dtype)
