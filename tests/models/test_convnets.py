"""MobileNetV3 and InceptionV3 against torchvision."""

import functools

import pytest
import torch
import torchvision

import pi
from tests.models.helpers import assert_lowers_everywhere, scrambled
from tests.oracle import assert_close, randn, to_numpy, to_torch

SIZES = {"mobilenet_v3_small": (64, 40), "mobilenet_v3_large": (40, 64), "inception_v3": (107, 107)}


def _images(name):
    """Each has a tint of its own, which pooling does not average away."""
    return randn(4, 3, *SIZES[name]) + randn(4, 3, 1, 1)


@functools.cache
def _pair(name):
    options, extra = {"num_classes": 7}, {}
    if name == "inception_v3":
        options, extra = options | {"transform_input": True}, {"init_weights": False}
    oracle = scrambled(getattr(torchvision.models, name)(**options, **extra))
    # Statistics that fit the weights keep the image alive to the last layer. They are loose enough
    # that rounding errors do not grow on the way.
    norms = [module for module in oracle.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
    with torch.no_grad():
        oracle(to_torch(_images(name)))
    for norm in norms:
        norm.running_var += 0.02
    model = getattr(pi.models, name)(**options)
    assert list(model.state_dict()) == list(oracle.state_dict())
    model.load_state_dict(to_numpy(dict(oracle.state_dict())))
    return model.eval(), oracle.eval()


def _assert_matches(name, batch, batches):
    model, oracle = _pair(name)
    spec = pi.TensorSpec((batch, 3, *SIZES[name]))
    program = pi.export(model, (spec,), weights="external")
    compiled = program.compile("reference", parameters=model.state_dict())
    images = _images(name)[:2]
    expected = to_numpy(oracle(to_torch(images)))
    assert abs(expected[0] - expected[1]).max() > 0.02
    for count in batches:
        assert_close(compiled(images[:count]), expected[:count])


def test_the_small_mobilenet_matches_at_any_batch():
    _assert_matches("mobilenet_v3_small", "batch", [1, 2])


@pytest.mark.parametrize("name", ["mobilenet_v3_large", "inception_v3"])
def test_the_large_models_match(name):
    _assert_matches(name, 1, [1])  # A dynamic batch takes much longer to compile.


@pytest.mark.parametrize("name", ["mobilenet_v3_small", "inception_v3"])
def test_lowers_everywhere(name):
    assert_lowers_everywhere(pi.export(_pair(name)[0], (_images(name),)))


def test_inceptions_auxiliary_head_matches():
    model, oracle = _pair("inception_v3")
    x = randn(1, 768, 17, 20)
    compiled = pi.export(model.AuxLogits, (x,)).compile("reference")
    assert_close(compiled(x), to_numpy(oracle.AuxLogits(to_torch(x))))


def test_inception_trains_with_both_heads_at_any_batch():
    def shapes(images):
        logits, aux_logits = model(images)
        assert logits.shape == aux_logits.shape == (images.shape[0], 7)
        return logits

    model = pi.models.inception_v3(num_classes=7)
    pi.export(shapes, (pi.TensorSpec((pi.Dim("batch", min=2), 3, 299, 299)),), weights="external")
