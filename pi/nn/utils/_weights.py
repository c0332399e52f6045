"""A model's weights, taken together."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

from pi._base import errors
from pi._core import aliasing
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi.nn._module import Module
from pi.nn._parameter import detached

_M = TypeVar("_M", bound=Module)


def skip_init(module_cls: type[_M], *args: Any, **kwargs: Any) -> _M:
    """Constructs a module. There is nothing to skip: its initial values cost only if read."""
    if not issubclass(module_cls, Module):
        raise errors.RuntimeError(f"skip_init takes a subclass of Module, not {module_cls}")
    return module_cls(*args, **kwargs)


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    return aten.cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Makes each parameter a view of its part of the vector."""
    if not isinstance(vec, Tensor):
        raise errors.TypeError(f"vec must be a tensor, not {type(vec).__name__}")
    start = 0
    for parameter in parameters:
        part = detached(vec).narrow(0, start, parameter.numel())
        aliasing.rebind(parameter, part.view(parameter.shape))
        start += parameter.numel()
