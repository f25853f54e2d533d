"""Small kernels for the passes that remove lookups, scratch and small DMAs.

Each has the shape that such a pass looks for, and between any two of its steps there may be an
intruder: an instruction that reads or changes something that the pass wants to move or drop.
"""

import random

import numpy as np

from fuzz.program import Program
from gpsimd_compiler.dtypes import DType

_HEADER = """\
import nki.isa as nisa
import nki.language as nl


def load(view):
    tile = nl.ndarray(view.shape, view.dtype)
    nisa.dma_copy(tile, view)
    return tile


def cast(view, dtype):
    tile = nl.ndarray(view.shape, dtype)
    nisa.tensor_copy(tile, view)
    return tile


def scalar(view, op, operand):
    tile = nl.ndarray(view.shape, view.dtype)
    nisa.tensor_scalar(tile, view, op, operand)
    return tile


def pair(left, op, right):
    tile = nl.ndarray(left.shape, left.dtype)
    nisa.tensor_tensor(tile, left, right, op)
    return tile


def saved(view):
    out = nl.ndarray(view.shape, view.dtype, nl.shared_hbm)
    nisa.dma_copy(out, view)
    return out


"""
_SLOW_GATHERS = {"timing.indirect_issue_ns": 1e5}
_SLOW_DMAS = {"timing.indirect_issue_ns": 1e6, "timing.direct_issue_ns": 2e4}


class _Kernel:
    def __init__(self, seed):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.pick = self.random.choice
        self.lines, self.inputs, self.frozen, self.ranges = ["outs, pins = [], []"], {}, [], {}
        self.assume, self.machine = ["masked-is-zero"], {}
        self.exposed = []
        """Tiles and tensors for intruders, as (name, rows, columns)."""
        self._intrusion = self.pick([0, 0.03, 0.08, 0.2])
        self._pinning = self.pick([0, 0, 0, 0.08])
        self._placing, self._address = self.chance(0.08), 0

    def chance(self, probability):
        return self.random.random() < probability

    def parameter(self, array, frozen=False):
        self.inputs[name := f"p{len(self.inputs)}"] = array
        self.frozen += [name] * frozen
        return name

    def table(self, rows, width, dtype):
        return self.parameter(self.rng.integers(1, 30, (rows, width)).astype(DType(dtype).numpy))

    def let(self, expression, shape=None):
        """With a `shape`, intruders may touch it."""
        self.lines.append(f"{(name := f't{len(self.lines)}')} = {expression}")
        self.exposed += [(name, *shape)] if shape else []
        return name

    def tile(self, rows, columns, dtype):
        """Tiles that are placed by hand overlap now and then."""
        place = ""
        if self._placing:
            self.assume = ["masked-is-zero", "placed-tiles"]
            self._address += self.pick([0, 4, 256, 256, 256, 256])
            place = f", address=(0, {self._address})"
        return self.let(f"nl.ndarray(({rows}, {columns}), nl.{dtype}{place})")

    def dma(self, dst, src, options=""):
        line = f"nisa.dma_copy({dst}, {src}{options})"
        if self.chance(self._pinning):
            named = f"{line[:-1]}, name='n{len(self.lines)}')"
            waiting = f"pins.append({line}); pins[1:] and pins[-1].depends_on(pins[-2])"
            line = self.pick([named, f"with nl.no_reorder(): {line}", waiting, waiting])
        self.lines.append(line)
        self.intrude()

    def _part(self, name, rows, columns):
        height, width = self.pick([min(rows, 128), 1, min(rows, 3)]), self.pick([1, columns])
        left = self.random.randint(0, columns - width)
        return f"{name}[:{height}, {left}:{left + width}]", (height, width)

    def intrude(self):
        if not self.exposed or not self.chance(self._intrusion):
            return
        name, *extent = self.pick(self.exposed[-4:] if self.chance(0.5) else self.exposed)
        part, shape = self._part(name, *extent)
        if self.chance(0.45):
            self.lines.append(f"outs.append(saved(load({part})))")
            return
        new = self.let(f"nl.ndarray({shape}, {name}.dtype)")
        self.lines.append(f"nisa.memset({new}, {self.pick([0, 1, 2])})")
        write = f"nisa.dma_copy({part}, {new})"
        in_loop = f"nl.fori_loop(0, {self.pick([0, 2])}, lambda _: {write})"
        self.lines.append(in_loop if self.chance(0.12) else write)

    def program(self):
        body = "".join(f"    {line}\n" for line in (*self.lines, "return outs"))
        text = f"{_HEADER}def kernel({', '.join(self.inputs)}):\n{body}"
        promises = tuple(self.frozen), self.ranges, tuple(self.assume)
        return Program(text, self.inputs, *promises, machine=self.machine)


