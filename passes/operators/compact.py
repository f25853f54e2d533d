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
from gpsimd_compiler.passes.operators.pair_list import BLANK_WORDS, PairList
from gpsimd_compiler.passes.operators.words import Word
from gpsimd_compiler.target import Target

_GROUP = CompactOp.COLUMN_MULTIPLE
_PER_WORD = 4
_FEW_LOOKUPS, _FEW_HITS = 2048, 128
"""Up to here, eight cores would save about as much as their scan costs, so one does it all."""
_BYTES_PER_LOOKUP = 17
"""A hit flag, a row, a place, and room for the pair."""
_LONGEST_ROW = 4096
"""In words, of one copy."""


def candidates(op: CompactOp, target: Target) -> Iterator[gpsimd.OperatorOp]:
    room = target.limits.stack_bytes - target.frame_bytes - 4 * BLANK_WORDS - 256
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
        self._list = PairList(code, op, code.tiles[3:], self._size)

    def build(self) -> gpsimd.OperatorOp:
        code = self._code
        if self._cores == 1:
            with code.when(code.core.equals(0), taken=1):
                self._list.clear(self._list.blank(), self._cores)
                self._list.report(self._list_blocks(0))
                code.wait()
        elif (self._height, self._width) == (self._share, self._columns):
            self._list_one_block_each()
        else:
            self._list.clear(self._list.blank(), self._cores)
            before, total = self._list.scan(self._count())
            self._list_blocks(before)
            self._list.report(total)
            code.wait()
        return code.finish()

    def _list_one_block_each(self) -> None:
        """Collecting the hits counts them too, so the input is read only once."""
        code = self._code
        count = code.variable("count", 0)
        with self._blocks() as block:
            self._fetch_all(block)
        blank = self._list.blank()
        code.wait()
        self._list.clear(blank, self._cores)
        with self._blocks() as block:
            count.set(self._collect(block))
        before, total = self._list.scan(count.get())
        self._list.emit(before, count.get(), self._rate * self._size)
        self._list.report(total)
        code.wait()

    @contextmanager
    def _blocks(self) -> Generator[_Block]:
        with (
            self._code.share(self._partitions, self._cores) as (first, own),
            self._code.parts("top", own, self._share, self._height) as (top, height),
            self._code.parts("left", self._columns, self._columns, self._width) as (left, width),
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
            self._list.emit(position.get(), count, self._rate * self._size)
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
                lookup = first * _PER_WORD + skipped
                row, place = self._rows[lookup].named("row"), self._places[lookup].named("place")
                end.set(self._list.append(end.get(), row, place))
                rest.set(rest.get() ^ (code.word(1 << 31) >> skipped))
        return (end.get() >> 1).named("collected")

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
