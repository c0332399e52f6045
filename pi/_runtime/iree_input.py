"""Rewrites what IREE would drop from a linalg-on-tensors module."""

from __future__ import annotations

from torch_mlir import ir

from pi._runtime.editing import (
    Op,
    Value,
    arith,
    before,
    compare,
    emit,
    failure_message,
    filled,
    integer,
    mapped_generic,
    ops_by_name,
    require,
    run_passes,
)


def keep_assertions(module: ir.Module) -> None:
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
    run_passes(module, "func.func(canonicalize)")


def _check_ahead(loops: Op) -> None:
    """Run the loops once more, only to find the number of an assertion that fails."""
    word = ir.IntegerType.get_signless(32)
    messages: list[str] = []

    def find_failure(*arguments: Value) -> Value:
        *elements, failed = arguments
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
        return arith("maxsi", number, failed)

    maps = [map_.value for map_ in loops.attributes["indexing_maps"]]
    maps.append(ir.AffineMap.get(maps[0].n_dims, 0, []))
    found = mapped_generic(maps, [*loops.operands, filled([], integer(0, word))], find_failure)
    failed = emit("tensor.extract", word, found)
    for number, message in enumerate(messages, 1):
        require(compare("ne", failed, integer(number, word)), message)
