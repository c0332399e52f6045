"""Convolution, pooling, padding, resizing and folding, against PyTorch."""

import numpy as np
import pytest
import torch

import pi
from tests.oracle import assert_matches, assert_module_matches, assert_refused, randint, randn

SIGNAL, IMAGE, VOLUME = randn(2, 4, 9), randn(2, 4, 7, 6), randn(1, 4, 5, 6, 5)

LAYERS = {
    "signals": (
        SIGNAL,
        lambda nn: [
            nn.Conv1d(4, 6, 4, padding="same", dilation=3, groups=2, padding_mode="circular"),
            nn.ConvTranspose1d(4, 2, 3, 2, padding=3, output_padding=1, bias=False),
            nn.MaxPool1d(3, 2, 1, return_indices=True, ceil_mode=True),
            nn.AvgPool1d(4, 3, 2, ceil_mode=True, count_include_pad=False),
            nn.AdaptiveAvgPool1d(4),
            nn.LPPool1d(2, 3),
            nn.ReflectionPad1d((3, -1)),
            nn.Upsample(scale_factor=1.7, mode="linear"),
        ],
    ),
    "images": (
        IMAGE,
        lambda nn: [
            nn.Conv2d(4, 4, (3, 2), 2, 1, groups=4, padding_mode="reflect"),
            nn.Conv2d(4, 2, 2, padding="same"),
            nn.ConvTranspose2d(4, 4, 3, 2, 1, groups=4, dilation=2),
            nn.MaxPool2d((2, 3), dilation=(2, 1)),
            nn.AvgPool2d(3, 2, 1, divisor_override=2),
            nn.AdaptiveAvgPool2d((None, 4)),
            nn.AdaptiveMaxPool2d((3, 8), return_indices=True),
            nn.ZeroPad2d((1, -2, 0, 3)),
            nn.ReplicationPad2d(2),
            nn.UpsamplingNearest2d(scale_factor=(2, 1.1)),
            nn.UpsamplingBilinear2d(size=(4, 9)),
            nn.Unfold(3, padding=1, stride=2),
            nn.PixelShuffle(2),
            nn.ChannelShuffle(2),
        ],
    ),
    "volumes": (
        VOLUME,
        lambda nn: [
            nn.Conv3d(4, 4, 2, padding="valid", groups=4),
            nn.ConvTranspose3d(4, 2, 2, (1, 2, 1), groups=2),
            nn.MaxPool3d(2),
            nn.AdaptiveAvgPool3d(1),
            nn.ConstantPad3d(1, 3),
            nn.CircularPad3d(2),
            nn.Upsample((3, 7, 5), mode="trilinear"),
        ],
    ),
}


def side_by_side(t, layers):
    class SideBySide(t.nn.ModuleList):
        def forward(self, x):
            return [layer(x) for layer in self]

    return SideBySide(layers(t.nn))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_layers(name, dynamic):
    input, layers = LAYERS[name]
    lower = () if dynamic else ("tosa", "stablehlo")
    assert_module_matches(lambda t: side_by_side(t, layers), input, dynamic=dynamic, lower=lower)
    assert [*map(repr, layers(pi.nn))] == [*map(repr, layers(torch.nn))]


def test_one_program_serves_any_image_size():
    def case(t, x):
        F = t.nn.functional
        pooled = F.max_pool2d(F.pad(x, (1, 1, 2, 0), "reflect"), 3, 2, ceil_mode=True)
        return F.interpolate(pooled, x.shape[2:], mode="bicubic"), F.adaptive_avg_pool2d(x, 3)

    spec = pi.TensorSpec(("batch", 2, "height", "width"), pi.float32)
    compiled = pi.export(lambda x: case(pi, x), (spec,)).compile("reference")
    for x in randn(1, 2, 4, 9), randn(3, 2, 8, 3):
        for ours, theirs in zip(compiled(x), case(torch, torch.from_numpy(x)), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-5)


def resized(t, x, modes):
    resize = t.nn.functional.interpolate
    return [
        resize(x, mode=mode, antialias=antialias, **target)
        for mode, antialias in modes
        for target in ({"size": (3, 11)}, {"scale_factor": (2.1, 0.6)})
    ]


def sampled(t, x, theta):
    grid = t.nn.functional.affine_grid(theta, (2, 4, 3, 5), align_corners=False)
    modes = (
        ("bilinear", "zeros", False),
        ("nearest", "border", True),
        ("bicubic", "reflection", True),
    )
    return [t.nn.functional.grid_sample(x, grid, *mode) for mode in modes]


