"""Reading and writing checkpoints without PyTorch."""

from pi._checkpoint.reading import read_arrays, read_config, read_metadata
from pi._checkpoint.safetensors import write_safetensors

__all__ = ["read_arrays", "read_config", "read_metadata", "write_safetensors"]
