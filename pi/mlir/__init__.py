"""The torch dialect's typed values and types, and the names that nod-ai/PI's programs use."""

from torch_mlir import ir as ir

from pi._core.generated import values as _values
from pi._core.generated.values import *  # noqa: F403
from pi.mlir import utils as utils

__all__ = ["ir"]
__all__ += _values.__all__