class Traffic(_Kernel):
    """Gathers and scatters in one table, whose indices come from narrow loads."""

    def __init__(self, seed):
        super().__init__(seed)
        pick, self.machine = self.pick, self.pick([_SLOW_GATHERS, _SLOW_DMAS, _SLOW_DMAS])
        self._rows, self._pitch = pick([130, 131, 200, 20000]), pick([1, 1, 1, 2, 3, 7, 16])
        self._dtype = pick(["int32", "int32", "uint32", "int16", "uint8", "float32", "bfloat16"])
        self._width, self._index_type = pick([1, self._pitch]), pick(["int32", "uint32"])
        self._table = self._working_table()
        # With more than eight gathers, a core has several.
        count, tallest = pick([3, 4, 5, 6, 7, 13, 21]), pick([3, 20, 32, 33, 64, 70, 127, 128])
        columns = [self.rng.choice(130, tallest, self.chance(0.05)) for _ in range(count)]
        indices = np.array(columns).T.astype(self._index_type, order="C")
        if self.chance(0.12):
            wrong = np.array(pick([self._rows, -1, 2**30])).astype(self._index_type)
            indices[pick([0, -1]), self.random.randrange(count)] = wrong
        self.exposed.append((source := self.parameter(indices), tallest, count))
        # Without a call, the DMAs would all stay as they are.
        other = self.let(f"load({self.table(2, 2, 'int32')})")
        self.lines.append(f"outs.append(saved(scalar({other}, nl.bitwise_xor, 5)))")
        scattering, ragged, self._index, self._last = pick([0, 0.4]), pick([0, 0.3]), None, None
        for column in self.random.sample(range(count), count):
            if self._index is None or self.chance(0.7):
                self._index = self.tile(tallest, 1, self._index_type)
                self.exposed.append((self._index, tallest, 1))
            self.dma(self._index, f"{source}[:, {column}:{column + 1}]")
            height = self.random.randint(1, tallest) if self.chance(ragged) else tallest
            (self._scatter if self.chance(scattering) else self._gather)(height)

    def _working_table(self):
        """An argument, or scratch that is filled wholly or in part and may be returned."""
        table, shape = self.table(self._rows, self._pitch, self._dtype), (self._rows, self._pitch)
        if self.chance(0.25):
            given, is_returned = table, self.chance(0.5)
            buffer = "shared_hbm" if is_returned else "private_hbm"
            table = self.let(f"nl.ndarray({shape}, nl.{self._dtype}, nl.{buffer})")
            filled = self.pick([self._rows, self._rows, 130, 100])
            self.dma(f"{table}[:{filled}, :]", f"{given}[:{filled}, :]")
            self.lines += [f"outs.append({table})"] * is_returned
        self.exposed += [(table, *shape)] * 3
        return table

    def _place(self, height):
        index, last = f"{self._index}[:{height}, :]", self._last
        if last and last[1] >= height and "int32" in self._dtype and self.chance(0.15):
            index = f"{last[0]}[:{height}, 0:1]"
        offset = self._pitch - self._width if self.chance(0.9) else 0
        pattern = [[self._pitch, height], [1, self._width]]
        return f"{self._table}.ap({pattern}, {offset}, vector_offset={index})"

    def _gather(self, height):
        dtype, options = "float32" if self.chance(0.04) else self._dtype, ""
        whole = self.tile(height, self._width + (margin := self.pick([0, 0, 1])), dtype)
        if self.chance(0.06):
            self.lines.append(f"nisa.memset({whole}, 1)")
            options = ", oob_mode=nisa.oob_mode.skip"
        tile = self.let(f"{whole}[:, {margin}:]", (height, self._width))
        self.dma(tile, self._place(height), options)
        self.lines += [f"outs.append(saved({tile}))"] * self.chance(0.9)
        self._last = (tile, height) if dtype == self._dtype else None

    def _scatter(self, height):
        if self._last and self._last[1] >= height and self.chance(0.25):
            values = f"{self._last[0]}[:{height}, :]"
        else:
            given = self.table(height, self._width, self._dtype)
            values = self.let(f"load({given})", (height, self._width))
        self.dma(self._place(height), values)


