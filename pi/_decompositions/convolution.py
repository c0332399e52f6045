"""Convolutions, and their parts `im2col` and `col2im`."""

from __future__ import annotations

from pi._base.size import Shape
from pi._base.symbolic import IntLike, same, sym_max
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._decompositions.table import Site, decomposition
from pi._functions import taps
from pi._infer import windows
from pi._infer.windows import Sizes, Window, pad_list


def convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    sliding: list[Window],
    groups: int,
    output_padding: Shape | None = None,
) -> Tensor:
    """Emits `aten.convolution`, transposed if it has an `output_padding`."""
    _, stride, padding, dilation, _ = zip(*sliding, strict=True)
    transposed = output_padding is not None
    extras = windows.per_dim(
        0 if output_padding is None else output_padding, len(sliding), "output_padding"
    )
    return aten.convolution(
        input, weight, bias, stride, padding, dilation, transposed, extras, groups
    )


def sliding_windows(weight: Tensor, stride: Sizes, padding: Sizes, dilation: Sizes) -> list[Window]:
    return windows.sliding(weight.ndim - 2, weight.shape[2:], stride, padding, dilation)


def is_abbreviated(site: Site, input: Tensor, weight: Tensor) -> bool:
    """Whether a convolution lacks its batch dim, or a list entry for each dim."""
    lists = [site.call.argument(name) for name in ("stride", "padding", "dilation")]
    if (extras := _output_padding(site)) is not None:
        lists.append(extras)
    is_spelt_out = all(not isinstance(x, str) and len(x) == weight.ndim - 2 for x in lists)
    return input.ndim != weight.ndim or not is_spelt_out


def _output_padding(site: Site) -> Shape | None:
    """None, unless the convolution is transposed."""
    return site.call.argument("output_padding") if site.call.argument("transposed", True) else None


