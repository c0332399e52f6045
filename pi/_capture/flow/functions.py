"""What converted code calls in place of the functions that would need a value: `int`, `max`, ...

Each returns `NotImplemented` if its arguments are all plain, and Python's own is then called.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from types import BuiltinMethodType, FunctionType, MethodType
from typing import cast

import pi
from pi._base import dtypes, errors, symbolic
from pi._base.symbolic import BoolLike, Symbolic, SymBool, SymFloat, SymInt, SymNumber, sym_not
from pi._capture.flow import choices, conversion, math_functions, sequences, statements
from pi._capture.flow.branches import choose
from pi._capture.flow.lists import Rows, RunTimeList
from pi._capture.flow.operators import compare, holds_symbols, truth
from pi._core import _C, scalars
from pi._core.entry import call_as_user
from pi._core.ops import aten
from pi._core.tensor import Tensor
from pi._core.trace import require

_Scored = tuple[object, object]


def redirect(function: Callable[..., object]) -> Callable[..., object]:
    return conversion.current()(function)


def callee(function: Callable[..., object]) -> Callable[..., object]:
    """What to call in a function's place."""
    if _C.active_trace() is None:
        return function
    replacement = _replacements().get(id(function))
    if isinstance(function, (MethodType, BuiltinMethodType)):
        for (cls, name), method in _METHODS.items():
            if name == getattr(function, "__name__", None) and isinstance(function.__self__, cls):
                replacement = functools.partial(method, function.__self__)
    if replacement is None:
        target = redirect(function)
        return functools.partial(_call_on_plain_flags, target) if _is_pi(function) else target

    def call(*args: object, **kwargs: object) -> object:
        result = replacement(*args, **kwargs)
        return call_as_user(function, *args, **kwargs) if result is NotImplemented else result

    return call


def _is_pi(function: object) -> bool:
    is_function = isinstance(function, (FunctionType, MethodType))
    return is_function and str(function.__module__).partition(".")[0] == "pi"


def _call_on_plain_flags(
    function: Callable[..., object], /, *args: object, **kwargs: object
) -> object:
    """Where one of pi's functions cannot take a run-time bool, such as `is_causal`, branches."""
    flag = next((x for x in (*args, *kwargs.values()) if isinstance(x, SymBool)), None)
    try:
        return call_as_user(function, *args, **kwargs)
    except errors.NeedsValueError:
        if flag is None:
            raise

    def given(answer: bool) -> object:
        keywords = {name: answer if x is flag else x for name, x in kwargs.items()}
        return _call_on_plain_flags(
            function, *(answer if x is flag else x for x in args), **keywords
        )

    return choose(choices.here(), flag, lambda: given(True), lambda: given(False))


def _listed(items: object) -> object:
    """A sequence of run-time length as a list. Anything else as it is."""
    if not isinstance(items, sequences.Steps):
        return items
    return statements.collect(lambda add: statements.for_each(choices.here(), items, add))


def _int(value: object = 0, *base: object, **named_base: object) -> object:
    number = sequences.as_number(value)
    return symbolic.sym_int(number) if isinstance(number, Symbolic) else NotImplemented


def _float(value: object = 0.0) -> object:
    number = sequences.as_number(value)
    return symbolic.sym_float(number) if isinstance(number, Symbolic) else NotImplemented


def _len(value: object) -> object:
    steps = sequences.of_run_time_length(value)
    return NotImplemented if steps is None else steps.length


def _str(value: object = "", *encoding: object, **named: object) -> object:
    return choices.numbered("", value, "") if isinstance(value, SymInt) else NotImplemented


def _getattr(owner: object, name: str, *default: object) -> object:
    if not isinstance(name, choices.NumberedName):
        return NotImplemented
    return name.among(dir(owner), functools.partial(getattr, owner))


def _round(number: object, ndigits: int | None = None) -> object:
    if not isinstance(number, SymNumber) or (isinstance(number, SymInt) and (ndigits or 0) < 0):
        return NotImplemented
    if isinstance(number, SymInt):
        return number
    if ndigits is None:
        return scalars.item(aten.round(scalars.exactly(number)).long())
    return scalars.item(aten.round(scalars.exactly(number * 10.0**ndigits))) / 10.0**ndigits


def _isinstance(value: object, kinds: type | tuple[type, ...]) -> object:
    examples = {SymBool: True, SymInt: 0, SymFloat: 0.0, RunTimeList: [], sequences.Steps: range(0)}
    if type(value) not in examples:
        return NotImplemented
    return isinstance(value, kinds) or isinstance(examples[type(value)], kinds)


def _extreme(is_max: bool) -> Callable[..., object]:
    def extreme(
        *args: object, key: Callable[..., object] | None = None, **default: object
    ) -> object:
        if len(args) == 1 and sequences.of_run_time_length(args[0]) is not None:
            if key is not None or default:
                return NotImplemented
            return _extreme_of_run_time_length(_listed(args[0]), is_max)
        if not args or (len(args) == 1 and not isinstance(args[0], Iterable)):
            return NotImplemented
        items = list(args[0] if len(args) == 1 and isinstance(args[0], Iterable) else args)
        if not items:
            return max(items, **default) if is_max else min(items, **default)  # type: ignore[call-overload]
        scored = [(item if key is None else redirect(key)(item), item) for item in items]
        return functools.reduce(functools.partial(_better, is_max), scored)[1]

    return extreme


