"""Ops that the C++ builder hands to Python: in-place ones, and those with more than operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from torch_mlir import ir

from pi._base import errors
from pi._core import _C, aliasing, deferred, dispatch, inference, strided, trace, types
from pi._core.ops import aten
from pi._core.results import resize
from pi._core.tensor import Tensor
from pi._infer.meta import TensorMeta
from pi._schema import OpSchema, Parameter, schema_of

_Meta = TensorMeta | types.ValueMeta
Delegate = Callable[[OpSchema, tuple[object, ...], ir.Location | None], object]

# In-place ops whose functional twin is not named by dropping the underscore.
_TWINS = {"aten.bernoulli_.float": "aten.bernoulli.p"}


def delegate_for(schema: OpSchema) -> Delegate | None:
    if schema.packet in ("aten.rrelu_with_noise", "aten.rrelu_with_noise_"):
        return _rrelu_with_noise
    if schema.name == "aten.arange.start_out":
        return _arange_out
    if schema.packet.startswith("aten.as_strided"):
        return _as_strided
    if any(p.written and p.type == "Tensor" for p in schema.parameters):
        return _in_place
    # A list that is written must not be one that the builder has pooled.
    is_plain = all(p.role == "operand" and not p.written for p in schema.parameters)
    return None if is_plain else _general


def _in_place(schema: OpSchema, operands: tuple[Any, ...], loc: ir.Location | None) -> object:
    target = operands[0]
    if not isinstance(target, Tensor):  # A `!torch.tensor` from upstream's builders really mutates.
        return _emit(schema, operands, [target._cell.meta], loc)
    name = _TWINS.get(schema.name) or schema.name.replace(schema.packet, schema.packet[:-1], 1)
    if "inplace_view" in schema.tags:
        return aliasing.rebind(target, dispatch.call(schema_of(name), operands, loc=loc))
    return aliasing.assign(target, dispatch.call(schema_of(name), operands, loc=loc), schema.name)


def _rrelu_with_noise(
    schema: OpSchema, operands: tuple[Any, ...], loc: ir.Location | None
) -> Tensor:
    result, noise = aten.rrelu_with_noise_functional(*operands, loc=loc)
    if operands[4]:
        aliasing.assign(operands[1], noise, schema.name)
    return aliasing.assign(operands[0], result, schema.name) if "inplace" in schema.tags else result


def _arange_out(schema: OpSchema, operands: tuple[Any, ...], loc: ir.Location | None) -> Tensor:
    *bounds, out = operands
    values = aten.arange.start_step(*bounds, dtype=out.dtype, loc=loc)
    if values.numel() != out.numel():
        resize(out, values.shape)
    return aliasing.write(out, aten.reshape(values, out.shape))


def _as_strided(schema: OpSchema, operands: tuple[Any, ...], loc: ir.Location | None) -> object:
    """These address the storage, so the IR's operand is all of it, in the order of memory."""
    self, *others, offset = operands  # The size and stride, after the source of a scatter.
    if not isinstance(self, Tensor):
        return _general(schema, operands, loc)
    whole, own = strided.whole_storage(self), strided.storage_offset(self)
    if offset is None and whole is not self:
        offset = own
    result = _general(schema, (whole, *others, offset), loc, sources=operands)
    if result._cell.trace is not None and "view" in schema.tags:
        _C.link(result._cell, aliasing.current(whole), schema, (*others, offset), 0)
    if schema.name == "aten.as_strided_scatter" and whole is not self:
        return aten.as_strided(result, self.shape, self._meta.strides, own, loc=loc)
    return result


def _general(
    schema: OpSchema,
    operands: tuple[object, ...],
    loc: ir.Location | None,
    sources: Sequence[object] | None = None,
) -> Any:
    """Builds any op. Gradients flow to its operands, or to `sources` if they stand for those."""
    takes_types = schema.parameters[-1].role == "result_types"
    stated = operands[-1] if takes_types else None
    if stated is not None:
        listed = stated if isinstance(stated, (list, tuple)) else [stated]
        metas = [x if isinstance(x, TensorMeta) else types.meta_of(str(x)) for x in listed]
        _check_stated(schema, metas)
        return _emit(schema, operands, metas, loc)
    if schema.name in ("vtensor.literal", "tensor.literal"):
        return _emit(schema, operands, [_literal_type(schema, operands[0])], loc)

    outcome = inference.infer(schema, operands[:-1] if takes_types else operands)
    active = trace.of_operands(operands)
    if active is None:
        return deferred.defer(schema, operands, outcome)
    with active.active():
        active._check(schema, outcome)
    made = _emit(schema, operands, outcome.results, loc)
    if outcome.differentiable:
        _track(active, made if isinstance(made, tuple) else [made], sources or operands)
    return made


