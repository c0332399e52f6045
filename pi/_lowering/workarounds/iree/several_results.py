"""Kernels that read no memory, and give several results."""

from __future__ import annotations

from functools import partial

from torch_mlir import ir

from pi._ir.editing import before
from pi._ir.reading import Op, Value, is_tensor, producer, users_of, walk, with_nested
from pi._ir.tensors import mapped_generic
from pi._lowering.targets import IREE
from pi._lowering.workarounds.iree.constants import fits_in_a_kernel, is_uniform
from pi._lowering.workarounds.iree.copies import isolated, substitute
from pi._lowering.workarounds.table import WRONG, edit


@edit(IREE, effect=WRONG)
def read_memory_for_several_results(module: ir.Module) -> None:
    """A kernel that reads no memory may give its first result in place of each of the others.

    `PropagateCloneableOps` runs such a kernel again where a result is to be copied, and takes the
    result whose number is the copy's, which is 0. A kernel has several results if an op does, or
    if IREE fuses a tensor that has several users into one of them.
    """
    ops = [op for op in walk(module.body) if op.results and is_tensor(op.results[0])]
    from_no_memory, computed = _tensors_from_no_memory(ops)
    for tensor in computed:
        users = {user for user in users_of(tensor) if user.name != "tensor.dim"}
        if len(users) > 1 and any(from_no_memory.intersection(user.results) for user in users):
            substitute(tensor, isolated)
    for op in ops:
        if op.name == "linalg.generic" and len(op.results) > 1:
            if "reduction" in str(op.attributes["iterator_types"]):
                _read_from_memory(op, from_no_memory)
            else:
                _split(op)


def _tensors_from_no_memory(ops: list[Op]) -> tuple[set[Value], list[Value]]:
    """The tensors that a kernel can make for itself, and those of them that take loops to make."""
    found: set[Value] = set()
    computed: dict[Value, None] = {}
    for op in ops:
        if op.name == "arith.constant":
            if is_uniform(op) or fits_in_a_kernel(op.result.type):
                found.add(op.result)
        elif op.name.startswith(("linalg.", "tensor.")):
            operands = (x for inner in with_nested(op) for x in inner.operands if is_tensor(x))
            if all(operand in found for operand in operands):
                found.update(op.results)
                has_loops = op.name.startswith("linalg.") and op.name != "linalg.fill"
                if has_loops or any(operand in computed for operand in op.operands):
                    computed.update(dict.fromkeys(op.results))
    return found, list(computed)


def _split(loops: Op) -> None:
    """Gives each result loops of its own, to which the other results' tensors are inputs."""
    maps = [attribute.value for attribute in loops.attributes["indexing_maps"]]
    count = len(loops.operands)
    for number, result in enumerate(loops.results):
        output = count - len(loops.results) + number
        order = [*(at for at in range(count) if at != output), output]
        with before(loops):
            operands = [loops.operands[at] for at in order]
            body = partial(_copy_body, loops, order, number)
            result.replace_all_uses_with(mapped_generic([maps[at] for at in order], operands, body))
    loops.erase()


def _copy_body(loops: Op, order: list[int], number: int, *elements: Value) -> Value:
    """Emits the loops' body, for the elements of their operands in this order. Gives one result."""
    twin = loops.clone(ip=False)
    body = twin.regions[0].blocks[0]
    for at, element in zip(order, elements, strict=True):
        body.arguments[at].replace_all_uses_with(element)
    *steps, end = body.operations
    for step in steps:
        ir.InsertionPoint.current.block.append(step)
    result = end.operands[number]
    twin.erase()
    return result


def _read_from_memory(loops: Op, from_no_memory: set[Value]) -> None:
    """Integers count too: their arithmetic has identities, such as `x % 1`, which fold it away."""
    for at, tensor in enumerate(list(loops.operands)[: -len(loops.results)]):
        if not is_tensor(tensor) or producer(tensor) is None:
            continue
        if tensor in from_no_memory or not isinstance(tensor.type.element_type, ir.FloatType):
            with before(loops):
                loops.operands[at] = isolated(tensor)
