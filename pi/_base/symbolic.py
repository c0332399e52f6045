"""Numbers that are known only at run time: dynamic sizes, and what is computed from them.

Arithmetic simplifies as it goes, and gives a plain Python number whenever the declared bounds
decide the result. Nothing here emits IR: a symbol becomes IR only where an op consumes it.
"""

from __future__ import annotations

import itertools
import math
import numbers
import operator
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeAlias

from pi._base import errors, misreadings, polynomials
from pi._base.polynomials import Polynomial

if TYPE_CHECKING:
    from pi._base.facts import Facts

IntLike: TypeAlias = "int | SymInt"
BoolLike: TypeAlias = "bool | SymBool"

_interned: weakref.WeakValueDictionary[Polynomial, SymInt] = weakref.WeakValueDictionary()
_interning = threading.Lock()
_serials = itertools.count()
_LONGEST_SIZE = 256


class Decider(threading.local):
    """Who answers the questions that bounds leave open: the active trace's facts, and then,
    while a shape rule runs, `decide`."""

    facts: Facts | None = None
    decide: Callable[[SymBool], bool] | None = None


decider = Decider()


class Symbolic:
    """An expression: `_parts()` gives its operator, a key of `OPERATORS`, and its operands.

    A leaf's operator is "symbol": it is a named size, or a value that the trace computes.
    """

    __slots__ = ("__weakref__",)

    def _parts(self) -> tuple[str, tuple[Any, ...]]:
        raise NotImplementedError

    def __hash__(self) -> int:
        misreadings.check_key(self, sys._getframe(1), is_size=False)
        return id(self)

    def __deepcopy__(self, memo: object) -> Symbolic:
        return self

    def __format__(self, spec: str) -> str:
        return repr(self)

    def _value(self, what: str, cure: str) -> float:
        value = known_value(self)
        return self._refuse(what, cure) if value is None else value

    def _refuse(self, what: str, cure: str) -> NoReturn:
        raise errors.NeedsValueError(
            f"{self} is known only at run time, so it cannot be {what}: {cure}"
        )

    def __int__(self) -> int:
        cure = "use it as it is, or pi.sym_int(); or make the size static"
        return int(self._value("a Python int", cure))

    def __float__(self) -> float:
        cure = "use it as it is (`n ** 0.5`, `1.0 / n`), or pi.sym_float()"
        return float(self._value("a Python float", cure))


def _operator(op: str, reflected: bool = False) -> Callable[[Symbolic, object], Any]:
    def method(self: Symbolic, other: object) -> object:
        if type(self) is SymBool:
            self = sym_int(self)
        if type(other) is SymBool:
            other = sym_int(other)
        elif type(other) not in _PLAIN:
            if not isinstance(other, numbers.Real):
                return NotImplemented
            other = int(other) if isinstance(other, numbers.Integral) else float(other)
        result = apply(op, other, self) if reflected else apply(op, self, other)
        if type(result) is SymBool:
            misreadings.note_condition(sys._getframe(1))
        return result

    return method


class _Arithmetic(Symbolic):
    __slots__ = ()
    __array_ufunc__ = None  # NumPy's scalars then leave the operators to this class.

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __pow__, __rpow__ = _operator("**"), _operator("**", True)
    __lt__, __le__ = _operator("<"), _operator("<=")
    __gt__, __ge__ = _operator("<", True), _operator("<=", True)


class SymNumber(_Arithmetic):
    __slots__ = ()

    __eq__, __ne__ = _operator("=="), _operator("!=")
    __hash__ = Symbolic.__hash__

    def __neg__(self) -> Self:
        negated: Self = self * -1
        return negated

    def __pos__(self) -> Self:
        return self

    def __abs__(self) -> Any:
        return sym_max(self, -self)

    def __divmod__(self, other: float | SymNumber) -> tuple[float | SymNumber, float | SymNumber]:
        return self // other, self % other

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __round__(self, ndigits: int | None = None) -> NoReturn:
        self._refuse("rounded", "use a tensor's round()")

    def __ceil__(self) -> IntLike:
        return _ceil(self)

    def __floor__(self) -> IntLike:
        return -_ceil(-self)

    def __trunc__(self) -> Any:
        return sym_int(self)


