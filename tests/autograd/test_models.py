"""The gradient of every parameter of the bundled models, against their own libraries."""

import numpy as np
import pytest
import torch
import torchvision
import transformers

import pi
from tests.oracle import assert_close, randint, randn, to_numpy

SIZES = {"vocab_size": 50, "num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 16}
CONFIGS = {
    "gpt2": lambda: transformers.GPT2Config(**SIZES, n_positions=8, initializer_range=0.2),
    "llama": lambda: transformers.LlamaConfig(
        **SIZES, intermediate_size=24, num_key_value_heads=2, initializer_range=0.2
    ),
}


def _gradients(t, module, inputs, labels):
    logits = module(inputs)
    logits = getattr(logits, "logits", logits)
    t.nn.functional.cross_entropy(logits.flatten(0, -2), labels.flatten()).backward()
    named = module.named_parameters()
    return dict(sorted((name.removeprefix("transformer."), x.grad) for name, x in named))


def _compare(model, oracle, specs, *arrays):
    expected = to_numpy(_gradients(torch, oracle, *map(torch.tensor, arrays)))
    program = pi.export(lambda *xs: _gradients(pi, model, *xs), specs)
    actual = program.compile("reference")(*arrays)
    assert list(actual) == list(expected)
    for name, grad in expected.items():
        assert np.abs(grad).max() > 0
        assert_close(actual[name], grad, atol=2e-4 * np.abs(grad).max())


def test_resnet_in_training_mode():
    torch.manual_seed(0)
    theirs = torchvision.models.resnet
    oracle = theirs.ResNet(theirs.BasicBlock, [1, 1, 1, 1], num_classes=5)
    model = pi.models.ResNet([1, 1, 1, 1], bottleneck=False, num_classes=5)
    model.load_state_dict(to_numpy(dict(oracle.state_dict())))
    arrays = randn(4, 3, 40, 32), randint(4, high=5)
    _compare(model, oracle, arrays, *arrays)


@pytest.mark.parametrize("name", CONFIGS)
def test_decoder_with_a_dynamic_batch(name, tmp_path):
    torch.manual_seed(0)
    oracle = transformers.AutoModelForCausalLM.from_config(CONFIGS[name]()).eval()
    oracle.save_pretrained(tmp_path)
    spec = pi.TensorSpec(["batch", 6], pi.int64)
    arrays = randint(2, 6, high=50), randint(2, 6, high=50, seed=1)
    _compare(pi.models.from_pretrained(tmp_path), oracle, (spec, spec), *arrays)
