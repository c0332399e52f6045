"""The vision transformer, with the keys of `google/vit-base-patch16-224`."""

from __future__ import annotations

from dataclasses import dataclass

import pi
from pi import Tensor, nn
from pi._base import errors
from pi._core.trace import require
from pi.models._config import activation
from pi.models._parts import SelfAttention, named


@dataclass(frozen=True, kw_only=True)
class ViTConfig:
    """The fields of a `config.json`. The defaults give the base model for ImageNet."""

    image_size: int = 224
    patch_size: int = 16
    num_channels: int = 3
    num_labels: int = 1000
    hidden_size: int = 768
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    hidden_act: str = "gelu"
    qkv_bias: bool = True
    layer_norm_eps: float = 1e-12
    hidden_dropout_prob: float = 0.0
    attention_probs_dropout_prob: float = 0.0


class _Embeddings(nn.Module):
    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        width, patch, self.size = config.hidden_size, config.patch_size, config.image_size
        length = 1 + (self.size // patch) ** 2
        self.cls_token = nn.Parameter(pi.empty(1, 1, width).normal_(std=0.02))
        self.position_embeddings = nn.Parameter(pi.empty(1, length, width).normal_(std=0.02))
        self.patch_embeddings = named(
            projection=nn.Conv2d(config.num_channels, width, patch, stride=patch)
        )
        self.dropout = nn.Dropout(config.hidden_dropout_prob)

    def forward(self, images: Tensor) -> Tensor:
        message = f"the images must be [batch, channels, {self.size}, {self.size}]"
        if images.ndim != 4:
            raise errors.ShapeError(message)
        for size in images.shape[2:]:
            require(size == self.size, message)
        patches = self.patch_embeddings(images).flatten(2).transpose(1, 2)
        x = pi.cat([self.cls_token.expand(images.shape[0], -1, -1), patches], 1)
        output: Tensor = self.dropout(x + self.position_embeddings)
        return output


class _Layer(nn.Module):
    def __init__(self, config: ViTConfig) -> None:
        super().__init__()
        width, inner = config.hidden_size, config.intermediate_size
        heads, dropout = config.num_attention_heads, config.attention_probs_dropout_prob
        self.attention = named(
            attention=SelfAttention(width, heads, dropout, config.qkv_bias),
            output=named(dense=nn.Linear(width, width)),
        )
        self.intermediate = named(dense=nn.Linear(width, inner))
        self.activation = activation(config.hidden_act)
        self.output = named(dense=nn.Linear(inner, width))
        self.layernorm_before = nn.LayerNorm(width, config.layer_norm_eps)
        self.layernorm_after = nn.LayerNorm(width, config.layer_norm_eps)
        self.dropout = nn.Dropout(config.hidden_dropout_prob)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.dropout(self.attention(self.layernorm_before(x)))
        inner = self.activation(self.intermediate(self.layernorm_after(x)))
        output: Tensor = x + self.dropout(self.output(inner))
        return output


class ViT(nn.Module):
    """Maps images `[batch, channels, image_size, image_size]` to logits."""

    def __init__(self, config: ViTConfig | None = None) -> None:
        super().__init__()
        self.config = config = config or ViTConfig()
        layers = nn.Sequential(*(_Layer(config) for _ in range(config.num_hidden_layers)))
        self.vit = named(
            embeddings=_Embeddings(config),
            encoder=named(layer=layers),
            layernorm=nn.LayerNorm(config.hidden_size, config.layer_norm_eps),
        )
        self.classifier = nn.Linear(config.hidden_size, config.num_labels)

    def forward(self, pixel_values: Tensor) -> Tensor:
        logits: Tensor = self.classifier(self.vit(pixel_values)[:, 0])
        return logits
