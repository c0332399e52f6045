"""The `torch.*` functions and `Tensor` methods, one package to a family.

A family's `__all__` lists what `pi` exports, and its `Methods` class what `Tensor` gains.
"""

from pi._functions import (
    basics,
    creation,
    indexing,
    linear_algebra,
    neural,
    pointwise,
    reductions,
    shapes,
)
from pi._functions.basics import *  # noqa: F403
from pi._functions.creation import *  # noqa: F403
from pi._functions.indexing import *  # noqa: F403
from pi._functions.linear_algebra import *  # noqa: F403
from pi._functions.neural import *  # noqa: F403
from pi._functions.pointwise import *  # noqa: F403
from pi._functions.reductions import *  # noqa: F403
from pi._functions.shapes import *  # noqa: F403

__all__: list[str] = []
__all__ += basics.__all__
__all__ += creation.__all__
__all__ += indexing.__all__
__all__ += linear_algebra.__all__
__all__ += neural.__all__
__all__ += pointwise.__all__
__all__ += reductions.__all__
__all__ += shapes.__all__


class TensorMethods(
    basics.Methods,
    creation.Methods,
    indexing.Methods,
    linear_algebra.Methods,
    neural.Methods,
    pointwise.Methods,
    reductions.Methods,
    shapes.Methods,
):
    """What type checkers see of the methods that the families add to `Tensor`."""
