"""The records that pi loads, against PyTorch's own reading of its schemas and against MLIR."""

from pathlib import Path

import pytest
import torch
from torch_mlir.dialects import _torch_ops_gen

from codegen import externals, schemas
from pi._schema import STRUCTURAL_OPS, Constraint, Parameter, packets, schema_of

ROOT = Path(__file__).parents[2]
OPS = [schema_of(name) for names in packets().values() for name in names]
_, PINNED = externals.read_schemas(ROOT)


def test_every_op_is_wrapped_or_has_a_reason():
    dialect = {getattr(each, "OPERATION_NAME", None) for each in vars(_torch_ops_gen).values()}
    assert sorted([*STRUCTURAL_OPS, *(op.mlir_name for op in OPS)]) == sorted(dialect - {None})
    assert not [name for name in STRUCTURAL_OPS if name.startswith(("torch.aten", "torch.prims"))]


def test_the_snapshot_is_what_pytorch_gives():
    assert schemas.snapshot(PINNED)[1] == PINNED


def test_parameters_match_pytorchs_parser():
    for name, pinned in PINNED.items():
        if not pinned:
            continue
        parameters = [each for each in schema_of(name).parameters if each.role != "result_types"]
        arguments = torch._C.parse_schema(pinned.text).arguments
        for ours, theirs in zip(parameters, arguments, strict=True):
            default = list(ours.default) if isinstance(ours.default, tuple) else ours.default
            assert ours.name.removesuffix("_") == theirs.name, name
            assert ours.required != theirs.has_default_value(), name
            assert repr(default) == repr(theirs.default_value), name
            assert ours.keyword_only == theirs.kwarg_only, name
            assert ours.written == theirs.is_write, name
            assert schemas.repeat_count(ours.type) in (0, theirs.N), name


def test_views_are_pytorchs_views():
    for op in OPS:
        if op.name.startswith("aten.") and PINNED[op.mlir_name]:
            _, name, overload = (*op.name.split("."), "default")[:3]
            theirs = getattr(getattr(torch.ops.aten, name), overload)
            takes_tensor = bool(op.parameters) and op.parameters[0].type == "Tensor"
            assert ("view" in op.tags) == (theirs.is_view and takes_tensor), op.name


def test_a_record():
    conv = schema_of("aten.conv2d")
    assert conv is schema_of("torch.aten.conv2d")
    assert conv.parameters[3] == Parameter(
        "stride", Constraint("Int", list=True), "int[2]", required=False, default=(1, 1)
    )
    assert "pointwise" in schema_of("aten.add.Tensor").tags
    with pytest.raises(KeyError):
        schema_of("aten.add.Tensors")


@pytest.mark.parametrize(
    ("mlir_name", "name", "packet", "takes_result_types"),
    [
        ("torch.aten.split.Tensor", "aten.split.Tensor", "aten.split", False),
        ("torch.aten.size", "aten.size", "aten.size", False),
        ("torch.aten.item", "aten.item", "aten.item", True),
        ("torch.constant.int", "constant.int", "constant.int", False),
        ("torch.operator", "torch.operator", "torch.operator", True),
        ("torch.runtime.assert", "runtime.assert_", "runtime.assert_", False),
        ("torch.valsem.aten.bernoulli.float", "valsem.bernoulli.float", "valsem.bernoulli", True),
    ],
)
def test_names_and_result_types(mlir_name, name, packet, takes_result_types):
    op = schema_of(mlir_name)
    assert (op.name, op.packet) == (name, packet)
    assert (op.parameters[-1].role == "result_types") == takes_result_types


def test_narrow_overloads_come_first():
    wanted = ["aten.add.int", "aten.add.float", "aten.add", "aten.add.Scalar", "aten.add.Tensor"]
    assert [name for name in packets()["aten.add"] if name in wanted] == wanted
