import numpy as np
import pytest
import torch

import pi
from pi.mlir.utils import mlir_mod_ctx
from tests.oracle import (
    assert_close,
    assert_matches,
    assert_module_matches,
    assert_refused,
    randn,
    to_numpy,
    to_torch,
)

Q, K, V = randn(2, 4, 3, 5), randn(2, 4, 6, 5), randn(2, 4, 6, 7)


def attend(t, *args, **kwargs):
    return t.nn.functional.scaled_dot_product_attention(*args, **kwargs)


def every_option(t, q, k, v, mask):
    return [
        attend(t, q, k, v, scale=0.3),
        attend(t, q, k, v, is_causal=True),
        attend(t, k, q, q, is_causal=True),
        attend(t, q, k, v, mask),
        attend(t, q, k, v, mask[:, :, :1] > 0),
        attend(t, q, k, v, mask[0, 0] > -0.5),
        attend(t, q[0, 0], k[0, 0], v[0, 0]),
        attend(t, q, k[:1, :1], v[0]),
    ]


@pytest.mark.parametrize("dynamic", [False, True])
def test_attention(dynamic):
    lower = () if dynamic else ("tosa", "stablehlo")
    assert_matches(every_option, Q, K, V, randn(2, 1, 3, 6), dynamic=dynamic, lower=lower)


def test_grouped_heads_serve_any_batch_and_length():
    def grouped(t, q, k):
        return attend(t, q, k, k, is_causal=True, enable_gqa=True)

    specs = pi.TensorSpec(("batch", 6, "rows", 4)), pi.TensorSpec(("batch", 2, "keys", 4))
    compiled = pi.export(lambda *xs: grouped(pi, *xs), specs).compile("reference")
    for batch, rows, keys in ((1, 1, 1), (2, 3, 5)):
        q, k = randn(batch, 6, rows, 4), randn(batch, 2, keys, 4)
        assert_close(compiled(q, k), to_numpy(grouped(torch, to_torch(q), to_torch(k))))


def test_rows_that_are_masked_whole_or_far_apart():
    mask = np.zeros((3, 6), np.float32)
    mask[0], mask[1] = -np.inf, -200
    assert_matches(lambda t, *xs: attend(t, *xs), Q, K, V, mask, atol=1e-4)


def test_half_precision_attention():
    halves = [randn(*x.shape, dtype="bfloat16") for x in (Q, K, V)]
    assert_matches(lambda t, *xs: attend(t, *xs), *halves)


def test_dropout_zeroes_some_weights_and_scales_the_rest():
    program = pi.export(lambda q, v: attend(pi, q, q, v, dropout_p=0.5), (randn(32, 32),) * 2)
    weights = program.compile("reference")(np.zeros((32, 32), "f"), np.eye(32, dtype="f"))
    assert set(weights.flat) == {0, 2 / 32}
    assert 0.4 < (weights == 0).mean() < 0.6


@pytest.mark.parametrize(
    "case",
    [
        lambda t, q, k, v: attend(t, q, v, v),
        lambda t, q, k, v: attend(t, q, k, v.double()),
        lambda t, q, k, v: attend(t, q, k, v, t.ones(3, 5)),
        lambda t, q, k, v: attend(t, q, k, v, t.ones(3, 6).long()),
        lambda t, q, k, v: attend(t, q, k[:, :2], v[:, :2]),
        lambda t, q, k, v: attend(t, q, k[:, :3], v[:, :3], enable_gqa=True),
        lambda t, q, k, v: t.nn.MultiheadAttention(5, 2),
        lambda t, q, k, v: t.nn.MultiheadAttention(6, 2)(q[0], q[0], q[0]),
        lambda t, q, k, v: t.nn.MultiheadAttention(5, 1)(q[0], q[0], q[0], is_causal=True),
        lambda t, q, k, v: t.nn.MultiheadAttention(5, 1)(q[0], q[0], q[0], attn_mask=k[0, 0]),
        lambda t, q, k, v: t.nn.MultiheadAttention(5, 1)(q[0], q[0], q[0], k[0, 0]),
        lambda t, q, k, v: t.nn.TransformerEncoderLayer(4, 2, activation="tanh"),
    ],
)
def test_refusals(case):
    assert_refused(case, Q, K, V)


def test_types_of_the_ops_that_pytorch_lacks():
    with mlir_mod_ctx():
        q, k, v = (pi.ones(x.shape) for x in (Q, K[:, :2], V[:, :2]))
        result, totals, _ = pi.ops.torch.hop_flex_attention(q, k, v, None, True, False)
        assert (result.shape, totals.shape) == ((2, 4, 3, 7), (2, 4, 3))
        x, cache, positions = pi.ones(2, 4, 3, 8), pi.ones(9, 4), pi.ones(2, 3).long()
        rotated = pi.ops.onnx.rotary_embedding(x, positions, cache, cache, 0, 0, 0, 0, 1.0)
        assert rotated.shape == x.shape


def calling(t, layer, call):
    class Caller(t.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = layer

        def forward(self, *args):
            return call(self.layer, *args)

    return Caller().eval()


def test_multihead_attention_with_every_option():
    def call(layer, q, k, v, padding, mask):
        return [
            layer(q, k, v, padding > 0, attn_mask=mask > 0),
            layer(q, k, v, padding, False, mask[0])[0],
            layer(q[:, 0], k[:, 0], v[:, 0], padding[0], True, mask[:2], False),
        ]

    def build(t):
        return calling(t, t.nn.MultiheadAttention(8, 2, 0.5, True, True, True, 6, 7), call)

    inputs = randn(4, 3, 8), randn(5, 3, 6), randn(5, 3, 7), randn(3, 5), randn(6, 4, 5)
    assert_module_matches(build, *inputs)


@pytest.mark.parametrize("first", [False, True])
def test_transformer(first):
    def call(model, src, tgt, padding):
        mask = model.generate_square_subsequent_mask(tgt.shape[int(first)])
        return model(src, tgt, tgt_mask=mask, tgt_is_causal=first, src_key_padding_mask=padding)

    def build(t):
        options = {"batch_first": first, "norm_first": first, "bias": not first}
        return calling(t, t.nn.Transformer(8, 2, 2, 1, 6, activation="gelu", **options), call)

    src, tgt = (randn(*((3, n) if first else (n, 3)), 8) for n in (5, 4))
    assert_module_matches(build, src, tgt, randn(3, 5), dynamic=first)
