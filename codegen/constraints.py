"""The ODS constraints that the generator knows. Any other one stops it."""

from __future__ import annotations

from dataclasses import dataclass

from codegen.errors import GeneratorError

# How PyTorch's schemas spell each `pi::Kind`.
_SPELLINGS = {
    "ValueTensor": "Tensor",
    "NonValueTensor": "Tensor",
    "Int": "int",
    "Float": "float",
    "Bool": "bool",
    "Number": "Scalar",
    "String": "str",
}
_PLAIN_KINDS = ("Int", "Float", "Bool", "String")
_UNIQUE_KINDS = (*_PLAIN_KINDS, "Number", "Device", "Generator", "NoneType", "LinearParams")


@dataclass(frozen=True)
class Constraint:
    """What an operand admits: a `pi::Kind` of `cpp_ext/operand.h`, and what wraps it."""

    kind: str
    optional: bool = False
    list: bool = False
    optional_items: bool = False

    @property
    def is_tensor(self) -> bool:
        return self.kind.endswith("Tensor")

    @property
    def fixes_type(self) -> bool:
        """Whether exactly one MLIR type meets the constraint."""
        if self.optional or self.optional_items:
            return False
        return self.kind in (_PLAIN_KINDS if self.list else _UNIQUE_KINDS)

    @property
    def spelling(self) -> str:
        """The type as a PyTorch schema would write it."""
        item = _SPELLINGS.get(self.kind, self.kind) + "?" * self.optional_items
        return item + "[]" * self.list + "?" * self.optional


@dataclass(frozen=True)
class TypeConstraint:
    """A named constraint of the dialect."""

    name: str
    constraint: Constraint
    sample: str  # A type that meets it, without the `!torch.`.
    summary: str  # How a verifier's diagnostic describes it.

    @property
    def value_class(self) -> str:
        return self.name.removesuffix("Type") + "Value"


def _one(name: str, kind: str, sample: str, summary: str) -> TypeConstraint:
    return TypeConstraint(name, Constraint(kind), sample, summary)


def _optional(name: str, kind: str, noun: str) -> TypeConstraint:
    return TypeConstraint(name, Constraint(kind, True), "none", f"Optional torch {noun} type")


def _optional_list(name: str, kind: str) -> TypeConstraint:
    summary = f"Optional torch {kind.lower()} list type ({kind.lower()}[]?)"
    return TypeConstraint(name, Constraint(kind, optional=True, list=True), "none", summary)


def _list(name: str, item_name: str, summary: str) -> TypeConstraint:
    item = next(each for each in _ITEMS if each.name == item_name)
    constraint = Constraint(item.constraint.kind, False, True, item.constraint.optional)
    summary = f"{summary} of {item.summary} values"
    return TypeConstraint(name, constraint, f"list<{item.sample}>", summary)


_TENSOR = "Multi-dimensional array modeling Torch's Tensor type"
_SCALAR = "Any Python numeric type compatible with being the scalar type of a tensor"
_TENSORS = "Any int list type (Tensor[])"
_OPTIONAL_TENSORS = "Any optional tensor list type (Tensor?[])"

