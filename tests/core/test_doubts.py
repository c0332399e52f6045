"""Writes to what `reshape` or `contiguous` may or may not have copied."""

import copy as copying

import numpy as np
import pytest

import pi
from tests.oracle import assert_matches, assert_matches_deferred, randn


def _guessed(t, x):
    """pi does not model the layout of this product."""
    return t.matmul(x.T, x)


MAYBE_COPIES = [
    lambda y: y.reshape(-1),
    lambda y: y.flatten(),
    lambda y: y.contiguous(),
    lambda y: y.T.contiguous(),
    lambda y: y.T.reshape(-1)[1:],
    lambda y: y[1:].reshape(2, 6).diagonal(),
]


@pytest.mark.parametrize("copy", MAYBE_COPIES)
def test_a_write_is_fine_while_the_source_is_not_read_again(copy):
    def case(t, x):
        source = _guessed(t, x)
        before, result = source * 2, copy(source)
        result[1:].add_(1)
        result += source.new_ones(()) * before.sum()
        return result, before

    assert_matches(case, randn(3, 4))


@pytest.mark.parametrize("copy", MAYBE_COPIES)
@pytest.mark.parametrize("read", [lambda y, row: y, lambda y, row: y + 1, lambda y, row: row.sum()])
def test_reading_the_source_after_a_write_is_refused(copy, read):
    def model(x):
        source = _guessed(pi, x)
        row = source[1]
        copy(source).add_(1)
        return read(source, row)

    with pytest.raises(pi.TraceError, match=r"(?s)cannot tell whether.*copy\(source\).add_"):
        pi.export(model, (randn(3, 4),))


def test_rearranging_what_contiguous_gave_is_fine_while_the_source_is_not_read_again():
    def case(t, x):
        source = _guessed(t, x)
        row = source[1]
        return source.contiguous().t_().unsqueeze_(0), row

    assert_matches(case, randn(3, 4))


@pytest.mark.parametrize("rearranged", [0, 1])
def test_rearranging_one_of_two_that_contiguous_may_have_made_one_is_refused(rearranged):
    def model(x):
        source = _guessed(pi, x)
        both = [source, source.contiguous().contiguous()]
        both.pop(rearranged).t_()
        return both[0] + 1

    with pytest.raises(pi.TraceError, match=r"(?s)rearranges.*cannot tell whether.*t_\(\)"):
        pi.export(model, (randn(3, 4),))


@pytest.mark.parametrize("rearranged", [0, 1])
def test_rearranging_one_of_two_such_tensors_outside_a_trace_spoils_only_the_other(rearranged):
    source = _guessed(pi, pi.tensor(randn(3, 4)))
    values = source.numpy()
    both = [source, source.contiguous().contiguous()]
    assert both.pop(rearranged).t_().tolist() == values.T.tolist()
    with pytest.raises(pi.UnsupportedError, match="contiguous.*cannot tell whether"):
        both[0].numpy()


def test_a_tensor_may_take_what_contiguous_made_of_it_as_its_data():
    def case(t, x):
        source = _guessed(t, x)
        source.data = dense = source.contiguous()
        return source, dense

    assert_matches_deferred(case, randn(3, 4))


def test_assigning_an_input_is_a_write_too():
    def model(x, row):
        source = _guessed(pi, x)
        source.contiguous()[0] = row
        return source

    with pytest.raises(pi.TraceError, match="cannot tell whether"):
        pi.export(model, (randn(3, 4), randn(4)))


def test_reading_the_result_after_a_write_to_the_source_is_refused():
    def model(x):
        source = _guessed(pi, x)
        result = source.reshape(-1)
        source.add_(1)
        return result

    with pytest.raises(pi.TraceError, match="has since been written to"):
        pi.export(model, (randn(3, 4),))


@pytest.mark.parametrize(
    "share",
    [
        lambda y: (y, y.view(-1)),
        lambda y: (y, y.reshape(2, 2, 4, 1)),
        lambda y: (y, y.reshape(-1).clone()),
        lambda y: (dense := y.contiguous(), dense.reshape(-1)),
    ],
)
def test_what_is_sure_is_not_refused(share):
    def case(t, x):
        source, result = share(_guessed(t, x))
        result.add_(1)
        return source, result

    assert_matches(case, randn(3, 4))


