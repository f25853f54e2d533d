"""Steps of a random kernel that each add one instruction, or a few, with any operands."""

import numpy as np

from fuzz.writing import BOUNDS, INTEGERS, Writer, size_of

BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor"]
ARITHMETIC = ["add", "subtract", "multiply"] * 5 + ["maximum", "minimum"] * 2
ARITHMETIC += ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
ARITHMETIC += ["logical_and", "logical_or", "logical_xor"]
IMMEDIATES = [0, 1, -1, 2, 3, 7, -5, 100, 256, 4097, 65536, 2**24 - 1, 2**24 + 1, 2**31, -(2**31)]
IMMEDIATES += [0.5, -0.25, 1 / 3, 1 / 97, 2.5, -0.0, 0.0, 1e-30, 1e-41, 1e30]


class Instructions(Writer):
    def dtype(self):
        return self.pick(self.style.dtypes)

    def immediate(self):
        if self.chance(0.06):
            return self.pick(["{top}", "{i} + 1", "(0.0, -0.0)[{i} % 2]"])
        return self.pick(IMMEDIATES[:9] if self.chance(0.6) else IMMEDIATES)

    def per_row(self):
        return self.operand(1, ["float32"])[0] if self.chance(0.2) else self.immediate()

    def load(self):
        dtype, lanes = self.dtype(), self.lanes
        rows = self.input(dtype, (self.rows, lanes)) + "[{top} : {top} + {n}]"
        self.emit("dma_copy", self.destination(lanes, dtype), rows)

    def shared(self):
        """A tile that is made once for all iterations: constants, or a computed preamble."""
        dtype, lanes = self.dtype(), self.some_lanes()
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
        dst = self.destination(lanes, dtype if self.chance(0.7) else self.dtype())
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
        dst = self.destination(lanes, dtype if self.chance(0.6) else self.dtype())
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
        dst = self.destination(lanes, dtype or self.dtype())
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
        operator = self.pick(["add", "maximum", "minimum"] + BITWISE * (tile.dtype in INTEGERS))
        kept = self.pick([n for n in (1, 1, 2, 4) if tile.width % n == 0])
        data = self.view(tile, [(tile.width // kept, kept), (1, tile.width // kept)])
        dtype = tile.dtype if operator in BITWISE else self.dtype()
        negate = operator not in BITWISE and self.chance(0.2)
        self.emit("tensor_reduce", self.destination(kept, dtype), f"nl.{operator}", data, 2, negate)

    def activation(self):
        lanes = self.some_lanes()
        data, function = self.operand(lanes)[0], self.pick(["copy", "relu", "abs", "square"])
        self.emit("activation", self.destination(lanes, self.dtype()), f"nl.{function}", data)

    def fill(self):
        lanes = self.some_lanes()
        dst = self.destination(lanes, self.dtype())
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
        dtype, rows = self.dtype(), self.pick([1, 2, 16, 64, 1024])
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
