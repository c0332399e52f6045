"""Tensors with no elements."""

from __future__ import annotations

from typing import Any

from pi._base import dtypes
from pi._base.symbolic import same
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._infer.meta import TensorMeta
from pi._lowering.table import TARGETS, Site, rewrite

_FACTORY = "aten.empty.memory_format"


def is_empty(meta: Any) -> bool:
    return isinstance(meta, TensorMeta) and any(same(size, 0) for size in meta.shape)


@rewrite("*", targets=TARGETS, priority=100)
def empty_results(site: Site, *_: Any) -> list[Tensor] | None:
    """Passes divide by the sizes of empty results, or refuse them, though nothing is computed."""
    if site.name == _FACTORY or not site.name.startswith(("aten.", "prims.")):
        return None
    if not site.results or not all(map(is_empty, site.results)):
        return None
    if any(meta.dtype._code < 0 or meta.dtype in dtypes.QUANTIZED for meta in site.results):
        return None  # No factory makes these.
    return [aten.empty(meta.shape, dtype=meta.dtype) for meta in site.results]
