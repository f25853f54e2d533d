"""The loops over rows and lanes that compute one block of an operator."""

from __future__ import annotations

from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, cast

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, MemRefType, UnitAttr, f32, i32, i64
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.passes.analysis.blocking import LoopShape
from gpsimd_compiler.passes.analysis.body_ranges import literal_values
from gpsimd_compiler.passes.analysis.intervals import float_bits
from gpsimd_compiler.passes.analysis.stages import Place, Progression, Stage
from gpsimd_compiler.passes.maps.builder import BodyBuilder, width


class LoopBuilder(BodyBuilder):
    """Builds nested `scf` ops from the outside in."""

    def index(self, value: int) -> SSAValue:
        return self.add(arith.ConstantOp(IntegerAttr(value, IndexType())))

    @contextmanager
    def inside(self, block: Block) -> Generator[None]:
        """Builds in a block, and ends it with an empty `scf.yield` if it has no terminator then."""
        outer, self.point = self.point, InsertPoint.at_end(block)
        yield
        if not isinstance(block.last_op, scf.YieldOp):
            self.insert(scf.YieldOp())
        self.point = outer

    @contextmanager
    def counting(self, name: str, count: SSAValue, unroll: int = 1) -> Generator[SSAValue]:
        """A loop from 0 whose iterations must not depend on each other."""
        body = Block(arg_types=[IndexType()])
        body.args[0].name_hint = name
        loop = scf.ForOp(self.index(0), count, self.index(1), [], body)
        loop.attributes[gpsimd.INDEPENDENT] = UnitAttr()
        # Also a factor of 1 is stated, or the C++ compiler may unroll beyond our size estimate.
        loop.attributes[gpsimd.UNROLL] = IntegerAttr(unroll, i64)
        self.insert(loop)
        with self.inside(body):
            yield body.args[0]

    @contextmanager
    def only_if(self, condition: SSAValue) -> Generator[None]:
        self.insert(scf.IfOp(condition, [], Region(body := Block())))
        with self.inside(body):
            yield


class Buffer(NamedTuple):
    """A local array of rows, which is one slot of `memory` if it is copied to or from a tile."""

    memory: SSAValue
    slot: Sequence[SSAValue] = ()


Buffers = Mapping[tuple[str, int], Buffer]


def _word(value: float) -> int:
    return float_bits(value) if isinstance(value, float) else value % (1 << 32)