class SymInt(SymNumber):
    """An int known only at run time, such as a dynamic size in `x.shape`.

    Use it as an int in arithmetic and as an op's argument. Under `pi.export`, it also serves
    in `if`, `range` and `int`. Equal expressions are the same object.
    """

    __module__ = "pi"
    __slots__ = ("_is_from_data", "_polynomial")
    _polynomial: Polynomial
    _is_from_data: bool

    def __hash__(self) -> int:
        if self._is_from_data or misreadings.suspicions.get() is not None:
            misreadings.check_key(self, sys._getframe(1), is_size=not self._is_from_data)
        return id(self)

    def __repr__(self) -> str:
        return polynomials.text(self._polynomial)

    def __lshift__(self, bits: IntLike) -> IntLike:
        shifted: IntLike = self * 2**bits
        return shifted

    def __rshift__(self, bits: IntLike) -> IntLike:
        shifted: IntLike = self // 2**bits
        return shifted

    def __and__(self, mask: int) -> IntLike:
        """Only for a mask of low bits, as in `n & 1`."""
        if not isinstance(mask, int) or mask < 0 or mask & (mask + 1):
            return NotImplemented
        masked: IntLike = self % (mask + 1)
        return masked

    __rand__ = __and__

    def __index__(self) -> int:
        return int(self._value("a Python index or count", "use tensor ops, or a static size"))

    def _parts(self) -> tuple[str, tuple[Any, ...]]:
        *others, (monomial, coefficient) = self._polynomial
        if others:
            last = _of(((monomial, abs(coefficient)),))
            return "+" if coefficient > 0 else "-", (_of(tuple(others)), last)
        if coefficient != 1:
            return "*", (_of(((monomial, 1),)), coefficient)
        if len(monomial) > 1:
            return "*", (_of(((monomial[:-1], 1),)), _of(((monomial[-1:], 1),)))
        op, operands = monomial[0].op, monomial[0].operands
        return op, tuple(_of(x) if isinstance(x, tuple) else x for x in operands)


class _Tree(Symbolic):
    """An expression that is kept as it was written."""

    __slots__ = ()
    _op: str
    _operands: tuple[Any, ...]

    def __init__(self, op: str, *operands: object) -> None:
        self._op, self._operands = op, operands  # type: ignore[misc]

    def _parts(self) -> tuple[str, tuple[Any, ...]]:
        return self._op, self._operands

    def __repr__(self) -> str:
        if self._op == "symbol":
            return str(self._operands[0])
        if self._op.isalpha():
            return f"{self._op}({', '.join(map(repr, self._operands))})"
        parts = [f"({x})" if isinstance(x, _Tree) else repr(x) for x in self._operands]
        return f" {self._op} ".join(parts)


class SymFloat(_Tree, SymNumber):
    """A float known only at run time."""

    __module__ = "pi"
    __slots__ = ("_op", "_operands")


class SymBool(_Tree, _Arithmetic):
    """A condition that the declared bounds do not decide. In arithmetic it is 0 or 1."""

    __module__ = "pi"
    __slots__ = ("_op", "_operands")

    def __and__(self, other: BoolLike) -> BoolLike:
        if isinstance(other, bool):
            return self if other else False
        return SymBool("&", self, other) if isinstance(other, SymBool) else NotImplemented

    def __or__(self, other: BoolLike) -> BoolLike:
        if isinstance(other, bool):
            return other or self
        return SymBool("|", self, other) if isinstance(other, SymBool) else NotImplemented

    def __neg__(self) -> IntLike:
        negated: IntLike = self * -1
        return negated

    def __xor__(self, other: object) -> BoolLike:
        return self != other if isinstance(other, (bool, SymBool)) else NotImplemented

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __eq__(self, other: object) -> Any:
        if not isinstance(other, (bool, SymBool)):
            return sym_int(self).__eq__(other)
        return (self & other) | (sym_not(self) & sym_not(other))

    def __ne__(self, other: object) -> BoolLike:  # type: ignore[override]
        is_equal = self.__eq__(other)
        return is_equal if is_equal is NotImplemented else sym_not(is_equal)

    __hash__ = Symbolic.__hash__

    def __bool__(self) -> bool:
        if (truth := known_value(self)) is not None:
            return bool(truth)
        if decider.decide is not None:
            return decider.decide(self)
        from pi._base.advice import how_to_decide  # It imports this module.

        raise errors.NeedsValueError(
            f"cannot decide whether {self} while tracing: {how_to_decide(self)}"
        )


_PLAIN = (int, float, SymInt, SymFloat)
_COMPARISONS = ("==", "!=", "<", "<=")


