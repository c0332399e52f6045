"""Constant tensors."""

from __future__ import annotations

import math
from collections.abc import Callable

from torch_mlir import ir

from pi._core.constant_data import constant_data, is_resource, item_size
from pi._ir.reading import Op, Type, ops_by_name
from pi._lowering.targets import IREE
from pi._lowering.workarounds.table import REFUSED, edit

# The default of `--iree-flow-inline-constants-max-byte-length`.
_MOST_BYTES_IN_A_KERNEL = 256


def fits_in_a_kernel(type_: Type) -> bool:
    """Whether IREE copies any constant of this type into the kernels that read it."""
    size: int = math.prod(type_.shape) * item_size(type_.element_type)
    return size <= _MOST_BYTES_IN_A_KERNEL


def is_uniform(constant: Op) -> bool:
    return bool(getattr(constant.attributes["value"], "is_splat", False))


@edit(IREE, effect=REFUSED, priority=3)
def spell_out_small_weights(module: ir.Module) -> None:
    """A small resource of bfloat16 does not compile.

    IREE copies small constants into the kernels that read them. There `ConvertBf16ArithToF32.cpp`
    widens the type of each, but the value only of a dense attribute. The passes for other narrow
    floats know no resources either.
    """
    _inline_resources(module, lambda x: x.element_type.width < 32 and fits_in_a_kernel(x))


@edit(IREE, effect=REFUSED)
def inline_float8_constants(module: ir.Module) -> None:
    """It cannot serialize a resource of 8-bit floats."""
    _inline_resources(module, lambda type_: type_.element_type.width == 8)


def _inline_resources(module: ir.Module, is_chosen: Callable[[Type], bool]) -> None:
    """Makes constants and globals of floats hold their own elements, if their type is chosen."""
    ops = ops_by_name(module)
    for op in ops["arith.constant"] + ops["ml_program.global"]:
        type_ = op.result.type if op.name == "arith.constant" else op.attributes["type"].value
        has_floats = isinstance(getattr(type_, "element_type", None), ir.FloatType)
        is_wanted = has_floats and is_chosen(type_) and "value" in op.attributes
        if is_wanted and is_resource(value := op.attributes["value"]):
            op.attributes["value"] = ir.DenseElementsAttr.get(constant_data(value), type=type_)