def _extreme_of_run_time_length(items: object, is_max: bool) -> object:
    values = items.stacked(0) if isinstance(items, RunTimeList) else items
    if not isinstance(values, Tensor) or values.ndim != 1:
        return NotImplemented
    require(values.shape[0] > 0, "there is no extreme of an empty sequence")
    best = values.max() if is_max else values.min()
    return scalars.item(best) if isinstance(items, RunTimeList) and items.holds_numbers() else best


def _better(is_max: bool, best: _Scored, other: _Scored) -> _Scored:
    """Of two pairs of a score and an item, the one that Python's `max` or `min` keeps."""
    if all(isinstance(score, (int, SymInt)) and score is item for score, item in (best, other)):
        size = (symbolic.sym_max if is_max else symbolic.sym_min)(best[0], other[0])
        return size, size
    wins = truth(other[0] > best[0] if is_max else other[0] < best[0])  # type: ignore[operator]
    return cast("_Scored", choose(choices.here(), wins, lambda: other, lambda: best))


def _any(items: Iterable[object]) -> object:
    return _finds(True, items)


def _all(items: Iterable[object]) -> object:
    return sym_not(_finds(False, items))


def _finds(wanted: bool, items: Iterable[object]) -> object:
    """Whether an item has this truth. After one that may have it, the rest are still computed."""
    listed = _listed(items)
    if isinstance(listed, RunTimeList) or (isinstance(listed, Tensor) and listed.ndim == 1):
        values = listed.stacked(0) if isinstance(listed, RunTimeList) else listed
        return truth((values.bool() == wanted).any())
    found: BoolLike = False
    for item in items:
        found |= truth(item) if wanted else sym_not(truth(item))
        if found is True:
            break
    return found


def _sum(items: object, start: object = 0) -> object:
    if sequences.of_run_time_length(items) is None:
        return NotImplemented
    items = _listed(items)
    values = items.stacked(0) if isinstance(items, RunTimeList) else items
    if not isinstance(values, Tensor):  # As `range(n, n + 3)` has, it has a static length.
        return NotImplemented
    total = values.sum(0)
    is_number = isinstance(items, RunTimeList) and items.holds_numbers()
    return (scalars.item(total) if is_number else total) + start  # type: ignore[operator]


def _copy(items: object = ()) -> object:
    if isinstance(items, RunTimeList):
        return items.copy()
    steps = sequences.of_run_time_length(items)
    return NotImplemented if steps is None else _listed(steps)


def _stack(tensors: object, dim: int = 0, **options: object) -> object:
    if not isinstance(tensors := _listed(tensors), RunTimeList) or options:
        return NotImplemented
    tensors.require_items()
    return tensors.stacked(dim).clone()


def _cat(tensors: object, dim: int = 0, *, axis: int | None = None, **options: object) -> object:
    if not isinstance(tensors := _listed(tensors), RunTimeList) or options:
        return NotImplemented
    tensors.require_items()
    return tensors.concatenated(dim if axis is None else axis)


def _tensor(data: object, dtype: dtypes.dtype | None = None, **options: object) -> object:
    if not isinstance(data := _listed(data), RunTimeList):
        return NotImplemented
    values = data.stacked(0)
    is_python_float = data.holds_numbers() and values.dtype.is_floating_point
    return values.to(dtype or (dtypes.default() if is_python_float else values.dtype)).clone()


def _tolist(tensor: Tensor) -> object:
    if not tensor._meta.is_dynamic or tensor.ndim != 1 or tensor.dtype.is_complex:
        return NotImplemented
    # Python's numbers are as wide as these, and the list does not follow later writes.
    wide = dtypes.float64 if tensor.dtype.is_floating_point else dtypes.int64
    values = tensor.detach().to(dtypes.bool if tensor.dtype is dtypes.bool else wide, copy=True)
    origin = f"the length of the list from {choices.here()} is known only at run time"
    return RunTimeList([Rows(values, values.shape[0], None, True, origin)])


def _get(table: dict[object, object], key: object, default: object = None) -> object:
    if not holds_symbols(key) or key in table:
        return NotImplemented
    is_there = truth(compare(key, "In", table))
    if is_there is False:
        return default
    if not isinstance(key, SymInt):
        raise errors.NeedsValueError(
            f"{key} is known only at run time, and such a key must be an int"
        )
    return choose(choices.here(), is_there, lambda: choices.item_of(table, key), lambda: default)


_METHODS: dict[tuple[type, str], Callable[..., object]] = {
    (Tensor, "split"): sequences.split,
    (Tensor, "tolist"): _tolist,
    (Tensor, "unbind"): sequences.unbind,
    (dict, "get"): _get,
}


@functools.cache
def _replacements() -> dict[int, Callable[..., object]]:
    """By the `id` of what each replaces, as not everything that is called can be hashed."""
    replacements: dict[object, Callable[..., object]] = {
        all: _all,
        any: _any,
        bool: lambda value=False: truth(value),
        enumerate: sequences.enumerate_,
        float: _float,
        getattr: _getattr,
        int: _int,
        isinstance: _isinstance,
        len: _len,
        list: _copy,
        max: _extreme(is_max=True),
        min: _extreme(is_max=False),
        range: sequences.range_,
        reversed: sequences.reversed_,
        round: _round,
        str: _str,
        sum: _sum,
        tuple: _copy,
        zip: sequences.zip_,
        pi.split: sequences.split,
        pi.stack: _stack,
        pi.unbind: sequences.unbind,
        **dict.fromkeys((pi.cat, pi.concat, pi.concatenate), _cat),
        **dict.fromkeys((pi.tensor, pi.as_tensor), _tensor),
        **math_functions.REPLACEMENTS,
    }
    return {id(function): replacement for function, replacement in replacements.items()}
