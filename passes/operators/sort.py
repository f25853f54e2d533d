"""The radix sort, with whole rows on each core or with all cores on each row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.irregular.sort import EXCHANGE_PITCH, ROUND, SortOp, SortResult
from gpsimd_compiler.passes.operators.code import Number
from gpsimd_compiler.passes.operators.sort_digits import Digits, RunningSummary, Summary
from gpsimd_compiler.passes.operators.sort_share import BUCKETS, Share, loaded
from gpsimd_compiler.passes.operators.words import Word
from gpsimd_compiler.target import Target

_SUMMARY_WORDS = len(Summary._fields)
_TABLE_KEYS = 8192
"""What fits beside a share of the longest row. Longer rows are looked up in blocks."""


class _WholeRows(Share):
    """Each core sorts rows of its own, and never waits for another."""

    def __init__(self, op: SortOp, target: Target) -> None:
        super().__init__(op, target, share=op.ins[0].shape[1], table_keys=op.ins[0].shape[1])
        code, trips = self.code, -(-self.rows // target.cores)
        with code.loop("row", code.core, self.rows, target.cores, trips=trips) as row:
            self.fetch_keys(self.table, row, 0, self.length)
            self.number_positions()
            code.wait()
            self.sort(row, self.table, is_cleared=False)
            self.write_results(row)

    def reorder(self, row: Word, digits: Digits, number: Word, buckets: Word) -> None:
        def look_up(indices: Sequence[Word]) -> None:
            positions = loaded(self.spare, indices, "position")
            keys = loaded(self.table, positions, "key")
            for index, position, key in zip(indices, positions, keys, strict=True):
                self.order[index], self.held[index] = position, key

        total = self.code.variable("total", 0)
        with self.each_bucket(buckets) as indices:
            for index, size in zip(indices, loaded(self.counts, indices, "size"), strict=True):
                self.counts[index] = total.get()
                total.set(total.get() + size)
        self.scatter(self.spare.__setitem__)
        self.batches("found", look_up)


class _SharedRows(Share):
    """The cores swap counts and then positions through the workspace, at a barrier each.

    If a row has one digit, its buckets are its runs of equal keys. Where only positions are
    wanted, these then go straight to their final places.
    """

    def __init__(self, op: SortOp, target: Target) -> None:
        length = op.ins[0].shape[1]
        share = -(-length // (ROUND * target.cores)) * ROUND
        self.blocks = -(-length // _TABLE_KEYS)
        self.block = -(-length // self.blocks)
        super().__init__(op, target, share, table_keys=self.block + 1)
        code, self.ranking = self.code, self.outs[SortResult.ranking]
        self.exchange = self.outs[SortResult.counts]
        self.has_shortcut = self.settings.count == length and self.outs.keys().isdisjoint(
            [SortResult.values, SortResult.remaining]
        )
        self.others = code.array("others", target.cores * BUCKETS)
        self.filled = code.array("filled", BUCKETS, 8)
        needs_runs = self.has_shortcut and SortResult.claims in self.outs
        self.runs = code.array("runs", BUCKETS) if needs_runs else None
        self.earlier = code.array("earlier_cores", target.cores)
        self.first = (code.core * share).named("first")
        if length != share * target.cores:
            self.size = (length - self.first.min(length)).min(share).named("size")
        self.table[self.block] = 0
        with code.loop("row", 0, self.rows) as row:
            with self._if_any():
                code.copy(self.held.at(), self.keys.at(row, self.first), self.size, expected=share)
            with code.loop("at", 0, EXCHANGE_PITCH, unroll=8) as at:
                self.counts[at] = 0
            code.wait()
            if self.blocks == 1:
                self.fetch_keys(self.table, row, 0, length)
            digits = self.sort(row, self.held, is_cleared=True)
            is_pending = code.when(digits.count > 1, taken=self.digits > 1)
            with is_pending if self.has_shortcut else nullcontext():
                self.write_results(row)

    def _if_any(self) -> AbstractContextManager[None]:
        if self.share * (self.target.cores - 1) < self.length:
            return nullcontext()
        return self.code.when(self.code.word(self.size) > 0, taken=1)

    def _publish(self, elements: Number, expected: float) -> None:
        code, outbox = self.code, self.exchange.at(0, self.code.core * EXCHANGE_PITCH)
        code.wait(code.copy(outbox, self.counts.at(), elements, expected=expected))
        code.barrier()

    def summary_of_row(self, own: Summary) -> Summary:
        """Summaries lie after the buckets, which a faster core may already be writing."""
        code, cores = self.code, self.target.cores
        for number, word in enumerate(own):
            self.counts[BUCKETS + number] = word
        self._publish(EXCHANGE_PITCH, EXCHANGE_PITCH)
        summaries = self.exchange.at(0, BUCKETS, EXCHANGE_PITCH)
        code.wait(code.copy(self.others.at(), summaries, _SUMMARY_WORDS, cores))
        running = RunningSummary(code)
        with code.loop("at", 0, cores * _SUMMARY_WORDS, _SUMMARY_WORDS) as at:
            running.include([Summary(*(self.others[at + n] for n in range(_SUMMARY_WORDS)))])
        return running.get()

    def reorder(self, row: Word, digits: Digits, number: Word, buckets: Word) -> None:
        self._find_starts(buckets)
        if not self.has_shortcut:
            self._swap_positions(row, number)
            return
        with self.code.when(digits.count.equals(1), taken=self.digits == 1):
            self._place_finally(row)
        with self.code.otherwise():
            self._swap_positions(row, number)

    def _find_starts(self, buckets: Word) -> None:
        """Only of the buckets in which this core has a key.

        A core publishes the size of each bucket, and in the lower half how many keys it has in
        lower ones. So one sum over the cores gives the size and the start of the whole bucket.
        """
        code, cores = self.code, self.target.cores
        total, listed = code.variable("total", 0), code.variable("listed", 0)
        with self.each_bucket(buckets) as indices:
            for index, size in zip(indices, loaded(self.counts, indices, "size"), strict=True):
                self.counts[index], self.filled[listed.get()] = total.get() | size << 16, index
                total.set(total.get() + size)
                listed.set(listed.get() + (size + 0xFFFF >> 16))
        self._publish(buckets, self.buckets)
        ends = self.others.at(0, BUCKETS), self.exchange.at(0, 0, EXCHANGE_PITCH)
        code.wait(code.copy(*ends, buckets, cores, expected=self.buckets * cores))
        used = max(1, min(self.buckets, self.settings.expected_distinct))
        trips = used * (1 - (1 - 1 / used) ** self.share)
        with code.loop("at", 0, listed.get(), trips=trips) as at:
            bucket, whole = self.filled[at].named("bucket"), code.word(0)
            parts = loaded(self.others, (bucket + core * BUCKETS for core in range(cores)), "part")
            for core, part in enumerate(parts):
                self.earlier[core], whole = whole, (whole + part).named("whole")
            start = (whole & 0xFFFF).named("start")
            self.counts[bucket] = start + (self.earlier[code.core] >> 16)
            if self.runs is not None:
                self.runs[bucket] = whole + (start - 1 << 16)

    def _place_finally(self, row: Word) -> None:
        """`runs` has the first and the last rank of each bucket."""
        code, outs = self.code, self.outs

        def place(indices: Sequence[Word]) -> None:
            for index in indices:
                (rank,), (digit,) = self.new_ranks([index])
                if SortResult.places in outs:
                    outs[SortResult.places][row, rank] = index + self.first
                if self.runs is not None:
                    run = self.runs[digit].named("run")
                    ends = (run & 0xFFFF).max(rank & -ROUND) + (run >> 16).min(rank | ROUND - 1)
                    outs[SortResult.claims][row, ends - rank] = index + self.first

        # Every output must be written. Nobody reads this one, so any bytes will do.
        with self._if_any():
            unused = self.ranking.at(0, self.first)
            code.copy(unused, self.order.at(), self.size, expected=self.share)
        self.batches("placed", place, width=8)
        code.wait()
        if self.rows > 1:
            code.barrier()

    def _swap_positions(self, row: Word, number: Word) -> None:
        code = self.code
        with code.when(number.equals(0), taken=1 / self.digits):
            self.number_positions()
        self.scatter(lambda rank, position: self.ranking.__setitem__((0, rank), position))
        code.barrier()
        with self._if_any():
            source = self.ranking.at(0, self.first)
            code.wait(code.copy(self.order.at(), source, self.size, expected=self.share))
        for first in range(0, self.length, self.block):
            self._look_up(row, first)

    def _look_up(self, row: Word, first: int) -> None:
        """Positions outside the block find the 0 after it."""

        def look_up(indices: Sequence[Word]) -> None:
            positions = loaded(self.order, indices, "position")
            if self.blocks > 1:
                positions = [(position - first).min(self.block) for position in positions]
            keys = loaded(self.table, positions, "key")
            if first:
                known = loaded(self.held, indices, "known")
                keys = [key | other for key, other in zip(keys, known, strict=True)]
            for index, key in zip(indices, keys, strict=True):
                self.held[index] = key

        if self.blocks > 1:
            self.fetch_keys(self.table, row, first, min(self.block, self.length - first))
            self.code.wait()
        self.batches("merged" if first else "found", look_up)


def candidates(op: SortOp, target: Target) -> Iterator[gpsimd.OperatorOp]:
    yield (_SharedRows if op.settings.shares_rows else _WholeRows)(op, target).code.finish()
