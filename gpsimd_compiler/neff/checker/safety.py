"""Checking one NEFF by itself."""

from __future__ import annotations

from collections.abc import Sequence

from gpsimd_compiler.neff.checker.calls import check_calls, check_markers
from gpsimd_compiler.neff.checker.conflicts import conflicts
from gpsimd_compiler.neff.checker.findings import Finding, Findings, Report
from gpsimd_compiler.neff.checker.ordering import Run
from gpsimd_compiler.neff.checker.program import Program
from gpsimd_compiler.neff.package import Subgraph
from gpsimd_compiler.neff.transfers import UNDEFINED


def check(subgraphs: Sequence[Subgraph]) -> Report:
    """Looks for hangs, races, faulty calls and markers that were never injected."""
    findings = Findings()
    program = Program(subgraphs, findings)
    hidden = {core.subgraph.name: core.has_hidden_order for core in program.cores}
    for subgraph in subgraphs:
        check_markers(subgraph, findings)
    for path in program.paths:
        run = Run(program, path, findings)
        events = run.events
        for race in run.races:
            race.report(findings)
        check_calls(events, findings)
        for event in events:
            if event.effects.unknown is not None:
                findings.unproven(event.place, event.effects.unknown)
            if any(region.space == UNDEFINED for region, _ in event.effects.accesses):
                findings.unproven(event.place, f"an address lies in {UNDEFINED}")
        for conflict in conflicts(events):
            conflict.report(findings, has_hidden_order=hidden[conflict.first.lane.subgraph.name])
    return Report(tuple(findings.collect()))


def hangs(subgraphs: Sequence[Subgraph]) -> list[Finding]:
    """The waits and barriers that can never be passed."""
    findings = Findings()
    program = Program(subgraphs, findings)
    for path in program.paths:
        Run(program, path, findings)
    return [finding for finding in findings.collect() if finding.kind == "hang"]
