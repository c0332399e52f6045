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

_FAMILIES = (basics, creation, indexing, linear_algebra, neural, pointwise, reductions, shapes)
NAMES = [name for family in _FAMILIES for name in family.__all__]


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
