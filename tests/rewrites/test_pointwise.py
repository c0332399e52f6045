import numpy as np

import pi
from pi._lowering import table
from pi._lowering.rewrites import activations, arithmetic, complex_arithmetic, promotion
from tests.oracle import randn
from tests.rewrites.harness import Example, check, each_of

EDGES = np.float32([0, -0.0, 0.1, -1.5, 3, -120, 1e-7, -1e-7, np.inf, -np.inf, np.nan])
FINITE = EDGES[:8]
INTS = np.int64([2**60 + 1, -(2**60) - 3, 7, -7])
SMALL = np.int64([3, -2, 0, 37])
RELATIVE = {"rtol": 1e-5, "atol": 0}


class WithoutStableHloRemainder(Example):
    """Its fault is a wrong sign, and nothing here runs StableHLO."""

    def run(self):
        super().run()
        program = pi.export(lambda *xs: self.case(pi, *xs), self.args)
        assert "stablehlo.remainder" not in str(program.lower(table.STABLEHLO))


def on(rewrite, case, *args, **tolerances):
    return Example(rewrite, case, args or (EDGES,), tolerances=tolerances)


def activation(name, *options, **named):
    return lambda t, x: getattr(t.nn.functional, name)(x, *options, **named)


def op(name, *options, **named):
    return lambda t, *xs: getattr(t.ops.aten, name)(*xs, *options, **named)


EXAMPLES = [
    on(promotion.operands_of_one_dtype, lambda t, x: x * 0.5, np.uint8([200, 3])),
    on(promotion.operands_of_one_dtype, lambda t, x: x * 1e5, np.float16([0.1])),
    on(promotion.numbers_in_the_dtype, lambda t, x: x == 0.1),
    on(promotion.numbers_in_the_dtype, lambda t, x: x > 0.3, np.float16([0.3, 1])),
    on(arithmetic.integer_negation, lambda t, x: -x, INTS),
    on(arithmetic.reciprocal_of_zero, lambda t, x: x.reciprocal()),
    on(arithmetic.truncation, lambda t, x: 1 / x.trunc()),
    on(arithmetic.rounding_to_tens, op("round", decimals=-3), np.float32([2500, 7e3]), rtol=0),
    on(arithmetic.floor_division, lambda t, x: x // -3, INTS),
    on(arithmetic.floor_division, lambda t, x: x // 0.1, np.float32([1, -1, 3])),
    on(arithmetic.exact_fmod, lambda t, x: x.fmod(3), np.float32([1e20, -1e12, 4])),
    WithoutStableHloRemainder(
        arithmetic.remainder_of_the_divisors_sign, lambda t, x: x % 3, (SMALL,), table.STABLEHLO
    ),
    on(arithmetic.scaled_update, op("addcmul", value=2), randn(2, 3), randn(), randn(seed=1)),
    on(arithmetic.power_of_a_number, lambda t, x: (x**0.5, x**-2)),
    on(arithmetic.integer_power, lambda t, x: (3**x, 2**x), SMALL),
    on(arithmetic.shift_out_of_range, lambda t, x, n: (x << n, x >> n), INTS, SMALL + 62),
    on(arithmetic.extremum_of_nan, op("maximum"), EDGES, EDGES[::-1].copy()),
    on(arithmetic.clamp_of_nan, lambda t, x: x.clamp(-1, 1)),
    on(arithmetic.upper_bounds, op("clamp_max"), FINITE, -FINITE),
    Example(arithmetic.sign_bit, op("signbit"), (FINITE,), table.TOSA),
    Example(arithmetic.copied_sign, op("copysign"), (FINITE + 1, FINITE), table.TOSA),
    on(arithmetic.extremum_of_numbers, op("fmin"), EDGES[:, None], EDGES),
    on(arithmetic.log_odds, op("logit", 0.6)),
    on(arithmetic.sum_in_log_space, op("logaddexp2"), EDGES[:, None], EDGES / 4, **RELATIVE),
    on(arithmetic.remainder_of_a_constant, lambda t, x: x + t.full([4], -5) % 3, SMALL),
    on(arithmetic.quotient_of_constants, lambda t, x: x + t.full([4], 2**60 + 7) // 3, SMALL),
    on(arithmetic.infinities, op("isfinite")),
    on(arithmetic.nan_is_not_itself, lambda t, x: x == x),
    on(arithmetic.replaced_non_numbers, op("nan_to_num"), INTS),
    on(arithmetic.closeness, op("isclose"), EDGES[:, None], EDGES),
    on(arithmetic.interpolation, op("lerp", 1.0), np.float32([1e9]), np.float32([1])),
    on(arithmetic.scaling_by_two, op("ldexp"), np.float32([1e-30]), np.int64([150])),
    on(arithmetic.weighted_logarithm, op("xlogy"), EDGES[:, None], EDGES),
    on(arithmetic.inverse_error_function, op("erfinv"), np.float32([-1, -0.9, 0, 0.3, 0.9999, 2])),
    on(activations.approximate_gelu, activation("gelu", approximate="tanh"), FINITE, **RELATIVE),
    on(
        activations.approximate_gelu_slope,
        op("gelu_backward", approximate="tanh"),
        *(FINITE, FINITE),
        **RELATIVE,
    ),
    on(activations.exponential_unit, activation("selu"), **RELATIVE),
    on(activations.logarithm_of_sigmoid, activation("logsigmoid")),
    on(activations.shrinkage, activation("softshrink", 1)),
    on(activations.threshold_of_nan, activation("threshold", 0.5, 2)),
    on(activations.slopes_by_channel, op("prelu"), randn(2, 3, 3), randn(3)),
    on(activations.gradient_by_formula, op("hardtanh_backward", 0, 3), FINITE + 1, FINITE),
    on(complex_arithmetic.complex_by_parts, lambda t, z: z.exp() + z, randn(3, dtype="complex64")),
    on(complex_arithmetic.polar_by_parts, op("polar"), randn(2, 1), randn(3)),
    on(complex_arithmetic.real_part_of_a_real, op("real"), INTS),
]


@each_of(EXAMPLES)
def test_rewrite(example):
    check(example)
