"""Convolution and pooling."""

from __future__ import annotations

from torch_mlir import ir
from torch_mlir._mlir_libs._mlirDialectsLinalg import get_indexing_maps

from pi._ir.editing import before
from pi._ir.reading import Op, Value, ops_by_name
from pi._ir.tensors import extract_slice, size_of
from pi._lowering.targets import IREE
from pi._lowering.workarounds.iree.copies import isolated
from pi._lowering.workarounds.table import REFUSED, WRONG, edit

_WINDOWED = ("linalg.conv_", "linalg.depthwise_conv_", "linalg.pooling_", "linalg.generic")


@edit(IREE, effect=REFUSED)
def trim_single_windows(module: ir.Module) -> None:
    """A strided window that fits only once does not compile if it leaves part of its input unread.

    IREE's `FoldUnitExtentDims` drops the loop of one step, so that the window's own loop indexes
    the input directly, and their sizes must then be equal.
    """
    for name, ops in ops_by_name(module).items():
        for op in ops if name.startswith(_WINDOWED) else ():
            maps = [map_.value for map_ in get_indexing_maps(op)]
            if extents := _extents_of_single_windows(op, maps):
                # A fused slice keeps the window's loops from being collapsed into one, and IREE's
                # SPIR-V backend crashes on a product that is summed over several.
                with before(op):
                    op.operands[0] = isolated(_leading_part(op.operands[0], extents))


@edit(IREE, effect=WRONG)
def trim_for_windows_of_one_element(module: ir.Module) -> None:
    """Pooling with a window of one element, along a dynamic dim, gives the padding of `ceil_mode`.

    `FoldUnitExtentDims` drops the window's loop, and then takes the input's size for the result's.
    """
    for name, ops in ops_by_name(module).items():
        for op in ops if name.startswith("linalg.pooling_") else ():
            if dims := _dynamic_dims_pooled_by_one(op):
                image, _, result = op.operands
                shape = list(image.type.shape)
                dynamic = [dim for dim, size in enumerate(shape) if size < 0]
                with before(op):
                    sizes = [size_of(result if dim in dims else image, dim) for dim in dynamic]
                    op.operands[0] = extract_slice(image, [0] * len(shape), shape, sizes)


def _dynamic_dims_pooled_by_one(pooling: Op) -> list[int]:
    """Those in which both the window and its stride are 1."""
    maps = [map_.value for map_ in get_indexing_maps(pooling)]
    dims = []
    for dim, read in enumerate(maps[0].results):
        if isinstance(read, ir.AffineAddExpr) and pooling.result.type.is_dynamic_dim(dim):
            _, stride = _steps_and_stride(read.lhs, pooling, maps)
            window, _ = _steps_and_stride(read.rhs, pooling, maps)
            if stride == window == 1:
                dims.append(dim)
    return dims


def _extents_of_single_windows(op: Op, maps: list[ir.AffineMap]) -> dict[int, int]:
    """How much of the input is read, along each dim in which the window has one position."""
    extents = {}
    for dim, read in enumerate(maps[0].results):
        # A window reads `position * stride + offset * dilation`.
        if isinstance(read, ir.AffineAddExpr):
            terms = [_steps_and_stride(term, op, maps) for term in (read.lhs, read.rhs)]
            if min(steps for steps, _ in terms) == 1:
                extent = 1 + sum((steps - 1) * stride for steps, stride in terms)
                if extent != op.operands[0].type.shape[dim]:
                    extents[dim] = extent
    return extents


def _steps_and_stride(term: ir.AffineExpr, op: Op, maps: list[ir.AffineMap]) -> tuple[int, int]:
    """For `loop * stride`. The steps are below 1 where they are not known."""
    stride = 1
    if isinstance(term, ir.AffineMulExpr) and isinstance(term.rhs, ir.AffineConstantExpr):
        term, stride = term.lhs, term.rhs.value
    sizes = (
        operand.type.shape[dim]
        for operand, map_ in zip(op.operands, maps, strict=True)
        for dim, read in enumerate(map_.results)
        if read == term and isinstance(read, ir.AffineDimExpr)
    )
    return max(sizes, default=0), stride


def _leading_part(tensor: Value, extents: dict[int, int]) -> Value:
    shape = [extents.get(dim, size) for dim, size in enumerate(tensor.type.shape)]
    sizes = [size_of(tensor, dim) for dim, size in enumerate(shape) if size < 0]
    return extract_slice(tensor, [0] * len(shape), shape, sizes)
