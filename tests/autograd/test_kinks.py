"""Gradients at ties, kinks and extremes, which random samples never meet."""

import functools

import numpy as np
import pytest
import torch

import pi
from tests.oracle import assert_close, assert_matches, randn

POINTS = np.array([-100, -20, -3, -1, -0.5, 0, 0, 0.5, 1, 1, 3, 6, 20, 100], np.float32)
OTHERS = np.array([-100, 2, 0, -1, 0.5, 0, 1, 0.5, 0, 2, 3, -6, 21, 100], np.float32)
UNARY = {
    "": "abs sign relu sigmoid tanh erf erfc sinc frac asinh atan square angle norm std amax max "
    "median prod",
    "nn.functional.": "relu6 elu selu celu gelu silu mish softplus softsign hardtanh hardswish "
    "hardsigmoid hardshrink softshrink tanhshrink leaky_relu logsigmoid",
    "special.": "ndtr log_ndtr erfcx i0e i1e expit",
}
POSITIVE = "sqrt log1p lgamma digamma special.entr special.i0 special.i1"
BINARY = {
    "": "maximum minimum fmax fmin clamp_min clamp_max atan2 logaddexp copysign dist hypot",
    "nn.functional.": "l1_loss smooth_l1_loss huber_loss binary_cross_entropy_with_logits "
    "pairwise_distance",
}


def _names(table):
    return [prefix + name for prefix, names in table.items() for name in names.split()]


@pytest.mark.parametrize(
    ("names", "arrays"),
    [
        (_names(UNARY), [POINTS]),
        (POSITIVE.split(), [POINTS[5:-1]]),
        (_names(BINARY), [POINTS, OTHERS]),
    ],
    ids=["unary", "positive", "binary"],
)
def test_matches_pytorch(names, arrays):
    def gradients(t, *tensors):
        leaves = [x.requires_grad_() for x in tensors]
        functions = (functools.reduce(getattr, name.split("."), t) for name in names)
        return [t.autograd.grad(function(*leaves).sum(), leaves) for function in functions]

    actual = pi.export(lambda *xs: gradients(pi, *xs), arrays).compile("reference")(*arrays)
    # In float32, PyTorch's own formulas lose digits at the extremes.
    expected, wrong = gradients(torch, *(torch.tensor(x).double() for x in arrays)), {}
    for name, ours, theirs in zip(names, actual, expected, strict=True):
        try:
            assert_close(ours, [x.float().numpy() for x in theirs])
        except AssertionError:
            wrong[name] = ours, theirs
    assert not wrong, "\n".join(map(str, wrong.items()))


@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
def test_a_convolution_of_no_images(name):
    def case(t, images, filters):
        result = getattr(t, name)(images.requires_grad_(), filters.requires_grad_())
        return t.autograd.grad(result.sum(), (images, filters))

    assert_matches(case, randn(0, 3, 3, 6), randn(3, 3, 3, 2))
