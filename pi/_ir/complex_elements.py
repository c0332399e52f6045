"""Lets Python hold a constant of complex numbers.

The bindings choose a dense attribute's class in `IRAttributes.cpp`, which knows only integers and
floats, so that merely reading a complex constant raises.
"""

from __future__ import annotations

import functools

from torch_mlir import ir

from pi._ir.contexts import bare_context


@functools.cache
def make_readable() -> None:
    """For the whole process. It imports MLIR's builtin dialect, so a plain capture goes without."""
    dense = ir.Attribute.parse("dense<0> : tensor<i1>", bare_context())
    ir.register_type_caster(dense.typeid, replace=True)(_as_dense_elements)


def _as_dense_elements(attribute: ir.Attribute) -> ir.DenseElementsAttr:
    element = attribute.type.element_type
    if isinstance(element, ir.FloatType):
        return ir.DenseFPElementsAttr(attribute)
    if isinstance(element, ir.ComplexType):
        return ir.DenseElementsAttr(attribute)
    return ir.DenseIntElementsAttr(attribute)
