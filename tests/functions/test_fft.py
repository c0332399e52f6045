import math
import re

import numpy as np
import pytest
import torch

import pi
from tests.oracle import (
    assert_close,
    assert_matches,
    assert_refused,
    randint,
    randn,
    to_numpy,
    to_torch,
)


@pytest.mark.parametrize("dynamic", [False, True])
def test_transforms(dynamic):
    def transforms(t, x, z):
        return [
            t.fft.fft(z, 7, 0, "ortho"),
            t.fft.ifft(x, 3),
            t.fft.rfft(x, norm="forward"),
            t.fft.irfft(z),
            t.fft.hfft(z, 5, 0),
            t.fft.ihfft2(x),
            t.fft.irfftn(z, (-1, 9), norm="ortho"),
            t.fft.fftshift(x),
            t.fft.ifftshift(x, 0),
            t.fft.fftfreq(x.shape[0], 0.5),
            t.fft.rfftfreq(x.shape[1]),
        ]

    assert_matches(transforms, randn(5, 6), randn(5, 6, dtype="complex64"), dynamic=dynamic)


@pytest.mark.parametrize("length", [400, 1009])
def test_long_transforms_keep_their_precision(length):
    signal = randn(2, length, dtype="float64")
    assert_matches(lambda t, x: t.fft.rfft(x), signal, rtol=0, atol=1e-11)


def test_long_transforms_need_no_square_table():
    program = pi.export(pi.fft.rfft, (pi.TensorSpec([65537]),)).lower("torch")
    shapes = re.findall(r"vtensor<\[([\d,]+)\]", str(program))
    assert max(math.prod(map(int, shape.split(","))) for shape in shapes) <= 4 * 65537


def test_bins_that_are_real_have_the_right_angle():
    assert_matches(lambda t, x: t.fft.rfft(x)[:, ::35].angle(), randint(8, 70, low=-9))


@pytest.mark.parametrize("dynamic", [False, True])
def test_short_time_transforms(dynamic):
    def transforms(t, x):
        window = t.linspace(0.5, 1, 6)
        spectra = t.stft(x, 8, 3, 6, window, return_complex=True)
        options = {"center": False, "normalized": True, "onesided": False}
        return [
            spectra,
            t.stft(x[0], 8, 2, 4, return_complex=False, align_to_window=True, **options),
            t.istft(spectra, 8, 3, 6, window, length=x.shape[1]),
        ]

    if dynamic:
        spec = pi.TensorSpec(("batch", pi.Dim("samples", min=8)))
        compiled = pi.export(lambda x: transforms(pi, x), (spec,)).compile("reference")
        assert_close(compiled(randn(2, 23)), to_numpy(transforms(torch, to_torch(randn(2, 23)))))
    else:
        assert_matches(transforms, randn(2, 20))


def test_windows_that_leave_a_gap_cannot_be_inverted():
    spectra, window = randn(3, 4, dtype="complex64"), np.array([1, 0, 1, 1], "f")
    program = pi.export(lambda z, w: pi.istft(z, 4, 4, window=w), (spectra, window))
    with pytest.raises(RuntimeError, match="gap"):
        program.compile("reference")(spectra, window)


@pytest.mark.parametrize(
    "case",
    [
        lambda t, x: t.fft.fft(x, 0),
        lambda t, x: t.fft.fft(x, dim=2),
        lambda t, x: t.fft.fft(x, norm="none"),
        lambda t, x: t.fft.fft(x.half()),
        lambda t, x: t.fft.rfft(t.fft.fft(x)),
        lambda t, x: t.fft.irfft(x[:, :1]),
        lambda t, x: t.fft.fftn(x, dim=(0, 0)),
        lambda t, x: t.fft.fft2(x, s=(2,)),
        lambda t, x: t.stft(x, 4),
        lambda t, x: t.stft(x, 16, return_complex=True),
        lambda t, x: t.stft(x, 4, window=x[0], return_complex=True),
        lambda t, x: t.istft(x, 4),
    ],
)
def test_refusals(case):
    assert_refused(case, randn(3, 6))
