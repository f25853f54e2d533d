"""One core's share of a stable radix sort, from the lowest digit up.

A core holds some of a row's ranks: the position that has each so far, and its key. For each digit
it counts its keys, moves the positions to their new ranks, and looks up their keys again.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import groupby, pairwise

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
    Digits,
    RunningSummary,
    Summary,
    expected_digits,
)
from gpsimd_compiler.passes.operators.words import Word
from gpsimd_compiler.target import Target

_BATCH = 4
"""Elements whose loads are issued together, so that each hides the latency of the others."""
BUCKETS = 1 << DIGIT_BITS
_RANKED = (SortResult.values, SortResult.places, SortResult.claims)


def _tie_orders() -> Iterator[int]:
    """For each set of neighbours that are equal, the slot that each of eight takes, in nibbles."""
    for equal in range(1 << ROUND - 1):
        runs = groupby(range(ROUND), key=lambda slot: (~equal % (1 << slot)).bit_count())
        slots = [slot for _, run in runs for slot in reversed(list(run))]
        yield sum(slot << 4 * number for number, slot in enumerate(slots))


def loaded(array: Array, indices: Iterable[Number], name: str) -> list[Word]:
    return [array[index].named(name) for index in indices]


class Share(ABC):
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
        if SortResult.claims in self.outs or not self.settings.shares_rows:
            self.spare = code.array("spare", share, 16)
        self.counts = code.array("counts", EXCHANGE_PITCH)
        self.first: Number = 0
        """The first rank of this core's share."""
        self.size: Number = share

    def summary_of_row(self, own: Summary) -> Summary:
        return own

    @abstractmethod
    def reorder(self, row: Word, digits: Digits, number: Word, buckets: Word) -> None:
        """From `counts` and the slots in `held` to the next `order`, with its keys in `held`."""

    def batches(
        self, name: str, body: Callable[[Sequence[Word]], None], width: int = _BATCH
    ) -> None:
        """Calls `body` on the indices of the share, a few at a time. `width` divides 8."""
        code, size, rest = self.code, self.size, self.length % width
        whole = size if not rest else size & -width
        with code.loop(name, 0, whole, width, trips=self.share // width) as at:
            body([at + step for step in range(width)])
        if rest:
            with code.loop(f"last_{name}", whole, size, trips=rest) as at:
                body([at])

    @contextmanager
    def each_bucket(self, buckets: Word) -> Generator[list[Word]]:
        with self.code.loop("bucket", 0, buckets, _BATCH, trips=self.buckets / _BATCH) as bucket:
            yield [bucket + step for step in range(_BATCH)]

    def fetch_keys(self, into: Array, row: Word, first: int, count: int) -> None:
        longest = self.target.copy_row_bytes // 4
        for done in range(0, count, longest):
            source = self.keys.at(row, first + done)
            self.code.copy(into.at(done), source, min(longest, count - done))

    def sort(self, row: Word, unsorted: Array, is_cleared: bool) -> Digits:
        """`is_cleared` says that `counts` starts as zeros."""
        code, running = self.code, RunningSummary(self.code)

        def survey(indices: Sequence[Word]) -> None:
            keys = loaded(unsorted, indices, "key")
            for index, key in zip(indices, keys, strict=True) if unsorted is not self.held else ():
                self.held[index] = key
            running.include([Summary.of(key) for key in keys])

        self.batches("surveyed", survey, width=8)
        digits = Digits(code, self.summary_of_row(running.get()))
        with code.loop("number", 0, digits.count, trips=self.digits) as number:
            shift, buckets = digits.shift(number), digits.buckets(number)
            is_stale = code.when(number > 0, taken=1 - 1 / self.digits)
            with is_stale if is_cleared else nullcontext(), self.each_bucket(buckets) as indices:
                for index in indices:
                    self.counts[index] = 0
            with code.when(digits.has_no_negative, taken=not self.settings.expected_negative):
                self._count(lambda key: digits.of_positive(key, shift))
            with code.otherwise():
                self._count(lambda key: digits.of(key, shift))
            self.reorder(row, digits, number, buckets)
        return digits

    def _count(self, digit_of: Callable[[Word], Word]) -> None:
        """Replaces each key by its slot: its digit, and how many earlier keys have the same."""

        def count(indices: Sequence[Word]) -> None:
            found = [digit_of(key) for key in loaded(self.held, indices, "key")]
            for index, digit in zip(indices, found, strict=True):
                earlier = self.counts[digit].named("earlier")
                self.counts[digit] = earlier + 1
                self.held[index] = earlier << DIGIT_BITS | digit

        self.batches("counted", count)

    def number_positions(self) -> None:
        def number(indices: Sequence[Word]) -> None:
            for index in indices:
                self.order[index] = index + self.first

        self.batches("numbered", number, width=8)

    def new_ranks(self, indices: Sequence[Word]) -> tuple[list[Word], list[Word]]:
        """With their digits, once `counts` says where this core's part of each bucket starts."""
        slots = loaded(self.held, indices, "slot")
        digits = [(slot & BUCKETS - 1).named("digit") for slot in slots]
        pairs = zip(loaded(self.counts, digits, "start"), slots, strict=True)
        return [(start + (slot >> DIGIT_BITS)).named("rank") for start, slot in pairs], digits

    def scatter(self, put: Callable[[Word, Word], None]) -> None:
        """Calls `put` with each new rank and the position that has it."""

        def move(indices: Sequence[Word]) -> None:
            ranks, _ = self.new_ranks(indices)
            for rank, position in zip(ranks, loaded(self.order, indices, "position"), strict=True):
                put(rank, position)

        self.batches("moved", move)

    def write_results(self, row: Word) -> None:
        code, settings, outs = self.code, self.settings, self.outs
        if (remaining := outs.get(SortResult.remaining)) is not None:
            with code.loop("written", 0, self.size, trips=self.share) as at:
                is_struck = at + self.first < settings.struck
                remaining[row, self.order[at]] = is_struck.pick(settings.replacement, self.held[at])
        most = min(settings.count, self.share)
        if isinstance(self.first, int):
            wanted, guard = most, nullcontext()
        else:
            wanted = (settings.count - self.first).min(self.share).named("wanted")
            guard = code.when(self.first < settings.count, taken=1)
        with guard:
            for result in (name for name in _RANKED if name in outs):
                source, size = (self.held, 4) if result is SortResult.values else (self.order, 2)
                if result is SortResult.claims:
                    source = self._reverse_ties(wanted, most)
                # Only a whole row can be too long for one copy.
                longest = self.target.copy_row_bytes // size
                for done in range(0, most, longest):
                    length = wanted if most <= longest else min(longest, most - done)
                    place = outs[result].at(row, self.first + done)
                    code.copy(place, source.at(done), length, expected=min(longest, most - done))
        code.wait()

    def _reverse_ties(self, wanted: Number, most: int) -> Array:
        code = self.code
        tie_orders = code.data("tie_orders", list(_tie_orders()))
        with code.loop("at", 0, wanted, ROUND, trips=most // ROUND) as at:
            indices = [at + slot for slot in range(ROUND)]
            equal, keys = code.word(0), loaded(self.held, indices, "key")
            for slot, (key, other) in enumerate(pairwise(keys)):
                # This is 0 for the same bits, or for two zeros. A comparison would be a branch.
                difference = (key ^ other).min((key | other) << 1)
                equal |= difference.leading_zeros() >> 5 << slot
            slots = tie_orders[equal].named("slots")
            for slot, position in enumerate(loaded(self.order, indices, "position")):
                self.spare[at + (slots >> 4 * slot & ROUND - 1)] = position
        return self.spare
