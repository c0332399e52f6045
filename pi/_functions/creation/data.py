"""Tensors from Python's and NumPy's data."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, TypeGuard, Unpack

import numpy as np

from pi._base import dtypes, errors
from pi._base.buffers import Array
from pi._base.symbolic import Symbolic
from pi._core import _C, deferred, scalars
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.creation.conversion import as_dtype, to
from pi._functions.creation.options import finish
from pi._functions.types import Device, FactoryOptions

_DEEPEST = 64
_PYTHON_NUMBERS = {bool, int, float, complex}


def _literal(array: Array) -> Tensor:
    """IR that is built by hand gets its literal at once; an export waits for the first use."""
    made, trace = deferred.from_array(array), _C.active_trace()
    if trace is None or not trace.ambient:
        return made
    trace.catch_up()
    return Tensor._of(trace.resolve(made))


def _is_nested(data: object) -> TypeGuard[Sequence[object]]:
    return isinstance(data, Sequence) and not isinstance(data, (str, bytes))


def _flatten(data: object) -> tuple[list[int], list[Any]]:
    """The shape of nested sequences, and their items in order."""
    shape: list[int] = []
    items: list[Any] = [data]
    while items and _is_nested(items[0]):
        length = len(items[0])
        for item in items:
            if not (_is_nested(item) or isinstance(item, np.ndarray)):
                raise errors.TypeError(f"expected a sequence at dim {len(shape)}, not {item!r}")
            if len(item) != length:
                raise errors.ValueError(
                    f"the data is ragged at dim {len(shape)}: lengths {length} and {len(item)}"
                )
        if len(shape) == _DEEPEST:
            raise errors.ValueError(f"the data is nested more than {_DEEPEST} deep")
        shape.append(length)
        items = [inner for item in items for inner in item]
    return shape, items


def _dtype_of(item: object) -> dtypes.dtype:
    if isinstance(item, Tensor):
        return item.dtype
    if isinstance(item, (np.ndarray, np.generic)):
        return dtypes.from_numpy(item.dtype)
    if isinstance(item, (int, float, complex, Symbolic)):
        return scalars.result_type(item)
    if isinstance(item, (str, bytes)) or _is_nested(item):
        raise errors.TypeError(f"expected a number in a tensor's data, not {item!r}")
    raise errors.RuntimeError(f"a tensor cannot hold a {type(item).__name__}")


def _from_numbers(items: list[Any], widest: int, dtype: dtypes.dtype) -> Array:
    if widest == dtypes.COMPLEX and not dtype.is_complex:
        raise errors.TypeError(f"a tensor of {dtype} needs real numbers, not complex ones")
    target = dtypes.to_numpy(dtype)
    if dtype._category != dtypes.INTEGER:
        return np.array(items, complex if dtype.is_complex else float).astype(target)
    limits = np.iinfo(target)
    # As in C, a negative int may stand for an unsigned one.
    lowest = -limits.max if dtype is dtypes.uint8 and widest < dtypes.FLOATING else limits.min
    for item in items:
        if not lowest <= item <= limits.max:
            is_huge_int = not isinstance(item, float) and not -(2**63) <= item < 2**63
            error = errors.ValueError if is_huge_int else errors.RuntimeError  # As in PyTorch.
            raise error(f"{item} overflows {dtype}")
    return np.array(items, np.uint64 if dtype is dtypes.uint64 else np.int64).astype(target)


def _element(item: object, dtype: dtypes.dtype) -> Tensor:
    if not isinstance(item, Tensor):
        return scalars.to_tensor(item, dtype)
    if item.numel() != 1:
        raise errors.ValueError(
            f"a Python number needs exactly one element, but this is {item._meta}: use pi.stack"
        )
    return to(aten.reshape(item, []) if item.ndim else item, dtype).detach()


def _from_nested(data: object, dtype: dtypes.dtype | None) -> Tensor:
    shape, items = _flatten(data)
    examples = {type(item): item for item in items}
    is_plain = examples.keys() <= _PYTHON_NUMBERS
    kinds = {_dtype_of(item) for item in (examples.values() if is_plain else items)}
    dtype = dtype or functools.reduce(dtypes.promote, kinds or [dtypes.default()])
    if any(issubclass(kind, (Tensor, Symbolic)) for kind in examples):
        elements = [_element(item, dtype) for item in items]
        stacked = aten.stack(elements) if shape else elements[0]
        return aten.reshape(stacked, shape) if len(shape) > 1 else stacked
    with np.errstate(all="ignore"):
        if np.ndarray in examples:
            if len({np.shape(item) for item in items}) > 1:
                raise errors.ValueError("the arrays in a tensor's data must have one shape")
            array = np.array(items).astype(dtypes.to_numpy(dtype))
        else:
            widest = max((kind._category for kind in kinds), default=dtypes.BOOLEAN)
            array = _from_numbers(items, widest, dtype)
    array.flags.writeable = False
    return _literal(array.reshape([*shape, *array.shape[1:]]))


def tensor(
    data: object, *, dtype: dtypes.dtype | None = None, **options: Unpack[FactoryOptions]
) -> Tensor:
    """A copy of a number, an array, a tensor, or nested sequences of them."""
    dtype = dtype and as_dtype(dtype, "tensor")
    if isinstance(data, Tensor):
        return finish(to(data.detach(), dtype=dtype, copy=True), options)
    if hasattr(data, "__array__"):
        data = np.asarray(data)
    return finish(_from_nested(data, dtype), options)


def from_numpy(ndarray: Array) -> Tensor:
    """A tensor that shares an array. In a trace, they part when the tensor is first used."""
    if not isinstance(ndarray, np.ndarray):
        raise errors.TypeError(f"from_numpy takes an array, not {type(ndarray).__name__}")
    made = _literal(ndarray)
    if made._cell.trace is None:
        made._cell.recipe[0].is_shared = ndarray.flags.writeable
    return made


def as_tensor(
    data: object, dtype: dtypes.dtype | None = None, device: Device | None = None
) -> Tensor:
    """`data` as a tensor, copied only if it must be."""
    if isinstance(data, np.ndarray):
        data = from_numpy(data)
    if isinstance(data, Tensor):
        return to(data, device, dtype)
    return tensor(data, dtype=dtype, device=device)


def frombuffer(
    buffer: Any,
    *,
    dtype: dtypes.dtype,
    count: int = -1,
    offset: int = 0,
    requires_grad: bool = False,
) -> Tensor:
    """The bytes of a buffer as a 1-dim tensor."""
    try:
        array = np.frombuffer(buffer, dtypes.to_numpy(as_dtype(dtype, "frombuffer")), count, offset)
    except ValueError as error:
        raise errors.ValueError(f"frombuffer: {error}") from None
    return _literal(array).requires_grad_(requires_grad)


def asarray(
    obj: object,
    *,
    dtype: dtypes.dtype | None = None,
    device: Device | None = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """As `as_tensor`, with a say in whether it copies. It also reads buffers."""
    if isinstance(obj, (bytes, bytearray, memoryview)):
        obj = frombuffer(obj, dtype=dtype or dtypes.default())
    source = from_numpy(obj) if isinstance(obj, np.ndarray) else obj
    made = as_tensor(source, dtype, device)
    if copy is False and made is not source:
        raise errors.ValueError(f"asarray: making {made._meta} of this needs a copy")
    made = made.clone() if copy and made is source else made
    return made if requires_grad is None or not made.is_leaf else made.requires_grad_(requires_grad)


def new_tensor(
    self: Tensor,
    data: object,
    *,
    dtype: dtypes.dtype | None = None,
    **options: Unpack[FactoryOptions],
) -> Tensor:
    """A copy of `data`, in this tensor's dtype."""
    return tensor(data, dtype=dtype or self.dtype, **options)
