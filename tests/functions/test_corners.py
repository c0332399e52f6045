"""Corners that other people's suites reach."""

import numpy as np
import pytest
import torch

import pi
from tests.oracle import assert_close, assert_matches, assert_refused, randn

X = randn(3, 3)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_nan_has_a_sign(dtype):
    values = np.array([[np.nan, -np.nan, 0.0], [-0.0, -np.inf, 2.0]], dtype)

    def case(t, x):
        return x.signbit(), x[0, 1].signbit(), t.copysign(t.ones_like(x), x)

    assert_matches(case, values)
    assert_matches(case, values, dynamic=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda t, x, out: t.addmm(x, x, x, out=out),
        lambda t, x, out: t.amax(x, 0, out=out),
        lambda t, x, out: t.aminmax(x, dim=0, out=(x[0].clone(), out)),
        lambda t, x, out: t.argmin(x, 0, out=out),
        lambda t, x, out: t.bmm(x[None], x[None], out=out),
        lambda t, x, out: t.complex(x, x, out=out.to(t.complex128)),
        lambda t, x, out: t.cummax(x, 0, out=(out, out.long())),
        lambda t, x, out: t.dot(x[0], x[0], out=out),
        lambda t, x, out: t.gather(x, 0, x.long() * 0, out=out),
        lambda t, x, out: t.index_select(x, 0, t.arange(2), out=out),
        lambda t, x, out: t.kthvalue(x, 1, out=(out, out.long())),
        lambda t, x, out: t.masked_select(x, x > 0, out=out),
        lambda t, x, out: t.take(x, t.arange(2), out=out),
        lambda t, x, out: t.topk(x, 1, out=(out, out.long())),
        lambda t, x, out: t.where(x > 0, x, x, out=out),
    ],
)
def test_some_functions_do_not_cast_into_out(call):
    assert_refused(lambda t, x: call(t, x, t.empty(0, dtype=t.float64)), X)


def test_scalar_ops_give_numbers():
    def case(t, x):
        aten = t.ops.aten
        folded = float(aten.sqrt(5)), float(aten.sub(1.5, 2.0)), bool(aten.Bool(5.0))
        return *folded, aten.all([True, False]), aten.Float(aten.ScalarImplicit(x))

    x = np.array(3)
    assert pi.export(lambda x: case(pi, x), (x,)).compile("reference")(x) == case(
        torch, torch.tensor(x)
    )


@pytest.mark.parametrize("training", [False, True])
def test_rrelu_backward_only_reads_its_noise(training):
    def case(t, grad, x, noise):
        return t.ops.aten.rrelu_with_noise_backward(grad, x, noise, 0.1, 0.9, training, False)

    assert_matches(case, X, randn(3, 3, seed=1), randn(3, 3, seed=2))


@pytest.mark.parametrize(
    "case",
    [
        lambda t, x: t.max(2, x),
        lambda t, x: t.nn.HuberLoss(delta=1j),
        lambda t, x: t.nn.functional.cross_entropy(x, x[:2]),
    ],
)
def test_refusals_have_pytorchs_class(case):
    assert_refused(case, X)


def test_any_nonzero_alpha_is_true_for_bools():
    flags = np.array([True, False])
    assert_matches(lambda t, x: [x.add(x[:, None], alpha=alpha) for alpha in (-1, 0, 2)], flags)


@pytest.mark.parametrize("training", [True, False])
def test_the_norms_of_ops_update_their_running_statistics(training):
    def case(t, x):
        aten, running = t.ops.aten, [(t.zeros(3), t.ones(3)) for _ in range(3)]
        return running, [
            aten.batch_norm(x, None, None, *running[0], training, 0.3, 1e-5, False),
            aten.instance_norm.default(x, None, None, *running[1], training, 0.3, 1e-5, False),
            aten.native_batch_norm(x, None, None, *running[2], training, momentum=0.3, eps=1)[0],
        ]

    assert_matches(case, randn(2, 3, 4))


def test_a_backward_op_gives_none_for_what_its_mask_leaves_out():
    def case(t, grad, x):
        weight, mask = t.ones(3), [True, False, True]
        _, mean, rstd = t.ops.aten.native_layer_norm(x, [3], weight, weight, 1e-5)
        found = t.ops.aten.native_layer_norm_backward(
            grad, x, [3], mean, rstd, weight, weight, mask
        )
        assert found[1] is None
        return found[0], found[2]

    assert_matches(case, randn(2, 3), randn(2, 3, seed=1))


def test_the_auxiliary_results_of_a_sum_of_bags():
    def case(t, weight):
        indices, offsets = t.tensor([1, 2, 0, 2, 1]), t.tensor([0, 3, 3])
        bags, spaced = t.ops.aten._embedding_bag, t.arange(10.0)[::2]
        return (
            bags(weight, indices, offsets),
            bags(weight.T, indices, offsets),
            bags(weight, indices, offsets, per_sample_weights=spaced),
        )

    assert_matches(case, randn(3, 4))


@pytest.mark.parametrize("convolve", ["conv1d", "conv_transpose1d"])
def test_the_gradient_of_a_convolution_in_a_dynamic_number_of_groups(convolve):
    def case(t, x):
        x = x.clone().requires_grad_()
        result = getattr(t, convolve)(x[None], x[:, None, :2].cos(), groups=x.shape[0])
        return t.autograd.grad(result.sin().sum(), x)

    compiled = pi.export(lambda x: case(pi, x), (pi.TensorSpec(("n", 4)),)).compile("reference")
    for x in (randn(1, 4), randn(3, 4)):
        assert_close(compiled(x)[0], case(torch, torch.tensor(x))[0].numpy())


def test_a_convolution_of_a_selection_with_no_channels_has_none():
    def case(t, x):
        return t.nn.functional.conv1d(x[x[:, 0] > 100][None], t.ones(2, 0, 2), padding=2)

    assert_matches(case, randn(3, 4))