def _track(active: trace.Trace, results: Sequence[object], operands: Sequence[object]) -> None:
    """Lets gradients flow through an op, as the C++ builder does for the ops that it builds."""
    inputs = [x for x in operands if isinstance(x, Tensor)]
    outputs = [x for x in results if isinstance(x, Tensor)]
    if not (outputs and _C.is_grad_enabled() and any(x.requires_grad for x in inputs)):
        return
    for output in outputs:
        output._cell.tracked = output._meta.differentiable
        active.note(output._cell)
    address = _C.address(outputs[0]._cell)
    active.leaf_uses.extend((address, at, x) for at, x in enumerate(inputs) if x._requires_grad)


def _check_stated(schema: OpSchema, metas: Sequence[_Meta]) -> None:
    wanted = [r.constraint for r in schema.results for _ in (metas if r.variadic else [r])]
    if len(wanted) != len(metas) or not all(map(types.satisfies, (m.text for m in metas), wanted)):
        raise errors.TypeError(f"{schema.name}: its results cannot have the types {list(metas)}")


def _literal_type(schema: OpSchema, value: object) -> _Meta:
    if not isinstance(value, (ir.DenseElementsAttr, ir.DenseResourceElementsAttr)):
        raise errors.TypeError(f"{schema.name}: value must be an elements attribute, not {value!r}")
    sizes = ",".join(map(str, value.type.shape))
    kind = schema.name.partition(".")[0]
    return types.meta_of(f"!torch.{kind}<[{sizes}],{value.type.element_type}>")


def _emit(
    schema: OpSchema, operands: Sequence[Any], metas: Sequence[_Meta], loc: ir.Location | None
) -> object:
    active = trace.of_operands(operands) or trace.current(schema.name)
    values, attributes = [], {}
    with active.context, active.active():
        for parameter, operand in zip(schema.parameters, operands, strict=True):
            kind, form = parameter.constraint.kind, types.form_of(parameter)
            if parameter.role == "attribute":
                if operand is not None or parameter.required:
                    attributes[parameter.name] = _attribute(schema, parameter, operand)
            elif parameter.role == "variadic":
                values += [(item, kind, form) for item in operand]
            elif parameter.written and isinstance(operand, tuple):
                values.append((active.value_of(operand), kind, form))
            elif parameter.role == "operand" or (
                parameter.role == "optional" and operand is not None
            ):
                values.append((operand, kind, form))
        active.catch_up()
        results = active._create(schema.mlir_name, values, metas, attributes, False, loc)
    for result in results:
        active.note(result._cell)
        active.bind_sizes(result)
    if len(results) == 1 and not schema.results[0].variadic:
        return results[0]
    return tuple(results) if schema.results else None


def _integer(value: int) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)


def _float(value: float) -> ir.Attribute:
    return ir.FloatAttr.get_f64(value)


# For each kind of attribute: the Python types that it takes, and how it is made from each.
_ATTRIBUTES: dict[str, dict[type, Callable[..., ir.Attribute]]] = {
    "I1Attr": {bool: ir.BoolAttr.get},
    "BoolAttr": {bool: ir.BoolAttr.get},
    "I64Attr": {int: _integer},
    "F64Attr": {float: _float, int: _float},
    "AnyAttr": {int: _integer, float: _float},
    "StrAttr": {str: ir.StringAttr.get},
    "FlatSymbolRefAttr": {str: ir.FlatSymbolRefAttr.get},
}


def _attribute(schema: OpSchema, parameter: Parameter, value: Any) -> ir.Attribute:
    if isinstance(value, ir.Attribute) and value.context is ir.Context.current:
        return value
    make = _ATTRIBUTES.get(parameter.type, {}).get(type(value))
    if make is None or _C.check(value, "Any", 0) is NotImplemented:
        raise errors.TypeError(
            f"{schema.name}: attribute {parameter.name!r} must be {parameter.type}, not {value!r}"
        )
    return make(value)
