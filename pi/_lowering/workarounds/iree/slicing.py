"""Reads and writes of part of a tensor."""

from __future__ import annotations

from torch_mlir import ir

from pi._core.constant_data import item_size
from pi._ir.editing import before
from pi._ir.layers import is_layer, passed_as
from pi._ir.reading import Op, Value, ops_by_name, producer, users_of, walk
from pi._lowering.targets import IREE
from pi._lowering.workarounds.iree.copies import (
    RESHAPES,
    WRITTEN_OPERAND,
    before_reshapes,
    covers,
    isolated,
    substitute,
)
from pi._lowering.workarounds.table import REFUSED, WRONG, edit

# What these give may share the memory of their first operand.
_VIEWS = (*RESHAPES, "flow.tensor.tie_shape", "tensor.extract_slice", "util.optimization_barrier")
# What these give is never a kernel's result, which IREE might make a second time.
_STORED = (
    "arith.constant",
    "flow.tensor.tie_shape",
    "ml_program.global_load",
    "ml_program.global_load_const",
    "scf.for",
    "scf.if",
    "scf.while",
    "tensor.empty",
    "tm_tensor.scatter",
    "util.optimization_barrier",
)


@edit(IREE, effect=WRONG, priority=1)
def read_before_writing(module: ir.Module) -> None:
    """In `x[1:] = x[:-1] + 1`, IREE overwrites elements that it has yet to read.

    `EmplaceAllocations` puts a dispatch's result straight into the tensor that it updates, and
    `ElideAsyncCopies` lets a tensor's last user write it in place. Neither asks whether that
    dispatch also reads the tensor. So what is computed from it gets a buffer of its own first.
    """
    positions = {op: position for position, op in enumerate(walk(module.body))}
    overlapping = []
    for write in positions:
        if written := WRITTEN_OPERAND.get(write.name):
            base = _base_of(write.operands[written])
            derived = (
                set(write.operands)
                if _crosses_a_call(base)
                else _computed_from(base, write, positions)
            )
            overlapping += [(write, at) for at in range(written) if write.operands[at] in derived]
    for write, at in overlapping:
        with before(write):
            write.operands[at] = isolated(write.operands[at])


def _crosses_a_call(base: Value) -> bool:
    """Then it may share its memory with anything, once IREE has inlined the call."""
    if isinstance(base.owner, ir.Block):
        return is_layer(base.owner.owner)
    return producer(base, "func.call") is not None


def _base_of(tensor: Value) -> Value:
    while view := producer(tensor, *_VIEWS):
        tensor = view.operands[0]
    return tensor


def _computed_from(base: Value, write: Op, positions: dict[Op, int]) -> set[Value]:
    """A tensor, and all that is computed from its elements ahead of a write."""
    if producer(base, "tensor.empty", "linalg.fill"):
        return set()  # IREE makes these afresh for each user.
    found, pending = {base}, [base]
    while pending:
        for user in users_of(pending.pop()):
            if positions[user] < positions[write] and user.name != "tensor.dim":
                results = user.parent.results if user.name.endswith(".yield") else user.results
                pending += [result for result in results if result not in found]
                found.update(results)
    return found


@edit(IREE, effect=WRONG)
def write_into_own_buffers(module: ir.Module) -> None:
    """A write to a copy of `arange(n)`, or of any tensor that reads no other, changes that too.

    Where the kernel that made a tensor reads no memory, IREE runs it again in place of the copy
    that a write needs (`preferCloneToConsumers`). CSE then merges the two runs. Any computed tensor
    may fold to such a kernel.
    """
    ops = ops_by_name(module)
    for name, written in WRITTEN_OPERAND.items():
        for write in ops[name]:
            if _is_computed(write.operands[written], ops["func.call"]):
                with before(write):
                    write.operands[written] = isolated(write.operands[written])


def _is_computed(tensor: Value, calls: list[Op]) -> bool:
    """Whether it may be the result of a kernel that is not a write."""
    tensor = before_reshapes(tensor)
    op = producer(tensor)
    if op is None:
        return any(_is_computed(passed, calls) for passed in passed_as(tensor, calls))
    if op.name == "tensor.insert_slice":
        part, whole = op.operands[0], op.operands[1]
        return covers(part, whole) and _is_computed(part, calls)
    if op.name == "linalg.fill":  # A device fills with up to 32 bits without a kernel.
        number = op.operands[0]
        return not producer(number, "arith.constant") or item_size(number.type) > 4
    return op.name not in _STORED


@edit(IREE, effect=REFUSED)
def pick_single_elements_with_no_step(module: ir.Module) -> None:
    """One element of a uniform tensor does not compile if the slice that picks it has a step.

    The step makes a kernel of the slice. With the fill fused into it and no dim left, no workgroup
    is given its write (`VerifyWorkgroupDistribution`).
    """
    for op in ops_by_name(module)["tensor.extract_slice"]:
        sizes, steps = (list(op.attributes[name]) for name in ("static_sizes", "static_strides"))
        for dim, size in enumerate(sizes):
            if size == 1 and steps[dim] > 1:
                steps[dim] = 1
        op.attributes["static_strides"] = ir.DenseI64ArrayAttr.get(steps)


@edit(IREE, effect=REFUSED)
def copy_single_elements_that_gain_dims(module: ir.Module) -> None:
    """A slice of one element does not compile if it is reshaped to more dims than its source has.

    The slice loses all its dims. `BubbleExpandThroughExtract` then finds no dim of the source to
    expand, and has the slice itself give the larger rank.
    """
    for op in ops_by_name(module)["tensor.extract_slice"]:
        is_single = all(size == 1 for size in op.result.type.shape)
        if is_single and _is_reshaped_beyond(op.result, op.operands[0].type.rank):
            substitute(op.result, isolated)


def _is_reshaped_beyond(tensor: Value, rank: int) -> bool:
    reshaped = (user.result for user in users_of(tensor) if user.name in RESHAPES)
    return any(x.type.rank > rank or _is_reshaped_beyond(x, rank) for x in reshaped)


@edit(IREE, effect=REFUSED)
def copy_rows_with_dynamic_dims(module: ir.Module) -> None:
    """`x - x[0]` does not compile where the row has two dynamic dims.

    `CollapseDimensions` merges them, but not in a slice that drops a dim, so the reshape stays in
    the kernel. `CPUPropagateDataLayout` then moves it back and forth until it gives up.
    """
    for op in ops_by_name(module)["tensor.extract_slice"]:
        sizes, whole = op.result.type.shape, op.operands[0].type.shape
        picks_a_row = len(sizes) < len(whole) or sizes.count(1) > whole.count(1)
        if picks_a_row and sum(size < 0 for size in sizes) > 1:
            substitute(op.result, isolated)
