"""Proving an injected NEFF no worse than its original, even where operands are not decoded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gpsimd_compiler.neff.checker.calls import check_calls, check_markers
from gpsimd_compiler.neff.checker.conflicts import conflicts
from gpsimd_compiler.neff.checker.findings import Finding, Findings
from gpsimd_compiler.neff.checker.ordering import Run
from gpsimd_compiler.neff.checker.program import Program
from gpsimd_compiler.neff.checker.replacements import (
    Replacement,
    check_replacements,
    find_replacements,
)
from gpsimd_compiler.neff.checker.semaphores import ClearRace
from gpsimd_compiler.neff.checker.survivors import Survivors, check_order, match_slots, pair_lanes
from gpsimd_compiler.neff.package import Subgraph
from gpsimd_compiler.neff.slots import ENGINES, Engine, Opcode

Origins = Mapping[str, Mapping[Engine, Sequence[int]]]


def regressions(
    original: Sequence[Subgraph], injected: Sequence[Subgraph], origins: Origins
) -> list[Finding]:
    """Empty if the injected program is proven no worse.

    `origins[subgraph][engine][index]` is the original slot from which a new one was made; a stream
    that is left out has kept its indices. The markers of `injected`'s sites are original indices.
    """
    findings = Findings()
    survivors: dict[tuple[str, Engine], dict[int, int]] = {}
    replacements: dict[str, list[Replacement]] = {}
    for old, new in zip(original, injected, strict=True):
        check_markers(new, findings)
        for engine in ENGINES:
            unchanged = range(len(old.streams.get(engine, ())))
            made_from = origins.get(new.name, {}).get(engine, unchanged)
            survivors[new.name, engine] = match_slots(old, new, engine, made_from, findings)
            if engine == "pool":
                replacements[new.name] = find_replacements(old, new, made_from, findings)
    # Events can be paired only if the slots could be.
    if faults := findings.collect():
        return faults
    inherited = Findings()
    before, after = Program(original, inherited), Program(injected, findings)
    is_modelled = not findings.collect()
    for path in after.paths:
        old_run, new_run = Run(before, path, inherited), Run(after, path, findings)
        _compare_clears(old_run, new_run, origins, inherited, findings)
        if is_modelled and old_run.is_complete and new_run.is_complete:
            _compare(old_run, new_run, survivors, replacements, findings)
    faults, old_faults = _without_warnings(findings), _without_warnings(inherited)
    # What already hangs or miscounts does so whatever is injected, so the calls are not to blame.
    if faults and not any(each.is_error for each in old_faults):
        return faults
    return [
        replace(each, kind="unknown", message=f"in the original, {each.message}")
        for each in old_faults
    ]


def _race_identity(race: ClearRace, origins: Origins) -> tuple[object, ...]:
    """The same for a race of the original and for that race after injection."""
    slots: list[object] = []
    for event in (race.clear, race.other):
        name, engine, _ = event.lane.key
        made_from = origins.get(name, {}).get(engine)
        slots.append((event.lane.key, made_from[event.index] if made_from else event.index))
    return (*slots, race.semaphore, race.outcome)


def _compare_clears(
    old: Run, new: Run, origins: Origins, inherited: Findings, findings: Findings
) -> None:
    """Reports races with clears, but for the original's own that begin after every call is done."""
    calls = {event.lane: event for event in new.events if event.slot.opcode == Opcode.KERNEL_CALL}
    known = {_race_identity(race, {}) for race in old.races}
    reported: set[tuple[object, ...]] = set()
    for race in new.races:
        identity = _race_identity(race, origins)
        own = [call for lane, call in calls.items() if lane.subgraph is race.clear.lane.subgraph]
        is_late = all(call.precedes(race.clear) and call.precedes(race.other) for call in own)
        if identity not in known or not is_late:
            race.report(findings)
            reported.add(identity)
    excused = {_race_identity(race, origins) for race in new.races} - reported
    for race in old.races:
        if _race_identity(race, {}) not in excused:
            race.report(inherited)


def _without_warnings(findings: Findings) -> list[Finding]:
    return [finding for finding in findings.collect() if finding.kind != "warning"]


def _compare(
    old: Run,
    new: Run,
    survivors: Survivors,
    replacements: Mapping[str, Sequence[Replacement]],
    findings: Findings,
) -> None:
    lanes = pair_lanes(old, new, survivors)
    for lane in lanes:
        name, engine, queue = lane.old_lane.key
        if engine == "pool" and queue is None:
            check_replacements(replacements[name], lane, lanes, findings)
    check_order(lanes, findings)
    check_calls(new.events, findings)
    # Two survivors conflict anew only if they lost their order, and the MEMSET only where its fill
    # did. An address that is not known was as unknown beside the markers.
    for conflict in conflicts(new.events):
        if conflict.has_call and conflict.is_exact:
            conflict.report(findings)
