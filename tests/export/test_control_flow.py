import numpy as np
import pytest

import pi
from pi import nn
from tests.comparing import assert_close, randn
from tests.filecheck_ir import filecheck

X = randn(3, 4)
SPEC = pi.TensorSpec(("n", 4))


class Switch(nn.Module):
    def __init__(self):
        super().__init__()
        self.high, self.low = nn.Linear(4, 2, bias=False), nn.Linear(4, 2, bias=False)

    def forward(self, x):
        return pi.cond(x.sum() > 0, self.high, self.low, (x,)) + self.high(x)


@pytest.mark.parametrize("weights", ["embedded", "external"])
def test_cond_closes_over_weights(backend, weights):
    model = Switch()
    program = pi.export(model, (SPEC,), weights=weights)
    filecheck(program, "CHECK: torch.prim.If {{.*}} -> (!torch.vtensor<[?,2],f32>)")
    compiled = program.compile(backend, parameters=model.state_dict())
    high, low = (p.detach().numpy() for p in model.parameters())
    assert_close(compiled(abs(X)), abs(X) @ (high + high).T)
    assert_close(compiled(-abs(X)), -abs(X) @ (high + low).T)


def test_branches_on_sizes_nest_and_may_differ_in_size(backend):
    def model(x):
        def long():
            return pi.cond(x[0, 0] > 0, lambda: (x[2:], 1), lambda: (x[2].view(1, 4), 2))

        rows, code = pi.cond(x.shape[0] > 2, long, lambda: (pi.cat([x, x]), 3))
        return rows * code

    compiled = pi.export(model, (SPEC,)).compile(backend)
    tall = abs(randn(5, 4))
    assert_close(compiled(tall), tall[2:])
    assert_close(compiled(-tall), -tall[2:3] * 2)
    assert_close(compiled(X[:1]), X[[0, 0]] * 3)


def test_while_loop_carries_tensors_and_ints(backend):
    scale = pi.tensor(2.0)

    def model(x):
        def body(count, y):
            y = y * scale
            y[0] += count
            return count + 1, y

        return pi.while_loop(lambda count, y: y.sum() < 100, body, (0, x))

    compiled = pi.export(model, (SPEC,)).compile(backend)
    for start in (abs(X), abs(X[:1]), abs(X) + 100):
        count, y = 0, start
        while y.sum() < 100:
            y = y * 2
            y[0] += count
            count += 1
        assert_close(compiled(start), (count, y))


def test_a_stale_view_read_in_a_branch_is_still_right_after_it():
    def model(x):
        y = x.clone()
        row = y[0]
        y += 1
        return pi.cond(x.sum() > 0, lambda: row * 2, lambda: row * 3) + row

    assert_close(pi.export(model, (X,)).compile("reference")(abs(X)), (abs(X)[0] + 1) * 3)


def test_outside_a_trace_they_just_run():
    x = pi.ones(2)
    assert pi.cond(x.sum() > 3, lambda: x, lambda: -x).tolist() == [-1, -1]
    assert pi.while_loop(lambda y: y.sum() < 9, lambda y: (y * 2,), (x,))[0].tolist() == [8, 8]


def leaks(x):
    kept = []
    pi.cond(x.sum() > 0, lambda: kept.append(x + 1) or x, lambda: x)
    return kept[0]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda x: pi.cond(x > 0, lambda: x, lambda: x), "one element"),
        (lambda x: pi.cond(x.sum() > 0, lambda: x, lambda: (x, x)), "same structure"),
        (lambda x: pi.cond(x.sum() > 0, lambda: x, x.double), "agree in dtype"),
        (lambda x: pi.cond(x.sum() > 0, lambda: x.add_(1), lambda: x), "did not make"),
        (lambda x: pi.while_loop(lambda y: y.sum() > 0, lambda y: y[1:], (x,)), "turns a carried"),
        (lambda x: pi.while_loop(lambda y: y.sum() > 0, lambda y: y.add_(1), (x,)), "did not make"),
        (leaks, "not returned"),
    ],
)
def test_what_cannot_be_recorded_is_refused(model, message):
    with pytest.raises(pi.Error, match=message):
        pi.export(model, (X,))


def test_a_refused_branch_leaves_the_trace_sound():
    def model(x):
        with pytest.raises(pi.TraceError):
            pi.cond(x.sum() > 0, lambda: x + 1, lambda: None)
        return x + 1

    assert_close(pi.export(model, (X,)).compile("reference")(X), np.float32(1) + X)
