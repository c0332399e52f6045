"""Table look-ups."""

from __future__ import annotations

from typing import Any

from pi._base import dtypes, errors
from pi._base.symbolic import IntLike, same, unknown_int
from pi._infer.meta import TensorMeta, tensor
from pi._infer.registry import rule
from pi._infer.rules.indexing import require_positions

SUM, MEAN, MAX = range(3)
_SUMMED_IN_ONE_PASS = (dtypes.float32, dtypes.float16, dtypes.bfloat16)


@rule("aten.embedding")
def embedding(weight: TensorMeta, indices: TensorMeta, *_: Any) -> TensorMeta:
    if weight.rank != 2:
        raise errors.ShapeError(f"the weight must have 2 dims, but is {weight}")
    require_positions(indices)
    if same(weight.shape[0], 0) and indices.numel != 0:
        raise errors.IndexError(f"an index is out of range: the weight {weight} has no rows")
    return weight.like([*indices.shape, weight.shape[1]])


@rule("aten.embedding_dense_backward")
def embedding_dense_backward(
    grad: TensorMeta, indices: TensorMeta, num_weights: IntLike, *_: Any
) -> TensorMeta:
    require_positions(indices)
    if not grad.rank or grad.numel != indices.numel * grad.shape[-1]:
        raise errors.ShapeError(f"the gradient {grad} must have one row for each of {indices}")
    return grad.like([num_weights, grad.shape[-1]])


@rule("aten.embedding_bag.padding_idx")
def embedding_bag(
    weight: TensorMeta,
    indices: TensorMeta,
    offsets: TensorMeta,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    factors: TensorMeta | None,
    include_last_offset: bool,
    padding_idx: int | None,
) -> tuple[TensorMeta, ...]:
    embedding(weight, indices)
    require_positions(offsets)
    if indices.rank != 1 or offsets.rank != 1:
        raise errors.ShapeError(f"indices {indices} and offsets {offsets} must be vectors")
    if not weight.dtype.is_floating_point:
        raise errors.DTypeError(f"the weight must be floating point, but is {weight}")
    if mode not in (SUM, MEAN, MAX):
        raise errors.RuntimeError(f"mode must be 0 (sum), 1 (mean) or 2 (max), not {mode}")
    rows, width = weight.shape
    if padding_idx is not None and (padding_idx < -rows or padding_idx >= rows):
        raise errors.ShapeError(f"padding_idx {padding_idx} is not among the rows of {weight}")
    if factors is not None:
        if mode != SUM:
            raise errors.RuntimeError("only mode 0 (sum) takes per_sample_weights")
        if factors.dtype is not weight.dtype:
            raise errors.DTypeError(f"per_sample_weights {factors} must have {weight}'s dtype")
        if factors.rank != 1 or factors.numel != indices.numel:
            raise errors.ShapeError(f"per_sample_weights {factors} must be shaped as {indices}")
    if include_last_offset and offsets.numel < 1:
        raise errors.ShapeError("include_last_offset needs at least one offset")
    bags, kind = offsets.numel - include_last_offset, dtypes.promote(indices.dtype, offsets.dtype)
    # PyTorch does not say which bag each index is in where its kernel has no need to know.
    untold = mode == SUM and padding_idx is None and weight.dtype in _SUMMED_IN_ONE_PASS
    return (
        weight.like([bags, width]),
        tensor([0] if untold else indices.shape, kind),
        tensor([bags], kind),
        tensor([bags, width] if mode == MAX else [bags], kind),
    )


@rule("aten._embedding_bag")
def embedding_bag_with_a_row(*operands: Any) -> tuple[TensorMeta, ...]:
    *others, row = operands
    others.append(None if row < 0 else row)
    return embedding_bag(*others)


@rule("aten.one_hot")
def one_hot(self: TensorMeta, num_classes: IntLike) -> TensorMeta:
    if self.dtype is not dtypes.int64:
        raise errors.DTypeError(f"the classes must be int64, but are {self}")
    if same(num_classes, -1) and not same(self.numel, 0):
        num_classes = unknown_int(1)
    if num_classes < 1:
        raise errors.ShapeError(f"num_classes must be positive for {self}, but is {num_classes}")
    return self.like([*self.shape, num_classes])
