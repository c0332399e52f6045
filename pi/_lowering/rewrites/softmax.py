"""Softmax."""

from __future__ import annotations

from typing import Any

from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._lowering.table import TARGETS, Site, rewrite


@rewrite(
    "aten.softmax.int",
    "aten.log_softmax.int",
    "aten._softmax",
    "aten._log_softmax",
    "aten._safe_softmax",
    targets=TARGETS,
)
def softmax_of_a_scalar(site: Site, self: Tensor, *_: Any) -> Tensor | None:
    """The decomposition hangs on a 0-dim tensor."""
    return None if self.ndim else aten.squeeze(site.again(aten.unsqueeze(self, 0), 0), 0)
