"""Random programs give PyTorch's results, writes, layouts and refusals.

The examples are the same on every run. `PI_EXAMPLES=50` runs fifty times as many.
"""

import os
from random import Random

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import pi
from tests.oracle import assert_close, to_numpy
from tests.properties.programs import SIZES, grow, owners

SCALE = int(os.environ.get("PI_EXAMPLES", "1"))


def for_programs(count, **options):
    # Hypothesis draws on the constants of whatever has been imported, so from a wider range of
    # seeds, its choice would depend on the tests that ran before.
    seeds = st.integers(1, count * SCALE)
    programs = given(program=seeds.map(lambda seed: grow(Random(seed), **options)))
    limits = settings(
        max_examples=count * SCALE,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: limits(programs(test))


def export(program, args):
    return compile_(lambda *tensors: program.run(pi, tensors), *args)


def compile_(function, *args):
    try:
        return pi.export(function, args).compile("reference")
    except pi.TraceError as error:
        # A rank or a number of pieces, as `squeeze` and `unbind` give, cannot hang on a size.
        assume("cannot be decided" not in str(error) and "number of pieces" not in str(error))
        raise


def assert_runs_as_pytorch(compiled, program, sizes=SIZES):
    arrays, expected = program.arrays(sizes), to_numpy(program.expected(sizes))
    assert_close(compiled(*arrays), expected)
    assert_close(arrays, expected[: len(arrays)])


def check_layouts(program):
    def compare(*inputs):
        ours, theirs = program.run(pi, inputs), program.expected()
        roots = [tensor._cell.root or tensor._cell for tensor in ours]
        assert [roots.index(root) for root in roots] == owners(theirs)
        for a, b in zip(ours, theirs, strict=True):
            assert (a.shape, str(a.dtype)) == (b.shape, str(b.dtype))
            assert a.is_contiguous() == b.is_contiguous()
            if b.numel():
                long = [dim for dim in range(b.ndim) if b.shape[dim] > 1]
                assert [a.stride(dim) for dim in long] == [b.stride(dim) for dim in long]
                assert a.storage_offset() == b.storage_offset()

    compare(*map(pi.tensor, program.arrays()))


def check_refusal(program):
    assume(program.refusal)
    compiled = None
    with pytest.raises(pi.Error) as refusal:
        compiled = export(program, program.arrays())
        compiled(*program.arrays())
    # What only the run can find out is a RuntimeError, whatever it is in PyTorch.
    assert isinstance(refusal.value, RuntimeError if compiled else program.refusal)


def check_static(program):
    assert_runs_as_pytorch(export(program, program.arrays()), program)


def check_dynamic(program):
    specs = [pi.TensorSpec(shape, getattr(pi, kind)) for shape, kind in program.inputs]
    compiled, usual = export(program, specs), program.expected()
    for sizes in (SIZES, {"n": 8, "m": 4}, {"n": 1, "m": 7}, {"n": 5, "m": 1}):
        try:
            tensors = program.expected(sizes)
        except (IndexError, RuntimeError):
            continue
        # Ranks, numbers of chunks and whether an op copies are settled once, for all sizes.
        alike = [x.ndim for x in tensors] == [x.ndim for x in usual]
        chunked = 1 in sizes.values() and any(".chunk(" in line for line in program.lines)
        if alike and owners(tensors) == owners(usual) and not chunked:
            assert_runs_as_pytorch(compiled, program, sizes)


def check_deferred(program):
    tensors = program.run(pi, map(pi.tensor, program.arrays()))
    assert_close(to_numpy(tensors), to_numpy(program.expected()))


def check_made_outside(program):
    half = len(program.lines) // 2
    outside = program.run(pi, map(pi.tensor, program.arrays()), program.lines[:half])
    before = to_numpy(outside)
    compiled = compile_(lambda: program.run(pi, outside, program.lines[half:]))
    assert_close(compiled(), to_numpy(program.expected()))
    assert_close(to_numpy(outside), before)  # Export changes no value.


test_layouts_and_aliases = for_programs(100)(check_layouts)
test_refusals = for_programs(120, may_fail=True)(check_refusal)
test_static_sizes = for_programs(30)(check_static)
test_dynamic_sizes = for_programs(15, dynamic=True)(check_dynamic)
test_outside_a_trace = for_programs(20)(check_deferred)
test_made_outside_and_written_inside = for_programs(15)(check_made_outside)
