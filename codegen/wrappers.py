"""Joins ODS with PyTorch's schemas. Emitters read only the records made here."""

from __future__ import annotations

import keyword
from dataclasses import dataclass, replace

from codegen import ods
from codegen.constraints import TYPES, Constraint, TypeConstraint
from codegen.errors import GeneratorError
from codegen.ods import Dialect, OdsOp, Slot
from codegen.schemas import Argument, Default, Schema, Schemas, is_from_pytorch

# Ops whose MLIR names do not fit `torch.[<namespace>.]<op>[.<overload>]`.
_RENAMED = {"torch.valsem.aten.bernoulli.float": "torch.valsem.bernoulli.float"}

# A packet tries its overloads narrowest first: an int also passes for a float or a Scalar, and
# anything passes for `Any`. The other kinds exclude one another.
_BREADTH = {"Bool": 0, "Int": 1, "Float": 2, "Number": 3, "Scalar": 3, "Any": 5}
_OTHER_BREADTH = 4

_OPERAND_ROLES = {"": "operand", ods.OPTIONAL: "optional", ods.VARIADIC: "variadic"}
_CODED_TYPES = ("ScalarType", "Layout", "MemoryFormat")


@dataclass(frozen=True)
class Parameter:
    """As `pi._schema.Parameter`, with the name of the value class for an operand."""

    name: str
    constraint: Constraint
    type: str
    required: bool = True
    default: Default = None
    keyword_only: bool = False
    written: bool = False
    role: str = "operand"
    value_class: str = ""

    @property
    def code(self) -> str:
        """Which of PyTorch's enumerations the int stands for, if any."""
        name = self.type.removesuffix("?")
        return name if name in _CODED_TYPES else ""


@dataclass(frozen=True)
class Result:
    name: str
    type: TypeConstraint
    variadic: bool
    is_inferred_tensor: bool  # A tensor or a list of them, by the schema's word.


@dataclass(frozen=True)
class Wrapper:
    name: str
    mlir_name: str
    parameters: tuple[Parameter, ...]
    results: tuple[Result, ...]
    tags: tuple[str, ...]

    @property
    def packet(self) -> str:
        return ".".join(self.name.split(".")[:2])

    @property
    def overload(self) -> str:
        return self.name.removeprefix(self.packet).removeprefix(".") or "default"


_RESULT_TYPES = Parameter(
    "result_types",
    Constraint("ResultTypes", optional=True),
    "Type[]?",
    required=False,
    keyword_only=True,
    role="result_types",
)


def join(dialect: Dialect, schemas: Schemas) -> list[Wrapper]:
    """A wrapper for each op that is not structural, by packet, in the order of dispatch."""
    wrappers = [_wrapper(op, _schema(op, schemas)) for op in dialect.values() if not op.structure]
    return sorted(wrappers, key=_dispatch_order)


def _dispatch_order(wrapper: Wrapper) -> tuple[str, list[int], str]:
    breadths = [_BREADTH.get(each.constraint.kind, _OTHER_BREADTH) for each in wrapper.parameters]
    return wrapper.packet, breadths, wrapper.name


def _schema(op: OdsOp, schemas: Schemas) -> Schema | None:
    if is_from_pytorch(op.name) and op.name not in schemas:
        raise GeneratorError(
            f"{op.name}: externals/ has no schema for it; run `python -m codegen --update-schemas`"
        )
    schema = schemas.get(op.name)
    if schema and (
        [each.name for each in schema.arguments] != [each.name for each in op.operands]
        or len(schema.returns) != len(op.results)
    ):
        raise GeneratorError(
            f"{op.name}: ODS and PyTorch's schema disagree; run `python -m codegen "
            f"--update-schemas` with the PyTorch that torch-mlir follows\n  {op}\n  {schema.text}"
        )
    return schema


def _wrapper(op: OdsOp, schema: Schema | None) -> Wrapper:
    parameters = [_operand(slot) for slot in op.operands]
    returned = [""] * len(op.results)
    if schema:
        parameters = list(map(_with_schema, parameters, schema.arguments))
        returned = [each.type for each in schema.returns]
    parameters += map(_attribute, op.attributes)
    results = tuple(map(_result, op.results, returned))
    if any(map(_needs_type, results)):
        parameters.append(_RESULT_TYPES)
    return Wrapper(_name(op.name), op.name, _in_python_order(parameters), results, _tags(schema))


def _name(mlir_name: str) -> str:
    parts = _RENAMED.get(mlir_name, mlir_name).split(".")
    namespace, op, *overload = parts[1:] if len(parts) > 2 else parts
    return ".".join([namespace, _python_name(op), *overload])


def _in_python_order(parameters: list[Parameter]) -> tuple[Parameter, ...]:
    """Makes keyword-only all from the first parameter that Python cannot take by position."""
    defaulted = False
    for index, each in enumerate(parameters):
        if each.keyword_only or (each.required and defaulted):
            rest = (replace(later, keyword_only=True) for later in parameters[index:])
            return (*parameters[:index], *rest)
        defaulted |= not each.required
    return tuple(parameters)


def _python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name in ("loc", "ip") else name


def _operand(slot: Slot) -> Parameter:
    type_ = TYPES[slot.constraint]
    optional = slot.arity == ods.OPTIONAL
    constraint = replace(type_.constraint, optional=True) if optional else type_.constraint
    return Parameter(
        _python_name(slot.name),
        constraint,
        constraint.spelling,
        required=not optional,
        role=_OPERAND_ROLES[slot.arity],
        value_class=type_.value_class,
    )


def _with_schema(parameter: Parameter, argument: Argument) -> Parameter:
    return replace(
        parameter,
        type=argument.type,
        required=argument.required,
        default=argument.default,
        keyword_only=argument.keyword_only,
        written=argument.written,
    )


def _attribute(slot: Slot) -> Parameter:
    optional = slot.arity == ods.OPTIONAL
    constraint = Constraint("Attribute", optional)
    name = _python_name(slot.name)
    return Parameter(name, constraint, slot.constraint, required=not optional, role="attribute")


def _result(slot: Slot, returned: str) -> Result:
    variadic = slot.arity == ods.VARIADIC
    return Result(slot.name, TYPES[slot.constraint], variadic, returned.startswith("Tensor"))


def _needs_type(result: Result) -> bool:
    return result.variadic or not (result.is_inferred_tensor or result.type.constraint.fixes_type)


def _tags(schema: Schema | None) -> tuple[str, ...]:
    if not schema:
        return ()
    first = next((each for each in schema.arguments if each.type == "Tensor"), None)
    returns_tensors = any(each.type.startswith("Tensor") for each in schema.returns)
    is_view = first and first.aliased and not first.written and returns_tensors
    return tuple(sorted({*schema.tags, "view"})) if is_view else schema.tags
