"""How a function of this package becomes `pi.<name>`, a `Tensor` method, or an in-place method."""

from __future__ import annotations

import functools
import importlib
from collections import namedtuple
from collections.abc import Callable
from types import MethodType
from typing import Any, TypeVar, cast

from pi._base import errors
from pi._base.symbolic import same
from pi._core import aliasing
from pi._core.ops import aten
from pi._core.tensor import Tensor

_F = TypeVar("_F", bound=Callable[..., Any])
_C = TypeVar("_C", bound=type)

# PyTorch takes NumPy's names for these arguments too.
_NUMPY_NAMES = {"axis": "dim", "keepdims": "keepdim", "x": "input", "a": "input", "x1": "input"}
_NUMPY_NAMES["x2"] = "other"
_SPECIAL = frozenset([*_NUMPY_NAMES, "out"])
# Most functions cast their result to the dtype of `out`. PyTorch refuses that for these.
_EXACT_OUT = frozenset(
    "addmm amax amin aminmax argmax argmin bmm complex cummax cummin dot gather index_select "
    "kthvalue masked_select mm polar take topk where".split()
)


def plain(op: str, name: str | None = None) -> Callable[..., Tensor]:
    """The function that just calls `aten.<op>`, with the schemas' parameters and defaults."""

    def function(*args: Any, **kwargs: Any) -> Tensor:
        return getattr(aten, op)(*args, **kwargs)  # type: ignore[no-any-return]

    function.__name__ = function.__qualname__ = name or op
    function.__doc__ = f"Emits `aten.{op}`."
    return function


@functools.cache
def named_results(name: str, *fields: str) -> Callable[..., Any]:
    """The named tuple in which the function `name` returns several tensors."""
    return namedtuple(name, fields)


def in_place(
    function: Callable[..., Tensor],
    refuse_overlap: Callable[..., None] = aliasing.refuse_partial_overlap,
) -> Callable[..., Tensor]:
    """The in-place form of a function: it stores the result in its first argument."""
    name = f"{function.__name__}_"

    def method(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        result = function(input, *args, **kwargs)
        if result is NotImplemented:
            return cast("Tensor", result)
        refuse_overlap(input, *args, *kwargs.values())
        return aliasing.assign(input, result, name)

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"`{function.__name__}`, in place."
    return method


def _store(out: Any, result: Any, name: str) -> Any:
    if isinstance(out, (tuple, list)) and isinstance(result, tuple) and len(out) == len(result):
        stored = [_store(one, each, name) for one, each in zip(out, result, strict=True)]
        return type(result)(*stored) if hasattr(result, "_fields") else tuple(stored)
    if not (isinstance(out, Tensor) and isinstance(result, Tensor)):
        raise errors.TypeError(f"{name}: out must hold one tensor for each result")
    if name in _EXACT_OUT and out.dtype is not result.dtype:
        raise errors.DTypeError(f"{name}: out is {out.dtype}, but the result is {result.dtype}")
    if not same(out.shape, result.shape):  # PyTorch resizes it.
        aliasing.rebind(out, aten.new_empty(out, result.shape))
    return aliasing.assign(out, result, name)


def _call_with_conventions(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    code = function.__code__
    own = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    kwargs = {key if key in own else _NUMPY_NAMES.get(key, key): x for key, x in kwargs.items()}
    out = None if "out" in own else kwargs.pop("out", None)
    if out is None:
        return function(*args, **kwargs)
    # Factories and reductions work in the dtype of `out`.
    if isinstance(out, Tensor) and "dtype" in own[code.co_argcount :]:
        kwargs["dtype"] = kwargs.get("dtype") or out.dtype
    return _store(out, function(*args, **kwargs), function.__name__)


def published(function: _F) -> _F:
    """The function as users call it: it also takes `out=`, and NumPy's names such as `axis=`."""
    if not hasattr(function, "__code__"):
        return function

    def public(*args: Any, **kwargs: Any) -> Any:
        if kwargs and not _SPECIAL.isdisjoint(kwargs):
            return _call_with_conventions(function, args, kwargs)
        return function(*args, **kwargs)

    public.__name__ = public.__qualname__ = function.__name__
    public.__module__, public.__doc__ = "pi", function.__doc__
    public.__wrapped__ = function  # type: ignore[attr-defined]
    return public  # type: ignore[return-value]


class _Late:
    """A published function whose module is loaded when it is first wanted."""

    def __init__(self, module: str, name: str) -> None:
        self._module, self.__name__, self.__qualname__ = module, name, name

    @functools.cached_property
    def __wrapped__(self) -> Any:
        return published(getattr(importlib.import_module(self._module), self.__name__))

    @property
    def __doc__(self) -> Any:  # type: ignore[override]
        return self.__wrapped__.__doc__

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __get__(self, tensor: Any, owner: Any = None) -> Any:
        return self if tensor is None else MethodType(self, tensor)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Late, (self._module, self.__name__)


def late(module: str, names: str) -> list[Any]:
    """Rarely used functions of `pi._functions.<module>`, which `import pi` need not wait for."""
    return [_Late(f"pi._functions.{module}", name) for name in names.split()]


def tensor_methods(members: _C) -> _C:
    """Adds a class's members to `Tensor`. For type checkers, `TensorMethods` inherits them."""
    for name, member in vars(members).items():
        if callable(member) or isinstance(member, property):
            if name in vars(Tensor):
                raise errors.RuntimeError(f"Tensor.{name} is defined twice")
            setattr(Tensor, name, member if name.startswith("__") else published(member))
    return members
