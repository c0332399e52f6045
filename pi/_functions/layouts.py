"""Composites whose results lie in memory in an order of PyTorch's own, which pi does not model."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from pi._core import _C, aliasing
from pi._core.tensor import Tensor
from pi._infer import meta

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def as_contiguous(result: Tensor, *, is_guess: bool) -> Tensor:
    """A new tensor, taken for contiguous. `pi._core.doubts` checks what depends on a guess."""
    if result.ndim < 2:
        return result
    described = meta.tensor(result._meta.shape, result.dtype, guessed=is_guess)
    return Tensor._of(_C.copy_cell(aliasing.current(result), described))


def contiguous_if_all_are(result: Tensor, *operands: Tensor) -> Tensor:
    """A new tensor whose layout pi knows only for contiguous operands."""
    is_known = all(x._meta.is_contiguous and not x._meta.guessed for x in operands)
    return as_contiguous(result, is_guess=not is_known)


def guesses_strides(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """For a function that gives a tensor, or a named tuple of them, as LAPACK's do by columns."""

    @functools.wraps(function)
    def guessing(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        result = function(*args, **kwargs)
        if isinstance(result, Tensor):
            return cast("_Result", as_contiguous(result, is_guess=True))
        assert isinstance(result, tuple)
        return type(result)(*(as_contiguous(part, is_guess=True) for part in result))

    return guessing
