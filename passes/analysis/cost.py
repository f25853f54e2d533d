"""A first price, in modelled nanoseconds, for built-in instructions and for operators.

Instructions take as long as their busiest engine or their longest chain, whichever is more. Every
Vector and Scalar Engine instruction is priced as a Vector one, and a run-time loop as one trip.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32
from xdsl.ir import Operation

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.nki.symbols import BITVEC_OPERATORS
from gpsimd_compiler.passes.analysis.blocking import Blocking, unroll_factor
from gpsimd_compiler.passes.analysis.dependences import Step, dependences
from gpsimd_compiler.passes.analysis.stages import Stage, Stages
from gpsimd_compiler.target import TRN3

_TIMING = TRN3.timing
_LOOP_INSTRUCTIONS = 4
_LANE_SETUP_INSTRUCTIONS = 8
_SOFT_FLOAT_CALL_INSTRUCTIONS = 6
_LOOP_SETUP_INSTRUCTIONS = 32
_OPERATOR_FIXED_BYTES = 768
_BYTES_PER_INSTRUCTION = 6
"""Three, and as much again for spills and literals."""


class _Price(NamedTuple):
    engine: str
    busy: float
    """How long it keeps its engine from unrelated work."""
    latency: float
    """From its operands being ready to its result being ready."""


def _price(op: Operation) -> _Price | None:
    if isinstance(op, gpsimd.CallOp):
        return _Price("gpsimd", op.modelled_ns, op.modelled_ns)
    if not isinstance(op, nki.InstructionOp):
        return None
    views = [access.target for access in op.accesses() if isinstance(access.target, nki.View)]
    if op.instruction.startswith("dma_"):
        indices = max((view.rows for view in views if view.index and view.index.per_row), default=0)
        indirect = _TIMING.indirect_dma_ns + indices * _TIMING.indirect_dma_per_index_ns
        busy = indirect if indices else _TIMING.direct_dma_ns
        moving = views[0].size * views[0].dtype.size / _TIMING.dma_bytes_per_ns
        return _Price("gpsimd", busy, max(busy, _TIMING.dma_latency_ns) + moving)
    lanes = max((view.lanes for view in views if view.buffer.on_chip), default=1)
    if op.uses_native_integers and (name := op.arguments["op"]) not in BITVEC_OPERATORS:
        per_element = {
            "add": _TIMING.gpsimd_add_per_element,
            "subtract": _TIMING.gpsimd_subtract_per_element,
            "multiply": _TIMING.gpsimd_multiply_per_element,
        }.get(cast(str, name), _TIMING.gpsimd_compare_per_element)
        busy = (_TIMING.gpsimd_fixed + per_element * lanes) / _TIMING.cycles_per_ns
        return _Price("gpsimd", busy, busy + _TIMING.gpsimd_dependent_ns)
    busy, alone = (
        (fixed + _TIMING.vector_per_element * lanes) / _TIMING.cycles_per_ns
        for fixed in (_TIMING.vector_independent_fixed, _TIMING.vector_fixed)
    )
    engine = "tensor" if op.instruction == "nc_matmul" else "vector"
    return _Price(engine, busy, alone + _TIMING.vector_dependent_ns)


def instructions_ns(ops: Sequence[Operation]) -> float:
    """The modelled time of these ops if nothing else ran."""
    priced = [(inner, price) for op in ops for inner in op.walk() if (price := _price(inner))]
    busy: Counter[str] = Counter()
    ready: list[float] = []
    for (_, price), edges in zip(
        priced, dependences([Step.of(op) for op, _ in priced]), strict=True
    ):
        busy[price.engine] += round(price.busy)
        ready.append(max((ready[step] for step in edges.after_writes), default=0) + price.latency)
    return max([0.0, *busy.values(), *ready])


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
    """For a whole call, on the core that has most to do."""
    code_bytes: int
    data_bytes: int
    uses_soft_float: bool


def operator_cost(stages: Stages, blocks: Blocking) -> OperatorCost:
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
    computing = instructions * _TIMING.cycles_per_instruction + soft_float
    # The price of a call includes one small fetch and one small flush. Only the first fetch and the
    # last flush cannot overlap the computing.
    exposed = copying - 2 * _TIMING.idma_fixed
    cycles = exposed + max(computing, (blocks.blocks_per_core - 1) * copying)
    return OperatorCost(
        _TIMING.call_ns + cycles / _TIMING.cycles_per_ns, code, data, soft_float > 0
    )
