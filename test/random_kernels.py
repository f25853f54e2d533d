"""Seeded random kernels, as source text with one instruction to a line.

The body of the tile loop is generated once, with `{i}`, `{top}` and `{n}` for the iteration, its
first row and its height, and is then written out for each iteration.
"""

import random
from dataclasses import dataclass

import numpy as np
from frontend_support import nisa, nl
from region_support import Case

from gpsimd_compiler.dtypes import DType

INTEGERS = ["int32"] * 8 + ["uint32"] * 2 + ["int16", "uint16", "int8", "uint8"]
DTYPES = INTEGERS + ["float32"] * 3
BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor"]
ARITHMETIC = ["add", "subtract", "multiply"] * 5 + ["maximum", "minimum"] * 2
ARITHMETIC += ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
ARITHMETIC += ["logical_and", "logical_or", "logical_xor"]
EDGES = [0, 1, -1, 127, 255, 32767, -32768, 65535, 2**24, -(2**24), 2**31 - 1, -(2**31), 2**32 - 1]
IMMEDIATES = [0, 1, -1, 2, 3, 7, -5, 100, 256, 4097, 65536, 2**24 - 1, 2**24 + 1, 2**31, -(2**31)]
IMMEDIATES += [0.5, -0.25, 1 / 3, 1 / 97, 2.5, -0.0, 0.0, 1e-30, 1e-41, 1e30]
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


