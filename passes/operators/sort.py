"""A stable radix sort of positions, from the lowest digit up.

A core holds a share of a row's ranks: the position that has each so far, and its key. For each
digit it counts its keys, moves the positions to their new ranks, and looks up their keys again.
Cores that share a row swap counts and positions through the workspace, at two barriers a digit.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.irregular.sort import (
    EXCHANGE_PITCH,
    ROUND,
    SortOp,
    SortResult,
    SortSettings,
)
from gpsimd_compiler.passes.operators.code import Array, Code, Number
from gpsimd_compiler.passes.operators.sort_digits import (
    DIGIT_BITS,
    MAGNITUDE,
    Digits,
    RunningSummary,
    Summary,
    expected_digits,
    signed_like,
)
from gpsimd_compiler.passes.operators.words import Word
from gpsimd_compiler.target import Target

_BATCH = 4
"""Elements whose loads are issued together, so that each hides the latency of the others."""
_BUCKETS = 1 << DIGIT_BITS
_SUMMARY_HALVES = 2 * len(Summary._fields)
_SUMMARY_AT = EXCHANGE_PITCH - _SUMMARY_HALVES
_TABLE_KEYS = 10240
"""The most that fit beside a share of the longest row. Longer rows are looked up in blocks."""


def _tie_orders() -> Iterator[int]:
    """For each set of neighbours that differ, the slot that each of eight takes, in nibbles."""
    for differing in range(1 << ROUND - 1):
        runs = groupby(range(ROUND), key=lambda slot: (differing % (1 << slot)).bit_count())
        slots = [slot for _, run in runs for slot in reversed(list(run))]
        yield sum(slot << 4 * number for number, slot in enumerate(slots))


def _loaded(array: Array, indices: Iterable[Number], name: str) -> list[Word]:
    return [array[index].named(name) for index in indices]


class _Sorter:
    """What is the same whether or not cores share a row."""

    def __init__(self, op: SortOp, target: Target, share: int, table_keys: int) -> None:
        self.settings: SortSettings = op.settings
        self.target, self.share = target, share
        self.rows, self.length = op.ins[0].shape
        self.code = code = Code(op, ["keys", *self.settings.results])
        self.keys = code.tiles[0]
        self.outs = dict(zip(self.settings.results, code.tiles[1:], strict=True))
        self.digits, self.buckets = expected_digits(self.settings.expected_span)
        self.table = code.array("table", table_keys)
        self.held, self.order = code.array("held", share), code.array("order", share, 16)
        self.spare = code.array("spare", share, 16)
        self.starts = code.array("starts", EXCHANGE_PITCH, 16)
        self.first: Number = 0
        """The first rank of this core's share."""
        self.size: Number = share

    def summary_of_row(self, own: Summary) -> Summary:
        return own

    def reorder(self, row: Word, buckets: Word) -> None:
        """From `starts` and the slots in `held` to the next `order`, with its keys in `held`."""
        raise NotImplementedError

    def batches(self, body: Callable[[Sequence[Word]], None]) -> None:
        """Calls `body` on the indices of the share, a few at a time."""
        code, size, rest = self.code, self.size, self.length % _BATCH
        whole = size if not rest else size & -_BATCH
        with code.loop("at", 0, whole, _BATCH, trips=self.share // _BATCH) as at:
            body([at + step for step in range(_BATCH)])
        if rest:
            with code.loop("at", whole, size, trips=rest) as at:
                body([at])

    def each_bucket(self, buckets: Word, step: int) -> AbstractContextManager[Word]:
        return self.code.loop("bucket", 0, buckets, step, trips=self.buckets / step)

    def fetch_keys(self, into: Array, row: Word, first: int, count: int) -> None:
        longest = self.target.copy_row_bytes // 4
        for done in range(0, count, longest):
            source = self.keys.at(row, first + done)
            self.code.copy(into.at(done), source, min(longest, count - done))

    def sort(self, row: Word, unsorted: Array) -> None:
        code, running = self.code, RunningSummary(self.code)

        def survey(indices: Sequence[Word]) -> None:
            keys = _loaded(unsorted, indices, "key")
            for index, key in zip(indices, keys, strict=True):
                self.order[index] = index + self.first
                if unsorted is not self.held:
                    self.held[index] = key
            running.include([Summary.of(key) for key in keys])

        self.batches(survey)
        digits = Digits(code, self.summary_of_row(running.get()))
        with code.loop("number", 0, digits.count, trips=self.digits) as number:
            buckets = digits.buckets(number)
            self._count(digits, digits.shift(number), buckets)
            self.reorder(row, buckets)
        self._write_results(row)

    def _count(self, digits: Digits, shift: Word, buckets: Word) -> None:
        """Replaces each key by its slot: its digit, and how many earlier keys have the same."""
        code, starts = self.code, self.starts
        with self.each_bucket(buckets, _BATCH) as bucket:
            for step in range(_BATCH):
                starts[bucket + step] = 0

        def count(indices: Sequence[Word]) -> None:
            found = [digits.of(key, shift) for key in _loaded(self.held, indices, "key")]
            for index, digit in zip(indices, found, strict=True):
                earlier = starts[digit].named("earlier")
                starts[digit] = earlier + 1
                self.held[index] = earlier << DIGIT_BITS | digit

        self.batches(count)
        total = code.variable("total", 0)
        with self.each_bucket(buckets, _BATCH) as bucket:
            indices = [bucket + step for step in range(_BATCH)]
            for index, size in zip(indices, _loaded(starts, indices, "size"), strict=True):
                starts[index] = total.get()
                total.set(total.get() + size)
        starts[buckets] = total.get()

    def scatter(self, put: Callable[[Word, Word], None]) -> None:
        """Calls `put` with the new rank of each position."""

        def move(indices: Sequence[Word]) -> None:
            slots = _loaded(self.held, indices, "slot")
            starts = _loaded(self.starts, (slot & _BUCKETS - 1 for slot in slots), "start")
            ranks = [
                (start + (slot >> DIGIT_BITS)).named("rank")
                for start, slot in zip(starts, slots, strict=True)
            ]
            for rank, position in zip(ranks, _loaded(self.order, indices, "position"), strict=True):
                put(rank, position)

        self.batches(move)

    def _write_results(self, row: Word) -> None:
        code, settings, outs = self.code, self.settings, self.outs
        if (remaining := outs.get(SortResult.remaining)) is not None:
            with code.loop("at", 0, self.size, trips=self.share) as at:
                is_struck = at + self.first < settings.struck
                remaining[row, self.order[at]] = is_struck.pick(settings.replacement, self.held[at])
        most = min(settings.count, self.share)
        if isinstance(self.first, int):
            wanted, guard = most, nullcontext()
        else:
            wanted = (settings.count - self.first).min(self.share).named("wanted")
            guard = code.when(self.first < settings.count, taken=1)
        sources = {
            SortResult.values: (self.held, 4),
            SortResult.places: (self.order, 2),
            SortResult.claims: (self.spare, 2),
        }
        with guard:
            for result in (result for result in sources if result in outs):
                if result is SortResult.claims:
                    self._reverse_ties(wanted, most)
                source, size = sources[result]
                # A share of a row is always short enough for one copy.
                longest = self.target.copy_row_bytes // size
                for done in range(0, most, longest):
                    length = wanted if most <= longest else min(longest, most - done)
                    place = outs[result].at(row, self.first + done)
                    code.copy(place, source.at(done), length, expected=min(longest, most - done))
        code.wait()

    def _reverse_ties(self, wanted: Number, most: int) -> None:
        code = self.code
        tie_orders = code.data("tie_orders", list(_tie_orders()))
        with code.loop("at", 0, wanted, ROUND, trips=most // ROUND) as at:
            indices = [at + slot for slot in range(ROUND)]
            keys = [signed_like(key & MAGNITUDE, key) for key in _loaded(self.held, indices, "key")]
            differing = code.word(0)
            for slot in range(ROUND - 1):
                differing |= (keys[slot] ^ keys[slot + 1]).min(1) << slot
            slots = tie_orders[differing].named("slots")
            for slot, position in enumerate(_loaded(self.order, indices, "position")):
                self.spare[at + (slots >> 4 * slot & ROUND - 1)] = position


class _WholeRows(_Sorter):
    """Each core sorts rows of its own, and never waits for another."""

    def __init__(self, op: SortOp, target: Target) -> None:
        super().__init__(op, target, share=op.ins[0].shape[1], table_keys=op.ins[0].shape[1])
        code, trips = self.code, -(-self.rows // target.cores)
        with code.loop("row", code.core, self.rows, target.cores, trips=trips) as row:
            self.fetch_keys(self.table, row, 0, self.length)
            code.wait()
            self.sort(row, self.table)

    def reorder(self, row: Word, buckets: Word) -> None:
        def look_up(indices: Sequence[Word]) -> None:
            positions = _loaded(self.spare, indices, "position")
            keys = _loaded(self.table, positions, "key")
            for index, position, key in zip(indices, positions, keys, strict=True):
                self.order[index], self.held[index] = position, key

        self.scatter(self.spare.__setitem__)
        self.batches(look_up)


class _SharedRows(_Sorter):
    """All cores work on each row in turn."""

    def __init__(self, op: SortOp, target: Target) -> None:
        length = op.ins[0].shape[1]
        share = -(-length // (ROUND * target.cores)) * ROUND
        self.blocks = -(-length // _TABLE_KEYS)
        self.block = -(-length // self.blocks)
        super().__init__(op, target, share, table_keys=self.block + 1)
        code, self.workspace = self.code, self.outs[SortResult.workspace]
        self.others = code.array("others", target.cores * _BUCKETS, 16)
        self.first = (code.core * share).named("first")
        if length != share * target.cores:
            self.size = (length - self.first.min(length)).min(share).named("size")
        self.outbox = (code.core * EXCHANGE_PITCH + length).named("outbox")
        self.table[self.block] = 0
        with code.loop("at", 0, EXCHANGE_PITCH, unroll=8) as at:
            self.starts[at] = 0
        with code.loop("row", 0, self.rows) as row:
            with self._if_any():
                source = self.keys.at(row, self.first)
                code.wait(code.copy(self.held.at(), source, self.size, expected=share))
            if self.blocks == 1:
                self.fetch_keys(self.table, row, 0, length)
            self.sort(row, self.held)

    def _if_any(self) -> AbstractContextManager[None]:
        if self.share * (self.target.cores - 1) < self.length:
            return nullcontext()
        return self.code.when(self.code.word(self.size) > 0, taken=1)

    def _publish(self, elements: Number, expected: float) -> None:
        code, outbox = self.code, self.workspace.at(0, self.outbox)
        code.wait(code.copy(outbox, self.starts.at(), elements, expected=expected))
        code.barrier()

    def summary_of_row(self, own: Summary) -> Summary:
        code, cores = self.code, self.target.cores
        for number, word in enumerate(own):
            self.starts[_SUMMARY_AT + 2 * number] = word
            self.starts[_SUMMARY_AT + 2 * number + 1] = word >> 16
        self._publish(EXCHANGE_PITCH, EXCHANGE_PITCH)
        summaries = self.workspace.at(0, self.length + _SUMMARY_AT, EXCHANGE_PITCH)
        code.wait(code.copy(self.others.at(), summaries, _SUMMARY_HALVES, cores))
        running = RunningSummary(code)
        with code.loop("at", 0, cores * _SUMMARY_HALVES, _SUMMARY_HALVES) as at:
            halves = _loaded(self.others, (at + half for half in range(_SUMMARY_HALVES)), "half")
            pairs = zip(halves[::2], halves[1::2], strict=True)
            running.include([Summary(*(low | high << 16 for low, high in pairs))])
        return running.get()

    def reorder(self, row: Word, buckets: Word) -> None:
        code = self.code
        self._publish(buckets + 1, self.buckets)
        self._sum_starts(buckets)
        self.scatter(lambda rank, position: self.workspace.__setitem__((0, rank), position))
        code.barrier()
        with self._if_any():
            source = self.workspace.at(0, self.first)
            code.wait(code.copy(self.order.at(), source, self.size, expected=self.share))
        for first in range(0, self.length, self.block):
            self._look_up(row, first)

    def _sum_starts(self, buckets: Word) -> None:
        """A bucket starts after the same bucket of earlier cores, and lower buckets of all."""
        code, cores = self.code, self.target.cores
        expected = self.buckets * cores / 2
        with code.when(code.core > 0, taken=1):
            ends = self.workspace.at(0, self.length + 1, EXCHANGE_PITCH)
            code.copy(self.others.at(0, _BUCKETS), ends, buckets, code.core, expected=expected)
        starts = self.workspace.at(0, self.outbox, EXCHANGE_PITCH)
        later = self.others.at(code.core * _BUCKETS, _BUCKETS)
        code.wait(code.copy(later, starts, buckets, cores - code.core, expected=expected))
        with self.each_bucket(buckets, 1) as bucket:
            parts = _loaded(self.others, (bucket + c * _BUCKETS for c in range(cores)), "part")
            self.starts[bucket] = sum(parts[1:], parts[0])

    def _look_up(self, row: Word, first: int) -> None:
        """Positions outside the block find the 0 after it."""

        def look_up(indices: Sequence[Word]) -> None:
            positions = _loaded(self.order, indices, "position")
            if self.blocks > 1:
                positions = [(position - first).min(self.block) for position in positions]
            keys = _loaded(self.table, positions, "key")
            if first:
                known = _loaded(self.held, indices, "known")
                keys = [key | other for key, other in zip(keys, known, strict=True)]
            for index, key in zip(indices, keys, strict=True):
                self.held[index] = key

        if self.blocks > 1:
            self.fetch_keys(self.table, row, first, min(self.block, self.length - first))
            self.code.wait()
        self.batches(look_up)


def candidates(op: SortOp, target: Target) -> Iterator[gpsimd.OperatorOp]:
    is_shared = SortResult.workspace in op.settings.results
    yield (_SharedRows if is_shared else _WholeRows)(op, target).code.finish()
