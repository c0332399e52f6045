"""Building IR by hand, and the rest of what nod-ai/PI's programs import from here."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from torch_mlir import ir

import pi
from pi._core import _C, deferred
from pi._core import context as contexts
from pi._core.trace import Trace

__all__ = [
    "LongTensor",
    "TensorPlaceholder",
    "annotate_args",
    "empty",
    "empty_placeholder",
    "export",
    "mlir_mod_ctx",
    "ones",
    "rand",
    "randn",
    "tensor",
    "zeros",
]

_F = TypeVar("_F", bound=Callable[..., Any])


@contextmanager
def mlir_mod_ctx(
    src: str | None = None, context: ir.Context | None = None, location: ir.Location | None = None
) -> Iterator[ir.Module]:
    """Gives a module, new or parsed from `src`, that pi and upstream's builders both add to."""
    context = context or (location.context if location else contexts.new_context())
    contexts.prepare(context)
    context.load_all_available_dialects()
    with context, location or ir.Location.unknown():
        module = ir.Module.create() if src is None else ir.Module.parse(src)
        trace = Trace(module, module.body, ambient=True)
        try:
            with ir.InsertionPoint(module.body), trace.active():
                yield module
        finally:
            trace.close()


def _literal(name: str) -> Callable[..., pi.Tensor]:
    def factory(*args: Any, **kwargs: Any) -> pi.Tensor:
        with deferred.untraced():
            made: pi.Tensor = getattr(pi, name)(*args, **kwargs)
        if (trace := _C.active_trace()) is not None:
            trace.catch_up()
            trace.resolve(made)
        return made

    factory.__name__ = factory.__qualname__ = name
    factory.__doc__ = f"`pi.{name}`, as a literal and not as an op."
    return factory


empty = empty_placeholder = _literal("empty")
ones = _literal("ones")
zeros = _literal("zeros")
rand = _literal("rand")
randn = _literal("randn")
tensor = _literal("tensor")
LongTensor = _literal("LongTensor")


class TensorPlaceholder:
    """The shape and dtype of an argument of `pipile`. A size of -1 is dynamic."""

    def __init__(self, shape: Sequence[int], dtype: pi.dtype) -> None:
        self.shape, self.dtype = shape, dtype

    def to(self, dtype: pi.dtype) -> TensorPlaceholder:
        return TensorPlaceholder(self.shape, dtype)

    def __repr__(self) -> str:
        return f"TensorPlaceholder({list(self.shape)}, {self.dtype})"


def annotate_args(annotations: Sequence[Any]) -> Callable[[_F], _F]:
    """Gives `pipile` a method's arguments: None for `self`, then `(shape, dtype, ...)` for each."""

    def annotate(method: _F) -> _F:
        vars(method)["_placeholders"] = [
            TensorPlaceholder(*annotation[:2])
            if isinstance(annotation, (tuple, list))
            else annotation
            for annotation in annotations[1:]
        ]
        return method

    return annotate


def export(method: _F) -> _F:
    """Marks a method as an entry point for `pipile`. `forward` always is one."""
    vars(method)["_exported"] = True
    return method