def test_gradients_pass_through_such_a_write():
    def case(t, x):
        x = x.clone().requires_grad_()
        result = _guessed(t, x).reshape(-1)
        result[2:].mul_(3)
        return t.autograd.grad(result.sum(), x)

    assert_matches(case, randn(3, 4))


def _transposed_and_written(reads_again):
    def model(x):
        source = x + 0
        result = source.T.contiguous()
        result += 1
        return result + source.T if reads_again else result

    return pi.export(model, (pi.TensorSpec(("n", 3)),)).compile("reference")


def test_a_dynamic_size_of_one_is_refused_only_where_it_matters():
    one, two = np.zeros((1, 3), np.float32), np.zeros((2, 3), np.float32)
    assert _transposed_and_written(reads_again=False)(one).tolist() == [[1]] * 3
    compiled = _transposed_and_written(reads_again=True)
    assert compiled(two).tolist() == [[1, 1]] * 3
    with pytest.raises(pi.Error, match="does not copy at these sizes"):
        compiled(one)


def _grown(x):
    return x.view(-1).resize_(20)


@pytest.mark.parametrize("share", [pi.conj, lambda x: x.mH, _grown])
def test_a_copy_that_stands_in_for_a_view(share):
    def model(x, reads_again):
        source = x * 2
        written = share(source).fill_(1)
        return source if reads_again else written

    x = randn(2, 3, dtype="complex64")
    assert (pi.export(lambda x: model(x, False), (x,)).compile("reference")(x) == 1).all()
    with pytest.raises(pi.TraceError, match="would change both"):
        pi.export(lambda x: model(x, True), (x,))


