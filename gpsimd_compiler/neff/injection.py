"""Injecting operators into a NEFF, and proving the result no worse than the original."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from gpsimd_compiler.diagnostics import CheckError, InputError, SourceLine
from gpsimd_compiler.files import write_file
from gpsimd_compiler.neff import preconditions
from gpsimd_compiler.neff.checker import Finding, regressions
from gpsimd_compiler.neff.counting import Refusal
from gpsimd_compiler.neff.library import check_library
from gpsimd_compiler.neff.package import Neff
from gpsimd_compiler.neff.planned import PlannedSite
from gpsimd_compiler.neff.renumbering import Renumbering, Repair
from gpsimd_compiler.neff.resolved import Resolved
from gpsimd_compiler.neff.rewriting import Hoisting, Streams, rewrite
from gpsimd_compiler.neff.sites import ResolvedSite
from gpsimd_compiler.neff.slots import Engine

Library = bytes | str | os.PathLike[str]
"""An `ops.so`, or its path."""

_Sites = Sequence[tuple[ResolvedSite, PlannedSite]]

_MOST_FINDINGS_SHOWN = 3
_CLEARED_ANYWAY = (
    "the scratch tile of {} is cleared all the same, "
    "since without that the call cannot be shown to keep its place in the schedule"
)


@dataclass(frozen=True)
class Injection:
    neff: Neff
    sites: tuple[ResolvedSite, ...]
    origins: Mapping[str, Mapping[Engine, Sequence[int]]] = field(repr=False)
    """For each changed subgraph and each engine, the old slot behind each new one."""
    source: Path = field(repr=False)
    warnings: tuple[str, ...] = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the NEFF whole or not at all, and never over the one that it was made from."""
        write_file(Path(path), self.neff.to_bytes(), never=[self.source])


def _checked_library(library: Library | None, subgraph: str, entries: Sequence[str]) -> bytes:
    if library is None:
        raise InputError(f"expected a library for {subgraph}, which has call sites, found none")
    name = "the library" if isinstance(library, bytes) else os.fspath(library)
    try:
        data = library if isinstance(library, bytes) else Path(library).read_bytes()
    except OSError as error:
        message = f"expected an operator library: {error.strerror}"
        raise InputError(message, where=SourceLine(name), fix="check the path") from error
    check_library(data, name, entries)
    return data


def _hazard(finding: Finding, renumberings: Mapping[str, Renumbering]) -> str:
    """What a finding means, when no wait was moved."""
    sites = renumberings[finding.subgraph].sites if finding.subgraph in renumberings else []
    if finding.kind == "hang":
        return "H4: an engine would wait for a call that needs that engine's later work"
    if any(finding.marker in site.joins[1:] for site in sites):
        return "H2: the call would write an output before an earlier user of its memory is done"
    if finding.marker is not None or finding.kind in ("race", "call"):
        return "H3: the memory of a call's tile is in other use while the call runs"
    if finding.kind == "lost-order":
        return "H5: an ordering that passed through the markers would be lost"
    return "the result cannot be shown to be as safe as the original"


def _refusal(
    neff: Neff, findings: Sequence[Finding], renumberings: Mapping[str, Renumbering]
) -> CheckError:
    hazards = sorted({_hazard(finding, renumberings) for finding in findings})
    shown = "".join(f"\n  {finding}" for finding in findings[:_MOST_FINDINGS_SHOWN])
    return CheckError(
        f"{'; '.join(hazards)}{shown}",
        where=SourceLine(neff.name),
        fix="`gpsimd neff check` on this NEFF shows what stands in the way"
        if all(finding.kind == "unknown" for finding in findings)
        else "no call fits this schedule; move gp.call or separate its tiles, and compile again",
    )


def _packed(
    neff: Neff,
    streams: Mapping[str, Streams],
    renumberings: Mapping[str, Renumbering],
    libraries: Mapping[str, bytes],
) -> Neff:
    for name, (slots, origins) in streams.items():
        sites = [site.resolved for site in renumberings[name].sites]
        neff = neff.with_streams(name, slots, origins).with_library(name, sites, libraries[name])
    # What is checked is what a reader of the file will see.
    return Neff.from_bytes(neff.to_bytes(), neff.name)


def _renumbered(neff: Neff, sites: _Sites, repair: Repair) -> dict[str, Renumbering]:
    return {
        subgraph.name: Renumbering(subgraph, own, repair)
        for subgraph in neff.subgraphs
        if (own := [pair for pair in sites if pair[0].subgraph == subgraph.name])
    }


def _attempt(
    neff: Neff, sites: _Sites, libraries: Mapping[str, bytes]
) -> Injection | list[Finding]:
    """The first result that is proven no worse, or what is wrong with the last."""
    tried: list[tuple[dict[str, Streams], list[Finding]]] = []
    findings: list[Finding] = []
    # The fewest changes come first, to stay closest to what the paper ran on a device.
    for repair, hoisting in product(Repair, Hoisting):
        renumberings = _renumbered(neff, sites, repair)
        streams = {
            name: rewrite(neff.subgraph(name), each, hoisting)
            for name, each in renumberings.items()
        }
        if known := [found for earlier, found in tried if earlier == streams]:
            findings = known[0]
            continue
        result = _packed(neff, streams, renumberings, libraries)
        origins = {name: each.origins for name, each in streams.items()}
        if not (findings := regressions(neff.subgraphs, result.subgraphs, origins)):
            return Injection(result, tuple(site for site, _ in sites), origins, Path(neff.name))
        tried.append((streams, findings))
    return findings


def _to_clear(sites: _Sites, findings: Sequence[Finding]) -> list[ResolvedSite]:
    """The sites without a MEMSET that these findings name, or else all of them."""
    uncleared = [site for site, _ in sites if not site.needs_scratch]
    named = [
        site
        for site in uncleared
        if any(each.subgraph == site.subgraph and each.marker in site.markers for each in findings)
    ]
    return named or uncleared


def _inject(
    neff: Neff,
    resolved: Resolved,
    library: Library | Mapping[str, Library],
    unproven: Collection[str],
) -> Injection:
    preconditions.expect_supported_chip(neff)
    sites = preconditions.confirmed_sites(neff, resolved)
    renumberings = _renumbered(neff, sites, Repair.NONE)
    has_late_site = any(site.is_late for each in renumberings.values() for site in each.sites)
    preconditions.expect_allowed(neff, has_late_site, unproven)
    libraries = {
        name: _checked_library(
            library.get(name) if isinstance(library, Mapping) else library,
            name,
            [site.resolved.entry for site in each.sites],
        )
        for name, each in renumberings.items()
    }
    preconditions.expect_own_addresses([site for site, _ in sites], libraries, resolved.name)
    for site, planned in sites:
        preconditions.expect_separate_tiles(neff, site, planned)

    warnings: list[str] = []
    while not isinstance(result := _attempt(neff, sites, libraries), Injection):
        if not (cleared := _to_clear(sites, result)):
            raise _refusal(neff, result, renumberings)
        warnings += [_CLEARED_ANYWAY.format(site.entry) for site in cleared]
        sites = [
            (replace(site, needs_scratch=True) if site in cleared else site, planned)
            for site, planned in sites
        ]
    return replace(result, warnings=tuple(dict.fromkeys(warnings)))


def inject_sites(
    neff: Neff,
    resolved: Resolved,
    library: Library | Mapping[str, Library],
    unproven: Collection[str],
) -> Injection:
    try:
        return _inject(neff, resolved, library, unproven)
    except Refusal as refusal:
        raise CheckError(f"cannot inject safely: {refusal}", where=SourceLine(neff.name)) from None
