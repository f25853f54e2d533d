"""Runs of slots and transfers, and the vector clocks that say which are known to be over."""

from __future__ import annotations

from dataclasses import dataclass, field

from gpsimd_compiler.neff.checker.findings import Place
from gpsimd_compiler.neff.package import Subgraph
from gpsimd_compiler.neff.regions import Effects
from gpsimd_compiler.neff.slots import Engine, Slot

Clock = tuple[int, ...]
"""Two entries for each lane: a tick of its last event known to be over, and how many started."""


def join(first: Clock, second: Clock) -> Clock:
    return tuple([a if a > b else b for a, b in zip(first, second, strict=True)])


@dataclass(eq=False, slots=True)
class Lane:
    """An engine, or a queue as one engine feeds it. Its events start, and finish, in order."""

    subgraph: Subgraph
    engine: Engine
    queue: str | None
    entry: int
    """The first of its two in a clock."""
    events: list[Event] = field(default_factory=list["Event"])

    @property
    def key(self) -> tuple[str, Engine, str | None]:
        return self.subgraph.name, self.engine, self.queue


@dataclass(eq=False, slots=True)
class Event:
    lane: Lane
    position: int
    index: int
    """Of the slot, which in a loop has several events."""
    effects: Effects
    clock: Clock
    """What is known when it starts."""

    def __str__(self) -> str:
        return str(self.place) if self.lane.queue is None else f"the transfer of {self.place}"

    @property
    def place(self) -> Place:
        return Place(self.lane.subgraph, self.lane.engine, self.index)

    @property
    def slot(self) -> Slot:
        return self.lane.subgraph.streams[self.lane.engine][self.index]

    def tick(self, *, written: bool = True) -> int:
        """A slot may signal once it has read its inputs, before it has written its results."""
        return 2 * self.position + 1 + written

    def precedes(self, other: Event, *, written: bool = True) -> bool:
        return other.clock[self.lane.entry] >= self.tick(written=written)

    def starts_before(self, later: Event) -> bool:
        """For a slot, and an event that the checker reached after it."""
        is_same_engine = self.lane.key[:2] == later.lane.key[:2]
        return is_same_engine or later.clock[self.lane.entry + 1] > self.position

    def announce(self, tick: int = 0) -> Clock:
        """What others learn from hearing that it has started, or reached a tick."""
        clock, entry = list(self.clock), self.lane.entry
        clock[entry : entry + 2] = max(clock[entry], tick), self.position + 1
        return tuple(clock)
