import numpy as np
import pytest
import torch

import pi
from tests.oracle import (
    assert_close,
    assert_matches,
    assert_matches_deferred,
    assert_refused,
    randn,
    to_numpy,
)


def from_data(t, x):
    data = [3, 2.5, True, 1j, [], [[], []], [[1, 2.0], [True, 4]], range(3), np.float64(2)]
    data += [np.arange(3, dtype=np.int8), [np.ones(2), np.zeros(2)], [x[0, 0], 2], [x.shape[0], 1]]
    return [*map(t.tensor, data), t.tensor([1.7, -1.7], dtype=t.int8), x.new_tensor([1, 2])]


def filled(t, x):
    rows = x.shape[0]
    return [
        t.zeros(rows, 2), t.ones((rows,), dtype=t.uint8), t.zeros(size=(), dtype=t.cfloat),
        t.full((rows,), 200, dtype=t.uint8), t.full((2,), True), t.full((2,), 1 + 2j),
        t.full((2,), rows), t.full_like(x, rows, dtype=t.bool), t.full((2,), x[0, 0]),
        x.new_full((2,), 3), x.new_ones(rows), t.ones_like(x, dtype=t.int8), t.eye(rows, 4),
        t.scalar_tensor(2), t.Tensor([1, 2]), t.LongTensor([1.5]), x.new([4]),
    ]  # fmt: skip


def ranges(t, x):
    n = x.shape[1]
    return [
        t.arange(n), t.arange(n, 0, -2), t.arange(1, n, dtype=t.float16), t.arange(0, n, 0.5),
        t.arange(0, 1, 0.1), t.arange(0, 5.5, 1.5, dtype=t.int64), t.arange(t.tensor(3)),
        t.arange(250, 256, dtype=t.uint8), t.linspace(-1, 1, n), t.linspace(0, 9, 4, dtype=t.int32),
        t.linspace(1j, 2, 3), t.linspace(3, 4, 1), t.logspace(0, 2, 5), t.tril_indices(4, 3, -1),
        t.hann_window(n), t.hamming_window(n, False), t.blackman_window(6), t.bartlett_window(1),
        t.kaiser_window(5),
    ]  # fmt: skip


def signal_windows(t, x):
    windows = t.signal.windows
    return [
        getattr(windows, name)(length, sym=sym, **{"a": [0.4, 0.6]} if "l_cos" in name else {})
        for name in pi.signal.windows.__all__
        for length, sym in [(1, False), (4, True), (5, False)]
    ] + [windows.exponential(6, center=1, tau=2, sym=False, dtype=t.float64)]


@pytest.mark.parametrize("case", [from_data, filled, ranges, signal_windows])
def test_factories(case):
    assert_matches(case, randn(3, 5), dynamic=True)
    assert_matches_deferred(case, randn(3, 5))


REFUSED = [
    lambda t: t.tensor([[1, 2], [3]]),
    lambda t: t.tensor([300], dtype=t.uint8),
    lambda t: t.tensor([2**63]),
    lambda t: t.tensor([None]),
    lambda t: t.zeros(-1),
    lambda t: t.zeros(2, device="nowhere"),
    lambda t: t.zeros(2, dtype=t.int64, requires_grad=True),
    lambda t: t.full((2,), 1e9, dtype=t.float16),
    lambda t: t.arange(3, 0),
    lambda t: t.arange(0, 3, 0),
    lambda t: t.rand(2, dtype=t.int64),
    lambda t: t.randint(3, 3, (2,)),
    lambda t: t.ones(2).normal_(std=-1),
    lambda t: t.ones(2).multinomial(3),
    lambda t: t.ones(2).copy_(t.ones(3)),
]


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(case):
    assert_refused(case)


def test_a_seed_gives_pytorchs_numbers():
    def draws(t):
        t.manual_seed(7)
        t.rand(2**21 + 3)  # Never evaluated, but passed over.
        own = t.Generator().manual_seed(1)
        return [
            t.rand(2, 3), t.randn(3), t.rand(2, dtype=t.float64), t.randn(2), t.randn(37),
            t.empty(4, 5).t().uniform_(-2, 2), t.randint(-3, 9, (5,)), t.randint(2**40, (3,)),
            t.empty(3, dtype=t.int32).random_(), t.randperm(6), t.randn(20, generator=own),
            t.nn.Conv2d(2, 3, 3).weight, t.nn.Embedding(5, 7).weight,
        ][::-1]  # fmt: skip

    assert_close(to_numpy(draws(pi)), to_numpy(draws(torch)))


def test_the_generators_state_can_be_restored():
    state = pi.get_rng_state()
    first, second = pi.randn(3).tolist(), pi.randn(3).tolist()
    pi.set_rng_state(state)
    assert first != second
    assert pi.randn(3).tolist() == first


COUNT = 20000
# How to sample, with the mean and the standard deviation.
DISTRIBUTIONS = [
    (lambda x: pi.rand_like(x) - pi.rand_like(x), 0, 6**-0.5),
    (lambda x: x.normal_(1, 2), 1, 2),
    (lambda x: pi.randint(-2, 2, x.shape), -0.5, 1.25**0.5),
    (lambda x: x.exponential_(2), 0.5, 0.5),
    (lambda x: x.bernoulli_(0.2), 0.2, 0.4),
    (lambda x: x.geometric_(0.5), 2, 2**0.5),
    (lambda x: x.log_normal_(0, 0.5).log(), 0, 0.5),
    (lambda x: x.cauchy_().atan(), 0, np.pi / 12**0.5),
    (lambda x: pi.tensor([4.0, 0, 1]).multinomial(COUNT, True), 0.4, 0.8),
    (lambda x: pi.tensor([4.0, 0, 1]).expand(COUNT, 3).multinomial(1), 0.4, 0.8),
    (lambda x: pi.nn.functional.dropout(x + 1, 0.5), 1, 1),
]


def test_distributions_inside_and_outside_a_trace():
    def sample_all():
        return [sample(pi.zeros(COUNT)) for sample, _, _ in DISTRIBUTIONS]

    pi.manual_seed(0)
    for run in (pi.export(sample_all, ()).compile("reference"), lambda: to_numpy(sample_all())):
        for (_, mean, std), values, again in zip(DISTRIBUTIONS, run(), run(), strict=True):
            assert values.mean() == pytest.approx(mean, abs=0.04 * std)
            assert values.std() == pytest.approx(std, rel=0.05)
            assert not np.array_equal(values, again)
