"""Random reshapes and slices over static and dynamic sizes, many to a program, against NumPy."""

import math
import random

import numpy as np
import pytest

import pi

# Each program runs at all of these. 1 is the size that invites a wrong guess.
SIZES = [{"a": 1, "b": 1}, {"a": 1, "b": 3}, {"a": 4, "b": 1}, {"a": 2, "b": 2}, {"a": 3, "b": 5}]
INPUT = ("a", "b", 12)


def counting(sizes):
    shape = [sizes.get(size, size) for size in INPUT]
    return np.arange(math.prod(shape), dtype=np.float32).reshape(shape)


def check(cases, mode="dynamic", backend="reference"):
    """A case is Python text over `x`, `a` and `b`: first for pi, and then for NumPy."""

    def results(x, which):
        names = {"x": x, "a": x.shape[0], "b": x.shape[1], "np": np, "pi": pi}
        return [eval(case[which], names) for case in cases]

    runs = [*map(counting, SIZES if mode == "dynamic" else SIZES[3:4])]
    spec = pi.TensorSpec(INPUT, pi.float32) if mode == "dynamic" else runs[0]
    # torch-mlir folds ops on small constants by code of their own.
    source = (lambda x: pi.tensor(runs[0])) if mode == "constant" else (lambda x: x)
    compiled = pi.export(lambda x: results(source(x), 0), (spec,)).compile(backend)
    for x in runs:
        for case, got, wanted in zip(cases, compiled(x), results(x, 1), strict=True):
            np.testing.assert_array_equal(got, wanted, f"{case[0]} at {x.shape}", strict=True)


def random_shape(rng, factors):
    """The factors, shuffled or not, dealt out to dims. One dim may be left to work out."""
    factors = rng.sample(factors, len(factors)) if rng.random() < 0.4 else factors
    cuts = sorted(rng.choices(range(len(factors) + 1), k=rng.randrange(5)))
    edges = zip([0, *cuts], [*cuts, None], strict=True)
    sizes = ["*".join(factors[start:end]) or "1" for start, end in edges]
    if rng.random() < 0.4:
        sizes[rng.randrange(len(sizes))] = "-1"
    return ", ".join(sizes)


def random_reshape(rng):
    source, factors = rng.choice(
        [
            ("x", ["a", "b", "2", "3", "2"]),
            ("x.swapaxes(0, 2)", ["3", "4", "b", "a"]),
            ("x[0]", ["b", "2", "2", "3"]),
            ("x[0, 0]", ["2", "3", "2"]),
            ("x[:, :, 0]", ["a", "b"]),
            ("x[:, ::2]", ["a", "((b + 1) // 2)", "4", "3"]),
            ("x[x[:, 0, 0] > 5]", ["(a - 1)", "b", "12"]),
        ]
    )
    shapes = [random_shape(rng, factors) for _ in range(rng.randint(1, 2))]
    if "(a - 1)" in factors:  # This is 0 at times, beside which nothing can be worked out.
        shapes = [shape for shape in shapes if "-1" not in shape] or ["-1, 4"]
    # Arithmetic keeps neighbouring reshapes from merging.
    text = source + "".join(f".reshape({shape}).__add__(1)" for shape in shapes)
    return text, text


def random_slice(rng):
    bounds = ["", "", "0", "1", "3", "-1", "-2", "99", "-99", "a", "b", "-a", "a - b", "b // 2"]
    steps = ["", "", "", "2", "3", "a"]
    slices = [f"{rng.choice(bounds)}:{rng.choice(bounds)}:{rng.choice(steps)}" for _ in range(3)]
    text = f"x[{', '.join(rng.choice([':', one, one]) for one in slices)}]"
    return rng.choice(
        [
            (text, text),
            (f"{text}.flatten(1)", f"(lambda y: y.reshape(len(y), np.prod(y.shape[1:])))({text})"),
            (f"pi.cat([{text}] * 2, 1)", f"np.concatenate([{text}] * 2, 1)"),
            (f"{text}.repeat(2, 1, b)", f"np.tile({text}, (2, 1, b))"),
            (f"{text}.roll((a, -4), (1, 0))", f"np.roll({text}, (a, -4), (1, 0))"),
        ]
    )


@pytest.mark.parametrize("make", [random_reshape, random_slice])
@pytest.mark.parametrize("mode", ["dynamic", "static", "constant"])
def test_random_programs(make, mode):
    rng = random.Random(0)
    check([make(rng) for _ in range(20)], mode)
