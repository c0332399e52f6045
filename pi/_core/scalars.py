"""Between Python numbers and 0-dim tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from pi._base import dtypes, errors, misreadings
from pi._base.symbolic import Symbolic, same
from pi._core import deferred
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._core.value import owner_of
from pi._infer.promotion import number_dtype


def to_tensor(number: Any, dtype: dtypes.dtype) -> Tensor:
    """A number, or a symbol, as a 0-dim tensor."""
    if isinstance(number, np.generic):
        number = number.item()
    if isinstance(number, complex) or dtype.is_complex:
        if isinstance(number, Symbolic):
            return aten.to.dtype(to_tensor(number, dtype.to_real()), dtype)
        return deferred.from_array(np.array(number, dtypes.to_numpy(dtype)))
    return aten.scalar_tensor(number, dtype=dtype)


def exact_dtype(number: object) -> dtypes.dtype:
    """The dtype that holds a Python number or a symbol with no loss."""
    dtype = number_dtype(number)
    return dtypes.float64 if dtype.is_floating_point else dtype


def exactly(number: object) -> Tensor:
    return to_tensor(number, exact_dtype(number))


def result_type(*operands: object) -> dtypes.dtype:
    """The dtype that tensors and numbers promote to."""
    return dtypes.result_type(
        (x.ndim, x.dtype) if isinstance(x, Tensor) else (None, number_dtype(x)) for x in operands
    )


def beside(tensor: Tensor, number: object) -> Tensor:
    """A number as a 0-dim tensor that promotes with `tensor` as the number would."""
    return to_tensor(number, result_type(tensor, number))


def constant(tensor: Tensor, what: str) -> Any:
    """A one-element tensor's Python value. Raises if it depends on an input."""
    if not same(tensor.numel(), 1):
        raise errors.ShapeError(
            f"cannot give {what}: it is ambiguous for {tensor._meta}, which is not one element"
        )
    return deferred.to_array(tensor, what).item()


def item(tensor: Tensor) -> Any:
    """A one-element tensor's value: a Python number if it is constant, and otherwise a symbol."""
    from pi._core.constants import NotConstantError

    try:
        if not tensor._meta.is_dynamic:
            return constant(tensor, "item()")
    except NotConstantError:
        pass
    if tensor.dtype is dtypes.bool:
        misreadings.note_condition(errors.user_frame())
    return symbol_of(tensor)


def symbol_of(tensor: Tensor) -> Any:
    """A one-element tensor's value as a symbol, even if it is constant."""
    # Only 64-bit elements reach the dialect's scalars with their sign and precision.
    wide = dtypes.int64 if tensor.dtype._category <= dtypes.INTEGER else dtypes.float64
    if tensor.dtype.is_complex:
        raise errors.UnsupportedError("item() of a complex tensor that depends on an input")
    value = aten.item(tensor if tensor.dtype is wide else aten.to.dtype(tensor, wide))
    symbol = owner_of(value._cell).symbol_for(value)
    return symbol != 0 if tensor.dtype is dtypes.bool else symbol
