"""What each wait on Pool's semaphore must become once markers give way to calls."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from gpsimd_compiler.neff.counting import Counting, Refusal, control_flow
from gpsimd_compiler.neff.markers import find_markers
from gpsimd_compiler.neff.package import Subgraph
from gpsimd_compiler.neff.planned import PlannedSite
from gpsimd_compiler.neff.sites import ResolvedSite
from gpsimd_compiler.neff.slots import Engine, Slot, Wait
from gpsimd_nki.protocol import Role

_NOT_COMPUTE = range(0xA0, 0xE0)
"""Control, register, DMA and pseudo instructions, which are not known to signal reliably."""


class Repair(IntEnum):
    """What stands in for the order that the markers' waits for each other gave to Pool's own work.

    Each includes the one before.
    """

    NONE = auto()
    FENCE = auto()
    """Pool waits for each call. Its later work may reuse an input with no wait of its own."""
    SIGNALS = auto()
    """Work that only a marker's signal covered gets a signal itself."""


@dataclass(frozen=True, eq=False)
class Site:
    """The Pool slots of one site, by what its plan's steps make of them."""

    resolved: ResolvedSite
    number: int
    """Its place in the subgraph's kernel list."""
    fill: int
    joins: list[int]
    period: int
    is_late: bool
    """Whether it comes in or after a run-time loop, or after the count was cleared."""
    is_balanced: bool
    """Whether it signals as much as its markers did, so that the count after it stays the same."""
    signals: int
    """What its call adds."""

    @property
    def call(self) -> int:
        return self.joins[0]


def _silent_work(
    pool: Sequence[Slot], markers: Collection[int], counting: Counting, control: Collection[int]
) -> Iterator[tuple[int, int]]:
    """Markers, each with the last instruction before it, if no signal but a marker's covers that.

    Only work that runs exactly as often as the marker can be counted, so a branch or label ends it.
    """
    silent, periods = None, counting.periods["pool"]
    for index, slot in enumerate(pool):
        if index in markers:
            if silent is not None and periods[silent] == periods[index]:
                yield index, silent
        elif counting.amounts[index] or index in control:
            silent = None
        elif slot.opcode not in _NOT_COMPUTE and slot.update is None:
            silent = index


def _site(
    number: int,
    resolved: ResolvedSite,
    slots: dict[str, list[int]],
    counting: Counting,
    control: Sequence[int],
    new_signals: Collection[int],
) -> Site:
    (fill,), joins, markers = slots["zero_scratch"], slots["call"], resolved.markers
    first, last, periods = markers[0], markers[-1], counting.periods["pool"]
    if any(index > joins[0] for index in markers if index not in joins):
        raise Refusal(f"site {resolved.site} has a marker after its first join, in slot {joins[0]}")
    if periods[first] != periods[last] or any(first < index < last for index in control):
        raise Refusal(
            f"a branch, a label or a clear lies between the markers of site {resolved.site}"
        )
    is_late = periods[first] > 0 or any(index < first for index in control)
    total = sum(counting.amounts[index] for index in markers)
    is_alone = total == sum(counting.amounts[first : last + 1])
    is_alone &= all(periods[index] != periods[first] for index in new_signals)
    is_balanced = is_late and is_alone and total >= 2 and counting.amounts[first] == 1
    signals = total - (is_balanced and resolved.needs_scratch)
    return Site(resolved, number, fill, joins, periods[first], is_late, is_balanced, signals)


class Renumbering:
    def __init__(
        self,
        subgraph: Subgraph,
        sites: Sequence[tuple[ResolvedSite, PlannedSite]],
        repair: Repair,
    ) -> None:
        pool = subgraph.streams["pool"]
        found, control = find_markers(pool), control_flow(pool)
        self.counting = counting = Counting(subgraph, list(found))
        self.repair = repair
        # With no MEMSET to wait for, a call waits for the work that the MEMSET would have followed.
        uncleared = {at for site, _ in sites if not site.needs_scratch for at in site.markers}
        self.new_signals = frozenset(
            work
            for marker, work in _silent_work(pool, found, counting, set(control))
            if (repair >= Repair.SIGNALS and counting.amounts[marker])
            or (marker in uncleared and found[marker].marker.role is Role.FILL)
        )
        """Ordinary slots that now signal, so that a wait for a marker can become one for them."""
        self.sites: list[Site] = []
        for number, (resolved, planned) in enumerate(sites):
            slots: dict[str, list[int]] = {}
            for index in resolved.markers:
                slots.setdefault(planned.action(found[index].marker.tag), []).append(index)
            self.sites.append(_site(number, resolved, slots, counting, control, self.new_signals))
        self.site_at = {index: site for site in self.sites for index in site.resolved.markers}

        amounts = [0 if index in self.site_at else n for index, n in enumerate(counting.amounts)]
        for index in self.new_signals:
            amounts[index] = 1
        self._last_ordinary = self._last_signalling(amounts)
        for site in self.sites:
            amounts[site.fill], amounts[site.call] = int(site.resolved.needs_scratch), site.signals
        self.totals = counting.running_totals(amounts)
        """The count after the new slots that were made from each old one."""

    def _last_signalling(self, amounts: Sequence[int]) -> list[int | None]:
        """For each Pool slot, the last one up to it in its period that adds something."""
        last, periods = list[int | None](), self.counting.periods["pool"]
        for index, amount in enumerate(amounts):
            earlier = last[-1] if index and periods[index] == periods[index - 1] else None
            last.append(index if amount else earlier)
        return last

    def wait(self, wait: Wait, engine: Engine, index: int, at: int | None = None) -> Wait | None:
        """The new form of a slot's wait, or None if nothing is left to wait for.

        It covers all the ordinary work that it covered, and the call of each site that had begun.
        `at` is the Pool slot in front of which the wait is to stand, if not its own.
        """
        if wait.semaphore != self.counting.semaphore or wait.value == 0:
            return wait
        producer = self.counting.producer(engine, index, wait.value)
        sites = [site for site in self.sites if site.period == self.counting.periods[engine][index]]
        position = len(self.totals) if engine != "pool" else index if at is None else at
        is_among_markers = any(
            s.resolved.markers[0] <= position <= s.resolved.markers[-1] for s in sites
        )
        if not is_among_markers and all(site.is_balanced for site in sites):
            return wait
        if engine == "pool" and producer >= index:
            raise Refusal(f"pool slot {index} waits for slot {producer}, which is not before it")

        # Pool cannot wait for a call that comes after the wait. The checker decides if it had to.
        own = self.site_at.get(index) if engine == "pool" else None
        targets = [
            site.call
            for site in sites
            if site is not own and site.call < position
            if site.resolved.effective[0] <= producer or self.site_at.get(producer) is site
        ]
        if (ordinary := self._last_ordinary[min(producer, position - 1)]) is not None:
            targets.append(ordinary)
        return wait._replace(value=self.totals[max(targets)]) if targets else None
