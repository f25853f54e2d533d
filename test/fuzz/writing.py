"""The tensors, views and lines of a random kernel, which has one instruction to a line.

The body of the tile loop is generated once, with `{i}`, `{top}` and `{n}` for the iteration, its
first row and its height, and is then written out for each iteration.
"""

import random
from dataclasses import dataclass

import numpy as np

from gpsimd_compiler.dtypes import DType

INTEGERS = ["int32"] * 8 + ["uint32"] * 2 + ["int16", "uint16", "int8", "uint8"]
DTYPES = INTEGERS + ["float32"] * 3
EDGES = [0, 1, -1, 127, 255, 32767, -32768, 65535, 2**24, -(2**24), 2**31 - 1, -(2**31), 2**32 - 1]
BOUNDS = [(0, 1), (0, 31), (1, 9), (-100, 100), (0, 4095), (5, 70000), (-(2**24) - 2, 2**24 + 2)]
BOUNDS += [(2**24 - 9, 2**24 + 9), (2**31 - 300, 2**31 + 300), (-9, -2), (0, 2**23)]


@dataclass
class Tile:
    name: str
    dtype: str
    width: int
    start: int = 0
    """The partition at which its rows lie."""


def size_of(dtype):
    return DType(dtype).size


class Writer:
    def __init__(self, seed, style):
        self.style, self.random, self.rng = style, random.Random(seed), np.random.default_rng(seed)
        self.inputs, self.frozen, self.ranges = {}, [], {}
        self.preamble, self.body, self.ending, self.results, self.tiles = [], [], [], [], []
        self._names, self._read = 0, set()
        names = ["uint32-wraps", "exact-int-compare"]
        self.assume = [name for name in names if self.chance(0.5)]
        self.places = self.chance(0.08)
        self.assume += ["placed-tiles"] * self.places
        self.is_wide = self.chance(style.wide)
        self.lanes = self.pick([257, 300, 1000, 4099] if self.is_wide else style.lanes)
        self.height = self.pick([1, 3, 8] if self.is_wide else style.heights)
        self.rows = self.height * self.pick(style.tiles)
        self.rows += self.random.randrange(self.height) * self.chance(style.ragged)
        self.reuse, self.oddness = self.pick([0, 0, 0.3, 1]), self.pick(style.oddness)

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, choices):
        return self.random.choice(choices)

    def source(self):
        lines = list(self.preamble)
        for i, top in enumerate(range(0, self.rows, self.height)):
            n = min(self.height, self.rows - top)
            lines += [line.format(i=i, top=top, n=n) for line in self.body]
        lines += [line.format(i=0, top=0, n=self.height) for line in self.ending]
        lines.append(f"return {', '.join(self.results)}")
        return "\n    ".join([f"def kernel({', '.join(self.inputs)}):", *lines]) + "\n"

    def name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"

    def parameter(self, array, frozen=False):
        self.inputs[name := self.name("x")] = array
        self.frozen += [name] * frozen
        return name

    def values(self, dtype, shape, bounds=None):
        """Random values, many of them next to a bound or to an edge of some type."""
        least, most = DType(dtype).limits if DType(dtype).is_integer else (-(2**33), 2**33)
        low, high = np.clip(bounds or (least, most), least, most).tolist()
        edges = self.rng.choice([*EDGES, low, high, low, high], shape) + self.rng.integers(
            -2, 3, shape
        )
        anywhere = self.rng.integers(low, high + 1, shape)
        values = np.where(self.rng.random(shape) < 0.4, edges, anywhere)
        if dtype == "float32" and self.chance(0.5):
            values = values + self.rng.choice([0, 0.5, -0.5, 0.25], shape)
        with np.errstate(over="ignore"):
            values = values.clip(low, high).astype(DType(dtype).numpy)
        if dtype == "float32" and bounds is None:
            special = self.rng.choice(np.float32([np.inf, -np.inf, np.nan, -0.0, 1e-40]), shape)
            values = np.where(self.rng.random(shape) < 0.2, special, values)
        return values

    def input(self, dtype, shape):
        bounds = self.pick(BOUNDS) if self.chance(0.7) else None
        array = self.values(dtype, shape, bounds)
        name = self.parameter(array, frozen=self.chance(0.1))
        if bounds is not None and name not in self.frozen and dtype in DTYPES:
            self.ranges[name] = (array.min().item(), array.max().item())
        return name

    def hbm(self, dtype, width, buffer="shared_hbm"):
        name = self.name("h")
        self.preamble.append(
            f"{name} = nl.ndarray(({self.rows}, {width}), nl.{dtype}, nl.{buffer})"
        )
        return name

    def allocate(self, dtype, width, shared=False):
        starts = [start for start in (32, 64, 96) if self.height <= (64 if start == 64 else 32)]
        start = self.pick(starts) if starts and self.chance(self.oddness / 3) else 0
        shared = shared or self.chance(self.reuse)
        name, rows = (self.name("t"), self.height) if shared else (self.name("t") + "_{i}", "{n}")
        address = ""
        if self.places and self.chance(0.5):
            partition = 32 if self.height <= 32 and not start and self.chance(0.2) else 0
            address = f", address=({partition}, {4 * self.pick([0, 1, 2, 8, 64, 5000, 10000])})"
        line = f"{name} = nl.ndarray(({start} + {rows}, {width}), nl.{dtype}, nl.sbuf{address})"
        (self.preamble if shared else self.body).append(line)
        return Tile(name, dtype, width, start)

    def view(self, tile, pattern=None, offset=0, dtype=None, rows="{n}"):
        dtype = dtype or tile.dtype
        width = tile.width * size_of(tile.dtype) // size_of(dtype)
        free = ", ".join(str(list(pair)) for pair in pattern or [(1, width)])
        start = tile.start * width + offset
        return f"{tile.name}.ap([[{width}, {rows}], {free}], {start}, dtype=nl.{dtype})"

    def part(self, tile, lanes, dtype=None, repeats=True):
        """Some view of so many lanes. Without `repeats`, the tile must have that many."""
        width = tile.width * size_of(tile.dtype) // size_of(dtype or tile.dtype)
        patterns = [[(1, lanes)]]
        if lanes > width or self.chance(self.oddness):
            patterns += [[(-1, lanes)], [(2, lanes)], [(-3, lanes)]] + [[(0, lanes)]] * repeats
            for inner in (n for n in (2, 3, 4) if lanes % n == 0):
                outer = lanes // inner
                patterns.append([(1, outer), (outer, inner)])
                repeating = [[(0, outer), (1, inner)], [(1, outer), (0, inner)]]
                patterns += [*repeating, [(1, outer), (1, inner)]] * repeats
        fitting = [p for p in patterns if sum(abs(step) * (n - 1) for step, n in p) < width]
        pattern = self.pick(fitting)
        below, above = (sum(max(0, s * step) * (n - 1) for step, n in pattern) for s in (-1, 1))
        return self.view(tile, pattern, self.random.randrange(below, width - above), dtype)

    def recent(self, tiles):
        tile = tiles[-1 - min(int(self.random.expovariate(0.6)), len(tiles) - 1)]
        self._read.add(tile.name)
        return tile

    def operand(self, lanes, dtypes=None):
        """A view of one of these types, and its type."""
        dtypes = dtypes or self.style.dtypes
        if self.chance(self.oddness / 3):
            tile, dtype = self.recent(self.tiles), self.pick(dtypes)
            if tile.width * size_of(tile.dtype) % size_of(dtype) == 0:
                return self.part(tile, lanes, dtype), dtype
        if not any(tile.dtype in dtypes for tile in self.tiles):
            self.convert(self.pick(dtypes))
        tile = self.recent([tile for tile in self.tiles if tile.dtype in dtypes])
        return self.part(tile, lanes), tile.dtype

    def destination(self, lanes, dtype):
        """A new tile, which later operands may use, or a part of an old one."""
        old = [tile for tile in self.tiles if tile.dtype == dtype and tile.width >= lanes]
        if old and self.chance(0.25):
            return self.part(self.pick(old[-3:]), lanes, repeats=False)
        is_partial = self.chance(self.oddness / 4)
        self.tiles.append(tile := self.allocate(dtype, lanes + is_partial * self.pick([1, lanes])))
        if is_partial and self.chance(0.7):
            self.emit("memset", self.view(tile), self.pick([0, 3]))
        return self.part(tile, lanes, repeats=False) if is_partial else self.view(tile)

    def some_lanes(self):
        return self.pick([1, 2, 4, self.tiles[-1].width]) if self.chance(0.2) else self.lanes

    def emit(self, instruction, *arguments, **named):
        listed = [*map(str, arguments), *(f"{key}={value}" for key, value in named.items())]
        line = f"nisa.{instruction}({', '.join(listed)})"
        if instruction.startswith(("tensor_", "memset")) and self.chance(self.oddness / 12):
            line = line.replace("{n}]", "({n} + 1) // 2]")
        self.body.append(line)

    def engine(self, *names):
        return {"engine": f"nisa.engine.{self.pick(names)}"} if self.chance(0.15) else {}
