"""Losses. The library has rules for few of them, and those check nothing."""

from __future__ import annotations

from typing import Any

from pi._base import dtypes, errors
from pi._base.size import Shape, shape_text, wrap_dim
from pi._infer.meta import TensorMeta, tensor
from pi._infer.prelude import broadcast
from pi._infer.registry import rule
from pi._infer.rules.reductions import require_floating

# The codes of the `reduction` operand.
NONE, MEAN, SUM = range(3)


def _loss(shape: Shape, dtype: dtypes.dtype, reduction: int) -> TensorMeta:
    if reduction not in (NONE, MEAN, SUM):
        raise errors.ValueError(f"reduction must be 0 (none), 1 (mean) or 2 (sum), not {reduction}")
    return tensor(shape if reduction == NONE else (), dtype)


def _combined(*operands: TensorMeta) -> TensorMeta:
    dtype = dtypes.result_type((x.rank, x.dtype) for x in operands)
    return tensor(broadcast(*(x.shape for x in operands)), dtype)


def _require_shape(name: str, operand: TensorMeta, shape: Shape, of: TensorMeta) -> None:
    if operand.shape != tuple(shape):
        raise errors.ShapeError(
            f"{name} {operand} must have the shape {shape_text(shape)}, to go with input {of}"
        )


def _require_dtype(name: str, operand: TensorMeta | None, of: TensorMeta) -> None:
    if operand is not None and operand.dtype is not of.dtype:
        raise errors.DTypeError(f"{name} {operand} must have the dtype of input {of}")


def _require_expandable(name: str, operand: TensorMeta | None, to: TensorMeta) -> None:
    if operand is not None and tuple(broadcast(to.shape, operand.shape)) != to.shape:
        raise errors.ShapeError(f"{name} {operand} does not broadcast to the shape of {to}")


@rule("aten.mse_loss", "aten.kl_div")
def mse_loss(self: TensorMeta, target: TensorMeta, reduction: int, *_: Any) -> TensorMeta:
    each = _combined(self, target)
    require_floating(each)
    return _loss(each.shape, each.dtype, reduction)


@rule("aten.mse_loss_backward")
def mse_loss_backward(grad: TensorMeta, self: TensorMeta, target: TensorMeta, _: int) -> TensorMeta:
    return mse_loss(_combined(grad, self), target, NONE)


@rule("aten.l1_loss")
def l1_loss(self: TensorMeta, target: TensorMeta, reduction: int) -> TensorMeta:
    each = _combined(self, target)
    if reduction == MEAN or dtypes.bool in (self.dtype, target.dtype):
        require_floating(self if self.dtype is dtypes.bool else each, or_complex=True)
    is_count = reduction == SUM and each.dtype._category == dtypes.INTEGER
    return _loss(each.shape, dtypes.int64 if is_count else each.dtype.to_real(), reduction)


@rule("aten.poisson_nll_loss")
def poisson_nll_loss(input: TensorMeta, target: TensorMeta, *options: Any) -> TensorMeta:
    each = _combined(input, target)
    return _loss(each.shape, dtypes.floating(each.dtype), options[-1])


@rule("aten.binary_cross_entropy")
def binary_cross_entropy(
    self: TensorMeta, target: TensorMeta, weight: TensorMeta | None, reduction: int
) -> TensorMeta:
    require_floating(self)
    _require_shape("target", target, self.shape, self)
    _require_dtype("target", target, self)
    _require_expandable("weight", weight, self)
    return _loss(self.shape, self.dtype, reduction)


@rule("aten.binary_cross_entropy_backward")
def binary_cross_entropy_backward(
    grad: TensorMeta, self: TensorMeta, target: TensorMeta, weight: TensorMeta | None, _: int
) -> TensorMeta:
    _require_expandable("grad_output", grad, self)
    return binary_cross_entropy(self, target, weight, NONE)


@rule("aten.binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(
    self: TensorMeta, target: TensorMeta, weight: Any, pos_weight: Any, reduction: int
) -> TensorMeta:
    require_floating(self)
    require_floating(target)
    for name, operand in (("input", self), ("weight", weight), ("pos_weight", pos_weight)):
        _require_expandable(name, operand, target)
    return _loss(target.shape, target.dtype, reduction)


def _require_classes(self: TensorMeta, weight: TensorMeta | None) -> None:
    require_floating(self)
    if not self.rank:
        raise errors.IndexError(f"input {self} has no dim of classes")
    if weight is not None:
        _require_shape("weight", weight, [self.shape[self.rank > 1]], self)


