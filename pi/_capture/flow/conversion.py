"""Learns from failed traces which functions to convert, and calls the converted ones instead.

No function is ever changed, so nothing shows outside the trace or in another thread. A converted
copy is reached from where pi itself calls the model: at the entry point, and at each module's
`forward`. The functions on the way from there are copied too, with only their calls rewritten.
"""

from __future__ import annotations

import enum
import functools
import inspect
import itertools
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from types import CellType, CodeType, FrameType, FunctionType, MethodType
from typing import NamedTuple

from pi._base import errors
from pi._base.misreadings import Suspicion
from pi._capture import calling, refusals
from pi._capture.flow import rewrite_statements, source, syntax
from pi._capture.flow.sites import Site
from pi._core import _C
from pi._core.entry import call_as_user
from pi.nn import Module

_FOLDER = os.path.dirname(__file__) + os.sep
# These pass what they call through `Trace.redirect`.
_REDIRECTING = (calling.call.__code__, Module.__call__.__code__)
# These call their first argument from C, where no call can be rewritten.
_MAPPERS = (map, filter, functools.reduce, itertools.starmap)


class _Extent(enum.IntEnum):
    CALLS = 1
    EVERYTHING = 2


class _Key(NamedTuple):
    """Names a function. The blocks of a converted function have its key too."""

    file: str
    line: int
    name: str

    @classmethod
    def of(cls, code: CodeType) -> _Key:
        return cls(code.co_filename, code.co_firstlineno, code.co_name)

    def __str__(self) -> str:
        return f"{self.name} ({self.file}:{self.line})"


class Conversion:
    """The functions that one export converts. It is its traces' `redirect`."""

    def __init__(self) -> None:
        self._extents: dict[_Key, _Extent] = {}
        self._obstacles: dict[_Key, str] = {}

    def mark(self, stacks: Iterable[list[CodeType]]) -> bool:
        """Marks the user's innermost function of each, and its callers. Says if any is new."""
        before = dict(self._extents)
        for stack in stacks:
            for position, code in enumerate(_users_part(stack)):
                extent, key = _Extent.CALLS if position else _Extent.EVERYTHING, _Key.of(code)
                self._extents[key] = max(extent, self._extents.get(key, extent))
        return self._extents != before

    def learn_from(self, requests: Sequence[errors.NeedsValueError]) -> bool:
        """Marks the functions that raised these.

        If that changes nothing, it gives False, and adds to the errors what was in the way.
        """
        if self.mark(map(_stack_of, requests)):
            return True
        for error in requests:
            self._explain(error)
        return False

    def _explain(self, error: errors.NeedsValueError) -> None:
        if obstacle := self._obstacle_in(_stack_of(error)):
            error.args = (f"{error.args[0]}\n  pi cannot convert {obstacle}",)

    def warn_of_unconverted(self, suspicions: Iterable[Suspicion]) -> None:
        for suspicion in suspicions:
            if obstacle := self._obstacle_in(suspicion.stack):
                refusals.warn_of_suspicion(suspicion, f"it cannot convert {obstacle}")

    def _obstacle_in(self, stack: list[CodeType]) -> str | None:
        """The function that keeps the innermost one from running converted, and why."""
        missed = [*itertools.takewhile(_is_unconverted, _users_part(stack))]
        if not missed:
            return None
        key = _Key.of(missed[-1])
        reason = self._obstacles.get(key, "it is called in a way that pi cannot follow")
        return f"{key}, as {reason}"

    def __call__(self, function: Callable[..., object]) -> Callable[..., object]:
        """What to call in place of any callable: itself, unless it leads to a marked function."""
        if isinstance(function, FunctionType):
            return self._converted(function)
        if isinstance(function, MethodType):
            return self._bound(function.__func__, function.__self__) or function
        if type(function) is functools.partial:
            return functools.partial(self(function.func), *function.args, **function.keywords)
        if any(function is mapper for mapper in _MAPPERS):
            return lambda mapped, *others: function(self(mapped), *others)
        if isinstance(function, type) and type(function).__call__ is type.__call__:
            return self._constructor(function)
        return self.special_method(function, "__call__") or function

    def special_method(self, instance: object, name: str) -> Callable[..., object] | None:
        """A converted method such as `__call__`, bound. None if that method is not marked."""
        return self._bound(_member(type(instance), name), instance)

    def property_getter(self, instance: object, name: str) -> Callable[..., object] | None:
        member = _member(type(instance), name)
        return self._bound(member.fget, instance) if type(member) is property else None

    def _bound(self, method: object, instance: object) -> Callable[..., object] | None:
        converted = self._converted(method) if isinstance(method, FunctionType) else None
        return None if converted is None or converted is method else MethodType(converted, instance)

    def _constructor(self, cls: type[object]) -> Callable[..., object]:
        if self._bound(cls.__init__, cls) is None:
            return cls

        def construct(*args: object, **kwargs: object) -> object:
            made = cls.__new__(cls, *args, **kwargs)
            self(cls.__init__)(made, *args, **kwargs)
            return made

        return construct

    def _converted(self, function: FunctionType) -> FunctionType:
        from pi._capture.flow import helpers  # Which import this module.

        key = _Key.of(function.__code__)
        if key not in self._extents or key in self._obstacles or _is_block(function.__code__):
            return function
        try:
            code, sites = _compiled(function, self._extents[key])
        except source.NoSourceError as obstacle:
            self._obstacles[key] = str(obstacle)
            return function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        cells |= {syntax.HELPERS: CellType(helpers), syntax.SITES: CellType(sites)}
        closure = tuple(cells[name] for name in code.co_freevars)
        made = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
        made.__kwdefaults__ = function.__kwdefaults__
        return made


