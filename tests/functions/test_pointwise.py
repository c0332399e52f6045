import numpy as np
import pytest

import pi
from tests.oracle import assert_matches, assert_matches_deferred, assert_refused, randn

EDGES = np.float32([0, -0.0, 1, -1, 0.1, 2.5, -3.5, 1e-6, 30, -200, 1e20, np.inf, -np.inf, np.nan])
MODERATE = np.float32([0.01, 0.4, 1, 1.9, 2.1, 3.9, 4.2, 7.7, 8.5, 12, 31])
INTS = np.int64([1, 2, 7, -7, -2, 100, 2**62 + 1])
BYTES = np.uint8([1, 2, 7, 130, 255])
BOOLS = np.array([True, False])


def each(names, space=lambda t: t):
    return lambda t, *xs: [getattr(space(t), name)(*xs) for name in names.split()]


def operators(t, x, y):
    arithmetic = x + y, x - y, x * y, x / y, x // y, x % y, 3 - x, 3 / x, x // 3, x % 3, x**2
    return (*arithmetic, x == y, x < y, x >= 2.5, -x, abs(x))


@pytest.mark.parametrize("x", [EDGES, INTS, BYTES], ids=lambda x: x.dtype.name)
def test_operators(x):
    assert_matches(operators, x[:, None], x)


def test_operators_on_dynamic_sizes():
    assert_matches(lambda t, x, y: (x * y + x.shape[0], x > y), randn(2, 3), randn(3), dynamic=True)


def test_operators_outside_a_trace():
    assert_matches_deferred(lambda t, x: (x * 2 + 1 > 0) & (x != 1), MODERATE)


@pytest.mark.filterwarnings("ignore:This overload of add")
def test_alpha_by_name_and_in_the_old_position():
    assert_matches(lambda t, x: (t.sub(x, 2, alpha=3), t.add(x, 3, x)), MODERATE)


def test_bools_and_bits():
    def case(t, a, n):
        return a + a, a * a, ~a, a ^ True, a + 1, a * 2.5, n & 6, n | 300, n << 3, n >> 1, n > 300

    assert_matches(case, BOOLS, BYTES)


def test_in_place_operators_write_to_aliases():
    def case(t, x):
        row = x[0]
        row += 1
        row *= x[1]
        x.clamp_(max=1).sigmoid_()
        return row

    assert_matches(case, randn(2, 3))


def test_numpy_and_foreign_operands():
    program = pi.export(lambda x: (np.float32(2) * x, MODERATE - x), (MODERATE,))
    doubled, nothing = program.compile("reference")(MODERATE)
    assert np.array_equal(doubled, 2 * MODERATE)
    assert not nothing.any()
    x = pi.ones(2)
    assert (x == "a") is False
    assert {x: 1}[x] == 1
    with pytest.raises(TypeError, match="unsupported operand"):
        x + "a"


def test_unary_functions_at_the_edges():
    names = "sign round trunc frac rsqrt expm1 log1p sinh asinh erfc sinc isinf nan_to_num angle"
    assert_matches(each(names), EDGES, rtol=1e-5, atol=1e-37)


def test_binary_functions_at_the_edges():
    assert_matches(each("hypot minimum fmax atan2 fmod"), EDGES[:, None], EDGES, atol=0)


def test_bits_of_floats():
    def case(t, x):
        return x.nextafter(x[:, None]), *x.frexp()

    assert_matches(case, np.append(EDGES, np.float32([1e-44, 2e-38, 1e-33])), rtol=0, atol=0)


def test_divisors():
    assert_matches(each("gcd lcm"), np.int64([[0], [12], [-18], [89]]), np.int64([0, 8, -27, 55]))


def test_complex_functions():
    names = "abs sgn sqrt exp log log1p sin cos tanh asin acos atan acosh sigmoid conj reciprocal"
    assert_matches(each(names), randn(6, dtype="complex64") * 2)


@pytest.mark.parametrize(
    "names",
    [
        "erfcx ndtr log_ndtr gammaln digamma entr spherical_bessel_j0",
        "i0 i1e bessel_j1 bessel_y0 modified_bessel_k0 scaled_modified_bessel_k1 airy_ai",
    ],
)
def test_special_functions(names):
    assert_matches(each(names, lambda t: t.special), np.append(MODERATE, -MODERATE))


def test_special_functions_of_two_operands():
    names = "zeta gammaincc xlog1py legendre_polynomial_p shifted_chebyshev_polynomial_v"
    assert_matches(each(names, lambda t: t.special), MODERATE[:7, None], MODERATE[:9])


@pytest.mark.parametrize(
    ("case", "x", "match"),
    [
        (lambda t, x: x - x, BOOLS, "bools"),
        (lambda t, x: x + x[:2], INTS, "broadcast"),
        (lambda t, x: x**-1, INTS, "negative"),
        (lambda t, x: x // 0, INTS, "ZeroDivision"),
        (lambda t, x: x & x, MODERATE, "bool or integer"),
        (lambda t, x: x.add_(0.5), INTS, "cast"),
        (lambda t, x: x.masked_fill(x > 0, 300), BYTES, "overflow"),
        (lambda t, x: x.clamp(), INTS, "min"),
        (lambda t, x: t.maximum(x, 0), INTS, "Tensor"),
        (lambda t, x: t.where(x, x, x), INTS, "bool"),
    ],
)
def test_refusals(case, x, match):
    assert_refused(case, x, match=match)
