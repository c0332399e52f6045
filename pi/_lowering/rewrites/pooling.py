"""Pooling and unpooling."""

from __future__ import annotations

import math
from typing import Any

from pi._base import dtypes
from pi._base.size import Shape
from pi._base.symbolic import same
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.neural import taps
from pi._infer import windows
from pi._infer.windows import Window, dims_in_name
from pi._lowering.table import LINALG, TARGETS, TOSA, Site, rewrite


def _ops(pattern: str, ranks: tuple[int, ...] = (1, 2, 3)) -> list[str]:
    return [f"aten.{pattern.format(dims)}" for dims in ranks]


def _call(name: str, dims: int, *operands: Any) -> Any:
    return getattr(aten, name.format(dims))(*operands)


def _taps(sliding: list[Window], shape: Shape) -> list[taps.Taps]:
    return [*map(taps.sliding, sliding, shape[-len(sliding) :])]


def _lowers(site: Site, self: Tensor, sliding: list[Window]) -> bool:
    """Whether the target has pooling of this rank, for these sizes."""
    if not all(isinstance(number, int) for window in sliding for number in window):
        return False
    if site.target == LINALG:
        return True
    is_static = all(isinstance(size, int) for size in self.shape[2:])
    return is_static and not (site.target == TOSA and len(sliding) == 3)


@rewrite(*_ops("max_pool{}d"), *_ops("avg_pool{}d"), priority=1)
def abbreviated_pooling(site: Site, self: Tensor, *options: Any) -> Any:
    """The conversions refuse or crash without a batch dim, or a list entry for each dim."""
    dims = dims_in_name(site.name)
    if self.ndim == dims + 1:
        return site.again(self.unsqueeze(0)).squeeze(0)
    lists = [x or options[0] for x in options if isinstance(x, (tuple, list))]
    if all(len(x) == dims for x in options[: len(lists)]):
        return None
    return site.again(self, *(windows.per_dim(x, dims, "each list") for x in lists))


@rewrite(*_ops("max_pool{}d"))
def max_pool(site: Site, self: Tensor, *options: Any) -> Any:
    """Unsigned bytes compare as signed, 3D takes only floats, and only linalg takes any window."""
    sliding = windows.pooling(dims_in_name(site.name), *options)
    if self.dtype is dtypes.uint8:
        return site.again(self.int()).to(self.dtype)
    takes_dtype = self.dtype.is_floating_point or len(sliding) < 3
    takes_dilation = site.target != TOSA or all(window.dilation == 1 for window in sliding)
    if not (takes_dtype and takes_dilation and _lowers(site, self, sliding)):
        return taps.maximum(self, _taps(sliding, self.shape))[0]
    if site.target == LINALG or not sliding[0].ceil_mode:
        return None
    sizes = zip(sliding, self.shape[2:], strict=True)
    margins = [(w.padding, w.span(w.steps(n)) + w.padding - n) for w, n in sizes]
    padded = aten.constant_pad_nd(self, windows.pad_list(margins), taps.lowest(self.dtype))
    return site.again(padded, *options[:2], [0] * len(sliding), options[3], False)


