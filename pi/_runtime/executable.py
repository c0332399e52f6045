"""What every backend gives back, and what their calls have in common."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Executable(Protocol):
    """A compiled module, with its own state."""

    def __call__(
        self, entry: str, arrays: Sequence[Array], result_dtypes: Sequence[np.dtype[Any]]
    ) -> list[Array]:
        """Run an entry point on arrays of its shapes and dtypes, which it only reads.

        The results are writable and own their memory.
        """


def as_buffer(array: Array) -> Array:
    """The array as compiled code reads it: contiguous, aligned, and with bools of 0 or 1."""
    if array.dtype == np.bool_ and array.view(np.uint8).max(initial=0) > 1:
        array = array.view(np.uint8).astype(np.bool_)
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def as_result(view: Array) -> Array:
    """A copy of what compiled code wrote, which defines only the lowest bit of a bool."""
    result = np.array(view, order="C")
    if result.dtype == np.bool_:
        result.view(np.uint8)[...] &= 1
    return result


class CallLock:
    """A lock that is free in a forked child, where the thread that held it does not exist."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        _LOCKS.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()


def _free_locks() -> None:
    for lock in _LOCKS:
        lock._lock = threading.Lock()


_LOCKS: weakref.WeakSet[CallLock] = weakref.WeakSet()
os.register_at_fork(after_in_child=_free_locks)
