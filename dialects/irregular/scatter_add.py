"""Sums of updates by the row that each one names."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from xdsl.irdl import irdl_op_definition
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.irregular.idiom import IdiomOp
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.target import TRN3

RUN_WORDS = TRN3.copy_row_bytes // 4
"""The most that a core puts in order at a time."""
BIN_ELEMENTS = 2048
"""The most float sums that a core holds at a time."""
FLOAT_SUM_WORDS = 4
"""What a float sum takes while it is being made. An integer sum takes one word."""
GUARD_BITS = 16
"""What a float sum keeps below the last place of its largest term."""


def power_of_two_within(limit: int) -> int:
    return 1 << limit.bit_length() - 1


@dataclass(frozen=True)
class ScatterAddSettings:
    rows: int
    width: int
    padding: int
    """How many targets are out of bounds on purpose."""
    checked: bool
    """Whether any further target out of bounds is an error. Otherwise it is skipped."""
    packed: bool = False
    """Whether each step shares a word with its target, which takes a width of 1."""
    expected_exact: bool = False
    expected_updates: int = 0
    """Those of the core that has most."""
    expected_rows: int = 0
    """The distinct ones among them."""
    expected_runs: int = 1
    """How many runs have updates for one of that core's bins."""


@dataclass(frozen=True)
class ScatterLayout:
    """The table is cut into bins of adjacent rows, and the updates into runs of partitions."""

    rows: int
    width: int
    columns: int
    """Targets in each partition."""

    @cached_property
    def cores(self) -> int:
        is_small = self.columns == 1 and self.rows * self.width <= BIN_ELEMENTS
        return 1 if is_small and TRN3.partitions * self.record_words <= RUN_WORDS else TRN3.cores

    @property
    def record_words(self) -> int:
        return 1 + self.width

    @cached_property
    def run_partitions(self) -> int:
        most = power_of_two_within(RUN_WORDS // (self.columns * self.record_words))
        return min(most, TRN3.partitions // self.cores)

    @property
    def runs(self) -> int:
        return TRN3.partitions // self.run_partitions

    @property
    def run_length(self) -> int:
        return self.run_partitions * self.columns

    @cached_property
    def bin_rows(self) -> int:
        spread = 1 << ((self.rows - 1) // TRN3.partitions).bit_length()
        return min(spread, power_of_two_within(BIN_ELEMENTS // self.width))

    @property
    def bin_elements(self) -> int:
        return self.bin_rows * self.width

    @cached_property
    def partition_bins(self) -> int:
        """One, or a whole number of the groups that a core sums at a time."""
        needed = -(-self.rows // (self.bin_rows * TRN3.partitions))
        return 1 if needed == 1 else -(-needed // FLOAT_SUM_WORDS) * FLOAT_SUM_WORDS

    @property
    def partition_rows(self) -> int:
        return self.partition_bins * self.bin_rows

    @property
    def partitions(self) -> int:
        return TRN3.partitions if self.partition_bins == 1 else -(-self.rows // self.partition_rows)

    @property
    def bins(self) -> int:
        return self.partitions * self.partition_bins

    @property
    def padded_rows(self) -> int:
        return self.bins * self.bin_rows

    @property
    def packed_bits(self) -> int:
        """What a word has left for a step, below a target that may be `padded_rows`."""
        return 32 - self.padded_rows.bit_length()

    @property
    def ins(self) -> dict[str, nki.TensorType]:
        amounts = (TRN3.partitions, self.columns * self.width)
        return {
            "targets": nki.TensorType.of(DType.int32, (TRN3.partitions, self.columns)),
            "updates": nki.TensorType.of(DType.float32, amounts),
            "steps": nki.TensorType.of(DType.int32, amounts),
            "exact": nki.TensorType.of(DType.float32, (TRN3.partitions, 1)),
        }

    @property
    def outs(self) -> dict[str, nki.TensorType]:
        sums = (self.partitions, self.partition_rows * self.width)
        records = (self.runs, self.run_length * self.record_words)
        return {
            "sums": nki.TensorType.of(DType.int32, sums),
            "are_floats": nki.TensorType.of(DType.uint32, (self.partitions, 1)),
            "runs": nki.TensorType.of(DType.uint32, records),
            "starts": nki.TensorType.of(DType.uint16, (self.runs, self.bins + 2)),
        }


@irdl_op_definition
class ScatterAddOp(IdiomOp):
    """For each element of a table, the sum of the updates whose target is its row.

    `(targets, updates, steps, exact) -> (sums, are_floats, runs, starts)`, shaped as `layout` says.
    Each target has `width` updates, and as many steps: even integers that may stand in for them.
    `sums` is the table in row-major order, and is 0 exactly where no target names the row.

    If no word of `exact` is 0, `are_floats` is 0 and a sum is that of the steps, plus 1, wrapping.
    Otherwise `are_floats` is 1 and a sum is the negated float32 sum of the updates: each is cut
    towards zero 16 bits below the last place of the largest, and the total is rounded once,
    to +0.0 if it is zero. Infinities and NaN add as IEEE has it. So no order of summation shows.

    If `packed`, a word of `steps` has a signed step in its lowest `packed_bits`. Above is a target,
    which replaces the other wherever the steps are used, and is in bounds below `padded_rows`.

    The cores exchange their work through the other two. Each row of `runs` has its partitions'
    records, last first and then stably sorted by bin, with those out of bounds in a last bin. A
    record is a target and its steps or updates, or a packed word; those fill the row twice.
    `starts` has the word at which each bin starts, and the end.
    """

    name = "irregular.scatter_add"

    SETTINGS: ClassVar = ScatterAddSettings

    @property
    def layout(self) -> ScatterLayout:
        settings: ScatterAddSettings = self.settings
        return ScatterLayout(settings.rows, settings.width, self.ins[0].shape[1])

    def verify_(self) -> None:
        super().verify_()
        settings: ScatterAddSettings = self.settings
        if not self.ins:
            raise VerifyException("expected a tile of targets")
        if not (0 < settings.rows < 1 << 30 and 0 < settings.width <= BIN_ELEMENTS):
            raise VerifyException(
                f"expected a table of at least one row of 1 to {BIN_ELEMENTS} elements, "
                f"found {settings.rows} x {settings.width}"
            )
        expected = (settings.expected_updates, settings.expected_rows, settings.expected_runs)
        if min(settings.padding, *expected) < 0:
            raise VerifyException("expected counts of 0 or more")
        if settings.packed and settings.width > 1:
            raise VerifyException(f"expected packed steps with a width of 1, not {settings.width}")
        layout = self.layout
        if (words := layout.columns * layout.record_words) > RUN_WORDS:
            raise VerifyException(
                f"expected at most {RUN_WORDS} targets and updates in a partition, found {words}"
            )
        for found, tiles in ((self.ins, layout.ins), (self.outs, layout.outs)):
            if found != tuple(tiles.values()):
                listed = ", ".join(f"{k}: {t.dtype}{list(t.shape)}" for k, t in tiles.items())
                raise VerifyException(f"expected the tiles ({listed})")