@decomposition(
    *"""aten.convolution aten.conv1d aten.conv1d.padding aten.conv2d aten.conv2d.padding aten.conv3d
    aten.conv3d.padding aten.conv_transpose1d aten.conv_transpose2d.input
    aten.conv_transpose3d.input aten._convolution aten._convolution.deprecated""".split()
)
def general_convolution(site: Site, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Any convolution, as an `aten.convolution` that is not abbreviated."""
    stride, padding, dilation = map(site.call.argument, ("stride", "padding", "dilation"))
    is_batched, dims = input.ndim == weight.ndim, weight.ndim - 2
    input = input if is_batched else input.unsqueeze(0)
    if padding == "same":
        pairs = windows.same_padding(weight.shape[2:], windows.per_dim(dilation, dims, "dilation"))
        padding = [before for before, _ in pairs]
        if not all(same(*pair) for pair in pairs):
            input, padding = aten.constant_pad_nd(input, pad_list(pairs)), 0
    sliding = sliding_windows(weight, stride, 0 if padding == "valid" else padding, dilation)
    groups = site.call.argument("groups")
    result = convolve(input, weight, bias, sliding, groups, _output_padding(site))
    return result if is_batched else result.squeeze(0)


def _swap_channels(weight: Tensor, groups: IntLike) -> Tensor:
    """Exchanges the first two dims within each group."""
    if same(groups, 1):
        return weight.transpose(0, 1)
    return weight.unflatten(0, (groups, weight.shape[0] // groups)).transpose(1, 2).flatten(0, 1)


def transposed_as_forward(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    sliding: list[Window],
    extras: Shape,
    groups: int,
) -> Tensor:
    """A transposed convolution is a plain one, of the input spread out and the kernel flipped."""
    margins = []
    for dim, (window, extra) in enumerate(zip(sliding, extras, strict=True), 2):
        if window.stride > 1:  # Zeros follow each element.
            gaps = [0, 0] * (input.ndim - dim - 1) + [0, window.stride - 1]
            input = aten.constant_pad_nd(input.unsqueeze(dim + 1), gaps).flatten(dim, dim + 1)
        margin = window.extent - 1 - window.padding
        margins.append((margin, margin + extra - (window.stride - 1)))
    flipped = _swap_channels(weight, groups).flip(list(range(2, weight.ndim)))
    dense = [window._replace(stride=1, padding=0) for window in sliding]
    return convolve(_pad_then_crop(input, margins), flipped, bias, dense, groups)


def _pad_then_crop(input: Tensor, margins: list[tuple[IntLike, IntLike]]) -> Tensor:
    """Unlike `pad`, this may crop from one side what it adds on the other."""
    amounts = pad_list(margins)
    padded = aten.constant_pad_nd(input, [sym_max(x, 0) for x in amounts])
    return aten.constant_pad_nd(padded, [-sym_max(-x, 0) for x in amounts])


def _weight_gradient(image: Tensor, grad: Tensor, sliding: list[Window], groups: int) -> Tensor:
    """Correlates the image with the gradient, with their batches as the channels."""
    swapped = [w._replace(stride=w.dilation, dilation=w.stride) for w in sliding]
    batches = _swap_channels(image.transpose(0, 1), groups).transpose(0, 1)
    result = convolve(batches, grad.transpose(0, 1), None, swapped, groups).transpose(0, 1)
    return result[(..., *(slice(window.kernel) for window in sliding))]


@decomposition("aten.convolution_backward")
def convolution_backward(
    site: Site,
    grad: Tensor,
    input: Tensor,
    weight: Tensor,
    *,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    transposed: bool,
    groups: int,
) -> tuple[Tensor, ...]:
    sliding, sizes = sliding_windows(weight, stride, padding, dilation), input.shape[2:]
    if input._meta.is_empty:
        of_input, of_weight = aten.zeros_like(input), aten.zeros_like(weight)
    elif transposed:
        of_input = convolve(grad, weight.conj(), None, sliding, groups)[(..., *map(slice, sizes))]
        of_weight = _weight_gradient(grad, input.conj(), sliding, groups)
    else:
        unread = [n - w.span(w.steps(n)) for w, n in zip(sliding, sizes, strict=True)]
        of_input = convolve(grad, weight.conj(), None, sliding, groups, unread)
        of_weight = _weight_gradient(input.conj(), grad, sliding, groups)
    return of_input, of_weight, grad.sum([0, *range(2, grad.ndim)], dtype=grad.dtype)


@decomposition("aten.conv_tbc")
def conv_tbc(site: Site, self: Tensor, weight: Tensor, bias: Tensor, pad: int) -> Tensor:
    result = aten.conv1d(self.permute(1, 2, 0), weight.permute(2, 1, 0), bias, 1, pad)
    return result.permute(2, 0, 1)


@decomposition("aten.conv_tbc_backward")
def conv_tbc_backward(
    site: Site, grad: Tensor, input: Tensor, weight: Tensor, bias: Tensor, pad: int
) -> tuple[Tensor, ...]:
    tensors = grad.permute(1, 2, 0), input.permute(1, 2, 0), weight.permute(2, 1, 0)
    of_input, of_weight, of_bias = aten.convolution_backward(
        *tensors, None, [1], [pad], [1], False, [0], 1, [True] * 3
    )
    return of_input.permute(2, 0, 1), of_weight.permute(2, 1, 0), of_bias


@decomposition("aten.im2col")
def im2col(
    site: Site, self: Tensor, kernel: Shape, dilation: Shape, padding: Shape, stride: Shape
) -> Tensor:
    sliding = windows.sliding(2, kernel, stride, padding, dilation)
    patches = taps.gather(self, [*map(taps.sliding, sliding, self.shape[-2:])])
    return patches.flatten(-4, -3).flatten(-2).transpose(-1, -2).flatten(-3, -2)


@decomposition("aten.col2im")
def col2im(
    site: Site,
    self: Tensor,
    size: Shape,
    kernel: Shape,
    dilation: Shape,
    padding: Shape,
    stride: Shape,
) -> Tensor:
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
