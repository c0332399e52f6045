"""Python that would take a symbol for something else, in functions that have no other branch."""

import numpy as np
import pytest

import pi
from tests.flow.checking import OF_MANY_LENGTHS, assert_case_matches, cases

ON_VALUES, on_values = cases()
ON_SIZES, on_sizes = cases()
SCALES = {1: 2.0, 3: 4.0, 5: 8.0, 7: 16.0}
OF_ANY_LENGTH = (pi.TensorSpec(("n",)),)


@on_values
def get(t, x):
    return x * SCALES.get(x.argmax().item(), 0.5)


@on_values
def is_true(t, x):
    return x * 2 if (x.sum().item() > 0) is True else x


@on_values
def is_false(t, x):
    flag = (x > 0).all().item()
    return x * 2 if flag is False else x


def _is_positive(x):
    return x.sum().item() > 0


@on_values
def is_true_of_a_result(t, x):
    return x * 2 if _is_positive(x) is True else x


@on_sizes
def size_in_a_set(t, x):
    return x * 2 if x.shape[0] in {3, 5} else x


@on_sizes
def shape_in_a_set(t, x):
    return x * 2 if x.shape not in {(3,), (3, 3)} else x


@on_sizes
def size_as_a_key(t, x):
    return x * SCALES[x.shape[0]]


@on_sizes
def get_by_size(t, x):
    return x * SCALES.get(x.shape[0] + 2, 0.5)


@on_sizes
def size_in_a_set_beside_a_write(t, x):
    x[0] = 5
    return x * 2 if x.shape[0] in {3, 5} else x


@on_sizes
def size_is_true(t, x):
    return x * 2 if (x.shape[0] > 3) is True else x


@on_sizes
def cache_by_size(t, x):
    cache, shapes, total = {}, {}, 0
    for _ in range(2):
        if x.shape[0] not in cache:
            cache[x.shape[0]] = t.arange(x.shape[0])
        if shapes.get(x.shape) is None:
            shapes[x.shape] = t.ones(x.shape)
        total = total + cache[x.shape[0]] + shapes.get(x.shape)
    return total


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", ON_VALUES)
def test_values(case):
    assert_case_matches(case)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", ON_SIZES)
def test_sizes(case):
    assert_case_matches(case, OF_MANY_LENGTHS)


def test_a_look_up_that_cannot_be_one_program_raises():
    with pytest.raises(pi.TraceError):
        pi.export(lambda x: x if x.shape[0] in {3, 5} else x.sum(), OF_ANY_LENGTH)


def test_a_cache_that_has_other_sizes_is_missed_with_a_warning():
    def cached(x):
        cache = {3: pi.arange(3)}
        if x.shape[0] not in cache:
            cache[x.shape[0]] = pi.arange(x.shape[0])
        return x + cache[x.shape[0]]

    def model(x):
        y = cached(x)
        return y if y.sum() > 0 else -y

    with pytest.warns(UserWarning, match="as a key, n equals no number.*that raises"):
        compiled = pi.export(model, OF_ANY_LENGTH).compile("reference")
    for length in (2, 3):
        assert compiled(np.zeros(length, np.float32)).tolist() == list(range(length))


def test_a_suspect_function_with_no_source_warns():
    function = eval("lambda x: x * SCALES.get(x.shape[0], 1)")
    with pytest.warns(UserWarning, match="n equals no number.*cannot convert <lambda>"):
        pi.export(function, OF_ANY_LENGTH)


def test_isinstance_tells_a_symbol_from_a_number():
    def check(x):
        for symbol in (x.shape[0], x.argmax().item()):
            assert isinstance(symbol, pi.SymInt) and not isinstance(symbol, int)
        return x

    pi.export(check, OF_ANY_LENGTH)
