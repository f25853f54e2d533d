"""Masked gathers that one list of hits can serve."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, cast

import numpy as np

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.views import merged_pattern, pattern_offsets
from gpsimd_compiler.passes.analysis.dependences import NOBODY
from gpsimd_compiler.passes.analysis.footprints import storage_of
from gpsimd_compiler.passes.compaction.facts import TileFacts
from gpsimd_compiler.passes.compaction.flow import Column, Lanes, RowFlow, Rows, Stage


@dataclass(frozen=True)
class Lookup:
    """One gather, whose row `p` is stored at element `start + p * pitch` of the output."""

    rows: Rows
    index: Column
    store: int
    start: int
    pitch: int

    @property
    def height(self) -> int:
        return self.index.height or self.index.read.view.rows

    @property
    def drops_rows(self) -> bool:
        """Whether more rows are fetched than stored."""
        return self.height < self.index.read.view.rows

    @property
    def columns(self) -> list[Column]:
        return [self.index, *(mask.column for mask in self.rows.masks)]


class Kind(NamedTuple):
    """What the lookups of a group have in common."""

    table: nki.View
    """The row at index 0."""
    stride: int
    extent: int
    skips: bool
    output: nki.View
    """The whole tensor, in the type that is stored."""
    stages: tuple[Stage, ...]
    masks: tuple[bool, ...]

    @property
    def bound(self) -> int:
        """Indices below this are in bounds, and their rows end inside the table."""
        table = self.table
        offsets = pattern_offsets(table.pattern, table.offset)
        if offsets.min() < 0 or self.stride < 1:
            return 0
        room = table.storage.bytes - (int(offsets.max()) + 1) * table.dtype.size
        return min(self.extent, room // self.stride + 1)


@dataclass
class Group:
    kind: Kind
    lookups: list[Lookup] = field(default_factory=list[Lookup])
    deadline: float = math.inf
    """The first step that must not come before any of its gathers or stores."""

    @property
    def steps(self) -> set[int]:
        return {step for lookup in self.lookups for step in lookup.rows.steps}


class Lookups:
    def __init__(self, facts: TileFacts) -> None:
        self._ops, self._edges = cast(list[nki.InstructionOp], facts.ops), facts.edges
        self._flow = RowFlow(facts)
        self._readers: dict[int, set[int]] = defaultdict(set)
        self._first_follower: dict[int, int] = {}
        self._table_changes: dict[int, int] = {}
        for step, edges in enumerate(self._edges):
            for earlier in edges.after_writes:
                self._readers[earlier].add(step)
            for earlier in edges.overwrites_writes | edges.after_writes:
                self._first_follower.setdefault(earlier, step)
            for earlier in edges.overwrites_reads & self._flow.held.keys():
                if self._writes_source_of(step, earlier):
                    self._table_changes.setdefault(earlier, step)

    def _writes_source_of(self, step: int, gather: int) -> bool:
        src = self._ops[gather].arguments.get("src")
        if not isinstance(src, nki.View) or src.buffer.on_chip:
            return False
        ops = (op for op in self._ops[step].walk() if isinstance(op, nki.ArgumentsOp))
        written = (a.target for op in ops for a in op.accesses() if nki.Effect.WRITE in a.effect)
        return storage_of(src) in map(storage_of, written)

    def groups(self) -> list[Group]:
        """The gathers and stores of each can all be put off until its last store."""
        groups, latest = list[Group](), dict[Kind, Group]()
        for store, lanes in self._flow.stores():
            kinds = {self._kind(store, rows) for _, rows in lanes}
            lookups = list(self._lookups(store, lanes))
            deadline = min(
                self._first_follower.get(store, math.inf),
                *(self._table_changes.get(rows.gather, math.inf) for _, rows in lanes),
            )
            if len(kinds) > 1 or len(lookups) < len(lanes) or deadline <= store:
                continue
            kind = kinds.pop()
            if not (kind.masks or kind.skips) or kind.table.tensor is kind.output.tensor:
                continue
            if kind not in latest or latest[kind].deadline <= store:
                latest[kind] = Group(kind)
                groups.append(latest[kind])
            latest[kind].lookups += lookups
            latest[kind].deadline = min(latest[kind].deadline, deadline)
        return groups

    def split_off_shared(self, group: Group) -> Group:
        """Takes out, and returns, the lookups whose tiles serve for more than being stored."""
        shared = Group(group.kind)
        while True:
            steps, stores = group.steps, {lookup.store for lookup in group.lookups}
            needed = {step for step in steps - stores if not self._readers[step] <= steps}
            # Indices and masks are still read after the rewrite.
            needed.update(*(c.read.writers for each in group.lookups for c in each.columns))
            stores = {
                each.store for each in group.lookups if not needed.isdisjoint(each.rows.steps)
            }
            if not stores:
                return shared
            shared.lookups += [each for each in group.lookups if each.store in stores]
            group.lookups = [each for each in group.lookups if each.store not in stores]

    def _kind(self, store: int, rows: Rows) -> Kind:
        gather, dst = self._ops[rows.gather], self._ops[store].view("dst")
        src = gather.view("src")
        index = cast(nki.DynamicIndex, src.index)
        return Kind(
            replace(src, pattern=((src.lanes, 1), *src.pattern[1:]), index=None),
            index.stride,
            index.extent,
            gather.arguments["oob_mode"] == "skip",
            nki.View(dst.tensor, dst.dtype, 0, ((1, dst.storage.bytes // dst.dtype.size),)),
            rows.stages,
            tuple(mask.keeps_at_zero for mask in rows.masks),
        )

    def _lookups(self, store: int, lanes: Lanes) -> Iterator[Lookup]:
        """Those whose rows land in one piece each, evenly spaced and apart from all others."""
        dst, src = self._ops[store].view("dst"), self._ops[store].view("src")
        width, (*outer, (stride, run)) = lanes[0][1].width, merged_pattern(dst.pattern)
        if width > 1 and (stride != 1 or run % width):
            return
        starts = pattern_offsets((*outer, (stride * width, run // width)), dst.offset)
        if len(starts) != src.rows * len(lanes) or (np.diff(np.sort(starts)) < width).any():
            return
        for places, (_, rows) in zip(starts.reshape(src.rows, -1).T, lanes, strict=True):
            pitches: set[int] = set(np.diff(places).tolist()) or {width}
            edges = self._edges[rows.gather]
            index = edges.read("src.index")
            is_plain = index.view.index is None and index.view.dtype.size == 4
            is_skip = self._ops[rows.gather].arguments["oob_mode"] == "skip"
            if is_skip and not rows.masks and edges.read("dst").is_untouched:
                continue
            if len(pitches) == 1 and min(pitches) > 0 and is_plain and NOBODY not in index.writers:
                column = Column(rows.gather, index, height=src.rows)
                yield Lookup(rows.cropped(src.rows), column, store, int(places[0]), min(pitches))
