"""The operator for `irregular.scatter_add`.

Each core sorts a share of the updates by bin. After one meeting, each sums the bins of its own
range of rows in local memory, a few at a time, and reads only the updates that fall in them.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager

from xdsl.dialects import arith

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.irregular.scatter_add import (
    BIN_ELEMENTS,
    FLOAT_SUM_WORDS,
    ScatterAddOp,
    ScatterAddSettings,
    power_of_two_within,
)
from gpsimd_compiler.passes.operators import wide_sums
from gpsimd_compiler.passes.operators.code import Code, Tile, Variable
from gpsimd_compiler.passes.operators.scatter_runs import UNROLL, RunSorter, lanes, record_words
from gpsimd_compiler.passes.operators.words import Flag, Word
from gpsimd_compiler.target import Target

_ZEROS = 64
_LEAST_IN_A_BIN = 2
"""With fewer updates of a run, a second counter for each bin cannot pay."""
_UNDOING_CYCLES = 8
"""To clear the sums that one word of the records has touched."""
_PLUS_INFINITY, _MINUS_INFINITY = 0x100, 0x200
"""Noted beside a sum's exponent. NaN counts as both."""


def candidates(op: ScatterAddOp, target: Target) -> Iterable[gpsimd.OperatorOp]:
    yield _Operator(op, target, ways=1).build()
    length = op.layout.run_length
    if length % 2 == 0 and length >= _LEAST_IN_A_BIN * op.layout.bins:
        yield _Operator(op, target, ways=2).build()


