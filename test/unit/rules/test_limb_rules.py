"""The normal form is exact, and so is what `raise-limbs` builds from it."""

import math
import random

import numpy as np
import pytest
import z3
from support.rules import LIT, after, counterexample, difference, evaluate, map_of, names, parse

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.expand_wide_arithmetic import ExpandWideArithmetic
from gpsimd_compiler.passes.raise_limbs import RaiseLimbs
from gpsimd_compiler.passes.rules.polynomials import Atoms, Polynomial, Word

LIT_CASES = {
    region.symbol: region
    for case in (LIT / "passes" / "raise_limbs.mlir").read_text().split("// -----")
    for region in irregular.maps(parse(case))
}


@pytest.mark.parametrize("shift", [1, 8, 11, 16, 32])
def test_each_step_towards_the_normal_form_is_proved(shift):
    a, b = z3.Ints("a b")
    n = 1 << shift
    assert counterexample((a * n + b) / n != a + b / n) is None
    assert counterexample(b >= 0, b < 2, (2 * a + b) / n != a / (n // 2)) is None
    for m in (2, 256, 1 << 32):
        assert counterexample((a + b / m) / n != (a * m + b) / (m * n)) is None


@pytest.mark.parametrize("name", ["sum", "mixed_halves"])
def test_lit_case_is_proved(name):
    assert difference(LIT_CASES[name], after(RaiseLimbs(), LIT_CASES[name])) is None


def _words(seed):
    corners = [0, 1, 0xFF, 0xFFFF, 0x10000, 2**31 - 1, 2**31, 2**32 - 1]
    words = np.random.default_rng(seed).integers(0, 2**32, (2, 400), np.uint64)
    words[:, :64] = np.reshape(np.meshgrid(corners, corners), (2, -1))
    return words


def test_the_raised_product_is_the_product():
    x, y = _words(0)
    region = after(ExpandWideArithmetic(), after(RaiseLimbs(), LIT_CASES["product"]))
    assert sorted(names(region)) == ["arith.muli", "gpsimd.mulhi", "irregular.yield"]
    assert np.array_equal(evaluate(region, x, y), [x * y >> np.uint64(32), x * y % 2**32])


def _value(polynomial):
    """Of a polynomial whose words have their values as sources."""

    def of(atom):
        return atom.source if isinstance(atom, Word) else _value(atom.dividend) >> atom.shift

    return sum(c * math.prod(map(of, monomial)) for monomial, c in polynomial)


def test_random_floors_keep_their_values():
    rng = random.Random(0)
    for _ in range(150):
        atoms, numbers = Atoms(), [rng.getrandbits(32), rng.getrandbits(32)]
        pool = [(atoms.word(number, 32), number) for number in numbers]
        for _ in range(6):
            (p, x), (q, y) = rng.choices(pool, k=2)
            c, shift = rng.choice([1, 1, -1, 2, 83, 256]), rng.choice([0, 1, 8, 16, 32])
            total, exact = (
                (p * q, x * y) if rng.random() < 0.1 else (p + q * Polynomial.of(c), x + c * y)
            )
            pool.append((atoms.floor(total, shift), exact >> shift))
            assert _value(pool[-1][0]) == pool[-1][1]


def _random_body(rng):
    """Limbs and words, mixed at random. Most of it is no correct long arithmetic."""
    lines = []

    def emit(text):
        lines.append(f"%v{len(lines)} = {text}")
        return f"%v{len(lines) - 1}"

    def op(name, a, b):
        b = b if isinstance(b, str) else emit(f"arith.constant {(b + 2**31) % 2**32 - 2**31} : i32")
        return emit(f"arith.{name} {a}, {b} : i32")

    bits = rng.choice([8, 11, 16, 16])
    mask, starts = (1 << bits) - 1, range(0, 32, bits)
    pair = emit("irregular.take %x[0], %y[0]")
    cut = [op("andi", op("shrui", pair, start), mask) for start in starts]
    words = [[emit(f"irregular.take {limb}[{n}]") for limb in cut] for n in (0, 1)]
    for _ in range(rng.randrange(1, 4)):
        a, b, digits, carry = words[-1], rng.choice(words), [], None
        name = rng.choice(["addi", "addi", "subi", "muli", "xori", "xori", "andi", "ori"])
        b = rng.choice([b, b, b[::-1], [b[0]] * len(b), [rng.randrange(mask)] * len(b)])
        for x, y in zip(a, b, strict=True):
            total = op(name, rng.choice([x] * 9 + [op("xori", x, mask)]), y)
            total = op("addi", total, carry) if carry and rng.random() < 0.9 else total
            digits.append(op("andi", total, mask) if name in ("addi", "subi", "muli") else total)
            if name in ("addi", "subi", "muli"):
                carry = op(rng.choice(["shrui", "shrsi"]), total, bits)
            if carry and rng.random() < 0.2:
                relation = rng.choice(["ugt", "uge", "sgt", "sge", "ult", "slt", "sle"])
                limit = emit(f"arith.constant {rng.choice([0, mask, mask + 1])} : i32")
                test = emit(f"arith.cmpi {relation}, {total}, {limit} : i32")
                carry = emit(f"arith.extui {test} : i1 to i32")
        words.append(digits)
    joined = words[-1][0]
    for limb, start in zip(words[-1][1:], starts[1:], strict=True):
        joined = op(rng.choice(["ori", "addi"]), joined, op("shli", limb, start))
    lines.append(
        f"%r = irregular.take {joined}[0], {rng.choice(words[-1])}[0], {carry or joined}[0]"
    )
    return map_of("%x: uint32[1], %y: uint32[1]", "\n".join(lines), "int32[3]")


def test_random_bodies_keep_their_results():
    raised = 0
    for seed in range(40):
        before, words = _random_body(random.Random(seed)), _words(seed)
        later = after(ExpandWideArithmetic(), after(RaiseLimbs(), before))
        assert np.array_equal(evaluate(before, *words), evaluate(later, *words)), seed
        raised += bool(later.raised)
    assert raised >= 6
