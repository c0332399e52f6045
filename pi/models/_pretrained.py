"""`from_pretrained`: a model from a folder in Hugging Face's layout, or from the hub."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pi
from pi import nn
from pi._base import errors
from pi._checkpoint import read_config
from pi.models import _resnet
from pi.models._bert import BERT, BERTConfig
from pi.models._config import from_fields
from pi.models._gpt2 import GPT2, GPT2Config
from pi.models._llama import Llama, LlamaConfig
from pi.models._unet import FIXED_FIELDS, UNet, UNetConfig
from pi.models._vit import ViT, ViTConfig

_Fields = dict[str, Any]
_Weights = dict[str, pi.Tensor]


def _gpt2(fields: _Fields, weights: _Weights) -> tuple[nn.Module, _Weights]:
    fixed = {
        "scale_attn_weights": True,
        "scale_attn_by_inverse_layer_idx": False,
        "add_cross_attention": False,
        "tie_word_embeddings": True,
    }
    weights.pop("lm_head.weight", None)
    bare = {name.removeprefix("transformer."): tensor for name, tensor in weights.items()}
    return GPT2(from_fields(GPT2Config, fields, fixed)), bare


def _llama(fields: _Fields, weights: _Weights) -> tuple[nn.Module, _Weights]:
    if isinstance(rope := fields.get("rope_parameters"), dict):  # Since transformers 5.
        fields = fields | rope | {"rope_scaling": rope}
    learned = {name: x for name, x in weights.items() if not name.endswith("rotary_emb.inv_freq")}
    return Llama(from_fields(LlamaConfig, fields, {"sliding_window": None})), learned


def _bert(fields: _Fields, weights: _Weights) -> tuple[nn.Module, _Weights]:
    fixed = {
        "position_embedding_type": "absolute",
        "is_decoder": False,
        "add_cross_attention": False,
    }
    # What is outside the prefix is a task's head.
    prefix = "bert." if any(name.startswith("bert.") for name in weights) else ""
    bare = {
        name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): tensor
        for name, tensor in weights.items()
        if name.startswith(prefix) and not name.endswith(".position_ids")
    }
    config = from_fields(BERTConfig, fields, fixed)
    return BERT(config, add_pooling_layer="pooler.dense.weight" in bare), bare


def _vit(fields: _Fields, weights: _Weights) -> tuple[nn.Module, _Weights]:
    if "classifier.weight" not in weights:
        raise errors.UnsupportedError("this ViT has no classifier, but pi.models.ViT gives logits")
    fields = fields | {"num_labels": len(weights["classifier.weight"])}
    return ViT(from_fields(ViTConfig, fields)), weights


def _unet(fields: _Fields, weights: _Weights) -> tuple[nn.Module, _Weights]:
    return UNet(from_fields(UNetConfig, fields, FIXED_FIELDS)), weights


def _timm_resnet(fields: _Fields, weights: _Weights) -> tuple[nn.Module, _Weights]:
    classes = fields.get("num_classes", 1000)
    return getattr(_resnet, fields["architecture"])(num_classes=classes), weights


# By transformers' `model_type`, timm's `architecture` or diffusers' `_class_name`. Each gives a
# model, and the weights by its keys.
_BUILDERS: dict[str, Callable[[_Fields, _Weights], tuple[nn.Module, _Weights]]] = {
    "bert": _bert,
    "gpt2": _gpt2,
    "llama": _llama,
    "mistral": _llama,
    "vit": _vit,
    "UNet2DConditionModel": _unet,
    **{name: _timm_resnet for name in vars(_resnet) if re.match("(wide_)?resnex?t", name)},
}

# The files to fetch, by preference. diffusers keeps variants, such as `.fp16`, beside its own.
_WEIGHT_FILES = (
    "model*.safetensors*",
    "diffusion_pytorch_model.safetensors",
    "pytorch_model*.bin*",
    "diffusion_pytorch_model.bin",
)


def _download(name: str, subfolder: str, revision: str | None) -> Path:
    if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name) or os.path.exists(name):
        raise errors.CheckpointError(f"{name!r} is neither a folder nor the name of a hub model")
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise errors.ImportError(
            f"{name!r} is not a folder, and fetching it from the hub needs huggingface_hub: "
            "install pi-mlir with the [hub] extra"
        ) from None
    for weights in _WEIGHT_FILES:
        patterns = [posixpath.join(subfolder, file) for file in ("config.json", weights)]
        folder = Path(
            snapshot_download(name, revision=revision, allow_patterns=patterns), subfolder
        )
        if any(folder.glob(weights)):
            break
    return folder


def from_pretrained(
    name: str | os.PathLike[str],
    *,
    dtype: pi.dtype = pi.float32,
    revision: str | None = None,
    subfolder: str = "",
) -> Any:
    """The model that a folder's `config.json` describes, with its weights, in eval mode.

    A `name` that is not a folder is fetched from the Hugging Face hub. The weights stay in their
    memory-mapped files, and are converted to `dtype` only when their values are needed.
    """
    root = Path(name).expanduser()
    folder = root / subfolder if root.is_dir() else _download(os.fspath(name), subfolder, revision)
    fields = read_config(folder / "config.json")
    kind = fields.get("model_type", fields.get("architecture", fields.get("_class_name")))
    if not isinstance(kind, str) or kind not in _BUILDERS:
        raise errors.UnsupportedError(
            f"{os.fspath(name)} is a {kind!r} model, but pi.models has only {sorted(_BUILDERS)}. "
            "Its own library's code can be exported through pi.compat"
        )
    model, weights = _BUILDERS[kind](fields, dict(pi.load(folder)))
    model.to(dtype).load_state_dict(weights)
    return model.eval()