class StageLoops:
    """Builds the loops of the stages of one operator. Their constants go to `data`."""

    def __init__(self, builder: LoopBuilder, data: InsertPoint) -> None:
        self._builder, self._data = builder, BodyBuilder(data)
        self._tables: dict[irregular.TableOp, SSAValue] = {}

    def build(self, stage: Stage, shape: LoopShape, buffers: Buffers, rows: SSAValue) -> None:
        builder, unroll = self._builder, shape.unroll
        if stage.lanes == 1:
            per_lane = self._lane_values(stage, builder.index(0))
            with builder.counting("row", rows, unroll) as row:
                self._body(stage, buffers, row, *per_lane)
        elif shape.rows_innermost:
            with builder.counting("lane", builder.index(stage.lanes)) as lane:
                per_lane = self._lane_values(stage, lane)
                with builder.counting("row", rows, unroll) as row:
                    self._body(stage, buffers, row, *per_lane)
        else:
            with builder.counting("row", rows) as row:
                per_row = {
                    value: self._load(value, place, buffers, row, builder.index(place.columns[0]))
                    for value, place in stage.loads.items()
                    if len(set(place.columns)) == 1
                }
                with builder.counting("lane", builder.index(stage.lanes), unroll) as lane:
                    _, constants, columns = self._lane_values(stage, lane)
                    self._body(stage, buffers, row, lane, constants | per_row, columns)

    def _load(
        self, value: SSAValue, place: Place, buffers: Buffers, row: SSAValue, column: SSAValue
    ) -> SSAValue:
        builder, (memory, slot) = self._builder, buffers[place.buffer]
        stored = builder.add(
            memref.LoadOp.get(memory, [*slot, row, column]), value.name_hint or "x"
        )
        if width(stored) < 32 and not place.dtype.is_unsigned:
            stored = builder.add(arith.ExtSIOp(stored, i32))
        return builder.bitcast(builder.resize(stored, width(value)), value.type)

    def _array(self, name: str, rows: Sequence[Sequence[float]]) -> SSAValue:
        self._data.location = self._builder.location
        type = MemRefType(i32, [len(rows), len(rows[0])])
        return self._data.add(gpsimd.DataOp(type, [_word(v) for row in rows for v in row]), name)

    def _lane_values(
        self, stage: Stage, lane: SSAValue
    ) -> tuple[SSAValue, dict[SSAValue, SSAValue], dict[tuple[int, ...], SSAValue]]:
        """What depends on the lane alone: itself, its constants, and the columns that it uses."""
        builder = self._builder
        constants: dict[SSAValue, SSAValue] = {}
        columns: dict[tuple[int, ...], SSAValue] = {}
        listed = [*(literal_values(v) or () for v in stage.lane_constants), *stage.column_tables]
        if listed:
            table = self._array("per_lane", list(zip(*listed, strict=True)))
            entries = (
                builder.add(memref.LoadOp.get(table, [lane, builder.index(field)]))
                for field in range(len(listed))
            )
            for value in stage.lane_constants:
                entry = builder.resize(next(entries), width(value))
                constants[value] = builder.bitcast(entry, value.type)
                constants[value].name_hint = value.name_hint or "k"
            for each in stage.column_tables:
                columns[each] = builder.add(arith.IndexCastOp(next(entries), IndexType()), "column")
        for place in (*stage.loads.values(), *(place for _, place in stage.stores)):
            if place.columns not in columns and (rule := Progression.of(place.columns)):
                columns[place.columns] = self._column(rule, lane)
        return lane, constants, columns

    def _column(self, rule: Progression, lane: SSAValue) -> SSAValue:
        builder = self._builder
        if rule.step == 0:
            return builder.index(rule.start)
        for op, operand in ((arith.DivUIOp, rule.run), (arith.MuliOp, abs(rule.step))):
            lane = builder.binary(op, lane, builder.index(operand)) if operand > 1 else lane
        if rule.step < 0:
            return builder.binary(arith.SubiOp, builder.index(rule.start), lane)
        return builder.binary(arith.AddiOp, builder.index(rule.start), lane) if rule.start else lane

    def _body(
        self,
        stage: Stage,
        buffers: Buffers,
        row: SSAValue,
        lane: SSAValue,
        constants: Mapping[SSAValue, SSAValue],
        columns: Mapping[tuple[int, ...], SSAValue],
    ) -> None:
        builder, values, outer_location = self._builder, dict(constants), self._builder.location

        def element(place: Place) -> tuple[SSAValue, list[SSAValue]]:
            buffer = buffers[place.buffer]
            return buffer.memory, [*buffer.slot, row, columns[place.columns]]

        def fetch(value: SSAValue) -> SSAValue:
            if value in values:
                return values[value]
            if (place := stage.loads.get(value)) is None:
                values[value] = builder.add(cast(Operation, value.owner).clone())
            else:
                values[value] = self._load(value, place, buffers, row, columns[place.columns])
            return values[value]

        # Each result is stored as soon as it exists, which frees its register.
        pending: dict[SSAValue, list[Place]] = {}
        for value, place in stage.stores:
            pending.setdefault(value, []).append(place)

        def store(value: SSAValue) -> None:
            for place in pending.pop(value, ()):
                word = fetch(value)
                word = builder.bitcast(word, i32) if word.type == f32 else word
                builder.insert(
                    memref.StoreOp.get(builder.resize(word, place.dtype.bits), *element(place))
                )

        for op in stage.frugal_order:
            builder.location = op.location
            values[op.results[0]] = self._compute(op, [fetch(v) for v in op.operands], lane)
            store(op.results[0])
        for value in list(pending):
            store(value)
        builder.location = outer_location

    def _compute(self, op: Operation, operands: Sequence[SSAValue], lane: SSAValue) -> SSAValue:
        builder = self._builder
        if isinstance(op, irregular.CheckedIndexOp):
            limit = builder.constant(op.bound)
            with builder.only_if(builder.add(arith.CmpiOp(operands[0], limit, "uge"))):
                builder.insert(gpsimd.FailOp())
            return builder.add(arith.MinUIOp(operands[0], builder.constant(op.bound - 1)), "index")
        if isinstance(op, irregular.LookupOp):
            if op.table not in self._tables:
                rows = op.rows.view("uint32") if op.result.type == f32 else op.rows
                self._tables[op.table] = self._array("table", rows.tolist())
            index = builder.add(arith.IndexCastOp(operands[0], IndexType()))
            entry = builder.add(memref.LoadOp.get(self._tables[op.table], [index, lane]), "entry")
            return builder.bitcast(entry, op.result.type)
        copy = op.clone(dict(zip(op.operands, operands, strict=True)))
        return builder.add(copy, op.results[0].name_hint)
