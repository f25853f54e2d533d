"""Whether each call, and the MEMSET of its scratch tile, stands where its markers stood.

A touch, fill or join stands for the call's use of one chunk of one tile. Whatever conflicts with
that use, or might, must stay on the side of the call on which it was of that marker.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import NamedTuple

from gpsimd_compiler.neff.checker.events import Event, Lane
from gpsimd_compiler.neff.checker.findings import Findings, Place
from gpsimd_compiler.neff.checker.overlap import conflict
from gpsimd_compiler.neff.checker.survivors import Pairs, by_slot
from gpsimd_compiler.neff.markers import Found, find_markers
from gpsimd_compiler.neff.operands import called_site
from gpsimd_compiler.neff.package import Subgraph
from gpsimd_compiler.neff.regions import Access
from gpsimd_compiler.neff.sites import ResolvedSite
from gpsimd_compiler.neff.slots import Opcode
from gpsimd_nki.protocol import Role


class Replacement(NamedTuple):
    """The slots that one site became."""

    site: ResolvedSite
    memset: int | None
    """None if the site needs no scratch."""
    call: int


class _Use(NamedTuple):
    marker: Event
    accesses: Sequence[Access]
    first: Event
    """Where the use begins: the MEMSET for the fill, and otherwise the call."""
    call: Event
    is_dropped_fill: bool = False


def find_replacements(
    old: Subgraph, new: Subgraph, origins: Sequence[int], findings: Findings
) -> list[Replacement]:
    before, after = old.streams.get("pool", ()), new.streams.get("pool", ())
    markers = find_markers(before)
    made_from: dict[int, list[int]] = defaultdict(list)
    for index, origin in enumerate(origins):
        if after[index].opcode != Opcode.EVENT_SEMAPHORE:
            made_from[origin].append(index)
    replacements: list[Replacement] = []
    for site in new.sites:
        memsets: list[int] = []
        calls: list[int] = []
        for origin, index in ((at, each) for at in site.markers for each in made_from[at]):
            slot, place = after[index], Place(new, "pool", index)
            is_fill = origin in markers and markers[origin].marker.role is Role.FILL
            if slot.opcode == Opcode.MEMSET and is_fill:
                memsets.append(index)
            elif slot.opcode == Opcode.KERNEL_CALL and called_site(slot, new) == site:
                calls.append(index)
            elif slot.opcode == Opcode.KERNEL_CALL:
                findings.add("call", [place], f"{place} should call {site.entry}, and does not")
            else:
                message = f"{place} is left of a marker of site {site.site}"
                findings.add("marker", [place], message, cause=site.site)
        if (len(memsets), len(calls)) == (site.needs_scratch, 1):
            replacements.append(Replacement(site, next(iter(memsets), None), calls[0]))
            continue
        message = (
            f"expected {'one' if site.needs_scratch else 'no'} MEMSET "
            f"and one call for site {site.site}, "
            f"found {len(memsets)} and {len(calls)}"
        )
        findings.add("call", [Place(old, "pool", site.markers[0])], message)
    return replacements


def check_replacements(
    replacements: Sequence[Replacement], pool: Pairs, lanes: Sequence[Pairs], findings: Findings
) -> None:
    sites = list(_uses(replacements, pool.old_lane, pool.new_lane, findings))
    for use in (use for uses in sites for use in uses):
        for lane in lanes:
            _check_lane(use, lane, findings)
    # A pair that nothing orders is a race, so only those that changed places are left to find.
    for earlier, later in permutations(sites, 2):
        is_after = earlier[0].marker.position > later[-1].marker.position
        if is_after or all(use.first.position > earlier[0].call.position for use in later):
            continue
        for one, other in product(earlier, later):
            was_first = one.marker.position < other.marker.position
            is_lost = was_first and not one.call.precedes(other.first)
            if is_lost and _conflict(one.accesses, other.accesses):
                _report(other, one.call, findings, was_before=True)


def _uses(
    replacements: Sequence[Replacement], old: Lane, new: Lane, findings: Findings
) -> Iterator[list[_Use]]:
    """For each run of each site, in the order of its markers."""
    markers = find_markers(old.subgraph.streams.get("pool", ()))
    old_turns, new_turns = by_slot(old), by_slot(new)
    for site, memset, call in replacements:
        first = call if memset is None else memset
        columns = [new_turns[first], new_turns[call], *(old_turns[at] for at in site.effective)]
        if len(set(map(len, columns))) > 1:
            place = Place(new.subgraph, "pool", call)
            findings.unproven(place, f"a branch separates the slots of site {site.site}")
            continue
        for zeroing, calling, *events in zip(*columns, strict=True):
            if memset is not None and not zeroing.precedes(calling):
                message = f"{calling} may start before {zeroing} has zeroed its scratch tile"
                findings.add("race", [zeroing.place, calling.place], message)
            events.sort(key=lambda event: event.position)
            if events:
                yield [_use(site, at, markers.get(at.index), zeroing, calling) for at in events]


def _use(site: ResolvedSite, event: Event, found: Found | None, memset: Event, call: Event) -> _Use:
    tiles = call.effects.accesses
    if found is not None and found.marker.role is Role.FILL and not site.needs_scratch:
        return _Use(event, (), call, call, is_dropped_fill=True)
    if found is None or not event.effects.accesses:
        return _Use(event, tiles, call, call)
    role, arg = found.marker.role, found.marker.arg
    if role is Role.FILL:
        return _Use(event, tiles[-1:], memset, call)
    at = arg if role is Role.TOUCH else len(site.ins) + arg
    chunk = event.effects.accesses[0].region.partitions
    accesses = [
        Access(region._replace(partitions=region.partitions & chunk), writes)
        for region, writes in tiles[at : at + 1]
    ]
    return _Use(event, accesses, call, call)


def _check_lane(use: _Use, lane: Pairs, findings: Findings) -> None:
    """What is over when an event starts is a prefix of a lane, and what waits for it a suffix."""
    marker, old, new = use.marker, lane.old, lane.new
    was_before = bisect_left(old, True, key=lambda each: not each.precedes(marker, written=False))
    was_after = bisect_left(old, True, key=lambda each: marker.precedes(each, written=False))
    is_before = bisect_left(new, True, key=lambda each: not each.precedes(use.first))
    is_after = bisect_left(new, True, key=use.call.precedes)
    for at in range(is_before, was_before):
        is_kept = new[at].precedes(use.first, written=old[at].precedes(marker))
        if not is_kept and _matters(use, new[at]):
            _report(use, new[at], findings, was_before=True)
    for event in new[was_after:is_after]:
        if _matters(use, event):
            _report(use, event, findings, was_before=False)
    if lane.old_lane is not marker.lane:
        return
    # Compiled code sometimes relies on the order within an engine, with no wait.
    stood = bisect_left(old, marker.position, key=lambda each: each.position)
    first = bisect_left(new, use.first.position, key=lambda each: each.position)
    call = bisect_left(new, use.call.position, key=lambda each: each.position)
    for at in (*range(first, stood), *range(stood, call)):
        if _conflict(use.accesses, new[at].effects.accesses):
            _report(use, new[at], findings, was_before=at < stood)
    # The cores run independently, and it was the wait for the MEMSET that made all of these finish.
    for event in new[is_before:stood] if use.is_dropped_fill else ():
        if event.effects.accesses or event.effects.unknown is not None:
            _report(use, event, findings, was_before=True)


def _conflict(ours: Sequence[Access], theirs: Sequence[Access]) -> bool:
    return any(conflict(one, other) for one in ours for other in theirs)


def _matters(use: _Use, event: Event) -> bool:
    if event.lane.subgraph is not use.call.lane.subgraph:
        return event.effects.unknown is not None
    return event.effects.unknown is not None or _conflict(use.accesses, event.effects.accesses)


def _report(use: _Use, event: Event, findings: Findings, *, was_before: bool) -> None:
    marker = f"the marker in slot {use.marker.index} of the original"
    why = "it is work on the same cores" if use.is_dropped_fill else "it uses the same bytes"
    why = event.effects.unknown or why
    if was_before:
        pair = [event.place, use.first.place]
        message = f"{event} came before {marker}, but need not finish before {use.first} starts"
    else:
        pair = [use.call.place, event.place]
        message = f"{event} came after {marker}, but may start before {use.call} finishes"
    cause = (use.marker.index, was_before)
    findings.add("lost-order", pair, f"{message}, and {why}", cause=cause, marker=use.marker.index)
