"""pi's errors: each is the builtin class that PyTorch raises in its place, and names a line."""

from __future__ import annotations

import builtins
import linecache
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from types import FrameType

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
# The bundled models are written as a user's would be, so their lines are worth reporting.
_MODELS_FOLDER = PACKAGE_FOLDER + "models" + os.sep


def is_internal(filename: str) -> bool:
    """Whether code from this file is pi's, and so never the line to report."""
    if filename.startswith(PACKAGE_FOLDER):
        return not filename.startswith(_MODELS_FOLDER)
    return filename.startswith("<frozen ") or filename.endswith(os.sep + "contextlib.py")


def user_frame() -> FrameType | None:
    """The innermost frame on the stack that is not pi's."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and is_internal(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def user_line() -> tuple[str, int] | None:
    frame = user_frame()
    return None if frame is None else (frame.f_code.co_filename, frame.f_lineno)


def warn(message: str) -> None:
    """Warns at the user's line, however many of pi's frames lie between."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back is not None and is_internal(frame.f_code.co_filename):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)


def warn_at(line: tuple[str, int] | None, message: str) -> None:
    """Warns at a file's line that has run earlier."""
    file, number = line or ("<unknown>", 0)
    warnings.warn_explicit(message, UserWarning, file, number)


class Error(Exception):
    """The base of every error that pi raises."""

    __module__ = "pi"

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self._line = user_line()
        self._module: str | None = None

    def __str__(self) -> str:
        lines = [str(self.args[0])]
        if self._module:
            lines.append(f"  in {self._module}")
        if self._line:
            file, number = self._line
            lines.append(f"  {file}:{number}   {linecache.getline(file, number).strip()}".rstrip())
        return "\n".join(lines)


class ShapeError(Error, builtins.RuntimeError):
    """Operands whose shapes do not suit the op."""

    __module__ = "pi"


class DTypeError(Error, builtins.NotImplementedError):
    """Operands whose dtypes do not suit the op. It is a `RuntimeError`, as in PyTorch."""

    __module__ = "pi"


# While a model is traced, this list gets each refusal that is made.
noted_refusals: ContextVar[list[Error] | None] = ContextVar("refusals", default=None)


class _Refusal(Error):
    """An error that PyTorch would not raise, so a model that catches it takes another path."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        if (refusals := noted_refusals.get()) is not None:
            refusals.append(self)


class TraceError(_Refusal, builtins.RuntimeError):
    """Something that a trace cannot record, such as a branch on the value of an input."""

    __module__ = "pi"


class NeedsValueError(TraceError):
    """Python has asked for a value that is known only at run time. Export may get round that."""

    __qualname__ = "TraceError"
    __module__ = "pi"


class LoweringError(Error, builtins.RuntimeError):
    """A pass or a backend refused the program."""

    __module__ = "pi"
    _reproduce: Callable[[str], str] | None = None

    def save_reproducer(self, path: str | os.PathLike[str]) -> str:
        """Writes the IR that the failing step was given, and returns the command that repeats it.

        The file is bytecode for `.mlirbc`, and otherwise text that starts with the command.
        """
        if self._reproduce is None:
            raise RuntimeError("only an error that `lower` or `compile` raised has a reproducer")
        return self._reproduce(os.fspath(path))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self.args, vars(self) | {"_reproduce": None}


class CheckpointError(Error, builtins.RuntimeError):
    """A file that cannot be read as a checkpoint, or weights that do not fit a model."""

    __module__ = "pi"


class UnsupportedError(_Refusal, builtins.NotImplementedError):
    """Valid PyTorch that pi refuses."""

    __module__ = "pi"


# These stand for the builtins of the same names: `raise errors.ValueError(...)`.


class RuntimeError(Error, builtins.RuntimeError):
    pass


class TypeError(Error, builtins.TypeError):
    pass


class ValueError(Error, builtins.ValueError):
    pass


class IndexError(Error, builtins.IndexError):
    pass


class KeyError(Error, builtins.KeyError):
    pass


class AttributeError(Error, builtins.AttributeError):
    pass


class AssertionError(Error, builtins.AssertionError):
    pass


class ImportError(Error, builtins.ImportError):
    pass


class MissingNameError(AttributeError):
    """A name that pi lacks. `hasattr` probes are common, so the hint is found only when read."""

    def __init__(self, owner: str = "", name: str = "", known: Iterable[str] = ()) -> None:
        super().__init__(f"{owner} has no attribute {name!r}: pi does not support it")
        self._missing, self._known = name, known

    def __str__(self) -> str:
        import difflib

        public = [name for name in self._known if not name.startswith("_")]
        first, newline, rest = super().__str__().partition("\n")
        for nearest in difflib.get_close_matches(self._missing, public, n=1, cutoff=0.5):
            first += f". The nearest name is {nearest!r}"
        return first + newline + rest

    def __reduce__(self) -> tuple[type[AttributeError], tuple[str]]:
        return AttributeError, (self.args[0],)
