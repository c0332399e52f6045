"""The workarounds for IREE's compiler, each on every kind of program that it is known to mend."""

import math

import ml_dtypes
import numpy as np
import pytest
import torch

import pi
from pi._base import errors
from tests.comparing import Crash, Mismatch, in_child
from tests.oracle import assert_close, assert_matches, randint, randn, to_numpy, to_torch
from tests.workarounds.harness import Example, check, each_of


def check_state(step, *names):
    """Three calls of a module whose buffers have these names give what NumPy's arrays do."""
    buffers = {name: randn(2, 3) + number for number, name in enumerate(names)}

    class Stateful(pi.nn.Module):
        def forward(self, x):
            return step(x, *(getattr(self, name) for name in names))

    model = Stateful()
    for name, array in buffers.items():
        model.register_buffer(name, pi.tensor(array))
    compiled = pi.export(model, (randn(2, 3),)).compile("iree")
    for call in range(3):
        x = randn(2, 3) * (call + 1)
        assert_close(compiled(x), step(x, *buffers.values()))


def test_state_that_is_read_and_then_cleared():
    def step(x, held):
        seen = held @ x.T
        clear = held.fill_ if isinstance(held, pi.Tensor) else held.fill
        clear(0)
        return seen

    check_state(step, "held")


def state_given_to_other_state(t, x):
    def step(x, previous, current, left, right):
        seen = [previous * x, left * x, right * x]
        previous[...] = current
        current += x
        swapped = left + 0
        left[...] = right
        right[...] = swapped
        return seen

    if t is pi:
        check_state(step, "previous", "current", "left", "right")
    return x


def test_state_shares_no_buffer_that_it_then_writes():
    def step(x, left, right, cleared):
        left[1] += x[1]
        cleared[0] += x[0]
        seen = left * right, cleared + 0
        left[...] = x * 2
        right[...] = left
        cleared[...] = 1
        return seen

    check_state(step, "left", "right", "cleared")


def test_a_write_in_place_reaches_no_other_tensor():
    def case(t, x, at):
        def chosen(tensor):
            if t is pi:
                return pi.cond(x.sum() > -99, tensor.clone, lambda: x * 2)
            return tensor.clone()

        tripled, counts = x * 3, x.long() + 1
        total = counts.sum()
        written = [chosen(tripled), chosen(x), chosen(t.arange(12.0).view(3, 4)), counts]
        for tensor in written:
            tensor[0] = 7
        flat, permuted = tripled.clone(), x * 5
        flat.view(-1)[at] = 7
        permuted[at] = permuted.clone()
        return *written, flat, permuted, total, tripled + 1, x + 1

    assert_matches(case, randn(3, 4), np.int64([1, 2, 0]), backend="iree")


def masked_in_both_branches(t, x):
    def case(t, x):
        if t is pi:
            return pi.cond(x.sum() > 0, lambda: x[x > 0], lambda: x[x < -1])
        return x[x > 0] if x.sum() > 0 else x[x < -1]

    def succeeds():
        try:
            for sign in (1, -1):
                values = np.float32([[-3, -2, 2], [-4, 1, -3]]) * sign
                assert_matches(case, values, dynamic=True, backend="iree")
        except (Mismatch, errors.RuntimeError):
            return False
        return True

    # What an overwritten size does depends on the registers that IREE happens to pick.
    try:
        if t is pi and not in_child(succeeds):
            raise Mismatch("a size was overwritten")
    except Crash as crash:
        raise Mismatch(str(crash)) from None
    return x


def test_every_kind_of_sum_whose_terms_fold():
    def case(t, x, whole):
        rows, ones = x.shape[0], t.ones(x.shape)
        terms = [
            x**0,
            ones,
            whole * 0 + 1,
            whole + 1 - whole,
            t.full((rows, 5), rows),
            ones * x[0, 0].item(),
            x.masked_fill(ones > 0, 2),
            (t.arange(5.0) * 0 + 1).expand(rows, 5),
            t.ones(rows, 5, dtype=t.complex64),
        ]
        image = t.ones(rows, 2, 4, 4)
        return [
            *(term.sum(1) for term in terms),
            (ones * 2).prod(1),
            ones @ t.ones(5, 3),
            t.nn.functional.avg_pool2d(image, 3, 1),
            t.nn.functional.conv2d(image, t.ones(3, 2, 3, 3)),
        ]

    x, whole = randn(2, 5), randint(2, 5)
    specs = pi.TensorSpec(("rows", 5)), pi.TensorSpec(("rows", 5), pi.int64)
    actual = pi.export(lambda *xs: case(pi, *xs), specs).compile("iree")(x, whole)
    assert_close(actual, to_numpy(case(torch, to_torch(x), to_torch(whole))))


def test_sums_of_data_stay_fused():
    def scores(x, weight):
        return (x * weight).square().sum(1), x.softmax(1) @ weight.T

    lowered = pi.export(scores, (randn(4, 8), randn(4, 8))).lower("iree")
    assert "optimization_barrier" not in str(lowered)