def _require_one_batch(self: TensorMeta, target: TensorMeta) -> None:
    if self.rank > 1 and (target.shape[0] if target.rank else 0) != self.shape[0]:
        raise errors.ValueError(f"input {self} and target {target} differ in their batch size")


def _class_loss(self: TensorMeta, target: TensorMeta, weight: Any, reduction: int) -> TensorMeta:
    _require_classes(self, weight)
    _require_dtype("weight", weight, self)
    if target.dtype not in (dtypes.int64, dtypes.uint8):
        raise errors.DTypeError(f"target {target} must hold class indices of type int64")
    if self.rank == 1 and target.rank == 1 and target.shape[0] == 1:
        return _loss((), self.dtype, reduction)
    _require_one_batch(self, target)
    shape = self.shape[:1] + self.shape[2:] if self.rank > 1 else ()
    _require_shape("target", target, shape, self)
    return _loss(shape, self.dtype, reduction)


def _register_nll_loss(name: str, *ranks: int) -> None:
    @rule(f"aten.{name}_forward")
    def forward(self: TensorMeta, target: TensorMeta, weight: Any, reduction: int, _: Any) -> Any:
        if self.rank not in ranks:
            counts = " or ".join(map(str, ranks))
            raise errors.ShapeError(f"input must have {counts} dims, but is {self}")
        return _class_loss(self, target, weight, reduction), self.like(())

    @rule(f"aten.{name}_backward")
    def backward(grad: TensorMeta, self: TensorMeta, target: TensorMeta, *rest: Any) -> TensorMeta:
        *options, total_weight = rest
        if self.rank == target.rank == 1 and target.numel > 0:  # PyTorch reads only the first.
            target = target.like(())
        output, _ = forward(self, target, *options)
        if output.rank:
            _require_shape("grad_output", grad, output.shape, self)
        elif grad.numel != 1:
            raise errors.ShapeError(f"grad_output must have one element, but is {grad}")
        if total_weight.numel != 1:
            raise errors.ShapeError(f"total_weight must have one element, but is {total_weight}")
        return self.like()


_register_nll_loss("nll_loss", 1, 2)
_register_nll_loss("nll_loss2d", 4)


@rule("aten.cross_entropy_loss")
def cross_entropy_loss(
    self: TensorMeta,
    target: TensorMeta,
    weight: TensorMeta | None,
    reduction: int,
    ignore_index: Any,
    label_smoothing: float,
) -> TensorMeta:
    if not 0 <= label_smoothing <= 1:
        raise errors.RuntimeError(f"label_smoothing must be in [0, 1], but is {label_smoothing}")
    if target.rank != self.rank or not target.dtype.is_floating_point:
        return _class_loss(self, target, weight, reduction)
    _require_classes(self, weight)
    _require_one_batch(self, target)
    _require_shape("target", target, self.shape, self)
    if ignore_index >= 0:
        raise errors.RuntimeError("ignore_index does not apply to a target of probabilities")
    dtype = dtypes.promote(_combined(self, target).dtype, (weight or self).dtype)
    return _loss(self.shape[:1] + self.shape[2:] if self.rank > 1 else (), dtype, reduction)


@rule("aten.cosine_embedding_loss")
def cosine_embedding_loss(
    input1: TensorMeta, input2: TensorMeta, target: TensorMeta, margin: float, reduction: int
) -> TensorMeta:
    if target.rank > 1 or not input1.rank == input2.rank == target.rank + 1:
        raise errors.ShapeError(
            "it takes matrices and a vector of targets, or vectors and a 0-dim target, "
            f"but got {input1}, {input2} and {target}"
        )
    pairs = _combined(input1, input2)
    return _loss(broadcast(pairs.shape[:-1], target.shape), dtypes.floating(pairs.dtype), reduction)


@rule("aten.cosine_similarity")
def cosine_similarity(x1: TensorMeta, x2: TensorMeta, dim: int, eps: float) -> TensorMeta:
    pairs = _combined(x1, x2)
    require_floating(pairs)
    if eps < 0:
        raise errors.RuntimeError(f"eps must not be negative, but is {eps}")
    dim = wrap_dim(dim, pairs.rank)
    return pairs.like(pairs.shape[:dim] + pairs.shape[dim + 1 :])
