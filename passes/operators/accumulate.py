"""The operator for `irregular.accumulate`.

Each core owns some rows of the sums, so the cores never meet. It searches each list for its first
cell, and then works through its rows in passes that fit the stack, streaming each list onwards.
One chunk of entries arrives while the one before is added.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.irregular.accumulate import AccumulateOp, AccumulateSettings, Field
from gpsimd_compiler.passes.operators.code import Array, Code, DoesNotFit, Number
from gpsimd_compiler.passes.operators.words import Word
from gpsimd_compiler.target import Target

_CHUNK_BYTES = (8192, 4096)
_WINDOW = 512
"""Entries that one step of the search fetches."""
_GUESSES = 3
"""Steps of the search that interpolate. Later ones halve, which bounds the worst case."""
_ZEROS = 256
_UNROLL = 2
_GROUP = 2
"""Entries that are added together. More would not fit the registers."""
_SPARE = 64
"""Entries fetched beyond those that a pass is expected to need."""
_EXPECTED_STEPS = 1.5


class _Pass(NamedTuple):
    """The sums that a core holds at once: whole rows, or a part of one."""

    rows: int
    columns: int


class _Stream(NamedTuple):
    tensor: Array
    buffer: Array
    step: int


def _even(total: int, most: int) -> int:
    """The size of the fewest equal parts."""
    return -(-total // -(-total // most))


class _Builder:
    def __init__(self, op: AccumulateOp, cores: int, size: _Pass, chunk: int) -> None:
        self._op, self._size, self._chunk = op, size, chunk
        self._settings: AccumulateSettings = op.settings
        self._code = code = Code(op, ["addresses", "bounds", "totals"])
        self._cell, self._weight = self._settings.fields
        self._streams: dict[tuple[int, int], _Stream] = {}
        for field, name in ((self._cell, "entries"), (self._weight, "weights")):
            if (key := (field.tensor, field.step)) not in self._streams:
                tensor = code.hbm(
                    code.tiles[0], field.tensor, f"all_{name}", field.elements, field.bits
                )
                buffer = code.array(name, 2 * chunk * field.step, field.bits)
                self._streams[key] = _Stream(tensor, buffer, field.step)
        # An empty list follows the last, so there is always a next one to fetch from.
        self._cursors = code.array("cursors", len(self._settings.lists) + 1)
        self._ends = code.array("ends", len(self._settings.lists) + 1)
        self._rows, self._lanes = op.outs[0].shape
        self._own_rows = -(-self._rows // cores)
        self._point = min(12, 31 - self._settings.cells.bit_length())
        """Fractions have this many bits."""
        self._expected_lists = max(1, self._settings.expected_lists)

    def _read(self, field: Field, entry: Word) -> Word:
        buffer = self._streams[field.tensor, field.step].buffer
        return buffer[entry * field.step + field.offset]

    @staticmethod
    def _cut(field: Field, word: Word) -> Word:
        is_top = field.mask == (1 << field.bits - field.shift) - 1
        return word >> field.shift if is_top else (word >> field.shift) & field.mask

    def _cell_of(self, entry: Word) -> Word:
        return self._cut(self._cell, self._read(self._cell, entry))

    def _fetch(
        self, streams: Iterable[_Stream], slot: Number, first: Word, count: Word, expected: float
    ) -> None:
        """`slot` is the entry of the buffers at which the first arrives."""
        for tensor, buffer, step in streams:
            ends = buffer.at(slot * step), tensor.at(first * step)
            self._code.copy(*ends, count * step, expected=expected * step)

    def _share(self, count: Word, fraction: Word) -> Word:
        """Without overflow."""
        low = (count & (1 << self._point) - 1) * fraction
        return (count >> self._point) * fraction + (low >> self._point)

    def _count_below(self, cell: Word, slot: Number, fetched: Word, expected: float) -> Word:
        """How many of the fetched entries, which are at least one, come before a cell."""
        code = self._code
        low, left = code.variable("low", slot), code.variable("left", fetched)
        with code.repeat(lambda: left.get() > 1, trips=math.log2(max(2, expected))):
            half = (left.get() >> 1).named("half")
            middle = (low.get() + half).named("middle")
            low.set((self._cell_of(middle) < cell).pick(middle, low.get()))
            left.set(left.get() - half)
        return (low.get() + (self._cell_of(low.get()) < cell).as_word() - slot).named("below")

    def _search(self, begin: Word, end: Word, cell: Word) -> Word:
        """The first entry of a list for this cell or a later one."""
        code, cells, window = self._code, self._settings.cells, min(_WINDOW, self._chunk)
        lower = code.variable("lower", begin)
        upper = code.variable("upper", cell.equals(0).pick(begin, end))
        least, most = code.variable("least", 0), code.variable("most", cells)
        steps = code.variable("steps", 0)
        length = self._settings.expected_entries / self._expected_lists
        trips = 1 if length <= window else _EXPECTED_STEPS
        with code.repeat(lambda: lower.get() < upper.get(), trips=trips):
            span = (upper.get() - lower.get()).named("span")
            fraction = ((cell - least.get()) << self._point) // (most.get() - least.get())
            guess = (steps.get() < _GUESSES).pick(self._share(span, fraction), span >> 1)
            count = span.min(window).named("count")
            skipped = (guess.max(window // 2) - window // 2).min(span - count)
            start = (lower.get() + skipped).named("start")
            stream = self._streams[self._cell.tensor, self._cell.step]
            self._fetch([stream], 0, start, count, window)
            code.wait()
            below = self._count_below(cell, 0, count, window)
            with code.when(below > 0, taken=0.8):
                lower.set(start + below)
                least.set(self._cell_of(below - 1))
            with code.when(below < count, taken=0.8):
                upper.set(start + below)
                most.set(self._cell_of(below).min(cells))
            steps.set(steps.get() + 1)
        return lower.get()

    def _open_lists(self, first_cell: Word) -> Word:
        """Finds this core's start in each list that is not empty, and says how many there are."""
        code, lists = self._code, self._settings.lists
        rows, columns = self._op.ins[1].shape
        bounds = code.array("limits", rows * columns)
        code.copy(bounds.at(), code.tiles[1].at(), columns, rows)
        code.wait()
        places = code.data("places", [number for span in lists for number in span])
        entries = min(self._cell.entries, self._weight.entries)
        opened = code.variable("opened", 0)
        with code.loop("list", 0, len(lists)) as number:
            base, begin, end = (bounds[places[number * 4 + k]] for k in range(3))
            with code.when(begin.compared("slt", end), taken=self._expected_lists / len(lists)):
                unit = places[number * 4 + 3].named("unit")
                begin, end = (base + begin).named("begin"), (base + end).named("end")
                with code.when((begin >= end) | (end > code.word(entries) // unit), taken=0):
                    code.fail()
                with code.otherwise():
                    self._cursors[opened.get()] = self._search(begin * unit, end * unit, first_cell)
                    self._ends[opened.get()] = end * unit
                    opened.set(opened.get() + 1)
        self._cursors[opened.get()] = self._ends[opened.get()] = 0
        return opened.get().named("lists")

    def _add(self, sums: Array, first_cell: Word, entry: Word, count: int) -> None:
        """The loads overlap. That is safe: the entries have different cells, or add nothing."""
        cells = [self._read(self._cell, entry + k).named("entry") for k in range(count)]
        is_packed = self._cell[:5] == self._weight[:5]
        words = cells if is_packed else [self._read(self._weight, entry + k) for k in range(count)]
        places = [(self._cut(self._cell, word) - first_cell).named("place") for word in cells]
        old = [sums[place] for place in places]
        for place, before, word in zip(places, old, words, strict=True):
            sums[place] = before + self._cut(self._weight, word)

    def _add_fetched(
        self, sums: Array, first_cell: Word, slot: Word, count: Word, expected: float
    ) -> None:
        code, group = self._code, _GROUP
        grouped = (slot + count - count % group).named("grouped")
        with code.loop("i", slot, grouped, group, unroll=_UNROLL, trips=expected / group) as entry:
            self._add(sums, first_cell, entry, group)
        with code.loop("i", grouped, slot + count, trips=(group - 1) / 2) as entry:
            self._add(sums, first_cell, entry, 1)

    def _stream(self, sums: Array, lists: Word, first_cell: Word, end_cell: Word) -> None:
        """Adds the entries from each cursor up to a cell, and moves the cursors there."""
        code, settings = self._code, self._settings
        share = min(1, self._size.rows * self._size.columns / settings.cells)
        needed = settings.expected_entries * share / self._expected_lists
        wanted = 1.125 * needed + _SPARE
        chunks = max(1, wanted / self._chunk + 0.5)
        fetched, added = min(wanted, self._chunk), needed / chunks
        fraction = ((end_cell - first_cell) << self._point) // (settings.cells - first_cell) + 1
        fraction.named("fraction")
        number, slot, count = (code.variable(name, 0) for name in ("list", "slot", "count"))

        def request() -> None:
            cursor = self._cursors[number.get()].named("cursor")
            rest = (self._ends[number.get()] - cursor).named("rest")
            guess = self._share(rest, fraction).named("guess")
            count.set((guess + (guess >> 3) + _SPARE).min(rest).min(self._chunk))
            with code.when(rest > 0, taken=1):
                self._fetch(self._streams.values(), slot.get(), cursor, count.get(), fetched)

        request()
        with code.repeat(lambda: number.get() < lists, trips=self._expected_lists * chunks):
            code.wait()
            arrived, below = slot.get().named("arrived"), code.variable("due", 0)
            with code.when(count.get() > 0, taken=1):
                below.set(self._count_below(end_cell, arrived, count.get(), fetched))
            cursor = (self._cursors[number.get()] + below.get()).named("moved")
            self._cursors[number.get()] = cursor
            is_done = (below.get() < count.get()) | cursor.equals(self._ends[number.get()])
            number.set(number.get() + is_done.as_word())
            slot.set(self._chunk - arrived)
            request()
            self._add_fetched(sums, first_cell, arrived, below.get(), added)

    def build(self) -> gpsimd.OperatorOp:
        code, size, lanes, cells = self._code, self._size, self._lanes, self._settings.cells
        bits, fills = self._op.outs[0].dtype.bits, -(-size.rows * size.columns // _ZEROS)
        sums, zeros = code.array("sums", fills * _ZEROS, bits), code.array("zeros", _ZEROS, bits)
        with code.loop("i", 0, _ZEROS, unroll=8) as index:
            zeros[index] = 0
        first_row = (code.core * self._own_rows).min(self._rows).named("first_row")
        end_row = (first_row + self._own_rows).min(self._rows).named("end_row")
        lists = self._open_lists((first_row * lanes).min(cells).named("own_cell"))
        passes = -(-self._own_rows // size.rows)
        with (
            code.loop("row", first_row, end_row, size.rows, trips=passes) as row,
            code.loop("column", 0, lanes, size.columns) as column,
        ):
            rows = (end_row - row).min(size.rows).named("rows")
            columns: Number = lanes
            if size.columns < lanes:
                columns = (lanes - column).min(size.columns).named("columns")
            first_cell = (row * lanes + column).named("first_cell")
            # Copies run in order, so this one follows the flush of the last pass.
            code.copy(sums.at(), zeros.at(pitch=0), _ZEROS, fills)
            with code.when(first_cell < cells, taken=1):
                end_cell = (first_cell + rows * columns).min(cells).named("end_cell")
                self._stream(sums, lists, first_cell, end_cell)
            flushed = size.rows * size.columns
            code.copy(code.tiles[2].at(row, column), sums.at(), columns, rows, expected=flushed)
        code.wait()
        return code.finish()


def candidates(op: AccumulateOp, target: Target) -> Iterator[gpsimd.OperatorOp]:
    settings: AccumulateSettings = op.settings
    (rows, lanes), size = op.outs[0].shape, op.outs[0].dtype.size
    widths = {(f.tensor, f.step): f.step * f.bits // 8 for f in settings.fields}
    fixed = op.ins[1].bytes + 8 * (len(settings.lists) + 1) + 2 * _ZEROS * size + 256
    for chunk_bytes in _CHUNK_BYTES:
        chunk = chunk_bytes // sum(widths.values())
        room = (target.limits.stack_bytes - target.frame_bytes - fixed - 2 * chunk_bytes) // size
        if chunk < _SPARE:
            raise DoesNotFit("an entry of its lists is too large for a core's buffers")
        if room < _ZEROS:
            continue
        columns = _even(lanes, min(room, target.copy_row_bytes // size))
        height = _even(-(-rows // target.cores), room // lanes) if columns == lanes else 1
        yield _Builder(op, target.cores, _Pass(height, columns), chunk).build()
