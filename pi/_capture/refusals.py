"""The refusals that were made during an export, caught or not, and the lines under suspicion."""

from __future__ import annotations

from collections.abc import Iterator, ValuesView
from contextlib import contextmanager
from types import CodeType
from typing import NamedTuple

from pi._base import errors
from pi._base.misreadings import Suspicion, suspicions
from pi._program.program import Program


@contextmanager
def noting() -> Iterator[list[errors.Error]]:
    """Gives a list that gets each refusal that is made inside."""
    noted: list[errors.Error] = []
    token = errors.noted_refusals.set(noted)
    try:
        yield noted
    finally:
        errors.noted_refusals.reset(token)
        noted.clear()


def requests_for_values(noted: list[errors.Error]) -> list[errors.NeedsValueError]:
    """Where the model's own code has asked for a value that is known only at run time."""
    return [x for x in noted if isinstance(x, errors.NeedsValueError) and _has_reached_user(x)]


def warn_of_swallowed(noted: list[errors.Error]) -> None:
    """A model that catches a refusal takes a path that PyTorch would not."""
    swallowed = {error._line: error.args[0] for error in noted if _caught_by_user(error)}
    for line, reason in swallowed.items():
        file, number = line or ("<unknown>", 0)
        errors.warn_at(
            line,
            f"the model caught a refusal of pi's and went on, so the program may not do what "
            f"PyTorch does: {file}:{number}: {reason}",
        )


@contextmanager
def suspecting() -> Iterator[ValuesView[Suspicion]]:
    """Gives the lines that, inside, may have misread a symbol."""
    noted: dict[CodeType, Suspicion] = {}
    token = suspicions.set(noted)
    try:
        yield noted.values()
    finally:
        suspicions.reset(token)


def warn_of_suspicion(suspicion: Suspicion, obstacle: str) -> None:
    errors.warn_at(
        (suspicion.stack[0].co_filename, suspicion.line),
        f"{suspicion.reason}, so the program may not do what PyTorch does. "
        f"pi cannot make a branch of it, as {obstacle}",
    )


class Suspect(NamedTuple):
    """A program whose trace may have misread a symbol, with all that the trace noted."""

    program: Program
    noted: list[errors.Error]
    suspicions: list[Suspicion]

    def accepted(self, failure: Exception) -> Program:
        """The program, with warnings, once a trace of the converted functions has failed."""
        warn_of_swallowed(self.noted)
        for suspicion in self.suspicions:
            warn_of_suspicion(suspicion, f"that raises: {failure}")
        return self.program


def _caught_by_user(error: errors.Error) -> bool:
    """A traceback starts at the last frame that its error reached."""
    traceback = error.__traceback__
    return traceback is not None and not errors.is_internal(traceback.tb_frame.f_code.co_filename)


def _has_reached_user(error: errors.Error) -> bool:
    traceback = error.__traceback__
    while traceback is not None and errors.is_internal(traceback.tb_frame.f_code.co_filename):
        traceback = traceback.tb_next
    return traceback is not None
