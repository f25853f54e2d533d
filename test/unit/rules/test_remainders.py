"""Estimated quotients, their corrections and Horner steps, against real float32 arithmetic."""

import itertools

import numpy as np
import pytest
import z3
from support.rules import after, counterexample, evaluate, map_of, names

from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges
from gpsimd_compiler.passes.raise_remainders import RaiseRemainders
from gpsimd_compiler.passes.rules.quotients import estimated_quotient


def _estimate(p, scale=1.0, bias=0.0):
    return f"""
        %inverse = arith.constant {float(np.float32(scale / p)):.17e} : f32
        %bias = arith.constant {bias} : f32
        %f = arith.sitofp %x : i32 to f32
        %product = arith.mulf %f, %inverse : f32
        %estimate = arith.subf %product, %bias : f32
        %q = irregular.round %estimate
    """


def _rest(p):
    return f"""
        %p = arith.constant {p} : i32
        %qp = arith.muli %q, %p : i32
        %r0 = arith.subi %x, %qp : i32
    """


def _bound_and_truth(p, low, high, x, **flaws):
    body = _estimate(p, **flaws) + "%r = irregular.take %q[0]"
    region = map_of(f"%x: int32[1] in [{low}, {high}]", body)
    quotient = estimated_quotient(region.yielded[0].owner.sources[0].owner, BodyRanges.of(region))
    rest = x - evaluate(region, x)[0].astype(np.int32).astype(np.int64) * p
    return quotient.estimates[0].remainders(p), (rest.min(), rest.max())


@pytest.mark.parametrize("flaws", [{}, {"bias": 0.5}, {"scale": 1.001}, {"scale": 0.99}], ids=str)
def test_error_bound_holds_and_is_tight_for_small_moduli(flaws):
    for p in [*range(1, 34), 127, 255, 256, 1000]:
        x = np.arange(-64 * p, 128 * p)
        (least, most), (low, high) = _bound_and_truth(p, x[0], x[-1], x, **flaws)
        assert least <= low and high <= most
        assert most - least <= high - low + 2 + p // 8


@pytest.mark.parametrize("p", [3, 97, 65_521, 16_000_057, 2**24 - 1])
@pytest.mark.parametrize("high", [2**24 + 2**18, 2**31 - 1])
def test_error_bound_holds_where_the_dividend_is_rounded(p, high):
    halves = np.linspace(0, high // p, 128).astype(np.int64) * p + p // 2
    near_ties = np.clip(halves[:, None] + np.arange(-600, 600), 0, high).ravel()
    x = np.concatenate([near_ties, np.arange(high - 2**18, high + 1)])
    (least, most), (low, top) = _bound_and_truth(p, 0, high, x)
    assert least <= low and top <= most


def test_a_quotient_that_may_saturate_is_no_estimate():
    region = map_of("%x: int32[1]", _estimate(0.5) + "%r = irregular.take %q[0]")
    assert (
        estimated_quotient(region.yielded[0].owner.sources[0].owner, BodyRanges.of(region)) is None
    )


P = 12
STEPS = {
    **{
        f"{relation} {limit}: {fix:+}": f"""
            %limit# = arith.constant {limit} : i32
            %fix# = arith.constant {fix} : i32
            %test# = arith.cmpi {relation}, IN, %limit# : i32
            %fixed# = arith.addi IN, %fix# : i32
            OUT = arith.select %test#, %fixed#, IN : i32"""
        for relation, limit, fix in [
            ("slt", 0, P), ("sle", 0, P), ("slt", -1, P), ("slt", 0, P + 1), ("uge", P, P),
            ("sge", P, -P), ("sgt", P, -P), ("eq", P, -P), ("ne", -1, 0),
        ]
    },
    "minimum": "%up# = arith.addi IN, %p : i32\nOUT = arith.minui IN, %up# : i32",
    "sign mask": """
        %top# = arith.constant 31 : i32
        %sign# = arith.shrsi IN, %top# : i32
        %fix# = arith.andi %sign#, %p : i32
        OUT = arith.addi IN, %fix# : i32""",
    "clamp": """
        %zero# = arith.constant 0 : i32
        %least# = arith.constant -1 : i32
        %above# = arith.maxsi IN, %least# : i32
        %sign# = arith.minsi %above#, %zero# : i32
        %fix# = arith.muli %sign#, %p : i32
        OUT = arith.subi IN, %fix# : i32""",
}  # fmt: skip


@pytest.mark.parametrize("flaws", [{}, {"bias": 0.5}, {"scale": 0.98}], ids=str)
def test_every_pair_of_corrections_on_every_dividend(flaws):
    x, raised = np.arange(-200, 500), 0
    for pair in itertools.product(STEPS, repeat=2):
        body = _estimate(P, **flaws) + _rest(P)
        for n, (name, result) in enumerate(zip(pair, ("%r1", "%r"), strict=True)):
            step = STEPS[name].replace("#", str(n)).replace("IN", f"%r{n}")
            body += step.replace("OUT", result) + "\n"
        before = map_of("%x: int32[1] in [-200, 499]", body)
        later = after(RaiseRemainders(), before)
        np.testing.assert_array_equal(evaluate(later, x), evaluate(before, x), str(pair))
        raised += "irregular.round" not in names(later)
    assert 0 < raised < len(STEPS) ** 2


def test_horner_step_changes_the_dividend_by_a_multiple_of_the_divisor():
    y, quotient, rest, p, k, d = z3.Ints("y quotient rest p k d")
    merged, stepwise = y * k + d, rest * k + d
    assert counterexample(y == quotient * p + rest, merged - stepwise != quotient * k * p) is None


@pytest.mark.parametrize(
    ("scale", "join", "digits", "shift", "merges"),
    [
        (("muli", 10), "addi", 9, 0, True),
        (("shli", 4), "ori", 15, 0, True),
        (("shli", 4), "ori", 16, 0, False),
        (("muli", -10), "addi", 9, 0, False),
        # 999 * 4299266 + 561 is the largest word.
        (("muli", 4_299_266), "addi", 561, 0, True),
        (("muli", 4_299_266), "addi", 562, 0, False),
        (("shli", 4), "ori", 15, 49, True),
        (("shli", 4), "ori", 15, 50, False),
    ],
)
def test_horner_steps_merge_exactly_until_a_sum_may_wrap(scale, join, digits, shift, merges):
    body = f"""
        %p = arith.constant 1000 : i64
        %shift = arith.constant {shift} : i64
        %k = arith.constant {scale[1]} : i32
        %word = arith.extui %x : i32 to i64
        %y = arith.shli %word, %shift : i64
        %first = arith.remui %y, %p : i64
        %rest = arith.trunci %first : i64 to i32
        %scaled = arith.{scale[0]} %rest, %k : i32
        %sum = arith.{join} %d, %scaled : i32
        %next = arith.extui %sum : i32 to i64
        %second = arith.remui %next, %p : i64
        %r = arith.trunci %second : i64 to i32"""
    before = map_of(f"%x: int32[1] in [0, 2047], %d: int32[1] in [0, {digits}]", body)
    later = after(RaiseRemainders(), before)
    x, d = (grid.ravel() for grid in np.mgrid[:2048, : digits + 1])
    np.testing.assert_array_equal(evaluate(later, x, d), evaluate(before, x, d))
    assert names(later).count("arith.remui") == (1 if merges else 2)
