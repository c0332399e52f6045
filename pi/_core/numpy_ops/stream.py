"""The Mersenne Twister's words for a seed, read from any position."""

from __future__ import annotations

import bisect
import functools
import threading
from typing import Any

import numpy as np

from pi._core.generator import Cursor

# The twister can only be run forwards, so its state is kept about this often.
_WORDS_BETWEEN_MARKS = 2**20
# Running further than this would take seconds, and after a huge deferred model, hours. From here
# on the stream is no longer PyTorch's: each stretch has a twister of its own.
_FARTHEST, _STRETCH = 2**30, 2**24
_lock = threading.Lock()


@functools.lru_cache(maxsize=8)
def _marks(seed: int) -> list[tuple[int, Any]]:
    """Positions, in order, each with the state there."""
    return [(0, np.random.RandomState(seed % 2**32).get_state(legacy=False))]


def words(cursor: Cursor, count: int) -> Any:
    """The next `count` words of 32 bits."""
    twister = np.random.MT19937(0)
    if cursor.position >= _FARTHEST:
        stretch, offset = divmod(cursor.position, _STRETCH)
        twister = np.random.MT19937([cursor.seed % 2**64, stretch])
        twister.random_raw(offset, output=False)
        return np.random.Generator(twister).integers(2**32, size=count, dtype=np.uint32)
    with _lock:
        marks = _marks(cursor.seed)
        at = bisect.bisect(marks, cursor.position, key=lambda mark: mark[0])
        position, twister.state = marks[at - 1]
        while cursor.position - position >= _WORDS_BETWEEN_MARKS:
            twister.random_raw(_WORDS_BETWEEN_MARKS, output=False)
            position += _WORDS_BETWEEN_MARKS
            marks.insert(at, (position, twister.state))
            at += 1
        twister.random_raw(cursor.position - position, output=False)
        found = np.random.Generator(twister).integers(2**32, size=count, dtype=np.uint32)
        if count >= _WORDS_BETWEEN_MARKS // 64:
            bisect.insort(marks, (cursor.position + count, twister.state), key=lambda mark: mark[0])
    return found


def long_words(cursor: Cursor, count: int) -> Any:
    """The next `count` words of 64 bits."""
    halves = words(cursor, 2 * count).astype(np.uint64)
    return halves[::2] << np.uint64(32) | halves[1::2]


def fractions(cursor: Cursor, count: int, bits: int) -> Any:
    """Numbers that are uniform on [0, 1), each made of the low `bits` bits of a word."""
    if bits > 32:
        return (long_words(cursor, count) & np.uint64(2**bits - 1)) * 2.0**-bits
    return (words(cursor, count) & np.uint32(2**bits - 1)).astype(np.float32) * 2.0**-bits


def own_generator(cursor: Cursor) -> np.random.Generator:
    """One of NumPy's generators, seeded with the next two words."""
    return np.random.default_rng(words(cursor, 2))
