"""Small tools for reading and editing a module. All need a current context and location."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from torch_mlir import ir
from torch_mlir.passmanager import PassManager

from pi._lowering import pipelines, reproducers

# The bindings downcast ops, values, types and attributes at run time, which their stubs cannot say.
Op = Any
Value = Any
Type = Any
Attribute = Any

_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


def run_passes(module: ir.Module, pipeline: str) -> None:
    """Run a pipeline, after which no earlier handle to an op or a value may be used."""
    manager = PassManager.parse(f"builtin.module({pipeline})")
    manager.enable_verifier(False)
    with reproducers.step(module, reproducers.passes_command(pipeline, "--verify-each=false")):
        manager.run(module.operation)


@contextmanager
def compiling(module: ir.Module, backend: str) -> Iterator[None]:
    """Enter the module's context, and report MLIR's refusals as the backend's."""
    try:
        with module.context, ir.Location.unknown():
            yield
    except ir.MLIRError as error:
        summary = f"the {backend} backend cannot compile the program"
        raise pipelines.refusal(summary, error) from None


def ops_by_name(root: Op) -> defaultdict[str, list[Op]]:
    """Every op in `root`, itself included; those of one name are in program order."""
    found: defaultdict[str, list[Op]] = defaultdict(list)

    def visit(op: Op) -> ir.WalkResult:
        found[op.name].append(op)
        return ir.WalkResult.ADVANCE

    root.operation.walk(visit)
    return found


def symbol_name(op: Op) -> str:
    return str(op.attributes["sym_name"].value)


def is_public(op: Op) -> bool:
    attributes = op.attributes
    return "sym_visibility" not in attributes or attributes["sym_visibility"].value == "public"


def producer(value: Value, *names: str) -> Op | None:
    """The op that makes this value, if it has one of these names."""
    owner = value.owner
    if isinstance(owner, ir.Block) or owner.operation.name not in names:
        return None
    return owner.operation


def constant_of(value: Value) -> int | None:
    op = producer(value, "arith.constant")
    return None if op is None else int(op.attributes["value"].value)


@contextmanager
def before(op: Op) -> Iterator[None]:
    """Emit ops ahead of this one, at its source location."""
    with ir.InsertionPoint(op), op.location:
        yield


def replace(op: Op, value: Value) -> None:
    op.result.replace_all_uses_with(value)
    op.erase()


def emit(name: str, result: Type, *operands: Value, **attributes: Attribute) -> Value:
    """Emit an op that has one result."""
    return ir.Operation.create(name, [result], operands, attributes).results[0]


def arith(name: str, *operands: Value) -> Value:
    """Emit an `arith` op whose result has the type of its last operand."""
    return emit(f"arith.{name}", operands[-1].type, *operands)


def integer(value: int, type_: Type | None = None) -> Value:
    """Emit a constant, by default an index."""
    type_ = ir.IndexType.get() if type_ is None else type_
    return emit("arith.constant", type_, value=ir.IntegerAttr.get(type_, value))


def real(value: float, type_: Type) -> Value:
    return emit("arith.constant", type_, value=ir.FloatAttr.get(type_, value))


def compare(predicate: str, left: Value, right: Value) -> Value:
    code = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), _PREDICATES.index(predicate))
    return emit("arith.cmpi", ir.IntegerType.get_signless(1), left, right, predicate=code)


def size_of(tensor: Value, dim: int) -> Value:
    if tensor.type.is_dynamic_dim(dim):
        return emit("tensor.dim", ir.IndexType.get(), tensor, integer(dim))
    return integer(tensor.type.shape[dim])


def empty(dims: Sequence[tuple[Value, int]], element: Type) -> Value:
    """An uninitialised tensor, each of whose sizes is that of a dim of another tensor."""
    type_ = ir.RankedTensorType.get([tensor.type.shape[dim] for tensor, dim in dims], element)
    sizes = [size_of(tensor, dim) for tensor, dim in dims if tensor.type.is_dynamic_dim(dim)]
    return emit("tensor.empty", type_, *sizes)


def filled(dims: Sequence[tuple[Value, int]], scalar: Value) -> Value:
    operands = [scalar, empty(dims, scalar.type)]
    return _structured("linalg.fill", operands, lambda value, _: value)


def generic(formula: str, operands: Sequence[Value], body: Callable[..., Value]) -> Value:
    """Emit loops given as in `einsum`. The last operand is the output's initial value."""
    terms = formula.replace("->", ",").split(",")
    loops = list(dict.fromkeys(terms[-1] + "".join(terms)))
    maps = [
        ir.AffineMap.get(len(loops), 0, [ir.AffineDimExpr.get(loops.index(loop)) for loop in term])
        for term in terms
    ]
    return mapped_generic(maps, operands, body)


def mapped_generic(
    maps: Sequence[ir.AffineMap], operands: Sequence[Value], body: Callable[..., Value]
) -> Value:
    """Emit loops of which those that index the output come first, and the others reduce."""
    kinds = [
        "parallel" if loop < len(maps[-1].results) else "reduction"
        for loop in range(maps[-1].n_dims)
    ]
    iterators = [ir.Attribute.parse(f"#linalg.iterator_type<{kind}>") for kind in kinds]
    return _structured(
        "linalg.generic",
        operands,
        body,
        indexing_maps=ir.ArrayAttr.get([ir.AffineMapAttr.get(map_) for map_ in maps]),
        iterator_types=ir.ArrayAttr.get(iterators),
    )


def _structured(
    name: str, operands: Sequence[Value], body: Callable[..., Value], **attributes: Attribute
) -> Value:
    attributes["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get([len(operands) - 1, 1])
    op = ir.Operation.create(name, [operands[-1].type], operands, attributes, regions=1)
    elements = [
        x.type.element_type if isinstance(x.type, ir.ShapedType) else x.type for x in operands
    ]
    block = op.regions[0].blocks.append(*elements)
    with ir.InsertionPoint(block):
        ir.Operation.create("linalg.yield", [], [body(*block.arguments)])
    return op.results[0]


def require(condition: Value, message: str) -> None:
    ir.Operation.create("cf.assert", [], [condition], {"msg": ir.StringAttr.get(message)})


def failure_message(assertion: Op) -> str:
    """An assertion's message, with the source line that it guards where that is known."""
    message = str(assertion.attributes["msg"].value)
    parts = str(assertion.location).split('"')
    for file, rest in zip(parts[1::2], parts[2::2], strict=False):
        if rest.startswith(":") and file != "-":
            return f"{message} (traced at {file}:{rest.split(':')[1]})"
    return message


class Library:
    """Emits calls to routines outside the module, and declares each once."""

    def __init__(self, module: ir.Module) -> None:
        self._module = module
        self._declared: set[str] = set()

    def call(self, name: str, operands: Sequence[Value], results: Sequence[Type] = ()) -> Op:
        if name not in self._declared:
            self._declared.add(name)
            type_ = ir.FunctionType.get([operand.type for operand in operands], list(results))
            attributes = {
                "sym_name": ir.StringAttr.get(name),
                "sym_visibility": ir.StringAttr.get("private"),
                "function_type": ir.TypeAttr.get(type_),
            }
            start = ir.InsertionPoint.at_block_begin(self._module.body)
            ir.Operation.create("func.func", attributes=attributes, regions=1, ip=start)
        callee = ir.FlatSymbolRefAttr.get(name)
        return ir.Operation.create("func.call", results, operands, {"callee": callee})
