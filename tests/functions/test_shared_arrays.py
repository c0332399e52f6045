import copy

import numpy as np
import pytest
import torch

import pi


def _writes(t):
    array = np.arange(6, dtype=np.float32).reshape(2, 3)
    shared = t.from_numpy(array)
    row, earlier, twin, other = shared[1], shared * 1, copy.deepcopy(shared), t.zeros(2, 3)
    other[:] = shared
    shared += 1
    row.mul_(2)
    twin.neg_()
    other -= 5
    array[1, 0] = 9
    return [x.tolist() for x in (array, shared, earlier, twin, other, row)]


def test_writes_reach_the_array_of_from_numpy_and_nothing_else():
    assert _writes(pi) == _writes(torch)


def test_a_read_only_array_is_left_alone():
    array = np.broadcast_to(np.float32(1), 2)
    assert (pi.from_numpy(array).add_(1).tolist(), array.tolist()) == ([2, 2], [1, 1])


def _export(function):
    return pi.export(function, (pi.TensorSpec((3,)),)).compile("reference")


@pytest.mark.parametrize("share", [pi.from_numpy, pi.as_tensor, lambda x: pi.from_numpy(x[:])[:]])
def test_a_traced_write_that_misses_its_array_warns(share):
    def function(x):
        array = np.zeros(3, np.float32)
        share(array).add_(x)
        return x + array.sum()

    with pytest.warns(UserWarning, match="does not reach the NumPy array") as caught:
        _export(function)
    assert caught[0].filename == __file__


def test_a_write_to_an_array_that_its_traced_tensor_misses_warns():
    def function(x):
        array = np.zeros(3, np.float32)
        shared = pi.from_numpy(array)
        first = x + shared
        array[0] = 1
        return first + shared

    with pytest.warns(UserWarning, match="array changed after its tensor was used"):
        _export(function)


@pytest.mark.filterwarnings("error")
def test_traced_writes_that_nothing_can_miss_do_not_warn():
    def function(x):
        array = np.zeros(3, np.float32)
        shared = pi.from_numpy(array)
        array[0] = 1
        private = pi.from_numpy(np.arange(3, dtype=np.float32).reshape(1, 3))
        return private.add_(x)[0] + shared.clone().mul_(2)

    assert _export(function)(np.ones(3, np.float32)).tolist() == [3, 2, 3]
