"""Finds the library's MLIR text in the installed torch-mlir."""

import mmap
from pathlib import Path

from torch_mlir import _mlir_libs

SHAPE_PREFIX = "__torch_mlir_shape_fn."
DTYPE_PREFIX = "__torch_mlir_dtype_fn."


class LibraryError(Exception):
    """The library is missing, or holds something that the translator does not know."""


def embedded_library() -> str:
    """The library, which torch-mlir compiles into its shared object as one C string.

    The reify passes are the official way in, but they only hand over the rules of the ops in a
    module, so they need a valid call of every op first.
    """
    folder = Path(_mlir_libs.__file__).parent
    for path in sorted(folder.glob("libTorchMLIRAggregateCAPI.*")):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            inside = data.find(f'func.func @"{SHAPE_PREFIX}'.encode())
            if inside >= 0:
                return data[data.rfind(b"\0", 0, inside) + 1 : data.find(b"\0", inside)].decode()
    raise LibraryError(f"no shared library in {folder} embeds the shape and dtype library")
