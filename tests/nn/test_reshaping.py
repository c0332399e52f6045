import pytest
import torch

import pi
from tests.oracle import assert_module_matches, randn


def layers(t):
    return t.nn.Sequential(t.nn.Flatten(0, 1), t.nn.Unflatten(-1, (2, -1)), t.nn.Flatten())


@pytest.mark.parametrize("dynamic", [False, True])
def test_flatten_and_unflatten(dynamic):
    assert_module_matches(layers, randn(2, 3, 4), dynamic=dynamic)


def test_they_print_as_in_pytorch():
    assert repr(layers(pi)) == repr(layers(torch))


def test_unflatten_takes_only_ints():
    with pytest.raises(TypeError, match="tuple of ints"):
        pi.nn.Unflatten(0, (2.0, 3))
