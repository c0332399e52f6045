"""The diffusion UNet against diffusers, through `from_pretrained` on what it saves."""

import json
import shutil

import numpy as np
import pytest
import torch
from diffusers import UNet2DConditionModel

import pi
from tests.models.helpers import assert_lowers_everywhere, scrambled
from tests.oracle import assert_close, randn, to_numpy, to_torch

SMALL = {
    "block_out_channels": (8, 16),
    "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
    "up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D"),
    "layers_per_block": 1,
    "cross_attention_dim": 12,
    "attention_head_dim": 2,
    "norm_num_groups": 4,
}
# Only its middle attends, to be quick to compile with dynamic sizes.
LIKE_VERSION_2 = {
    "down_block_types": ("DownBlock2D",) * 2,
    "up_block_types": ("UpBlock2D",) * 2,
    "attention_head_dim": (2, 4),
    "use_linear_projection": True,
    "upcast_attention": True,
}


def _saved(folder, **changes):
    oracle = scrambled(UNet2DConditionModel(**SMALL | changes))
    oracle.save_pretrained(folder)
    return lambda *arrays: to_numpy(oracle(*map(to_torch, arrays)).sample)


@pytest.mark.parametrize(
    "fields",
    [
        {"cross_attention_dim": 768},
        {
            "cross_attention_dim": 1024,
            "attention_head_dim": (5, 10, 20, 20),
            "use_linear_projection": True,
        },
    ],
    ids=["1.x", "2.x"],
)
def test_keys_and_shapes_are_stable_diffusions(fields):
    with torch.device("meta"):
        oracle = UNet2DConditionModel(**fields)
    ours, theirs = (
        {key: tuple(x.shape) for key, x in model.state_dict().items()}
        for model in (pi.models.UNet(pi.models.UNetConfig(**fields)), oracle)
    )
    assert ours == theirs


def test_one_program_matches_at_any_batch(tmp_path):
    oracle = _saved(tmp_path / "unet", **LIKE_VERSION_2)
    model = pi.models.from_pretrained(tmp_path, subfolder="unet")
    specs = (
        pi.TensorSpec(("batch", 4, 8, 6)),
        pi.TensorSpec(("batch",), pi.int64),
        pi.TensorSpec(("batch", "length", 12)),
    )
    compiled = pi.export(model, specs).compile("reference")
    for times, length in [([981], 1), ([0, 500, 21], 5)]:
        args = randn(len(times), 4, 8, 6), np.array(times), randn(len(times), length, 12)
        assert_close(compiled(*args), oracle(*args))


def test_an_odd_size_with_one_timestep_matches_and_lowers_everywhere(tmp_path):
    oracle = _saved(tmp_path)
    args = randn(2, 4, 7, 6), np.array(40.5, np.float32), randn(2, 3, 12)
    program = pi.export(pi.models.from_pretrained(tmp_path), args)
    assert_close(program.compile("reference")(*args), oracle(*args))
    assert_lowers_everywhere(program)


def test_only_the_plain_weights_of_a_subfolder_are_fetched(tmp_path, monkeypatch):
    hub, cache = tmp_path / "hub", tmp_path / "cache"
    _saved(hub / "unet")
    (hub / "unet/diffusion_pytorch_model.fp16.safetensors").touch()
    (cache / "unet").mkdir(parents=True)

    def download(name, revision, allow_patterns):
        for file in (file for pattern in allow_patterns for file in hub.glob(pattern)):
            shutil.copy(file, cache / file.relative_to(hub))
        return cache

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert pi.models.from_pretrained("a/pipeline", subfolder="unet").config.norm_num_groups == 4
    fetched = sorted(file.name for file in (cache / "unet").iterdir())
    assert fetched == ["config.json", "diffusion_pytorch_model.safetensors"]


@pytest.mark.parametrize(
    "change",
    [
        {"addition_embed_type": "text_time"},
        {"transformer_layers_per_block": [1, 2]},
        {"down_block_types": ["AttnDownBlock2D", "DownBlock2D"]},
        {"up_block_types": ["UpBlock2D"]},
        {"block_out_channels": [8, "16"]},
        {"attention_head_dim": [2, 0]},
        {"cross_attention_dim": [12, 12]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_an_unsupported_config_is_refused_by_name(change, tmp_path):
    fields = SMALL | change | {"_class_name": "UNet2DConditionModel"}
    (tmp_path / "config.json").write_text(json.dumps(fields))
    pi.save({"conv_in.bias": randn(8)}, tmp_path / "diffusion_pytorch_model.safetensors")
    with pytest.raises(pi.Error, match=next(iter(change))):
        pi.models.from_pretrained(tmp_path)
