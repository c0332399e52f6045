"""A quick sample of `python -m tests.libraries`."""

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from tests.libraries import catalog

SAMPLE = """
    torchvision.resnet18 torchvision.shufflenet_v2_x0_5
    timm.resnet10t timm.convnext_zepto_rms timm.mobilenetv2_035 timm.vit_tiny_patch16_224
    timm.swin_tiny_patch4_window7_224
"""


@pytest.fixture(autouse=True)
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PI_CONFORMANCE_CACHE", str(tmp_path))


def test_sample_matches_pytorch():
    models = catalog.named(SAMPLE.split())
    catalog.run(models)
    assert {str(model): model.result() for model in models if not model.passed()} == {}


def test_a_wrong_weight_in_the_first_layer_is_noticed():
    (model,) = catalog.named(["timm.resnet10t"])
    catalog.record([model])
    weights = load_file(model.path("weights.safetensors"))
    weights["conv1.0.weight"][0] *= np.float32(1.1)
    save_file(weights, model.path("weights.safetensors"))
    catalog.run([model])
    assert model.result()["stage"] == "compare"


def test_the_table_has_one_model_from_each_of_timms_files():
    import timm

    models = [model for model in catalog.all_models() if model.library == "timm"]
    assert [model.file for model in models] == timm.list_modules()
    assert all(timm.models.is_model_in_modules(model.name, [model.file]) for model in models)
