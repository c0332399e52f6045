"""Sizes that are derived from others, and the facts that checks teach a trace."""

import itertools
import json
import operator
import pickle
import random
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import pi
from pi import Dim, TensorSpec
from pi._base import advice, solving, symbolic
from pi._base.facts import Facts
from tests.comparing import assert_close, randn
from tests.oracle import assert_matches

BACKENDS = ["reference", "iree", "xla"]
PAST, NEW = Dim("past", min=0, max=16), Dim("new", max=8)


def expected_of(function, *arrays):
    results = function(torch, *map(torch.tensor, arrays))
    return tuple(x.numpy() for x in results) if isinstance(results, tuple) else results.numpy()


def exported(function, *shapes):
    return pi.export(lambda *xs: function(pi, *xs), tuple(map(TensorSpec, shapes)))


def decode(lib, mask, tokens, past):
    keys = lib.cat([past, tokens], 1)
    positions = lib.arange(past.shape[1], mask.shape[1])
    hidden = lib.arange(mask.shape[1]) > positions[:, None]
    scores = (tokens @ keys.transpose(1, 2) + mask[:, None]).masked_fill(hidden, -1e9)
    return scores.softmax(-1) @ keys, keys


def decoder():
    return exported(decode, ("batch", PAST + NEW), ("batch", NEW, 4), ("batch", PAST, 4))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_decoder_with_a_past(backend):
    program = decoder()
    assert program.signature.results[1].shape == ("batch", "new+past", 4)
    compiled = program.compile(backend)
    for batch, past, new in [(1, 0, 3), (2, 5, 1)]:
        arrays = randn(batch, past + new), randn(batch, new, 4), randn(batch, past, 4)
        assert_close(compiled(*arrays), expected_of(decode, *arrays))
    with pytest.raises(pi.ShapeError, match=r"the other sizes make new\+past equal to 6"):
        compiled(randn(2, 7), randn(2, 1, 4), randn(2, 5, 4))


def denoise(lib, x):
    functional = lib.nn.functional
    small = functional.avg_pool2d(functional.group_norm(x, 2), 4)
    patches = small.flatten(2).softmax(-1).view(small.shape)
    if x.shape[2] % 4 != 0 or x.shape[3] % 4 != 0:
        raise ValueError("the sides must be multiples of 4")
    return lib.cat([functional.interpolate(patches, scale_factor=4.0), x], 1)


@pytest.mark.parametrize("backend", BACKENDS)
def test_multiples_of_a_size_that_no_tensor_has(backend):
    program = exported(denoise, (1, 4, 4 * Dim("h", max=8), 4 * Dim("w", max=8)))
    assert program.signature.results[0].shape == (1, 8, "4*h", "4*w")
    compiled = program.compile(backend)
    for x in (randn(1, 4, 4, 12), randn(1, 4, 8, 4)):
        assert_close(compiled(x), expected_of(denoise, x))
    with pytest.raises(pi.ShapeError, match=r"no whole h makes 4\*h equal to 6"):
        compiled(randn(1, 4, 6, 4))


def test_lowered_ir_checks_derived_sizes_itself():
    n = Dim("n")
    lowered = exported(lambda lib, x, y: x.sum() + y.sum(), (2 * n,), (n + 1,)).lower("torch")
    del lowered.module.operation.attributes["pi.signature"]
    compiled = pi.Program.from_module(lowered.module).compile("reference")
    assert compiled(np.ones(4, np.float32), np.ones(3, np.float32)) == 7
    for first, second in [(5, 3), (4, 4)]:
        with pytest.raises(RuntimeError, match="must be"):
            compiled(np.ones(first, np.float32), np.ones(second, np.float32))


def test_derived_dims_are_values():
    assert 2 * (PAST + 1) == PAST * 2 + 2 == pickle.loads(pickle.dumps(2 * PAST + 2))
    assert ((2 * PAST + 2).min, (2 * PAST + 2).max) == (2, 34)
    assert NEW + 1 - 1 == NEW


