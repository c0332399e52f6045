"""Loads the extension, after checking that it has the torch-mlir that it was generated for."""

from __future__ import annotations

import os
from types import ModuleType

import torch_mlir.ir

from pi._base import errors
from pi._schema import TORCH_MLIR_VERSION


def _installed_versions() -> list[str]:
    """Read from the names of wheel metadata folders, as `importlib.metadata` is slow to import."""
    site = os.path.dirname(os.path.dirname(torch_mlir.ir.__file__))
    return [
        name.removeprefix("torch_mlir-").removesuffix(".dist-info")
        for name in os.listdir(site)
        if name.startswith("torch_mlir-") and name.endswith(".dist-info")
    ]


# A distro that was not installed from a wheel has no metadata; CMake checks it when building.
if (_found := _installed_versions()) and TORCH_MLIR_VERSION not in _found:
    raise errors.ImportError(
        f"this pi was built for torch-mlir {TORCH_MLIR_VERSION}, but {_found[0]} is installed: "
        f"run `pip install torch-mlir=={TORCH_MLIR_VERSION}`"
    )

from pi._core import _C  # noqa: E402


def connect(hooks: ModuleType) -> None:
    _C.connect(hooks)
