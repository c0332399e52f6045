"""Recipes: how the values of a tensor made outside a trace are found, should they be wanted."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from pi._base import dtypes
from pi._core.tensor import Tensor
from pi._infer.meta import TensorMeta
from pi._schema import OpSchema

Array: TypeAlias = "np.ndarray[Any, Any]"

# Counts recipes, so that a trace can tell the tensors that were made while it ran.
clock = itertools.count()

# Runs one op on arrays through the reference backend. That lives floors above: `pi` supplies it.
run_compiled: Callable[[OpSchema, Sequence[Any]], Sequence[Array]]


class Generator:
    """A source of random numbers for tensors made outside a trace.

    Its streams are reproducible, but are not PyTorch's.
    """

    __module__ = "pi"

    def __init__(self, device: object = "cpu") -> None:
        self.manual_seed(67280421310721)

    def manual_seed(self, seed: int) -> Generator:
        self._seed, self._draws = int(seed) % 2**64, 0
        return self

    def seed(self) -> int:
        return self.manual_seed(int.from_bytes(os.urandom(7)))._seed

    def initial_seed(self) -> int:
        return self._seed

    def _draw(self) -> tuple[int, int]:
        self._draws += 1
        return self._seed, self._draws


default_generator = Generator()


class Step:
    """One op on frozen operands. Once it has run, it keeps its results and lets the operands go."""

    __slots__ = ("arrays", "born", "metas", "operands", "schema", "seed")

    def __init__(
        self, schema: OpSchema | None, operands: Sequence[Any], metas: Sequence[TensorMeta]
    ) -> None:
        self.schema, self.operands, self.metas = schema, operands, metas
        self.arrays: Sequence[Array] | None = None
        self.born = next(clock)
        self.seed: tuple[int, int] | None = None
        if schema is not None and "nondeterministic_seeded" in schema.tags:
            given = (operand for operand in operands if isinstance(operand, Generator))
            self.seed = next(given, default_generator)._draw()


# A deferred cell's recipe: a step, and which of its results.
Recipe: TypeAlias = tuple[Step, int]


def of_array(array: Array) -> Recipe:
    step = Step(None, (), ())
    step.arrays = (array,)
    return step, 0


def map_tensors(function: Callable[[Tensor], Any], operands: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(
        function(x)
        if isinstance(x, Tensor)
        else map_tensors(function, x)
        if isinstance(x, (tuple, list))
        else x
        for x in operands
    )


def tensors_in(operands: Sequence[Any]) -> Iterator[Tensor]:
    for operand in operands:
        if isinstance(operand, Tensor):
            yield operand
        elif isinstance(operand, (tuple, list)):
            yield from tensors_in(operand)


def evaluate(recipe: Recipe) -> Array:
    """The values. They may be shared, so they are never to be written."""
    pending = [recipe[0]]  # A chain of steps can be longer than Python's stack is deep.
    while pending:
        step = pending[-1]
        operands = step.operands
        needed = [tensor._cell.recipe[0] for tensor in tensors_in(operands)]
        if step.arrays is None and (waiting := [x for x in needed if x.arrays is None]):
            pending += waiting
            continue
        if step.arrays is None:
            step.arrays = _run(step, map_tensors(lambda x: evaluate(x._cell.recipe), operands))
            step.operands = ()
        pending.pop()
    step, index = recipe
    assert step.arrays is not None
    return step.arrays[index]


def compute(step: Step, operands: Sequence[Any]) -> Sequence[Any]:
    """A step's results, given arrays for its tensors. They may have yet to be cast and broadcast."""
    from pi._core import numpy_ops

    if step.schema is None:  # See `deferred.sampled`.
        sample, *args = operands
        return [sample(step.metas[0].shape, np.random.default_rng(step.seed), *args)]
    found = numpy_ops.run(step.schema, operands, step.metas, step.seed)
    plain = [None if isinstance(x, Generator) else x for x in operands]
    return run_compiled(step.schema, plain) if found is None else found


def _run(step: Step, operands: Sequence[Any]) -> list[Array]:
    with np.errstate(all="ignore"):
        found = compute(step, operands)
        # Broadcasting makes the arrays read-only, and a filled tensor takes no memory.
        return [
            np.broadcast_to(
                np.asarray(x).astype(dtypes.to_numpy(meta.dtype), copy=False), meta.shape
            )
            for x, meta in zip(found, step.metas, strict=True)
        ]
