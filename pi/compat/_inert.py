"""Names that libraries import and models never call."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, NoReturn

from pi._base import errors


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def refuse(path: str) -> NoReturn:
    raise errors.UnsupportedError(f"{path} can be imported under pi, but not used")


class _Inert(abc.ABCMeta):
    """A class suits most of what is done with a name: subclassing, `isinstance`, annotations."""

    _path: str

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs and isinstance(args[0], FunctionType):
            # As a decorator, it puts the error off until the function is called.
            return functools.wraps(args[0])(lambda *_, **__: refuse(cls._path))
        refuse(cls._path)

    def __getattr__(cls, name: str) -> Any:
        if is_dunder(name) or "_path" not in vars(cls):
            raise errors.MissingNameError(f"{cls.__name__} ({cls._path})", name)
        return inert(f"{cls._path}.{name}")

    def __getitem__(cls, _: Any) -> Any:
        return cls

    def __iter__(cls) -> NoReturn:
        refuse(cls._path)

    def __bool__(cls) -> bool:
        """To a probe such as `if torch.backends.cudnn.enabled`, the feature is off."""
        return "_path" not in vars(cls)


@functools.cache
def inert(path: str) -> Any:
    """Stands for the name `path`, and raises an error that names it when it is called."""
    module, _, name = path.rpartition(".")
    bases = (RuntimeError,) if name.endswith(("Error", "Exception")) else ()
    return _Inert(name, bases, {"_path": path, "__module__": module})


def returning(value: Any) -> Callable[..., Any]:
    """A probe with a fixed answer or, with None, a hint that a tracer has no use for."""
    return lambda *_, **__: value


def unchanged(*args: Any, **kwargs: Any) -> Any:
    """A decorator, with or without arguments, that leaves its function or model as it is."""
    given = [*args[:1], *(kwargs[key] for key in ("model", "fn", "obj") if key in kwargs)]
    return next((x for x in given if callable(x) or hasattr(x, "__get__")), unchanged)


def each(names: str, value: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), value)
