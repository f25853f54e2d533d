"""Byte-exact dependences between the steps of a kernel.

A step is an op of the kernel's body; a run-time loop is one step that does all its body does. An
access with a run-time index counts as touching its whole tensor.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise, repeat
from typing import cast

import numpy as np
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.launches import BARRIERS
from gpsimd_compiler.dialects.nki.schedule import is_pinned
from gpsimd_compiler.passes.analysis.footprints import (
    WHOLE,
    Footprint,
    Grid,
    Indices,
    placement,
    reach,
    storage_of,
)

NOBODY = -1
"""In place of a writer: the bytes are as the kernel found them."""
SEVERAL = -2
"""In place of a lane's writer: its rows or its bytes have different ones."""

_KEPT_FOOTPRINTS = 512

_Event = tuple[int, bool, nki.Access]
"""The position of a step, and whether this is the access's write or its read."""


@dataclass(slots=True)
class Step:
    accesses: Sequence[nki.Access]
    uses_hidden_state: bool = False
    is_barrier: bool = False
    """Whether the other core sees all accesses to shared HBM before it, and none after it."""

    @staticmethod
    def of(op: Operation) -> Step:
        if not op.regions:
            accesses = list(op.accesses()) if isinstance(op, nki.ArgumentsOp) else []
            if isinstance(op, nki.InstructionOp) and op.uses_hidden_state:
                return Step(accesses, True, op.instruction in BARRIERS)
            return Step(accesses, is_pinned(op))
        inner = [a for o in op.walk() if isinstance(o, nki.ArgumentsOp) for a in o.accesses()]
        # The body may not run at all, so none of its writes is certain.
        accesses = [a._replace(effect=a.effect | nki.Effect.READ) for a in inner]
        return Step(accesses, True, any(nki.is_instruction(o, *BARRIERS) for o in op.walk()))


def tensors_written(op: Operation) -> Iterator[SSAValue]:
    """By the op, or by any in its body."""
    for access in Step.of(op).accesses:
        if isinstance(access.target, nki.View) and nki.Effect.WRITE in access.effect:
            yield access.target.tensor


@dataclass(frozen=True, slots=True)
class Read:
    """Who last wrote the bytes of a view."""

    parameter: str
    view: nki.View
    writers: frozenset[int]
    by_lane: Indices | None
    """Set for a static tile with more than one writer."""

    @property
    def is_untouched(self) -> bool:
        return self.writers <= {NOBODY}

    @property
    def lane_writers(self) -> list[int]:
        """The writer of each lane of a static tile."""
        return [*self.writers] * self.view.lanes if self.by_lane is None else self.by_lane.tolist()


@dataclass(slots=True)
class Edges:
    """The earlier steps that one step must follow."""

    reads: list[Read] = field(default_factory=list[Read])
    after_writes: set[int] = field(default_factory=set[int])
    """It reads what they wrote."""
    overwrites_writes: set[int] = field(default_factory=set[int])
    overwrites_reads: set[int] = field(default_factory=set[int])
    """Also those that a barrier puts before it."""

    @property
    def predecessors(self) -> set[int]:
        return self.after_writes | self.overwrites_writes | self.overwrites_reads

    def read(self, parameter: str) -> Read:
        return next(read for read in self.reads if read.parameter == parameter)


def dependences(steps: Sequence[Step]) -> list[Edges]:
    """The edges of each step, in terms of positions in `steps`."""
    by_storage: dict[Hashable, list[_Event]] = defaultdict(list)
    for position, step in enumerate(steps):
        # Within a step, everything is read before anything is written.
        for access in step.accesses:
            if _reads(access):
                by_storage[storage_of(access.target)].append((position, False, access))
        for access in step.accesses:
            if access.effect is not nki.Effect.READ:
                by_storage[storage_of(access.target)].append((position, True, access))
    edges = [Edges([], set(), set(), set()) for _ in steps]
    for events in by_storage.values():
        _trace_storage(events, edges)
    stateful = [position for position, step in enumerate(steps) if step.uses_hidden_state]
    for earlier, later in pairwise(stateful):
        edges[later].after_writes.add(earlier)
    if any(steps[position].is_barrier for position in stateful):
        _fence(steps, edges)
    for position, edge in enumerate(edges):
        for steps_before in (edge.after_writes, edge.overwrites_writes, edge.overwrites_reads):
            if steps_before:
                steps_before -= {position, NOBODY}
    return edges


def _fence(steps: Sequence[Step], edges: list[Edges]) -> None:
    """Keeps each access to what the other core may write between the same two barriers."""
    barrier, since = NOBODY, list[int]()
    for position, step in enumerate(steps):
        if step.is_barrier:
            edges[position].overwrites_reads.update(since)
            barrier, since = position, []
        elif any(map(_is_shared, step.accesses)):
            edges[position].overwrites_reads.add(barrier)
            since.append(position)


