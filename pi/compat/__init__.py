"""Runs PyTorch source as it is: after `install()`, `import torch` gives pi."""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import pi
from pi._base import errors

__all__ = ["install"]


class _Aliases(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name.partition(".")[0] != "torch":
            return None
        if importlib.util.find_spec("pi" + name.removeprefix("torch")) is None:
            raise errors.ImportError(f"pi does not provide {name}")
        return ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        sys.modules[name] = importlib.import_module("pi" + name.removeprefix("torch"))


def install() -> None:
    """Makes `import torch` give pi for the rest of the process."""
    if sys.modules.setdefault("torch", pi) is not pi:
        raise errors.RuntimeError("PyTorch is already imported: call pi.compat.install() first")
    vars(pi)["torch"] = pi  # PyTorch imports itself, and some code says `torch.torch`.
    if not any(isinstance(finder, _Aliases) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Aliases())
