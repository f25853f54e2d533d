"""Random loops that read and write the same few arrays, to catch a load that is moved too far."""

import random

from support.operators.small_loops import COUNT, code_for

_BITS = (32, 32, 16, 8)
_MIDDLE = COUNT // 2


class RandomOperator:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._code = code = code_for([(8, COUNT)], [(8, COUNT)], ["source", "target"], f"f{seed}")
        source, target = code.tiles
        self._arrays = [code.array("items", COUNT, bits) for bits in _BITS]
        first, *others = self._arrays
        code.wait(code.copy(first.at(), source.at(code.core), COUNT))
        with code.loop("item", 0, COUNT) as item:
            for number, array in enumerate(others):
                array[item] = first[item] >> 7 * number + 1
        self._variables = [code.variable("kept", first[n]) for n in range(3)]
        for _ in range(4):
            self._loop([code.core], depth=0)
        with code.loop("item", 0, COUNT) as item:
            terms = [*(array[item] for array in others), *(v.get() for v in self._variables)]
            first[item] = sum((term * (2 * n + 3) for n, term in enumerate(terms)), first[item])
        code.wait(code.copy(target.at(code.core), first.at(), COUNT))
        self.operator = code.finish()

    def _loop(self, small, depth):
        """`small` has words below 40."""
        choice, data = self._random.choice, self._variables[0].get() & 31
        begin, end = choice([0, 0, 3, small[-1]]), choice([4, 8, 16, 19, 32, data, small[0] + 9])
        step, unroll = choice([1, 1, 2, 3]), choice([1, 2, 3, 4, 8])
        with self._code.loop("item", begin, end, step, unroll=unroll) as item:
            stride = choice([1, 1, 2, -1, 3])
            self._statements([*small, item], item * stride, [], depth)

    def _place(self, small, along):
        choice = self._random.choice
        array, near = choice(self._arrays), _MIDDLE + choice([-2, -1, 0, 0, 1, 2, 3, 270])
        kind = self._random.random()
        if kind < 0.7:
            return array, along + near
        if kind < 0.85:
            return array, (choice(small) - 50) + along + near
        return array, (choice(self._variables).get() & 15) + (along if kind < 0.93 else 0) + near

    def _word(self, small, along, words, depth=2):
        choice, kind = self._random.choice, self._random.random()
        if depth and kind < 0.55:
            left, right = (self._word(small, along, words, depth - 1) for _ in range(2))
            other = choice([right, right, choice([0, 1, 255, 4096, 99991, 2**31, 2**32 - 5])])
            signed = left.compared(choice(["slt", "sge", "ult", "ule", "eq"]), other)
            return choice([
                left + other, left - other, left ^ other, left * other, left | other, left // 7,
                left >> (right & 31), left.min(other), signed.pick(right, 5), signed.as_word(),
            ])  # fmt: skip
        if kind < 0.85:
            array, index = self._place(small, along)
            return array[index]
        return choice([*small, *words, choice(self._variables).get()])

    def _statements(self, small, along, words, depth):
        for _ in range(self._random.randint(1, 4)):
            kind, word = self._random.random(), self._word(small, along, words)
            if kind < 0.2:
                words = [*words, word, self._random.choice(self._variables).get()]
            elif kind < 0.35:
                variable = self._random.choice(self._variables)
                variable.set(variable.get() + word)
            elif kind < 0.45 and depth < 2:
                with self._code.when((word & 2).differs(0)):
                    self._statements(small, along, words, depth + 1)
            elif kind < 0.5 and depth < 1:
                self._loop(small, depth + 1)
            else:
                array, index = self._place(small, along)
                array[index] = array[index] + word if kind < 0.65 else word
