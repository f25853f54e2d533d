"""A kernel as it would be with some regions replaced by calls.

An input is copied into the call's tile where the instruction that read it stood, and a result is
copied out where the instruction that wrote it stood. The call goes just before the first copy out,
and whatever it depends on moves up in front of it. Nothing else changes its order.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import TracebackType
from typing import Self

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Block, Operation

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.irregular.packing import packs
from gpsimd_compiler.dialects.locations import located
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.dependences import Step, dependences
from gpsimd_compiler.passes.analysis.immediates import as_int32
from gpsimd_compiler.passes.analysis.liveness import overfilled
from gpsimd_compiler.passes.analysis.ordering import definitions, hoisting_order
from gpsimd_compiler.passes.editing.call_sites import new_tile, tile_copy
from gpsimd_compiler.passes.editing.guards import keep_inputs_alive

COPY_IN, COPY_OUT = "copy_in", "copy_out"
"""The attributes that mark a copy to or from a call's tile."""


def _staging(copy: Operation, mark: str) -> Operation:
    copy.attributes[mark] = UnitAttr()
    return copy


class _Side:
    """The tiles for the inputs, or for the outputs, of one call."""

    def __init__(self, region: irregular.MapOp, ports: Sequence[irregular.Port], name: str) -> None:
        self._region, self.ports, self._packs = region, ports, packs(ports)
        self.allocs = [new_tile(pack.tile_type(region), name) for pack in self._packs]
        self.tiles = [nki.View.whole(op.tensor) for op in self.allocs]

    def _place(self, port: int, slot: int) -> nki.View:
        pack, tile = next(
            p for p in zip(self._packs, self.tiles, strict=True) if port in p[0].columns
        )
        columns = tile.columns(slot * pack.width + pack.columns[port], self.ports[port].lanes)
        return columns.reinterpreted(self.ports[port].dtype)

    def _pieces(self, port: int, tile: int, view: nki.View) -> Iterator[tuple[nki.View, nki.View]]:
        """Each place of a port in the call's tile, with the part of `view` that belongs there."""
        lanes, chunks = self.ports[port].lanes, self._region.chunks
        for chunk in range(chunks):
            place = self._place(port, tile * chunks + chunk).first_rows(view.rows)
            # The last chunk overlaps the one before it, so that all have the same width.
            start = min(chunk * lanes, view.lanes - lanes)
            yield place, view if lanes == view.lanes else view.columns(start, lanes)

    def copies(self, port: int, tile: int, view: nki.View, inwards: bool) -> list[Operation]:
        if view.lanes != self.ports[port].lanes and not view.is_dense:
            staging = new_tile(nki.TensorType.of(view.dtype, (view.rows, view.lanes)), "dense")
            dense = nki.View.whole(staging.tensor)
            chunked = self.copies(port, tile, dense, inwards)
            if inwards:
                return [staging, tile_copy(dense, view), *chunked]
            return [staging, *chunked, tile_copy(view, dense)]
        pieces = list(self._pieces(port, tile, view))
        if inwards:
            return [_staging(tile_copy(place, part), COPY_IN) for place, part in pieces]
        # Every chunk has the whole of a narrow result, and one copy of it is enough.
        sources = {part: place for place, part in pieces}
        return [_staging(tile_copy(part, place), COPY_OUT) for part, place in sources.items()]

    def fills(self, port: int, tile: int, value: int) -> list[Operation]:
        chunks = self._region.chunks
        slots = range(tile * chunks, (tile + 1) * chunks)
        return [nki.instruction("memset", dst=self._place(port, s), value=value) for s in slots]

    def padding(self) -> Iterator[Operation]:
        """Fills the slots of short tiles, all of whose rows the operator will compute."""
        chunks = self._region.chunks
        for tile, rows in enumerate(self._region.tiles):
            if rows == self._region.partitions:
                continue
            for pack, whole in zip(self._packs, self.tiles, strict=True):
                slots = whole.columns(tile * chunks * pack.width, chunks * pack.width)
                yield nki.instruction("memset", dst=slots, value=0)
            for number, port in enumerate(self.ports):
                if port.padding:
                    yield from self.fills(number, tile, port.padding)


