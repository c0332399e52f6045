"""MLIR contexts, set up as pi needs them."""

from __future__ import annotations

from torch_mlir import _mlir_libs, ir

from pi._core import _C
from pi._ir.contexts import bare_context


def new_context() -> ir.Context:
    """A context with torch-mlir's dialects loaded, and all others ready to load on demand."""
    context = bare_context()
    prepare(context)
    context.append_dialect_registry(_mlir_libs.get_dialect_registry())
    _C.load_dialect(context, "ml_program")
    return context


def prepare(context: ir.Context) -> None:
    _C.load_torch_dialects(context)
    # IREE's `#flow.parameter.named` marks external weights.
    context.allow_unregistered_dialects = True