def test_sizes_that_cannot_be_are_refused():
    with pytest.raises(ValueError, match="could be -1"):
        PAST - 1
    with pytest.raises(ValueError, match="only by 1 or more"):
        PAST * 0
    with pytest.raises(TypeError):
        PAST * NEW
    with pytest.raises(ValueError, match="does not tell"):
        exported(lambda lib, x: x, (PAST + NEW,))
    with pytest.raises(ValueError, match="one name has two bounds"):
        exported(lambda lib, x, y: x, (PAST + 1,), (Dim("past"),))


def test_only_derived_sizes_need_format_2(tmp_path):
    def format_of(program):
        return json.loads(program.module.operation.attributes["pi.signature"].value)["format"]

    assert format_of(exported(lambda lib, x: x, (PAST,))) == 1
    decoder().save(tmp_path / "decoder.mlirbc")
    loaded = pi.load_program(tmp_path / "decoder.mlirbc")
    assert format_of(loaded) == 2
    assert loaded.signature.dims == decoder().signature.dims


def test_a_stored_program_of_format_2_keeps_its_sizes():
    compiled = pi.load_program(Path(__file__).parent / "saved/format2.mlir").compile(
        "reference", parameters={"fc.weight": randn(3, 4)}
    )
    with pytest.raises(pi.ShapeError, match=r"no whole n makes 2\*n\+2"):
        compiled({"x": randn(3, 4)})