class _Site:
    def __init__(self, region: irregular.MapOp) -> None:
        self.ins = _Side(region, region.inputs, "call_in")
        self.outs = _Side(region, region.outputs, "call_out")
        self.call = gpsimd.CallOp.to(region.symbol, self.ins.tiles, self.outs.tiles)
        self.opening = [*self.ins.allocs, *self.ins.padding()]
        self.calling = [*self.outs.allocs, self.call, *keep_inputs_alive(self.call)]
        for op in (*self.opening, *self.calling):
            op.location = region.location
        self.copies_in: list[Operation] = []
        self.copies_out: list[Operation] = []

    def replace(self, op: nki.InstructionOp, member: irregular.Member) -> list[Operation]:
        """What stands in the place of a member."""
        ops: list[Operation] = []
        for feed in member.feeds:
            if isinstance(number := op.arguments.get(feed.parameter), int | float):
                copies = self.ins.fills(feed.input, member.tile, as_int32(number))
            else:
                view = feed.view(op, self.ins.ports[feed.input].lanes)
                copies = self.ins.copies(feed.input, member.tile, view, inwards=True)
            ops += [
                *([] if self.copies_in else self.opening),
                *(located(c, op.location) for c in copies),
            ]
            self.copies_in += copies
        if member.output is not None:
            copies = self.outs.copies(member.output, member.tile, op.view("dst"), inwards=False)
            ops += [
                *([] if self.copies_out else self.calling),
                *(located(c, op.location) for c in copies),
            ]
            self.copies_out += copies
        return ops


class Outline:
    """The new order of ops. Unless it is applied, it leaves the kernel as it was on exit."""

    def __init__(self, kernel: nki.KernelOp, regions: Sequence[irregular.MapOp]) -> None:
        self._block, self._target = kernel.body.block, target_of(kernel)
        self._sites = {region.symbol: _Site(region) for region in regions}
        self._listed: list[Operation] = []
        for op in self._block.ops:
            member = irregular.member(op)
            site = self._sites.get(member.region) if member is not None else None
            if member is None or site is None or not isinstance(op, nki.InstructionOp):
                self._listed.append(op)
            else:
                self._listed += site.replace(op, member)
        self._predecessors = self._find_predecessors()
        self._order = hoisting_order(self._predecessors, range(len(self._listed)))
        self.ops = None if self._order is None else [self._listed[step] for step in self._order]
        """None if the calls depend on each other in a circle."""

    def _find_predecessors(self) -> list[set[int]]:
        position = {op: step for step, op in enumerate(self._listed)}
        steps = [Step.of(op) for op in self._listed]
        # Copies in may still stand after their call, so its reads are ordered by hand.
        for site in self._sites.values():
            packed = {tile.tensor for tile in site.ins.tiles}
            for step in (position[op] for op in site.calling):
                accesses = [a for a in steps[step].accesses if _tensor(a) not in packed]
                steps[step] = Step(accesses)
        predecessors = [edges.predecessors for edges in dependences(steps)]
        for site in self._sites.values():
            predecessors[position[site.call]] |= {
                position[op] for op in site.opening + site.copies_in
            }
            for op in site.copies_out:
                predecessors[position[op]].add(position[site.calling[-1]])
        for step, defining in enumerate(definitions(self._listed)):
            predecessors[step] |= defining
        return predecessors

    def call_of(self, region: irregular.MapOp) -> gpsimd.CallOp:
        return self._sites[region.symbol].call

    def waits_for(self) -> dict[str, set[str]]:
        """For each region, those whose results it needs, however indirectly."""
        names = {site.call: name for name, site in self._sites.items()}
        before: dict[int, frozenset[str]] = {}
        found: dict[str, set[str]] = {}
        for step in self._order or ():
            before[step] = frozenset[str]().union(*(before[p] for p in self._predecessors[step]))
            if isinstance(op := self._listed[step], gpsimd.CallOp) and op in names:
                found[names[op]] = set(before[step])
                before[step] |= {names[op]}
        return found

    @property
    def overfilled(self) -> nki.Buffer | None:
        """The buffer that its tiles do not fit, unless the kernel's own needed as much."""
        assert self.ops is not None
        return overfilled(self._target, list(self._block.ops), self.ops)

    def apply(self) -> None:
        assert self.ops is not None
        adopt(self._block, self.ops)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        for op in self._listed:
            if op.parent is None:
                op.drop_all_references()


def adopt(block: Block, ops: Sequence[Operation]) -> None:
    """Makes these the ops of the block, and erases its others."""
    kept = set(ops)
    for op in list(block.ops):
        op.detach() if op in kept else block.erase_op(op)
    block.add_ops(ops)


def _tensor(access: nki.Access) -> object:
    return access.target.tensor if isinstance(access.target, nki.View) else None
