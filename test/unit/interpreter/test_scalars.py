"""Rounding, saturation and the special values of float32."""

import math
import operator
from fractions import Fraction
from random import Random

import pytest
from unit.interpreter.support import (
    BIG,
    INF,
    INT_MAX,
    INT_MIN,
    NAN,
    UINT_MAX,
    Data,
    U,
    f32,
    i32,
    nearest,
    nisa,
    nl,
    once,
    random_floats,
    random_words,
    u32,
)

from gpsimd_compiler.dialects.nki.symbols import ACTIVATIONS

X, Y = random_floats(Random(3), 200), random_floats(Random(4), 200)
TINY = 2.0**-149
NEGATIVE_ZERO = 0x80000000
# Its square is 1 + 2^-11 + 2^-24, and only a fused operation keeps the last term.
NEAR_ONE = 1 + 2.0**-12


@pytest.mark.parametrize(
    ("dtype", "least", "most"),
    [
        ("int8", -128, 127),
        ("uint8", 0, 255),
        ("int16", -32768, 32767),
        ("uint16", 0, 65535),
        ("int32", INT_MIN, INT_MAX),
        ("uint32", 0, UINT_MAX),
    ],
)
def test_floats_round_to_even_and_saturate(dtype, least, most):
    assert once("tensor_copy", dtype, f32(0.5, 1.5, 2.5, 3.5, 2.51)).known == [0, 2, 2, 4, 3]
    for value, expected in [(most + 1, most), (INF, most), (-INF, least), (-2.5, max(least, -2))]:
        assert once("tensor_copy", dtype, f32(value)).known == [expected]
    seen = once("tensor_copy", dtype, f32(NAN, 1, INF))
    assert seen.known == [U, 1, most]
    assert "NaN is converted to an integer" in seen.why


def test_integers_round_to_the_nearest_even_float():
    words = [*random_words(Random(5), 200), BIG + 1, BIG + 3, INT_MAX]
    assert once("tensor_copy", "float32", i32(*words)).known == [nearest(w) for w in words]
    words = [word % 2**32 for word in words]
    assert once("tensor_copy", "float32", u32(*words)).known == [nearest(w) for w in words]


def test_narrow_arithmetic_saturates():
    a, b = Data([100, -100, 3], "int8"), Data([100, -100, 4], "int8")
    assert once("tensor_tensor", "int8", a, b, nl.add).known == [127, -128, 7]
    assert once("tensor_copy", "uint16", i32(65536, -1)).known == [65535, 0]


@pytest.mark.parametrize(
    ("dtype", "digits", "least_exponent"),
    [("bfloat16", 8, -126), ("float16", 11, -14), ("float8_e4m3", 4, -6), ("float8_e5m2", 3, -14)],
)
def test_downcasts_round_to_nearest_even(dtype, digits, least_exponent):
    half = 2.0**-digits
    values = [*random_floats(Random(6), 200, spread=7), 1 + half, 1 + 3 * half]
    expected = [nearest(value, digits, least_exponent) for value in values]
    assert expected[-2:] == [1, 1 + 4 * half]
    assert once("tensor_copy", dtype, f32(*values, -3.4028234e38)).known == [*expected, -INF]


def test_overflow_without_an_infinity_is_undefined():
    assert once("tensor_copy", "float8_e4m3fn", f32(448, 1000)).known == [448, U]


@pytest.mark.parametrize(
    ("op", "exact"),
    [(nl.add, operator.add), (nl.subtract, operator.sub), (nl.multiply, operator.mul)],
)
def test_arithmetic_is_ieee_with_subnormals(op, exact):
    xs, ys = [*X, 3 * TINY, 3 * TINY], [*Y, TINY, 0.5]
    expected = [nearest(exact(Fraction(x), Fraction(y))) for x, y in zip(xs, ys, strict=True)]
    assert once("tensor_tensor", "float32", f32(*xs), f32(*ys), op).known == expected


def test_a_nan_from_arithmetic_stays_defined():
    (result,) = once("tensor_tensor", "float32", f32(INF), f32(INF), nl.subtract).known
    assert math.isnan(result)


def test_reciprocal_is_correctly_rounded():
    assert once("reciprocal", "float32", f32(*X)).known == [nearest(1 / Fraction(x)) for x in X]


def test_two_operators_round_twice_and_keep_float32_between():
    square = f32(NEAR_ONE), nl.multiply, NEAR_ONE
    assert once("tensor_scalar", "float32", *square, False, nl.add, -1.0).known == [2.0**-11]
    assert once("scalar_tensor_tensor", "float32", *square, nl.add, f32(-1)).known == [2.0**-11]
    seen = once("tensor_scalar", "int8", i32(101), nl.multiply, 2.5, False, nl.subtract, 250.25)
    assert seen.known == [2]


@pytest.mark.parametrize(
    ("reverse0", "reverse1", "expected"),
    [(False, False, 6), (True, False, -8), (False, True, -6), (True, True, 8)],
)
def test_each_operator_can_be_reversed(reverse0, reverse1, expected):
    flags = {"reverse0": reverse0, "reverse1": reverse1, "op1": nl.subtract}
    first = f32(10), nl.subtract, 3.0
    assert once("tensor_scalar", "float32", *first, operand1=1.0, **flags).known == [expected]
    seen = once("scalar_tensor_tensor", "float32", *first, operand1=f32(1), **flags)
    assert seen.known == [expected]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("logical_and", [0, 0, 1, 1]),
        ("logical_or", [0, 1, 1, 1]),
        ("logical_xor", [0, 1, 0, 0]),
        ("greater", [0, 1, 0, 1]),
        ("abs_max", [0, 0.5, -5, -2]),
        ("abs_min", [0, 0, 3, -2]),
        ("power", [1, 1, -125, 0.25]),
    ],
)
def test_other_binary_operators(name, expected):
    a, b = f32(0, 0.5, -5, 2), f32(0, 0, 3, -2)
    assert once("tensor_tensor", "bfloat16", a, b, getattr(nl, name)).known == expected


