import numpy as np
import pytest
import torch

import pi
from tests.oracle import (
    assert_close,
    assert_matches,
    assert_module_matches,
    assert_refused,
    randn,
    to_numpy,
)

WEIGHT, WORDS = randn(6, 3), np.array([[1, 5, 2, 2], [0, 4, 2, 1]])
OFFSETS = np.array([0, 3, 3, 8])


@pytest.mark.parametrize("dynamic", [False, True])
def test_embedding_reaches_every_target(dynamic):
    targets = ["stablehlo"] if dynamic else ["tosa", "stablehlo"]
    assert_module_matches(lambda t: t.nn.Embedding(6, 3), WORDS, dynamic=dynamic, lower=targets)


def test_max_norm_rescales_the_weight():
    assert_matches(lambda t, i, w: t.nn.functional.embedding(i, w, max_norm=1.0), WORDS, WEIGHT)
    assert_module_matches(lambda t: t.nn.Embedding(6, 3, max_norm=0.5, norm_type=1), WORDS)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_bags(mode):
    def case(t, words, weight, offsets):
        bag, flat = t.nn.functional.embedding_bag, words.flatten()
        factors = flat / 2 if mode == "sum" else None
        return (
            bag(words, weight, mode=mode, padding_idx=-4),
            bag(flat, weight, offsets, mode=mode, per_sample_weights=factors),
            bag(flat.int(), weight, offsets.int(), mode=mode, include_last_offset=True),
        )

    assert_matches(case, WORDS, WEIGHT, OFFSETS, dynamic=mode == "mean")


def test_bag_layer():
    assert_module_matches(lambda t: t.nn.EmbeddingBag(6, 3, padding_idx=2), WORDS)


def test_one_hot():
    assert_matches(lambda t, x: [t.nn.functional.one_hot(x, n) for n in (-1, 7)], WORDS)
    assert pi.nn.functional.one_hot(pi.tensor(WORDS)).shape == (2, 4, 6)


@pytest.mark.parametrize("name", ["Embedding", "EmbeddingBag"])
def test_construction(name):
    ours, theirs = (getattr(t.nn, name)(6, 3, padding_idx=-1, max_norm=2) for t in (pi, torch))
    assert repr(ours) == repr(theirs)
    assert (to_numpy(ours.weight) != 0).all(1).tolist() == [True] * 5 + [False]
    for freeze in (False, True):
        loaded = type(ours).from_pretrained(pi.tensor(WEIGHT), freeze, padding_idx=0)
        assert loaded.weight.requires_grad is not freeze
        assert_close(to_numpy(loaded.weight), WEIGHT)


@pytest.mark.parametrize(
    "case",
    [
        lambda t, i, w: t.nn.Embedding(6, 3, padding_idx=6),
        lambda t, i, w: t.nn.Embedding.from_pretrained(w[0]),
        lambda t, i, w: t.nn.functional.embedding(w, w),
        lambda t, i, w: t.nn.functional.embedding(i, w[0]),
        lambda t, i, w: t.nn.functional.embedding_bag(i[0], w),
        lambda t, i, w: t.nn.functional.embedding_bag(i, w, mode="median"),
        lambda t, i, w: t.nn.functional.embedding_bag(i, w, per_sample_weights=i.float()),
        lambda t, i, w: t.nn.functional.one_hot(i.int(), 6),
    ],
)
def test_refusals(case):
    assert_refused(case, WORDS, WEIGHT)
