"""A source of small kernels for the passes that remove small DMAs."""

import numpy as np

from fuzz.options import with_options
from fuzz.sketches import SLOW_DMAS, SLOW_GATHERS, Sketch


class Traffic(Sketch):
    """Gathers and scatters in one table, whose indices come from narrow loads."""

    def __init__(self, seed):
        super().__init__(seed)
        pick, self.machine = self.pick, self.pick([SLOW_GATHERS, SLOW_DMAS, SLOW_DMAS])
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
        if self.chance(0.7):  # Without a call, fewer of the DMAs are rewritten.
            other = self.let(f"load({self.table(2, 2, 'int32')})")
            self.lines.append(f"outs.append(saved(scalar({other}, nl.bitwise_xor, 5)))")
        scattering, ragged, self._hopping = pick([0, 0.4]), pick([0, 0.3]), pick([0.1, 0.5])
        self._index, self._fetched = None, []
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

    def _earlier(self, height, probability):
        """Sometimes, the tile of one of the last gathers."""
        tiles = [tile for tile, rows in self._fetched[-3:] if rows >= height]
        return self.pick(tiles) if tiles and self.chance(probability) else None

    def _place(self, height):
        index = f"{self._index}[:{height}, :]"
        if "int32" in self._dtype and (earlier := self._earlier(height, self._hopping)):
            index = f"{earlier}[:{height}, 0:1]"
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
        self._fetched += [(tile, height)] * (dtype == self._dtype)

    def _scatter(self, height):
        if earlier := self._earlier(height, 0.25):
            values = f"{earlier}[:{height}, :]"
        else:
            given = self.table(height, self._width, self._dtype)
            values = self.let(f"load({given})", (height, self._width))
        self.dma(self._place(height), values)


def program(seed):
    return with_options(Traffic(seed).program(), seed, priced=0.2)
