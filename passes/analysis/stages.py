"""Cutting the body of a map into loops.

A stage is a loop over rows and lanes whose values stay in registers. A new one starts wherever
lanes are moved or their number changes, and what crosses that line goes through a local buffer.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.dialects.irregular.packing import Pack, packs
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.body_ranges import literal_values

WORK = ("work", 0)
"""The buffer between stages. The others are ("in", n) and ("out", n), for the n-th pack."""


class Place(NamedTuple):
    """Where each lane of a value lies in a row of a buffer."""

    buffer: tuple[str, int]
    dtype: DType
    columns: tuple[int, ...]


@dataclass(eq=False)
class Stage:
    lanes: int
    ops: list[Operation] = field(default_factory=list[Operation])
    loads: dict[SSAValue, Place] = field(default_factory=dict[SSAValue, Place])
    stores: list[tuple[SSAValue, Place]] = field(default_factory=list[tuple[SSAValue, Place]])

    @property
    def size(self) -> int:
        """The ops for one lane of one row."""
        return len(self.ops) + len(self.loads) + len(self.stores)

    @property
    def frugal_order(self) -> list[Operation]:
        """The ops, with each that is the last to need a value as early as it can be.

        Products stay where they are, to fill the stalls of others.
        """
        users = defaultdict[SSAValue, dict[Operation, None]](dict)
        for op in self.ops:
            for value in (v for v in op.operands if literal_values(v) is None):
                users[value][op] = None
        held, order = set[SSAValue](), dict[Operation, None]()

        def frees_a_register(op: Operation) -> bool:
            if isinstance(op, arith.MuliOp | gpsimd.MulHighOp):
                return False
            needed = [value for value in op.operands if value in users]
            return held.issuperset(needed) and any(len(users[value]) == 1 for value in needed)

        for first in self.ops:
            pending = [first]
            while pending:
                if (op := pending.pop()) in order:
                    continue
                order[op] = None
                held.update(touched := [v for v in (*op.operands, *op.results) if v in users])
                for value in touched:
                    users[value].pop(op, None)
                pending += [u for v in touched for u in reversed(users[v]) if frees_a_register(u)]
        return list(order)

    @property
    def lane_constants(self) -> list[SSAValue]:
        used = [*(v for op in self.ops for v in op.operands), *(v for v, _ in self.stores)]
        return [v for v in dict.fromkeys(used) if isinstance(v.owner, irregular.ConstantOp)]

    @property
    def column_tables(self) -> list[tuple[int, ...]]:
        """The columns of the loads that follow no formula."""
        columns = dict.fromkeys(place.columns for place in self.loads.values())
        return [listed for listed in columns if Progression.of(listed) is None]


class Progression(NamedTuple):
    """Columns `start + step * (lane // run)`."""

    start: int
    step: int
    run: int

    @staticmethod
    def of(columns: tuple[int, ...]) -> Progression | None:
        run = next((lane for lane, column in enumerate(columns) if column != columns[0]), None)
        if run is None:
            return Progression(columns[0], 0, 1)
        start, step = columns[0], columns[run] - columns[0]
        fits = all(column == start + step * (lane // run) for lane, column in enumerate(columns))
        return Progression(start, step, run) if fits else None


def _port_places(ports: list[irregular.Port], packed: list[Pack], side: str) -> Iterator[Place]:
    for number, port in enumerate(ports):
        which = next(n for n, pack in enumerate(packed) if number in pack.columns)
        start = packed[which].columns[number]
        yield Place((side, which), port.dtype, tuple(range(start, start + port.lanes)))


class Stages:
    def __init__(self, region: irregular.MapOp) -> None:
        self.ins, self.outs = packs(region.inputs), packs(region.outputs)
        self.work_width = 0
        self._lanes = region.lane_counts()
        inputs = _port_places(region.inputs, self.ins, "in")
        self._inputs: dict[SSAValue, Place] = dict(zip(region.block.args, inputs, strict=True))
        self._stages: dict[tuple[int, int], Stage] = {}
        self._level: dict[SSAValue, int] = {}
        self._kept: dict[SSAValue, Place] = {}

        computed = [
            op for op in region.block.ops if op.results and self._is_computed(op.results[0])
        ]
        for op in computed:
            self._level[op.results[0]] = self._first_level(op.operands, self._lanes[op.results[0]])
        outputs = zip(region.yielded, _port_places(region.outputs, self.outs, "out"), strict=True)
        stores = [(v, place, self._first_level([v], len(place.columns))) for v, place in outputs]
        self._sink(computed, [(value, len(place.columns), level) for value, place, level in stores])

        for op in computed:
            level, lanes = self._level[op.results[0]], self._lanes[op.results[0]]
            self._stage_using(level, lanes, *op.operands).ops.append(op)
        for value, place, level in stores:
            self._stage_using(level, len(place.columns), value).stores.append((value, place))
        self.stages = [self._stages[key] for key in sorted(self._stages)]

    def _is_computed(self, value: SSAValue) -> bool:
        is_free = isinstance(value.owner, irregular.TakeOp) or literal_values(value) is not None
        return value not in self._inputs and not is_free

    def _picks(self, value: SSAValue) -> list[irregular.Pick]:
        if isinstance(value.owner, irregular.TakeOp):
            return value.owner.resolved_picks
        return [(value, lane) for lane in range(self._lanes[value])]

    def _sources(self, value: SSAValue) -> list[SSAValue]:
        if not isinstance(value.owner, irregular.TakeOp):
            return [value]
        return list(dict.fromkeys(source for source, _ in self._picks(value)))

    def _is_direct(self, value: SSAValue) -> bool:
        """Whether it can be loaded straight from one fetched buffer."""
        places = [self._inputs.get(source) for source in self._sources(value)]
        return None not in places and len({place[:2] for place in places if place}) == 1

    def _first_level(self, values: Sequence[SSAValue], lanes: int) -> int:
        """The first level at which a stage of so many lanes can have all the values."""
        levels = [0]
        for value in values:
            if value in self._level:
                levels.append(self._level[value] + (self._lanes[value] != lanes))
            elif literal_values(value) is None and not self._is_direct(value):
                levels += [self._level.get(source, 0) + 1 for source in self._sources(value)]
        return max(levels)

    def _sink(self, computed: list[Operation], uses: list[tuple[SSAValue, int, int]]) -> None:
        """Moves each op to the last level that its users allow, to share a loop with them.

        A use is a value, and the lanes and level of the stage that needs it.
        """
        last: dict[SSAValue, int] = {}

        def need(value: SSAValue, lanes: int, level: int) -> None:
            for source in self._sources(value):
                latest = level - (source is not value or self._lanes[source] != lanes)
                last[source] = min(last.get(source, latest), latest)

        for use in uses:
            need(*use)
        for op in reversed(computed):
            result = op.results[0]
            self._level[result] = last.get(result, self._level[result])
            for operand in op.operands:
                need(operand, self._lanes[result], self._level[result])

    def _stage_using(self, level: int, lanes: int, *values: SSAValue) -> Stage:
        stage = self._stages.setdefault((level, lanes), Stage(lanes))
        for value in values:
            is_local = self._level.get(value) == level and self._lanes[value] == lanes
            if not is_local and literal_values(value) is None and value not in stage.loads:
                stage.loads[value] = self._place(value)
        return stage

    def _place(self, value: SSAValue) -> Place:
        is_direct = self._is_direct(value)
        homes = {s: self._inputs[s] if is_direct else self._keep(s) for s in self._sources(value)}
        columns = (
            homes[s].columns[min(lane, self._lanes[s] - 1)] for s, lane in self._picks(value)
        )
        return next(iter(homes.values()))._replace(columns=tuple(columns))

    def _keep(self, value: SSAValue) -> Place:
        """Has a value stored in the work buffer."""
        if value not in self._kept:
            lanes, start = self._lanes[value], self.work_width
            self.work_width += lanes
            self._kept[value] = Place(WORK, DType.uint32, tuple(range(start, start + lanes)))
            stage = self._stage_using(self._level.get(value, 0), lanes, value)
            stage.stores.append((value, self._kept[value]))
        return self._kept[value]
