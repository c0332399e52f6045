"""The strides that PyTorch gives the results of ops that make new tensors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from pi._base import devices, errors
from pi._base.size import Shape
from pi._base.symbolic import IntLike, same, surely
from pi._infer.meta import TensorMeta, contiguous_strides, tensor

# Gives a new tensor its strides. It takes the tensor, as contiguous, and the op's tensor operands,
# and is asked only when one of those is not known to be contiguous.
Policy: TypeAlias = Callable[[TensorMeta, Sequence[TensorMeta]], TensorMeta]


def contiguous(result: TensorMeta, operands: Sequence[TensorMeta]) -> TensorMeta:
    """The result is contiguous, whatever the operands are."""
    return result


def like_operands(result: TensorMeta, operands: Sequence[TensorMeta]) -> TensorMeta:
    """The result's dims lie in memory in the order of the operands', as for an elementwise op."""
    strides = strides_in_order(result.shape, _memory_order(result.shape, operands))
    return tensor(result.shape, result.dtype, strides, any(meta.guessed for meta in operands))


def like_first(result: TensorMeta, operands: Sequence[TensorMeta]) -> TensorMeta:
    """The result is laid out as the first operand, whatever the others are."""
    return like_operands(result, operands[:1])


def keeps_channels_last(result: TensorMeta, operands: Sequence[TensorMeta]) -> TensorMeta:
    """The result is channels-last if the first operand is, and otherwise contiguous."""
    image, *others = operands
    order = _channels_last(image.rank)
    kept = not image.is_contiguous and order_of(image) == order
    # Filters that are channels-last make the result so, whatever the image is.
    has_odd_filters = any(x.guessed or not x.is_contiguous for x in others if x.rank > 1)
    if image.rank < 4 or result.rank != image.rank or (has_odd_filters and not kept):
        return guessed(result, operands)
    strides = strides_in_order(result.shape, order) if kept else None
    return tensor(result.shape, result.dtype, strides, image.guessed)


def keeps_channels_last_3d(result: TensorMeta, operands: Sequence[TensorMeta]) -> TensorMeta:
    """For an op on volumes, whose operand of rank 4 is no batch of images."""
    return (keeps_channels_last if result.rank == 5 else guessed)(result, operands)


def keeps_channels_last_2d(result: TensorMeta, operands: Sequence[TensorMeta]) -> TensorMeta:
    """For an op that keeps the format of images, but not always that of volumes."""
    return (keeps_channels_last if result.rank == 4 else guessed)(result, operands)


def guessed(result: TensorMeta, operands: Sequence[TensorMeta]) -> TensorMeta:
    """pi does not model the op's layout: it takes the result for contiguous, and notes a guess."""
    return tensor(result.shape, result.dtype, guessed=True)


def _magnitude(size: IntLike) -> int:
    """A number to compare sizes and strides by, in which each dynamic size counts as 1000."""
    if isinstance(size, int):
        return size
    return sum(abs(c) * 1000 ** len(monomial) for monomial, c in size._polynomial)


def strides_in_order(shape: Shape, order: Sequence[int]) -> list[IntLike]:
    """Dense strides, with `order` listing dims from the outermost to the innermost."""
    packed = contiguous_strides([shape[dim] for dim in order])
    return [packed[order.index(dim)] for dim in range(len(shape))]


def _steps(meta: TensorMeta, shape: Shape) -> dict[int, int]:
    """The stride of each dim of `shape` along which a tensor, broadcast to it, moves in memory."""
    dims = range(len(shape) - meta.rank, len(shape))
    return {
        dim: _magnitude(stride)
        for dim, size, stride in zip(dims, meta.shape, meta.strides, strict=True)
        if not same(stride, 0) and (same(shape[dim], 1) or not same(size, 1))
    }


def _memory_order(shape: Shape, operands: Sequence[TensorMeta]) -> list[int]:
    """The dims of `shape`, outermost first, in the order that the operands' strides suggest.

    Operands may contradict each other, or say nothing of a pair of dims, so no sort key exists.
    """
    tables = [_steps(meta, shape) for meta in operands if meta.rank <= len(shape)]

    def lies_outside(placed: int, new: int) -> bool | None:
        """What the first operand that tells two dims apart says. Size breaks a tie one way."""
        is_longer = _magnitude(shape[placed]) > _magnitude(shape[new])
        pairs = ((steps[placed], steps[new]) for steps in tables if {placed, new} <= steps.keys())
        return next((a >= b for a, b in pairs if a != b or is_longer), None)

    order: list[int] = []
    for new in reversed(range(len(shape))):
        # A new dim starts outermost. It belongs inside these, but may not pass a dim that is
        # known to lie inside it. They rotate through their places, and all other dims stay put.
        verdicts = [lies_outside(placed, new) for placed in order]
        outer = list(itertools.compress(order, verdicts[: [*verdicts, False].index(False)]))
        replacement = dict(zip([new, *outer], [*outer, new], strict=True))
        order = [replacement.get(dim, dim) for dim in [new, *order]]
    return order


