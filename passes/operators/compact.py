"""Operators for `irregular.compact`.

Hits are rare, so sixteen lookups are dismissed with one branch. A core collects the hits of a block
of its partitions locally, and copies them to where a scan of the counts says that they belong.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.irregular.compact import CompactOp, CompactSettings
from gpsimd_compiler.passes.operators.code import Array, Code, Number, Tile
from gpsimd_compiler.passes.operators.words import Word
from gpsimd_compiler.target import Target

_GROUP = CompactOp.COLUMN_MULTIPLE
_PER_WORD = 4
_BLANK_WORDS = 128
_FEW_LOOKUPS, _FEW_HITS = 2048, 128
"""Up to here, eight cores would save about as much as their scan costs, so one does it all."""
_BYTES_PER_LOOKUP = 17
"""A hit flag, a row, a place, and room for the pair."""
_LONGEST_ROW = 4096
"""In words, of one copy."""


def candidates(op: CompactOp, target: Target) -> Iterator[gpsimd.OperatorOp]:
    room = target.limits.stack_bytes - target.frame_bytes - 4 * _BLANK_WORDS - 256
    most = max(_GROUP, min(_LONGEST_ROW, room // _BYTES_PER_LOOKUP) // _GROUP * _GROUP)
    is_small = math.prod(op.ins[1].shape) <= _FEW_LOOKUPS and op.settings.expected_hits <= _FEW_HITS
    for cores in (1,) if is_small else (1, target.cores):
        yield _Compaction(op, cores, most).build()


class _Block(NamedTuple):
    partition: Number
    column: Number
    height: Number
    width: Number


def _ceiling(number: int, divisor: int) -> int:
    return -(-number // divisor)


def _even_part(total: int, most: int, unit: int = 1) -> int:
    """The size of the fewest equal parts of at most `most`, as a multiple of `unit`."""
    return _ceiling(total, _ceiling(total, most) * unit) * unit


def _as_bits(first: Word, second: Word) -> Word:
    """Eight bytes of 0 or 1 as eight bits, the first highest. No two terms of the product meet."""
    return (first << 4 | second) * 0x08040201 >> 24


class _Compaction:
    def __init__(self, op: CompactOp, cores: int, most_lookups: int) -> None:
        self._op, self._cores = op, cores
        self._settings: CompactSettings = op.settings
        self._partitions, self._columns = op.ins[1].shape
        self._share = _ceiling(self._partitions, cores)
        self._width = _even_part(self._columns, most_lookups, _GROUP)
        is_whole = self._width == self._columns
        self._height = _even_part(self._share, most_lookups // self._width) if is_whole else 1
        self._size = self._height * self._width
        self._rate = min(1, self._settings.expected_hits / (self._partitions * self._columns))

        names = ["all_hits", "all_rows", "all_places", "pairs", "batches"]
        self._code = code = Code(op, names[: len(op.ins) + len(op.outs)])
        self._hits = code.array("hits", self._size // _PER_WORD)
        self._rows, self._places = code.array("rows", self._size), code.array("places", self._size)
        self._found = code.array("found", 2 * self._size)
        self._blank_words = min(_BLANK_WORDS, op.outs[0].shape[1])
        self._blank = code.array("blank", self._blank_words)

    def build(self) -> gpsimd.OperatorOp:
        code = self._code
        if self._cores == 1:
            with code.when(code.core.equals(0), taken=1):
                self._write_blank()
                self._fill_with_padding()
                self._report(self._list_blocks(0))
                code.wait()
        elif (self._height, self._width) == (self._share, self._columns):
            self._list_one_block_each()
        else:
            self._write_blank()
            self._fill_with_padding()
            before, total = self._scan(self._count())
            self._list_blocks(before)
            self._report(total)
            code.wait()
        return code.finish()

    def _list_one_block_each(self) -> None:
        """Collecting the hits counts them too, so the input is read only once."""
        code = self._code
        count = code.variable("count", 0)
        with self._blocks() as block:
            self._fetch_all(block)
        self._write_blank()
        code.wait()
        self._fill_with_padding()
        with self._blocks() as block:
            count.set(self._collect(block))
        before, total = self._scan(count.get())
        self._emit(before, count.get())
        self._report(total)
        code.wait()

    def _scan(self, count: Word) -> tuple[Word, Word]:
        # No core may write hits until the padding under them has landed.
        self._code.wait()
        return self._code.scan(count)

    @contextmanager
    def _own(self, partitions: int) -> Generator[tuple[Number, Number]]:
        """The first of this core's partitions and their number, unless it has none."""
        code, share = self._code, _ceiling(partitions, self._cores)
        if self._cores == 1:
            yield 0, partitions
        elif partitions % self._cores == 0:
            yield code.core * share, share
        else:
            first = (code.core * share).named("first")
            with code.when(first < partitions, taken=1):
                yield first, (partitions - first).min(share).named("own")

    @contextmanager
    def _parts(
        self, name: str, total: Number, most: int, step: int
    ) -> Generator[tuple[Number, Number]]:
        """The start and size of each `step` of `total`, which is at most `most`."""
        if step >= most:
            yield 0, total
            return
        with self._code.loop(name, 0, total, step, trips=_ceiling(most, step)) as start:
            is_even = isinstance(total, int) and total % step == 0
            yield start, step if is_even else (total - start).min(step)

    @contextmanager
    def _blocks(self) -> Generator[_Block]:
        with (
            self._own(self._partitions) as (first, own),
            self._parts("top", own, self._share, self._height) as (top, height),
            self._parts("left", self._columns, self._columns, self._width) as (left, width),
        ):
            yield _Block(first + top, left, height, width)

    def _fetch(self, local: Array, tile: Tile, block: _Block, per_word: int = 1) -> None:
        source = tile.at(block.partition, block.column // per_word)
        words, expected = block.width // per_word, self._size / per_word
        self._code.copy(local.at(), source, words, block.height, expected=expected)

    def _fetch_all(self, block: _Block) -> None:
        self._fetch(self._hits, self._code.tiles[0], block, _PER_WORD)
        self._fetch(self._rows, self._code.tiles[1], block)
        self._fetch(self._places, self._code.tiles[2], block)

    def _write_blank(self) -> None:
        step = math.gcd(self._blank_words, 16)
        with self._code.loop("word", 0, self._blank_words, step) as word:
            for number in range(step):
                self._blank[word + number] = self._settings.padding if number % 2 else 0

    def _fill_with_padding(self) -> None:
        code, (height, width), step = self._code, self._op.outs[0].shape, self._blank_words
        with (
            self._own(height) as (first, own),
            self._parts("column", width, width, step) as (column, words),
        ):
            expected = _ceiling(height, self._cores) * width / _ceiling(width, step)
            place = code.tiles[3].at(first, column)
            code.copy(place, self._blank.at(pitch=0), words, own, expected=expected)

    @contextmanager
    def _groups(self, block: _Block) -> Generator[tuple[Word, list[Word]]]:
        """The first word of each group of hits, and all its words, loaded before any is used."""
        step, end = _GROUP // _PER_WORD, block.height * (block.width // _PER_WORD)
        groups = self._size // _GROUP
        unroll = math.gcd(groups, 4) if isinstance(end, int) else 1
        with self._code.loop("word", 0, end, step, unroll=unroll, trips=groups) as word:
            yield word, [self._hits[word + n].named("four") for n in range(step)]

    def _count(self) -> Word:
        code = self._code
        count = code.variable("count", 0)
        with self._blocks() as block:
            self._fetch(self._hits, code.tiles[0], block, _PER_WORD)
            code.wait()
            with self._groups(block) as (_, words):
                # The product has the sum of the four bytes in its top one.
                count.set(count.get() + (sum(words[1:], words[0]) * 0x01010101 >> 24))
        return count.get()

    def _list_blocks(self, before: Number) -> Word:
        position = self._code.variable("position", before)
        with self._blocks() as block:
            self._fetch_all(block)
            self._code.wait()
            count = self._collect(block)
            self._emit(position.get(), count)
            position.set(position.get() + count)
        return position.get()

    def _collect(self, block: _Block) -> Word:
        """Leaves the fetched block's pairs in `found`, and gives their number."""
        code = self._code
        if self._settings.bound:
            self._check_rows(block)
        taken = 1 - (1 - self._rate) ** _GROUP
        end = code.variable("end", 0)
        with (
            self._groups(block) as (first, words),
            code.when((words[0] | words[1] | words[2] | words[3]).differs(0), taken=taken),
        ):
            rest = code.variable("rest", _as_bits(*words[:2]) << 24 | _as_bits(*words[2:]) << 16)
            trips = self._rate * _GROUP / taken if taken else 1
            with code.repeat(lambda: rest.get().differs(0), trips=trips):
                skipped = rest.get().leading_zeros().named("skipped")
                end.set(self._append(end.get(), first * _PER_WORD + skipped))
                rest.set(rest.get() ^ (code.word(1 << 31) >> skipped))
        return (end.get() >> 1).named("collected")

    def _append(self, end: Word, lookup: Word) -> Word:
        row, place = self._rows[lookup].named("row"), self._places[lookup].named("place")
        self._found[end] = row.min(self._settings.bound - 1) if self._settings.bound else row
        self._found[end + 1] = place
        return end + 2

    def _check_rows(self, block: _Block) -> None:
        code, step = self._code, 8
        largest = code.variable("largest", 0)
        with code.loop("at", 0, block.height * block.width, step, trips=self._size / step) as at:
            most = largest.get()
            for row in [self._rows[at + n].named("row") for n in range(step)]:
                most = most.max(row)
            largest.set(most)
        with code.when(largest.get() >= self._settings.bound, taken=0):
            code.fail()

    def _emit(self, position: Word, count: Word) -> None:
        """One copy for each chunk that the pairs reach into, a pair to a partition."""
        code, (height, width) = self._code, self._op.outs[0].shape
        expected = self._rate * self._size
        copies = expected / height + min(1, expected)
        done = code.variable("done", 0)
        with code.when(position + count > height * width // 2, taken=0):
            code.fail()
            done.set(count)
        with code.repeat(lambda: done.get() < count, trips=copies):
            at = (position + done.get()).named("at")
            partition = (at % height).named("partition")
            length = (count - done.get()).min(height - partition).named("length")
            code.copy(
                code.tiles[3].at(partition, at // height * 2),
                self._found.at(done.get() * 2),
                2,
                length,
                expected=2 * expected / max(copies, 1),
            )
            done.set(done.get() + length)

    def _report(self, total: Word) -> None:
        code, (height, width) = self._code, self._op.outs[0].shape
        per_batch = height * self._settings.batch
        for batches in code.tiles[4:]:
            with code.when(code.core.equals(0), taken=1):
                batches[0, 0] = (total.min(height * width // 2) + (per_batch - 1)) // per_batch
