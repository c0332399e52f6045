"""A real `def` for each public function and each method of `Tensor`."""

from __future__ import annotations

import ast
import copy
import textwrap
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from codegen.emit.python import HEAD
from codegen.errors import GeneratorError
from codegen.files import Block, File, banner
from codegen.public import definitions, table
from codegen.public.definitions import Definition, Module
from codegen.public.names import Imports
from codegen.public.table import NAMESPACES, Row
from codegen.wrappers import Wrapper

_FOLDER = "pi/_functions/generated"
_OPERANDS = "pi._functions.arithmetic.operands"
# The bodies only forward, so mypy has checked what matters where that is written by hand.
_PRELUDE = """\
# mypy: disable-error-code="arg-type, call-overload, misc, no-any-return, overload-overlap"
# mypy: disable-error-code="override, return-value, type-var"
\"\"\"{} `public` handles `out=`.\"\"\"

from __future__ import annotations
"""
_MEMBER_FORMS = frozenset(["method", "property", "setter", "static", "operator", "reflected"])
# Methods of these names would hide builtins from the other methods' annotations.
_HIDING = frozenset(["bool", "float", "int", "type"])
_NEVER_OVERRIDDEN = frozenset(["__copy__", "__deepcopy__", "__new__", "__reduce_ex__"])


@dataclass(frozen=True)
class _Entry:
    """One `def` to write."""

    owner: str  # `pi.fft`, or `pi.Tensor`.
    name: str
    row: Row
    definition: Definition
    in_place_of: str = ""

    @property
    def is_member(self) -> bool:
        return self.owner == "pi.Tensor"


def files(root: Path, wrappers: Sequence[Wrapper]) -> Iterator[File]:
    by_name = {each.name: each for each in wrappers}
    sources = definitions.Sources(root)
    types = sources[definitions.TYPES]
    rows = [
        (row, definitions.of_source(row, sources[row.module]))
        if row.source
        else (row, definitions.of_ops(row, by_name, types))
        for row in table.read(by_name)
    ]
    yield File(f"{_FOLDER}/__init__.py", (banner("#"),))
    yield from (_namespace(prefix, rows, types) for prefix in NAMESPACES)
    yield _methods([entry for pair in rows for entry in _entries("pi.Tensor", *pair)], types)


def _entries(owner: str, row: Row, definition: Definition) -> Iterator[_Entry]:
    """What a row gives to `pi` or to `Tensor`."""
    is_member = owner == "pi.Tensor"
    for name in row.names_in(""):
        if row.forms & (_MEMBER_FORMS if is_member else {"function"}):
            yield _Entry(owner, name, row, definition)
        if ("method_" if is_member else "function_") not in row.forms:
            continue
        if "operator" not in row.forms:
            yield _Entry(owner, f"{name}_", row, definition, name)
        elif name == row.names[0]:
            yield _Entry(owner, f"__i{name[2:]}", row, definition, name)