def _member(cls: type, name: str) -> object:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)


def current() -> Conversion:
    """A function that was made in a converted one may be called after the export has ended."""
    trace = _C.active_trace()
    return trace.redirect if trace and isinstance(trace.redirect, Conversion) else Conversion()


# By `id`, as the code of two files can be equal. Each entry keeps its key's code alive.
_cache: dict[tuple[int, _Extent], tuple[CodeType, CodeType, list[Site]]] = {}
_MOST_CACHED = 1024


def _compiled(function: FunctionType, extent: _Extent) -> tuple[CodeType, list[Site]]:
    original = function.__code__
    if (entry := _cache.get((id(original), extent))) is None:
        definition, sites = source.definition_of(function), []
        if extent is _Extent.EVERYTHING:
            sites = rewrite_statements.rewrite(definition.node, original)
        else:
            rewrite_statements.rewrite_calls(definition.node, original)
        code = definition.compile(original, (syntax.HELPERS, syntax.SITES))
        if len(_cache) >= _MOST_CACHED:
            _cache.clear()
        entry = _cache[id(original), extent] = original, _named_like(original, code), sites
    return entry[1:]


def _named_like(original: CodeType, code: CodeType) -> CodeType:
    """Gives a converted function and its blocks the original's name, which tracebacks then show."""

    def renamed(inner: object) -> object:
        if not isinstance(inner, CodeType):
            return inner
        is_block = inner.co_name.startswith(syntax.BLOCK) or syntax.BLOCK in inner.co_varnames
        if is_block:
            return _named_like(original, inner)
        qualified = f"{original.co_qualname}.<locals>.{inner.co_name}"
        return inner.replace(co_consts=tuple(map(renamed, inner.co_consts)), co_qualname=qualified)

    constants = (*map(renamed, code.co_consts), syntax.BLOCK)
    return code.replace(
        co_consts=constants, co_name=original.co_name, co_qualname=original.co_qualname
    )


def _is_block(code: CodeType) -> bool:
    """Whether this is a converted function's code, or a part of it."""
    return syntax.BLOCK in code.co_consts[-1:]


def _is_unconverted(code: CodeType) -> bool:
    return not _is_block(code)


def is_held_by_unconverted_caller(value: object) -> bool:
    for frame, _ in traceback.walk_stack(sys._getframe()):
        code = frame.f_code
        if code is calling.call.__code__:
            break
        is_watched = errors.is_internal(code.co_filename) or _is_comprehension(code)
        if not (is_watched or _is_block(code)) and any(x is value for x in frame.f_locals.values()):
            return True
    return False


def _stack_of(error: errors.NeedsValueError) -> list[CodeType]:
    """From where it was raised, outwards."""
    raised_in = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    frames: list[FrameType] = raised_in[::-1]
    while frames and frames[-1].f_back is not None:
        frames.append(frames[-1].f_back)
    return [frame.f_code for frame in frames]


def _users_part(stack: list[CodeType]) -> list[CodeType]:
    """From the innermost of the user's functions, up to the nearest call that pi redirects."""
    from_the_user = itertools.dropwhile(lambda code: errors.is_internal(code.co_filename), stack)
    return [
        code
        for code in itertools.takewhile(lambda code: code not in _REDIRECTING, from_the_user)
        if not code.co_filename.startswith(_FOLDER) and not _is_comprehension(code)
        if code is not call_as_user.__code__
    ]


def _is_comprehension(code: CodeType) -> bool:
    """One is converted with the function that holds it."""
    return bool(code.co_flags & inspect.CO_OPTIMIZED) and code.co_varnames[:1] == (".0",)
