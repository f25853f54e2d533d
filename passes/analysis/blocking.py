"""How an operator shares its rows among the cores, cuts them into blocks and unrolls its loops."""

from __future__ import annotations

from dataclasses import dataclass

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.analysis.stages import Stage, Stages
from gpsimd_compiler.target import TRN3

_ROWS_WORTH_A_BLOCK = 32
_BYTES_WORTH_A_BLOCK = 4096
_BLOCKS_FOR_OVERLAP = 4
_UNROLLED_OPS = 128


@dataclass(frozen=True)
class Blocking:
    """Cores share units. A unit is a whole partition, or some of the slots in one."""

    units: int
    rows_per_unit: int
    units_per_block: int
    buffers: int
    """Two if a core has several blocks, so that copies overlap the computing."""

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
        return self.units % self.units_per_block == self.units_per_core % self.units_per_block == 0


def rows_that_fit(stages: Stages) -> int:
    """How many rows a block may have, within the stack."""
    copied = sum(pack.slot_bytes for pack in (*stages.ins, *stages.outs))
    spills = 4 * max(len(stage.ops) + len(stage.loads) for stage in stages.stages)
    return max(0, TRN3.limits.stack_bytes - TRN3.frame_bytes - spills) // (
        2 * copied + 4 * stages.work_width
    )


def blocking(region: irregular.MapOp, stages: Stages) -> Blocking | None:
    """None if not even one row fits the stack, or one copy."""
    packs = (*stages.ins, *stages.outs)
    fitting = rows_that_fit(stages)
    longest = min(fitting, *(TRN3.copy_row_bytes // pack.slot_bytes for pack in packs))
    sizes = [size for size in range(1, min(longest, region.slots) + 1) if region.slots % size == 0]
    if not sizes:
        return None
    rows = region.partitions * region.slots
    rows_per_unit = max((size for size in sizes if rows // size >= TRN3.cores), default=1)
    units = rows // rows_per_unit
    units_per_core = -(-units // TRN3.cores)

    units_per_block = 1
    if rows_per_unit == region.slots:
        core_rows = units_per_core * rows_per_unit
        core_bytes = core_rows * sum(pack.slot_bytes for pack in packs)
        blocks = min(core_rows // _ROWS_WORTH_A_BLOCK, core_bytes // _BYTES_WORTH_A_BLOCK)
        blocks = max(blocks, core_bytes // (4 * _BYTES_WORTH_A_BLOCK), 1)
        wanted = -(-units_per_core // min(blocks, _BLOCKS_FOR_OVERLAP))
        units_per_block = min(wanted, fitting // rows_per_unit)
    return Blocking(units, rows_per_unit, units_per_block, 1 + (units_per_core > units_per_block))


def rows_innermost(stage: Stage, blocks: Blocking) -> bool:
    """Whether to take a lane at a time, which keeps what differs between lanes in registers."""
    columns = [place.columns for place in stage.loads.values()]
    moves_lanes = any(len(listed) > 1 and listed[1] != listed[0] + 1 for listed in columns)
    differs = bool(stage.lane_constants or stage.column_tables) or moves_lanes
    return blocks.rows_per_block >= min(stage.lanes, 4 if differs else stage.lanes)


def unroll_factor(stage: Stage, blocks: Blocking) -> int:
    """A power of two that makes the loop's own instructions small beside its body."""
    trips = blocks.rows_per_block if rows_innermost(stage, blocks) else stage.lanes
    size = len(stage.ops) + len(stage.loads) + len(stage.stores)
    return 1 << max(1, min(trips, 8, _UNROLLED_OPS // size)).bit_length() - 1
