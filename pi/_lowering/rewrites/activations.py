"""Activations and their gradients. Operands arrive promoted: see `promotion`."""

from __future__ import annotations

import math
from typing import Any

from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._functions.pointwise import where
from pi._infer.rules.pointwise import ops
from pi._lowering.table import TARGETS, Site, rewrite

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
_GELU_SCALE, _GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


def _gelu_tanh(x: Tensor) -> Tensor:
    return ((x + x * x * x * _GELU_CUBIC) * _GELU_SCALE).tanh()


@rewrite("aten.gelu")
def approximate_gelu(site: Site, self: Tensor, approximate: str) -> Tensor | None:
    """The constant for `sqrt(2 / pi)` is wrong in its fourth digit."""
    return self * 0.5 * (_gelu_tanh(self) + 1) if approximate == "tanh" else None


@rewrite("aten.gelu_backward")
def approximate_gelu_slope(site: Site, grad: Tensor, x: Tensor, approximate: str) -> Tensor | None:
    """The constant for `sqrt(2 / pi)` is wrong in its fourth digit."""
    if approximate != "tanh":
        return None
    inner, inner_slope = _gelu_tanh(x), (x * x * (3 * _GELU_CUBIC) + 1) * _GELU_SCALE
    return grad * 0.5 * (inner + 1 + x * (1 - inner * inner) * inner_slope)


@rewrite(*ops("elu celu selu"), targets=TARGETS)
def exponential_unit(site: Site, self: Tensor, *options: Any) -> Tensor:
    """The decomposition subtracts 1 from an exponential, which loses small inputs."""
    if site.name == "aten.celu":
        options = options[0], 1, 1 / options[0]
    alpha, scale, input_scale = options or (_SELU_ALPHA, _SELU_SCALE, 1)
    return where(self > 0, self * scale, (self * input_scale).expm1() * (alpha * scale))


@rewrite("aten.log_sigmoid", "aten.log_sigmoid_forward", targets=TARGETS)
def logarithm_of_sigmoid(site: Site, self: Tensor) -> Any:
    """The sigmoid underflows, or rounds to 1, ahead of its logarithm."""
    tail = (-abs(self)).exp()
    if site.name == "aten.log_sigmoid_forward":
        return aten.log_sigmoid(self), tail
    return where(self > 0, 0.0, self) - tail.log1p()


@rewrite("aten.hardshrink", "aten.softshrink", targets=TARGETS)
def shrinkage(site: Site, self: Tensor, lambd: Any) -> Tensor:
    """The decomposition refuses an int, and turns a NaN into 0."""
    kept = self if site.name == "aten.hardshrink" else where(self > 0, self - lambd, self + lambd)
    return where(abs(self) <= lambd, 0.0, kept)


@rewrite("aten.threshold", targets=TARGETS)
def threshold_of_nan(site: Site, self: Tensor, threshold: Any, value: Any) -> Tensor:
    """The decomposition replaces a NaN."""
    return self.masked_fill(self <= threshold, value)


@rewrite("aten.prelu", targets=TARGETS)
def slopes_by_channel(site: Site, self: Tensor, weight: Tensor) -> Tensor:
    """The weight is broadcast along the last dim, not along the channels."""
    slopes = weight.reshape([weight.numel()] + [1] * (self.ndim - 2) if self.ndim else [])
    return where(self > 0, self, self * slopes)


def _leaky_slope(grad: Tensor, x: Tensor, slope: Any, is_result: bool) -> Tensor:
    return where(x > 0, grad, grad * slope)


def _random_slope(grad: Tensor, x: Tensor, noise: Tensor, *options: Any) -> Tensor:
    lower, upper, training, is_result = options
    if training:
        return grad * noise.to(grad.dtype)
    return _leaky_slope(grad, x, (lower + upper) / 2, is_result)


def _elu_slope(grad: Tensor, *options: Any) -> Tensor:
    alpha, scale, input_scale, is_result, x = options
    curve = x + alpha * scale if is_result else (x * input_scale).exp() * (alpha * scale)
    return where(x <= 0, grad * input_scale * curve, grad * scale)


_GRADIENTS: dict[str, Any] = {
    "aten.leaky_relu_backward": _leaky_slope,
    "aten.rrelu_with_noise_backward": _random_slope,
    "aten.elu_backward": _elu_slope,
    "aten.threshold_backward": lambda grad, x, threshold: where(x <= threshold, 0, grad),
    "aten.hardtanh_backward": lambda grad, x, low, high: where((x <= low) | (x >= high), 0, grad),
    "aten.log_sigmoid_backward": lambda grad, x, _: grad * (-x).sigmoid(),
    "aten.softplus_backward": lambda grad, x, beta, threshold: where(
        x * beta > threshold, grad, grad * (x * beta).sigmoid()
    ),
}


@rewrite(*_GRADIENTS, targets=TARGETS)
def gradient_by_formula(site: Site, *operands: Any) -> Any:
    """These are wrong at their corners, wrong throughout, or taken by some targets only."""
    return _GRADIENTS[site.name](*operands)
