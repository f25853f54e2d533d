"""Pairs of accesses to the same bytes, one of them a write, that nothing orders."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpsimd_compiler.neff.checker.events import Event, Lane
from gpsimd_compiler.neff.checker.findings import Findings, Kind
from gpsimd_compiler.neff.checker.overlap import covers, overlap
from gpsimd_compiler.neff.regions import PSUM, Access, Region
from gpsimd_compiler.neff.slots import Opcode
from gpsimd_compiler.neff.transfers import SHARED

_BUCKET_BITS = 8
"""A space is indexed in at most 2 to this power ranges of addresses."""

_Users = dict[tuple[Lane, bool], Event]
"""Lanes finish in order, so the last event of each stands for its earlier ones. Calls are kept
apart, because a conflict with one is never a mere warning."""


class Conflict(NamedTuple):
    first: Event
    first_access: Access
    second: Event
    second_access: Access

    @property
    def has_call(self) -> bool:
        return Opcode.KERNEL_CALL in (self.first.slot.opcode, self.second.slot.opcode)

    @property
    def is_exact(self) -> bool:
        return self.first_access.region.is_exact and self.second_access.region.is_exact

    def __str__(self) -> str:
        first, second = (
            f"{event} {'writes' if access.writes else 'reads'} {access.region}"
            for event, access in (self[:2], self[2:])
        )
        return f"{first} and {second}, but no wait makes one finish before the other starts"

    def report(self, findings: Findings, *, has_hidden_order: bool = False) -> None:
        first, second = self.first.lane, self.second.lane
        kind: Kind = "race"
        cause = None
        if first.subgraph is not second.subgraph:
            kind, cause = "warning", f"{second.subgraph.name} uses the same HBM"
        elif first is second and not self.has_call:
            kind, cause = (
                "warning",
                f"this relies on the order within {first.queue or first.engine}",
            )
        elif not self.is_exact:
            kind, cause = "unknown", "an address that is only known at run time may conflict"
        elif has_hidden_order:
            kind, cause = "unknown", "only synchronisation that is not modelled could order a pair"
        message = str(self) if cause is None else f"{cause}: {self}"
        findings.add(kind, [self.first.place, self.second.place], message, cause=cause)


class _Space:
    """The reads and writes of one memory that no later write has replaced."""

    def __init__(self, size: int) -> None:
        self._shift = max(size.bit_length() - _BUCKET_BITS, 0)
        self._users: dict[Access, _Users] = {}
        self._buckets: dict[tuple[int, bool], dict[Access, _Users]] = defaultdict(dict)

    def _range(self, region: Region) -> range:
        return range(region.start >> self._shift, (region.end - 1 >> self._shift) + 1)

    def rivals(self, access: Access) -> list[tuple[Access, _Users]]:
        region = access.region
        near: dict[Access, _Users] = {}
        for bucket in self._range(region):
            near.update(self._buckets[bucket, True])
            if access.writes:
                near.update(self._buckets[bucket, False])
        return [(other, users) for other, users in near.items() if overlap(region, other.region)]

    def add(self, access: Access, event: Event) -> None:
        if (users := self._users.get(access)) is None:
            users = self._users[access] = {}
            for bucket in self._range(access.region):
                self._buckets[bucket, access.writes][access] = users
        users[event.lane, event.slot.opcode == Opcode.KERNEL_CALL] = event

    def remove(self, access: Access) -> None:
        del self._users[access]
        for bucket in self._range(access.region):
            del self._buckets[bucket, access.writes][access]


def _space_of(event: Event, region: Region) -> tuple[str, str]:
    return "" if region.space.startswith(SHARED) else event.lane.subgraph.name, region.space


def _written_spaces(events: Sequence[Event]) -> dict[tuple[str, str], _Space]:
    sizes: dict[tuple[str, str], int] = defaultdict(int)
    written: set[tuple[str, str]] = set()
    for event in events:
        for region, writes in event.effects.accesses:
            key = _space_of(event, region)
            sizes[key] = max(sizes[key], region.end)
            if writes:
                written.add(key)
    return {key: _Space(sizes[key]) for key in written}


def conflicts(events: Sequence[Event]) -> Iterator[Conflict]:
    """Of the unordered events of one lane that use one region, only the last is named."""
    spaces = _written_spaces(events)
    for event in events:
        accesses = [
            (access, space)
            for access in event.effects.accesses
            if (space := spaces.get(_space_of(event, access.region))) is not None
        ]
        for access, space in accesses:
            yield from _meet(event, access, space)
        for access, space in accesses:
            space.add(access, event)


def _meet(event: Event, access: Access, space: _Space) -> Iterator[Conflict]:
    accumulates = access.region.space == PSUM and event.lane.engine == "pe"
    for other, users in space.rivals(access):
        replaces = access.writes and covers(access.region, other.region)
        for key, earlier in list(users.items()):
            is_ordered = earlier.precedes(event, written=other.writes)
            if not is_ordered and not (accumulates and earlier.lane is event.lane):
                yield Conflict(earlier, other, event, access)
            # What follows this write follows those too. Dropping them keeps the cost linear.
            if replaces and (is_ordered or earlier.lane is event.lane):
                del users[key]
        if not users and other != access:
            space.remove(other)