def _of(polynomial: Polynomial) -> IntLike:
    if (value := polynomials.as_constant(polynomial)) is not None:
        return value
    return _symbol(polynomial)


def _symbol(polynomial: Polynomial) -> SymInt:
    if (known := _interned.get(polynomial)) is not None:
        return known
    made = SymInt()
    made._polynomial = polynomial
    made._is_from_data = any("?" in atom.text for monomial, _ in polynomial for atom in monomial)
    with _interning:
        return _interned.setdefault(polynomial, made)


def _polynomial(value: IntLike) -> Polynomial:
    return value._polynomial if isinstance(value, SymInt) else polynomials.constant(value)


def named_size(name: str, low: float, high: float) -> IntLike:
    """The size of this name: a plain int if its bounds meet."""
    return _of(polynomials.atom("symbol", (name,), name, (low, high)))


def unknown_int(low: float = 0, high: float = math.inf) -> IntLike:
    """A new int that depends on a tensor's data."""
    return _of(polynomials.atom("symbol", ("?", next(_serials)), "?", (low, high)))


def abbreviated(size: IntLike) -> IntLike:
    """A size; or, if it is long to write, a leaf with its bounds, to be read from its tensor.

    A size that is made from the last one twice over would otherwise double in length at each step.
    """
    if isinstance(size, int) or is_short(size):
        return size
    low, high = bounds(size)
    return _of(polynomials.atom("symbol", ("?", size), "?", (max(low, 0), high)))


def bounds(value: IntLike) -> polynomials.Bounds:
    return polynomials.bounds(_polynomial(value))


def apply(op: str, a: Any, b: Any) -> Any:
    """`a op b`, where at least one of them is symbolic."""
    if isinstance(a, (int, SymInt)) and isinstance(b, (int, SymInt)):
        if op == "**" and isinstance(b, int) and b >= 0:
            return math.prod([a] * b)
        if op == "**" and surely(b >= 0):
            return sym_int(SymFloat(op, a, b))
        if op not in ("/", "**"):
            return _apply_to_ints(op, a, b)
    if op in _COMPARISONS:
        return SymBool(op, a, b)
    if op == "//":
        return sym_float(math.floor(a / b))
    return a - a // b * b if op == "%" else SymFloat(op, a, b)


_ARITHMETIC: dict[str, Callable[[Polynomial, Polynomial], Polynomial]] = {
    "+": polynomials.add,
    "-": polynomials.subtract,
    "*": polynomials.multiply,
    "//": polynomials.floor_divide,
    "%": polynomials.modulo,
}


@lru_cache(maxsize=4096)
def _apply_to_ints(op: str, a: IntLike, b: IntLike) -> IntLike | SymBool:
    left, right = _polynomial(a), _polynomial(b)
    if op in ("//", "%") and not right:
        raise ZeroDivisionError(f"{a} {op} 0")
    if op in _ARITHMETIC:
        return _of(polynomials.cancel_remainders(_ARITHMETIC[op](left, right)))
    if op in ("min", "max"):
        return _of(polynomials.extreme(op, left, right))
    difference = polynomials.cancel_remainders(polynomials.subtract(left, right))
    low, high = polynomials.bounds(difference)
    if op in ("==", "!="):
        step = math.gcd(*(c for monomial, c in difference if monomial)) or 1
        never = low > 0 or high < 0 or any(c % step for _, c in difference)
        if never:
            return op == "!="
        return op == "==" if low == high else SymBool(op, a, b)
    limit = 0 if op == "<=" else -1
    if high <= limit:
        return True
    return False if low > limit else SymBool(op, a, b)


def sym_min(a: Any, b: Any) -> Any:
    """`min`, without deciding which is the smaller."""
    return apply("min", a, b) if isinstance(a, Symbolic) or isinstance(b, Symbolic) else min(a, b)


def sym_max(a: Any, b: Any) -> Any:
    """`max`, without deciding which is the larger."""
    return apply("max", a, b) if isinstance(a, Symbolic) or isinstance(b, Symbolic) else max(a, b)


def sym_not(a: object) -> Any:
    """`not`, without deciding the condition."""
    if not isinstance(a, SymBool):
        return not a
    op, operands = a._parts()
    if op == "not":
        return operands[0]
    if op in ("==", "!="):
        return SymBool("!=" if op == "==" else "==", *operands)
    if op in ("<", "<=") and all(isinstance(x, (int, SymInt)) for x in operands):
        return SymBool("<=" if op == "<" else "<", *reversed(operands))
    return SymBool("not", a)


