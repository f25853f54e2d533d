"""A sum in limbs whose operands are not plain words, and whose last carry is kept.

The low word of a sum hides most mistakes about whether an operand wrapped. Its carry shows them.
"""

from fuzz.arithmetic import Arithmetic

_ORDERINGS = ["less", "less_equal", "greater", "greater_equal"]


class Carries(Arithmetic):
    def _between(self, low, high):
        array = self.values("uint32", (self.rows, self.lanes), (low, high))
        array[:2] = [[low], [high]][: self.rows]
        return self.loaded(array)

    def _wrapping(self):
        """A sum or a difference whose range ends next to where it would wrap."""
        beyond, span = self.pick([0, 1, 1, 1, 2, 90]), self.pick([1, 100, 4000, 2**20, 2**28])
        small = self._between(0, span + beyond)
        if self.chance(0.4):
            return self.apply(self._between(span, 3 * span), "subtract", small)
        last = self.pick([2**32, 2**32, 2**32, 2**31]) - 1 - span
        return self.apply(self._between(last - span, last), "add", small)

    def _operand(self, bits):
        width = min(32, bits * self.pick([1, 2]) + self.pick([0, 1]))
        match self.random.randrange(8):
            case 0 | 1 | 2:
                return self._wrapping()
            case 3:
                narrow = self._between(0, 2**width - 1)
                return self.apply(narrow, "bitwise_xor", 2 ** (width - self.pick([0, 1, 1])) - 1)
            case 4:
                hole = 1 << self.pick([0, self.random.randrange(width)])
                return self.apply(self.word(), "bitwise_and", 2**width - 1 - hole)
            case 5:
                return self._between(0, 2**width - 1)
            case _:
                return self.word()

    def _carry_in(self):
        match self.random.randrange(5):
            case 0 | 1:
                return [self._between(0, self.pick([1, 2, 2]))]
            case 2:
                return [self.apply(self._wrapping(), self.pick(_ORDERINGS), self._between(0, 9))]
            case _:
                return []

    def _limb(self, word, start, bits):
        limb = self.apply(word, "right_shift", start) if start else word
        return self.apply(limb, "bitwise_and", 2**bits - 1)

    def carry_chain(self):
        self.assume = ["uint32-wraps", "exact-int-compare", *["placed-tiles"] * self.places]
        bits, compares = self.pick([8, 8, 11, 11, 16]), self.chance(0.4)
        words, carry, digits = [self._operand(bits) for _ in "ab"], self._carry_in(), []
        for start in range(0, 32, bits):
            total, *others = [*(self._limb(word, start, bits) for word in words), *carry]
            for other in others:
                total = self.apply(total, "add", other)
            digits.append(self._limb(total, 0, bits))
            test = self.pick([("greater_equal", 2**bits)] * 2 + [("greater", 2**bits - 1)])
            carry = [self.apply(total, *(test if compares else ("right_shift", bits)))]
        for kept in (digits, (digits + carry)[self.pick([1, 1, 2]) :]):
            joined = kept[0]
            for place, digit in enumerate(kept[1:], 1):
                moved = self.apply(digit, "left_shift", place * bits)
                joined = self.apply(joined, "bitwise_or", moved)
            self.store(joined)
        self.tiles.append(joined)
