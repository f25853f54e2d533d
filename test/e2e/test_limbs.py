"""Kernels in limbs keep their results, and become the native instructions that they stand for."""

from collections import Counter
from functools import partial

import pytest
from support.frontend import nisa, nl
from support.kernels.limbs import (
    add,
    add_limbs,
    apply,
    by_halved_products,
    by_rows,
    case,
    down,
    fold,
    join,
    low,
    multiply,
    rotate,
    rotate_halves,
    split,
    subtract,
    xor,
)
from support.regions import Offloaded

from gpsimd_compiler.dialects import irregular

FACTOR = 0xD2511F53


def raised(kernel):
    """How often each op is in the maps. The results are compared too."""
    result = Offloaded(kernel, last="select-regions").check()
    assert result.calls, "without a call, the original was compared with itself"
    ops = (op for region in irregular.maps(result.module) for op in region.block.ops)
    return Counter(op.name.split(".")[1] for op in ops if op.operands and op.results)


SUMS = {
    "halves": add,
    "bytes": partial(add, bits=8),
    "uneven limbs": partial(add, bits=11),
    "compared carries": partial(add, bits=8, compare=True),
}


@pytest.mark.parametrize("name", SUMS)
def test_sums(name):
    both = case(lambda x, y: [SUMS[name](x, y), SUMS[name](y, 0x9E3779B9)], 2)
    assert raised(both) == {"addi": 2}


def test_difference():
    assert raised(case(lambda x, y: [subtract(x, y)], 2, lanes=3)) == {"subi": 1}


PRODUCTS = {
    "columns": multiply,
    "rows": partial(multiply, method=by_rows),
    "halved products": partial(multiply, method=by_halved_products),
    "columns of 11 bits": partial(multiply, bits=11),
    "rows of 12 bits": partial(multiply, bits=12, method=by_rows),
    "columns of 6 bits": partial(multiply, bits=6),
}


@pytest.mark.parametrize("name", PRODUCTS)
@pytest.mark.parametrize("factor", [FACTOR, None])
def test_products(name, factor):
    kernel = case(lambda x, y: PRODUCTS[name](x, factor or y), 2)
    assert raised(kernel) == {"muli": 1, "mulhi": 1}


def test_product_of_halves_in_native_integers():
    kernel = case(lambda x, y: multiply(x, y, bits=16, method=by_rows), 2)
    assert raised(kernel) == {"muli": 1, "mulhi": 1}


@pytest.mark.parametrize("factor", [0x01000193, 0xCC9E2D00, 0x00010001, 0xFFFFFFFE, 69069])
def test_factors_with_trivial_limbs(factor):
    assert raised(case(lambda x: multiply(x, factor), 1)) == {"muli": 1, "mulhi": 1}


