"""Steps that gather from tables and scatter into them."""

from typing import NamedTuple

import numpy as np

from fuzz.arithmetic import Arithmetic
from fuzz.writing import BOUNDS
from gpsimd_compiler.dtypes import DType


class Table(NamedTuple):
    name: str
    dtype: str
    rows: int
    width: int
    most: int | None
    """Its entries are indices up to this, unless a scatter has changed them."""


class Tables(Arithmetic):
    def table(self, may_freeze):
        rows = self.pick([1, 5, 32, 100, 600, 5000, self.rows + 3, 2 * self.rows])
        dtype = self.pick(["int32"] * 5 + ["uint32", self.dtype()])
        width, most = self.pick([1, 1, 1, 2, 3, 8]), None
        if dtype in ("int32", "uint32") and self.chance(0.75):
            most = self.pick([4, 31, 99, 599])
        array = self.values(dtype, (rows, width), (0, most) if most else self.pick(BOUNDS))
        name = self.parameter(array, frozen=may_freeze and self.chance(0.4))
        if name not in self.frozen and DType(dtype).is_integer and self.chance(0.5):
            self.ranges[name] = (array.min().item(), array.max().item())
        return Table(name, dtype, rows, width, most)

    def _column(self, tile):
        column = self.allocate(tile.dtype if tile.dtype in ("int32", "uint32") else "int32", 1)
        self.emit("tensor_copy", self.view(column), self.part(tile, 1))
        return column

    def _index(self, source, most, table):
        """From a tile whose values go up to `most`. It is now and then out of bounds."""
        is_ready = source.width == 1 and source.dtype in ("int32", "uint32")
        index = source if is_ready else self._column(source)
        if most is not None and most < table.rows and self.chance(0.6):
            return index
        last = table.rows - 1 + self.chance(0.04)
        if self.chance(0.5):
            return self.apply(index, "bitwise_and", 2 ** ((last + 1).bit_length() - 1) - 1)
        if most is None or self.chance(0.3):
            index = self.apply(self.apply(index, "subtract", self.pick([0, 1, 3])), "maximum", 0)
        return self.apply(index, "minimum", last)

    def _rows_at(self, table, index, width):
        offset = self.random.randint(0, table.width - width)
        pattern = f"[[{table.width}, {{n}}], [1, {width}]]"
        return f"{table.name}.ap({pattern}, {offset}, vector_offset={self.view(index)})"

    def _gathered(self, table, index):
        tile, named = self.allocate(table.dtype, self.pick([1, table.width])), {}
        if self.chance(0.08):
            self.emit("memset", self.view(tile), 1)
            named = {"oob_mode": "nisa.oob_mode.skip"}
        self.emit("dma_copy", self.view(tile), self._rows_at(table, index, tile.width), **named)
        return tile

    def _write(self, table, latest):
        """Mostly at distinct indices, since the result is otherwise unspecified."""
        value = self.apply(self._column(latest), "bitwise_and", self.pick([3, 31, 1023]))
        value = value if value.dtype == table.dtype else self.cast(value, table.dtype)
        if table.rows >= self.height and self.chance(0.2):
            self.emit("dma_copy", table.name + "[0 : {n}, 0:1]", self.view(value))
            return
        tiles = -(-self.rows // self.height)
        drawn = [np.resize(self.rng.permutation(table.rows), self.height) for _ in range(tiles)]
        index = self.loaded(np.int32(drawn).reshape(-1, 1)[: self.rows], self.chance(0.5))
        if self.chance(0.4):
            index = self.apply(self.apply(index, "multiply", -1), "add", table.rows - 1)
        self.emit("dma_copy", self._rows_at(table, index, 1), self.view(value))

    def gather_chain(self):
        """Gathers that each give the index of the next, with writes to their tables in between."""
        is_written = self.chance(0.45)
        tables = [self.table(not is_written or n > 0) for n in range(self.pick([1, 2, 2, 3]))]
        if is_written and tables[0].rows < self.height and self.chance(0.9):
            array = self.values("int32", (self.height + self.pick([0, 1, 30]), 1), (0, 31))
            tables[0] = Table(self.parameter(array), "int32", len(array), 1, 31)
        most = self.pick([4, 31, 99, 5000])
        tile = self.loaded(self.values("int32", (self.rows, 1), (0, most)), self.chance(0.6))
        for _ in range(self.pick([1, 2, 2, 3, 4])):
            if is_written and self.chance(0.4):
                self._write(tables[0], tile)
            table = self.pick(tables)
            tile = self._gathered(table, self._index(tile, most, table))
            most = None if is_written and table is tables[0] else table.most
            self.tiles += [tile] * self.chance(0.15)
        if is_written and self.chance(0.5):
            self._write(tables[0], tile)
        self.tiles.append(self.apply(tile, self.pick(["add", "multiply", "maximum"]), 3))

    def table_traffic(self):
        """Many reads and writes of one table, whose indices are the columns of one tensor."""
        is_written, count = self.chance(0.6), self.random.randint(3, 7)
        dtype, width = self.pick(["int32", "int32", self.dtype()]), self.pick([1, 1, 2, 3, 5])
        rows = self.height + self.pick([0, 1, 30, 131, 700])
        array = self.values(dtype, (rows, width), (0, min(rows - 1, 100)))
        table = Table(self.parameter(array), dtype, rows, width, None)
        tiles = -(-self.rows // self.height)
        drawn = [self.rng.permutation(rows)[: self.height] for _ in range(count * tiles)]
        indices = np.int32(drawn).reshape(count, -1).T[: self.rows].copy()
        indices[-1, -1] = self.pick([rows, -1]) if self.chance(0.04) else indices[-1, -1]
        name, used = self.parameter(indices), self.pick([width, width, 1])
        offset, index, tile = self.random.randint(0, width - used), None, None
        for column in self.random.sample(range(count), count):
            if index is None or self.chance(0.9):
                index = index if index and self.chance(0.2) else self.allocate("int32", 1)
                source = f"{name}[{{top}} : {{top}} + {{n}}, {column} : {column + 1}]"
                self.emit("dma_copy", self.view(index), source)
            if tile is None:  # Without a call, the DMAs would all stay as they are.
                self.store(self.apply(index, "bitwise_xor", 5))
            elif tile.dtype == "int32" and self.chance(0.1):
                index = self._column(tile)
            height = self.pick(["{n}"] * 7 + ["({n} + 1) // 2"]) if tile else "{n}"
            place = f"{table.name}.ap([[{width}, {height}], [1, {used}]], {offset}"
            is_direct = self.chance(0.1)
            place += ")" if is_direct else f", vector_offset={self.view(index, rows=height)})"
            if tile and is_written and self.chance(0.4):
                new = self.values(dtype, (self.rows, used), (0, min(rows - 1, 100)))
                value = tile if self.chance(0.2) else self.loaded(new, ranged=False)
                self.emit("dma_copy", place, self.view(value, rows=height))
                continue
            if tile is None or (height == "{n}" and self.chance(0.8)):
                tile = self.allocate(dtype, used)
            self.emit("dma_copy", self.view(tile, rows=height), place)
            if self.chance(0.9):
                self.store(tile)
        self.tiles.append(tile)

    def product_table(self):
        """Words of `row * a + b` in any order, of which one may be wrong."""
        rows, count = self.pick([2, 3, 17, 300, 2000]), self.pick([1, 1, 2])
        factors, addends = self.rng.integers(0, 2**64, (2, count), np.uint64)
        factors >>= np.uint64(self.pick([0, 14, 31, 40]))
        wide = np.arange(rows, dtype=np.uint64)[:, None] * factors + addends * self.chance(0.4)
        columns = self.random.sample(range(2 * count), self.random.randint(1, 2 * count))
        array = np.ascontiguousarray(wide.view(self.pick(["int32", "uint32"]))[:, columns])
        wrong = self.pick([rows - 1, self.random.randrange(rows)])
        if self.chance(0.3):
            array[wrong, 0] ^= 1 << self.pick([0, 0, 16, 30])
        table = Table(self.parameter(array, True), array.dtype.name, rows, len(columns), None)
        indices = self.values("int32", (self.rows, 1), (0, rows - 1 + self.chance(0.05)))
        indices[0] = wrong
        tile = self._gathered(table, self.loaded(indices, self.chance(0.5)))
        self.tiles.append(self.apply(tile, "bitwise_xor", self.pick([1, 2**31 - 1])))
