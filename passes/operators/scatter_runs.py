"""The first half of a scatter-add: a counting sort of one run of updates by bin."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from contextlib import contextmanager
from typing import NamedTuple

from xdsl.ir import SSAValue

from gpsimd_compiler.dialects.irregular.scatter_add import ScatterLayout
from gpsimd_compiler.passes.operators.code import Array, Code, Number, Tile, Variable
from gpsimd_compiler.passes.operators.words import Word

UNROLL = 8


class _Update(NamedTuple):
    number: Word
    key: Word
    slot: Word
    """Of the counter that its part of the run has for its bin."""
    counter: Word


def record_words(layout: ScatterLayout, is_packed: bool) -> int:
    return 1 if is_packed else layout.record_words


def lanes(code: Code, width: int, unroll: int = UNROLL) -> Iterable[Number]:
    if width == 1:
        yield 0
        return
    with code.loop("lane", 0, width, unroll=min(width, unroll)) as lane:
        yield lane


class RunSorter:
    """A run arrives in `work`. Its `records`, and the `bounds` of its bins, leave for SBUF."""

    def __init__(
        self,
        code: Code,
        layout: ScatterLayout,
        ways: int,
        work: Array,
        records: Array,
        bounds: Array,
    ) -> None:
        """A run is sorted in `ways` parts with counters of their own, whose loads then overlap."""
        self._code, self._layout, self._ways = code, layout, ways
        self._work, self._records, self._bounds = work, records, bounds
        self._targets, *_, self._runs, self._starts = code.tiles
        self._places = bounds
        if ways > 1:
            self._places = code.array("places", ways * (layout.bins + 2), bits=16)

    def _bin_of(self, key: Word, is_packed: bool) -> Word:
        layout = self._layout
        bin = key >> layout.bin_rows.bit_length() - 1 + is_packed * layout.packed_bits
        if is_packed or layout.rows == layout.padded_rows:
            return bin.min(layout.bins).named("bin")
        return (key < layout.rows).pick(bin, layout.bins).named("bin")

    def fetch(self, run: Word, amounts: Tile, is_packed: bool) -> list[SSAValue]:
        """The tickets of its keys, and then of any amounts."""
        code, layout, work = self._code, self._layout, self._work
        first, rows = run * layout.run_partitions, layout.run_partitions
        keys = amounts if is_packed else self._targets
        tickets = [code.copy(work.at(), keys.at(first), layout.columns, rows)]
        if not is_packed:
            ends = work.at(layout.run_length), amounts.at(first)
            tickets.append(code.copy(*ends, layout.columns * layout.width, rows))
        return tickets

    @contextmanager
    def _counters(self, name: str, is_packed: bool, unroll: int) -> Generator[list[_Update]]:
        """Walks through all parts of a run at once."""
        ways, part = self._ways, self._layout.run_length // self._ways
        with self._code.loop(name, 0, part, unroll=max(1, unroll // ways)) as first:
            numbers = [first + way * part for way in range(ways)]
            keys = [self._work[number].named("key") for number in numbers]
            slots = [self._bin_of(key, is_packed) * ways + way for way, key in enumerate(keys)]
            values = [self._places[slot].named("before") for slot in slots]
            yield [*map(_Update, numbers, keys, slots, values)]

    def sort(
        self, run: Word, tickets: list[SSAValue], is_packed: bool, outside: Variable | None
    ) -> None:
        code, layout, places, bounds = self._code, self._layout, self._places, self._bounds
        length, width, ways = layout.run_length, layout.width, self._ways
        words = record_words(layout, is_packed)
        # This also waits for the bounds of the run before to leave.
        code.wait(tickets[0])
        with code.loop("emptied", 0, ways * (layout.bins + 2), unroll=UNROLL) as slot:
            places[slot] = 0
        with self._counters("counted", is_packed, UNROLL) as updates:
            for update in updates:
                places[update.slot] = update.counter + words
        if outside is not None:
            for way in range(ways):
                outside.set(outside.get() + places[layout.bins * ways + way])
        end = code.variable("end", 0)
        with code.loop("bin", 0, layout.bins + 2, unroll=UNROLL // ways) as bin:
            slots = [bin * ways + way for way in reversed(range(ways))]
            sizes = [places[slot].named("size") for slot in slots]
            if ways > 1:
                bounds[bin] = end.get()
            for slot, size in zip(slots, sizes, strict=True):
                end.set(end.get() + size)
                places[slot] = end.get()
        if ways > 1:
            code.copy(self._starts.at(run), bounds.at(), layout.bins + 2)
        code.wait(tickets[-1])
        # Filling a bin moves its bound from its end to its start.
        with self._counters("update", is_packed, UNROLL if width == 1 else 1) as updates:
            for update in updates:
                places[update.slot] = place = (update.counter - words).named("place")
                self._records[place] = update.key
                for lane in () if is_packed else lanes(code, width):
                    amount = self._work[update.number * width + length + lane]
                    self._records[place + 1 + lane] = amount
        ends = self._runs.at(run, pitch=length * words), self._records.at(pitch=0)
        code.copy(*ends, length * words, layout.record_words // words)
        if ways == 1:
            code.copy(self._starts.at(run), bounds.at(), layout.bins + 2)
