"""The new streams of a subgraph: calls in place of markers, and every wait renumbered."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.neff.counting import Refusal
from gpsimd_compiler.neff.package import Subgraph
from gpsimd_compiler.neff.renumbering import Renumbering, Repair, Site
from gpsimd_compiler.neff.slots import ADD, AT_LEAST, ENGINES, INCREMENT, Engine, Opcode, Slot, Wait
from gpsimd_compiler.target import DTYPE_CODES, TRN3

_IDLE = Slot.blank(Opcode.EVENT_SEMAPHORE)


class Hoisting(Enum):
    """Which waits from between a site's first and last join also go in front of its call.

    The call writes every output at the first join, so it must respect the waits of later ones.
    """

    OF_JOINS = auto()
    """Their own, and those of the EVENT_SEMAPHOREs just before them."""
    ALL = auto()
    """A compiler leaves out a wait that an earlier slot has already made."""
    NONE = auto()


class Streams(NamedTuple):
    slots: dict[Engine, tuple[Slot, ...]]
    origins: dict[Engine, tuple[int, ...]]
    """The old slot from which each new one was made."""


_Made = tuple[Slot, int]
"""A new slot and its origin."""


def _waiting(wait: Wait | None) -> Slot:
    return _IDLE.with_wait(wait)


class _Rewriter:
    def __init__(self, subgraph: Subgraph, renumbering: Renumbering, hoisting: Hoisting) -> None:
        self._streams, self._renumbering, self._hoisting = subgraph.streams, renumbering, hoisting
        self._semaphore = renumbering.counting.semaphore
        self._reached: dict[Site, int] = {}
        """The count that Pool has already waited for in the markers of each site."""

    def stream(self, engine: Engine) -> list[list[_Made]]:
        """The slots that stand in the place of each old one."""
        site_at = self._renumbering.site_at if engine == "pool" else {}
        made = [
            list(
                self._marker(site_at[index], index)
                if index in site_at
                else self._ordinary(engine, index)
            )
            for index in range(len(self._streams[engine]))
        ]
        for site in self._renumbering.sites if engine == "pool" else ():
            if site.is_balanced:
                _drop_idle_slots(site, made)
        return made

    def _ordinary(self, engine: Engine, index: int) -> Iterator[_Made]:
        slot, renumbered = self._streams[engine][index], self._renumbering.wait
        if (old := slot.second_wait) is not None and (new := renumbered(old, engine, index)) != old:
            slot = slot.with_second_wait(new)
        if (old := slot.wait) is not None and (new := renumbered(old, engine, index)) != old:
            if slot.update_takes_value and new is not None:
                yield _waiting(new), index
                new = None
            slot = slot.with_wait(new)
        if engine == "pool" and index in self._renumbering.new_signals:
            slot = slot.with_fields(6, "BB", INCREMENT, self._semaphore)
        yield slot, index

    def _marker_wait(self, site: Site, index: int) -> Wait | None:
        old = self._streams["pool"][index].wait
        new = self._renumbering.wait(old, "pool", index) if old is not None else None
        if new is None or new.semaphore != self._semaphore:
            return new
        if new.value <= self._reached.get(site, 0):
            return None
        self._reached[site] = new.value
        return new

    def _marker(self, site: Site, index: int) -> Iterator[_Made]:
        if index == site.call:
            yield from self._call(site)
            return
        wait = self._marker_wait(site, index)
        if index == site.fill and site.resolved.needs_scratch:
            yield self._zeroing(site).with_wait(wait), index
        elif index in site.joins and wait is not None and (wait, index) in self._hoisted(site):
            yield _IDLE, index
        else:
            yield _waiting(wait), index

    def _zeroing(self, site: Site) -> Slot:
        scratch = site.resolved.scratch
        if scratch.dims != ((1, TRN3.scratch_words),):
            raise Refusal(f"the scratch tile of site {site.resolved.site} is not dense: {scratch}")
        address = scratch.first_partition * TRN3.sbuf_partition_bytes + scratch.offset
        slot = Slot.blank(Opcode.MEMSET).with_fields(6, "BB", INCREMENT, self._semaphore)
        slot = slot.with_fields(28, "IBxB", scratch.elements, DTYPE_CODES[DType.int32], 1)
        return slot.with_fields(44, "I4h4H", address, 1, 1, 1, 1, scratch.elements, 1, 1, 1)

    def _hoisted(self, site: Site) -> list[tuple[Wait, int]]:
        """The waits that the call must respect, as they would be just in front of it."""
        pool, indices = self._streams["pool"], [site.call]
        if self._hoisting is Hoisting.ALL:
            indices = list(range(site.call, site.joins[-1] + 1))
        for join in site.joins[1:] if self._hoisting is Hoisting.OF_JOINS else ():
            first = join
            while pool[first - 1].opcode == Opcode.EVENT_SEMAPHORE:
                first -= 1
            indices += range(first, join + 1)
        return [
            (new, index)
            for index in indices
            for old in pool[index].waits
            if (new := self._renumbering.wait(old, "pool", index, at=site.call)) is not None
        ]

    def _call(self, site: Site) -> Iterator[_Made]:
        # The cores run Pool's instructions independently, so the call must wait for its scratch to
        # be cleared, or else for the work before that point.
        count, seen = self._renumbering.totals[site.fill], set[Wait]()
        for wait, origin in self._hoisted(site):
            if wait.semaphore == self._semaphore:
                count = max(count, wait.value)
            elif wait not in seen:
                seen.add(wait)
                yield _waiting(wait), origin
        if site.resolved.needs_scratch or count > self._reached.get(site, 0):
            self._reached[site] = count
            yield _waiting(Wait(AT_LEAST, self._semaphore, count)), site.call
        call = Slot.blank(Opcode.KERNEL_CALL).with_fields(12, "B", site.number)
        if site.signals > 1:
            call = call.with_fields(6, "BBI", ADD, self._semaphore, site.signals)
        elif site.signals == 1:
            call = call.with_fields(6, "BB", INCREMENT, self._semaphore)
        yield call, site.call
        if site.signals and self._renumbering.repair >= Repair.FENCE:
            self._reached[site] = count = self._renumbering.totals[site.call]
            yield _waiting(Wait(AT_LEAST, self._semaphore, count)), site.call


def _drop_idle_slots(site: Site, made: list[list[_Made]]) -> None:
    """Gives back the slots that the call has added, so that later ones keep their positions."""
    idle = [index for index in site.resolved.markers if made[index] == [(_IDLE, index)]]
    for index in idle[::-1][: len(made[site.call]) - 1]:
        made[index] = []


def _relocated(engine: Engine, made: list[list[_Made]]) -> list[_Made]:
    """One stream, whose prefetch hints name the same instructions as before."""
    flat, positions = list[_Made](), list[int]()
    for group in made:
        positions.append(len(flat) + max(len(group) - 1, 0))
        flat += group
    for position, (slot, origin) in enumerate(flat):
        if slot.opcode != Opcode.PREFETCH_HINT:
            continue
        if (target := slot.field(16, "Q")) >= len(positions):
            raise Refusal(
                f"the hint in {engine} slot {origin} names slot {target}, outside the stream"
            )
        flat[position] = (slot.with_fields(16, "Q", positions[target]), origin)
    return flat


def rewrite(subgraph: Subgraph, renumbering: Renumbering, hoisting: Hoisting) -> Streams:
    rewriter, streams = _Rewriter(subgraph, renumbering, hoisting), Streams({}, {})
    for engine in ENGINES:
        made = _relocated(engine, rewriter.stream(engine))
        streams.slots[engine] = tuple(slot for slot, _ in made)
        streams.origins[engine] = tuple(origin for _, origin in made)
    return streams
