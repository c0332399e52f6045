import tracemalloc

import numpy as np
import pytest
import torch

import pi
from pi import nn
from pi.mlir.utils import mlir_mod_ctx
from tests.oracle import assert_close, assert_matches, assert_matches_deferred, randn, to_numpy

RANDOM = [
    ("uniform_", (-1, 3)),
    ("normal_", (1, 2)),
    ("trunc_normal_", (1, 2, -1, 2)),
    ("trunc_normal_", (0, 1, 3, 4)),
    ("xavier_uniform_", (2,)),
    ("xavier_normal_", ()),
    ("kaiming_uniform_", (0.5,)),
    ("kaiming_normal_", (0, "fan_out", "tanh")),
    ("orthogonal_", (2,)),
    ("sparse_", (0.4,)),
]


@pytest.mark.parametrize(("name", "args"), RANDOM)
def test_distributions(name, args):
    def deciles(t):
        t.manual_seed(0)
        values = to_numpy(getattr(t.nn.init, name)(t.empty(100, 400), *args))
        return np.quantile(values, np.linspace(0.1, 0.9, 9)), values.std()

    (actual, _), (expected, spread) = deciles(pi), deciles(torch)
    assert_close(actual, expected, atol=0.05 * spread)


def test_exact_fills():
    def case(t, x):
        init = t.nn.init
        return init.dirac_(x.clone(), 2), init.eye_(x[0].clone()), init.constant_(x[1], 3), x

    assert_matches_deferred(case, randn(6, 2, 3))
    assert_matches(case, randn(6, 2, 3))


def test_orthogonal_rows():
    rows = to_numpy(nn.init.orthogonal_(pi.empty(3, 2, 4))).reshape(3, 8)
    assert_close(rows @ rows.T, np.eye(3, dtype=np.float32))


def test_constructing_allocates_nothing():
    tracemalloc.start()
    nn.init.trunc_normal_(nn.Linear(20_000, 20_000).half().weight)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20e6


def test_a_layer_made_in_a_trace_is_only_its_weights():
    with mlir_mod_ctx() as module:
        nn.Linear(10, 10)(pi.mlir.utils.ones(10))
    names = [op.operation.name for op in module.body.operations]
    assert names == ["torch.vtensor.literal"] * 3 + ["torch.aten.linear"]


def test_export_leaves_a_buffer_that_forward_resets():
    norm = nn.BatchNorm1d(2)
    nn.init.ones_(norm.running_mean)
    program = pi.export(lambda: nn.init.zeros_(norm.running_mean), ())
    assert program.compile("reference")().tolist() == [0, 0]
    assert norm.running_mean.tolist() == [1, 1]
