"""A failure as a short message, which names the user's line."""

from __future__ import annotations

import linecache
import sys
import sysconfig
import traceback
from argparse import Namespace

from pi._base import errors

Line = tuple[str, int]


def report(error: Exception, given: Namespace, launcher: Line | None) -> None:
    """`launcher` is the line that called `main`, which pi blames when it finds no other."""
    if given.traceback:
        traceback.print_exception(error)
    else:
        text = "\n".join([_message(error, launcher), *getattr(error, "__notes__", ())])
        print(f"pi-mlir: error: {text}", file=sys.stderr)


def _message(error: Exception, launcher: Line | None) -> str:
    line = _own_line(error)
    if isinstance(error, errors.Error):
        if error._line == launcher:
            error._line = None
        text = str(error)
        if line is None or (error._line and not _is_installed(error._line[0])):
            return text
    elif isinstance(error, SyntaxError) and error.filename and error.lineno:
        text, line = f"{type(error).__name__}: {error.msg}", (error.filename, error.lineno)
    else:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    if line is None:
        return f"{text}\n  --traceback shows where this comes from"
    return f"{text}\n  {line[0]}:{line[1]}   {linecache.getline(*line).strip()}"


def _is_installed(file: str) -> bool:
    return file.startswith(tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))))


def _own_line(error: Exception) -> Line | None:
    """The innermost line of the traceback that is neither pi's nor a library's."""
    lines = [(frame.f_code.co_filename, at) for frame, at in traceback.walk_tb(error.__traceback__)]
    own = (x for x in reversed(lines) if not errors.is_internal(x[0]) and not _is_installed(x[0]))
    return next((line for line in own if not line[0].startswith("<")), None)
