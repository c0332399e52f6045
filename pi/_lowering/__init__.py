"""Lowering: pi's own rewrites, and then torch-mlir's pipelines."""