def _refuse_repeats(owner: str, names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise GeneratorError(f"{table.PATH.name} defines {owner}.{name} twice")


def _namespace(prefix: str, rows: Sequence[tuple[Row, Definition]], types: Module) -> File:
    owner, imports = NAMESPACES[prefix], Imports(too_high=("pi._functions.",))
    entries, names = [], []
    for row, definition in rows:
        at_top = list(_entries("pi", row, definition))
        if not prefix:
            entries += at_top
        for name in row.names_in(prefix) if prefix else ():
            if any(entry.name == name for entry in at_top):  # As in PyTorch, it is one object.
                imports.add("pi._functions.generated.top_level", name)
                names.append(name)
            else:
                entries.append(_Entry(owner, name, row, definition))
    names = sorted(names + [entry.name for entry in entries])
    _refuse_repeats(owner, names)
    writer = _Writer(imports, types, names)
    listed = Block("\n".join(["\n__all__ = [", *(f"    {name!r}," for name in names), "]"]))
    body = [listed, *(Block(f"\n\n{writer.text(x)}", f"{owner}.{x.name}") for x in entries)]
    file_name = owner.rpartition(".")[2] if prefix else "top_level"
    return _file(f"{_FOLDER}/{file_name}.py", f"The functions of `{owner}`.", imports, body)


def _methods(entries: Sequence[_Entry], types: Module) -> File:
    _refuse_repeats("Tensor", [x.name for x in entries if "setter" not in x.row.forms])
    imports = Imports(too_high=("pi._functions.", "pi._core."))
    imports.add("pi._core.value", "Convertible")
    body = []
    for name, base, hides in (("Common", "Convertible", False), ("Methods", "Common", True)):
        members = [entry for entry in entries if (entry.name in _HIDING) == hides]
        writer = _Writer(imports, types, [entry.name for entry in members])
        body.append(Block(f"\n\nclass {name}({base}):\n    __slots__ = ()"))
        for entry in members:
            text = textwrap.indent(writer.text(entry), "    ")
            body.append(Block(f"\n{text}", f"Tensor.{entry.name}"))
    about = "`Tensor`'s methods. Those named as builtins are apart, so as not to hide them."
    return _file("pi/_core/generated/methods.py", about, imports, body)


def _file(path: str, about: str, imports: Imports, body: Sequence[Block]) -> File:
    head = Block(_PRELUDE.format(about)), Block("\n".join(imports.lines()))
    return File(path, (*HEAD, *head, *body))


class _Writer:
    """Writes the `def`s of one module or class, whose own names are `shadowed`."""

    def __init__(self, imports: Imports, types: Module, shadowed: Collection[str]) -> None:
        self._imports, self._types, self._shadowed = imports, types, shadowed

    def text(self, entry: _Entry) -> str:
        definition, lines = entry.definition, []
        is_operator = bool(entry.row.forms & {"operator", "reflected"})
        for overload in () if is_operator else definition.overloads:
            self._imports.add("typing", "overload")
            head = self._head(entry, self._signature(entry, overload, definition.scope))
            lines += ["@overload", f"{head} ..."]
        if is_operator:
            signature = definitions.parse("self, other: Operand")
            signature, body = self._signature(entry, signature, self._types), self._operator(entry)
        else:
            signature = self._signature(entry, definition.signature, definition.scope)
            body = self._body(entry)
        if entry.name.startswith("__") and entry.name not in _NEVER_OVERRIDDEN:
            body = [*self._interception(entry, signature), *body]
        doc = definition.doc
        if entry.in_place_of:
            doc = f"As `{entry.in_place_of}`, in place. {doc}"
        docstring = [f'"""{doc}\n"""' if "\n" in doc else f'"""{doc}"""'] if doc else []
        indented = textwrap.indent("\n".join([*docstring, *body]), "    ")
        return "\n".join([*lines, *self._decorators(entry), self._head(entry, signature), indented])

    def _interception(self, entry: _Entry, signature: ast.FunctionDef) -> list[str]:
        """What `public` does for `__torch_function__`, without the cost of its frame."""
        self._imports.add("pi._core.entry", "DECLINED")
        self._imports.add("pi._core.entry", "watched")
        operands = ast.unparse(ast.Tuple([ast.Name(x.arg) for x in _positional(signature.args)]))
        intercept = f"{self._imports.late('pi._core.overriding')}.intercept"
        call = f"{intercept}(Common.{entry.name}, {operands}, {{}})"
        return [f"if watched and (taken := {call}) is not DECLINED:", "    return taken"]

    def _head(self, entry: _Entry, signature: ast.FunctionDef) -> str:
        if signature.returns is None:
            raise entry.row.error("its result has no annotation")
        parameters, returns = ast.unparse(signature.args), ast.unparse(signature.returns)
        return f"def {entry.name}({parameters}) -> {returns}:"

    def _decorators(self, entry: _Entry) -> list[str]:
        forms, options = entry.row.forms, [repr(entry.owner)]
        if "property" in forms or "static" in forms:
            return ["@property" if "property" in forms else "@staticmethod"]
        if "setter" in forms:
            return [f"@{entry.name}.setter"]
        if "shortcut" in forms and entry.name == entry.row.names[0]:
            self._imports.add("pi._core.entry", "shortcut")
            return [f"@shortcut({entry.row.ops[0]!r})"]
        if entry.name.startswith("__"):
            return []
        if _takes_out(entry.definition.signature):
            options.append("out='own'")
        elif "exact_out" in forms and not entry.in_place_of:
            options.append("out='exact'")
        if entry.definition.op and not entry.in_place_of and "spread" not in forms:
            options.append(f"op={'.'.join(entry.definition.op.split('.')[:2])!r}")
        self._imports.add("pi._core.entry", "public")
        return [f"@public({', '.join(options)})"]

    def _signature(self, entry: _Entry, given: ast.FunctionDef, scope: Module) -> ast.FunctionDef:
        """A signature of the module `scope`, with `self` or `out`, in this file's names."""
        made = ast.FunctionDef(entry.name, copy.deepcopy(given.args), [], [], given.returns)
        arguments, adopt = made.args, partial(self._imports.adopt, shadowed=self._shadowed)
        if entry.is_member and "static" not in entry.row.forms:
            first = _positional(arguments)[0]
            is_type_variable = first.annotation and ast.unparse(first.annotation).startswith("_")
            if is_type_variable or entry.name == "__new__":
                self._imports.add("typing", "Self")
                made.returns = ast.Name("Self")
            first.arg, first.annotation = _receiver(entry), None
        for each in ast.walk(arguments):
            if isinstance(each, ast.arg) and each.annotation:
                each.annotation = adopt(each.annotation, scope, evaluated=False)
        arguments.defaults = [adopt(x, scope, evaluated=True) for x in arguments.defaults]
        arguments.kw_defaults = [
            x and adopt(x, scope, evaluated=True) for x in arguments.kw_defaults
        ]
        has_out = entry.row.forms & {"out", "exact_out"} and not _takes_out(given)
        if has_out and given.returns and not (entry.is_member or entry.in_place_of):
            out = adopt(_out_annotation(given.returns), self._types, evaluated=False)
            arguments.kwonlyargs.append(ast.arg("out", out))
            arguments.kw_defaults.append(ast.Constant(None))
        made.returns = made.returns and adopt(made.returns, scope, evaluated=False)
        return made

    def _callee(self, entry: _Entry) -> str:
        if entry.definition.op:
            self._imports.add("pi._core.ops", entry.definition.op.partition(".")[0])
            return entry.definition.op
        return f"{self._imports.late(entry.row.module)}.{entry.row.source}"

    def _body(self, entry: _Entry) -> list[str]:
        row, definition, late = entry.row, entry.definition, self._imports.late
        arguments = definition.signature.args
        positional = [each.arg for each in _positional(arguments)]
        if entry.is_member and "static" not in row.forms:
            positional[0] = _receiver(entry)
        positional += [f"*{arguments.vararg.arg}"] if arguments.vararg else []
        keywords = [each.arg for each in arguments.kwonlyargs]
        passed = [*positional, *(f"{name}={name}" for name in keywords)]
        passed += [f"**{arguments.kwarg.arg}"] if arguments.kwarg else []
        if "with_indices" in row.forms:
            passed[passed.index("return_indices")] = "True"
        if "spread" in row.forms:
            self._imports.add("pi._core.entry", "listed")
            passed = ["self", f"listed(items, {keywords[0]})"]
        bound = [self._imports.adopt(x, definition.scope, (), evaluated=True) for x in row.bound]
        call = f"{self._callee(entry)}({', '.join([*map(ast.unparse, bound), *passed])})"

        lines = []
        if definition.checks_tensors:
            kinds = (ast.unparse(x.annotation or x) for x in _positional(arguments))
            tensors = [x for x, kind in zip(positional, kinds, strict=True) if kind == "Tensor"]
            lines.append(f"{late(_OPERANDS)}.require_tensors({entry.name!r}, {', '.join(tensors)})")
        if entry.in_place_of and "rebinding" in row.forms:
            call = f"{late('pi._core.aliasing')}.rebind({positional[0]}, {call})"
        elif entry.in_place_of:
            manners = [form for form in ("unordered", "unrecorded") if form in row.forms]
            update = "_".join(["update", *manners])
            operands = ", ".join([*positional, *keywords])
            call = f"{late('pi._core.results')}.{update}({entry.name!r}, {call}, {operands})"
        return [*lines, call if "setter" in row.forms else f"return {call}"]

    def _operator(self, entry: _Entry) -> list[str]:
        row, operands = entry.row, self._imports.late(_OPERANDS)
        if entry.in_place_of:
            update = f"{self._imports.late('pi._core.results')}.update"
            name = f"{row.source or entry.name}_"
            return [
                f"return {update}({name!r}, Common.{entry.in_place_of}(self, other), self, other)"
            ]
        lines = []
        if row.ops:  # The common cases go straight to their ops.
            self._imports.add("pi._core.ops", "aten")
            lines += ["if not isinstance(self, Common):"]
            lines += [f"    {operands}.require_tensors({row.source!r}, self)"]
        conditions = "isinstance(other, Common)", "type(other) in (int, float)"
        for condition, op in zip(conditions, row.ops, strict=False):
            lines += [f"if {condition}:", f"    return {op}(self, other)"]
        passed = "other, self" if "reflected" in row.forms else "self, other"
        call = f"{self._callee(entry)}({passed})"
        return [
            *lines,
            f"return {call} if isinstance(other, {operands}.OPERANDS) else NotImplemented",
        ]


def _receiver(entry: _Entry) -> str:
    return "cls" if entry.name == "__new__" else "self"


def _positional(arguments: ast.arguments) -> list[ast.arg]:
    return [*arguments.posonlyargs, *arguments.args]


def _takes_out(signature: ast.FunctionDef) -> bool:
    return any(each.arg == "out" for each in signature.args.kwonlyargs)


def _out_annotation(returns: ast.expr) -> ast.expr:
    if ast.unparse(returns) == "Tensor":
        text = "Tensor | None"
    elif isinstance(returns, ast.BinOp) or ast.unparse(returns) == "Any":
        text = "Tensor | Sequence[Tensor] | None"
    else:
        text = "Sequence[Tensor] | None"
    return ast.parse(text, mode="eval").body