_ITEMS = (
    _one("AnyTorchTensorType", "Tensor", "vtensor", "Any Torch tensor type"),
    _one("Torch_ValueTensorType", "ValueTensor", "vtensor", _TENSOR),
    _one("Torch_NonValueTensorType", "NonValueTensor", "tensor", _TENSOR),
    _one("Torch_IntType", "Int", "int", "Torch IntType"),
    _one("Torch_FloatType", "Float", "float", "Torch FloatType"),
    _one("Torch_BoolType", "Bool", "bool", "Torch BoolType"),
    _one("AnyTorchScalarType", "Scalar", "int", _SCALAR),
    _one("Torch_NumberType", "Number", "number", "Torch number type"),
    _one("Torch_StringType", "String", "str", "Torch StringType"),
    _one("Torch_DeviceType", "Device", "Device", "Torch device"),
    _one(
        "Torch_GeneratorType",
        "Generator",
        "Generator",
        "Torch Generator for producing valsem-random numbers",
    ),
    _one("Torch_NoneType", "NoneType", "none", "Torch NoneType"),
    _one("Torch_DictType", "Dict", "dict<str, int>", "!torch.dict[KT, VT] "),
    _one("Torch_TupleType", "Tuple", "tuple<int>", "!torch.tuple<T1, T2, T3>"),
    _one(
        "Torch_LinearParamsType", "LinearParams", "LinearParams", "Torch packed linear params type"
    ),
    _one("Torch_NnModuleType", "NnModule", 'nn.Module<"m">', "torch.nn.Module"),
    _one("AnyTorchType", "Any", "int", "Any type that is legal to pass to a Torch kernel"),
    _one("AnyTorchDictKeyType", "Any", "str", "Allowed dict key types"),
    _optional("AnyTorchOptionalTensorType", "Tensor", "tensor"),
    _optional("AnyTorchOptionalNonValueTensorType", "NonValueTensor", "non value tensor"),
    _optional("AnyTorchOptionalIntType", "Int", "int"),
    _optional("AnyTorchOptionalFloatType", "Float", "float"),
    _optional("AnyTorchOptionalBoolType", "Bool", "bool"),
    _optional("AnyTorchOptionalScalarType", "Scalar", "scalar"),
    _optional("AnyTorchOptionalStringType", "String", "Str"),
    _optional("AnyTorchOptionalDeviceType", "Device", "device"),
    _optional("AnyTorchOptionalGeneratorType", "Generator", "Generator"),
)

_LISTS = (
    _list("AnyTorchListOfTorchBoolType", "Torch_BoolType", "Bool list type (bool[])"),
    _list("AnyTorchListOfTorchIntType", "Torch_IntType", "Int list type (int[])"),
    _list("AnyTorchListOfTorchFloatType", "Torch_FloatType", "Float list type (float[])"),
    _list("AnyTorchListOfTorchStringType", "Torch_StringType", "Str list type (str[])"),
    _list("AnyTorchListOfTensorType", "AnyTorchTensorType", _TENSORS),
    _list("AnyTorchListOfNonValueTensorType", "Torch_NonValueTensorType", _TENSORS),
    _list("AnyTorchListOfOptionalTensorType", "AnyTorchOptionalTensorType", _OPTIONAL_TENSORS),
    _list(
        "AnyTorchListOfOptionalNonValueTensorType",
        "AnyTorchOptionalNonValueTensorType",
        _OPTIONAL_TENSORS,
    ),
    _list(
        "AnyTorchListOfOptionalIntType",
        "AnyTorchOptionalIntType",
        "List of optional ints type (int?[])",
    ),
    _optional_list("AnyTorchOptionalListOfTorchIntType", "Int"),
    _optional_list("AnyTorchOptionalListOfTorchFloatType", "Float"),
    TypeConstraint(
        "AnyTorchListType",
        Constraint("Any", list=True),
        "list<int>",
        "Any Torch list Type of any non-token type values",
    ),
)

TYPES = {each.name: each for each in (*_ITEMS, *_LISTS)}


@dataclass(frozen=True)
class AttributeConstraint:
    sample: str  # An attribute that meets it.
    annotations: tuple[str, ...] = ()  # What Python may pass for it, besides an `ir.Attribute`.


# Stands for a constraint that ODS leaves unnamed, such as `AnyAttrOf<[F64Attr, I64Attr]>`.
UNNAMED_ATTRIBUTE = "AnyAttr"

ATTRIBUTES = {
    UNNAMED_ATTRIBUTE: AttributeConstraint("0 : i64", ("builtins.float",)),
    "BoolAttr": AttributeConstraint("true", ("builtins.bool",)),
    "Builtin_AffineMapAttr": AttributeConstraint("affine_map<() -> ()>", ("ir.AffineMap",)),
    "ElementsAttr": AttributeConstraint("dense<0.0> : tensor<f32>"),
    "F64Attr": AttributeConstraint("0.0 : f64", ("builtins.float",)),
    "FlatSymbolRefAttr": AttributeConstraint("@symbol", ("builtins.str",)),
    "I1Attr": AttributeConstraint("true", ("builtins.bool",)),
    "I64Attr": AttributeConstraint("0 : i64", ("builtins.int",)),
    "StrAttr": AttributeConstraint('"text"', ("builtins.str",)),
}


def unknown_constraint(op: str, slot: str, constraint: str) -> GeneratorError:
    return GeneratorError(
        f"{op}: `{slot}` has the unknown constraint `{constraint}`; "
        "describe it in codegen/constraints.py"
    )
