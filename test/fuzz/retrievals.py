"""A source of small kernels in which an integer chain gives the ids of masked table gathers.

The ids of each column lie in a range of their own, and a table holds some interval of all ids.
"""

from typing import NamedTuple

import numpy as np

from fuzz.options import with_options
from fuzz.sketches import SLOW_GATHERS, Sketch

_SLOW_CHAINS = {"timing.vector_wait_ns": 2e4, "timing.gpsimd_wait_ns": 2e4}
_MACHINES = [{}, SLOW_GATHERS, SLOW_GATHERS | _SLOW_CHAINS, SLOW_GATHERS | _SLOW_CHAINS]
"""Under the last, even so small a chain and gather both pay."""
_MOST_GATHERS = (4, 6, 6, 12)


class _Layer(NamedTuple):
    table: str
    rows: int
    width: int
    dtype: str
    origin: int
    """The id of the table's first row."""
    origin_argument: str | None
    columns: range
    locating: str
    masking: str
    out: str


class Retrieval(Sketch):
    def __init__(self, seed):
        super().__init__(seed, intrusions=(0, 0, 0, 0.02, 0.08))
        pick, self.machine = self.pick, self.pick(_MACHINES)
        count, height = pick([1, 1, 1, 1, 2, 2, 3]), pick([1, 2, 5, 9, 17, 33, 64, 128, 128, 128])
        self._columns = pick([1, 2, 2, 3] + [2, 3, 4, 6] * (count == 1))
        most_tiles = max(1, pick(_MOST_GATHERS) // (count * self._columns))
        self._total = height * min(pick([1, 1, 2, 2, 3, 4]), most_tiles)
        self._total -= pick([0, 0, height - 1, self.random.randrange(height)])
        self._plan_chain()
        layers, tiles = [self._layer() for _ in range(count)], self._tiles(height)
        if self.chance(0.45):
            self._directly(layers, tiles)
        else:
            self._through_hbm(layers, tiles)
        # Later work, which a new run-time loop may or may not pass.
        for _ in range(pick([0, 0, 1, 2])):
            part, _ = self.part(*pick(self.exposed))
            self.lines.append(f"outs.append(saved(scalar(load({part}), nl.maximum, 2)))")
            self.intrude()

    def _tiles(self, height):
        return [(top, min(height, self._total - top)) for top in range(0, self._total, height)]

    def _directly(self, layers, tiles):
        returned = self.chance(0.2) and self._scratch("shared")
        is_interleaved, made = self.chance(0.5), []
        for top, rows in tiles:
            made.append((ids := self._ids(top, rows), top, rows))
            if returned:
                self.dma(f"{returned}[{top}:{top + rows}, :]", ids)
            for layer in layers * is_interleaved:
                self._retrieve(layer, *made[-1])
        for layer in layers * (not is_interleaved):
            self._dense(layers, made[0][0])
            for each in made:
                self._retrieve(layer, *each)

    def _through_hbm(self, layers, tiles):
        scratch = self._scratch(self.pick(["private"] * 5 + ["shared", "shared", "argument"]))
        for top, rows in tiles:
            self.dma(f"{scratch}[{top}:{top + rows}, :]", ids := self._ids(top, rows))
        for layer in layers:
            self._dense(layers, ids)
            for top, rows in self._tiles(128) if self.chance(0.1) else tiles:
                first, count = layer.columns.start, len(layer.columns)
                self.exposed.append((loaded := self.tile(rows, count, "int32"), rows, count))
                self.dma(loaded, f"{scratch}[{top}:{top + rows}, {first}:{first + count}]")
                self._retrieve(layer._replace(columns=range(count)), loaded, top, rows)

    def _scratch(self, kind):
        shape = self._total, self._columns
        if kind == "argument":
            scratch = self.table(*shape, "int32")
        else:
            scratch = self.let(f"nl.ndarray({shape}, nl.int32, nl.{kind}_hbm)")
            self.lines += [f"outs.append({scratch})"] * (kind == "shared")
        self.exposed += [(scratch, *shape)] * 2
        return scratch

    def _dense(self, layers, ids):
        """A matmul of something unrelated, of the ids, or of what a layer has retrieved so far."""
        if not self.chance(0.3):
            return
        other = f"load({self.table(3, 2, 'float32')})"
        source = self.pick([other, ids, f"load({self.pick(layers).out}[:1, :])"])
        data = self.let(f"cast({source}, nl.bfloat16)")
        sums = self.let(f"nl.ndarray(({data}.shape[1],) * 2, nl.float32, nl.psum)")
        self.lines.append(f"nisa.nc_matmul({sums}, {data}, {data})")
        self.lines.append(f"outs.append(saved(cast({sums}, nl.float32)))")

    def _plan_chain(self):
        """The choices that all tiles share."""
        pick, columns = self.pick, self._columns
        self._reduction = pick(["remainder", "remainder", "mask", "mask", "none"])
        self._mixes = [pick([1, 3, 7]) for _ in range(pick([0, 0, 1, 2]))]
        self._corrections = [name for name in ("add", "subtract") if self.chance(0.95)]
        self._sizes = self.rng.choice([2, 3, 5, 7, 8, 61], columns)
        least, most = pick([0] * 7 + [-20]), pick([29, 1000, 2**20, 2**23, 2**26])
        if self._reduction != "remainder":
            self._sizes[:] = pick([2, 4, 8, 32])
        if self._reduction == "none":
            self._mixes, least, most = [], 0, int(self._sizes[0]) - 1
        # Above 2^24, a kernel's float32 rounds the ids.
        self._starts = self._sizes.cumsum() - self._sizes + pick([0] * 4 + [-9, 5000, 2**24 - 8])
        constants = (np.int32(self._sizes), np.int32(self._starts), np.float32(1 / self._sizes))
        self._constants = [self.parameter(each[None], not self.chance(0.03)) for each in constants]
        self._counts_starts = self._reduction != "remainder" and self.chance(0.3)
        self._key_columns, self._token_map = pick([1, columns]), None
        if self.chance(0.25):
            self._token_map = self._drawn((23, self._key_columns), least, most, self.chance(0.6))
            self._keys = self._drawn((self._total, 1), 0, 22 + self.chance(0.2))
        else:
            self._keys = self._drawn((self._total, self._key_columns), least, most)

    def _drawn(self, shape, least, most, frozen=False):
        array = self.rng.integers(least, most + 1, shape, np.int32)
        array[self.rng.permutation(shape[0])[:2]] = [[least], [most]][: shape[0]]
        name = self.parameter(array, frozen)
        if not frozen and self.chance(0.85):
            self.ranges[name] = (least, most)
        return name

    def _ids(self, top, rows):
        def step(expression):
            name = self.let(expression, (rows, self._columns))
            self.intrude()
            return name

        def repeated(constant):
            return step(f"load({constant}.ap([[0, {rows}], [1, {self._columns}]]))")

        (sizes, starts, reciprocals), width = self._constants, self._key_columns
        keys = f"load({self._keys}[{top}:{top + rows}, :])"
        if self._token_map:
            keys = (
                f"load({self._token_map}.ap({[[width, rows], [1, width]]}, vector_offset={keys}))"
            )
        spread = f"cast({keys}.broadcast(1, {self._columns}), nl.int32)"
        rest = step(keys if width == self._columns else spread)
        for shift in self._mixes:
            rest = step(f"pair({rest}, nl.bitwise_xor, scalar({rest}, nl.right_shift, {shift}))")
        if self._reduction == "mask":
            rest = step(f"scalar({rest}, nl.bitwise_and, {self._sizes[0] - 1})")
        elif self._reduction == "remainder":
            size = repeated(sizes)
            estimate = f"pair(cast({rest}, nl.float32), nl.multiply, {repeated(reciprocals)})"
            quotient = step(f"cast({estimate}, nl.int32)")
            rest = step(f"pair({rest}, nl.subtract, pair({quotient}, nl.multiply, {size}))")
            for op in self._corrections:
                is_low = f"scalar({rest}, nl.less, 0)"
                is_off = is_low if op == "add" else f"pair({rest}, nl.greater_equal, {size})"
                rest = step(f"pair({rest}, nl.{op}, pair({is_off}, nl.multiply, {size}))")
        if not self._counts_starts:
            return step(f"pair({rest}, nl.add, {repeated(starts)})")
        counted, pattern = self.tile(rows, self._columns, "int32"), [self._sizes[0], self._columns]
        self.lines.append(f"nisa.iota({counted}, {[list(map(int, pattern))]}, {self._starts[0]})")
        return step(f"pair({rest}, nl.add, {counted})")

    def _layer(self):
        pick, first, end = self.pick, int(self._starts[0]), int(self._starts[-1] + self._sizes[-1])
        some = int(pick(self._starts)) + pick([-1, 0, 0, 1]), pick([1, 2, 4, 9, 14])
        every, all_but_one, none = (first, end - first), (first, end - first - 1), (end, 3)
        origin, rows = pick([some] * 6 + [every] * 2 + [all_but_one, none])
        locating = pick(["floats"] * 5 + ["integers"] * 4 + ["one too far"])
        if origin == first and rows >= end - first - 1 and self.chance(0.4):
            locating = "unclamped"
        width, dtype = pick([1, 2, 4]), pick(["int32", "float32", "bfloat16"])
        self.exposed.append((table := self.table(rows, width, dtype), rows, width))
        argument = None
        if self.chance(0.4):
            argument = self.parameter(np.float32([[origin]]), self.chance(0.8))
        columns = range(self._columns)
        if len(columns) > 1:
            columns = pick([columns, columns, columns[1:], columns[: len(columns) // 2]])
        shape = self._total, len(columns) * width
        out = self.let(f"nl.ndarray({shape}, nl.{dtype}, nl.shared_hbm)", shape)
        self.lines.append(f"outs.append({out})")
        masking = pick(["product", "product", "predicate", "skip"])
        return _Layer(table, rows, width, dtype, origin, argument, columns, locating, masking, out)

    def _located(self, layer, ids, rows):
        """Indices, and a float32 mask of the hits."""
        origin, last = float(layer.origin), layer.rows - (layer.locating != "one too far")
        if layer.origin_argument:
            origin = f"load({layer.origin_argument}.ap([[0, {rows}], [1, 1]]))"
        ids = ids if layer.locating == "integers" else f"cast({ids}, nl.float32)"
        local = self.let(f"scalar({ids}, nl.subtract, {origin})")
        if layer.masking == "skip":
            return f"cast({local}, nl.int32)", None
        safe = self.let(f"scalar(scalar({local}, nl.maximum, 0), nl.minimum, {last})")
        if layer.locating == "integers":
            return safe, self.let(f"cast(pair({safe}, nl.equal, {local}), nl.float32)")
        tests = (f"scalar({local}, nl.{t})" for t in ("greater_equal, 0", f"less, {layer.rows}"))
        owned = self.let("pair({}, nl.multiply, {})".format(*tests))
        return f"cast({local if layer.locating == 'unclamped' else safe}, nl.int32)", owned

    def _retrieve(self, layer, ids, top, rows):
        columns, width = layer.columns, layer.width
        safe, owned = self._located(layer, f"{ids}[:, {columns.start}:{columns.stop}]", rows)
        safe = self.let(safe, (rows, len(columns)))
        for column in range(len(columns)):
            tile, this = self.tile(rows, width, layer.dtype), f"[:, {column}:{column + 1}]"
            src = f"{layer.table}.ap({[[width, rows], [1, width]]}, vector_offset={safe}{this})"
            if layer.masking == "skip":
                self.lines.append(f"nisa.memset({tile}, 0)")
            self.dma(tile, src, ", oob_mode=nisa.oob_mode.skip" * (layer.masking == "skip"))
            if layer.masking == "product":
                tile = self.let(f"scalar({tile}, nl.multiply, {owned}{this})")
            elif layer.masking == "predicate":
                fetched, tile = tile, self.tile(rows, width, layer.dtype)
                keep = f"cast({owned}{this}, nl.uint8).broadcast(1, {width})"
                self.lines.append(f"nisa.memset({tile}, 0)")
                self.lines.append(f"nisa.tensor_copy_predicated({tile}, {fetched}, {keep})")
            left = column * width
            self.dma(f"{layer.out}[{top}:{top + rows}, {left}:{left + width}]", tile)


def program(seed):
    return with_options(Retrieval(seed).program(), seed, priced=0.35)
