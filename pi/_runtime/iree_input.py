"""Rewrites what IREE would mishandle in a linalg-on-tensors module."""

from __future__ import annotations

import math
import string
from functools import cache, partial

from torch_mlir import ir

from pi._runtime.editing import (
    Op,
    Value,
    arith,
    before,
    compare,
    emit,
    empty,
    failure_message,
    filled,
    generic,
    integer,
    mapped_generic,
    ops_by_name,
    producer,
    real,
    replace,
    require,
    run_passes,
    size_of,
)
from pi._runtime.iree_math import expand_math

_ACCUMULATIONS = frozenset(["arith.addf", "arith.addi", "arith.mulf", "arith.muli"])


def adapt_to_iree(module: ir.Module) -> None:
    _drop_empty_loops(module)
    _keep_assertions(module)
    _keep_sums_apart(module)
    _narrow_scalars(module)
    expand_math(module)
    ops = ops_by_name(module)
    for loop in ops["scf.while"]:
        _pin_carried_tensors(loop)
    # IREE crashes on many an `scf.while`, but not on the same loop made of jumps.
    to_jumps = "convert-scf-to-cf," if ops["scf.while"] else ""
    run_passes(module, f"func.func({to_jumps}canonicalize)")


def _narrow_scalars(module: ir.Module) -> None:
    """A Python scalar arrives as a float64 that is then narrowed, and some GPUs have no float64."""
    for op in ops_by_name(module)["arith.truncf"]:
        constant, type_ = producer(op.operands[0], "arith.constant"), op.result.type
        if constant is not None and isinstance(type_, ir.FloatType) and type_.width > 8:
            with before(op):
                narrow = real(constant.attributes["value"].value, type_)
            replace(op, narrow)


def _drop_empty_loops(module: ir.Module) -> None:
    """Loops over an empty tensor leave their outputs as they were, and some crash IREE."""
    for name, ops in ops_by_name(module).items():
        for op in ops if name.startswith("linalg.") else ():
            operands = list(op.operands)
            if op.results and any(0 in getattr(x.type, "shape", ()) for x in operands):
                for result, initial in zip(op.results, operands[-len(op.results) :], strict=True):
                    result.replace_all_uses_with(initial)
                op.erase()


def _keep_assertions(module: ir.Module) -> None:
    """Move assertions out of loops, since code on a device has no way to fail."""
    for op in ops_by_name(module)["cf.assert"]:
        op.attributes["msg"] = ir.StringAttr.get(failure_message(op))
    # Assertions that always hold go first: each one that remains costs a pass over the data.
    run_passes(module, "func.func(canonicalize,cse)")
    for loops in ops_by_name(module)["linalg.generic"]:
        if assertions := ops_by_name(loops)["cf.assert"]:
            with before(loops):
                _check_ahead(loops)
            for op in assertions:
                op.erase()


def _check_ahead(loops: Op) -> None:
    """Run the loops once more, only to find the number of an assertion that fails."""
    word = ir.IntegerType.get_signless(32)
    messages: list[str] = []

    def find_failure(*arguments: Value) -> Value:
        *elements, _ = arguments
        twin = loops.clone()
        block = twin.regions[0].blocks[0]
        for old, new in zip(block.arguments, elements, strict=True):
            old.replace_all_uses_with(new)
        number = integer(0, word)
        for op in list(block.operations)[:-1]:
            if op.operation.name == "cf.assert":
                messages.append(op.attributes["msg"].value)
                number = arith("select", op.operands[0], number, integer(len(messages), word))
                op.erase()
            else:
                ir.InsertionPoint.current.insert(op.detach_from_parent())
        twin.erase()
        return number

    maps = [map_.value for map_ in loops.attributes["indexing_maps"]]
    extents = {
        read.position: (operand, dim)
        for operand, map_ in zip(loops.operands, maps, strict=True)
        for dim, read in enumerate(map_.results)
        if isinstance(read, ir.AffineDimExpr)
    }
    grid = empty([extents[loop] for loop in range(len(extents))], word)
    identity = ir.AffineMap.get_identity(len(extents))
    numbers = mapped_generic([*maps, identity], [*loops.operands, grid], find_failure)
    failed = _largest(numbers)
    for number, message in enumerate(messages, 1):
        require(compare("ne", failed, integer(number, word)), message)


def _dynamic_sizes(tensor: Value) -> list[Value]:
    type_ = tensor.type
    return [size_of(tensor, dim) for dim in range(type_.rank) if type_.is_dynamic_dim(dim)]


