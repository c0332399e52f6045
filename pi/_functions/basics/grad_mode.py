"""Whether ops record what gradients need."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from pi._core import _C


def is_grad_enabled() -> bool:
    return _C.is_grad_enabled()


class _GradMode:
    """A context manager, and a decorator with or without parentheses."""

    _mode: bool

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return cls()(args[0]) if args and callable(args[0]) else super().__new__(cls)

    def __enter__(self) -> None:
        vars(self).setdefault("_outer", []).append(_C.is_grad_enabled())
        _C.set_grad_enabled(self._mode)

    def __exit__(self, *_: object) -> None:
        _C.set_grad_enabled(vars(self)["_outer"].pop())

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def decorated(*args: Any, **kwargs: Any) -> Any:
            outer = _C.is_grad_enabled()
            _C.set_grad_enabled(self._mode)
            try:
                return function(*args, **kwargs)
            finally:
                _C.set_grad_enabled(outer)

        return decorated


class no_grad(_GradMode):
    """Inside, no result requires gradients."""

    _mode = False


class enable_grad(_GradMode):
    """Undoes an enclosing `no_grad`."""

    _mode = True


class inference_mode(_GradMode):
    """To a tracer, the same as `no_grad`."""

    def __init__(self, mode: bool = True) -> None:
        self._mode = not mode


class set_grad_enabled(_GradMode):
    """Sets the mode at once; as a context manager, it also restores the old one."""

    def __init__(self, mode: bool) -> None:
        self._mode, self._outer = bool(mode), [_C.is_grad_enabled()]
        _C.set_grad_enabled(self._mode)

    def __enter__(self) -> None:
        _C.set_grad_enabled(self._mode)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        self.__exit__()
        return super().__call__(function)
