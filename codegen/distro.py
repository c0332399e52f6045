"""Reads ODS from the installed torch-mlir, which ships no `.td` files.

Names and arities come from the Python classes that mlir-tblgen renders from ODS. Type constraints
survive only in the verifiers, so each op is built on a type that nothing admits, and the
diagnostic tells what was expected.
"""

from __future__ import annotations

import importlib.metadata
import inspect
import re
import typing
from dataclasses import replace
from typing import Any

from torch_mlir import ir
from torch_mlir._mlir_libs._torchMlir import register_dialect
from torch_mlir.dialects import _torch_ops_gen

from codegen import ods
from codegen.constraints import ATTRIBUTES, TYPES, UNNAMED_ATTRIBUTE, unknown_constraint
from codegen.errors import GeneratorError
from codegen.ods import Dialect, OdsOp, Slot

# What an accessor returns tells what it accesses.
_ACCESSORS: dict[Any, tuple[str, str]] = {
    ir.Value: ("operand", ""),
    ir.OpOperandList: ("operand", ods.VARIADIC),
    ir.OpResult: ("result", ""),
    ir.OpResultList: ("result", ods.VARIADIC),
    ir.RegionSequence: ("region", ods.VARIADIC),
}


def version() -> str:
    return importlib.metadata.version("torch-mlir")


def read() -> Dialect:
    classes = [
        each
        for each in vars(_torch_ops_gen).values()
        if inspect.isclass(each) and issubclass(each, ir.OpView)
    ]
    with ir.Context() as context, ir.Location.unknown():
        register_dialect(context)
        return ods.dialect_of([_read_op(each) for each in classes])


def _read_op(view: Any) -> OdsOp:
    name = view.OPERATION_NAME
    if view._ODS_REGIONS[0]:
        return OdsOp(name, structure=ods.REGIONS)
    slots = _accessors(view)
    probe = _Probe(name, len(slots["operand"]), len(slots["result"]))
    if "expects parent op" in probe.diagnostic():
        return OdsOp(name, structure=ods.NESTED)
    if any(slot.name == "sym_name" for slot in slots["attribute"]):
        return OdsOp(name, structure=ods.SYMBOL)

    attributes = tuple(_with_attribute_constraint(view, slot) for slot in slots["attribute"])
    for slot in attributes:
        probe.attributes[slot.name] = ir.Attribute.parse(ATTRIBUTES[slot.constraint].sample)
    operands = tuple(probe.constrain("operand", *each) for each in enumerate(slots["operand"]))
    results = tuple(probe.constrain("result", *each) for each in enumerate(slots["result"]))
    return OdsOp(name, operands, attributes, results)


def _accessors(view: Any) -> dict[str, list[Slot]]:
    """The op's slots by role, in order, with their constraints still empty."""
    slots: dict[str, list[Slot]] = {"operand": [], "attribute": [], "result": [], "region": []}
    for name, member in vars(view).items():
        if not isinstance(member, property):
            continue
        returned = member.fget.__annotations__["return"]
        optional = type(None) in typing.get_args(returned)
        if optional:
            returned = typing.get_args(returned)[0]
        role, arity = _ACCESSORS.get(typing.get_origin(returned) or returned, ("attribute", ""))
        # mlir-tblgen appends an underscore to the names that Python or `OpView` reserves.
        slots[role].append(Slot(name.removesuffix("_"), "", ods.OPTIONAL if optional else arity))
    return slots


def _with_attribute_constraint(view: Any, slot: Slot) -> Slot:
    """The builder converts each attribute with the `AttrBuilder` named after its constraint."""
    pattern = rf"""attributes\["{slot.name}"\] = .*?AttrBuilder\.contains\('(\w+)'\)"""
    match = re.search(pattern, inspect.getsource(view.__init__), re.DOTALL)
    constraint = match[1] if match else "UnitAttr"
    if constraint.startswith("anonymous_"):
        constraint = UNNAMED_ATTRIBUTE
    if constraint not in ATTRIBUTES:
        raise unknown_constraint(view.OPERATION_NAME, slot.name, constraint)
    return replace(slot, constraint=constraint)


class _Probe:
    """An op under test. A verifier reports only its first complaint, so slots go in order."""

    def __init__(self, name: str, operands: int, results: int) -> None:
        self.name = name
        self.attributes: dict[str, ir.Attribute] = {}
        foreign: ir.Type = ir.IndexType.get()
        self.types = {"operand": [foreign] * operands, "result": [foreign] * results}

    def diagnostic(self) -> str:
        module = ir.Module.create()
        with ir.InsertionPoint(module.body):
            source = ir.Operation.create(
                "builtin.unrealized_conversion_cast", results=self.types["operand"]
            )
            op = ir.Operation.create(
                self.name, self.types["result"], list(source.results), self.attributes
            )
        try:
            op.verify()
        except ir.MLIRError as error:
            return str(error.error_diagnostics[0].message)
        return ""

    def constrain(self, role: str, index: int, slot: Slot) -> Slot:
        """Finds the slot's constraint, and leaves a type that meets it in the slot."""
        complaint = f"{role} #{index} must be "
        diagnostic = self.diagnostic()
        match = re.search(f"{complaint}(?:variadic of )?(.*), but got", diagnostic)
        if not match:
            raise GeneratorError(
                f"{self.name}: the verifier does not state the constraint of `{slot.name}`; "
                f"it says: {diagnostic or 'nothing'}"
            )
        candidates = [each for each in TYPES.values() if each.summary == match[1]]
        for candidate in candidates:
            self.types[role][index] = ir.Type.parse(f"!torch.{candidate.sample}")
            # Value and non-value tensors share a summary: only trying them tells them apart.
            if len(candidates) == 1 or complaint not in self.diagnostic():
                return replace(slot, constraint=candidate.name)
        raise unknown_constraint(self.name, slot.name, match[1])
