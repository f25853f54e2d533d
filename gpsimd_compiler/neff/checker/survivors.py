"""Which slot of an injected stream each original slot became, and whether they kept their order."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence

from gpsimd_compiler.neff.checker.events import Clock, Event, Lane
from gpsimd_compiler.neff.checker.findings import Findings, Place
from gpsimd_compiler.neff.checker.ordering import Run
from gpsimd_compiler.neff.package import Subgraph
from gpsimd_compiler.neff.slots import Engine, Opcode, Slot

Survivors = Mapping[tuple[str, Engine], Mapping[int, int]]
"""For each stream, from old index to new."""

_NOP, _MOVE, _ALU, _ORDERING_MODE = 0xA4, 0xA7, 0xA8, 0xB1
_PASSIVE = frozenset({Opcode.EVENT_SEMAPHORE, Opcode.LABEL, Opcode.PREFETCH_HINT, Opcode.EXTENSION})
"""It makes no difference when these start."""
_LEAVE_NOTHING = (
    _PASSIVE
    | {_NOP, _MOVE, _ALU, _ORDERING_MODE, Opcode.BRANCH, Opcode.DMA, Opcode.DMA_TRIGGER}
    | {Opcode.DRAIN, Opcode.CLEAR, Opcode.BARRIER, Opcode.CORE_BARRIER}
)
"""It makes no difference when these complete. A transfer is an event of its own."""


def match_slots(
    old: Subgraph, new: Subgraph, engine: Engine, origins: Sequence[int], findings: Findings
) -> dict[int, int]:
    """Leaves out markers and EVENT_SEMAPHORE slots. Others may change only waits and updates."""
    before, after = old.streams.get(engine, ()), new.streams.get(engine, ())
    markers = {at for site in new.sites for at in site.markers if engine == "pool"}
    if before == after and not markers and list(origins) == list(range(len(after))):
        return {at: at for at, slot in enumerate(after) if slot.opcode != Opcode.EVENT_SEMAPHORE}
    survivors: dict[int, int] = {}
    last = -1

    def fault(subgraph: Subgraph, index: int, what: str) -> None:
        place = Place(subgraph, engine, index)
        findings.add("lost-order", [place], f"{place} {what}", cause=what)

    for index, (slot, origin) in enumerate(zip(after, origins, strict=True)):
        if slot.opcode == Opcode.EVENT_SEMAPHORE or origin in markers:
            continue
        if origin in survivors or not _same_work(before[origin], slot):
            fault(new, index, "does other work than the slot that it was made from")
            continue
        if origin < last:
            fault(new, index, "has moved behind a slot that it stood before")
        if slot.opcode == Opcode.EXTENSION and survivors.get(origin - 1, -1) != index - 1:
            fault(new, index, "no longer follows the slot that it extends")
        if slot.opcode == Opcode.PREFETCH_HINT:
            target = slot.field(16, "Q")
            if target >= len(origins) or origins[target] != before[origin].field(16, "Q"):
                fault(new, index, "no longer points at its branch")
        survivors[origin], last = index, origin
    for index, slot in enumerate(before):
        if slot.opcode != Opcode.EVENT_SEMAPHORE and not (index in survivors or index in markers):
            fault(old, index, "of the original is missing")
    return survivors


def _same_work(old: Slot, new: Slot) -> bool:
    if old.opcode == Opcode.EXTENSION:
        return old == new
    operands = 24 if old.opcode == Opcode.PREFETCH_HINT else 12
    return old[:4] == new[:4] and old[operands:] == new[operands:]


def by_slot(lane: Lane) -> dict[int, list[Event]]:
    """The events of each slot, one for each turn of the loops around it."""
    turns: dict[int, list[Event]] = defaultdict(list)
    for event in lane.events:
        turns[event.index].append(event)
    return turns


class Pairs:
    """The surviving events of one lane, as they were and as they are."""

    def __init__(self, old: Lane, new: Lane, survivors: Survivors) -> None:
        self.old_lane, self.new_lane = old, new
        indices, turns = survivors[old.key[:2]], by_slot(new)
        self.old = [event for event in old.events if event.index in indices]
        remaining = {index: iter(events) for index, events in turns.items()}
        self.new = [next(remaining[indices[event.index]]) for event in self.old]
        self._working = [
            (was, now)
            for was, now in zip(self.old, self.new, strict=True)
            if old.queue is not None or was.slot.opcode not in _LEAVE_NOTHING
        ]
        self._ticks = [was.tick(written=False) for was, _ in self._working]

    def forgotten(self, old: Clock, new: Clock) -> Event | None:
        """The last event that is over by the old clock, if it is not by the new one."""
        tick = old[self.old_lane.entry]
        if not (count := bisect_right(self._ticks, tick)):
            return None
        was, now = self._working[count - 1]
        return now if new[self.new_lane.entry] < now.tick(written=tick >= was.tick()) else None


def pair_lanes(old: Run, new: Run, survivors: Survivors) -> list[Pairs]:
    return [Pairs(lane, new.lanes[key], survivors) for key, lane in old.lanes.items()]


def check_order(lanes: Sequence[Pairs], findings: Findings) -> None:
    # A transfer starts with its slot, so the engines' lanes cover every start.
    for lane in (each for each in lanes if each.old_lane.queue is None):
        checked = None
        for was, now in zip(lane.old, lane.new, strict=True):
            if (was.clock, now.clock) == checked or was.slot.opcode in _PASSIVE:
                continue
            checked = was.clock, now.clock
            for other in lanes:
                if (earlier := other.forgotten(*checked)) is not None:
                    message = f"{earlier} finished before {now} started, and no longer has to"
                    cause = (earlier.lane.key, earlier.index, now.lane.key)
                    findings.add("lost-order", [earlier.place, now.place], message, cause=cause)
        _check_end(lane, lanes, findings)


def _check_end(lane: Pairs, lanes: Sequence[Pairs], findings: Findings) -> None:
    """A last wait has no slot after it, but keeps the program running until a transfer is done."""
    if not (lane.old_lane.events and lane.new_lane.events):
        return
    was, now = lane.old_lane.events[-1], lane.new_lane.events[-1]
    for queue in (other for other in lanes if other.old_lane.queue is not None):
        if (earlier := queue.forgotten(was.clock, now.clock)) is not None:
            message = f"{now.lane.engine} waited for {earlier} before it ended, and no longer does"
            cause = (earlier.lane.key, earlier.index, now.lane.key)
            findings.add("lost-order", [earlier.place, now.place], message, cause=cause)
