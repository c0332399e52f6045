"""Gradients, as in `torch.autograd`. They are emitted into the active trace as ordinary ops."""

from pi._autograd.function import Function
from pi._autograd.passes import backward, grad
from pi._functions.basics.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from pi.autograd import function

__all__ = [
    "Function",
    "backward",
    "enable_grad",
    "function",
    "grad",
    "inference_mode",
    "no_grad",
    "set_grad_enabled",
]
