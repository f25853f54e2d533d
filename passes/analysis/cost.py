"""What an operator costs."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32
from xdsl.ir import Operation

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.analysis.blocking import Blocking, blocking, unroll_factor
from gpsimd_compiler.passes.analysis.stages import Stage, Stages
from gpsimd_compiler.target import TRN3

_TIMING = TRN3.cycles
_LOOP_INSTRUCTIONS = 4
_LANE_SETUP_INSTRUCTIONS = 8
_SOFT_FLOAT_CALL_INSTRUCTIONS = 6
_LOOP_SETUP_INSTRUCTIONS = 32
_OPERATOR_FIXED_BYTES = 768
_BYTES_PER_INSTRUCTION = 6
"""Three, and as much again for spills and literals."""


def _soft_float_cycles(op: Operation) -> float:
    if isinstance(op, arith.BitcastOp | arith.SelectOp | irregular.LookupOp):
        return 0
    if all(value.type != f32 for value in (*op.operands, *op.results)):
        return 0
    if isinstance(op, arith.AddfOp | arith.SubfOp | arith.MulfOp):
        return (
            _TIMING.soft_float_multiply if isinstance(op, arith.MulfOp) else _TIMING.soft_float_add
        )
    return _TIMING.soft_float_other * (2 if isinstance(op, irregular.RoundOp) else 1)


def _instructions(stage: Stage) -> int:
    """For one lane of one row, not counting the insides of soft-float routines."""
    branching = (arith.SelectOp, arith.CmpiOp, irregular.CheckedIndexOp, irregular.LookupOp)
    computing = sum(
        _SOFT_FLOAT_CALL_INSTRUCTIONS if _soft_float_cycles(op) else 1 + isinstance(op, branching)
        for op in stage.ops
    )
    return computing + len(stage.loads) + len(stage.stores)


def _code_bytes(stage: Stage, blocks: Blocking) -> int:
    size, unroll = _instructions(stage), unroll_factor(stage, blocks)
    # An unrolled loop is followed by one for the rows that are left over.
    instructions = size * (unroll + (unroll > 1)) + _LOOP_SETUP_INSTRUCTIONS
    return _BYTES_PER_INSTRUCTION * (instructions + 2 * len(stage.lane_constants))


@dataclass(frozen=True)
class OperatorCost:
    ns: float
    """From dispatch to return, without the markers, on the core that has most to do."""
    code_bytes: int
    data_bytes: int
    uses_soft_float: bool


def operator_cost(region: irregular.MapOp) -> OperatorCost | None:
    """Of the fastest schedule. None if a row does not fit a core."""
    if (blocks := blocking(region, stages := Stages(region))) is None:
        return None
    rows = blocks.units_per_core * blocks.rows_per_unit
    instructions, soft_float, code, data = 0.0, 0.0, _OPERATOR_FIXED_BYTES, 0
    for stage in stages.stages:
        size, unroll = _instructions(stage), unroll_factor(stage, blocks)
        tables = len(stage.lane_constants) + len(stage.column_tables)
        instructions += rows * stage.lanes * (size + _LOOP_INSTRUCTIONS / unroll)
        instructions += (
            blocks.blocks_per_core
            * (tables + _LANE_SETUP_INSTRUCTIONS)
            * (stage.lanes if tables else 1)
        )
        soft_float += rows * stage.lanes * sum(map(_soft_float_cycles, stage.ops))
        code += _code_bytes(stage, blocks)
        data += 4 * stage.lanes * tables
    lookups = (
        op for stage in stages.stages for op in stage.ops if isinstance(op, irregular.LookupOp)
    )
    data += sum(4 * table.array.size for table in {op.table for op in lookups})

    packs = (*stages.ins, *stages.outs)
    block_kb = blocks.rows_per_block * sum(pack.slot_bytes for pack in packs) / 1024
    copying = _TIMING.idma_fixed * len(packs) + _TIMING.idma_per_kb * block_kb
    computing = instructions * _TIMING.per_instruction + soft_float
    # The price of a call includes one small fetch and one small flush. Only the first fetch and the
    # last flush cannot overlap the computing.
    exposed = copying - 2 * _TIMING.idma_fixed
    cycles = exposed + max(computing, (blocks.blocks_per_core - 1) * copying)
    return OperatorCost(
        TRN3.timing.least_operator_ns + cycles / TRN3.timing.gpsimd_ghz, code, data, soft_float > 0
    )
