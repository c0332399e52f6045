"""PyTorch's operator schemas, which hold what ODS lacks: defaults, `*`, `int[2]` and aliasing."""

from __future__ import annotations

import ast
import importlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from codegen.errors import GeneratorError

Default = None | bool | int | float | str | tuple[int | float, ...]

# The dialect's namespaces whose ops PyTorch itself registers.
_NAMESPACES = ("aten", "prim", "prims")
_ALIAS_MARK = re.compile(r"\(([a-z*][a-z!|*> -]*)\)")
_TOP_LEVEL_COMMA = re.compile(r", (?![^(\[]*[)\]])")


@dataclass(frozen=True)
class Argument:
    name: str
    type: str  # Without alias marks or `Sym`.
    aliased: bool
    written: bool
    keyword_only: bool
    required: bool
    default: Default


@dataclass(frozen=True)
class Schema:
    text: str
    tags: tuple[str, ...]
    arguments: tuple[Argument, ...]
    returns: tuple[Argument, ...]

    @classmethod
    def parse(cls, text: str, tags: Iterable[str]) -> Schema:
        match = re.fullmatch(r"[\w:.]+\((.*?)\) -> (?:\((.*)\)|([^(].*))", text)
        if not match:
            raise GeneratorError(f"cannot read the schema `{text}`")
        return cls(text, tuple(tags), _arguments(match[1]), _arguments(match[2] or match[3]))


# An op of `_NAMESPACES` that has no schema of fixed arity maps to None.
Schemas = dict[str, Schema | None]


def is_from_pytorch(op: str) -> bool:
    return op.split(".")[1] in _NAMESPACES


def snapshot(ops: Iterable[str]) -> tuple[str, Schemas]:
    """Asks the installed PyTorch for its version and for the schemas of `ops`."""
    try:
        torch = importlib.import_module("torch")
    except ImportError as error:
        raise GeneratorError("--update-schemas needs PyTorch: pip install torch") from error
    schemas: Schemas = {}
    for op in filter(is_from_pytorch, ops):
        _, namespace, name, *rest = op.split(".")
        key = f"{namespace}::{name}", ".".join(rest)
        try:
            text = str(torch._C._get_schema(*key))
        except RuntimeError:
            schemas[op] = None
            continue
        *_, tags = torch._C._get_operation_overload(*key)
        names = sorted(tag.name for tag in tags if tag != torch.Tag.pt2_compliant_tag)
        schemas[op] = None if "..." in text else Schema.parse(text, names)
    return torch.__version__.partition("+")[0], schemas


def _arguments(text: str | None) -> tuple[Argument, ...]:
    arguments = []
    keyword_only = False
    for item in _TOP_LEVEL_COMMA.split(text) if text else ():
        if item == "*":
            keyword_only = True
        else:
            arguments.append(_argument(item, keyword_only))
    return tuple(arguments)


def _argument(text: str, keyword_only: bool) -> Argument:
    declaration, has_default, default = text.partition("=")
    marks = "".join(_ALIAS_MARK.findall(declaration))
    match = re.fullmatch(r"(.+?)(?: (\w+))?", _ALIAS_MARK.sub("", declaration))
    if not match:
        raise GeneratorError(f"cannot read the schema argument `{text}`")
    type_ = re.sub(r"Sym(Int|Float|Bool)", lambda symbolic: symbolic[1].lower(), match[1])
    return Argument(
        name=match[2] or "",
        type=type_,
        aliased=bool(marks),
        written="!" in marks,
        keyword_only=keyword_only,
        required=not has_default,
        default=_default(default, type_) if has_default else None,
    )


def repeat_count(type_: str) -> int:
    """The N of `int[N]`, for which one int may stand; otherwise 0."""
    match = re.match(r"int\[(\d+)\]", type_)
    return int(match[1]) if match else 0


def _default(text: str, type_: str) -> Default:
    try:
        value: Default | list[int] = ast.literal_eval(text)
    except (ValueError, SyntaxError) as error:
        raise GeneratorError(f"cannot read the default `{text}` of a `{type_}`") from error
    if isinstance(value, list):
        return tuple(value)
    if isinstance(value, int) and repeat_count(type_):
        return (value,) * repeat_count(type_)
    return value