class Hashed(_Kernel):
    """Ids in one range for each column pass through scratch, and some fall into a shard."""

    def __init__(self, seed):
        super().__init__(seed)
        pick, self.machine = self.pick, self.pick([{}, _SLOW_GATHERS])
        self._columns, height = pick([2, 3, 4, 6]), pick([2, 5, 33, 128, 128])
        total = height + pick([0, 0, 0, 1, height])
        tiles = [(top, min(height, total - top)) for top in range(0, total, height)]
        sizes = self.rng.choice([2, 3, 5, 7, 8], self._columns)
        # Above 2^24, the kernel's float32 rounds the ids.
        self._starts = sizes.cumsum() - sizes + pick([0, 0, 0, -9, 2**24 - 8])
        self._rows, self._width = pick([1, 2, 4, 9, 14]), pick([1, 2, 4])
        self._dtype = pick(["int32", "float32", "bfloat16"])
        keys = self.table(total, self._columns, "int32")
        least, most = pick([0] * 7 + [-20]), pick([29, 1000, 2**20, 2**23, 2**26])
        self.ranges[keys] = (least, most)
        self.inputs[keys][:] = self.rng.integers(least, most + 1, (total, self._columns))
        self.inputs[keys][:2] = [[least], [most]]
        constants = (np.int32(sizes), np.int32(self._starts), np.float32(1 / sizes))
        constants = [self.parameter(each[None], not self.chance(0.03)) for each in constants]
        scratch = self._scratch(total)
        for top, rows in tiles:
            ids = self._ids(f"{keys}[{top}:{top + rows}, :]", rows, constants)
            self.dma(f"{scratch}[{top}:{top + rows}, :]", ids)
        for _ in range(pick([1, 1, 2])):
            self._layer(scratch, total, tiles)

    def _layer(self, scratch, total, tiles):
        pick, first = self.pick, self.pick([0, 0, 1])
        self._origin = int(pick(self._starts)) + pick([-1, 0, 0, 1])
        self._shard = self.table(self._rows, self._width, self._dtype)
        self.exposed.append((self._shard, self._rows, self._width))
        shape = total, (self._columns - first) * self._width
        self._out = self.let(f"nl.ndarray({shape}, nl.{self._dtype}, nl.shared_hbm)", shape)
        self.lines.append(f"outs.append({self._out})")
        self._form = pick(["clamped"] * 4 + ["skipped", "skipped", "unclamped"])
        if self.chance(0.1) and total <= 128:
            tiles = [(0, total)]
        for top, rows in tiles:
            ids = self.tile(rows, self._columns - first, "int32")
            self.exposed.append((ids, rows, self._columns - first))
            self.dma(ids, f"{scratch}[{top}:{top + rows}, {first}:]")
            self._retrieve(ids, top, rows, self._columns - first)
        # Later work, which a new run-time loop may or may not pass.
        for _ in range(pick([0, 1, 2])):
            part, _ = self._part(*pick([*self.exposed, *[(self._out, *shape)] * 8]))
            self.lines.append(f"outs.append(saved(scalar(load({part}), nl.maximum, 2)))")
            self.intrude()

    def _scratch(self, rows):
        shape, kind = (rows, self._columns), self.pick(["private"] * 4 + ["shared", "argument"])
        if kind == "argument":
            scratch = self.table(*shape, "int32")
        else:
            scratch = self.let(f"nl.ndarray({shape}, nl.int32, nl.{kind}_hbm)")
            self.lines += [f"outs.append({scratch})"] * (kind == "shared")
        self.exposed += [(scratch, *shape)] * 2
        return scratch

    def _step(self, expression, rows):
        name = self.let(expression, (rows, self._columns))
        self.intrude()
        return name

    def _ids(self, keys, rows, constants):
        repeated = (f"load({each}.ap([[0, {rows}], [1, {self._columns}]]))" for each in constants)
        size, start, reciprocal = (self._step(each, rows) for each in repeated)
        rest = self._step(f"load({keys})", rows)
        if self.chance(0.4):
            rest = self._step(f"scalar({rest}, nl.bitwise_and, {self.pick([1, 3, 7])})", rows)
            return self._step(f"pair({rest}, nl.add, {start})", rows)
        estimate = f"pair(cast({rest}, nl.float32), nl.multiply, {reciprocal})"
        quotient = self._step(f"cast({estimate}, nl.int32)", rows)
        rest = self._step(f"pair({rest}, nl.subtract, pair({quotient}, nl.multiply, {size}))", rows)
        for test, op in (
            ("scalar({}, nl.less, 0)", "add"),
            ("pair({}, nl.greater_equal, {})", "subtract"),
        ):
            if self.chance(0.93):
                wrong = f"pair({test.format(rest, size)}, nl.multiply, {size})"
                rest = self._step(f"pair({rest}, nl.{op}, {wrong})", rows)
        return self._step(f"pair({rest}, nl.add, {start})", rows)

    def _retrieve(self, ids, top, rows, columns):
        local = self.let(f"scalar(cast({ids}, nl.float32), nl.subtract, {float(self._origin)})")
        tests = (
            f"scalar({local}, nl.{t})" for t in ("greater_equal, 0.0", f"less, {self._rows}.0")
        )
        owned = self.let("pair({}, nl.multiply, {})".format(*tests))
        if self._form != "skipped":
            last = self._rows - (self._form == "clamped")
            local = f"scalar(scalar({local}, nl.maximum, 0.0), nl.minimum, {last}.0)"
        safe, width = self.let(f"cast({local}, nl.int32)", (rows, columns)), self._width
        for column in range(columns):
            tile, this = self.tile(rows, width, self._dtype), f"[:, {column}:{column + 1}]"
            src = f"{self._shard}.ap([[{width}, {rows}], [1, {width}]], vector_offset={safe}{this})"
            if self._form == "skipped":
                self.lines.append(f"nisa.memset({tile}, 0)")
                self.dma(tile, src, ", oob_mode=nisa.oob_mode.skip")
            else:
                self.dma(tile, src)
                tile = self.let(f"scalar({tile}, nl.multiply, {owned}{this})")
            left = column * width
            self.dma(f"{self._out}[{top}:{top + rows}, {left}:{left + width}]", tile)


def program(seed):
    return (Traffic, Hashed)[seed % 2](seed).program()