def order_of(meta: TensorMeta) -> list[int]:
    """A tensor's dims, from the outermost in memory to the innermost."""
    return _memory_order(meta.shape, [meta])


def in_format(
    result: TensorMeta, memory_format: devices.memory_format | None, source: TensorMeta
) -> TensorMeta:
    """`result` in a memory format; None preserves that of `source`."""
    if memory_format in (None, devices.preserve_format):
        return like_operands(result, [source])
    if memory_format is devices.contiguous_format:
        return result.like()
    rank = 4 if memory_format is devices.channels_last else 5
    if result.rank != rank:
        raise errors.ShapeError(f"{memory_format} needs a tensor of rank {rank}, but got {result}")
    return tensor(result.shape, result.dtype, strides_in_order(result.shape, _channels_last(rank)))


def is_dense(meta: TensorMeta) -> bool:
    """Whether some order of the dims makes the tensor contiguous."""
    order = sorted(range(meta.rank), key=lambda dim: -_magnitude(meta.strides[dim]))
    return meta.is_contiguous or has_strides(meta, strides_in_order(meta.shape, order))


def is_expanded(meta: TensorMeta) -> bool:
    """Whether some dim repeats one element."""
    return not meta.is_contiguous and any(same(stride, 0) for _, stride in long_dims(meta))


def has_overlapping_windows(meta: TensorMeta) -> bool:
    """Whether a step along one dim lands on an element that another dim reaches too."""
    if meta.is_contiguous or is_expanded(meta):
        return False
    return any(
        same(stride, other) or (same(other % stride, 0) and surely(other < size * stride))
        for (size, stride), (_, other) in itertools.permutations(long_dims(meta), 2)
    )


def long_dims(meta: TensorMeta) -> list[tuple[IntLike, IntLike]]:
    """The size and stride of each dim whose stride matters."""
    return [dim for dim in zip(meta.shape, meta.strides, strict=True) if not same(dim[0], 1)]


def has_strides(meta: TensorMeta, wanted: Shape) -> bool:
    """Whether the strides that matter are these."""
    return all(
        same(size, 1) or same(stride, other)
        for size, stride, other in zip(meta.shape, meta.strides, wanted, strict=True)
    )


def _channels_last(rank: int) -> list[int]:
    return [0, *range(2, rank), 1]


def is_in_format(meta: TensorMeta, memory_format: devices.memory_format) -> bool:
    if memory_format in (devices.contiguous_format, devices.preserve_format):
        return meta.is_contiguous
    if meta.rank != (4 if memory_format is devices.channels_last else 5):
        return False
    return has_strides(meta, strides_in_order(meta.shape, _channels_last(meta.rank)))


def view_strides(meta: TensorMeta, shape: Shape) -> list[IntLike] | None:
    """The strides of `meta`'s elements seen in another shape, or None if that needs a copy."""
    if meta.is_contiguous:
        return list(contiguous_strides(shape))
    # Neighbouring dims that step evenly through memory form a run; a view regroups within runs.
    runs: list[list[IntLike]] = []
    for size, stride in reversed([*zip(meta.shape, meta.strides, strict=True)]):
        if runs and same(stride, math.prod(runs[-1])):
            runs[-1][0] *= size
        elif not same(size, 1):
            runs.append([size, stride])
    strides: list[IntLike] = []
    pending = list(shape)
    for count, stride in runs:
        taken: IntLike = 1
        while pending and (not same(taken, count) or same(pending[-1], 1)):
            strides.append(taken * stride)
            taken = taken * pending.pop()
        if not same(taken, count):
            return None
    return None if pending else strides[::-1]


def only_splits(meta: TensorMeta, shape: Shape) -> bool:
    """Whether a new shape merges no dims, and so is a view whatever the strides are."""
    # With a gap after each dim, no two dims can be merged.
    gapped = contiguous_strides([2 * size for size in meta.shape])
    return view_strides(meta.view(meta.shape, gapped), shape) is not None