def _is_shared(access: nki.Access) -> bool:
    view = access.target
    return isinstance(view, nki.View) and view.buffer in (nki.Buffer.shared_hbm, nki.Buffer.hbm)


def _trace_storage(events: list[_Event], edges: list[Edges]) -> None:
    for (position, writes, access), (history, footprint) in zip(
        events, _histories(events), strict=True
    ):
        target, edge = access.target, edges[position]
        writers = history.writers(footprint)
        if writes:
            edge.overwrites_writes |= writers
            edge.overwrites_reads.update(history.write(position, footprint))
            continue
        edge.after_writes |= writers
        history.read(position, footprint)
        if isinstance(target, nki.View):
            has_lanes = len(writers) > 1 and target.buffer.on_chip and target.index is None
            by_lane = cast(_History, history).lane_writers(footprint) if has_lanes else None
            edge.reads.append(Read(access.parameter, target, writers, by_lane))


def _histories(events: list[_Event]) -> Iterable[tuple[_History | _OneCell, Footprint]]:
    """For each event on one storage, where its cells are kept."""
    views = [reach(a.target) for _, _, a in events if isinstance(a.target, nki.View)]
    # Most tiles are only ever used whole, and then one cell will do.
    if not views or views.count(views[0]) == len(views) or not any(e[1] for e in events):
        return repeat((_OneCell(), WHOLE), len(events))
    numbers: dict[Hashable, int] = {}
    used = [numbers.setdefault(_place(view), len(numbers)) for view in views]
    distinct = list(dict(zip(used, views, strict=True)).values())
    grid = Grid.fitting(distinct)

    @lru_cache(_KEPT_FOOTPRINTS)
    def footprint(number: int) -> Footprint:
        return grid.footprint(distinct[number])

    shared, alone = _History(grid.shape), dict[int, _OneCell]()
    # So it will for a view that overlaps no other, which is worth finding out if views recur.
    if len(used) > 2 * len(distinct):
        covers = np.zeros(grid.shape, np.int32)
        for number in numbers.values():
            covers[footprint(number)] += 1
        alone = {n: _OneCell() for n in numbers.values() if covers[footprint(n)].max() == 1}
    return ((alone[n], WHOLE) if n in alone else (shared, footprint(n)) for n in used)


def _place(view: nki.View) -> Hashable:
    """Equal only for static views of the same elements of a storage."""
    return placement(view.tensor), view.storage.data, view.dtype, view.offset, view.pattern


def _reads(access: nki.Access) -> bool:
    """A write at a run-time index leaves most of what it could reach as it was."""
    is_indexed = isinstance(access.target, nki.View) and access.target.index is not None
    return is_indexed or access.effect is not nki.Effect.WRITE


def _distinct(cells: Indices) -> frozenset[int]:
    if cells.size <= 256:
        return frozenset(cells.ravel().tolist())
    first = int(cells.flat[0])
    return frozenset([first, *np.unique(cells[cells != first]).tolist()])


class _OneCell:
    """`_History` without the cost of arrays."""

    def __init__(self) -> None:
        self._writer, self._readers = NOBODY, list[int]()

    def writers(self, _: Footprint) -> frozenset[int]:
        return frozenset([self._writer])

    def read(self, position: int, _: Footprint) -> None:
        self._readers.append(position)

    def write(self, position: int, _: Footprint) -> Iterable[int]:
        readers, self._writer, self._readers = self._readers, position, []
        return readers


class _History:
    """For each cell of a storage, its last writer and the readers since."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._writer = np.full(shape, NOBODY, np.int64)
        # Cells that have had the same readers share one linked list of them.
        self._latest_link = np.full(shape, NOBODY, np.int64)
        self._links: list[tuple[int, int]] = []

    def writers(self, footprint: Footprint) -> frozenset[int]:
        return _distinct(self._writer[footprint])

    def lane_writers(self, footprint: Footprint) -> Indices:
        cells = self._writer[footprint]
        least, greatest = cells.min(axis=(0, 2)), cells.max(axis=(0, 2))
        return np.where(least == greatest, least, SEVERAL)

    def read(self, position: int, footprint: Footprint) -> None:
        links = self._latest_link[footprint]
        distinct = sorted(_distinct(links))
        ranks = np.searchsorted(distinct, links) if len(distinct) > 1 else 0
        self._latest_link[footprint] = len(self._links) + ranks
        self._links += [(position, link) for link in distinct]

    def write(self, position: int, footprint: Footprint) -> Iterable[int]:
        """Returns the readers of what is overwritten."""
        seen: set[int] = set()
        for link in _distinct(self._latest_link[footprint]):
            while link != NOBODY and link not in seen:
                seen.add(link)
                link = self._links[link][1]
        self._writer[footprint] = position
        self._latest_link[footprint] = NOBODY
        return (self._links[link][0] for link in seen)
