import pytest
import torch
import torchvision

import pi
from tests.oracle import assert_close, randn, to_numpy

NAMES = [name for name in pi.models.__all__ if "resne" in name]


@pytest.mark.parametrize("name", NAMES)
def test_keys_and_shapes_are_torchvisions(name):
    with torch.device("meta"):
        oracle = getattr(torchvision.models, name)(num_classes=7)
    ours, theirs = (
        [(key, tuple(x.shape)) for key, x in model.state_dict().items()]
        for model in (getattr(pi.models, name)(num_classes=7), oracle)
    )
    assert ours == theirs


def _pair(name):
    torch.manual_seed(0)
    oracle, model = getattr(torchvision.models, name)(), getattr(pi.models, name)()
    for _ in range(3):  # Gives the running statistics values of their own.
        oracle(torch.randn(2, 3, 32, 32))
    model.load_state_dict(to_numpy(dict(oracle.state_dict())))
    return model.eval(), lambda images: to_numpy(oracle.eval()(torch.from_numpy(images)))


def test_resnet18_serves_any_batch():
    model, oracle = _pair("resnet18")
    compiled = pi.export(model, (pi.TensorSpec(("batch", 3, 64, 48)),)).compile("reference")
    for batch in (1, 2, 5):
        images = randn(batch, 3, 64, 48)
        assert_close(compiled(images), oracle(images))


def test_a_grouped_bottleneck_matches_and_lowers_everywhere():
    model, oracle = _pair("resnext50_32x4d")
    images = randn(1, 3, 32, 32)
    program = pi.export(model, (images,))
    assert_close(program.compile("reference")(images), oracle(images))
    assert "tosa.conv2d" in str(program.lower("tosa"))
    assert "stablehlo.convolution" in str(program.lower("stablehlo"))