def one_window(t, x, weight):
    return t.nn.functional.conv2d(x, weight, stride=2, padding=1)


def test_every_kind_of_window_that_fits_once():
    def case(t, x, weight):
        functional = t.nn.functional
        return [
            functional.conv2d(x, weight[:, :1], stride=2, padding=1, groups=4),
            functional.conv2d(x, weight[:, :2], stride=(1, 2), padding=1, groups=2),
            functional.conv2d(x, weight[..., :2, :2], stride=3, padding=1, dilation=2),
            functional.conv1d(x[..., 0], weight[..., 0], stride=2, padding=1),
            functional.max_pool2d(x, 3, 2, 1),
            functional.avg_pool2d(x, 3, 2, 1),
            functional.max_pool3d(x[None], 3, 2, 1),
        ]

    assert_matches(case, randn(2, 4, 2, 2), randn(4, 4, 3, 3), backend="iree")


def test_complex_constants():
    def case(t, x):
        return t.fft.irfft(t.fft.rfft(x) * 2), (x * t.tensor([1j, 2, 3j, 4])).sum()

    assert_matches(case, randn(4), backend="iree")


@pytest.mark.parametrize("backend", ["iree", "iree-compile"])
def test_a_scatter_whose_indices_fold_to_constants(backend):
    def case(t, x, index):
        return x.scatter_add(-1, (index * 3).long() % 1, x)

    assert_matches(case, randn(2, 2, 1), np.uint8([[[1], [2]], [[3], [4]]]), backend=backend)


def test_results_that_constants_alone_decide_are_not_mixed_up():
    def case(t, x):
        mask = t.tensor(np.arange(45).reshape(3, 3, 5) % 11 > 0)
        same = mask.split(3, 0)[0].nan_to_num()
        kept = mask.masked_fill(same < -0.4, 0)
        return x, same, kept, kept * 5, kept.nansum((0, 2)), (t.arange(12) % 5).view(3, 4).max(1)

    assert_matches(case, randn(2), backend="iree")


def test_windows_of_one_element_along_dynamic_dims():
    def case(t, x):
        pools = t.nn.functional.avg_pool2d, t.nn.functional.max_pool2d
        windows = (1, 1), (2, 1), (1, 2)
        pooled = [pool(x, window, 1, ceil_mode=True) for pool in pools for window in windows]
        return *pooled, t.nn.functional.max_pool2d(x, 1, 1, ceil_mode=True, return_indices=True)

    assert_matches(case, randn(1, 1, 3, 5), dynamic=True, backend="iree")


def test_hyperbolic_functions_and_powers_at_their_extremes():
    def case(t, x):
        return x.sinh(), x.cosh(), x.atanh(), x**1.5, x**5

    x = np.float32([1e-7, -1e-5, 0.3, -0.999, 1, 5, -21, 88.9, -89.2, 100, np.inf, -np.inf, np.nan])
    expected = to_numpy([result.float() for result in case(torch, to_torch(x).double())])
    actual = pi.export(lambda x: case(pi, x), (x,)).compile("iree")(x)
    assert_close(actual, expected, rtol=1e-5, atol=0)


def size_rounded_up(t, x):
    return x.new_ones(math.ceil(x.shape[0] * 0.7))


def selected_on_vulkan(t, x):
    if t is pi:
        program = pi.export(lambda y: y[y > 0], (pi.TensorSpec(("n",)),))
        program.compile("iree", target="vulkan")
    return x


def written_through_a_slice(t, x, rows):
    y = x.clone()
    y[:, ::2][rows] = 7
    return y


def flipped_column(t, x):
    return x[..., 4].flip(2)


def shifted_in_place(t, x):
    y = x * 2
    y[1:] = y[:-1] + 1
    return y


def test_every_kind_of_write_of_what_was_read_from_the_same_tensor():
    def case(t, x, rows):
        flipped, shifted, multiplied, scattered, flat = (x * factor for factor in range(2, 7))
        ones = t.ones(x.shape)
        flipped[1:30] = flipped[1:30].flip(0)
        shifted[:, 1:] = shifted[:, :-1].clone()
        multiplied[:30] = multiplied[:30] @ multiplied
        scattered[rows] = scattered[:-1].clone()
        flat.view(-1)[3:] = flat.view(-1)[:-3].clone()
        ones[:30] = x[:30] @ ones
        return flipped, shifted, multiplied, scattered, flat, ones

    whole_numbers = randint(40, 40).astype(np.float32)
    assert_matches(case, whole_numbers, np.arange(1, 40), backend="iree")


def written_after_a_branch(t, x):
    tripled = x * 3
    chosen = pi.cond(x.sum() > -99, tripled.clone, lambda: x * 2) if t is pi else tripled.clone()
    chosen[0] = 7
    return chosen, tripled + 1


NORM = pi.nn.RMSNorm(32, dtype=pi.bfloat16)
NORM.load_state_dict({"weight": pi.arange(32).bfloat16()})


