"""The translator keeps the meaning of torch-mlir's shape and dtype library."""

import re
import sys
import types

import pytest
import torch

from codegen.library.package import translate_library
from codegen.library.source import LibraryError, embedded_library
from codegen.library.spelling import PRELUDE

INTS = "!torch.list<int>"


def fail(message):
    raise ValueError(message)


def load(text):
    """Translate `text` and run it over a prelude of plain ints, apart from pi's own."""
    prelude = types.SimpleNamespace(**dict.fromkeys(PRELUDE))
    vars(prelude).update(
        FLOAT_CODES=[5, 6, 7, 15],
        broadcast=lambda a, b: list(torch.broadcast_shapes(a, b)),
        fail=fail,
        sym_ceil=lambda x: -int(-x // 1),
        sym_int=int,
        sym_max=max,
        sym_min=min,
        unknown_size=lambda: "?",
    )
    module = types.ModuleType("library")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "pi._infer.prelude", prelude)
        exec(compile(translate_library(text), "library", "exec"), vars(module))
    return module


def rule(body, helpers=""):
    """Translate a shape rule that takes the list `%shape` and returns the ints `%a` and `%b`."""
    text = f"""
    func.func @__torch_mlir_shape_fn.op(%shape: {INTS}) -> {INTS} {{
      %true = torch.constant.bool true
      %zero = torch.constant.int 0
      %one = torch.constant.int 1
      %nine = torch.constant.int 9
      {body}
      %result = torch.prim.ListConstruct %a, %b : (!torch.int, !torch.int) -> {INTS}
      return %result : {INTS}
    }}
    {helpers}"""
    return load(text).SHAPE_RULES["op"]


@pytest.fixture(scope="module")
def library():
    return load(embedded_library())


def test_every_rule_is_translated(library):
    text = embedded_library()
    for kind, rules in [("shape", library.SHAPE_RULES), ("dtype", library.DTYPE_RULES)]:
        assert set(rules) == set(re.findall(rf'func.func @"__torch_mlir_{kind}_fn\.(.*?)"', text))
        assert len(rules) > 400


class Shape(list):
    """A tensor argument."""


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("add.Tensor", (Shape([3, 1]), Shape([2, 1, 4]))),
        ("cat", ([Shape([2, 3]), Shape([2, 5])], -1)),
        ("constant_pad_nd", (Shape([2, 3]), [1, 2], 0.0)),
        ("conv2d", (Shape([1, 4, 9, 9]), Shape([6, 2, 3, 3]), None, [2, 1], [1, 0], [1, 2], 2)),
        ("diag_embed", (Shape([2, 3]), -1, -2, -1)),
        ("matmul", (Shape([2, 1, 3, 4]), Shape([5, 4, 6]))),
        ("max_pool2d", (Shape([1, 2, 8, 8]), [3, 3], [2, 2], [1, 1], [1, 1], True)),
        ("permute", (Shape([2, 3, 4]), [2, 0, 1])),
        ("rot90", (Shape([2, 3]), 1, [0, 1])),
        ("slice.Tensor", (Shape([4, 9]), 1, -7, None, 2)),
        ("sum.dim_IntList", (Shape([2, 3, 4]), [0, -1], True)),
        ("view", (Shape([2, 3, 4]), [4, -1])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_shapes_match_pytorch_and_arguments_are_left_alone(library, name, arguments):
    def tensors(value):
        if isinstance(value, Shape):
            return torch.zeros(value)
        return [tensors(item) for item in value] if isinstance(value, list | tuple) else value

    packet, _, overload = name.partition(".")
    op = getattr(getattr(torch.ops.aten, packet), overload or "default")
    defaults = [argument.default_value for argument in op._schema.arguments[len(arguments) :]]
    before = repr(arguments)
    shape = library.SHAPE_RULES[f"aten.{name}"](*arguments, *defaults)
    assert repr(arguments) == before
    assert shape == list(op(*tensors(arguments)).shape)


def test_unregistered_helpers_and_unknown_sizes(library):
    assert library.SHAPE_RULES["aten.arange.start_step"](7, 0, -2, None, None, None, None) == [4]
    assert library.SHAPE_RULES["aten.nonzero"]([2, 3]) == ["?", 2]


def test_dtype_rules_take_rank_and_code(library):
    int64, float16, float32 = 4, 5, 6
    assert library.DTYPE_RULES["aten.sin"]((1, int64)) == float32
    assert library.DTYPE_RULES["aten.sin"]((1, float16)) == float16


def test_a_refusal_keeps_only_its_message(library):
    with pytest.raises(ValueError, match=r"^self must be a matrix"):
        library.SHAPE_RULES["aten.mm"]([2], [2, 2])


SET_FIRST = f"%set = torch.aten._set_item.t %shape, %zero, %nine : {INTS}, !torch.int, !torch.int"


@pytest.mark.parametrize(
    "write",
    [f"{SET_FIRST} -> {INTS}", f"%set = call @overwrite(%shape) : ({INTS}) -> {INTS}"],
    ids=["in place", "in a callee"],
)
def test_a_read_stays_before_a_later_write(write):
    first = f"torch.aten.__getitem__.t %shape, %zero : {INTS}, !torch.int -> !torch.int"
    overwrite = f"""
    func.func @overwrite(%shape: {INTS}) -> {INTS} {{
      %zero = torch.constant.int 0
      %nine = torch.constant.int 9
      {SET_FIRST} -> {INTS}
      return %shape : {INTS}
    }}"""
    assert rule(f"%a = {first}\n{write}\n%b = {first}", overwrite)([2]) == [2, 9]


def test_a_loop_updates_its_values_at_once_and_obeys_its_condition():
    fibonacci = """
    %a, %b = torch.prim.Loop %nine, %true, init(%zero, %one) {
    ^bb0(%i: !torch.int, %x: !torch.int, %y: !torch.int):
      %sum = torch.aten.add.int %x, %y : !torch.int, !torch.int -> !torch.int
      %more = torch.aten.lt.int %sum, %nine : !torch.int, !torch.int -> !torch.bool
      torch.prim.Loop.condition %more, iter(%y, %sum : !torch.int, !torch.int)
    } : (!torch.int, !torch.bool, !torch.int, !torch.int) -> (!torch.int, !torch.int)"""
    assert rule(fibonacci)([]) == [8, 13]


def test_an_unknown_op_stops_the_translator():
    with pytest.raises(LibraryError, match=r"shape_fn\.op uses aten\.novel"):
        rule('%a, %b = torch.operator "aten.novel"() : () -> (!torch.int, !torch.int)')
