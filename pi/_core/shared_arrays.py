"""NumPy arrays that a traced call shares with tensors, through `from_numpy` or `as_tensor`.

A program has an array's elements as they were when its tensor was first used. After that, neither
sees a write to the other. No trace can tell whether the other is read again, so these are warnings.
"""

from __future__ import annotations

import sys

from pi._base import errors
from pi._base.buffers import Array
from pi._core import _C

# Its one holder, a variable here, and `getrefcount`'s argument.
_REFERENCES_TO_A_PRIVATE_ARRAY = 3


class SharedArray:
    """The array behind a deferred cell, from the first use of that cell in a trace."""

    def __init__(self, cell: _C.Cell) -> None:
        self._step = cell.recipe[0].step
        self._digest = hash(self._array().tobytes())
        self._line = errors.user_line()

    def _array(self) -> Array:
        array: Array = self._step.arrays[0]
        return array

    def warn_of_write(self) -> None:
        """For a write to the tensor, unless nothing else can reach the array's memory."""
        holder: object = self._array()
        while holder is not None:
            if sys.getrefcount(holder) > _REFERENCES_TO_A_PRIVATE_ARRAY:
                errors.warn(
                    "a traced write does not reach the NumPy array that this tensor was made "
                    "from, as it would in PyTorch: clone() the tensor before writing to it"
                )
                return
            holder = getattr(holder, "base", None)

    def warn_if_changed(self) -> None:
        if hash(self._array().tobytes()) != self._digest:
            errors.warn_at(
                self._line,
                "a NumPy array changed after its tensor was used here. Any later use sees the "
                "old elements, where PyTorch's would see the new: give from_numpy a copy",
            )
