"""Activation functions."""

from __future__ import annotations

from pi._core import aliasing
from pi._core.ops import aten
from pi._core.tensor import Tensor

__all__ = ["gelu", "relu", "silu"]


def _result(name: str, input: Tensor, result: Tensor, inplace: bool) -> Tensor:
    return aliasing.assign(input, result, name) if inplace else result


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return _result("relu_", input, aten.relu(input), inplace)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    return _result("silu_", input, aten.silu(input), inplace)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    return aten.gelu(input, approximate=approximate)
