"""The latency model: five engines and the DMA queues, running a kernel in dependence order.

A free engine takes the earliest instruction of the program whose operands are ready, and whose
result has room. A run-time loop starts when all before it has ended, and all after it waits for
its last trip.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from xdsl.ir import Operation

from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.dependences import Edges, Step, dependences
from gpsimd_compiler.passes.analysis.instruction_costs import Cost, Engine, cost_of, wait_ns
from gpsimd_compiler.passes.analysis.liveness import is_harmless, live_steps
from gpsimd_compiler.passes.analysis.tile_reuse import Waits, reuse_waits
from gpsimd_compiler.target import TRN3, Limits, Timing


@dataclass(slots=True)
class Slot:
    """What an engine does for an op, in modelled nanoseconds from the kernel's start."""

    op: Operation
    engine: Engine
    kind: Literal["instruction", "transfer", "markers", "operator", "loop"]
    """A loop has a slot on Sync for all its trips. Its body's slots are those of the first."""
    start: float
    released: float
    """When the engine can start something else. Up to here, slots of one engine do not overlap."""
    end: float


@dataclass(frozen=True)
class Timeline:
    slots: list[Slot]
    ns: float
    ops: Sequence[Operation]
    edges: Sequence[Edges]
    costs: dict[int, Cost]
    """By position in `ops`, for all but loops and what is free."""


def timeline(ops: Sequence[Operation], timing: Timing, *, keep_unused: bool = False) -> Timeline:
    """`ops` are those of a block. Results that nothing uses are free, unless `keep_unused`."""
    ops = [op for op in ops if isinstance(op, nki.ArgumentsOp)]
    edges = dependences(all_steps := [Step.of(op) for op in ops])
    live = sorted(live_steps([keep_unused or not is_harmless(op) for op in ops], edges))
    reuse = reuse_waits(ops, {step: all_steps[step] for step in live}, edges, _limits(ops))
    slots, now, all_costs = list[Slot](), 0.0, dict[int, Cost]()
    for are_loops, steps in groupby(live, lambda step: isinstance(ops[step], nki.LoopOp)):
        if are_loops:
            for step in steps:
                slots += _loop(ops[step], now, timing)
                now = slots[-1].end
            continue
        costs = {step: cost for step in steps if (cost := cost_of(ops[step], timing)) is not None}
        straight = _Scheduler(ops, edges, reuse, costs, now, timing).run()
        slots += straight
        all_costs |= costs
        now = max((slot.end for slot in straight), default=now)
    return Timeline(slots, now, ops, edges, all_costs)


def _limits(ops: Sequence[Operation]) -> Limits:
    """Those of the target of their module. Ops that are only being tried are in none."""
    return next((target_of(op) for op in ops if op.parent is not None), TRN3).limits


def _loop(op: Operation, start: float, timing: Timing) -> list[Slot]:
    assert isinstance(op, nki.LoopOp)
    body = timeline(list(op.body.ops), timing, keep_unused=True)
    first = start + timing.loop_entry_ns
    end = first + op.trips * (body.ns + timing.loop_trip_ns)
    shown = [
        replace(s, start=first + s.start, released=first + s.released, end=first + s.end)
        for s in (body.slots if op.trips >= 1 else ())
        if s.engine is not Engine.sync
    ]
    return [*shown, Slot(op, Engine.sync, "loop", start, end, end)]


