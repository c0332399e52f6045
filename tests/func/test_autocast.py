"""`autocast` casts what PyTorch's does on a CPU."""

import contextlib
import threading

import pytest
import torch

import pi
from tests.oracle import assert_matches, assert_module_matches, randn

EXPRESSIONS = """
    x @ x; x.mm(low); t.mm(x.double(), x.double()); t.addmm(x, x, x); x.clone().addmm_(x, x)
    t.mm(x, x, out=x.clone()); t.mv(x, x[0]); t.dot(x[0], x[0]); t.inner(x, x); t.inner(x[0], x[0])
    t.tensordot(x, x, 1); t.tensordot(x, x); t.einsum("ij,jk", x, x); t.einsum("ij,ij->ij", x, x)
    t.einsum("ij,ij->i", x, x); t.einsum("ij->i", x); x.matrix_power(2); x.matrix_power(1)
    t.cov(x); t.linalg.multi_dot([x, x, x]); t.linalg.vecdot(x, x); F.prelu(x, x[0])
    F.linear(low, weight=x); F.conv1d(x, x[..., None]); F.scaled_dot_product_attention(x, x, x, x)
    low.softmax(0); low.sum(); low.prod(); low.trace(); t.linalg.inv(low); t.fft.rfft(low)
    t.cdist(low, low); low.exp(); low + x; F.mse_loss(low, low); F.cross_entropy(low, i)
    F.pad(low, (1, 1)); F.pad(low, (1, 1), "reflect"); t.cat([low, x]); low.index_copy(0, i, x)
    i[None] @ i; nn.Linear(2, 2)(x); nn.LayerNorm(2)(low); nn.BatchNorm1d(2)(low)
    nn.GroupNorm(1, 2)(low); nn.RMSNorm(2)(low); nn.Conv1d(2, 2, 1)(x)
    nn.GRU(2, 2)(x)[0]; nn.GRU(2, 2)(low)[0]; nn.RNN(2, 2)(x)[0]; nn.RNNCell(2, 2)(x)
    nn.LSTMCell(2, 2)(x)[0]; nn.GRUCell(2, 2)(low); nn.MultiheadAttention(2, 1)(x, x, x)[1]
    nn.TransformerEncoderLayer(2, 1, 2)(x); nn.TransformerEncoderLayer(2, 1, 2)(low)
    nn.MSELoss()(low, low); t.vmap(t.matmul)(x, x)
    x.as_subclass(type("Plain", (t.Tensor,), {})) @ x
"""


def dtype_of(t, expression):
    names = {"t": t, "nn": t.nn, "F": t.nn.functional, "i": t.arange(2)}
    names |= {"x": t.eye(2), "low": t.eye(2).bfloat16()}
    with t.autocast("cpu"):
        return str(eval(expression, names).dtype).rpartition(".")[2]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "expression", [x.strip() for x in EXPRESSIONS.strip().replace("\n", ";").split(";")]
)
def test_results_have_pytorchs_dtypes(expression):
    assert dtype_of(pi, expression) == dtype_of(torch, expression)


def test_an_lstm_gives_bfloat16():
    """PyTorch hands it to oneDNN, which raises on a CPU that has no bfloat16."""
    namespaces = (pi, torch) if torch.ops.mkldnn._is_mkldnn_bf16_supported() else (pi,)
    assert {dtype_of(t, "nn.LSTM(2, 2)(x)[0]") for t in namespaces} == {"bfloat16"}


def test_contexts_nest():
    def case(t, x):
        @t.autocast("cpu")
        def product():
            return x @ x

        with t.autocast("cpu", t.float16):
            inherited = product()
            with t.autocast("cpu", enabled=False):
                suspended, flags = x @ x, [t.is_autocast_enabled("cpu")]
            with t.autocast("cuda", enabled=False):
                unaffected = x @ x
            flags += [t.is_autocast_enabled("cpu"), t.is_autocast_enabled()]
        return inherited, suspended, unaffected, product(), x @ x, t.tensor(flags)

    assert_matches(case, randn(3, 3))


def test_a_training_step_has_float32_gradients():
    def build(t):
        class Step(t.nn.Sequential):
            def forward(self, x):
                with t.autocast("cpu"):
                    loss = t.nn.functional.mse_loss(super().forward(x), x)
                return loss, t.autograd.grad(loss, list(self.parameters()))

        return Step(t.nn.Linear(3, 4), t.nn.LayerNorm(4), t.nn.GELU(), t.nn.Linear(4, 3))

    assert_module_matches(build, randn(5, 3), rtol=2e-2, atol=1e-2)  # Those of bfloat16.


@pytest.mark.parametrize("cast_inputs", [None, "float32"])
def test_a_function_of_ones_own(cast_inputs):
    def case(t, x):
        dtypes = []

        class Square(t.autograd.Function):
            @staticmethod
            @t.amp.custom_fwd(device_type="cpu", cast_inputs=cast_inputs and t.float32)
            def forward(ctx, x):
                return x @ x

            @staticmethod
            @t.amp.custom_bwd(device_type="cpu")
            def backward(ctx, grad):
                dtypes.append((grad.float() @ grad.float()).dtype)
                return grad

        with t.autocast("cpu"):
            result = Square.apply(x.detach().requires_grad_().bfloat16())
        result.sum().backward()
        return result, t.zeros(1, dtype=dtypes[0])

    assert_matches(case, randn(2, 2))


@pytest.mark.parametrize("arguments", [("cuda",), ("cpu", pi.float64)])
def test_what_a_cpu_cannot_do_warns_and_casts_nothing(arguments):
    with pytest.warns(UserWarning, match="autocast"), pi.autocast(*arguments):
        assert (pi.eye(2) @ pi.eye(2)).dtype is pi.float32


def test_other_threads_and_lowering_are_left_alone():
    program, seen = pi.export(pi.linalg.det, (randn(4, 4),)), []
    texts = []
    for context in (contextlib.nullcontext(), pi.autocast("cpu")):
        with context:
            texts.append(str(program.lower("tosa").module).count("bf16"))
            thread = threading.Thread(target=lambda: seen.append((pi.eye(2) @ pi.eye(2)).dtype))
            thread.start()
            thread.join()
    assert (texts, seen) == ([0, 0], [pi.float32] * 2)