@rewrite(*_ops("max_pool{}d_with_indices"))
def max_pool_indices(site: Site, self: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    """The index of a NaN is -1, and that of -inf may lie in the padding."""
    dims = dims_in_name(site.name)
    _, indices = taps.maximum(self, _taps(windows.pooling(dims, *options), self.shape))
    return _call("max_pool{}d", dims, self, *options), indices


def _zeros_by_channel(like: Tensor, shape: Shape, dims: int) -> Tensor:
    return like.new_zeros([*shape[:-dims], math.prod(shape[-dims:])])


@rewrite(*_ops("max_pool{}d_with_indices_backward", (2, 3)))
def max_pool_backward(site: Site, grad: Tensor, self: Tensor, *options: Any) -> Tensor:
    """In 3D it has no lowering."""
    dims, indices = dims_in_name(site.name), options[-1]
    zeros = _zeros_by_channel(grad, self.shape, dims)
    sums = zeros.scatter_add(-1, indices.flatten(-dims), grad.flatten(-dims))
    return sums.unflatten(self.ndim - dims, self.shape[-dims:])


@rewrite(*_ops("max_unpool{}d", (2, 3)))
def max_unpool(site: Site, self: Tensor, indices: Tensor, size: Shape, *_: Any) -> Tensor:
    """The conversion loses values unless the windows lay side by side, two apart."""
    dims = len(size)
    zeros = _zeros_by_channel(self, site.result.shape, dims)
    placed = zeros.scatter(-1, indices.flatten(-dims), self.flatten(-dims))
    return placed.unflatten(self.ndim - dims, size)


def _divisors(
    sliding: list[Window], shape: Shape, count_include_pad: bool, divisor: int | None = None
) -> Any:
    """What the sum of each window is divided by."""
    if divisor is not None:
        return divisor
    masks = []
    for window, size in zip(sliding, shape[-len(sliding) :], strict=True):
        margin = window.padding if count_include_pad else 0
        counted = taps.sliding(window._replace(padding=window.padding - margin), size + 2 * margin)
        masks.append(counted.inside[: window.steps(size)])
    return taps.counts(masks)


def _divided(sums: Tensor, divisors: Any) -> Tensor:
    return sums.div(divisors, rounding_mode=None if sums.dtype.is_floating_point else "trunc")


@rewrite(*_ops("avg_pool{}d"))
def avg_pool(
    site: Site, self: Tensor, kernel: Any, stride: Any, padding: Any, ceil: bool, *options: Any
) -> Any:
    """Narrow floats are summed as they are, and only linalg divides rightly at the edges."""
    if dtypes.widened(self.dtype) is not self.dtype:
        return site.again(self.float()).to(self.dtype)
    sliding = windows.pooling(dims_in_name(site.name), kernel, stride, padding, 1, ceil)
    is_plain = not ceil and all(x is None for x in options[1:]) and self.dtype.is_floating_point
    if _lowers(site, self, sliding) and (site.target == LINALG or is_plain):
        return None
    sums = taps.total(self, _taps(sliding, self.shape))
    return _divided(sums, _divisors(sliding, self.shape, *options))


@rewrite(*_ops("avg_pool{}d_backward", (2, 3)))
def avg_pool_backward(site: Site, grad: Tensor, self: Tensor, *options: Any) -> Tensor:
    """It has no lowering."""
    sliding = windows.pooling(dims_in_name(site.name), *options[:3], 1, options[3])
    shares = _divided(grad, _divisors(sliding, self.shape, *options[4:]))
    covering = map(taps.covering, sliding, self.shape[-len(sliding) :])
    return taps.total(shares, [*covering]).to(grad.dtype)


def _even_kernel(shape: Shape, outputs: Shape) -> list[Any] | None:
    """The size of adaptive windows, if that is static and they lie side by side."""
    pairs = [*zip(shape[-len(outputs) :], outputs, strict=True)]
    kernel = [size // count for size, count in pairs]
    is_even = all(same(size % count, 0) for size, count in pairs)
    return kernel if is_even and all(isinstance(size, int) for size in kernel) else None


def _adaptive_taps(shape: Shape, outputs: Shape) -> list[taps.Taps]:
    return [*map(taps.adaptive, shape[-len(outputs) :], outputs)]


@rewrite(*_ops("adaptive_avg_pool{}d"), *_ops("_adaptive_avg_pool{}d", (2, 3)), targets=TARGETS)
def adaptive_avg_pool(site: Site, self: Tensor, outputs: Shape) -> Any:
    """The decomposition takes all windows to be alike."""
    dims = len(outputs)
    if (kernel := _even_kernel(self.shape, outputs)) and not (site.target == TOSA and dims == 3):
        return _call("avg_pool{}d", dims, self, kernel, kernel)
    if all(same(size, 1) for size in outputs):
        return self.mean(list(range(-dims, 0)), keepdim=True)
    parts = _adaptive_taps(self.shape, outputs)
    return (taps.total(self, parts) / taps.counts([part.inside for part in parts])).to(self.dtype)


@rewrite(*_ops("_adaptive_avg_pool{}d_backward", (2, 3)))
def adaptive_avg_pool_backward(site: Site, grad: Tensor, self: Tensor) -> Tensor:
    """It has no lowering."""
    dims = dims_in_name(site.name)
    counts = taps.counts([part.inside for part in _adaptive_taps(self.shape, grad.shape[-dims:])])
    return taps.total(grad / counts, _adaptive_taps(grad.shape, self.shape[-dims:])).to(grad.dtype)


@rewrite(*_ops("adaptive_max_pool{}d"), targets=TARGETS)
def adaptive_max_pool(site: Site, self: Tensor, outputs: Shape) -> Any:
    """The decomposition takes all windows to be alike, and the conversion skips NaNs."""
    if kernel := _even_kernel(self.shape, outputs):
        return _call("max_pool{}d_with_indices", len(outputs), self, kernel, kernel)
    return taps.maximum(self, _adaptive_taps(self.shape, outputs))
