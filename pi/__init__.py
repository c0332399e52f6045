"""pi: PyTorch-style Python in, typed torch-mlir IR out, with no PyTorch."""

import importlib as _importlib
import typing as _typing
from math import e, inf, nan, pi

from pi import _functions
from pi._base import errors as _errors
from pi._base.devices import (
    channels_last,
    channels_last_3d,
    contiguous_format,
    device,
    layout,
    memory_format,
    preserve_format,
    strided,
)
from pi._base.dtypes import (
    bfloat16,
    bool,
    complex32,
    complex64,
    complex128,
    dtype,
    float8_e4m3fn,
    float8_e4m3fnuz,
    float8_e5m2,
    float8_e5m2fnuz,
    float8_e8m0fnu,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    qint8,
    qint32,
    quint8,
    uint8,
    uint16,
    uint32,
    uint64,
)
from pi._base.errors import (
    CheckpointError,
    DTypeError,
    Error,
    LoweringError,
    ShapeError,
    TraceError,
    UnsupportedError,
)
from pi._base.size import Size
from pi._base.symbolic import (
    SymBool,
    SymFloat,
    SymInt,
    sym_float,
    sym_int,
    sym_max,
    sym_min,
    sym_not,
)
from pi._core import recipes as _recipes
from pi._core.recipes import Generator, default_generator
from pi._core.tensor import Tensor
from pi._functions import *  # noqa: F403
from pi._functions.publishing import published as _published

__version__ = "0.1.0"

half, float, double = float16, float32, float64
short, int, long = int16, int32, int64
chalf, cfloat, cdouble = complex32, complex64, complex128
newaxis = None

globals().update({name: _published(globals()[name]) for name in _functions.__all__})

# These load on first use, to keep `import pi` quick.
_SUBMODULES = (
    "autograd",
    "compat",
    "fft",
    "library",
    "linalg",
    "mlir",
    "models",
    "nn",
    "ops",
    "optim",
    "special",
    "testing",
)
_HOMES = {
    "Dim": "pi._export.specs",
    "TensorSpec": "pi._export.specs",
    "export": "pi._export.capture",
    "Program": "pi._export.program",
    "load_program": "pi._export.program",
    "load": "pi._checkpoint",
    "save": "pi._checkpoint",
}

if _typing.TYPE_CHECKING:
    from pi import mlir as mlir
    from pi import ops as ops
    from pi._checkpoint import load as load
    from pi._checkpoint import save as save
    from pi._export.capture import export as export
    from pi._export.program import Program as Program
    from pi._export.program import load_program as load_program
    from pi._export.specs import Dim as Dim
    from pi._export.specs import TensorSpec as TensorSpec
else:

    def __getattr__(name: str) -> _typing.Any:
        if name in _SUBMODULES:
            return _importlib.import_module(f"pi.{name}")
        if name not in _HOMES:
            raise _errors.MissingNameError("module 'pi'", name, __dir__())
        member = globals()[name] = getattr(_importlib.import_module(_HOMES[name]), name)
        return member


def __dir__() -> list[str]:
    return sorted({*globals(), *_SUBMODULES, *_HOMES})


def _run_compiled(schema: _typing.Any, operands: _typing.Any) -> _typing.Any:
    from pi._export import eager

    return eager.run(schema, operands)


_recipes.run_compiled = _run_compiled
