"""Tensors made outside a trace: they have a shape, a dtype and a recipe, but no storage."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pi._base import dtypes, errors, symbolic
from pi._base.buffers import Array
from pi._core import _C, aliasing, recipes, steps
from pi._core.generator import Generator, default_generator
from pi._core.steps import Handle, Op, Source, Step
from pi._core.tensor import Tensor
from pi._core.value import owner_of
from pi._infer import meta
from pi._schema import OpSchema

if TYPE_CHECKING:
    from pi._infer.engine import Outcome

_Results = TypeVar("_Results")

# A chain of pending steps is measured again when this many more bytes might be in it.
_BYTES_BETWEEN_MEASUREMENTS = 2048 * steps.STEP_BYTES
_CONSTANTS = frozenset([int, float, bool, str, type(None)])


def from_array(array: Array) -> Tensor:
    """A tensor whose values are the array's. It shares the array, and never writes to it."""
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    described = meta.tensor(array.shape, dtypes.from_numpy(array.dtype))
    return Tensor._of(recipes.cell_of_array(array, described))


def sampled(
    like: meta.TensorMeta,
    sample: Callable[..., Array],
    args: Sequence[object],
    generator: Generator | None,
) -> Tensor:
    """A tensor whose values, if ever wanted, are `sample(shape, NumPy generator, *args)`."""
    described = meta.tensor(like.shape, like.dtype)
    operands = (sample, *(x._meta if isinstance(x, Tensor) else x for x in args))
    sources = [_source_of(x._cell) for x in args if isinstance(x, Tensor)]
    step = Step(Op(None, operands, (described,), errors.user_line()), sources)
    source = generator or default_generator
    step.cursor, source._cursor = source._cursor, source._cursor.after(2)
    return Tensor._of(_C.deferred_cell(described, (Handle(step), 0)))


def to_array(tensor: Tensor, what: str = "its values") -> Array:
    """A tensor's values, which are not to be written. Raises if they depend on an input."""
    if tensor._cell.trace is not None or _C.active_trace() is not None:
        from pi._core import constants

        trace = _C.active_trace() or owner_of(tensor._cell)
        tensor = constants.as_deferred(trace, tensor, what)
    return contents_of(tensor._cell)


def values_if_constant(tensor: Tensor) -> Array | None:
    """The values of a tensor in a trace, unless they depend on an input."""
    from pi._core import constants

    known = constants.if_constant(tensor)
    return None if known is None else contents_of(known._cell)


def with_static_sizes(op: Callable[..., _Results], *operands: object) -> _Results:
    """Calls an op whose results' sizes depend on values. Of constants, it is evaluated at once."""
    from pi._core import constants

    known = [constants.if_constant(x) if isinstance(x, Tensor) else x for x in operands]
    pairs = zip(known, operands, strict=True)
    if any(isinstance(x, symbolic.Symbolic) or (x is None and old is not None) for x, old in pairs):
        return op(*operands)
    with untraced():
        return op(*known)


def contents_of(cell: _C.Cell) -> Array:
    """A deferred cell's values, as they are outside any trace."""
    # A trace's constants are no part of the script that a chosen backend is to run.
    is_traced = _C.active_trace() is not None
    with untraced():
        aliasing.check_read(cell)
        aliasing.refresh(cell)
        backend = None if is_traced else steps.chosen_backend.get() or cell.recipe[0].step.backend
        return recipes.evaluate(cell.recipe, backend)


def to_passing_array(tensor: Tensor) -> Array:
    """As `to_array`, but values that have to be computed are not kept for the next time."""
    if tensor._cell.trace is not None or _C.active_trace() is not None:
        return to_array(tensor)
    aliasing.check_read(tensor._cell)
    aliasing.refresh(tensor._cell)
    handle, index = tensor._cell.recipe
    if handle.step.arrays is None:
        handle = steps.Handle(steps.disposable(handle.step))
    return recipes.evaluate((handle, index), handle.step.backend)