class _Operator:
    def __init__(self, op: ScatterAddOp, target: Target, ways: int) -> None:
        self._cycles = target.cycles
        self._settings: ScatterAddSettings = op.settings
        self._layout = layout = op.layout
        self._partitions = target.partitions
        self._code = code = Code(op, [*layout.ins, *layout.outs])
        self._updates, self._steps, self._exact = code.tiles[1:4]
        self._sums, self._are_floats, self._runs, self._starts = code.tiles[4:]

        self._integer_bins, self._float_bins = (
            min(power_of_two_within(most // layout.bin_elements), self._partitions // layout.cores)
            for most in (FLOAT_SUM_WORDS * BIN_ELEMENTS, BIN_ELEMENTS)
        )
        self._run_words = layout.run_length * layout.record_words
        self._sum_words = FLOAT_SUM_WORDS * self._float_bins * layout.bin_elements
        words = max(self._sum_words, self._run_words, self._partitions)
        # First a run as it arrives, and then the sums.
        self._work = code.array("work", -(-words // _ZEROS) * _ZEROS)
        self._records = code.array("records", self._run_words)
        self._filled = code.variable("filled", 0)
        self._zeros = code.array("zeros", _ZEROS)
        # First where each bin of one run starts, and then where a few bins do in every run.
        self._bounds = code.array(
            "bounds", max(layout.bins + 2, layout.runs * (self._integer_bins + 1)), bits=16
        )
        self._sorter = RunSorter(code, layout, ways, self._work, self._records, self._bounds)

    def build(self) -> gpsimd.OperatorOp:
        code = self._code
        with code.loop("word", 0, _ZEROS, unroll=UNROLL) as word:
            self._zeros[word] = 0
        exact = self._least_flag()
        with code.when(exact.differs(0), taken=self._settings.expected_exact):
            words = self._integer_bins * self._layout.bin_elements
            self._share_out(self._steps, self._settings.packed, words)
            self._sum_integers()
        with code.otherwise():
            self._share_out(self._updates, is_packed=False, sum_words=self._sum_words)
            self._sum_floats()
        # These slow stores pass while the last sums leave.
        count = self._layout.partitions
        first = code.core * -(-count // self._layout.cores)
        with code.loop("partition", first, self._share_end(count)) as partition:
            self._are_floats[partition, 0] = exact ^ 1
        code.wait()
        return code.finish()

    def _share_out(self, amounts: Tile, is_packed: bool, sum_words: int) -> None:
        """Sorts this core's runs, and meets the others with its sums cleared."""
        code, layout, words = self._code, self._layout, record_words(self._layout, is_packed)
        outside = code.variable("outside", 0) if self._settings.checked else None
        first = code.core * -(-layout.runs // layout.cores)
        in_use = -(-layout.run_length * words // _ZEROS) * _ZEROS
        with code.loop("run", first, self._share_end(layout.runs)) as run:
            tickets = self._sorter.fetch(run, amounts, is_packed)
            if in_use < sum_words:
                with code.when(run.equals(first), taken=layout.cores / layout.runs):
                    self._clear(sum_words, in_use)
            self._sorter.sort(run, tickets, is_packed, outside)
        self._clear(min(in_use, sum_words))
        code.wait()
        self._meet(outside, self._settings.padding * words)

    def _meet(self, outside: Variable | None, padding: int) -> None:
        """Only padding takes a sum over the cores to tell from a fault. A barrier costs less."""
        code, is_alone = self._code, self._layout.cores == 1
        if outside is not None and padding and not is_alone:
            total = code.scan(outside.get())[1]
            with code.when(code.core.equals(0) & total.differs(padding)):
                code.fail()
            return
        if not is_alone:
            code.barrier()
        if outside is not None:
            is_wrong = outside.get().differs(padding)
            with code.when(code.core.equals(0) & is_wrong if is_alone else is_wrong):
                code.fail()

    def _share_end(self, count: int) -> Word:
        return ((self._code.core + 1) * -(-count // self._layout.cores)).min(count)

    def _least_flag(self) -> Word:
        code = self._code
        code.wait(code.copy(self._work.at(), self._exact.at(), 1, self._partitions))
        least = code.variable("least", 1)
        with code.loop("partition", 0, self._partitions, 4) as partition:
            a, b, c, d = (self._work[partition + step] for step in range(4))
            least.set(least.get().min(a.min(b).min(c.min(d))))
        return least.get().named("is_exact")

    def _clear(self, end: int, first: int = 0) -> None:
        """`first` is a multiple of `_ZEROS`."""
        rows = -(-(end - first) // _ZEROS)
        self._code.copy(self._work.at(first), self._zeros.at(pitch=0), _ZEROS, rows)

    def _own_groups(self, bins: int) -> int:
        return -(-self._layout.bins // (bins * self._layout.cores))

    def _busy_share(self, bins: int) -> float:
        """The part of a core's groups that are expected to have updates."""
        return min(1, self._settings.expected_rows / self._own_groups(bins))

    @contextmanager
    def _groups(
        self, bins: int, clear: Callable[[Word, Word], None]
    ) -> Generator[tuple[Word, Variable]]:
        """Gives the first row of each of this core's groups of bins, and then stores its sums.

        The variable counts the batches in which the group's records came. `clear` gets both.
        """
        code, layout = self._code, self._layout
        first, end = code.core * self._own_groups(bins), self._share_end(layout.bins // bins)
        with code.loop("group", first, end) as group:
            bin = (group * bins).named("bin")
            code.wait(code.copy(self._bounds.at(), self._starts.at(0, bin), bins + 1, layout.runs))
            batches = code.variable("batches", 0)
            yield (first_row := (bin * layout.bin_rows).named("first_row")), batches
            place = self._sums.at(bin)
            if (count := layout.partition_bins) > 1:
                column = bin % count * layout.bin_elements
                place = self._sums.at(bin // count, column, pitch=layout.bin_elements)
            code.copy(place, self._work.at(), layout.bin_elements, bins)
            needed = self._busy_share(bins) * (1 - 1 / self._own_groups(bins))
            with code.when((batches.get() > 0) & (group + 1 < end), taken=needed):
                clear(first_row, batches.get())

    def _expected_records(self, bins: int, words: int) -> tuple[float, float]:
        """For each group, the batches and the records in one."""
        records = self._settings.expected_updates / self._own_groups(bins)
        batches = max(1, records * words / self._run_words)
        return batches, records / batches

    @contextmanager
    def _batches(self, bins: int, record_size: int, batches: Variable) -> Generator[Word]:
        """Fetches the group's part of as many runs as fit at a time, and gives their words."""
        code, layout = self._code, self._layout
        trips, records = self._expected_records(bins, record_size)
        parts = min(records, max(1, self._settings.expected_runs / trips))
        run, filled = code.variable("run", 0), self._filled

        def part() -> tuple[Word, Word]:
            at = run.get().min(layout.runs - 1) * (bins + 1)
            start = self._bounds[at].named("start")
            return start, (self._bounds[at + bins] - start).named("words")

        with code.repeat(lambda: run.get() < layout.runs, trips=trips):
            filled.set(0)

            def fits() -> Flag:
                return (run.get() < layout.runs) & (filled.get() + part()[1] <= self._run_words)

            with code.repeat(fits, trips=layout.runs / trips):
                start, words = part()
                with code.when(words > 0, taken=min(1, parts * trips / layout.runs)):
                    size = records / max(1, parts) * record_size
                    src = self._runs.at(run.get(), start)
                    code.copy(self._records.at(filled.get()), src, words, expected=size)
                filled.set(filled.get() + words)
                run.set(run.get() + 1)
            code.wait()
            batches.set(batches.get() + filled.get().min(1))
            yield filled.get()

    def _sum_integers(self) -> None:
        code, layout, bins = self._code, self._layout, self._integer_bins
        size, work = record_words(layout, self._settings.packed), self._work
        trips, unroll = self._expected_records(bins, size)[1], UNROLL if layout.width == 1 else 1
        with (
            self._groups(bins, self._clear_integers) as (first_row, batches),
            self._batches(bins, size, batches) as words,
            code.loop("record", 0, words, size, unroll=unroll, trips=trips) as record,
        ):
            key = self._records[record].named("key")
            if self._settings.packed:
                at = ((key >> layout.packed_bits) - first_row).named("at")
                spare = 32 - layout.packed_bits
                work[at] = work[at] + (key << spare).combined(arith.ShRSIOp, spare) | 1
                return
            start = ((key - first_row) * layout.width).named("start")
            for lane in lanes(code, layout.width):
                work[start + lane] = work[start + lane] + self._records[record + 1 + lane] | 1

    def _clear_integers(self, first_row: Word, batches: Word) -> None:
        """If a group's records are few and still at hand, only the sums that they name."""
        code, layout, bins = self._code, self._layout, self._integer_bins
        size, words = record_words(layout, self._settings.packed), bins * layout.bin_elements
        cycles = self._cycles.idma_fixed + self._cycles.idma_per_kb * words * 4 / 1024
        most, filled = int(cycles / _UNDOING_CYCLES), self._filled.get()
        trips, records = self._expected_records(bins, size)
        records /= self._busy_share(bins) or 1
        is_few = batches.equals(1) & (filled <= most)
        with code.when(is_few, taken=trips == 1 and records * size <= most):
            code.wait()
            with code.loop(
                "undone", 0, filled, size, unroll=4 // size or 1, trips=records
            ) as record:
                row = self._records[record] >> self._settings.packed * layout.packed_bits
                start = ((row - first_row) * layout.width).named("start")
                for lane in lanes(code, layout.width):
                    self._work[start + lane] = 0
        with code.otherwise():
            self._clear(words)

    def _terms(self, words: Word, first_row: Word, trips: float) -> Iterable[tuple[Word, Word]]:
        """Loops over the updates of a batch, as an element of the group and the bits for it."""
        code, layout = self._code, self._layout
        with code.loop("record", 0, words, layout.record_words, trips=trips) as record:
            start = ((self._records[record] - first_row) * layout.width).named("start")
            for lane in lanes(code, layout.width, unroll=1):
                yield start + lane, self._records[record + 1 + lane].named("bits")

    def _sum_floats(self) -> None:
        """Finds each sum's largest term, adds at that scale, and rounds."""
        code, work, bins = self._code, self._work, self._float_bins
        highs, scales, touched = (part * bins * self._layout.bin_elements for part in (1, 2, 3))
        size = self._layout.record_words
        trips, records = self._expected_records(bins, size)
        sums = self._settings.expected_rows * self._layout.width / self._own_groups(bins)
        fresh = self._settings.expected_rows / max(1, self._settings.expected_updates)

        def add(words: Word, first_row: Word) -> None:
            for at, bits in self._terms(words, first_row, records):
                scale, exponent = work[at + scales].named("scale"), wide_sums.exponent_of(bits)
                low, high = work[at].named("low"), work[at + highs].named("high")
                work[at], work[at + highs] = wide_sums.with_term(low, high, bits, exponent, scale)
                with code.when(exponent.equals(wide_sums.SPECIAL_EXPONENT), taken=0):
                    kind = (bits >> 31).equals(0).pick(_PLUS_INFINITY, _MINUS_INFINITY)
                    is_nan = (bits << 9).differs(0)
                    work[at + scales] = scale | is_nan.pick(_PLUS_INFINITY | _MINUS_INFINITY, kind)

        def clear(_first_row: Word, _batches: Word) -> None:
            self._clear(highs)

        with self._groups(bins, clear) as (first_row, batches):
            count = code.variable("count", 0)
            with self._batches(bins, size, batches) as words:
                for at, bits in self._terms(words, first_row, records):
                    scale = work[at + scales].named("scale")
                    work[at + scales] = scale.max(wide_sums.exponent_of(bits))
                    with code.when(scale.equals(0), taken=min(1, fresh)):
                        work[count.get() + touched] = at
                        count.set(count.get() + 1)
            with code.when(batches.get() <= 1, taken=trips <= 1):
                add(self._filled.get(), first_row)
            with code.otherwise(), self._batches(bins, size, batches) as words:
                add(words, first_row)
            with code.loop("sum", 0, count.get(), trips=sums) as number:
                at = work[number + touched].named("at")
                self._round(at, at + highs, at + scales)

    def _round(self, low: Word, high: Word, scale_at: Word) -> None:
        code, work = self._code, self._work
        scale = work[scale_at].named("scale")
        bits = wide_sums.rounded(code, work[low].named("low"), work[high].named("high"), scale)
        work[low] = bits ^ wide_sums.SIGN
        with code.when(scale > wide_sums.SPECIAL_EXPONENT, taken=0):
            signed = (scale & _MINUS_INFINITY).equals(0).pick(0, wide_sums.SIGN)
            is_nan = scale >= _PLUS_INFINITY | _MINUS_INFINITY
            work[low] = is_nan.pick(wide_sums.NAN, signed | wide_sums.INFINITY) ^ wide_sums.SIGN
        work[high] = work[scale_at] = 0
