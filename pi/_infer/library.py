"""Calls the rules translated from torch-mlir's shape and dtype library."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pi._base import devices, dtypes, errors
from pi._infer import _library
from pi._infer.meta import TensorMeta
from pi._infer.prelude import LibraryRefusal
from pi._schema import OpSchema


def _spell(operand: Any, tensor: Callable[[TensorMeta], Any]) -> Any:
    if isinstance(operand, TensorMeta):
        return tensor(operand)
    if isinstance(operand, (dtypes.dtype, devices.Enumerator)):
        return operand._code
    return [_spell(item, tensor) for item in operand] if isinstance(operand, tuple) else operand


def describe_call(schema: OpSchema, operands: Sequence[Any]) -> str:
    return ", ".join(
        f"{parameter.name}={list(operand) if isinstance(operand, tuple) else operand!r}"
        for parameter, operand in zip(schema.parameters, operands, strict=False)
        if operand is not None
    )


def _call(
    table: dict[str, Callable[..., Any]],
    schema: OpSchema,
    operands: Sequence[Any],
    tensor: Callable[[TensorMeta], Any],
    error: type[errors.Error],
    subject: str,
) -> Any:
    if schema.name not in table:
        raise errors.UnsupportedError(f"pi has no rule for the {subject} of its results")
    try:
        return table[schema.name](*(_spell(operand, tensor) for operand in operands))
    except errors.Error:
        raise
    except (LibraryRefusal, IndexError, ZeroDivisionError, ValueError, TypeError) as cause:
        reason = f"{cause}; " if isinstance(cause, LibraryRefusal) and str(cause) else ""
        call = describe_call(schema, operands)
        raise error(f"{reason}it does not take operands of these {subject}: {call}") from None


def shapes(schema: OpSchema, operands: Sequence[Any]) -> Any:
    """A shape, or a tuple of shapes for several results."""
    rules = _library.SHAPE_RULES
    return _call(rules, schema, operands, lambda x: list(x.shape), errors.ShapeError, "shapes")


def element_types(schema: OpSchema, operands: Sequence[Any]) -> Any:
    """A dtype, or a tuple of dtypes for several results."""
    rules = _library.DTYPE_RULES
    codes = _call(
        rules, schema, operands, lambda x: (x.rank, x.dtype._code), errors.DTypeError, "dtypes"
    )
    if isinstance(codes, int):
        return dtypes.BY_CODE[codes]
    return tuple(dtypes.BY_CODE[code] for code in codes)


def has_rules(name: str) -> tuple[bool, bool]:
    """Whether the library has a shape rule, and a dtype rule."""
    return name in _library.SHAPE_RULES, name in _library.DTYPE_RULES