NEAR_MISSES = {
    "dropped carry": lambda x: multiply(x, FACTOR, drop=2),
    "wrong partial product": lambda x: multiply(x, FACTOR, wrong=(1, 2)),
    "products past 2**24": lambda x: multiply(x, FACTOR, bits=13),
    "dropped carry of a sum": lambda x: [add(x, FACTOR, drop=1)],
    "sums past 2**24": lambda x: [add(x, FACTOR, bits=25)],
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses_keep_their_limbs(name):
    found = raised(case(NEAR_MISSES[name], 1))
    assert "mulhi" not in found
    assert found["ori"] and found["shrui"]


def test_a_limb_that_is_also_a_result_keeps_its_value():
    def body(x, y):
        digits = add_limbs(split(x, 8), split(y, 8), 8)
        return [join(digits, 8), digits[2]]

    assert raised(case(body, 2)) == {"addi": 1, "shrui": 1, "andi": 1}


def test_limbs_that_are_cut_from_several_words_at_once():
    def body(words):
        halves = split(words, 16)
        a, b = ([half[:, n : n + 2] for half in halves] for n in (0, 2))
        return [join(add_limbs(a, b, 16), 16)]

    assert raised(case(body, 1, lanes=4)) == {"take": 2, "addi": 1}


def test_limbs_that_lie_side_by_side_in_a_tile():
    def body(x):
        limbs = nl.ndarray((x.shape[0], 4), nl.uint32, nl.sbuf)
        for n in range(4):
            nisa.tensor_scalar(
                limbs[:, n : n + 1], x, nl.right_shift, 8 * n, op1=nl.bitwise_and, operand1=255
            )
        rows = [apply(nl.multiply, limbs, factor) for factor in split(FACTOR, 8)]
        digits, carry = [], []
        for place in range(7):
            terms = [rows[place - i][:, i : i + 1] for i in range(4) if 0 <= place - i < 4]
            total = fold(nl.add, terms + carry)
            digits, carry = [*digits, low(total, 8)], [down(total, 8)]
        return join(digits, 8), join(digits[4:] + carry, 8)

    assert raised(case(body, 1)) == {"muli": 1, "mulhi": 1}


def rotate_in_halves(word, count):
    return join(rotate_halves(split(word, 16), count), 16)


@pytest.mark.parametrize("rotation", [rotate, rotate_in_halves])
def test_threefry_2x32(rotation):
    def body(a, b, key):
        for count in (13, 15, 26, 6):
            a = add(a, b)
            b = xor(rotation(b, count), a)
        return add(a, key), add(add(b, key), 1)

    assert raised(case(body, 3)) == {"addi": 7, "shli": 4, "shrui": 4, "ori": 4, "xori": 4}


def test_threefry_4x32():
    def body(a, b, c, d):
        for first, second in ((10, 26), (11, 21), (13, 27)):
            a, c = add(a, b), add(c, d)
            b, d = xor(rotate(d, second), c), xor(rotate(b, first), a)
        return a, b, c, d

    assert raised(case(body, 4)) == dict.fromkeys(["addi", "shli", "shrui", "ori", "xori"], 6)


def test_murmur3_finaliser():
    def body(h):
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
            h = multiply(xor(h, down(h, shift)), factor)[1]
        return [xor(h, down(h, 16))]

    assert raised(case(body, 1, lanes=4)) == {"muli": 2, "shrui": 3, "xori": 3}


def test_xxhash32_round():
    def body(state, word):
        state = rotate(add(state, multiply(word, 0x85EBCA77)[1]), 13)
        return [multiply(state, 0x9E3779B1)[1]]

    assert raised(case(body, 2)) == {"muli": 2, "addi": 1, "shli": 1, "shrui": 1, "ori": 1}


def test_lcg_whose_state_stays_in_limbs():
    def body(seed):
        state = split(seed, 8)
        for _ in range(3):
            product = by_rows(state, split(1664525, 8), 8)[:4]
            state = add_limbs(product, split(1013904223, 8), 8)
        return [join(state, 8)]

    assert raised(case(body, 1)) == {"muli": 1, "addi": 1}


def test_lcg_of_64_bits():
    def body(lower, upper):
        factor = [6364136223846793005 >> 8 * n & 0xFF for n in range(8)]
        digits = by_rows(split(lower, 8) + split(upper, 8), factor, 8)
        return join(digits[:4], 8), join(digits[4:8], 8)

    assert raised(case(body, 2)) == {"muli": 3, "mulhi": 1, "addi": 2}


def test_threefry_whose_state_stays_in_limbs():
    def body(a, b):
        a, b = split(a, 16), split(b, 16)
        for count in (13, 15, 26, 6):
            a = add_limbs(a, b, 16)
            b = [
                apply(nl.bitwise_xor, x, y) for x, y in zip(rotate_halves(b, count), a, strict=True)
            ]
        return join(a, 16), join(b, 16)

    assert raised(case(body, 2)) == dict.fromkeys(["addi", "shli", "shrui", "ori", "xori"], 4)
