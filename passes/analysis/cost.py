"""The fastest of a few schedules for a map, by the static estimate, and what it costs."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, i32, i64
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint

from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.blocking import Blocking, LoopShape, blockings, loop_shapes
from gpsimd_compiler.passes.analysis.operator_cycles import Estimator, OperatorCost, estimate
from gpsimd_compiler.passes.analysis.stages import WORK, Stage, Stages
from gpsimd_compiler.passes.maps.operator_builder import OperatorBuilder, build_operator
from gpsimd_compiler.passes.maps.stage_loops import Buffer, Buffers, LoopBuilder, StageLoops
from gpsimd_compiler.target import Target

__all__ = ["OperatorCost", "Schedule", "fastest_among", "fastest_schedule", "operator_cost"]

_WORTHWHILE = 0.01
"""The share of the time that more code or more copies must save."""
_MOST_REMEMBERED = 256


class Schedule(NamedTuple):
    blocks: Blocking
    shapes: tuple[LoopShape, ...]
    cost: OperatorCost


class _Nest:
    """The loops of a stage in one order. They are built once, and tried at several sizes."""

    def __init__(self, stage: Stage, rows_innermost: bool, buffers: Buffers) -> None:
        self._block = Block()
        builder = LoopBuilder(InsertPoint.at_end(self._block))
        builder.insert(rows := arith.ConstantOp(IntegerAttr(1, IndexType())))
        loops = StageLoops(builder, InsertPoint.before(rows))
        loops.build(stage, LoopShape(rows_innermost, 1), buffers, rows.result)
        self._rows = rows
        *_, self._inner = (op for op in self._block.walk() if isinstance(op, scf.ForOp))

    def cycles(self, blocks: Blocking, unroll: int, estimator: Estimator) -> float:
        self._rows.value = IntegerAttr(blocks.rows_per_block, IndexType())
        self._inner.attributes[gpsimd.UNROLL] = IntegerAttr(unroll, i64)
        return estimator.cycles(self._block)


def _stand_in_buffers(stages: Stages) -> Buffers:
    slot = [arith.ConstantOp(IntegerAttr(0, IndexType())).result]
    work = memref.AllocaOp.get(i32, shape=[1, stages.work_width])
    buffers: dict[tuple[str, int], Buffer] = {WORK: Buffer(work.memref)}
    for side, packs in (("in", stages.ins), ("out", stages.outs)):
        for number, pack in enumerate(packs):
            memory = memref.AllocaOp.get(IntegerType(pack.dtype.bits), shape=[1, 1, pack.width])
            buffers[side, number] = Buffer(memory.memref, slot)
    return buffers


class _Search:
    def __init__(self, region: irregular.MapOp, stages: Stages, target: Target) -> None:
        self._region, self._stages, self._c = region, stages, target.cycles
        self._estimator, self._buffers = Estimator(target), _stand_in_buffers(stages)
        self._nests: dict[tuple[Stage, bool], _Nest] = {}

    def _fastest(
        self, stage: Stage, shapes: list[LoopShape], blocks: Blocking
    ) -> tuple[float, LoopShape]:
        """The cycles of a stage for a full block, and the loops that give them."""
        cycles: dict[LoopShape, float] = {}
        for shape in shapes:
            if (key := (stage, shape.rows_innermost)) not in self._nests:
                self._nests[key] = _Nest(*key, self._buffers)
            cycles[shape] = self._nests[key].cycles(blocks, shape.unroll, self._estimator)
        enough = min(cycles.values()) * (1 + _WORTHWHILE)
        good = (shape for shape in shapes if cycles[shape] <= enough)
        best = min(good, key=lambda shape: (shape.unroll, cycles[shape]))
        return cycles[best], best

    def _shape(self, stage: Stage, blocks: Blocking) -> LoopShape:
        shapes = loop_shapes(stage, blocks)
        return shapes[0] if len(shapes) == 1 else self._fastest(stage, shapes, blocks)[1]

    def _cycles(self, blocks: Blocking) -> float:
        """Of an operator with the real copies, in which an empty loop stands for the stages."""
        fastest = (self._fastest(s, loop_shapes(s, blocks), blocks) for s in self._stages.stages)
        row_cycles = sum(cycles for cycles, _ in fastest) / blocks.rows_per_block

        def compute(builder: LoopBuilder, _: StageLoops, __: Buffers, rows: SSAValue) -> None:
            with builder.counting("row", rows, unroll=blocks.rows_per_block):
                self._estimator.assume(builder.point.block, row_cycles)

        operator = OperatorBuilder(self._region, self._stages, blocks, compute).operator
        return self._estimator.cycles(operator.body.block)

    def _may_beat(self, finer: Blocking, best: Blocking) -> bool:
        """Smaller blocks share rows more evenly, or shorten the copies that nothing hides."""
        packs, c = (*self._stages.ins, *self._stages.outs), self._c
        row_cycles = c.idma_per_kb * sum(pack.slot_bytes for pack in packs) / 1024
        saved = (best.rows_per_block - finer.rows_per_block) * row_cycles
        added = (finer.blocks_per_core - best.blocks_per_core) * len(packs) * c.idma_submit
        least = best.rows_per_core * sum(s.lanes * s.size for s in self._stages.stages) * c.issue
        return finer.rows_per_core < best.rows_per_core or saved - added > _WORTHWHILE * least

    def best(self, candidates: list[Blocking]) -> tuple[Blocking, tuple[LoopShape, ...]]:
        best, least = candidates[0], None
        for blocks in candidates[1:]:
            if self._may_beat(blocks, best):
                least = least or self._cycles(best)
                if (cycles := self._cycles(blocks)) < least * (1 - _WORTHWHILE):
                    best, least = blocks, cycles
        return best, tuple(self._shape(stage, best) for stage in self._stages.stages)


def fastest_among(
    region: irregular.MapOp, stages: Stages, candidates: list[Blocking]
) -> tuple[Blocking, tuple[LoopShape, ...]]:
    """`candidates` are in the order of `blockings`."""
    return _Search(region, stages, target_of(region)).best(candidates)


def _search(region: irregular.MapOp, target: Target) -> Schedule | None:
    stages = Stages(region)
    if not (candidates := blockings(region, stages, target)):
        return None
    blocks, shapes = fastest_among(region, stages, candidates)
    operator = build_operator(region, stages, blocks, shapes)
    return Schedule(blocks, shapes, estimate(operator, target))


def _content(region: irregular.MapOp) -> Hashable:
    """All that a schedule depends on, but for the target."""
    numbers: dict[SSAValue, int] = {value: n for n, value in enumerate(region.block.args)}
    ops: list[Hashable] = []
    for op in region.block.ops:
        table = op.table.layout if isinstance(op, irregular.LookupOp) else None
        operands = tuple(numbers[operand] for operand in op.operands)
        ops.append((op.name, operands, *op.properties.values(), *op.result_types, table))
        numbers.update((result, len(numbers)) for result in op.results)
    return region.partitions, region.slots, region.input_ports, region.output_ports, tuple(ops)


_remembered: dict[Hashable, Schedule | None] = {}


def fastest_schedule(region: irregular.MapOp) -> Schedule | None:
    """None if a row does not fit a core, or if the map lacks inputs or outputs."""
    if not region.inputs or not region.outputs:
        return None
    target = target_of(region)
    key = (_content(region), target)
    if key not in _remembered:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        _remembered[key] = _search(region, target)
    return _remembered[key]


def operator_cost(region: irregular.MapOp) -> OperatorCost | None:
    """Of the fastest schedule, if there is one."""
    schedule = fastest_schedule(region)
    return schedule.cost if schedule is not None else None
