"""What converted code calls in place of operators, variables, attributes and subscripts."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection, Mapping
from types import FunctionType

from pi import nn
from pi._base import errors
from pi._base.symbolic import BoolLike, Symbolic, SymBool, SymInt, SymNumber, known_value, sym_not
from pi._capture.flow import choices, conversion, sequences
from pi._capture.flow.branches import choose
from pi._capture.flow.lists import RunTimeList, wrapped
from pi._capture.flow.placeholders import UNSET, Conflict, Partial
from pi._capture.flow.sites import Site
from pi._core import _C, scalars
from pi._core.entry import call_as_user
from pi._core.tensor import Tensor
from pi._core.trace import require

_INDEXABLE = (list, tuple, dict, nn.ModuleList, nn.ParameterList, nn.Sequential)


def read(value: object) -> object:
    """A variable's value, as the model may see it."""
    if isinstance(value, Partial):
        require(value.is_set, value.message)
        value = value.value
    if isinstance(value, Conflict):
        holds = None if value.condition is None else known_value(value.condition)
        chosen = value.if_true if holds else value.if_false
        if holds is None or chosen is UNSET:
            raise errors.TraceError(value.message)
        return read(chosen)
    return wrapped(value)


def assign(variable: FunctionType, value: object) -> object:
    """`:=`, for the one variable that a function closes over."""
    (cell,) = variable.__closure__ or ()
    cell.cell_contents = value
    return value


def attribute(instance: object, name: str) -> object:
    getter = conversion.current().property_getter(instance, name)
    return wrapped(call_as_user(getattr, instance, name) if getter is None else getter())


def subscripted(container: object) -> object:
    """What to subscript in a container's place."""
    return container if isinstance(container, Tensor) else _Subscripted(container)


class _Subscripted:
    def __init__(self, container: object) -> None:
        self._container = container

    def __getitem__(self, index: object) -> object:
        container = self._container
        if isinstance(index, choices.NumberedName) and isinstance(container, (dict, nn.ModuleDict)):
            return index.among(container.keys(), container.__getitem__)
        if isinstance(container, _INDEXABLE):
            if isinstance(index, SymBool):
                index = sequences.as_number(index)
            elif isinstance(index, Tensor) and not isinstance(container, dict):
                index = sequences.as_int(index)
            if isinstance(index, SymInt) and not (
                isinstance(container, dict) and index in container
            ):
                return choices.item_of(container, index)
        method = conversion.current().special_method(container, "__getitem__")
        return wrapped(operator.getitem(container, index) if method is None else method(index))  # type: ignore[call-overload]


def truth(value: object) -> BoolLike:
    """`bool`, but with a symbol for what is known only at run time."""
    value = sequences.as_symbol(value)
    if isinstance(value, Tensor) and _C.active_trace() is not None:
        require(
            value.numel() == 1, f"the truth of {value._meta} is ambiguous: it is not one element"
        )
        value = scalars.item(value.bool())
    elif isinstance(value, RunTimeList):
        value = value.length()
    elif isinstance(value, sequences.Steps):
        value = value.length is None or value.length
    if isinstance(value, SymNumber):
        value = value != 0
    return value if isinstance(value, SymBool) else bool(value)


def not_(condition: BoolLike) -> BoolLike:
    negated: BoolLike = sym_not(condition)
    return negated


def and_(site: Site, left: object, right: Callable[[], object]) -> object:
    return choose(site, truth(left), right, lambda: False if isinstance(left, SymBool) else left)


def or_(site: Site, left: object, right: Callable[[], object]) -> object:
    return choose(site, truth(left), lambda: True if isinstance(left, SymBool) else left, right)


def holds_symbols(value: object) -> bool:
    if isinstance(value, (tuple, list)):
        return any(map(holds_symbols, value))
    return isinstance(value, Symbolic)


def _equal(left: object, right: object) -> object:
    """Python compares shapes, as any tuples, by asking for the truth of each item's comparison."""
    for kind in (tuple, list):
        if isinstance(left, kind) and isinstance(right, kind) and holds_symbols((left, right)):
            if len(left) != len(right):
                return False
            return functools.reduce(operator.and_, map(truth, map(_equal, left, right)), True)
    return call_as_user(operator.eq, left, right)


def _unequal(left: object, right: object) -> object:
    if holds_symbols((left, right)) and isinstance(left, (tuple, list, SymBool)):
        return sym_not(_equal(left, right))
    return call_as_user(operator.ne, left, right)


def _is_in(item: object, container: object) -> BoolLike:
    if isinstance(container, Tensor):
        return truth(container.eq(item).any())  # type: ignore[arg-type]
    is_unknown = holds_symbols(item) or (
        isinstance(container, (tuple, list)) and holds_symbols(container)
    )
    if isinstance(container, range) and isinstance(item, SymInt) and container:
        low, high = sorted((container[0], container[-1]))
        return truth((low <= item) & (item <= high) & ((item - low) % abs(container.step) == 0))
    if isinstance(item, Tensor) and isinstance(container, (tuple, list)):
        is_unknown = all(isinstance(each, (int, float)) for each in container)
    if is_unknown and isinstance(container, Collection):
        return functools.reduce(operator.or_, (truth(_equal(item, x)) for x in container), False)
    return operator.contains(container, item)  # type: ignore[arg-type]


def _is(left: object, right: object) -> BoolLike:
    """As in `flag is True`."""
    for symbol, constant in ((left, right), (right, left)):
        if isinstance(symbol, SymBool) and isinstance(constant, bool):
            return symbol if constant else sym_not(symbol)
    return left is right


# By the names of their classes in `ast`.
_COMPARISONS: Mapping[str, Callable[..., object]] = {
    "Eq": _equal,
    "NotEq": _unequal,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "In": _is_in,
    "NotIn": lambda item, container: sym_not(_is_in(item, container)),
    "Is": _is,
    "IsNot": lambda left, right: sym_not(_is(left, right)),
}


def compare(left: object, comparison: str, right: object) -> object:
    return call_as_user(_COMPARISONS[comparison], left, right)


def compare_in_chain(
    site: Site,
    left: object,
    comparison: str,
    right: object,
    *rest: tuple[str, Callable[[], object]],
) -> object:
    """`left < right < ...`, in which an operand is evaluated only if all before it have held."""
    result = compare(left, comparison, right)
    if not rest:
        return result
    (following, operand), *others = rest
    return and_(site, result, lambda: compare_in_chain(site, right, following, operand(), *others))
