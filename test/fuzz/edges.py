"""A step whose ranges and constants lie within one or two of where some type or rule gives out."""

import numpy as np

from fuzz.arithmetic import Arithmetic

_EDGES = [2**24] * 6 + [0] * 3 + [2**31] * 2 + [2**23, 2**25, 2**32, 2**15, 2**16, 2**8]
_WORDS = ["int32"] * 4 + ["float32"] * 2 + ["uint32"]
_COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
_EXTREMES = ["minimum", "maximum"] * 3
_MAGIC = [2**23, 2**23 + 1, 3 * 2**22, 3 * 2**22 + 1, 2**24]
"""Adding and subtracting one of these rounds a small enough float."""


class Edges(Arithmetic):
    def _near(self, number):
        return number + self.pick([-2, -1, -1, 0, 0, 0, 1, 1, 2])

    def _reaching(self, edge):
        """A tile whose range ends next to the edge, and roughly the two ends."""
        factor = self.pick([1] * 6 + [2, 3, 4097, -1])
        addend = self.pick([0, 0, 1, -1, 7, edge // 2])
        end = (self._near(edge) - addend) // factor
        span = self.pick([1, 5, 40, 4000, 2**24]) * (1 if edge * factor > 0 else -1)
        bounds = sorted([end, end - span])
        dtype = self.pick([*_WORDS[:5], "uint32" if bounds[0] >= 0 else "int32"])
        tile = self.loaded(self.values(dtype, (self.rows, self.lanes), bounds))
        if factor != 1:
            tile = self.apply(tile, "multiply", factor, self.pick(_WORDS))
        if addend and tile.dtype == "int32" and self.chance(0.6):
            tile = self.apply(tile, "add", self.constants([addend % 2**31] * self.lanes, "int32"))
        elif addend:
            tile = self.apply(tile, "add", addend, self.pick(_WORDS))
        return tile, [bound * factor + addend for bound in bounds]

    def _probe(self, tile, numbers, other):
        dtype = self.pick(_WORDS)
        match self.random.randrange(10):
            case 0 | 1:
                dtypes = [*_WORDS, "uint32", "uint32", "int16", "uint16", "int8", "uint8"]
                return self.cast(tile, self.pick(dtypes))
            case 2 | 3 | 4 | 5:
                operator = self.pick([*_COMPARISONS, *_EXTREMES, "subtract"])
                return self.apply(tile, operator, self._near(self.pick(numbers)), dtype)
            case 6:
                operator = self.pick([*_COMPARISONS, *_EXTREMES, "subtract", "add"])
                return self.apply(tile, operator, other, dtype)
            case 7:
                scale, magic = self.pick([0.5, 0.25, 0.125, 1 / 3]), self.pick(_MAGIC)
                scaled = self.apply(tile, "multiply", scale, "float32")
                return self.apply(self.apply(scaled, "add", magic), "subtract", magic, dtype)
            case 8:
                return self.apply(tile, "multiply", self.pick([-1, 0, 2]), "float32")
            case _:
                return self.apply(tile, self.pick(["add", "subtract"]), self._near(0), dtype)

    def edge_chain(self):
        edge = self.pick(_EDGES) * self.pick([1, 1, -1])
        first, ends = self._reaching(edge)
        made = [self.apply(first, "bitwise_xor", 0) if first.dtype != "float32" else first]
        for _ in range(self.pick([2, 3, 4])):
            source = self.pick([made[0], made[-1]])
            made.append(self._probe(source, [edge, *ends], self.pick(made)))
        self.tiles += made[1:]

    def thresholds(self):
        """Many probes of one tile that just crosses an edge, with each number next to that edge."""
        edge = self.pick(_EDGES) * self.pick([1, 1, -1])
        outward, span = -1 if edge < 0 else 1, self.pick([3, 40, abs(edge) + 3])
        bounds = sorted([edge - outward * span, edge + outward * self.pick([0, 1, 1, 1, 2, 3])])
        dtype = self.pick(["int32", "int32", "uint32" if bounds[0] >= 0 else "int32"])
        array = self.values(dtype, (self.rows, self.lanes), bounds)
        array[:7, 0] = np.clip(edge + np.arange(-3, 4), array.min(), array.max())[: self.rows]
        tile = self.apply(self.loaded(array), "bitwise_xor", 0)
        for step in (-1, 0, 0, 1):
            operator = self.pick([*_COMPARISONS * 2, "minimum", "maximum", "subtract"])
            self.store(self.apply(tile, operator, edge + step, self.pick(_WORDS)))
        self.tiles.append(self.cast(self.cast(tile, "float32"), self.pick(["int32", "uint32"])))
