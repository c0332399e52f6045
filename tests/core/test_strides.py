"""Strides that pi is sure of are PyTorch's: they decide whether `reshape` and `contiguous` copy."""

import pytest
import torch

import pi


def _reversed(t, *shape):
    """A tensor whose dims lie in memory in the opposite order."""
    return t.rand(shape[::-1]).permute(*reversed(range(len(shape))))


def _channels_last(t, *shape):
    return t.rand(shape[0], *shape[2:], shape[1]).movedim(-1, 1)


def _rows(t):
    return t.tensor([2, 0, 1])


CASES = {
    "addr": lambda t: t.addr(_reversed(t, 3, 4), t.rand(3), t.rand(4)),
    "bernoulli": lambda t: t.bernoulli(_reversed(t, 3, 4)),
    "normal": lambda t: t.normal(_reversed(t, 3, 4), 1.0),
    "cummax": lambda t: _reversed(t, 3, 4).cummax(0).indices,
    "ldexp": lambda t: t.ldexp(_reversed(t, 4, 1, 3), _reversed(t, 1, 4, 3)),
    "zeta": lambda t: t.special.zeta(_reversed(t, 4, 1, 3), t.rand(1, 4, 3)),
    "index_add": lambda t: _reversed(t, 3, 4).index_add(0, _rows(t), t.rand(3, 4)),
    "index_copy": lambda t: _reversed(t, 3, 4).index_copy(0, _rows(t), t.rand(3, 4)),
    "index_fill": lambda t: _reversed(t, 3, 4).index_fill(0, _rows(t), 2),
    "put": lambda t: _reversed(t, 3, 4).put(_rows(t), t.rand(3)),
    "scatter": lambda t: _reversed(t, 3, 4).scatter(0, _rows(t)[None], 2),
    "scatter_add": lambda t: _reversed(t, 3, 4).scatter_add(0, _rows(t)[None], t.rand(1, 3)),
    "mask": lambda t: _reversed(t, 3, 4, 5)[_rows(t) > 0],
    "unravel_index": lambda t: t.unravel_index(t.arange(6).view(2, 3), (2, 3))[0],
    "unique_consecutive": lambda t: t.rand(3, 4).unique_consecutive(dim=1),
    "ihfft2": lambda t: t.fft.ihfft2(t.rand(2, 3, 4)),
    "real": lambda t: t.fft.rfft(t.rand(6, 3), dim=0).real,
    "filters": lambda t: t.conv2d(t.rand(2, 3, 5, 5), _channels_last(t, 4, 3, 2, 2)),
    "conv3d": lambda t: t.conv3d(_channels_last(t, 2, 3, 4, 4), t.rand(2, 2, 1, 1, 1)),
    "avg_pool3d": lambda t: t.nn.functional.avg_pool3d(_channels_last(t, 1, 2, 4, 4, 4), 2),
    "area": lambda t: t.nn.functional.interpolate(_channels_last(t, 2, 3, 4, 4, 4), 6, mode="area"),
}


@pytest.mark.parametrize("name", CASES)
def test_strides_are_right_or_marked_as_a_guess(name):
    ours, theirs = CASES[name](pi), CASES[name](torch)
    dims = [dim for dim, size in enumerate(theirs.shape) if size > 1]
    assert ours.shape == theirs.shape
    assert ours._meta.guessed or all(ours.stride(dim) == theirs.stride(dim) for dim in dims)
