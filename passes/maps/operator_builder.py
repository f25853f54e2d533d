"""The buffers, copies and loop over blocks of an operator, for a given schedule."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import IndexType, IntegerType, i32
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.irregular.packing import Pack
from gpsimd_compiler.dialects.locations import located
from gpsimd_compiler.passes.analysis.blocking import Blocking, LoopShape
from gpsimd_compiler.passes.analysis.stages import WORK, Stages
from gpsimd_compiler.passes.maps.stage_loops import Buffer, Buffers, LoopBuilder, StageLoops

Compute = Callable[[LoopBuilder, StageLoops, Buffers, SSAValue], None]
"""Builds the work on one block, given its buffers and its number of rows."""


class Sequel:
    """What an operator does with its results while a core still has them. By default, nothing."""

    dropped: Container[int] = ()
    """The packs of results that need no tile, since nothing else reads them."""
    outs: Sequence[nki.TensorType] = ()
    """Its own tiles, which follow the map's."""

    def open(self, builder: LoopBuilder, tiles: Sequence[SSAValue]) -> None:
        """On every core, before the first fetch."""

    def read(self, buffers: Buffers, first: SSAValue, begin: SSAValue, end: SSAValue) -> None:
        """The buffers start with the unit `first`. Those from `begin` to `end` are this core's."""

    def close(self) -> None:
        """On every core, after the last block."""