def test_unary_operators_and_comparisons_in_float32():
    def unary(op, *values):
        return once("tensor_scalar", "float32", f32(*values), op, None).known

    assert unary(nl.abs, -3, 2) == [3, 2]
    assert unary(nl.square, -3) == [9]
    assert unary(nl.relu, -3, 2) == [0, 2]
    assert unary(nl.rsqrt, 16) == unary(nl.reciprocal, 4) == [0.25]
    assert once("tensor_scalar", "uint8", i32(BIG + 1, BIG + 2), nl.equal, BIG).known == [1, 0]


def test_extremes_of_nans_and_opposite_zeros():
    a, b = f32(NAN, 1, -0.0, 0.0, -0.0, -0.0), f32(1, NAN, 0.0, -0.0, -0.0, -1)
    seen = once("tensor_tensor", "float32", a, b, nl.maximum)
    assert seen.known == [U, U, U, U, 0, 0]
    assert seen.bits[2:] == [0, 0, NEGATIVE_ZERO, NEGATIVE_ZERO]
    assert once("tensor_tensor", "int32", a, b, nl.minimum).known == [U, U, 0, 0, 0, -1]


@pytest.mark.parametrize(
    ("op1", "operand1", "expected"),
    [(nl.add, 1.0, 1), (nl.add, 0.0, 0), (nl.multiply, 2.0, U), (nl.reciprocal, None, U)],
)
def test_the_sign_of_a_zero_matters_only_if_it_survives(op1, operand1, expected):
    seen = once("tensor_scalar", "float32", f32(-0.0), nl.maximum, 0.0, False, op1, operand1)
    assert seen.known == [expected]


def test_activation_fuses_a_scale_and_bias_from_tiles():
    scale, bias = nearest(1.7), nearest(-0.3)
    seen = once("activation", "float32", nl.copy, f32(*X), f32(bias), f32(scale))
    assert seen.known == [nearest(Fraction(x) * Fraction(scale) + Fraction(bias)) for x in X]


def test_a_fused_result_is_not_rounded_twice():
    # The product is halfway between two float32s, and the bias too small for float64 to see.
    rows = f32([NEAR_ONE], [NEAR_ONE])
    seen = once("activation", "float32", nl.copy, rows, f32([2.0**-90], [-(2.0**-90)]), rows)
    assert seen.known == [[1 + 2.0**-11 + 2.0**-23], [1 + 2.0**-11]]


def test_activation_flushes_subnormal_products():
    data = f32(2.0**-126, 2.0**-125)
    assert once("activation", "float32", nl.copy, data, f32(0), f32(0.5)).known == [0, 2.0**-126]
    assert once("activation", "float32", nl.copy, data, scale=0.5).known == [U, 2.0**-126]


def test_other_scales_and_biases_may_or_may_not_be_fused():
    data, expected = f32(NEAR_ONE, 2), [U, 1 + 2.0**-11]
    assert once("activation", "float32", nl.copy, data, -1.0, NEAR_ONE).known == expected
    arguments = nl.multiply, NEAR_ONE, False, nl.add, -1.0, False, nisa.engine.scalar
    assert once("tensor_scalar", "float32", data, *arguments).known == expected


def test_relu_is_exact():
    seen = once("activation", "float32", nl.relu, f32(*X, TINY, -0.0, NAN))
    assert seen.known == [*(max(x, 0) for x in X), TINY, 0, U]
    assert seen.bits[-2] == 0


# At 0.5, to five places.
FUNCTIONS = {
    "copy": 0.5, "square": 0.25, "relu": 0.5, "prelu": 0.5, "abs": 0.5, "sign": 1, "sqrt": 0.70711,
    "rsqrt": 1.41421, "reciprocal": 2, "exp": 1.64872, "log": -0.69315, "sigmoid": 0.62246,
    "tanh": 0.46212, "softplus": 0.97408, "mish": 0.37525, "erf": 0.52050, "erf_dx": 0.87878,
    "sin": 0.47943, "arctan": 0.46365, "silu": 0.31123, "silu_dx": 0.73996, "gelu": 0.34573,
    "gelu_dx": 0.86750, "gelu_apprx_tanh": 0.34571, "gelu_apprx_sigmoid": 0.35039,
    "gelu_apprx_sigmoid_dx": 0.87922, "cos": 0.87758, "tan": 0.54630, "ceil": 1, "floor": 0,
    "trunc": 0, "negative": -0.5,
}  # fmt: skip


@pytest.mark.parametrize("name", sorted(ACTIVATIONS))
def test_activation_functions(name):
    seen = once("activation", "float32", getattr(nl, name), f32(1), bias=-1.5, scale=2.0)
    assert seen.known == [pytest.approx(FUNCTIONS[name], abs=1e-5)]


@pytest.mark.parametrize(
    ("name", "valid", "invalid"),
    [
        ("sin", 3.14, 3.15),
        ("arctan", -1.57, -1.58),
        ("log", 2.0**64, 2.0**65),
        ("sqrt", 2.0**-116, 2.0**-117),
        ("rsqrt", 2.0**97, 2.0**98),
        ("reciprocal", -(2.0**-42), 2.0**-43),
        ("prelu", 1, -1),
    ],
)
def test_activations_have_valid_ranges(name, valid, invalid):
    seen = once("activation", "float32", getattr(nl, name), f32(valid, invalid))
    assert [value is U for value in seen.known] == [False, True]