@contextmanager
def untraced() -> Iterator[None]:
    """Inside, ops make deferred tensors even if a trace is under way."""
    trace = _C.activate(None)
    try:
        yield
    finally:
        _C.activate(trace)


def defer(schema: OpSchema, operands: Sequence[Any], outcome: Outcome) -> Tensor | Sequence[Tensor]:
    """What an op on deferred tensors returns."""
    metas = outcome.results
    if not metas or not all(isinstance(result, meta.TensorMeta) for result in metas):
        if outcome.is_list:
            return []
        raise errors.TraceError(f"{schema.name} makes no tensor, so it needs a trace to be part of")

    tensors: list[Tensor] = []
    op = Op(schema, _described(schema, operands, tensors), metas, errors.user_line())
    read = tensors[1:] if schema.name in steps.SHAPE_ONLY else tensors
    step = Step(op, [_source_of(tensor._cell) for tensor in read])
    if "nondeterministic_seeded" in schema.tags:
        _reserve_random_numbers(step, operands)
    if outcome.is_fresh:
        results = _evaluated_at_once(step)
    else:
        handle = Handle(step)
        results = [Tensor._of(_C.deferred_cell(x, (handle, at))) for at, x in enumerate(metas)]
        if Step.bytes_made - step.measured_at > _BYTES_BETWEEN_MEASUREMENTS:
            from pi._core import evaluation

            evaluation.limit_memory(step)

    if outcome.differentiable and _C.is_grad_enabled() and any(x.requires_grad for x in tensors):
        for result in results:
            result._cell.tracked = result._meta.differentiable
    if outcome.aliases:
        for index, result in enumerate(results):
            _C.link(result._cell, operands[0]._cell, schema, tuple(operands[1:]), index)
    if tensors and tensors[0]._cell.meta.guessed and "view" in schema.tags:
        from pi._core import deferred_doubts

        deferred_doubts.note_result(schema.name, tensors[0]._cell, results[0]._cell)
    return results if outcome.is_list else results[0] if len(results) == 1 else tuple(results)


def _described(
    schema: OpSchema, operands: Sequence[object], tensors: list[Tensor]
) -> tuple[object, ...]:
    """The operands as an `Op` keeps them. Their tensors are added to `tensors`."""
    described: list[object] = []
    for operand in operands:
        if type(operand) in _CONSTANTS:
            described.append(operand)
        elif isinstance(operand, Tensor):
            tensors.append(operand)
            described.append(operand._cell.meta)
        elif isinstance(operand, (tuple, list)):
            described.append(_described(schema, operand, tensors))
        elif isinstance(operand, symbolic.Symbolic):
            raise errors.TraceError(f"{schema.name}: {operand} has no value outside its trace")
        else:
            described.append(None if isinstance(operand, Generator) else operand)
    return tuple(described)


def _source_of(cell: _C.Cell) -> Source:
    """An op sees the values that a tensor has when the op is called."""
    if (cell.root or cell).recipe[0].groups is not None:
        aliasing.check_read(cell)
    if cell.root is not None:
        aliasing.refresh(cell)
    handle, index = recipes.settled(cell).recipe
    return handle.step, index


def _reserve_random_numbers(step: Step, operands: Sequence[object]) -> None:
    from pi._core.numpy_ops import random

    generator = next((x for x in operands if isinstance(x, Generator)), default_generator)
    step.cursor, op = generator._cursor, step.op
    generator._cursor = random.advance(step.cursor, op.name, op.results[0], op.operands)


def _evaluated_at_once(step: Step) -> list[Tensor]:
    """The results of an op, such as `nonzero`, whose shapes only the values can tell."""
    from pi._core import evaluation

    evaluation.evaluate([source for source, _ in step.sources], step.backend)
    found = evaluation.compute(step, evaluation.arrays_of(step.sources), step.backend)
    results = []
    for array, inferred in zip(found, step.op.results, strict=True):
        described = meta.tensor(np.shape(array), inferred.dtype, guessed=inferred.guessed)
        read_only = np.broadcast_to(array, described.shape)
        results.append(Tensor._of(recipes.cell_of_array(read_only, described)))
    return results
