"""Well-known models, whose `state_dict` keys are those of their published checkpoints."""

from pi.models._gpt2 import GPT2, GPT2Config
from pi.models._llama import Llama, LlamaConfig
from pi.models._pretrained import from_pretrained
from pi.models._resnet import (
    ResNet,
    resnet18,
    resnet34,
    resnet50,
    resnet101,
    resnet152,
    resnext50_32x4d,
    resnext101_32x8d,
    wide_resnet50_2,
    wide_resnet101_2,
)

__all__ = [
    "GPT2",
    "GPT2Config",
    "Llama",
    "LlamaConfig",
    "ResNet",
    "from_pretrained",
    "resnet18",
    "resnet34",
    "resnet50",
    "resnet101",
    "resnet152",
    "resnext50_32x4d",
    "resnext101_32x8d",
    "wide_resnet50_2",
    "wide_resnet101_2",
]
