"""Sums and products."""

from __future__ import annotations

from torch_mlir import ir

from pi._ir.editing import before
from pi._ir.layers import passed_as
from pi._ir.reading import (
    Op,
    Value,
    functions_of,
    is_public,
    is_tensor,
    ops_by_name,
    terminator_of,
    walk,
)
from pi._lowering.targets import IREE
from pi._lowering.workarounds.iree.constants import is_uniform
from pi._lowering.workarounds.iree.copies import isolated
from pi._lowering.workarounds.table import WRONG, edit

_ACCUMULATIONS = frozenset(["arith.addf", "arith.addi", "arith.mulf", "arith.muli", "arith.xori"])
# What these give is a tensor that IREE can only read from memory.
_OPAQUE = ("ml_program.global_load", "ml_program.global_load_const", "util.optimization_barrier")
# These hand on the elements of their first operand.
_REARRANGEMENTS = (
    "flow.tensor.tie_shape",
    "tensor.cast",
    "tensor.collapse_shape",
    "tensor.expand_shape",
    "tensor.extract",
    "tensor.extract_slice",
    "tensor.pad",
    "tensor.reshape",
)
_CASTS = ("arith.extsi", "arith.extui", "arith.fptosi", "arith.fptoui", "arith.trunci")


@edit(IREE, effect=WRONG, priority=2)
def keep_sums_apart(module: ir.Module) -> None:
    """A sum or a product whose terms fold to one scalar takes one term for each vector of them.

    MLIR's vectorizer (`reduceIfNeeded`) takes a term that is not a vector to be reduced already.
    IREE makes such terms by fusing fills and uniform constants into their users. So a reduction
    reads its input from memory, unless its terms are sure to come from there anyway.
    """
    calls, from_memory = ops_by_name(module)["func.call"], set[Value]()
    for function in sorted(functions_of(module), key=is_public, reverse=True):
        for block in function.regions[0].blocks:
            from_memory.update(
                argument
                for argument in block.arguments
                if from_memory.issuperset(passed_as(argument, calls))
            )
            for op in walk(block):
                if op.parent.name.startswith("linalg."):
                    continue
                if op.name.startswith("linalg.") and op.results:
                    _visit_loops(op, from_memory)
                elif _reads_memory(op, from_memory):
                    # Outside the loops, one element is a scalar like any other.
                    from_memory.update(filter(is_tensor, op.results))


def _visit_loops(loops: Op, from_memory: set[Value]) -> None:
    body = loops.regions[0].blocks[0]
    inputs = list(loops.operands)[: -len(loops.results)]
    from_memory.update(
        element
        for operand, element in zip(inputs, body.arguments, strict=False)
        if operand in from_memory
    )
    for op in walk(body):
        if _reads_memory(op, from_memory):
            from_memory.update(op.results)
    totals = terminator_of(body).operands
    from_memory.update(
        result for result, total in zip(loops.results, totals, strict=True) if total in from_memory
    )
    if _accumulates(loops) and not from_memory.issuperset(loops.results):
        with before(loops):
            for at, operand in enumerate(inputs):
                if is_tensor(operand):
                    loops.operands[at] = isolated(operand)
        from_memory.update(loops.results)


def _accumulates(loops: Op) -> bool:
    """Whether the loops add or multiply into their output."""
    body = loops.regions[0].blocks[0]
    totals = list(body.arguments)[-len(loops.results) :]
    return any(use.owner.name in _ACCUMULATIONS for total in totals for use in total.uses)


def _reads_memory(op: Op, from_memory: set[Value]) -> bool:
    """Whether no folding can free an op's result of the elements of some tensor."""
    reads = [operand in from_memory for operand in op.operands]
    if op.name in _OPAQUE:
        return True
    if op.name == "arith.constant":
        return is_tensor(op.result) and not is_uniform(op)
    if op.name in _REARRANGEMENTS or op.name in _CASTS or op.name == "math.powf":
        return reads[0]
    if op.name == "tensor.concat":
        return all(reads)
    if op.name == "arith.select":
        return all(reads[1:])
    # Integer arithmetic has identities, such as `x * 0` and `x - x`, which floats' lacks.
    is_float = len(op.results) == 1 and isinstance(op.result.type, ir.FloatType)
    return is_float and op.name.startswith(("arith.", "math.")) and any(reads)
