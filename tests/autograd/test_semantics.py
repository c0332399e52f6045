"""Leaves, aliases, hooks, higher orders, `Function`, custom ops and `cond`, against PyTorch."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import pi
from tests.oracle import assert_close, assert_matches, assert_refused, randn

X, Y = randn(3, 4), randn(3, 4, seed=1)


def _leaves(*tensors):
    return [x.detach().clone().requires_grad_() for x in tensors]


def writes_through_views(t, x, y):
    z = x * 2
    row = z[1]
    z[:, :2] += y[:, 2:].sin()
    z.t()[3].mul_(3)
    buffer = t.zeros_like(z)
    buffer[0], buffer[2] = row, y[0]
    (buffer.square().sum() + z.cos().sum()).backward()


def detaches(t, x, y):
    with t.no_grad():
        constant = x * y
    (x * x.detach() + constant * y).sum().backward()


def writes_unseen(t, x, y):
    a, b = x + y, x - y
    row = a[0]
    with t.no_grad():
        a[0].mul_(2)
        row.sum()
    b.data.clamp_(-0.5, 0.5)
    (a.square().sum() + b.square().sum() + row.sin().sum()).backward()


def accumulates(t, x, y):
    (x + y).sum().backward()
    x.grad.mul_(3)
    (x * y).backward(y.detach())
    (x * y).sum().backward(inputs=[y])


def updates_a_leaf(t, x, y):
    for _ in range(2):
        x.grad = None
        (x.square() * y).sum().backward()
        with t.no_grad():
            x -= 0.1 * x.grad


def freezes_for_a_while(t, x, y):
    x.requires_grad_(False)
    frozen = x * y
    x.requires_grad_(True)
    (frozen * x).sum().backward()


def shares_data_with_a_parameter(t, x, y):
    data = x.detach()
    weight = t.nn.Parameter(data)
    (weight * data * x * y).sum().backward()
    return weight.grad


def hooks_and_retains(t, x, y):
    z = x * y
    z.retain_grad()
    z.register_hook(lambda grad: grad * 2)
    z.register_hook(lambda grad: grad * 100).remove()
    x.register_hook(lambda grad: grad.clamp(-1, 1))
    (z.sin() + z).sum().backward()
    return z.grad


def differentiates_twice(t, x, y):
    hidden = t.nn.functional.gelu(t.nn.functional.layer_norm(x, [4]) @ y.t()).relu()
    (slope,) = t.autograd.grad(hidden.softmax(1)[:, 0].sum(), x, create_graph=True)
    slope.square().sum().backward()


def penalizes_a_convolution(t, x, y):
    image = t.nn.functional.conv2d(x[None, None], y[None, None, :2, :2], padding=1).tanh()
    (slope,) = t.autograd.grad(t.nn.functional.avg_pool2d(image, 2).sum(), x, create_graph=True)
    slope.square().sum().backward()


def stops_at_a_result(t, x, y):
    z = x.exp()
    found = t.autograd.grad((z * x).sum(), [z, x, y], allow_unused=True)
    assert x.grad is None
    return found


def promotes(t, x, y):
    (x.double() * y[0] + t.arange(4)).sum().backward()


def rotates_as_complex(t, x, y):
    turned = t.view_as_complex(x.unflatten(1, (2, 2))) * t.polar(y[:, :2].abs(), y[:, 2:])
    t.view_as_real(turned).sin().sum().backward()


def spells_out_ops_across_passes(t, x, y):
    first = t.einsum("ij,ij->ij", x, y)
    first.sum().backward(retain_graph=True)
    second = t.einsum("ij->ij", first)
    loss = second.square().sum()
    y.requires_grad_(False)
    loss.backward()
    return second + first


def solves_large_systems(t, x, y):
    rows = t.cat([x, y], 1).flatten()[:20].view(10, 2)
    A = rows @ rows.t() + t.eye(10) + rows[:, :1] / 10
    L = t.linalg.cholesky(A + A.t())
    total = t.linalg.solve(A, rows).sum() + A.logdet() + A.inverse().det() + L.sum()
    (total + t.linalg.solve_triangular(L, rows, upper=False).sum()).backward()


def defines_functions(t, x, y):
    class Scaled(t.autograd.Function):
        @staticmethod
        def forward(ctx, a, factor, b):
            assert not (a * b).requires_grad
            result = (a * factor).round()
            ctx.save_for_backward(b, result)
            ctx.factor = factor
            return result, a + b, a.argmax()

        @staticmethod
        def backward(ctx, first, unused, _):
            b, result = ctx.saved_tensors
            return first * ctx.factor * b + unused, None, first * result

    class Reversed(t.autograd.Function):
        @staticmethod
        def forward(a, factor=2):
            return a.view_as(a)

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.factor = inputs[1]

        @staticmethod
        def backward(ctx, grad):
            return -grad * ctx.factor, None

    class InPlace(t.autograd.Function):
        @staticmethod
        def forward(ctx, a):
            ctx.mark_dirty(a)
            return a.add_(1)

        @staticmethod
        def backward(ctx, grad):
            return grad * 5

    z = x * y
    InPlace.apply(z)
    (Scaled.apply(x, 3, y[0])[0] * Reversed.apply(y) + z.square()).sum().backward()


CASES = [
    writes_through_views,
    detaches,
    writes_unseen,
    accumulates,
    updates_a_leaf,
    freezes_for_a_while,
    shares_data_with_a_parameter,
    hooks_and_retains,
    differentiates_twice,
    penalizes_a_convolution,
    stops_at_a_result,
    promotes,
    rotates_as_complex,
    spells_out_ops_across_passes,
    solves_large_systems,
    defines_functions,
]


def _with_gradients(case):
    def run(t, *tensors):
        x, y = _leaves(*tensors)
        return case(t, x, y), x.grad, y.grad

    return run


@pytest.mark.parametrize("case", CASES)
def test_matches_pytorch(case):
    assert_matches(_with_gradients(case), X, Y)


@pytest.mark.parametrize("case", [writes_through_views, differentiates_twice, defines_functions])
def test_sizes_may_be_dynamic(case):
    specs = [pi.TensorSpec([pi.Dim("rows", min=3), 4])] * 2
    compiled = pi.export(lambda *xs: _with_gradients(case)(pi, *xs), specs).compile("reference")
    x, y = randn(5, 4), randn(5, 4, seed=1)
    expected = _with_gradients(case)(torch, torch.tensor(x), torch.tensor(y))
    assert_close(compiled(x, y)[1:], [grad.numpy() for grad in expected[1:]])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (lambda t, x: x.sum().backward(), "does not require grad"),
        (lambda t, x: (_leaves(x)[0] * 2).backward(), "scalar outputs"),
        (lambda t, x: (_leaves(x)[0] * 2).backward(x[0]), "gradient of an output"),
        (lambda t, x: t.autograd.grad(_leaves(x)[0].sum(), _leaves(x)), "allow_unused"),
        (lambda t, x: setattr(_leaves(x)[0], "grad", x[0]), "assigned grad"),
        (lambda t, x: x.register_hook(print), "doesn't require"),
    ],
)
def test_refuses_what_pytorch_refuses(case, message):
    assert_refused(case, X, match=message)


def _export(function, *shapes):
    return pi.export(function, tuple(pi.TensorSpec(x, requires_grad=True) for x in shapes))


def test_a_missing_rule_names_the_op_and_its_line():
    def model(x):
        y = pi.ops.aten.resize(x, [2])
        y.sum().backward()

    with pytest.raises(pi.UnsupportedError, match=r"(?s)aten.resize has no gradient.*y = pi.ops"):
        _export(model, [2])


def test_gradients_need_a_trace():
    weight = pi.ones(2, requires_grad=True)
    doubled = weight * 2
    with pytest.raises(pi.TraceError, match="needs a trace"):
        doubled.sum().backward()
    with pytest.raises(pi.UnsupportedError, match="computed outside the trace"):
        _export(lambda x: (x * doubled).sum().backward(), [2])


def test_a_function_runs_outside_a_trace_and_needs_no_backward_for_inference():
    class Doubled(pi.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

    assert Doubled.apply(pi.ones(2, requires_grad=True)).tolist() == [2, 2]
    assert_close(_export(Doubled.apply, X.shape).compile("reference")(X), X * 2)
    with pytest.raises(pi.UnsupportedError, match="needs a backward"):
        _export(lambda x: Doubled.apply(x).sum().backward(), [2])


def test_dropout_masks_its_gradient_as_it_did_its_input():
    def model(x, value):
        dropped = pi.nn.functional.dropout(x, 0.5)
        attended = pi.nn.functional.scaled_dot_product_attention(x, x, value, dropout_p=0.5)
        grads = [pi.autograd.grad(y.sum(), z)[0] for y, z in ((dropped, x), (attended, value))]
        return dropped, attended, *grads

    x, identity = randn(1, 8, 8), np.eye(8, dtype=np.float32)[None]
    dropped, weights, of_x, of_value = _export(model, x.shape, x.shape).compile("reference")(
        x, identity
    )
    assert set(np.unique(of_x)) == {0, 2}
    assert_close(dropped, x * of_x)
    assert (weights == 0).any()
    assert_close(of_value[0, :, 0], weights[0].sum(0))


def test_cond_differentiates_the_branch_that_it_takes():
    def model(x, y):
        z = x * y
        chosen = pi.cond(x.sum() > 0, lambda: (z * x.detach()).sin() + x, lambda: y)
        chosen.square().sum().backward()
        return x.grad, y.grad

    compiled = _export(model, X.shape, X.shape).compile("reference")
    for given in (np.abs(X), -np.abs(X)):
        x, y = _leaves(torch.tensor(given), torch.tensor(Y))
        chosen = (x * y * x.detach()).sin() + x if x.sum() > 0 else y
        expected = torch.autograd.grad(chosen.square().sum(), [x, y], materialize_grads=True)
        assert_close(compiled(given, Y), [grad.numpy() for grad in expected])


def test_a_loop_has_no_gradient():
    def model(x):
        pi.while_loop(lambda x: x.sum() < 9, lambda x: (x * 2,), (x,))[0].sum().backward()

    with pytest.raises(pi.UnsupportedError, match="prim.Loop has no gradient"):
        _export(model, [2])


def test_a_custom_op_has_its_bodys_gradient_or_its_own():
    cube = pi.library.custom_op("gradients::cube", lambda x: x * x * x)

    def slopes():
        program = _export(lambda x: pi.autograd.grad(cube(x).sum(), x)[0], X.shape)
        assert "gradients.cube" in str(program.module)
        return program.compile("reference")(X)

    assert_close(slopes(), 3 * X * X)
    cube.register_autograd(
        lambda ctx, grad: grad * ctx.saved_tensors[0],
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    )
    assert_close(slopes(), X)


def test_a_builder_captures_a_backward_graph():
    x, y = pi.rand(3, 4, requires_grad=True), pi.rand(3, 4)
    builder = pi.ModuleBuilder()
    with builder.capture_function("both", [x, y]) as f:
        loss = (x * y).sum()
        loss.backward()
        f.returns([loss, x.grad])
    assert x.grad is None
    assert_close(builder.program().compile("reference").both(X, Y), [np.asarray((X * Y).sum()), Y])


def test_threads_share_a_model_and_leave_it_without_gradients():
    model = pi.nn.Linear(4, 1, bias=False)

    def gradient(factor):
        def step(x):
            (model(x).sum() * factor).backward()
            return model.weight.grad

        return pi.export(step, (X,))

    with ThreadPoolExecutor(3) as pool:
        programs = list(pool.map(gradient, (1, 2, 3)))
    for factor, program in enumerate(programs, 1):
        assert_close(program.compile("reference")(X), X.sum(0, keepdims=True) * factor)
    assert model.weight.grad is None
