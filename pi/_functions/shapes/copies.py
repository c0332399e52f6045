"""Copies of views, and the forms of views that change the tensor itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pi._base import devices, errors
from pi._base.symbolic import IntLike
from pi._core import aliasing
from pi._core.ops import aten
from pi._core.tensor import Tensor


def _copy(tensor: Tensor) -> Tensor:
    return aten.clone(tensor, memory_format=devices.contiguous_format)


def copying(view: Callable[..., Any]) -> Callable[..., Any]:
    """The form of a function that gives contiguous copies where it gives views."""

    def function(*args: Any, **kwargs: Any) -> Any:
        made = view(*args, **kwargs)
        return _copy(made) if isinstance(made, Tensor) else tuple(map(_copy, made))

    function.__name__ = function.__qualname__ = f"{view.__name__}_copy"
    function.__doc__ = f"A copy of what `{view.__name__}` gives."
    return function


def narrow_copy(input: Tensor, dim: int, start: IntLike, length: IntLike) -> Tensor:
    """A copy of what `narrow` gives."""
    if dim >= input.ndim:  # Unlike in `narrow`, this is no IndexError in PyTorch.
        raise errors.ShapeError(f"narrow_copy: {input._meta} has no dim {dim}")
    return _copy(aten.narrow(input, dim, start, length))


def rebinding(view: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The form of a function that turns its first argument into the view."""

    def method(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return aliasing.rebind(input, view(input, *args, **kwargs))

    method.__name__ = method.__qualname__ = f"{view.__name__}_"
    method.__doc__ = f"`{view.__name__}`, in place."
    return method
