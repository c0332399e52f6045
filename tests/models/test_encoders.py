"""BERT and ViT against transformers."""

import json

import numpy as np
import pytest
import transformers

import pi
from tests.models.helpers import assert_lowers_everywhere, scrambled
from tests.oracle import assert_close, randint, randn, to_numpy, to_torch

SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
BERT = SIZES | {"vocab_size": 50, "max_position_embeddings": 16}
VIT = SIZES | {"image_size": 24, "patch_size": 8, "num_labels": 5}


def _bert_pair():
    oracle = scrambled(transformers.BertModel(transformers.BertConfig(**BERT)))
    model = pi.models.BERT(pi.models.BERTConfig(**BERT))
    model.load_state_dict(to_numpy(dict(oracle.state_dict())))
    return model.eval(), oracle


def _padded_batch(batch, length):
    mask = np.arange(length) < np.linspace(length, 1, batch)[:, None]
    return randint(batch, length, high=50), mask.astype(np.int64), randint(batch, length, high=2)


def _encoded(oracle, *arrays):
    output = oracle(*map(to_torch, arrays))
    return to_numpy([output.last_hidden_state, output.pooler_output])


@pytest.mark.parametrize("backend", ["reference", "iree"])
def test_one_bert_serves_any_batch_and_length(backend):
    model, oracle = _bert_pair()
    spec = pi.TensorSpec(("batch", "length"), pi.int64)
    compiled = pi.export(model, (spec, spec, spec)).compile(backend)
    for size in [(1, 1), (3, 16), (2, 7)]:
        ids, mask, types = _padded_batch(*size)
        output = compiled(ids, mask, types)
        assert output._fields == ("last_hidden_state", "pooler_output")
        assert_close(output, _encoded(oracle, ids, mask, types))

    mask[1] = 0  # A row that only fills the batch up.
    assert_close(compiled(ids, mask, types), _encoded(oracle, ids, mask, types))
    with pytest.raises(pi.Error, match="16 positions"):
        compiled(*_padded_batch(1, 17))


def test_bert_lowers_everywhere():
    assert_lowers_everywhere(pi.export(_bert_pair()[0], _padded_batch(2, 7)))


def test_bert_refuses_a_mask_of_another_rank():
    with pytest.raises(pi.ShapeError, match=r"\[batch, length\]"):
        pi.export(_bert_pair()[0], (randint(2, 7), randint(2, 7, 7)))


@pytest.mark.parametrize("task", ["BertForPreTraining", "BertForTokenClassification"])
def test_bert_loads_from_under_a_head_with_the_published_names(task, tmp_path):
    oracle = scrambled(getattr(transformers, task)(transformers.BertConfig(**BERT)))
    oracle.config.save_pretrained(tmp_path)
    weights = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): array
        for name, array in to_numpy(dict(oracle.state_dict())).items()
    }
    weights["bert.embeddings.position_ids"] = np.arange(16)[None]
    pi.save(weights, tmp_path / "model.safetensors")
    ids = randint(2, 7, high=50)
    compiled = pi.export(pi.models.from_pretrained(tmp_path), (ids,)).compile("reference")
    assert_close(compiled(ids), _encoded(oracle.bert, ids))


@pytest.mark.parametrize(
    "change", [{"is_decoder": True}, {"position_embedding_type": "relative_key"}]
)
def test_another_kind_of_bert_is_refused(change, tmp_path):
    _bert_pair()[1].save_pretrained(tmp_path)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(pi.UnsupportedError, match=next(iter(change))):
        pi.models.from_pretrained(tmp_path)


def test_vit_matches_at_any_batch_and_lowers_everywhere(tmp_path):
    oracle = scrambled(transformers.ViTForImageClassification(transformers.ViTConfig(**VIT)))
    oracle.save_pretrained(tmp_path)
    model = pi.models.from_pretrained(tmp_path)
    assert "vit.encoder.layer.1.attention.attention.query.weight" in model.state_dict()
    compiled = pi.export(model, (pi.TensorSpec(("batch", 3, 24, 24)),)).compile("reference")
    for batch in (1, 3):
        images = randn(batch, 3, 24, 24)
        assert_close(compiled(images), to_numpy(oracle(to_torch(images)).logits))
    assert_lowers_everywhere(pi.export(model, (images,)))


def test_vit_refuses_another_image_with_as_many_patches():
    with pytest.raises(pi.ShapeError, match="24, 24"):
        pi.export(pi.models.ViT(pi.models.ViTConfig(**VIT)), (randn(1, 3, 8, 72),))


def test_a_vit_without_a_classifier_is_refused(tmp_path):
    transformers.ViTModel(transformers.ViTConfig(**VIT)).save_pretrained(tmp_path)
    with pytest.raises(pi.UnsupportedError, match="no classifier"):
        pi.models.from_pretrained(tmp_path)
