"""Turns an op back into the call of `pi.ops` that made it, for whatever emits it again."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any, NamedTuple, TypeAlias

from torch_mlir import ir

from pi._base import dtypes, errors, symbolic
from pi._core import _C, dispatch, inference
from pi._core.tensor import Tensor
from pi._core.trace import Trace
from pi._core.value import INT_OPERATORS
from pi._infer import engine
from pi._infer.meta import TensorMeta
from pi._ir.reading import producer, users_of
from pi._schema import OpSchema, schema_of

UNKNOWN = object()
Constants: TypeAlias = dict[ir.Value, object]


class Call(NamedTuple):
    """An op as its wrapper would be called: with tensors, constants, symbols, dtypes and tuples."""

    schema: OpSchema
    operands: tuple[Any, ...]
    results: list[ir.Value]  # For a list of tensors that is unpacked, its items.

    def argument(self, name: str, default: object = None) -> Any:
        """The operand of this name, if the op has one."""
        pairs = zip(self.schema.parameters, self.operands, strict=False)
        return next((operand for parameter, operand in pairs if parameter.name == name), default)

    def emit(self, operands: Sequence[object] | None = None) -> Any:
        """Makes the same call again, or one with other operands."""
        operands = self.operands if operands is None else operands
        tensors = [x for x in operands if isinstance(x, Tensor)]
        if tensors and all(x.dtype is dtypes.bool for x in tensors) and self._gives_bools():
            # The IR spells a Scalar of True as 1, with which bools would be promoted to int64.
            operands = [
                bool(x) if _may_have_been_a_bool(x, parameter.type) else x
                for parameter, x in zip(self.schema.parameters, operands, strict=False)
            ]
        return dispatch.call(self.schema, operands)

    def _gives_bools(self) -> bool:
        return len(self.results) == 1 and str(self.results[0].type).endswith(",i1>")


def _may_have_been_a_bool(operand: object, type_: str) -> bool:
    return type_ in ("Scalar", "Scalar?") and type(operand) is int and operand in (0, 1)


def schema_for(op: ir.Operation) -> OpSchema | None:
    """The schema of an op that takes plain operands alone."""
    return _plain_schema(op.name)


@functools.cache
def _plain_schema(name: str) -> OpSchema | None:
    try:
        schema = schema_of(name)
    except KeyError:
        return None
    return schema if all(p.role in ("operand", "result_types") for p in schema.parameters) else None


def read(trace: Trace, op: ir.Operation, constants: Constants | None = None) -> Call | None:
    """`constants` saves reading one twice. It is good for as long as no op is erased."""
    schema = schema_for(op)
    if schema is None:
        return None
    constants = {} if constants is None else constants
    operands = []
    for value in op.operands:
        if (operand := constants.get(value, UNKNOWN)) is UNKNOWN:
            operand = operand_of(trace, value)
            if _is_plain(operand):
                constants[value] = operand
        operands.append(operand)
    results = list(op.results)
    if len(results) == 1 and schema.results[0].constraint.list:
        users = users_of(results[0])
        if len(users) == 1 and users[0].name == "torch.prim.ListUnpack":
            results = list(users[0].results)
    return Call(schema, tuple(engine.decode(schema, operands)), results)


def _is_plain(operand: object) -> bool:
    if isinstance(operand, tuple):
        return all(map(_is_plain, operand))
    return operand is None or type(operand) in (bool, int, float, str)


def recover_metas(trace: Trace, call: Call) -> list[Any]:
    """The metas of a call's results. Types spell all dynamic sizes `?`; inference names them again.

    Call this on each op in order, so that its operands' sizes have been recovered first.
    """
    inferred: Sequence[Any] = ()
    if any(trace.is_dynamic(x.type) and trace.noted(x)[0] is None for x in call.results):
        with suppress(errors.Error):
            inferred = inference.infer(call.schema, call.operands).results
    metas = []
    for result, meta in zip_longest(call.results, inferred[: len(call.results)]):
        fits = isinstance(meta, TensorMeta) and meta.text == str(result.type)
        metas.append(trace.wrap(result, meta.like() if fits else None)._cell.meta)
    return metas


def operand_of(trace: Trace, value: ir.Value) -> Any:
    """A constant or a symbol where the IR gives one, and otherwise a pi value."""
    known = constant_of(trace, value)
    if known is not UNKNOWN:
        return known
    wrapped = trace.wrap(value)
    if isinstance(wrapped, Tensor) and (wrapped._meta.guessed or not wrapped._meta.is_contiguous):
        return trace.wrap(value, wrapped._meta.like())  # To the IR, every tensor is contiguous.
    is_scalar = wrapped._cell.meta.text in ("!torch.int", "!torch.float", "!torch.bool")
    if not is_scalar:
        return wrapped
    return trace.scalars.setdefault(_C.address(value), trace.symbol_for(wrapped))


def constant_of(trace: Trace, value: ir.Value) -> Any:
    """What Python can know of a value that is not a tensor, or UNKNOWN."""
    op = producer(value)
    if op is None:
        return UNKNOWN
    name = op.name.removeprefix("torch.")
    if name == "constant.none":
        return None
    if name.startswith("constant."):
        return op.attributes["value"].value
    if name == "prim.ListConstruct":
        if any(_writes_lists(use.owner.name) for use in value.uses):
            return UNKNOWN
        return tuple(operand_of(trace, item) for item in op.operands)
    if name in _FOLDS:
        numbers = [constant_of(trace, operand) for operand in op.operands]
        with suppress(ArithmeticError, ValueError):
            if all(isinstance(number, (int, float)) for number in numbers):
                return _FOLDS[name](*numbers)
    if name not in _SIZES and name not in INT_OPERATORS:
        return UNKNOWN
    operands = [operand_of(trace, operand) for operand in op.operands]
    if name in _SIZES:
        known = isinstance(operands[0], Tensor) and all(type(x) is int for x in operands[1:])
        return _SIZES[name](*operands) if known else UNKNOWN
    try:
        return symbolic.OPERATORS[INT_OPERATORS[name]](*operands)
    except ZeroDivisionError:
        return UNKNOWN


_SIZES: dict[str, Callable[..., object]] = {
    "aten.size.int": Tensor.size,
    "aten.size": lambda tensor: tuple(tensor.shape),
    "aten.dim": Tensor.dim,
    "aten.numel": Tensor.numel,
    "prim.dtype": lambda tensor: tensor.dtype._code,
}
# These give a number only from numbers. On sizes, they stay the values that the IR computes.
_FOLDS: dict[str, Callable[..., object]] = {
    **dict.fromkeys(["aten.Bool.float", "aten.Bool.int"], bool),
    **dict.fromkeys(["aten.Int.bool", "aten.Int.float", "aten.Int.Scalar"], int),
    **{f"aten.{op}.float": getattr(operator, op) for op in "add sub mul neg eq ge gt lt".split()},
    "aten.Float.Scalar": float,
    "aten.ceil.float": math.ceil,
    "aten.div.float": operator.truediv,
    "aten.sqrt.int": math.sqrt,
}


@functools.cache
def _writes_lists(name: str) -> bool:
    schema = _plain_schema(name)
    return schema is not None and any(p.written and p.constraint.list for p in schema.parameters)
