"""MLIR contexts that are quick to make."""

from __future__ import annotations

from torch_mlir import ir


def bare_context() -> ir.Context:
    """One with only the builtin dialect. `ir.Context()` takes longer than tracing most models."""
    context = ir.Context.__new__(ir.Context)
    ir.Context.__mro__[1].__init__(context)
    # With threads, a context hangs after `fork`.
    context.enable_multithreading(False)
    return context