def test_a_size_that_is_at_most_one_does_not_stop_the_trace():
    def model(x):
        return (x * 1).T[:, -2 : x.shape[0] // 2].contiguous().add_(1)

    compiled = pi.export(model, (pi.TensorSpec(("n", "m")),)).compile("reference")
    assert compiled(np.ones((2, 3), np.float32)).tolist() == [[2]] * 3


@pytest.mark.parametrize("copy", MAYBE_COPIES[:3])
def test_a_branch_or_a_loop_may_write_while_the_source_is_not_read(copy):
    def case(t, x, reads_source=False):
        source = _guessed(t, x)
        result = copy(source)
        for _ in range(int(x.argmax()) + 2):
            result[1:].add_(source.sum() if reads_source else 1)
        return result

    assert_matches(case, randn(3, 4))
    with pytest.raises(pi.TraceError, match="cannot tell whether"):
        pi.export(lambda x: case(pi, x, reads_source=True), (randn(3, 4),))


def _complex(t, x):
    return t.complex(x, x * 2)


# How a source is made, and then what may or may not share its memory.
PAIRS = [
    *((_guessed, copy) for copy in MAYBE_COPIES),
    (_complex, lambda y: y.conj()),
    (_complex, lambda y: y.mH),
    (lambda t, x: x * 2, lambda y: _grown(y)[:12]),
]


@pytest.mark.parametrize(("make", "share"), PAIRS)
@pytest.mark.parametrize(
    "write", [lambda y: y.add_(1), lambda y: y[1:].zero_(), lambda y: y.fill_(2)]
)
def test_a_write_to_the_source_is_refused_only_if_the_result_is_read(make, share, write):
    def case(t, x, reads_result=False):
        source = make(t, x)
        result = share(source)
        before = result * 2
        write(source)
        return source, before, result[1:] * 2 if reads_result else share(source) * 2

    x = randn(3, 4)
    assert_matches_deferred(case, x)
    pi.export(lambda x: case(pi, x), (x,))
    with pytest.raises(pi.TraceError, match="cannot tell whether"):
        pi.export(lambda x: case(pi, x, reads_result=True), (x,))
    with pytest.raises(pi.UnsupportedError, match="cannot tell whether"):
        case(pi, pi.tensor(x), reads_result=True)


@pytest.mark.parametrize(("make", "share"), PAIRS)
def test_outside_a_trace_only_the_tensor_that_was_written_can_be_read(make, share):
    def case(t, x):
        source = make(t, x)
        kept, result = (source.clone(), copying.deepcopy(source)), share(source)
        result[1:].add_(1)
        return source, result.mul_(2), kept

    x = randn(3, 4)
    assert_matches_deferred(lambda t, x: case(t, x)[1:], x)
    source, result, _ = case(pi, pi.tensor(x))
    exported = pi.export(lambda: result.abs(), ()).compile("reference")()
    np.testing.assert_allclose(exported, abs(result.numpy()), rtol=1e-5)
    for read in (
        source.tolist,
        source.sum,
        lambda: copying.deepcopy(source),
        lambda: pi.export(lambda: source + 1, ()),
    ):
        with pytest.raises(pi.Error, match="cannot tell whether"):
            read()
    assert (source.fill_(3) == 3).all()


def test_a_result_that_was_written_first_is_still_in_doubt():
    def model(x):
        source = _guessed(pi, x)
        result = source.T.contiguous().add_(1)
        source.zero_()
        return result

    with pytest.raises(pi.TraceError, match=r"(?s)writes to the source.*source.zero_"):
        pi.export(model, (randn(3, 4),))


def test_a_copy_may_be_written_back_or_read_by_a_gradient_or_made_anew_in_a_loop():
    def case(t, x):
        x = x.clone().requires_grad_()
        source, looped, turned = _guessed(t, x), _guessed(t, x.detach()), _guessed(t, x.detach())
        source += source.T.contiguous().sin()
        turned[:] = turned.T.contiguous()
        for _ in range(int(x.argmax()) % 2 + 2):
            looped.add_(looped.T.contiguous().cos())
        return t.autograd.grad(source.sum(), x), looped, turned

    assert_matches(case, randn(3, 4))


def test_a_loop_that_writes_to_the_source_may_not_read_an_older_copy():
    def model(x):
        source = _guessed(pi, x)
        result = source.T.contiguous()
        for _ in range(int(x.argmax()) + 2):
            source.add_(result.cos())
        return source

    with pytest.raises(pi.TraceError, match="cannot tell whether"):
        pi.export(model, (randn(3, 4),))


def test_a_write_to_the_source_is_refused_at_a_dynamic_size_of_one():
    def model(x):
        source = x + 0
        result = source.T.contiguous()
        source += 1
        return result

    compiled = pi.export(model, (pi.TensorSpec(("n", 3)),)).compile("reference")
    assert compiled(np.zeros((2, 3), np.float32)).tolist() == [[0, 0]] * 3
    with pytest.raises(pi.Error, match="does not copy at these sizes"):
        compiled(np.zeros((1, 3), np.float32))


@pytest.mark.parametrize("copy", [pi.Tensor.contiguous, pi.Tensor.flatten])
@pytest.mark.parametrize("part", [lambda x: x.unfold(1, 2, 2), lambda x: x[:, :4]])
def test_a_write_is_refused_at_the_sizes_at_which_a_part_has_no_gaps(part, copy):
    def model(x):
        source = x + 0
        result = copy(part(source))
        source += 1
        return result

    compiled = pi.export(model, (pi.TensorSpec((3, pi.Dim("n", min=2))),)).compile("reference")
    assert not compiled(np.zeros((3, 5), np.float32)).any()
    with pytest.raises(pi.Error, match="does not copy at these sizes"):
        compiled(np.zeros((3, 4), np.float32))


def _cleared_through_contiguous(make):
    def case(t, x):
        made = make(t, x)
        made.contiguous().zero_()
        return made

    return case


@pytest.mark.parametrize(
    "make",
    [
        lambda t, x: x.rot90(),
        lambda t, x: t.linalg.inv(x),
        lambda t, x: t.linalg.qr(x).Q,
        lambda t, x: t.fft.fft(x, dim=0),
        lambda t, x: t.fft.irfft(x, dim=0),
    ],
)
def test_results_that_pytorch_lays_out_in_its_own_order_are_doubted(make):
    with pytest.raises(pi.TraceError, match="cannot tell whether"):
        pi.export(lambda x: _cleared_through_contiguous(make)(pi, x), (randn(3, 3),))

    def cleared_through_flatten(x):
        made = make(pi, x)
        made.flatten().zero_()
        return made

    with pytest.raises(pi.TraceError, match="cannot tell whether"):
        pi.export(cleared_through_flatten, (randn(3, 3),))


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.real,
        lambda x: x.imag,
        pi.view_as_real,
        lambda x: pi.view_as_complex(pi.view_as_real(x)),
        lambda x: x.view(pi.float32),
    ],
)
def test_a_view_of_another_dtype_is_as_doubtful_as_its_source(view):
    def case(x):
        seen = view(pi.fft.fft(x, dim=0))
        seen.flatten().zero_()
        return seen

    with pytest.raises(pi.TraceError, match="cannot tell whether"):
        pi.export(case, (randn(3, 3),))


