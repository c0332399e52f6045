"""`Tensor`'s ways into `pi._autograd`, which loads on first use."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from pi._core import _C
from pi._core.tensor import Tensor


def backward(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Iterable[Tensor] | None = None,
) -> None:
    """Adds this tensor's gradients to the `.grad` of every leaf, or of `inputs` alone."""
    from pi._autograd import passes

    passes.backward(self, gradient, retain_graph, create_graph, inputs=inputs)


def grad(self: Tensor) -> Any:
    """What `backward` has accumulated for this tensor, or None."""
    trace = _C.active_trace()
    if trace is not None and trace.tape is not None and id(self) in trace.tape.grads:
        return trace.tape.grads[id(self)][1]
    return vars(self).get("_grad")


def set_grad(self: Tensor, grad: Tensor | None) -> None:
    from pi._autograd import slots

    slots.set_grad(self, grad)


def retain_grad(self: Tensor) -> None:
    """Has `backward` fill `.grad`, though this tensor is not a leaf."""
    from pi._autograd import slots

    slots.retain_grad(self)


def register_hook(self: Tensor, hook: Callable[[Tensor], Any]) -> Any:
    """Has `hook` see this tensor's gradient. What it returns, unless None, takes its place."""
    from pi._autograd import slots

    return slots.register_hook(self, hook)