class _Scheduler:
    """List scheduling of the steps that have `costs`."""

    def __init__(
        self,
        ops: Sequence[Operation],
        edges: Sequence[Edges],
        reuse: Waits,
        costs: dict[int, Cost],
        start: float,
        timing: Timing,
    ) -> None:
        self._ops, self._edges, self._costs, self._timing = ops, edges, costs, timing
        self._start, self._free = start, dict.fromkeys(Engine, start)
        self._ends: dict[int, list[Slot]] = {}
        """The last slot of a step. A join has one for each engine."""
        self._waits = {engine: wait_ns(engine, timing) for engine in Engine}
        self._awaits: dict[int, list[Slot]] = {}
        self._waited_until: dict[tuple[Engine, Engine], float] = defaultdict(float)
        self._before = {step: [p for p in edges[step].predecessors if p in costs] for step in costs}
        for step in costs if reuse else ():
            self._add_waits(step, reuse)
        self._coming: dict[Engine, list[tuple[float, int]]] = {engine: [] for engine in Engine}
        self._ready: dict[Engine, list[int]] = {engine: [] for engine in Engine}

    def _add_waits(self, step: int, reuse: Waits) -> None:
        """Steps in front of the last loop have ended, and so has a join of only those."""
        for earlier in reuse.get(step, ()):
            if earlier < 0 and earlier not in self._before:
                self._before[earlier] = []
                self._add_waits(earlier, reuse)
            if earlier in self._costs or self._before.get(earlier):
                self._before[step].append(earlier)

    def run(self) -> list[Slot]:
        missing = {step: len(before) for step, before in self._before.items()}
        followers: dict[int, list[int]] = defaultdict(list)
        for step, before in self._before.items():
            for earlier in before:
                followers[earlier].append(step)
            if not before and step >= 0:
                self._release(step)
        slots: list[Slot] = []
        for _ in self._costs:
            start, step = self._next()
            slots += self._place(step, start)
            self._ends[step] = slots[-1:]
            ended = [step]
            while ended:
                for later in followers[ended.pop()]:
                    missing[later] -= 1
                    if not missing[later] and later >= 0:
                        self._release(later)
                    elif not missing[later]:
                        self._join(later)
                        ended.append(later)
        return slots

    def _join(self, join: int) -> None:
        slots = (slot for earlier in self._before[join] for slot in self._ends[earlier])
        latest = {slot.engine: slot for slot in sorted(slots, key=lambda slot: slot.end)}
        self._ends[join] = list(latest.values())

    def _awaited(self, step: int) -> list[Slot]:
        """Its engine keeps the order of its own instructions, but not of their results."""
        engine, results = self._costs[step].engine, self._edges[step].after_writes
        return [
            slot
            for earlier in self._before[step]
            for slot in self._ends[earlier]
            if slot.engine is not engine or (earlier in results and engine is not Engine.tensor)
        ]

    def _release(self, step: int) -> None:
        engine, timing = self._costs[step].engine, self._timing
        wait = self._waits[engine]
        self._awaits[step] = awaited = self._awaited(step)
        ready = max(
            (
                slot.end + (timing.dma_wait_ns if slot.engine is Engine.dma else wait)
                for slot in awaited
            ),
            default=self._start,
        )
        heapq.heappush(self._coming[engine], (ready, step))

    def _next(self) -> tuple[float, int]:
        start, engine = min(
            (free if self._ready[engine] else max(free, self._coming[engine][0][0]), engine)
            for engine, free in self._free.items()
            if self._ready[engine] or self._coming[engine]
        )
        coming, ready = self._coming[engine], self._ready[engine]
        while coming and coming[0][0] <= start:
            heapq.heappush(ready, heapq.heappop(coming)[1])
        return start, heapq.heappop(ready)

    def _needs_new_wait(self, step: int) -> bool:
        """Semaphores count, so a wait for one instruction covers its engine's earlier ones."""
        engine, is_new = self._costs[step].engine, False
        for slot in self._awaits.pop(step):
            if slot.released > self._waited_until[engine, slot.engine]:
                self._waited_until[engine, slot.engine], is_new = slot.released, True
        return is_new

    def _place(self, step: int, start: float) -> list[Slot]:
        op, cost = self._ops[step], self._costs[step]
        starts_run = self._needs_new_wait(step) or start > self._free[cost.engine]
        span = cost.alone if starts_run or start == self._start else cost.in_run
        self._free[cost.engine] = released = start + span.holds
        slot = Slot(op, cost.engine, "instruction", start, released, start + span.lasts)
        if isinstance(op, gpsimd.CallOp):
            entry = start + cost.markers
            markers = Slot(op, cost.engine, "markers", start, entry, entry)
            return [markers, replace(slot, kind="operator", start=entry)]
        if cost.transfer is None:
            return [slot]
        first = max(start + cost.transfer.delay, self._free[Engine.dma])
        holds, lasts = cost.transfer.span
        self._free[Engine.dma] = first + holds
        return [slot, Slot(op, Engine.dma, "transfer", first, first + holds, first + lasts)]
