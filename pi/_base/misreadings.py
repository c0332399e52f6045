"""Where the model's Python may take a symbol for what it is not, without asking for its value.

A set or a dict finds a symbol by its identity, and `is True` is false of it. A function that
`export` has converted has neither fault.
"""

from __future__ import annotations

import dis
import functools
import itertools
import sys
import traceback
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import NamedTuple

from pi._base import errors

_LOOK_UPS = ("CONTAINS_OP", "BINARY_SUBSCR")


class Suspicion(NamedTuple):
    """A line that may have misread a symbol. Only converting its function would tell."""

    reason: str
    line: int
    stack: list[CodeType]  # From that line's function outwards.


# Set during an export. Each function is noted once.
suspicions: ContextVar[dict[CodeType, Suspicion] | None] = ContextVar("suspicions", default=None)


def _is_users(frame: FrameType) -> bool:
    is_standard = frame.f_globals.get("__name__") in sys.stdlib_module_names
    return not (is_standard or errors.is_internal(frame.f_code.co_filename))


def _suspect(frame: FrameType, reason: str) -> None:
    noted = suspicions.get()
    if noted is not None and frame.f_code not in noted:
        stack = [outer.f_code for outer, _ in traceback.walk_stack(frame)]
        noted[frame.f_code] = Suspicion(reason, frame.f_lineno, stack)


def check_key(symbol: object, frame: FrameType, is_size: bool) -> None:
    """For a symbol that `frame` is hashing. A cache may have a dynamic size as its key."""
    if not _is_users(frame):
        return
    code = frame.f_code
    is_look_up = dis.opname[code.co_code[frame.f_lasti]] in _LOOK_UPS
    if is_look_up and not (is_size and _stores_items(code)):
        raise errors.NeedsValueError(
            f"{symbol} is known only at run time, so it cannot be a key: compare it with each key"
        )
    if is_look_up or "get" in code.co_names:
        _suspect(frame, f"as a key, {symbol} equals no number")


@functools.lru_cache(maxsize=1024)
def _stores_items(code: CodeType) -> bool:
    return any(step.opname == "STORE_SUBSCR" for step in dis.get_instructions(code))


def note_condition(frame: FrameType | None) -> None:
    """A run-time bool is being made for `frame`, which may also return it to its caller."""
    if frame is not None and _is_users(frame):
        for receiver in filter(None, (frame, frame.f_back)):
            if _tests_identity_of_bools(receiver.f_code) and _is_users(receiver):
                _suspect(receiver, "a run-time bool `is` neither True nor False")


@functools.lru_cache(maxsize=1024)
def _tests_identity_of_bools(code: CodeType) -> bool:
    return any(
        load.opname == "LOAD_CONST" and isinstance(load.argval, bool) and test.opname == "IS_OP"
        for load, test in itertools.pairwise(dis.get_instructions(code))
    )
