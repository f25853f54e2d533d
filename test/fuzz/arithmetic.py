"""Steps that spell out whole computations, near the limits of the rules and often with a fault."""

from itertools import pairwise
from unittest import mock

import numpy as np
from support.kernels import limbs as limb_support

from fuzz.instructions import BITWISE, Instructions

_MISTAKES = {
    "add": ["subtract", "bitwise_or", "bitwise_xor"],
    "subtract": ["add"],
    "bitwise_or": ["bitwise_xor", "bitwise_and"],
    "less": ["less_equal"],
    "greater_equal": ["greater"],
    "left_shift": ["right_shift"],
}
_DIVISORS = [2, 3, 7, 10, 97, 255, 256, 4093, 65521, 1000003, 2**23 + 9, 16000057, 2**24 - 3]


class Arithmetic(Instructions):
    _until_fault = -1

    def loaded(self, array, ranged=True):
        """A tile of the rows of a new argument."""
        name, tile = self.parameter(array), self.allocate(array.dtype.name, array.shape[1])
        if ranged:
            self.ranges[name] = (array.min().item(), array.max().item())
        self.emit("dma_copy", self.view(tile), name + "[{top} : {top} + {n}]")
        return tile

    def constants(self, values, dtype):
        """A tile with one of the values in each lane."""
        tile = self.allocate(dtype, len(values), shared=True)
        whole = self.view(tile, rows=self.height)
        if len(set(values)) == 1 and self.chance(0.5):
            self.preamble.append(f"nisa.memset({whole}, {values[0]})")
        else:
            row = self.parameter(np.array([values], dtype), frozen=self.chance(0.97))
            source = f"{row}.ap([[0, {self.height}], [1, {len(values)}]])"
            self.preamble.append(f"nisa.dma_copy({whole}, {source})")
        return tile

    def risk_a_fault(self, among):
        """One of so many of the next operations may get a wrong operator or constant."""
        self._until_fault = self.random.randrange(among) if self.chance(0.4) else -1

    def apply(self, left, operator, right, dtype=None):
        """A new tile. `right` is a tile or a number."""
        is_number = isinstance(right, int | float)
        self._until_fault -= 1
        if self._until_fault == -1:
            if is_number and (operator not in _MISTAKES or self.chance(0.6)):
                right = abs(right + self.pick([-1, 1])) if right % 1 == 0 else right * 1.001
                right = right % 32 if operator.endswith("shift") else right
            elif not (is_number and operator == "add") and left.dtype != "float32":
                operator = self.pick(_MISTAKES.get(operator, [operator]))
        tile = self.allocate(dtype or left.dtype, left.width)
        if is_number:
            right = right % 2**32 if operator in BITWISE else right
            self.emit("tensor_scalar", self.view(tile), self.view(left), f"nl.{operator}", right)
        else:
            self.emit("tensor_tensor", *map(self.view, (tile, left, right)), f"nl.{operator}")
        return tile

    def cast(self, source, dtype):
        tile = self.allocate(dtype, source.width)
        self.emit("tensor_copy", self.view(tile), self.view(source))
        return tile

    def word(self, dtype="uint32", bits=None):
        bits = bits or self.pick([32, 32, 32, 31, 24, 16])
        array = self.values("uint32", (self.rows, self.lanes), (0, 2**bits - 1))
        return self.loaded(array.view(dtype), ranged=bits < 32)

    def bit_fields(self):
        """Cuts a word into fields and joins them again, not always where they were."""
        word, cuts = self.word(self.pick(["int32", "uint32"])), self.random.sample(range(33), 4)
        cuts, moved, joined = sorted(cuts)[self.pick([0, 1]) :], self.pick([0, 0, -3, 5]), None
        self.risk_a_fault(3 * len(cuts))
        for start, stop in pairwise(cuts):
            field = self.apply(word, "right_shift", start)
            field = self.apply(field, "bitwise_and", 2 ** (stop - start) - 1)
            field = self.apply(field, "left_shift", (start + moved) % 32)
            joined = (
                self.apply(joined, self.pick([*BITWISE[1:], "add"]), field) if joined else field
            )
        self.tiles.append(joined)

    def _remainder(self, value, divisor, reciprocal, spelling):
        offset, corrections, is_shifted = spelling
        estimate = self.apply(value, "multiply", reciprocal, "float32" if offset else "int32")
        quotient = self.apply(estimate, "add", offset, "int32") if offset else estimate
        rest = self.apply(value, "subtract", self.apply(quotient, "multiply", divisor))
        for operator in corrections:
            if operator == "subtract":
                is_off = self.apply(rest, "greater_equal", divisor)
            else:
                is_off = self.apply(rest, *(("right_shift", 31) if is_shifted else ("less", 0)))
            rest = self.apply(rest, operator, self.apply(is_off, "multiply", divisor))
        return rest

    def _divisors(self, first=None):
        """Their values by lane, and what stands for them and for their reciprocals."""
        first = first or self.pick([*_DIVISORS, self.random.randrange(2, 2**24), 2**27 + 1])
        values = [first + 2 * lane * self.chance(0.3) for lane in range(self.lanes)]
        error = self.pick([1] * 6 + [1 + 2**-22, 1 - 2**-20, 1 + 2**-12, 1.01])
        if len(set(values)) == 1 and self.chance(0.5):
            is_small = first < 2**16 and self.chance(0.4)
            return values, first if is_small else self.constants(values, "int32"), error / first
        reciprocals = self.constants([error / value for value in values], "float32")
        return values, self.constants(values, "int32"), reciprocals

    def _spelling(self):
        corrections = self.pick([["add"], ["add"], ["add", "subtract"], ["subtract", "add"]])
        corrections = self.pick([corrections] * 8 + [["subtract"], ["add", "add"]])
        return self.pick([0, 0, 0, -0.5, -0.49, 0.5]), corrections, self.chance(0.25)

    def division(self):
        """One remainder, of numbers next to multiples and half multiples of the divisor."""
        values, divisor, reciprocal = self._divisors()
        most = min(
            self.pick([2**31 - 1, 2**30, 2**24, values[0] << self.pick([3, 7, 20])]), 2**31 - 1
        )
        least, shape = self.pick([0, 0, 0, -most]), (self.rows, self.lanes)
        anywhere, values = self.values("int32", shape, (least, most)), np.array(values)
        close = anywhere // values * values + self.rng.integers(0, 2, shape) * (values // 2)
        close += self.rng.integers(-1, 2, shape)
        array = np.where(self.rng.random(shape) < 0.7, close, anywhere).clip(least, most)
        value = self.loaded(array.astype(np.int32))
        self.risk_a_fault(9)
        self.tiles.append(self._remainder(value, divisor, reciprocal, self._spelling()))

    def long_division(self):
        """The remainder of a number of several digits, one digit at a time."""
        values, divisor, reciprocal = self._divisors()
        bits = max(1, min(16, self.pick([30, 31, 31, 32]) - max(values).bit_length()))
        digits, spelling, word = self.pick([2, 2, 3, 4]), self._spelling(), self.word("int32")
        if digits == 4:  # The whole number then has about 64 bits.
            bits = min(bits, (self.pick([66, 68]) - values[0].bit_length()) // digits)
        rest = self.apply(self.word("int32"), "bitwise_and", 2 ** (values[0].bit_length() - 1) - 1)
        self.risk_a_fault(11 * digits)
        for place in reversed(range(digits)):
            if self.chance(0.12):
                others = [value + 2 for value in values]
                divisor = self.constants(others, "int32")
                reciprocal = self.constants([1 / value for value in others], "float32")
            digit = self.apply(word, "right_shift", place * bits % 32)
            digit = self.apply(digit, "bitwise_and", 2**bits - 1)
            value = self.apply(self.apply(rest, "left_shift", bits), "bitwise_or", digit)
            rest = self._remainder(value, divisor, reciprocal, spelling)
        self.tiles.append(rest)

    def widest_division(self):
        """A long division without a fault, of a number that has just over or under 64 bits."""
        digits, length = self.pick([3, 3, 4]), self.pick([64, 65, 65, 66])
        bits = self.pick([18, 19, 20] if digits == 3 else [13, 14, 15])
        leading = length - digits * bits
        first = self.random.randrange(2**leading, 2 ** (31 - bits) - 8)
        _, divisor, reciprocal = self._divisors(first)
        rest, word = self.word("int32", leading), self.word("int32", 32)
        for place in range(digits):
            digit = self.apply(
                self.apply(word, "right_shift", 4 * place), "bitwise_and", 2**bits - 1
            )
            value = self.apply(self.apply(rest, "left_shift", bits), "bitwise_or", digit)
            rest = self._remainder(value, divisor, reciprocal, (0, ["add", "subtract"], False))
        self.tiles.append(rest)

    def limbs(self):
        """Sums, products and rotations of words, in limbs that may be a bit too wide."""
        limbs, a = limb_support, self.word()
        kind = self.pick(
            ["add"] * 3 + ["subtract", "rotate", "xor", "short product"] * 2 + ["product"]
        )
        is_constant = kind == "rotate" or (kind != "subtract" and self.chance(0.4))
        b = self.random.getrandbits(32) if is_constant else self.word()
        self.risk_a_fault(40 if kind == "product" else 14)
        method = self.pick([limbs.by_columns, limbs.by_rows, limbs.by_halved_products])
        with mock.patch.object(limbs, "apply", lambda op, x, y: self.apply(x, op.__name__, y)):
            if kind == "add":
                bits = self.pick([16, 16, 11, 23, 24])
                results = [limbs.add(a, b, bits, compare=self.chance(0.3))]
            elif kind == "subtract":
                results = [limbs.subtract(a, b)]
            elif kind == "rotate":
                results = [limbs.join(limbs.rotate_halves(limbs.split(a, 16), b % 32), 16)]
            elif kind == "xor":
                halves = map(limbs.xor, limbs.split(a, 16), limbs.split(b, 16))
                results = [limbs.join(list(halves), 16)]
            elif kind == "product":
                results = limbs.multiply(a, b, self.pick([11, 11, 12, 8]), method)
            else:
                bits = self.pick([8, 11, 12, 13])
                digits = method(limbs.split(a, bits)[:2], [limbs.low(b, bits)], bits)
                results = [limbs.join(digits[self.pick([0, 0, 1]) :], bits)]
        self.tiles += results

    def rejoined(self):
        """A sum, difference or product that may wrap, cut into two limbs and put together again."""
        dtype, cut = self.pick(["int32", "int32", "uint32"]), self.pick([1, 8, 15, 16, 23, 24])
        widths = [cut, cut, cut + 1, 1, 2, 31, 32]
        a, b = (
            self.apply(self.word(dtype), "bitwise_and", 2 ** self.pick(widths) - 1) for _ in "ab"
        )
        total = self.apply(a, self.pick(["add", "add", "subtract", "multiply"]), b)
        self.risk_a_fault(6)
        low = self.apply(total, "bitwise_and", 2**cut - 1)
        carry = self.pick([("greater_equal", 2**cut), ("greater", 2**cut - 1), ("less", 0)])
        high = self.apply(total, *(carry if self.chance(0.5) else ("right_shift", cut)))
        if self.chance(0.3):
            high = self.apply(high, "add", b)
        high = self.apply(high, "left_shift", cut)
        whole = self.apply(low, "subtract" if self.chance(0.2) else "add", high)
        whole = self.apply(whole, "subtract", a) if self.chance(0.4) else whole
        self.tiles.append(self.apply(whole, "right_shift", self.pick([0, 0, 1, cut, 31])))