def scaled_by_a_small_weight(t, x):
    if t is pi:
        program = pi.export(lambda y: NORM(y.bfloat16()).float(), (pi.TensorSpec(("rows", 32)),))
        scaled = program.compile("iree")(np.full((3, 32), 2, np.float32))
        assert_close(scaled, np.tile(np.arange(32, dtype=np.float32), (3, 1)))
    return x


def with_a_float8_constant(t, x):
    values = randn(40, 40).astype(ml_dtypes.float8_e4m3fn)
    return x * (pi.tensor(values).float() if t is pi else t.tensor(values.astype("float32")))


def turned_in_complex128(t, x):
    return x * t.tensor(np.exp(1j * np.arange(300))) * t.tensor(np.complex128(2j))


def scaled_by_complex_constants(t, x):
    turned = t.complex(t.zeros(300), t.ones(300)) * t.tensor(1 + 2j).conj()
    return x * turned.real + x * turned.imag


def written_copies_of_new_tensors(t, x):
    length, results = x.shape[0], []
    for new in (
        t.arange(length),
        t.full((length,), 5),
        t.full((length,), length, dtype=t.float32),
        t.full((length,), 2.5),
        t.zeros(length, dtype=t.bool),
    ):
        first, last = new.clone(), new.clone()
        first[0], last[-1] = 7, 9
        results += [new, first, last, new.index_put((t.tensor([1]),), t.tensor(3).to(new.dtype))]
    return results


def padded_after_a_scatter(t, x, index):
    written = x.index_copy(2, index, x.index_select(2, index) * 2)
    return t.nn.functional.pad(written, (1, 2), value=-1)


def one_of_many_ones(t, x):
    return x.clone().fill_(1).unsqueeze(0)[..., -1, -2, None, ::2]


def one_element_stacked(t, x):
    first = t.cat([x.flatten(), x.flatten()])[:1]
    return t.stack([first, first])


def running_sums_beside_three_dims(t, x):
    return x.cumsum(0), x.cumsum(1), x.cumsum(-1)


def several_from_no_memory(t, x):
    return x.scatter(0, t.zeros(1, 1, 4, dtype=t.long), x * 2)


EXAMPLES = [
    Example(
        "trim_for_windows_of_one_element",
        lambda t, x: t.nn.functional.avg_pool2d(x, 1, ceil_mode=True),
        (np.arange(15).reshape(1, 1, 3, 5),),
        "iree",
        dynamic=True,
    ),
    Example("read_memory_for_several_results", several_from_no_memory, (randn(1, 1, 4),), "iree"),
    Example(
        "write_into_own_buffers",
        written_copies_of_new_tensors,
        (randn(3),),
        "iree",
        dynamic=True,
        also_without=("read_memory_for_several_results",),
    ),
    Example(
        "finish_scatters_before_placing_them",
        padded_after_a_scatter,
        (randn(4, 2, 4), np.int64([3, 1])),
        "iree",
    ),
    Example("pick_single_elements_with_no_step", one_of_many_ones, (randn(2, 5, 2),), "iree"),
    Example("copy_single_elements_that_gain_dims", one_element_stacked, (randn(1, 1, 3),), "iree"),
    Example(
        "copy_rows_with_dynamic_dims",
        lambda t, x: (x - x[-1], x * x[:1].exp()),
        (randn(2, 3, 4),),
        "iree",
        dynamic=True,
    ),
    Example(
        "scan_with_merged_dims",
        running_sums_beside_three_dims,
        (randn(2, 3, 4, 5),),
        "iree",
        dynamic=True,
    ),
    Example("join_complex128_constants_from_parts", turned_in_complex128, (randn(300),), "iree"),
    Example(
        "compute_from_complex_constants_when_called",
        scaled_by_complex_constants,
        (randn(300),),
        "iree-compile",
        also_without=("read_memory_for_several_results",),
    ),
    Example("inline_float8_constants", with_a_float8_constant, (randn(40, 40),), "iree"),
    Example("spell_out_small_weights", scaled_by_a_small_weight, (randn(2),)),
    Example("copy_results_of_branches", written_after_a_branch, (randn(3, 4),), "iree"),
    Example(
        "read_before_writing",
        shifted_in_place,
        (randn(101),),
        "iree",
        also_without=("write_into_own_buffers",),
    ),
    Example(
        "scatter_into_whole_buffers",
        written_through_a_slice,
        (randn(3, 5), np.int64([2])),
        "iree",
        also_without=("write_into_own_buffers",),
    ),
    Example("gather_from_adjacent_elements", flipped_column, (randn(4, 4, 6, 6),), "iree"),
    Example("round_scalars_on_the_device", size_rounded_up, (randn(5),), "iree", dynamic=True),
    Example("compare_large_indices_as_int64", selected_on_vulkan, (randn(2),)),
    Example("copy_stored_values", state_given_to_other_state, (randn(2),)),
    Example("jump_with_one_width", masked_in_both_branches, (randn(2),)),
    Example("trim_single_windows", one_window, (randn(2, 4, 2, 2), randn(4, 4, 3, 3)), "iree"),
]


@each_of(EXAMPLES)
def test_workaround(example):
    check(example)
