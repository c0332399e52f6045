import numpy as np
import pytest
import torch

import pi
from pi import nn
from tests.oracle import (
    assert_close,
    assert_matches,
    assert_module_matches,
    assert_refused,
    randn,
    to_numpy,
)

X = randn(3, 4, 5, 2)


def stack(t):
    layers = t.nn
    model = layers.Sequential(
        layers.LayerNorm([5, 2]),
        layers.BatchNorm2d(4, bias=False),
        layers.GroupNorm(2, 4),
        layers.RMSNorm(2),
        layers.InstanceNorm2d(4, affine=True),
        layers.InstanceNorm2d(4, track_running_stats=True),
        layers.LocalResponseNorm(2, alpha=0.5),
        layers.CrossMapLRN2d(3, alpha=0.5),
        layers.SyncBatchNorm(4),
    )
    for parameter in model.parameters():
        layers.init.uniform_(parameter, 0.5, 1.5)
    return model


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("training", [False, True])
def test_layers(training, dynamic):
    others = () if dynamic else ("tosa", "stablehlo")
    assert_module_matches(lambda t: stack(t).train(training), X, dynamic=dynamic, lower=others)


def test_reprs():
    assert repr(stack(pi)) == repr(stack(torch))


@pytest.mark.parametrize(
    "build",
    [
        lambda t: t.nn.BatchNorm2d(4, momentum=0.3),
        lambda t: t.nn.BatchNorm2d(4, momentum=None),
        lambda t: t.nn.InstanceNorm2d(4, track_running_stats=True),
    ],
)
def test_running_statistics_are_the_programs_state(build):
    def stepper(model):
        return lambda x: (model(x), [buffer.clone() for buffer in model.buffers()])

    model, oracle = build(pi), stepper(build(torch))
    compiled = pi.export(stepper(model), (pi.TensorSpec(("n", 4, 5, 2)),)).compile("reference")
    for batch in (X, randn(2, 4, 5, 2) + 3):
        assert_close(compiled(batch), to_numpy(oracle(torch.from_numpy(batch))))
    assert not model.running_mean.numpy().any()


def test_narrow_input_with_float32_parameters():
    def case(t, x, w):
        F = t.nn.functional
        return F.batch_norm(x, w, w.exp(), w, w), F.group_norm(x, 2, w, w), F.rms_norm(x, [2])

    assert_matches(case, randn(3, 4, 2, dtype="bfloat16"), randn(4))


@pytest.mark.parametrize(
    "case",
    [
        lambda t, x: t.nn.BatchNorm2d(3)(x),
        lambda t, x: t.nn.BatchNorm1d(4)(x),
        lambda t, x: t.nn.BatchNorm2d(4)(x[:1, :, :1, :1]),
        lambda t, x: t.nn.BatchNorm2d(4).double()(x),
        lambda t, x: t.nn.InstanceNorm2d(3, affine=True)(x),
        lambda t, x: t.nn.LayerNorm(5)(x),
        lambda t, x: t.nn.RMSNorm(5)(x),
        lambda t, x: t.layer_norm(x.long(), [2]),
        lambda t, x: t.group_norm(x, 3),
        lambda t, x: t.nn.functional.batch_norm(x, None, None),
        lambda t, x: t.nn.functional.dropout(x, 1.5),
        lambda t, x: t.nn.functional.dropout(x.long()),
    ],
)
def test_refusals(case):
    assert_refused(case, X)


def test_dropout_in_training():
    def model(x):
        F = nn.functional
        return F.dropout(x, 0.25), F.dropout(x, 0.25), F.dropout1d(x), F.alpha_dropout(x, 0.2, True)

    x = randn(40, 50, 8)
    first, second, channels, alpha = pi.export(model, (x,)).compile("reference")(x)
    kept = first != 0
    assert kept.mean() == pytest.approx(0.75, abs=0.02)
    assert (kept == (second != 0)).mean() == pytest.approx(0.625, abs=0.02)
    assert_close(first[kept], x[kept] / 0.75)
    kept = channels.any(-1)
    assert kept.mean() == pytest.approx(0.5, abs=0.05)
    assert_close(channels[kept], x[kept] * 2)
    assert (alpha.mean(), alpha.std()) == pytest.approx((0, 1), abs=0.04)
    assert np.unique(alpha, return_counts=True)[1].max() / x.size == pytest.approx(0.2, abs=0.02)


def test_dropout_in_evaluation_is_its_input():
    x = pi.ones(2, 3, 4)
    assert nn.Dropout().eval()(x) is x
    assert pi.feature_dropout_(x, 0.5, False) is x