# Each is what is checked of the sizes a and b, and then a question whose answer is yes.
LESSONS = {
    "bound": (lambda a, b: [a > 4], lambda a, b: 2 * a >= 10),
    "equal": (lambda a, b: [a == b + 1], lambda a, b: a * a - 1 == b * (b + 2)),
    "multiple": (lambda a, b: [a % 4 == 0], lambda a, b: a // 2 * 2 == a and a >= 4),
    "order": (lambda a, b: [b < a], lambda a, b: min(a, b) == b and a != b),
    "chain": (lambda a, b: [b <= a, a <= 9], lambda a, b: b < 10),
    "different": (lambda a, b: [a != b, a != 1], lambda a, b: b != a and a > 1),
    "both": (lambda a, b: [(a > 2) & (b > 2)], lambda a, b: a * b > 8),
    "value": (lambda a, b: [2 * a == 16], lambda a, b: len(range(a)) == int(a) == 8),
    "float": (lambda a, b: [a / b > 1.1], lambda a, b: a / b > 1.1),
}


@pytest.mark.parametrize("name", LESSONS)
def test_a_check_decides_a_branch(name):
    checked, question = LESSONS[name]

    def model(lib, x, y):
        for condition in checked(x.shape[0], y.shape[0]):
            lib._check(condition, lambda: "as promised")
        return x + 1 if question(x.shape[0], y.shape[0]) else x.sum()

    program = exported(model, ("a",), ("b",))
    assert "prim.If" not in str(program)
    compiled = program.compile("reference")
    assert_close(compiled(randn(8), randn(7)), randn(8) + 1)
    with pytest.raises(pi.ShapeError, match="as promised"):
        compiled(randn(1), randn(2))


def test_a_check_on_a_value():
    def model(lib, x):
        count = (x > 0).sum().item()
        lib._check(count >= 2, lambda: "too few")
        lib._check(count <= x.shape[0])
        first = x[:count]
        return first.squeeze(0) if first.shape[0] == count else x.sum()

    compiled = exported(model, ("n",)).compile("reference")
    x = np.array([1, -2, 3, 4], np.float32)
    assert_close(compiled(x), expected_of(model, x))
    with pytest.raises(RuntimeError, match="too few"):
        compiled(-x)


@pytest.mark.parametrize("length", [1, 3])
def test_a_check_decides_the_rank_of_a_result(length):
    def model(lib, x):
        lib._check(x.shape[0] == 1 if length == 1 else x.shape[0] > 1)
        return x.squeeze(0) * 2, x.squeeze() + 1

    x = randn(length, 2)
    assert_close(exported(model, ("n", 2)).compile("reference")(x), expected_of(model, x))
    with pytest.raises(pi.TraceError, match="depends on whether"):  # Another trace learns nothing.
        exported(lambda lib, x: x.squeeze(0), ("n", 2))


def test_checks_on_many_values_do_not_crowd_out_one_on_a_size():
    def model(x):
        pi._check(x.shape[0] > 1)
        for at in range(40):
            pi._check(x[at % 2].long().item() < x.shape[0])
        assert symbolic.known_value(x.shape[0] != 1) is True
        return x

    pi.export(model, (TensorSpec(("n",)),))


def test_a_check_in_a_branch_holds_only_there():
    def model(x):
        def checked():
            pi._check(x.shape[0] > 4)
            assert symbolic.known_value(x.shape[0] > 3) is True
            assert symbolic.known_value(x.shape[0] < 9) is True
            return x + 1

        pi._check(x.shape[0] < 9)
        result = pi.cond(x.sum() > 0, checked, lambda: x - 1)
        assert symbolic.known_value(x.shape[0] > 3) is None
        return result

    pi.export(model, (TensorSpec(("n",)),))


@pytest.mark.parametrize("backend", ["reference", "xla"])
def test_the_ways_of_a_branch_know_its_condition(backend):
    def model(lib, x, row):
        count = x.shape[0]
        if count != 1:
            row = row.expand(count, -1)
        if count == 2:
            x = x * [1, 2, 3][:count][-1]
        return lib.cat([x, row], 1), row.new_ones(1 if count == 1 else count)

    program = exported(model, ("n", 2), (1, 3))
    assert [port.shape for port in program.signature.results] == [("n", 5), ("n",)]
    compiled = program.compile(backend)
    for count in (1, 2, 3):
        arrays = randn(count, 2), randn(1, 3)
        assert_close(compiled(*arrays), expected_of(model, *arrays))


def test_what_follows_from_facts_holds_for_every_size():
    draw = random.Random(0)
    names = {"a": (0, 7), "b": (-3, 5), "c": (1, 6)}
    sizes = {name: symbolic.named_size(name, *bounds) for name, bounds in names.items()}
    ranges = [range(low, high + 1) for low, high in names.values()]
    points = [dict(zip(names, values, strict=True)) for values in itertools.product(*ranges)]

    def number():
        x, y, k = *draw.sample(list(sizes.values()), 2), draw.randint(2, 4)
        return draw.choice([x, x, k, k - 2, x % k, k * x, x + y, x - k, x // k, pi.sym_min(x, y)])

    def condition():
        compare = draw.choice([operator.eq, operator.ne, operator.lt, operator.le])
        made = compare(number(), number())
        return made if isinstance(made, symbolic.SymBool) else condition()

    answered = 0
    for _ in range(60):
        facts, possible = Facts(), points
        for fact in (condition() for _ in range(3)):
            facts.add(fact)
            tree = solving.to_tree(fact)
            possible = [point for point in possible if solving.evaluate(tree, point)]
        for question in (condition() for _ in range(6)):
            if possible and (answer := facts.value_of(question)) is not None:
                tree, answered = solving.to_tree(question), answered + 1
                assert {solving.evaluate(tree, point) for point in possible} == {answer}
    assert answered > 40


@pytest.mark.parametrize(
    ("dim", "question", "hints"),
    [
        (Dim("n"), lambda n: n != 1, ["Dim('n', min=2)"]),
        (Dim("n", min=0), lambda n: n == 0, ["Dim('n', min=1)"]),
        (Dim("n", max=16), lambda n: n < 16, ["Dim('n', max=15)"]),
        (Dim("n", max=2), lambda n: n == 1, []),
        (Dim("n", min=8, max=64), lambda n: n % 8 == 0, ["8 * Dim('n')"]),
        (Dim("n"), lambda n: (n % 2 != 0) | (n % 3 != 0), ["6 * Dim('n')"]),
    ],
)
def test_a_hint_never_makes_a_size_static(dim, question, hints):
    assert re.findall(r"(?:\d \* )?Dim\(.*?\)", advice.how_to_decide(question(dim._size))) == hints


def test_a_write_through_a_static_view_of_a_selection():
    def case(t, x):
        row = x[x.sum(1) > 0]
        flat = row.flatten()
        row.view(3, 1).fill_(0.5)
        return row, flat

    assert_matches(case, np.float32([[1, 2, 3], [-1, -2, -3]]), lower=["torch"])
