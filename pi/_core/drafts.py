"""Builds `prim.If` and `prim.Loop`.

Their results' types are known only once their blocks have been traced. So the blocks start in a
draft, and move to the real op at the end. A draft that is not finished is taken out of the IR.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Self

from torch_mlir import ir

from pi._base import dtypes
from pi._base.symbolic import BoolLike, SymInt, same, unknown_int
from pi._core import aliasing, scalars
from pi._core.grad_mode import grad_mode
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._core.trace import Trace
from pi._infer.meta import TensorMeta

_INT64_MAX = 2**63 - 1


def _keeping_history() -> AbstractContextManager[None]:
    """Handing a tensor on is none of the user's ops, so `no_grad` does not apply to it."""
    return grad_mode(enabled=True)


def passed(tensor: Tensor) -> Tensor:
    """A tensor's present values, to hand into a region or out of it."""
    # Gradients find a leaf by the op that uses it, so a leaf is not passed on as it is.
    with _keeping_history():
        return aliasing.snapshot(aten.alias(tensor) if tensor._requires_grad else tensor)


def filler(trace: Trace, meta: TensorMeta) -> Tensor:
    """What a way gives for a result that is never read after it. A size that is new is 1."""
    sizes = [n if isinstance(n, int) or trace.can_compute(n) else 1 for n in meta.shape]
    return aten.zeros(sizes, dtype=meta.dtype)


def as_condition(trace: Trace, predicate: Tensor | BoolLike) -> ir.Value:
    if isinstance(predicate, Tensor):
        return aten.Bool.Tensor(aten.to.dtype(predicate, dtypes.bool))._ir()
    return trace.value_of(predicate)._ir()


def cast(tensors: Sequence[Tensor], metas: Sequence[TensorMeta]) -> list[ir.Value]:
    """The tensors' values, with these types. It binds none of the types' symbols."""
    values = []
    for tensor, meta in zip(tensors, metas, strict=True):
        if tensor._meta.text != meta.text:
            anonymous = meta.like([n if isinstance(n, int) else unknown_int() for n in meta.shape])
            tensor = aliasing.retyped(tensor, anonymous)
        values.append(tensor._ir())
    return values


class _Draft:
    def __init__(self, trace: Trace, count: int) -> None:
        self._trace = trace
        self._holder = self._create("torch.prim.If", regions=count)
        self._is_finished = False
        self.blocks = [region.blocks.append() for region in self._holder.regions]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_finished:
            self._holder.erase()
        else:
            self._trace.abandon(self._holder)

    def _type(self, meta: TensorMeta) -> ir.Type:
        return ir.Type.parse(meta.text, self._trace.context)

    def _create(
        self, name: str, *operands: ir.Value, results: Sequence[TensorMeta] = (), regions: int = 0
    ) -> ir.Operation:
        types = [self._type(meta) for meta in results]
        loc, ip = self._trace.location(), self._trace.insertion_point()
        return ir.Operation.create(name, types, list(operands), regions=regions, loc=loc, ip=ip)

    def _finish(
        self, name: str, *operands: ir.Value, results: Sequence[TensorMeta]
    ) -> ir.Operation:
        op = self._create(name, *operands, results=results, regions=len(self.blocks))
        for block, region in zip(self.blocks, op.regions, strict=True):
            block.append_to(region)
        self._is_finished = True
        return op


class IfDraft(_Draft):
    """Trace into both `blocks`, call `end_branch` inside each, and then `finish`."""

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace, 2)

    def end_branch(self, tensors: Sequence[Tensor], metas: Sequence[TensorMeta]) -> None:
        with _keeping_history():
            self._create("torch.prim.If.yield", *cast([*map(_made_here, tensors, metas)], metas))

    def finish(self, condition: ir.Value, metas: Sequence[TensorMeta]) -> ir.Operation:
        return self._finish("torch.prim.If", condition, results=metas)


def _made_here(tensor: Tensor, merged: TensorMeta) -> Tensor:
    """The tensor, from an op of this branch if the other branch's may have another size.

    MLIR turns branches that only pick tensors into a choice between elements, of equal sizes.
    """
    for dim, (size, either) in enumerate(zip(tensor.shape, merged.shape, strict=True)):
        if isinstance(size, SymInt) and not same(size, either):
            return aten.narrow(tensor, dim, 0, size)
    return tensor


class LoopDraft(_Draft):
    """Trace into `body` from its `arguments()`, call `end_body` there, and then `finish`."""

    def __init__(self, trace: Trace, carried: Sequence[TensorMeta]) -> None:
        super().__init__(trace, 1)
        self.body, self._carried = self.blocks[0], carried
        counter = ir.Type.parse("!torch.int", trace.context)
        for type_ in (counter, *map(self._type, carried)):
            self.body.add_argument(type_, self._holder.location)

    def arguments(self) -> list[Tensor]:
        _counter, *values = self.body.arguments
        return [*map(self._trace.wrap, values, self._carried)]

    def end_body(self, goes_on: Tensor | BoolLike, tensors: Sequence[Tensor]) -> None:
        condition = as_condition(self._trace, goes_on)
        self._create("torch.prim.Loop.condition", condition, *cast(tensors, self._carried))

    def finish(self, starts: Tensor | BoolLike, initial: Sequence[Tensor]) -> ir.Operation:
        if not isinstance(starts, Tensor):
            starts = scalars.to_tensor(starts, dtypes.bool)
        # torch-mlir ignores the later conditions of a loop whose first folds to true. This cannot.
        first = aten.Bool.Tensor(aten.any(aten.expand(aten.view(starts, [1]), [2])))._ir()
        limit, values = self._trace.value_of(_INT64_MAX)._ir(), cast(initial, self._carried)
        return self._finish("torch.prim.Loop", limit, first, *values, results=self._carried)