class OperatorBuilder:
    """Builds one operator: each core walks its share block by block."""

    def __init__(
        self,
        region: irregular.MapOp,
        stages: Stages,
        blocks: Blocking,
        compute: Compute,
        sequel: Sequel | None = None,
    ) -> None:
        self._region, self._blocks, self._compute, self._sequel = region, blocks, compute, sequel
        rest = sequel or Sequel()
        flushed = [number for number in range(len(stages.outs)) if number not in rest.dropped]
        ins = [pack.tile_type(region) for pack in stages.ins]
        outs = [*(stages.outs[number].tile_type(region) for number in flushed), *rest.outs]
        self.operator = located(gpsimd.OperatorOp.empty(region.symbol, ins, outs), region.location)
        self._builder = builder = LoopBuilder(InsertPoint.at_end(self.operator.body.block))
        builder.location = region.location

        self._local = {
            (side, number): self._allocate(side, pack)
            for side, packs in (("in", stages.ins), ("out", stages.outs))
            for number, pack in enumerate(packs)
        }
        self._ins = self._ports("in", dict(enumerate(stages.ins)), self.operator.ins)
        self._outs = self._ports("out", {n: stages.outs[n] for n in flushed}, self.operator.outs)
        self._work = None
        if stages.work_width:
            shape = [blocks.rows_per_block, stages.work_width]
            self._work = builder.add(memref.AllocaOp.get(i32, shape=shape), "work")
        builder.insert(share := gpsimd.SplitOp(blocks.units))
        self._begin, self._end = share.begin, share.end
        share.begin.name_hint, share.end.name_hint = "share", "end"
        self._loops = StageLoops(builder, InsertPoint.before(share))
        rest.open(builder, self.operator.outs[len(flushed) :])

        # A core with no share must not queue a copy of nothing.
        with builder.only_if(builder.add(arith.CmpiOp(self._begin, self._end, "ult"))):
            first = self._begin
            if blocks.overlaps:
                last = builder.index(blocks.units - blocks.units_per_block)
                first = builder.add(arith.MinUIOp(first, last), "first")
            ticket = self._copy(gpsimd.FetchOp, self._ins, first, builder.index(0))
            if blocks.buffers == 1:
                builder.insert(gpsimd.WaitOp(ticket))
                self._compute_and_flush(first, builder.index(0))
            else:
                self._pipeline(ticket)
            if sequel is None:
                builder.insert(gpsimd.WaitOp())
        if sequel is not None:
            sequel.close()
            builder.insert(gpsimd.WaitOp())

    def _allocate(self, side: str, pack: Pack) -> SSAValue:
        shape = [self._blocks.buffers, self._blocks.rows_per_block, pack.width]
        memory = memref.AllocaOp.get(IntegerType(pack.dtype.bits), shape=shape)
        name = side if pack.dtype.size == 4 else f"{side}{pack.dtype.bits}bit"
        return self._builder.add(memory, name)

    def _ports(
        self, side: str, packs: Mapping[int, Pack], tiles: Sequence[SSAValue]
    ) -> list[tuple[Pack, SSAValue, SSAValue]]:
        """Each pack that is copied, with its tile and its local buffer."""
        ports = [(packs[n], t, self._local[side, n]) for n, t in zip(packs, tiles, strict=False)]
        for _, tile, memory in ports:
            tile.name_hint = f"{memory.name_hint}_tile"
        return ports

    def _units_from(self, unit: SSAValue) -> SSAValue:
        builder, most = self._builder, self._builder.index(self._blocks.units_per_block)
        if self._blocks.has_only_full_blocks:
            return most
        return builder.binary(arith.MinUIOp, builder.binary(arith.SubiOp, self._end, unit), most)

    def _copy(
        self,
        kind: type[gpsimd.CopyOp],
        side: Sequence[tuple[Pack, SSAValue, SSAValue]],
        unit: SSAValue,
        slot: SSAValue,
    ) -> SSAValue:
        """Queues the copies of the block that starts at `unit`, and gives the last ticket."""
        builder, rows, tickets = self._builder, self._blocks.rows_per_unit, list[SSAValue]()
        parts = self._region.slots // rows
        for pack, tile, memory in side:
            place = (unit, self._units_from(unit), builder.index(0))
            if parts > 1:
                partition = builder.binary(arith.DivUIOp, unit, builder.index(parts))
                part = builder.binary(arith.RemUIOp, unit, builder.index(parts))
                column = builder.binary(arith.MuliOp, part, builder.index(rows * pack.width))
                place = (partition, builder.index(1), column)
            tickets.append(
                builder.add(kind(tile, place, rows * pack.width, memory, slot), "ticket")
            )
        return tickets[-1]

    def _compute_and_flush(self, unit: SSAValue, slot: SSAValue) -> None:
        builder, blocks = self._builder, self._blocks
        rows = builder.index(blocks.rows_per_block)
        if not blocks.has_only_full_blocks:
            rows = self._units_from(unit)
            if blocks.rows_per_unit > 1:
                rows = builder.binary(arith.MuliOp, rows, builder.index(blocks.rows_per_unit))
            rows.name_hint = "rows"
        buffers = {key: Buffer(memory, [slot]) for key, memory in self._local.items()}
        if self._work is not None:
            buffers[WORK] = Buffer(self._work)
        self._compute(builder, self._loops, buffers, rows)
        if blocks.overlaps:
            self._flush_share(unit)
        elif self._outs:
            self._copy(gpsimd.FlushOp, self._outs, unit, slot)
        if self._sequel is not None:
            end = builder.binary(arith.AddiOp, unit, self._units_from(unit))
            own = (self._begin, self._end) if blocks.overlaps else (unit, end)
            self._sequel.read(buffers, unit, *own)

    def _flush_share(self, first: SSAValue) -> None:
        """Of a block that starts at `first`, only the partitions that are this core's."""
        builder, zero = self._builder, self._builder.constant(0)

        def word(index: SSAValue) -> SSAValue:
            return builder.add(arith.IndexCastOp(index, i32))

        for pack, tile, memory in self._outs:
            elements = self._blocks.rows_per_unit * pack.width
            dropped = builder.binary(arith.SubiOp, self._begin, first)
            start = builder.binary(arith.MuliOp, dropped, builder.index(elements))
            ends = gpsimd.End(tile, word(self._begin), zero), gpsimd.End(memory, zero, word(start))
            partitions = word(builder.binary(arith.SubiOp, self._end, self._begin))
            builder.add(gpsimd.DmaOp(*ends, partitions, builder.constant(elements)), "ticket")

    def _pipeline(self, first_ticket: SSAValue) -> None:
        """Fetches the next block and flushes the last while this one is computed.

        Copies finish in order. So the wait for a block's fetch also covers the flush from two
        blocks before, whose buffer is about to be reused.
        """
        builder = self._builder
        step = builder.index(self._blocks.units_per_block)
        body = Block(arg_types=[IndexType(), IndexType(), gpsimd.TicketType()])
        unit, slot, ticket = body.args
        unit.name_hint, slot.name_hint, ticket.name_hint = "block", "slot", "pending"
        builder.insert(
            scf.ForOp(self._begin, self._end, step, [builder.index(0), first_ticket], body)
        )
        with builder.inside(body):
            builder.insert(gpsimd.WaitOp(ticket))
            following = builder.add(arith.AddiOp(unit, step), "next")
            other = builder.binary(arith.XOrIOp, slot, builder.index(1))
            has_next = builder.add(arith.CmpiOp(following, self._end, "ult"))
            more, done = Block(), Block()
            prefetch = scf.IfOp(has_next, [ticket.type], Region(more), Region(done))
            next_ticket = builder.add(prefetch, "prefetched")
            with builder.inside(more):
                fetched = self._copy(gpsimd.FetchOp, self._ins, following, other)
                builder.insert(scf.YieldOp(fetched))
            with builder.inside(done):
                builder.insert(scf.YieldOp(ticket))
            self._compute_and_flush(unit, slot)
            builder.insert(scf.YieldOp(other, next_ticket))


def build_operator(
    region: irregular.MapOp,
    stages: Stages,
    blocks: Blocking,
    shapes: Sequence[LoopShape],
    sequel: Sequel | None = None,
) -> gpsimd.OperatorOp:
    """It is in no module, and the map stays as it is."""

    def compute(_: LoopBuilder, loops: StageLoops, buffers: Buffers, rows: SSAValue) -> None:
        for stage, shape in zip(stages.stages, shapes, strict=True):
            loops.build(stage, shape, buffers, rows)

    return OperatorBuilder(region, stages, blocks, compute, sequel).operator
