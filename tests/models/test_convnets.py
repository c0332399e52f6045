"""MobileNetV3 and InceptionV3 against torchvision."""

import functools

import pytest
import torch

import pi
from tests.models.libraries import assert_lowers_everywhere, scrambled, torchvision_models
from tests.oracle import assert_close, randn, to_numpy, to_torch

SIZES = {"mobilenet_v3_small": (64, 40), "mobilenet_v3_large": (40, 64), "inception_v3": (107, 107)}


@functools.cache
def _pair(name):
    options, extra = {"num_classes": 7}, {}
    if name == "inception_v3":
        options, extra = options | {"transform_input": True}, {"init_weights": False}
    oracle = scrambled(getattr(torchvision_models(), name)(**options, **extra))
    # Statistics that fit the weights keep the image alive to the last layer. They are loose enough
    # that rounding errors do not grow on the way.
    norms = [module for module in oracle.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
    with torch.no_grad():
        oracle(torch.randn(4, 3, *SIZES[name]))
    for norm in norms:
        norm.running_var += 0.05
    model = getattr(pi.models, name)(**options)
    assert list(model.state_dict()) == list(oracle.state_dict())
    model.load_state_dict(to_numpy(dict(oracle.state_dict())))
    return model.eval(), oracle.eval()


@pytest.mark.parametrize("name", SIZES)
def test_one_program_matches_at_any_batch(name):
    model, oracle = _pair(name)
    spec = pi.TensorSpec(("batch", 3, *SIZES[name]))
    program = pi.export(model, (spec,), weights="external")
    compiled = program.compile("reference", parameters=model.state_dict())
    images = randn(2, 3, *SIZES[name])
    expected = to_numpy(oracle(to_torch(images)))
    assert abs(expected[0] - expected[1]).max() > 0.02
    assert_close(compiled(images), expected)
    assert_close(compiled(images[:1]), expected[:1])


@pytest.mark.parametrize("name", ["mobilenet_v3_small", "inception_v3"])
def test_lowers_everywhere(name):
    model, _ = _pair(name)
    assert_lowers_everywhere(pi.export(model, (pi.TensorSpec((1, 3, *SIZES[name])),)))


def test_inceptions_auxiliary_head_matches():
    model, oracle = _pair("inception_v3")
    x = randn(1, 768, 17, 20)
    compiled = pi.export(model.AuxLogits, (x,)).compile("reference")
    assert_close(compiled(x), to_numpy(oracle.AuxLogits(to_torch(x))))


def test_inception_trains_with_both_heads():
    def shapes(images):
        logits, aux_logits = model(images)
        assert logits.shape == aux_logits.shape == (2, 7)
        return logits

    model = pi.models.inception_v3(num_classes=7)
    pi.export(shapes, (pi.TensorSpec((2, 3, 299, 299)),), weights="external")
