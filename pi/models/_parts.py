"""Small parts that several models share."""

from __future__ import annotations

from collections import OrderedDict

from pi import Tensor, nn
from pi._base import errors
from pi.nn import functional as F


def named(**modules: nn.Module) -> nn.Sequential:
    """Modules in a row, under the names that a checkpoint gives them."""
    return nn.Sequential(OrderedDict(modules))


class Heads(nn.Module):
    """Attention with no weights of its own, between `[batch, length, width]` sequences."""

    def __init__(self, width: int, count: int, dropout: float = 0.0) -> None:
        super().__init__()
        if width % count:
            raise errors.ValueError(f"{count} attention heads must divide the width {width}")
        self.count, self.dropout = count, dropout

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, keep: Tensor | None = None
    ) -> Tensor:
        query, key, value = (
            x.unflatten(-1, (self.count, -1)).transpose(1, 2) for x in (query, key, value)
        )
        dropout = self.dropout if self.training else 0.0
        mixed = F.scaled_dot_product_attention(query, key, value, keep, dropout)
        return mixed.transpose(1, 2).flatten(2)


class SelfAttention(nn.Module):
    """BERT's and ViT's attention, short of its output projection."""

    def __init__(self, width: int, heads: int, dropout: float, bias: bool = True) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(width, width, bias) for _ in range(3))
        self.heads = Heads(width, heads, dropout)

    def forward(self, x: Tensor, keep: Tensor | None = None) -> Tensor:
        output: Tensor = self.heads(self.query(x), self.key(x), self.value(x), keep)
        return output
