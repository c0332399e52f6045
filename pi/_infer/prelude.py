"""The helpers that the translated rule library calls, which hand-written rules share."""

from __future__ import annotations

import itertools
import math
from typing import Any, NoReturn

from pi._base import dtypes, errors
from pi._base.size import Shape, broadcast_size, shape_text
from pi._base.symbolic import SymBool, SymFloat, SymInt, same, sym_int, sym_max, sym_min
from pi._base.symbolic import unknown_int as unknown_size

__all__ = [
    "FLOAT_CODES",
    "LibraryRefusal",
    "broadcast",
    "fail",
    "number_dtype",
    "promote_dtypes",
    "scalar_dtype",
    "sym_ceil",
    "sym_int",
    "sym_max",
    "sym_min",
    "unknown_size",
]

FLOAT_CODES = [code for code, kind in dtypes.BY_CODE.items() if kind.is_floating_point]
sym_ceil = math.ceil


class LibraryRefusal(Exception):
    """A rule of the library refuses its operands, often without saying why."""


def fail(message: str) -> NoReturn:
    raise LibraryRefusal(message)


def promote_dtypes(ranks: list[int | None], codes: list[int]) -> int:
    kinds = (dtypes.BY_CODE[code] for code in codes)
    return dtypes.result_type(zip(ranks, kinds, strict=True))._code


def number_dtype(number: Any) -> dtypes.dtype:
    """The type that a Python number, or a symbol, has when it stands alone."""
    if isinstance(number, (bool, SymBool)):
        return dtypes.bool
    if isinstance(number, (int, SymInt)):
        return dtypes.int64
    is_real = isinstance(number, (float, SymFloat))
    return dtypes.of_category(dtypes.FLOATING if is_real else dtypes.COMPLEX)


def scalar_dtype(number: Any) -> int:
    return number_dtype(number)._code


def broadcast(*shapes: Shape) -> list[Any]:
    """The shape that these broadcast to. Dynamic sizes must be equal, or meet a static 1."""
    result: list[Any] = []
    for sizes in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        common: Any = 1
        for size in sizes:
            merged = broadcast_size(common, size)
            if merged is None or not (same(common, 1) or same(size, 1) or common == size):
                listed = " and ".join(map(shape_text, shapes))
                raise errors.ShapeError(
                    f"shapes {listed} do not broadcast: size {common} must match size {size} "
                    f"at dim {-len(result) - 1}, or one of them be a static 1"
                )
            common = merged
        result.append(common)
    return result[::-1]
