"""Word arithmetic as NKI kernels spell it in limbs, in several ways."""

from functools import reduce

import numpy as np

from support.frontend import nisa, nl
from support.regions import Case, scalar, stored

CORNERS = [0, 1, 0xFF, 0xFFFF, 0x10000, 0xFFFF0000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]


def apply(op, left, right):
    """With a tile or a number on the right."""
    if isinstance(right, int):
        is_arithmetic = op in (nl.add, nl.subtract, nl.multiply, nl.greater_equal)
        return scalar(left, op, float(right) if is_arithmetic else right)
    result = nl.ndarray(left.shape, left.dtype, nl.sbuf)
    nisa.tensor_tensor(result, left, right, op)
    return result


def fold(op, words):
    return reduce(lambda a, b: apply(op, a, b), words)


def xor(*words):
    return fold(nl.bitwise_xor, words)


def down(word, bits):
    return word >> bits if isinstance(word, int) else apply(nl.right_shift, word, bits)


def low(word, bits):
    mask = (1 << bits) - 1
    return word & mask if isinstance(word, int) else apply(nl.bitwise_and, word, mask)


def split(word, bits):
    return [low(down(word, start), bits) for start in range(0, 32, bits)]


def join(limbs, bits):
    moved = [apply(nl.left_shift, limb, bits * n) for n, limb in enumerate(limbs) if bits * n < 32]
    return fold(nl.bitwise_or, moved[::-1])


def add_limbs(a, b, bits, compare=False, drop=None):
    digits, carry = [], []
    for place, pair in enumerate(zip(a, b, strict=True)):
        total = fold(nl.add, [*pair, *(carry if place != drop else [])])
        digits.append(low(total, bits))
        carry = [apply(nl.greater_equal, total, 1 << bits) if compare else down(total, bits)]
    return digits


def add(a, b, bits=16, **options):
    return join(add_limbs(split(a, bits), split(b, bits), bits, **options), bits)


def subtract(a, b):
    """With a limb lent in advance, so that nothing is negative."""
    digits, lent = [], 1
    for x, y in zip(split(a, 16), split(b, 16), strict=True):
        total = apply(nl.subtract, fold(nl.add, [x, 0xFFFF, lent]), y)
        digits.append(low(total, 16))
        lent = down(total, 16)
    return join(digits, 16)


def rotate(word, count):
    return apply(nl.bitwise_or, apply(nl.left_shift, word, count), down(word, 32 - count))


def rotate_halves(halves, count):
    """By multiplying, eight bits at most at a time."""
    halves, count = halves[::-1] if count >= 16 else halves, count % 16
    for step in filter(None, (min(count, 8), max(count - 8, 0))):
        wide = [apply(nl.multiply, half, 1 << step) for half in halves]
        halves = [apply(nl.add, low(a, 16), down(b, 16)) for a, b in (wide, wide[::-1])]
    return halves


def by_columns(a, b, bits, drop=None, wrong=None):
    digits, carry = [], []
    for place in range(len(a) + len(b) - 1):
        pairs = [(i, place - i) for i in range(len(a)) if 0 <= place - i < len(b)]
        terms = [apply(nl.multiply, a[i], b[j - ((i, j) == wrong)]) for i, j in pairs]
        total = fold(nl.add, (carry if place != drop else []) + terms)
        digits.append(low(total, bits))
        carry = [down(total, bits)]
    return digits + carry


def by_rows(a, b, bits):
    digits = []
    for j, factor in enumerate(b):
        carry = []
        for i, limb in enumerate(a):
            total = fold(nl.add, [apply(nl.multiply, limb, factor), *digits[i + j :][:1], *carry])
            digits[i + j : i + j + 1], carry = [low(total, bits)], [down(total, bits)]
        digits += carry
    return digits


def by_halved_products(a, b, bits):
    """Each partial product is split at once, and the carries run last."""
    columns = [[] for _ in range(len(a) + len(b) + 1)]
    for i, j in np.ndindex(len(a), len(b)):
        product = apply(nl.multiply, a[i], b[j])
        columns[i + j].append(low(product, bits))
        columns[i + j + 1].append(down(product, bits))
    digits = []
    for place, column in enumerate(columns[:-1]):
        total = fold(nl.add, column)
        digits.append(low(total, bits))
        columns[place + 1].append(down(total, bits))
    return digits


def multiply(a, b, bits=8, method=by_columns, **options):
    """The high and the low word."""
    digits = method(split(a, bits), split(b, bits), bits, **options)
    whole, spare = divmod(32, bits)
    upper = join(digits[whole + 1 :], bits)
    high = [down(digits[whole], spare), apply(nl.left_shift, upper, bits - spare)]
    return fold(nl.bitwise_or, high), join(digits, bits)


def case(body, count, rows=96, lanes=1):
    """Returns `body(*words)` for so many words in each lane, with every pair of corner cases."""
    x = np.random.default_rng(count).integers(0, 2**32, (rows, count, lanes), np.uint32)
    pairs = np.array([(a, b) * count for a in CORNERS for b in CORNERS], np.uint32)
    x[: len(pairs), :, 0] = pairs[:rows, :count]

    def kernel(x):
        tile = nl.load(x)
        words = [tile[:, n * lanes : (n + 1) * lanes] for n in range(count)]
        return tuple(map(stored, body(*words)))

    return Case(kernel, {"x": x.reshape(rows, -1)})
