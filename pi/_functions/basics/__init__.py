"""What a tensor is: its dtype, its values, its copies, and the modes that ops run in."""

from pi._core.scalars import item
from pi._functions.basics.grad_mode import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from pi._functions.publishing import tensor_methods

__all__ = ["enable_grad", "inference_mode", "is_grad_enabled", "no_grad", "set_grad_enabled"]


@tensor_methods
class Methods:
    item = item
