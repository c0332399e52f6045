import pytest
import torch

import pi
from tests.oracle import assert_matches, assert_module_matches, assert_refused, randn

LAYERS = {
    **dict.fromkeys(
        "ReLU6 SELU GELU Mish GLU Hardsigmoid Hardswish Sigmoid LogSigmoid".split(), ()
    ),
    **dict.fromkeys("Tanh Tanhshrink Softsign Softmax2d".split(), ()),
    **dict.fromkeys("LeakyReLU ELU CELU Hardshrink Softshrink".split(), (0.3,)),
    **dict.fromkeys("Softmax Softmin LogSoftmax".split(), (1,)),
    **dict.fromkeys("RReLU Threshold Hardtanh Softplus".split(), (0.25, 0.5)),
    **dict.fromkeys("ReLU SiLU".split(), (True,)),
}


def layers(t):
    return [getattr(t.nn, name)(*args).eval() for name, args in LAYERS.items()]


@pytest.mark.parametrize("dynamic", [False, True])
def test_layers(dynamic):
    def case(t, x):
        return [layer(x * 3) for layer in layers(t)]

    assert_matches(case, randn(2, 3, 4), dynamic=dynamic)


def test_reprs():
    assert [*map(repr, layers(pi))] == [*map(repr, layers(torch))]


def test_prelu():
    assert_module_matches(lambda t: t.nn.PReLU(3, 0.1), randn(2, 3, 4))


def test_inplace_writes_to_the_argument():
    assert_matches(lambda t, x: t.nn.ELU(inplace=True)(x) + x, randn(5))


def test_rrelu_draws_a_slope_for_each_element():
    x = -abs(randn(50))
    slopes = pi.export(pi.nn.RReLU(0.1, 0.4), (x,)).compile("reference")(x) / x
    assert 0.1 <= slopes.min() < 0.2 < 0.3 < slopes.max() <= 0.4


@pytest.mark.parametrize(
    "case",
    [
        lambda t, x: t.nn.GLU()(x),
        lambda t, x: t.nn.PReLU(2)(x),
        lambda t, x: t.nn.GELU("erf")(x),
        lambda t, x: t.nn.Softmax2d()(x),
        lambda t, x: t.nn.Softshrink(-1)(x),
        lambda t, x: t.nn.SiLU()(x.long()),
    ],
)
def test_refusals(case):
    assert_refused(case, randn(2, 3))