@pytest.mark.parametrize("name", ["fft", "fft2", "rfft2", "irfft", "irfft2", "ihfft"])
def test_transforms_of_the_last_dims_are_contiguous(name):
    case = _cleared_through_contiguous(lambda t, x: getattr(t.fft, name)(x))
    assert_matches(case, randn(2, 3, 4))


def test_the_positions_in_a_constant_lie_by_columns():
    def case(t, x):
        positions = t.eye(3).nonzero()
        positions.flatten().zero_()
        return x, positions

    assert_matches(case, randn(2))


def test_a_program_may_not_write_one_of_two_tensors_that_may_share_memory():
    source = _complex(pi, pi.ones(2))
    conjugate = source.conj()
    pi.export(lambda: source.add_(1) * 2, ())
    with pytest.raises(pi.TraceError, match="cannot tell whether"):
        pi.export(lambda: source.add_(1) * conjugate, ())


@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
@pytest.mark.parametrize("size", [0, 2, 12, 20])
def test_an_out_of_another_shape_is_resized(size):
    def case(t, x):
        out = t.zeros(size)
        t.add(x, 1, out=out)
        return out

    assert_matches(case, randn(3, 4))
    assert_matches_deferred(case, randn(3, 4))


@pytest.mark.parametrize("source", [lambda x: x[x > 0], lambda x: x.flatten()[:2]])
def test_an_alias_of_an_out_that_may_be_resized_is_refused(source):
    def model(x):
        whole = x[x < 1]
        pi.add(source(x), 1, out=whole[...])
        return whole

    with pytest.raises(pi.TraceError, match="resizing out=.*cannot tell whether"):
        pi.export(model, (randn(3, 4),))


def test_an_alias_of_a_resized_out_is_refused_outside_a_trace():
    whole = pi.zeros(6)
    pi.add(pi.ones(2, 3), 1, out=whole[...])
    with pytest.raises(pi.UnsupportedError, match="resizing out="):
        whole.numpy()


def test_an_alias_of_the_resized_out_of_a_raw_op_is_refused():
    whole = pi.zeros(6)
    assert pi.ops.aten.arange.start_out(1, 4, out=whole[...]).tolist() == [1, 2, 3]
    with pytest.raises(pi.UnsupportedError, match="resizing out="):
        whole.numpy()


REPLACEMENTS = [
    lambda y: y.select_scatter(y[:, 0] * 2, 1, -1),
    lambda y: y.slice_scatter(y[:, :1] * 2, 1, -1),
    lambda y: y.diagonal_scatter(y.diagonal() * 2),
]


@pytest.mark.parametrize("replace", REPLACEMENTS)
def test_replacing_part_of_overlapping_windows_is_refused(replace):
    with pytest.raises(pi.UnsupportedError, match="share elements"):
        pi.export(lambda x: replace(x.unfold(0, 2, 1)), (randn(4),))
    assert_matches(lambda t, x: replace(x.unfold(0, 2, 1).clone()), randn(4))


def test_the_raw_op_refuses_overlapping_windows_too():
    windows = pi.zeros(4).unfold(0, 2, 1)
    with pytest.raises(pi.UnsupportedError, match="select_scatter.*share elements"):
        pi.ops.aten.select_scatter(windows, pi.ones(3), 1, -1)


@pytest.mark.parametrize("replace", REPLACEMENTS)
def test_replacing_part_of_a_tensor_with_gaps_leaves_its_layout_in_doubt(replace):
    def model(x):
        result = replace(x[:, :2])
        result.flatten().add_(1)
        return result

    with pytest.raises(pi.TraceError, match="cannot tell whether"):
        pi.export(model, (randn(3, 4),))
    assert_matches(lambda t, x: replace(x[:, :2]), randn(3, 4))
