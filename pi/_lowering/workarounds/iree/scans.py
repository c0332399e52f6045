"""Running sums and products."""

from __future__ import annotations

import itertools
import math

from torch_mlir import ir

from pi._core.constant_data import item_size
from pi._ir.editing import before
from pi._ir.reading import Op, is_used, ops_by_name
from pi._ir.tensors import collapsed, dynamic_sizes, expanded
from pi._lowering.targets import IREE
from pi._lowering.workarounds.table import REFUSED, edit

_TILE = 64
_STACK_BYTES = 32768


@edit(IREE, effect=REFUSED)
def scan_with_merged_dims(module: ir.Module) -> None:
    """A scan beside three dynamic dims needs more stack than a kernel may have.

    Each workgroup keeps its running totals there, for up to 64 places along each of those dims
    (`clDefaultDistTileSize`).
    """
    for scan in ops_by_name(module)["tm_tensor.scan"]:
        totals = scan.results[1]
        places = math.prod(_TILE if size < 0 else min(size, _TILE) for size in totals.type.shape)
        if places * item_size(totals.type.element_type) > _STACK_BYTES and not is_used(totals):
            _merge_other_dims(scan)


def _merge_other_dims(scan: Op) -> None:
    """Merges the dims ahead of the scanned one, and those after it."""
    source, output, totals = scan.operands
    dim, rank = scan.attributes["dimension"].value, source.type.rank
    groups = _runs(0, dim, dim + 1, rank)
    with before(scan):
        sizes = dynamic_sizes(source)
        operands = [collapsed(source, groups), collapsed(output, groups)]
        operands.append(collapsed(totals, _runs(0, dim, rank - 1)))
        attributes = {name: scan.attributes[name] for name in scan.attributes}
        attributes["dimension"] = ir.IntegerAttr.get(attributes["dimension"].type, min(dim, 1))
        types = [operand.type for operand in operands[1:]]
        merged = ir.Operation.create(scan.name, types, operands, attributes, regions=1)
        scan.regions[0].blocks[0].append_to(merged.regions[0])
        result = expanded(merged.results[0], groups, output.type.shape, sizes)
    scan.results[0].replace_all_uses_with(result)
    scan.erase()


def _runs(*bounds: int) -> list[list[int]]:
    """The dims between each bound and the next, where there are any."""
    return [list(range(start, stop)) for start, stop in itertools.pairwise(bounds) if start < stop]
