"""Translates one function of the library from SSA into Python statements."""

from collections.abc import Callable, Iterable
from itertools import count

from torch_mlir import ir

from codegen.library.source import SHAPE_PREFIX, LibraryError
from codegen.library.spelling import EXPRESSIONS, REPLACED_HELPERS, STATEMENTS, spell

_NONE_OPS = ("constant.none", "prim.Uninitialized")
_LITERAL_OPS = ("constant.bool", "constant.float", "constant.int", "constant.str")
_UNPACK_OPS = ("prim.ListUnpack", "prim.TupleUnpack")
# The library compares dtypes with `is`, and they are plain ints here.
_IDENTITY_AS_EQUALITY = {"aten.__is__": "aten.eq.int", "aten.__isnot__": "aten.ne.int"}


def translate_function(function: ir.Operation, python_name: Callable[[str], str]) -> str:
    """The source of `function` from its parameter list on; `python_name` names its callees."""
    scope = _Scope(function.attributes["sym_name"].value, python_name)
    block = function.regions[0].blocks[0]
    parameters = scope.declare(block.arguments)
    body = _Suite(scope)
    if scope.symbol.startswith(SHAPE_PREFIX):
        # Some rules edit a shape in place, or return it; the caller's must stay its own.
        for argument, parameter in zip(block.arguments, parameters, strict=True):
            if str(argument.type) == "!torch.list<int>":
                body.emit(f"{parameter} = [*{parameter}]")
    results = body.translate(block)
    body.emit(f"return {', '.join(results)}")
    return "\n".join([f"({', '.join(parameters)}):", *_indented(body.lines)])


class _Scope:
    """What the blocks of one function share: each value's variable or literal."""

    def __init__(self, symbol: str, python_name: Callable[[str], str]) -> None:
        self.symbol = symbol
        self.python_name = python_name
        self.atoms: dict[ir.Value, str] = {}
        self._numbers = count()

    def variable(self) -> str:
        return f"v{next(self._numbers)}"

    def declare(self, values: Iterable[ir.Value]) -> list[str]:
        variables = {value: self.variable() for value in values}
        self.atoms.update(variables)
        return list(variables.values())


class _Suite:
    """The statements of one block.

    An expression with one use waits to be written into its user. Any statement may change a
    list that the expression reads, so all that still wait are assigned to variables before it.
    """

    def __init__(self, scope: _Scope) -> None:
        self.lines: list[str] = []
        self._scope = scope
        self._waiting: dict[ir.Value, str] = {}

    def translate(self, block: ir.Block) -> list[str]:
        """Translate `block`, and return the operands of its terminator."""
        *ops, terminator = (op.operation for op in block.operations)
        for op in ops:
            self._translate_op(op)
        return self._take_operands(terminator)

    def emit(self, *lines: str) -> None:
        """Append statements, after the expressions that precede them."""
        waiting, self._waiting = self._waiting, {}
        for value, expression in waiting.items():
            self.lines += _assignment(self._scope.declare([value]), [expression])
        self.lines += lines

    def _take_operands(self, op: ir.Operation) -> list[str]:
        return [self._waiting.pop(v, "") or self._scope.atoms[v] for v in op.operands]

    def _translate_op(self, op: ir.Operation) -> None:
        name = op.attributes["name"].value if op.name == "torch.operator" else op.name
        name = name.removeprefix("torch.")
        operands = self._take_operands(op)
        if "None" not in operands:
            name = _IDENTITY_AS_EQUALITY.get(name, name)
        if name in _NONE_OPS:
            self._scope.atoms[op.result] = "None"
        elif name in _LITERAL_OPS:
            self._scope.atoms[op.result] = _literal(op.attributes["value"].value)
        elif name in EXPRESSIONS:
            self._define(op, spell(EXPRESSIONS[name], operands))
        elif name in STATEMENTS:
            self._mutate(op, STATEMENTS[name], operands)
        elif name in _UNPACK_OPS:
            self.emit(f"[{', '.join(self._scope.declare(op.results))}] = {operands[0]}")
        elif name == "func.call":
            self._call(op, operands)
        elif name == "prim.If":
            self._branch(op, *operands)
        elif name == "prim.Loop":
            self._loop(op, *operands)
        else:
            raise LibraryError(f"{self._scope.symbol} uses {name}, which has no Python spelling")

    def _define(self, op: ir.Operation, expression: str) -> None:
        """Give `op`'s result the value of an expression that has no side effects."""
        users = [use.owner.operation for use in op.result.uses]
        if expression.isidentifier():
            self._scope.atoms[op.result] = expression
        elif len(users) == 1 and users[0].block == op.block:
            self._waiting[op.result] = f"({expression})"
        else:
            self.emit(*_assignment(self._scope.declare(op.results), [expression]))

    def _mutate(self, op: ir.Operation, template: str, operands: list[str]) -> None:
        if any(list(result.uses) for result in op.results):
            raise LibraryError(f"{self._scope.symbol} uses the result of {op.name}")
        self.emit(spell(template, operands))

    def _call(self, op: ir.Operation, operands: list[str]) -> None:
        callee = op.attributes["callee"].value
        helper = callee.rpartition(".")[2] if callee.startswith("__torch__.") else None
        if helper in REPLACED_HELPERS:
            self._define(op, spell(REPLACED_HELPERS[helper], operands))
        else:
            # The callee may change a list that it is given, so a call is a statement.
            call = f"{self._scope.python_name(callee)}({', '.join(operands)})"
            self.emit(*_assignment(self._scope.declare(op.results), [call]))

    def _branch(self, op: ir.Operation, condition: str) -> None:
        then, otherwise = _Suite(self._scope), _Suite(self._scope)
        if_true = then.translate(op.regions[0].blocks[0])
        if_false = otherwise.translate(op.regions[1].blocks[0])
        if len(op.results) == 1 and not then.lines and not otherwise.lines:
            self._define(op, f"{if_true[0]} if {condition} else {if_false[0]}")
            return
        results = self._scope.declare(op.results)
        then.emit(*_assignment(results, if_true))
        otherwise.emit(*_assignment(results, if_false))
        self.emit(f"if {condition}:", *_indented(then.lines))
        if otherwise.lines:
            self.emit("else:", *_indented(otherwise.lines))

    def _loop(self, op: ir.Operation, trips: str, starts: str, *initial: str) -> None:
        block = op.regions[0].blocks[0]
        index, *carried = self._scope.declare(block.arguments)
        self._scope.atoms.update(zip(op.results, carried, strict=True))
        body = _Suite(self._scope)
        continues, *updated = body.translate(block)
        if (starts, continues) != ("True", "True"):
            running = self._scope.variable()
            carried, updated = [running, *carried], [continues, *updated]
            initial = (starts, *initial)
            body.lines.insert(0, f"if not {running}: break")
        body.emit(*_assignment(carried, updated))
        self.emit(*_assignment(carried, initial), f"for {index} in range({trips}):")
        self.emit(*_indented(body.lines))


def _literal(value: bool | float | str) -> str:
    # `fail` picks the exception's class, so messages lose the one that TorchScript prepends.
    return repr(value.removeprefix("AssertionError: ") if isinstance(value, str) else value)


def _assignment(variables: list[str], expressions: Iterable[str]) -> list[str]:
    """One simultaneous assignment; with no variables, the expressions for their effects."""
    return [f"{', '.join(variables)} = {', '.join(expressions)}"] if variables else [*expressions]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines or ["pass"]]
