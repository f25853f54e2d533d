"""The ways for an operator to share its rows, cut them into blocks and nest its loops."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.analysis.stages import Stage, Stages
from gpsimd_compiler.target import TRN3, Target

_BLOCKS_PER_CORE = (1, 2, 4, 8, 16)
_MOST_UNROLLED = 8
"""Beyond it, the rows of one trip are soon too far apart for the offset of a load."""
_UNROLLED_OPS = 128
"""All operators of a kernel share the room for code."""


@dataclass(frozen=True)
class Blocking:
    """Cores share units. A unit is a whole partition, or some of the slots in one."""

    units: int
    rows_per_unit: int
    units_per_block: int

    @property
    def buffers(self) -> int:
        """Two if a core has several blocks, so that copies overlap the computing."""
        return min(2, self.blocks_per_core)

    @property
    def rows_per_core(self) -> int:
        return self.units_per_core * self.rows_per_unit

    @property
    def units_per_core(self) -> int:
        return -(-self.units // TRN3.cores)

    @property
    def blocks_per_core(self) -> int:
        return -(-self.units_per_core // self.units_per_block)

    @property
    def rows_per_block(self) -> int:
        return self.units_per_block * self.rows_per_unit

    @property
    def has_only_full_blocks(self) -> bool:
        is_even = (
            self.units % self.units_per_block == self.units_per_core % self.units_per_block == 0
        )
        return is_even or self.overlaps

    @property
    def overlaps(self) -> bool:
        """Whether a short share is filled up with the units before it, whose results are dropped.

        That core still ends no later than the others, and every loop has a constant length.
        """
        return self.buffers == 1 and self.units % self.units_per_block != 0


class LoopShape(NamedTuple):
    """The loops of one stage."""

    rows_innermost: bool
    """Taking a lane at a time keeps what differs between lanes in registers."""
    unroll: int
    """Of the inner loop."""


def _rows_that_fit(stages: Stages, target: Target, buffers: int, reserved: int) -> int:
    """How many rows a block may have, within the stack."""
    copied = sum(pack.slot_bytes for pack in (*stages.ins, *stages.outs))
    spills = 4 * max(len(stage.ops) + len(stage.loads) for stage in stages.stages)
    # The runners give a core no more than a trn3 has.
    stack = int(min(target.limits.stack_bytes, TRN3.limits.stack_bytes))
    room = max(0, stack - target.frame_bytes - spills - reserved)
    return room // (buffers * copied + 4 * stages.work_width)


def blockings(
    region: irregular.MapOp, stages: Stages, target: Target, reserved: int = 0
) -> list[Blocking]:
    """Largest blocks first. There are none if not even one row fits the stack, or one copy.

    `reserved` bytes of the stack are for something else.
    """
    packs, slots = (*stages.ins, *stages.outs), region.slots
    longest = min(target.copy_row_bytes // pack.slot_bytes for pack in packs)
    alone, paired = (_rows_that_fit(stages, target, buffers, reserved) for buffers in (1, 2))
    if min(longest, paired) < 1:
        return []
    rows, partitions = region.partitions * slots, -(-region.partitions // target.cores)
    sizes = [size for size in range(1, min(longest, slots) + 1) if slots % size == 0]

    found: set[Blocking] = set()
    for count in _BLOCKS_PER_CORE:
        if slots in sizes:
            units = -(-partitions // count)
            is_alone = units == partitions and units * slots <= alone
            if units := units if is_alone else min(units, paired // slots):
                found.add(Blocking(region.partitions, slots, units))
        wanted = min(paired, -(-rows // (count * target.cores)))
        if (size := max(size for size in sizes if size <= wanted)) < slots:
            found.add(Blocking(rows // size, size, 1))
    return sorted(found, key=lambda blocks: -blocks.rows_per_block)


def loop_shapes(stage: Stage, blocks: Blocking) -> list[LoopShape]:
    """Those worth trying."""
    inner = {True: (blocks.rows_per_block, blocks.has_only_full_blocks)}
    if stage.lanes > 1:
        inner[False] = (stage.lanes, True)
        if blocks.rows_per_block == 1:
            del inner[True]
    shapes: list[LoopShape] = []
    for rows_innermost, (trips, is_constant) in inner.items():
        most = max(1, min(trips, _MOST_UNROLLED, _UNROLLED_OPS // stage.size))
        factors = {1 << exponent for exponent in range(most.bit_length())}
        factors |= {trips} if is_constant and trips == most else set()
        shapes += [LoopShape(rows_innermost, factor) for factor in sorted(factors)]
    return shapes