def sym_float(a: Any) -> Any:
    """`float`, for numbers that may be symbolic."""
    if isinstance(a, SymFloat):
        return a
    return SymFloat("float", sym_int(a)) if isinstance(a, Symbolic) else float(a)


def _as_ratio(a: float | Symbolic) -> tuple[IntLike, int] | None:
    """A float expression as an int over a positive int, where floats would give just that."""
    if isinstance(a, (int, SymInt)):
        return a, 1
    if isinstance(a, float):
        is_exact = (a * 1024).is_integer()  # As 0.25 is. 0.1 has been rounded.
        return a.as_integer_ratio() if is_exact else None
    op, operands = a._parts()
    if op not in ("float", "*", "/", "+", "-"):
        return None
    ratios = [ratio for ratio in map(_as_ratio, operands) if ratio]
    if len(ratios) < len(operands):
        return None
    if op == "float":
        return ratios[0]
    (p, q), (r, s) = ratios
    if op == "*" and s == 1 and isinstance(r, int) and abs(r) == 1:
        return p * r, q
    if q & (q - 1) or s & (s - 1):  # An operand has been rounded already.
        return None
    if op == "/":
        return (p * s, q * r) if isinstance(r, int) and r > 0 else None
    return (p * r if op == "*" else OPERATORS[op](p * s, r * q)), q * s


def _rounded(op: str, a: SymNumber) -> IntLike:
    return _of(polynomials.atom(op, (a,), f"{op}({a})", (-math.inf, math.inf)))


def _ceil(a: SymNumber) -> IntLike:
    ratio = _as_ratio(a)
    return (ratio[0] + ratio[1] - 1) // ratio[1] if ratio else _rounded("ceil", a)


def sym_int(a: Any) -> Any:
    """`int`, for numbers that may be symbolic."""
    if isinstance(a, SymInt):
        return a
    if isinstance(a, SymBool):
        return _of(polynomials.atom("int", (a,), f"int({a})", (0, 1)))
    if not isinstance(a, SymFloat):
        return int(a)
    ratio = _as_ratio(a)
    return ratio[0] // ratio[1] if ratio and surely(ratio[0] >= 0) else _rounded("int", a)


def surely(condition: BoolLike) -> bool:
    """Whether a condition holds for every size that the bounds allow."""
    return condition is True


def known_value(value: object) -> float | None:
    """A number or a truth value; or a symbol's, if the active trace's checks leave it only one."""
    if isinstance(value, Symbolic):
        return decider.facts.value_of(value) if decider.facts else None
    return value if isinstance(value, (int, float)) else None


def same(a: Any, b: Any) -> bool:
    """Whether two sizes, or two sequences of sizes, are sure to be equal."""
    if isinstance(a, (tuple, list)):
        return a is b or (len(a) == len(b) and all(map(same, a, b)))
    return surely(a == b)


OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    "&": operator.and_,
    "|": operator.or_,
    "not": sym_not,
    "min": sym_min,
    "max": sym_max,
    "float": sym_float,
    "int": sym_int,
    "ceil": math.ceil,
}


def is_leaf(value: object) -> bool:
    return isinstance(value, Symbolic) and value._parts()[0] == "symbol"


def leaves(value: object) -> Iterator[Symbolic]:
    if isinstance(value, Symbolic):
        op, operands = value._parts()
        if op == "symbol":
            yield value
        else:
            for operand in operands:
                yield from leaves(operand)


def key_of(condition: SymBool) -> str:
    """Equal for conditions that are written alike, on the same leaves."""
    return f"{condition} {[id(leaf) for leaf in leaves(condition)]}"


def terms(size: IntLike) -> tuple[list[tuple[SymInt, int]], int]:
    """A size as a sum: each of its terms with that term's factor, and a constant."""
    polynomial = _polynomial(size)
    found = [(_symbol(((monomial, 1),)), factor) for monomial, factor in polynomial if monomial]
    return found, dict(polynomial).get((), 0)


def is_short(value: object) -> bool:
    """An expression is computed anew in each region that uses it, so a long one is costly."""
    return len(repr(value)) <= _LONGEST_SIZE


def depends_on_data(value: object) -> bool:
    return any(repr(leaf) == "?" for leaf in leaves(value))
