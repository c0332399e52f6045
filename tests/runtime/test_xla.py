import importlib.util
import sys
import types

import numpy as np
import pytest
import torch

import pi
from pi._ir.reading import walk
from pi._runtime.xla import client
from tests.comparing import in_child
from tests.oracle import assert_close, assert_matches, randn, to_numpy

X, AT = randn(4, 3), np.array([1, 2])


class Cache(pi.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = pi.nn.Linear(3, 100)
        self.register_buffer("rows", pi.zeros(4, 100))
        self.register_buffer("writes", pi.zeros((), dtype=pi.int64))

    def write(self, x, at):
        self.writes += 1
        self.rows[at] = self.linear(x)

    def read(self):
        return self.rows, self.writes


@pytest.mark.parametrize("weights", ["embedded", "external", "inputs"])
@pytest.mark.parametrize("is_lowered", [False, True])
def test_entry_points_share_weights_and_state_that_a_failure_leaves_alone(weights, is_lowered):
    model = Cache()
    specs = pi.TensorSpec(("n", 3)), pi.TensorSpec(("n",), pi.int64)
    program = pi.export(model, {"write": specs, "read": ()}, weights=weights)
    start = program.lower("stablehlo") if is_lowered else program
    compiled = start.compile("xla", parameters=model.state_dict())
    compiled.write(X[:2], AT)
    with pytest.raises(pi.Error, match="out of bounds"):
        compiled.write(X[:2], np.array([0, 4]))
    compiled.write(X[2:3], np.array([-1]))
    expected = np.zeros((4, 100), np.float32)
    expected[1:] = X[:3] @ to_numpy(model.linear.weight).T + to_numpy(model.linear.bias)
    assert_close(compiled.read(), (expected, np.array(2)))


def test_each_size_is_compiled_once(monkeypatch):
    texts, compile = [], client.compile
    monkeypatch.setattr(client, "compile", lambda text, n: texts.append(text) or compile(text, n))
    compiled = pi.export(lambda x: x.sum(0), (pi.TensorSpec((pi.Dim("n", min=0), 3)),)).compile(
        "xla"
    )
    for rows in (4, 0, 4, 1):
        assert_close(compiled(X[:rows]), X[:rows].sum(0))
    assert len(texts) == 3


def test_embedded_weights_are_not_compiled(monkeypatch):
    texts, compile = [], client.compile
    monkeypatch.setattr(client, "compile", lambda text, n: texts.append(text) or compile(text, n))
    program = pi.export(pi.nn.Linear(3, 5000), (X,))
    for start in (program, program.lower("stablehlo")):
        assert_close(start.compile("xla")(X), program.compile("reference")(X))
    assert max(map(len, texts)) < 5000


def test_wide_types_leave_jaxs_config_alone():
    import jax

    wide = np.array([1 + 2.0**-40]), np.array([2**60 + 1]), randn(2, dtype="bfloat16")
    assert_matches(lambda t, *xs: [x * 2 for x in xs], *wide, backend="xla", rtol=0, atol=0)
    assert not jax.config.jax_enable_x64


def countdown(x, at):
    return pi.while_loop(lambda n, y: y.sum() < 1e9, lambda n, y: (n + 1, y + x[n]), (at[0], x[0]))


def asserting(x, at):
    pi._check(at[0].item() < 3, lambda: "it must be small")
    return x


@pytest.mark.parametrize(
    ("model", "bad", "message"),
    [
        (lambda x, at: x[at], [0, -5], "out of bounds for dimension 0 with size 4"),
        (lambda x, at: pi.nn.functional.embedding(at, x), [-1, 0], "out of bounds"),
        (lambda x, at: x.gather(1, at[None]), [3, 0], "out of bounds for dimension 1"),
        (lambda x, at: x.scatter(0, at[None], 1.0), [4, 0], "out of bounds"),
        (lambda x, at: x.select(0, at[0].item()), [4, 0], "out of"),
        (lambda x, at: 7 // at, [1, 0], "ZeroDivisionError"),
        (lambda x, at: at % at, [1, 0], "ZeroDivisionError"),
        (lambda x, at: 7 // at[0].item(), [0, 1], "ZeroDivisionError|zero"),
        (asserting, [3, 0], "it must be small"),
    ],
)
def test_a_failed_check_raises_with_its_line(model, bad, message):
    program = pi.export(model, (X, AT))
    compiled = program.lower("stablehlo").compile()
    assert_close(compiled(X, AT), program.compile("reference")(X, AT))
    with pytest.raises(RuntimeError, match=f"({message}).*test_xla.py"):
        compiled(X, np.array(bad))


def test_only_the_branch_that_is_taken_can_fail():
    def model(x, at):
        return pi.cond(at[0] < 4, lambda: x[at], lambda: x[:2])

    compiled = pi.export(model, (X, AT)).compile("xla")
    assert_close(compiled(X, np.array([9, 9])), X[:2])
    with pytest.raises(pi.Error, match="out of bounds"):
        compiled(X, np.array([0, 9]))


def test_a_failure_ends_a_loop():
    with pytest.raises(pi.Error, match="out of"):
        pi.export(countdown, (X, AT)).compile("xla")(X * 0, AT)


def test_random_numbers_differ_between_draws_and_calls():
    compiled = pi.export(lambda: (pi.rand(2000), pi.rand(2000), pi.randn(2000)), ()).compile("xla")
    first, second, normal = compiled()
    assert not np.array_equal(first, second) and not np.array_equal(first, compiled()[0])
    assert first.min() >= 0 and first.max() < 1 and abs(first.mean() - 0.5) < 0.05
    assert abs(normal.std() - 1) < 0.1


def test_a_forked_child_raises_rather_than_hangs():
    compiled = pi.export(lambda x: x + 1, (X,)).compile("xla")

    def message():
        with pytest.raises(pi.Error) as raised:
            compiled(X)
        return str(raised.value)

    assert "fork" in in_child(message)


def test_a_missing_jax_is_named(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"pi-mlir\[xla\]"):
        pi.export(lambda x: x + 1, (X,)).compile("xla")


@pytest.mark.parametrize(
    ("target", "backend", "message"),
    [
        ("stablehlo", "reference", "use the xla backend"),
        ("iree", "reference", "use the iree backend"),
        ("linalg-on-tensors", "xla", "use the reference backend"),
        ("tosa", None, "no backend can take a program lowered to tosa"),
    ],
)
def test_a_backend_refuses_another_stage(target, backend, message):
    with pytest.raises(pi.LoweringError, match=message):
        pi.export(lambda x: x + 1, (X,)).lower(target).compile(backend)


def _rearranged(t, x):
    kept = x[x > 0]
    joined = t.cat([kept, x[0], x[x < -1]])
    return kept, joined, kept.flip(0), kept.roll(1), t.nn.functional.pad(kept, (2, 1), value=7)


def _ordered(t, x):
    kept = x.log()[x < 1]  # Some are NaN.
    orders = [kept.sort(descending=flag, stable=True) for flag in (False, True)]
    return orders, x.long().unique(), t.bincount(x.long().flatten() % 4, minlength=2)


def _regrouped(t, x):
    columns = x[:, x[0] > 0]
    square = columns[x[:, 0] > 0]
    return columns.flatten(), square.reshape(square.shape[::-1]), square.flatten().cumsum(0)


def _convolved(t, x):
    line, kernel = t.cat([x[0], x[x > 0]])[None, None], t.tensor([[[1.0, 2, -3]]])
    return t.conv1d(line, kernel, stride=2, padding=2), t.conv_transpose1d(line, kernel, stride=2)


def _chosen(t, x):
    def choose(chosen, other):
        return (
            t.cond(x[0, 0] > 0, chosen, other) if t is pi else (other, chosen)[bool(x[0, 0] > 0)]()
        )

    return choose(lambda: x[1:] * 2, lambda: t.cat([x, x])), choose(lambda: x[x > 0], x.flatten)


def _divided(t, x):
    """Where nothing is kept, the divisors are 0, but there is nothing to divide."""
    rows = x[x[:, 0] > 0]
    return (rows < 1).nonzero(), rows.unique(), rows.long() % rows.shape[0]


@pytest.mark.parametrize("case", [_rearranged, _ordered, _regrouped, _convolved, _chosen, _divided])
@pytest.mark.parametrize("shape", [(4, 3), ("n", 3)], ids=["static", "dynamic"])
def test_sizes_that_depend_on_values(case, shape):
    compiled = pi.export(lambda x: case(pi, x), (pi.TensorSpec(shape),)).compile("xla")
    for x in (X, -X, np.abs(X), -np.abs(X)):
        assert_close(compiled(x), to_numpy(case(torch, torch.tensor(x))))


def _thinned(t, x):
    kept = x[x > -1]
    while kept.numel() > 3:
        kept = kept[kept > kept.min()].roll(1)
    return kept, kept.sum()


def _thinned_whole(t, x):
    kept = x.flatten()
    while kept.numel() > 3:
        kept = kept[kept > kept.min()]
    return kept, kept.sum()


@pytest.mark.parametrize(("case", "shape"), [(_thinned, ("n", 3)), (_thinned_whole, (4, 3))])
def test_a_loop_carries_the_length_of_a_padded_dim(case, shape):
    compiled = pi.export(lambda x: case(pi, x), (pi.TensorSpec(shape),)).compile("xla")
    for x in (X, -X):
        assert_close(compiled(x), to_numpy(case(torch, torch.tensor(x))))


def test_a_loop_that_stablehlo_cannot_size_raises():
    def grown(x):
        while x.abs().sum() < 100:
            x = pi.cat([x, x])
        return x

    with pytest.raises(pi.LoweringError, match="cannot grow in StableHLO"):
        pi.export(grown, (pi.TensorSpec((4, 3)),)).compile("xla")
    compiled = pi.export(lambda x: _thinned_whole(pi, x), (pi.TensorSpec(("n", 3)),)).compile("xla")
    with pytest.raises(RuntimeError, match="nor shrink from a dynamic size"):
        compiled(X)


@pytest.mark.parametrize("dtype", [pi.float32, pi.uint8, pi.bool])
def test_a_constant_is_stored_as_state(dtype):
    class Filled(pi.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("kept", pi.zeros(2, dtype=dtype))

        def forward(self):
            before = self.kept.clone()
            self.kept[:] = 200
            return before

    compiled = pi.export(Filled(), ()).compile("xla")
    assert compiled().tolist() == [0, 0]
    assert compiled().tolist() == [True if dtype is pi.bool else 200] * 2


def test_a_gather_from_a_dynamic_dim_that_is_empty():
    program = pi.export(lambda x: x[1:][pi.arange(x.shape[0] - 1)], (pi.TensorSpec(("n",)),))
    assert program.compile("xla")(randn(1)).shape == (0,)


def test_reading_stablehlo_ops_searches_for_no_module(monkeypatch):
    module, searched = pi.export(pi.exp, (X,)).lower("stablehlo").module, []
    assert "stablehlo.exponential" in [op.name for op in walk(module.body)]
    finder = types.SimpleNamespace(find_spec=lambda name, *_: searched.append(name))
    monkeypatch.setattr(sys, "meta_path", [finder, *sys.meta_path])
    list(walk(module.body))
    assert not searched
