"""Where gradients go once a tensor has been overwritten through one of its aliases."""

import pytest

from tests.oracle import assert_matches, assert_module_matches, randn


@pytest.mark.parametrize(
    "view_of", [lambda w: w[2:], lambda w: w.t()[0], lambda w: w.tensor_split(3)[1]]
)
@pytest.mark.parametrize("through_detach", [True, False])
def test_gradient(view_of, through_detach):
    def build(t):
        class Model(t.nn.Linear):
            def forward(self, x):
                view = view_of(self.weight)
                with t.no_grad():
                    (view.detach() if through_detach else self.weight).add_(x)
                return t.autograd.grad(view.sin().sum() + self.weight.cos().sum(), self.weight)

        return Model(2, 3, bias=False)

    assert_module_matches(build, randn())


def _scaled(alias, base, w):
    alias.mul_(w)


def _in_part(alias, base, w):
    alias[1:] = w[:2]
    alias[0] += w[2]


def _then_through_the_base(alias, base, w):
    alias.view(3, 1)[1:].add_(w[:2, None] * 2)
    base.detach()[0] = 5


@pytest.mark.parametrize("write", [_scaled, _in_part, _then_through_the_base])
@pytest.mark.parametrize("source", [lambda x, w: x + 1, lambda x, w: x + w])
def test_a_detached_alias_has_a_history_of_its_own(write, source):
    def case(t, x, w):
        w.requires_grad_()
        base = source(x, w)
        alias = base.detach()
        write(alias, base, w)
        loss = alias.sin().sum() + base.cos().sum()
        return base.requires_grad, base, t.autograd.grad(loss, w)

    assert_matches(case, randn(3), randn(3, seed=1))


@pytest.mark.parametrize("name", ["logical_and_", "logical_or_", "logical_xor_", "logical_not_"])
def test_gradients_pass_a_logical_op_in_place(name):
    def case(t, x):
        y = x.requires_grad_() * 2
        getattr(y[1:], name)(*([] if "not" in name else [x[1:].relu()]))
        return y, *t.autograd.grad(y.sin().sum(), x)

    assert_matches(case, randn(4))