class RandomKernel:
    def __init__(self, seed):
        self.seed, self.random, self.rng = seed, random.Random(seed), np.random.default_rng(seed)
        self.inputs, self.frozen, self.ranges = {}, [], {}
        self.preamble, self.body, self.ending, self.results, self.tiles = [], [], [], [], []
        self._names, self._read = 0, set()
        names = ["uint32-wraps", "exact-int-compare"]
        self.assume = [name for name in names if self.chance(0.5)]
        self.places = self.chance(0.08)
        self.assume += ["placed-tiles"] * self.places
        self.is_wide = self.chance(0.1)
        self.lanes = self.pick([257, 300, 1000, 4099] if self.is_wide else [1, 2, 3, 4, 8, 13, 64])
        self.height = self.pick([1, 3, 8] if self.is_wide else [1, 2, 5, 16, 32, 33, 64, 128])
        self.rows = self.height * self.pick([1, 1, 2, 2, 3])
        self.rows += self.random.randrange(self.height) * self.chance(0.4)
        self.reuse, self.oddness = self.pick([0, 0, 0.3, 1]), self.pick([0, 0.1, 0.3, 0.6])
        self._generate()

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, choices):
        return self.random.choice(choices)

    def _generate(self):
        steps = {
            self.load: 2, self.binary: 8, self.scalar: 7, self.bitvec: 7, self.fused: 2,
            self.convert: 3, self.predicated: 2, self.reduce: 2, self.activation: 1, self.fill: 1,
            self.gather: 2, self.scatter: 0.4, self.round_trip: 0.7, self.unliftable: 1.2,
            self.shared: 1, self.store: 1, self.concatenate: 1.5,
        }  # fmt: skip
        self.load()
        for step in self.random.choices([*steps], [*steps.values()], k=self.random.randint(2, 16)):
            step()
        unread = [tile for tile in self.tiles[:-1] if tile.name not in self._read]
        others = self.random.choices(self.tiles, k=self.pick([0, 0, 1, 3]))
        for tile in (self.tiles[-1], *(tile for tile in unread if self.chance(0.8)), *others):
            self.store(tile)
        if self.chance(0.08):
            self.loop()

    def source(self):
        lines = list(self.preamble)
        for i, top in enumerate(range(0, self.rows, self.height)):
            n = min(self.height, self.rows - top)
            lines += [line.format(i=i, top=top, n=n) for line in self.body]
        lines += [line.format(i=0, top=0, n=self.height) for line in self.ending]
        lines.append(f"return {', '.join(self.results)}")
        return "\n    ".join([f"def kernel({', '.join(self.inputs)}):", *lines]) + "\n"

    def case(self, source=None):
        namespace = {"nl": nl, "nisa": nisa}
        exec(compile(source or self.source(), f"random{self.seed}.py", "exec"), namespace)
        return Case(namespace["kernel"], self.inputs, self.frozen, self.ranges, self.assume)

    # Tensors and views

    def name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"

    def parameter(self, array, frozen=False):
        self.inputs[name := self.name("x")] = array
        self.frozen += [name] * frozen
        return name

    def values(self, dtype, shape, bounds=None):
        """Random values, many of them next to a bound or to an edge of some type."""
        least, most = DType(dtype).limits if dtype != "float32" else (-(2**33), 2**33)
        low, high = np.clip(bounds or (least, most), least, most).tolist()
        edges = self.rng.choice([*EDGES, low, high, low, high], shape) + self.rng.integers(
            -2, 3, shape
        )
        anywhere = self.rng.integers(low, high + 1, shape)
        values = np.where(self.rng.random(shape) < 0.4, edges, anywhere)
        if dtype == "float32" and self.chance(0.5):
            values = values + self.rng.choice([0, 0.5, -0.5, 0.25], shape)
        values = values.clip(low, high).astype(dtype)
        if dtype == "float32" and bounds is None:
            special = self.rng.choice(np.float32([np.inf, -np.inf, np.nan, -0.0, 1e-40]), shape)
            values = np.where(self.rng.random(shape) < 0.2, special, values)
        return values

    def input(self, dtype, shape):
        bounds = self.pick(BOUNDS) if self.chance(0.7) else None
        array = self.values(dtype, shape, bounds)
        name = self.parameter(array, frozen=self.chance(0.1))
        if bounds is not None and name not in self.frozen:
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

    def operand(self, lanes, dtypes=DTYPES):
        """A view of one of these types, and its type."""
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

    def immediate(self):
        if self.chance(0.06):
            return self.pick(["{top}", "{i} + 1", "(0.0, -0.0)[{i} % 2]"])
        return self.pick(IMMEDIATES[:9] if self.chance(0.6) else IMMEDIATES)

    def per_row(self):
        return self.operand(1, ["float32"])[0] if self.chance(0.2) else self.immediate()

    # Steps

    def load(self):
        dtype, lanes = self.pick(DTYPES), self.lanes
        rows = self.input(dtype, (self.rows, lanes)) + "[{top} : {top} + {n}]"
        self.emit("dma_copy", self.destination(lanes, dtype), rows)

    def shared(self):
        """A tile that is made once for all iterations: constants, or a computed preamble."""
        dtype, lanes = self.pick(DTYPES), self.some_lanes()
        if self.chance(0.6):
            row = self.parameter(self.values(dtype, (1, lanes), self.pick(BOUNDS)), frozen=True)
            source = f"{row}.ap([[0, {self.height}], [1, {lanes}]])"
        else:
            source = self.input(dtype, (self.height, lanes))
        self.tiles.append(tile := self.allocate(dtype, lanes, shared=True))
        whole = self.view(tile, rows=self.height)
        self.preamble.append(f"nisa.dma_copy({whole}, {source})")
        if self.chance(0.3):
            self.preamble.append(f"nisa.tensor_scalar({whole}, {whole}, nl.add, 1)")

    def store(self, tile=None):
        tile = tile or self.recent(self.tiles)
        self.results.append(result := self.hbm(tile.dtype, tile.width))
        self.emit("dma_copy", result + "[{top} : {top} + {n}]", self.view(tile))

    def round_trip(self):
        tile = self.recent(self.tiles)
        if self.chance(0.5):
            spill = self.hbm(tile.dtype, tile.width, "private_hbm")
        else:
            spill = self.input(tile.dtype, (self.rows, tile.width))
        self.emit("dma_copy", spill + "[{top} : {top} + {n}]", self.view(tile))
        rows = self.pick(["[{top} : {top} + {n}]", "[0 : {n}]"])
        self.emit("dma_copy", self.destination(tile.width, tile.dtype), spill + rows)

    def binary(self):
        lanes = self.some_lanes()
        (left, dtype), (right, _) = self.operand(lanes), self.operand(lanes)
        dst = self.destination(lanes, dtype if self.chance(0.7) else self.pick(DTYPES))
        operator = f"nl.{self.pick(ARITHMETIC)}"
        self.emit("tensor_tensor", dst, left, right, operator, **self.engine("vector", "gpsimd"))

    def scalar(self):
        lanes, named = self.some_lanes(), self.engine("vector", "scalar", "gpsimd")
        data, dtype = self.operand(lanes)
        for number in range(self.pick([1, 1, 2])):
            if self.chance(0.1):
                named[f"op{number}"] = f"nl.{self.pick(['abs', 'square', 'relu'])}"
                continue
            named[f"op{number}"] = f"nl.{self.pick(ARITHMETIC)}"
            named |= {f"operand{number}": self.per_row(), f"reverse{number}": self.chance(0.3)}
        dst = self.destination(lanes, dtype if self.chance(0.6) else self.pick(DTYPES))
        self.emit("tensor_scalar", dst, data, **named)

    def bitvec(self):
        lanes, named = self.some_lanes(), {}
        data, dtype = self.operand(lanes, INTEGERS)
        alike = [other for other in INTEGERS if size_of(other) == size_of(dtype)]
        operators = BITWISE + ["left_shift", "right_shift"] * (size_of(dtype) == 4)
        if self.chance(0.35):
            operator, (other, _) = self.pick(operators), self.operand(lanes, alike)
            if operator.endswith("shift"):
                other = self.masked(lanes, self.pick([31, 31, 7, 63]))
            dst = self.destination(lanes, self.pick(alike))
            self.emit("tensor_tensor", dst, data, other, f"nl.{operator}")
            return
        for number in range(self.pick([1, 1, 2])):
            operator, bits = self.pick([*operators, "bitwise_and", "invert"]), 8 * size_of(dtype)
            named[f"op{number}"] = f"nl.{operator}"
            masks = [(1 << self.random.randint(1, bits)) - 1, self.random.getrandbits(bits), -2]
            if operator.endswith("shift"):
                named[f"operand{number}"] = self.random.randrange(32)
            elif operator != "invert":
                is_tile = self.chance(0.15)
                operand = self.operand(1, alike)[0] if is_tile else self.pick([*masks, "{i}"])
                named[f"operand{number}"] = operand
            named[f"reverse{number}"] = self.chance(0.1)
        self.emit("tensor_scalar", self.destination(lanes, self.pick(alike)), data, **named)

    def masked(self, lanes, mask):
        data, dtype = self.operand(lanes, ["int32", "uint32"])
        self.tiles.append(tile := self.allocate(dtype, lanes))
        self.emit("tensor_scalar", self.view(tile), data, "nl.bitwise_and", mask)
        return self.view(tile)

    def fused(self):
        lanes, scalar = self.some_lanes(), self.per_row()
        (data, dtype), (other, _) = self.operand(lanes), self.operand(lanes)
        op0, op1 = (f"nl.{self.pick(ARITHMETIC)}" for _ in range(2))
        arguments = (data, op0, scalar, op1, other, self.chance(0.3), self.chance(0.3))
        self.emit("scalar_tensor_tensor", self.destination(lanes, dtype), *arguments)

    def convert(self, dtype=None):
        lanes = self.some_lanes()
        source = self.part(self.recent(self.tiles), lanes)
        dst = self.destination(lanes, dtype or self.pick(DTYPES))
        if self.chance(0.2):
            self.emit("dma_copy", dst, source)
        else:
            self.emit("tensor_copy", dst, source, **self.engine("vector", "scalar", "gpsimd"))

    def concatenate(self):
        """A tile whose columns come from several instructions."""
        (first, dtype), lanes = self.operand(self.lanes), self.lanes
        tile = self.allocate(dtype, 2 * lanes)
        step, second = self.pick([(1, lanes), (2, 1)])
        self.emit("tensor_copy", self.view(tile, [(step, lanes)]), first)
        other = self.operand(lanes)[0]
        self.emit("tensor_scalar", self.view(tile, [(step, lanes)], second), other, "nl.add", 1)
        self.tiles.append(tile)

    def predicated(self):
        lanes = self.some_lanes()
        predicate, _ = self.operand(lanes, ["uint8", "uint16", "uint32"])
        source, dtype = self.operand(lanes)
        if self.chance(0.3):
            source = self.pick([0, 7, 100, 2**24 + 1])
        old = [tile for tile in self.tiles if tile.dtype == dtype and tile.width >= lanes]
        if old and self.chance(0.9):
            dst = self.part(self.pick(old), lanes, repeats=False)
        else:
            dst = self.destination(lanes, dtype)
        self.emit("tensor_copy_predicated", dst, source, predicate, self.chance(0.3))

    def reduce(self):
        tile = self.recent(self.tiles)
        operator = self.pick(["add", "maximum", "minimum"] + BITWISE * (tile.dtype != "float32"))
        kept = self.pick([n for n in (1, 1, 2, 4) if tile.width % n == 0])
        data = self.view(tile, [(tile.width // kept, kept), (1, tile.width // kept)])
        dtype = tile.dtype if operator in BITWISE else self.pick(DTYPES)
        negate = operator not in BITWISE and self.chance(0.2)
        self.emit("tensor_reduce", self.destination(kept, dtype), f"nl.{operator}", data, 2, negate)

    def activation(self):
        lanes = self.some_lanes()
        data, function = self.operand(lanes)[0], self.pick(["copy", "relu", "abs", "square"])
        self.emit("activation", self.destination(lanes, self.pick(DTYPES)), f"nl.{function}", data)

    def fill(self):
        lanes = self.some_lanes()
        dst = self.destination(lanes, self.pick(DTYPES))
        if self.chance(0.5):
            self.emit("memset", dst, self.pick([0, 1, 100, "{i}"]))
        else:
            pattern = [[self.pick([0, 1, 3, -1]), lanes]]
            self.emit("iota", dst, pattern, self.pick([0, "{top}"]), self.pick([0, 1, 7]))

    def indexed(self, table, rows, width):
        """Rows of a table at computed indices, which are now and then out of bounds."""
        index = self.masked(1, 2 * rows - 1 if self.chance(0.1) else rows - 1)
        if self.chance(0.3):
            self.emit("tensor_scalar", index, index, "nl.subtract", rows - 1, reverse0=True)
        return f"{table}.ap([[{width}, {{n}}], [1, {width}]], vector_offset={index})"

    def gather(self):
        dtype, rows = self.pick(DTYPES), self.pick([1, 2, 16, 64, 1024])
        width = self.pick([1, 2, min(self.lanes, 8)])
        table = self.values(dtype, (rows, width), self.pick(BOUNDS))
        if dtype in ("int32", "uint32") and self.chance(0.4):
            factors = self.rng.integers(0, 2**50, (1, width)) * np.arange(rows)[:, None]
            table = (factors >> self.rng.choice([0, 32], (1, width))).astype(dtype)
        source = self.indexed(self.parameter(table, frozen=self.chance(0.75)), rows, width)
        named = {"oob_mode": "nisa.oob_mode.skip"} if self.chance(0.15) else {}
        self.emit("dma_copy", self.destination(width, dtype), source, **named)

    def scatter(self):
        tile = self.recent(self.tiles)
        table = self.parameter(self.values(tile.dtype, (64, tile.width), (0, 9)), self.chance(0.3))
        self.emit("dma_copy", self.indexed(table, 64, tile.width), self.view(tile))
        if self.chance(0.6):
            source = self.indexed(table, 64, tile.width)
            self.emit("dma_copy", self.destination(tile.width, tile.dtype), source)

    def unliftable(self):
        lanes, kind = self.some_lanes(), self.random.randrange(4)
        data, dtype = self.operand(lanes)
        if kind == 0:
            self.emit("reciprocal", self.destination(lanes, "float32"), data)
        elif kind == 1:
            dst = self.destination(lanes, dtype)
            self.emit("tensor_tensor_scan", dst, data, data, 0, "nl.maximum", "nl.minimum")
        elif kind == 2:
            self.emit("affine_select", self.destination(lanes, dtype), [[1, lanes]], -1, data, 5)
        elif not self.is_wide:
            name = self.name("p") + "_{i}"
            self.body.append(f"{name} = nl.ndarray(({{n}}, {lanes}), nl.float32, nl.psum)")
            self.emit("tensor_copy", f"{name}[:{{n}}]", data)
            self.emit("tensor_copy", self.destination(lanes, dtype), f"{name}[:{{n}}]")

    def loop(self):
        """A run-time loop that updates a tile, either between the iterations' work or after it."""
        tile, tile_loop, self.body = self.recent(self.tiles), self.body, []
        view, trips = self.view(tile), self.pick([0, 1, 3])
        self.body.append(
            f"nl.fori_loop(0, {trips}, lambda _: nisa.tensor_scalar({view}, {view}, nl.add, 1))"
        )
        self.emit("tensor_scalar", view, view, "nl.maximum", 2)
        self.store(tile)
        if self.chance(0.5):
            self.ending, self.body = self.body, tile_loop
        else:
            self.body = tile_loop + self.body
