"""The fraction method is proved over numbers, and the ops that the pass builds are run."""

import numpy as np
import pytest
import z3
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.rules import after, counterexample, evaluate, map_of, names

from gpsimd_compiler.passes import expand_wide_arithmetic
from gpsimd_compiler.passes.expand_wide_arithmetic import (
    LARGEST_DIVISOR,
    ExpandWideArithmetic,
    fraction_factors,
)

WORD = 2**32


def _wrong_remainder(largest, sign=1):
    """Values for which the method would fail. Reals include all the integers that can occur.

    Modulo 2**64, each factor is -2**64 * weight / p less a shortfall in [0, 1). So the two exact
    products take away -2**64 * (k + r / p) less each word times its shortfall, where r is the
    remainder and k is whole. Their top words each lose less than 1, and k drops out modulo 2**32.
    With a `sign` of -1, positive factors are added instead.
    """
    p, r, exact = z3.Reals("p r exact")
    known, fraction = [p >= 1, p <= largest, r >= 0, r <= p - 1, exact * p == r * WORD], exact
    for half in ("high", "low"):
        word, short, lost = z3.Reals(f"{half} {half}_short {half}_lost")
        known += [word >= 0, word < WORD, short >= 0, short < 1, lost >= 0, lost < 1]
        fraction += sign * (word * short / WORD + lost)
    is_right = z3.And(
        fraction >= 0, fraction < WORD, r * WORD <= fraction * p, fraction * p < (r + 1) * WORD
    )
    return counterexample(*known, z3.Not(is_right), solver=z3.SolverFor("QF_NRA"))


def test_fraction_method_for_all_dividends_and_divisors():
    assert _wrong_remainder(LARGEST_DIVISOR) is None


def test_the_proof_needs_the_subtraction_and_the_limit():
    assert _wrong_remainder(LARGEST_DIVISOR, sign=-1) is not None
    assert _wrong_remainder(LARGEST_DIVISOR + 1) is not None


@settings(derandomize=True, database=None)
@given(st.integers(1, LARGEST_DIVISOR))
@example(1)
@example(LARGEST_DIVISOR)
def test_factors_are_what_the_proof_assumes(p):
    high, low = fraction_factors(p)
    assert 0 <= -WORD % p * 2**64 - high * p < p
    assert 0 <= -1 % p * 2**64 - low * p < p
    assert high // WORD == low % WORD


def _expanded(name, constant):
    """A map that gives both words of `high:low op constant`."""
    body = f"""
        %half = arith.constant 32 : i64
        %c = arith.constant {constant} : i64
        %bottom = arith.extui %low : i32 to i64
        %other = arith.extui %high : i32 to i64
        %top = arith.shli %other, %half : i64
        %x = arith.ori %top, %bottom : i64
        %y = arith.{name} %x, %c : i64
        %upper = arith.shrui %y, %half : i64
        %a = arith.trunci %y : i64 to i32
        %b = arith.trunci %upper : i64 to i32
        %r = irregular.take %a[0], %b[0]"""
    later = after(
        ExpandWideArithmetic(), map_of("%low: int32[1], %high: int32[1]", body, "int32[2]")
    )
    assert "i64" not in str(later) and "arith.remui" not in names(later)
    return later


def _run(region, x):
    low, high = evaluate(region, x % WORD, x // WORD)
    return high * np.uint64(WORD) + low


def _dividends(p=1):
    edges = [0, 1, WORD // 2, WORD - 2, WORD - 1]
    corners = np.array([high * WORD + low for high in edges for low in edges], np.uint64)
    drawn = np.random.default_rng(0).integers(0, 2**64, 4000, np.uint64)
    x = np.concatenate([corners, drawn, drawn >> np.uint64(30), ~(drawn >> np.uint64(40))])
    multiples = x - x % np.uint64(p)
    return np.concatenate([x, multiples, multiples - np.uint64(1), multiples + np.uint64(1)])


@pytest.mark.parametrize("p", [1, 2, 3, 641, 2**16, 16_000_057, 2**30 - 35, 2**30 - 1, 2**30])
def test_built_remainder_next_to_multiples(p):
    x = _dividends(p)
    np.testing.assert_array_equal(_run(_expanded("remui", p), x), x % np.uint64(p))


def test_built_remainder_is_wrong_with_a_factor_rounded_up(monkeypatch):
    def rounded_up(p):
        high, low = fraction_factors(p)
        return high + 1, low

    monkeypatch.setattr(expand_wide_arithmetic, "fraction_factors", rounded_up)
    x = _dividends(p := 16_000_057)
    assert (_run(_expanded("remui", p), x) != x % np.uint64(p)).any()


@pytest.mark.parametrize(
    ("name", "function", "constants"),
    [
        ("addi", np.add, [1, WORD - 1, WORD, 2**64 - 1]),
        ("muli", np.multiply, [3, WORD - 1, WORD + 1, 0x9E3779B97F4A7C15]),
        ("andi", np.bitwise_and, [0x0123456789ABCDEF]),
        ("xori", np.bitwise_xor, [0xFEDCBA9876543210]),
        ("shli", np.left_shift, [0, 1, 31, 32, 33, 63]),
        ("shrui", np.right_shift, [0, 1, 31, 32, 33, 63]),
    ],
)
def test_built_words_carry(name, function, constants):
    x = _dividends()
    for constant in constants:
        found = _run(_expanded(name, constant), x)
        np.testing.assert_array_equal(found, function(x, np.uint64(constant)))