def _unfused(tensor: Value) -> Value:
    """The same tensor, whose producer IREE does not fuse into its users."""
    sizes, hidden = _dynamic_sizes(tensor), emit("util.optimization_barrier", tensor.type, tensor)
    return emit("flow.tensor.tie_shape", tensor.type, hidden, *sizes) if sizes else hidden


def _copied(tensor: Value) -> Value:
    """A copy that IREE cannot elide, since it does not see that the condition holds."""
    dims = [(tensor, dim) for dim in range(tensor.type.rank)]
    holds = _unfused(filled([], integer(1, ir.IntegerType.get_signless(1))))
    loops = string.ascii_letters[: len(dims)]
    operands = [holds, tensor, empty(dims, tensor.type.element_type)]
    return generic(f",{loops}->{loops}", operands, partial(arith, "select"))


def _pin_carried_tensors(loop: Op) -> None:
    """IREE mixes up the sizes and offsets that it carries beside a loop's tensors.

    So each tensor is carried as a whole buffer, and keeps the sizes that it had before the loop.
    One that the body only hands on is copied, or else the loop may never end.
    """
    test, body = (region.blocks[0] for region in loop.regions)
    end = body.operations[-1]
    for at, value in enumerate(end.operands):
        if value in list(body.arguments) and isinstance(value.type, ir.RankedTensorType):
            with before(end):
                end.operands[at] = _copied(value)
    initials = dict(zip(test.arguments, loop.operands, strict=True))
    _, *forwarded = test.operations[-1].operands
    for value, inside, after in zip(forwarded, body.arguments, loop.results, strict=True):
        if value in initials and isinstance(value.type, ir.RankedTensorType):
            with before(loop):
                sizes = _dynamic_sizes(initials[value])
            points = ir.InsertionPoint.at_block_begin(body), ir.InsertionPoint.after(loop)
            for tensor, point in zip((inside, after), points, strict=True) if sizes else ():
                with point, loop.location:
                    tied = emit("flow.tensor.tie_shape", tensor.type, tensor, *sizes)
                tensor.replace_all_uses_except(tied, tied.owner.operation)
    for op in (loop, end):
        with before(op):
            for at, value in enumerate(op.operands):
                if isinstance(value.type, ir.RankedTensorType):
                    op.operands[at] = _unfused(value)


def _keep_sums_apart(module: ir.Module) -> None:
    """If the terms of a fused sum or product fold to a constant, IREE miscounts them."""

    @cache
    def may_fold(tensor: Value) -> bool:
        if isinstance(tensor.type.element_type, ir.IntegerType):
            return True
        if constant := producer(tensor, "arith.constant"):
            return bool(getattr(constant.attributes["value"], "is_splat", False))
        loops = producer(tensor, "linalg.generic")
        if loops is None or _reduces(loops) or "tensor.extract" in (body := ops_by_name(loops)):
            return producer(tensor, "linalg.fill") is not None
        inputs = loops.operands[: -len(loops.results)]
        floats = [x for x in inputs if not isinstance(x.type.element_type, ir.IntegerType)]
        picks = "arith.select" in body and 0 < len(floats) < len(inputs)
        return (any if picks else all)(map(may_fold, floats))

    sums = []
    for op in ops_by_name(module)["linalg.generic"]:
        for result in op.results:
            may_fold(result)  # In program order, it never recurses far.
        accumulates = _reduces(op) and not _ACCUMULATIONS.isdisjoint(ops_by_name(op))
        if accumulates and len(op.operands) == 2 and may_fold(op.operands[0]):
            sums.append(op)
    for op in sums:
        if not producer(op.operands[0], "linalg.fill"):
            with before(op):
                op.operands[0] = _unfused(op.operands[0])


def _reduces(loops: Op) -> bool:
    return "reduction" in str(loops.attributes["iterator_types"])


def _largest(numbers: Value) -> Value:
    """IREE's GPU backends refuse many fused or many-dimensional reductions, but not a plain one."""
    type_ = numbers.type
    if type_.rank:
        size = math.prod(type_.shape) if type_.has_static_shape else type_.get_dynamic_size()
        flat = (
            emit(
                "tensor.collapse_shape",
                ir.RankedTensorType.get([size], type_.element_type),
                numbers,
                reassociation=ir.Attribute.parse(str([list(range(type_.rank))])),
            )
            if type_.rank > 1
            else numbers
        )
        lowest = filled([], integer(0, type_.element_type))
        numbers = generic("i->", [_unfused(flat), lowest], partial(arith, "maxsi"))
    return emit("tensor.extract", type_.element_type, numbers)
