"""Switches the recording of gradients on or off for ops that pi emits of its own accord."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pi._core import _C


@contextmanager
def grad_mode(*, enabled: bool) -> Iterator[None]:
    was_enabled = _C.is_grad_enabled()
    _C.set_grad_enabled(enabled)
    try:
        yield
    finally:
        _C.set_grad_enabled(was_enabled)