def round_trips(t, x):
    nn = t.nn
    values, indices = nn.MaxPool2d(3, 2, return_indices=True)(x)
    return (
        nn.MaxUnpool2d(3, 2)(values, indices, x.shape),
        nn.MaxUnpool1d(2)(*nn.functional.max_pool1d_with_indices(x[0], 2)),
        nn.Fold((7, 6), 2, 2, 1)(nn.Unfold(2, 2, 1)(x)),
        nn.PixelUnshuffle(2)(x[:, :, 1:]),
    )


FILTERS = [("bilinear", False), ("bicubic", False), ("bilinear", True), ("bicubic", True)]
FUNCTIONS = {
    "resizing": (
        lambda t, x: resized(t, x, [*FILTERS, ("lanczos", True), ("nearest-exact", False)]),
        IMAGE,
    ),
    "resizing bytes": (
        lambda t, x: resized(t, x, FILTERS[::3]),
        randint(1, 3, 7, 6, high=256, dtype="uint8"),
    ),
    "sampling": (sampled, IMAGE, randn(2, 2, 3)),
    "round trips": (round_trips, IMAGE),
    "fractional pooling": (
        lambda t, x, u: t.nn.FractionalMaxPool2d(2, (4, 3), None, True, u.sigmoid())(x),
        IMAGE,
        randn(2, 4, 2),
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name):
    assert_matches(*FUNCTIONS[name])


@pytest.mark.parametrize("dynamic", [False, True])
def test_an_infinity_does_not_spread_along_a_dim_that_keeps_its_size(dynamic):
    def case(t, x):
        sizes = [(3, 4), (3, 8), (5, 4)]
        resized = [t.nn.functional.interpolate(x, size, mode="bilinear") for size in sizes]
        smoothed = t.nn.functional.interpolate(x, (3, 4), mode="bilinear", antialias=True)
        return [y.nan_to_num(nan=9.0, posinf=9.0) for y in (*resized, smoothed)]

    image = randn(1, 1, 3, 4)
    image[..., 1, 2] = np.inf
    assert_matches(case, image, dynamic=dynamic)


def test_a_slice_of_dynamic_sizes_is_returned_with_the_right_strides():
    assert_matches(lambda t, x: t.nn.functional.pad(x + 1, (0, -1)), IMAGE, dynamic=True)


def test_output_size_picks_the_output_padding():
    layer, x = pi.nn.ConvTranspose2d(4, 2, 3, 2), pi.zeros(1, 4, 3, 3)
    assert layer(x, output_size=(8, 7)).shape == (1, 2, 8, 7)
    with pytest.raises(ValueError, match="from 7 to 8"):
        layer(x, output_size=(9, 7))


def test_a_lazy_convolution_takes_its_channels_from_its_input():
    layer = pi.nn.LazyConvTranspose2d(6, 3, groups=2)
    assert layer(pi.zeros(4, 5, 5)).shape == (6, 7, 7)
    assert (type(layer), layer.weight.shape) == (pi.nn.ConvTranspose2d, (4, 3, 3, 3))


REFUSALS = {
    "has 4 channels": lambda t, x: t.nn.Conv2d(3, 2, 1)(x),
    "kernel spans": lambda t, x: t.nn.Conv2d(4, 2, 7)(x),
    "stride must be at least 1": lambda t, x: t.nn.Conv2d(4, 2, 1, stride=0)(x),
    "same dtype": lambda t, x: t.nn.Conv2d(4, 2, 1)(x.double()),
    "groups=3": lambda t, x: t.nn.Conv2d(4, 2, 1, groups=3),
    "strided": lambda t, x: t.nn.Conv2d(4, 2, 1, 2, "same"),
    "less than stride": lambda t, x: t.nn.ConvTranspose2d(4, 2, 1, output_padding=1)(x),
    "half of kernel": lambda t, x: t.nn.MaxPool2d(2, padding=2)(x),
    "2D, or 3D with a batch": lambda t, x: t.nn.AvgPool1d(2)(x),
    "to reflect": lambda t, x: t.nn.ReflectionPad2d(6)(x),
    "more than once": lambda t, x: t.nn.CircularPad2d(7)(x),
    "needs a 3D input": lambda t, x: t.nn.Upsample(3, mode="linear")(x),
    "exactly one": lambda t, x: t.nn.Upsample(3, 2)(x),
    "do not divide": lambda t, x: t.nn.PixelShuffle(3)(x),
    "blocks": lambda t, x: t.nn.Fold(4, 1)(x[0]),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals(cause):
    assert_refused(REFUSALS[cause], IMAGE, match=cause)
