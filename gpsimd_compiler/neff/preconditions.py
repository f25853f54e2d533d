"""What must hold of a NEFF, its resolved sites and its libraries before any slot is changed."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from gpsimd_compiler.assumptions import UnprovenInjection
from gpsimd_compiler.diagnostics import CheckError, InputError, SourceLine
from gpsimd_compiler.neff.analysis import expect_not_injected, find_sites
from gpsimd_compiler.neff.package import Neff
from gpsimd_compiler.neff.planned import PlannedSite, plan_behind
from gpsimd_compiler.neff.resolved import Resolved
from gpsimd_compiler.neff.sites import ResolvedSite

_AGAIN = "run `gpsimd neff analyze` on this NEFF, and build the library from its result"
_UNPROVEN = {
    UnprovenInjection.TWO_SUBGRAPHS: "it has more than one subgraph",
    UnprovenInjection.TRN2: "it is for trn2",
    UnprovenInjection.RUN_TIME_LOOPS: "a site lies in or after a run-time loop",
}


def _canonical(site: ResolvedSite, default_subgraph: str) -> ResolvedSite:
    markers, effective = (tuple(sorted(slots)) for slots in (site.markers, site.effective))
    return replace(
        site, subgraph=site.subgraph or default_subgraph, markers=markers, effective=effective
    )


def confirmed_sites(neff: Neff, resolved: Resolved) -> list[tuple[ResolvedSite, PlannedSite]]:
    """The sites with their plans, if analysing this NEFF again finds exactly them."""
    expect_not_injected(neff)
    where = SourceLine(resolved.name)
    if resolved.neff_sha256 not in (None, neff.sha256):
        raise InputError(
            f"H10: these sites were resolved in another NEFF than {neff.name}",
            where=where,
            fix=_AGAIN,
        )
    if not resolved.sites:
        raise InputError(
            "expected a site to inject, found none", where=where, fix="run the NEFF as it is"
        )
    plan = plan_behind(resolved.sites, resolved.name)
    try:
        found = find_sites(neff, plan).sites
    except InputError as error:
        message = f"H10: these sites do not belong to {neff.name}: {error.message}"
        raise InputError(message, where=where, fix=_AGAIN) from error
    listed = [_canonical(site, found[0].subgraph or "") for site in resolved.sites]
    for site in (*found, *listed):
        if found.count(site) != listed.count(site):
            raise InputError(
                f"H10: the tiles or markers of site {site.site} are not those "
                f"in {site.subgraph} of {neff.name}",
                where=where,
                fix=_AGAIN,
            )
    by_number = {planned.site: planned for planned in plan}
    return [(site, by_number[site.site]) for site in found]


def expect_supported_chip(neff: Neff) -> None:
    if neff.chip not in ("trn2", "trn3"):
        raise InputError(
            f"H10: expected a NEFF for trn3, found one for {neff.chip or repr(neff.target)}",
            where=SourceLine(neff.name),
            fix="compile with NEURON_PLATFORM_TARGET_OVERRIDE=trn3",
        )


def expect_allowed(neff: Neff, has_late_site: bool, allowed: Collection[str]) -> None:
    for name in allowed:
        if name not in list(UnprovenInjection):
            raise InputError(
                f"expected one of {', '.join(UnprovenInjection)} as unproven, found '{name}'"
            )
    applies = (len(neff.subgraphs) > 1, neff.chip == "trn2", has_late_site)
    missing = [
        name
        for name, holds in zip(_UNPROVEN, applies, strict=True)
        if holds and name not in allowed
    ]
    if missing:
        reasons = "; ".join(_UNPROVEN[name] for name in missing)
        raise InputError(
            f"nobody has run such an injection on a device: {reasons}",
            where=SourceLine(neff.name),
            fix=f"pass {' '.join(f'--unproven {name}' for name in missing)} to try it anyway",
        )


def expect_separate_tiles(neff: Neff, site: ResolvedSite, planned: PlannedSite) -> None:
    """To AWS's allocator, inputs and scratch are dead before the outputs are written."""
    inputs = len(site.ins)
    for (a, (label, tile)), (b, (other_label, other)) in combinations(
        enumerate(site.labelled_tiles), 2
    ):
        if b < inputs or not tile.overlaps(other):
            continue
        # A `sites.json` does not say what is in place, so only the very same tile counts.
        is_requested = (
            tile == other if planned.in_place is None else [a, b - inputs] in planned.in_place
        )
        if not (a < inputs <= b < inputs + len(site.outs) and is_requested):
            raise CheckError(
                f"H3: in {site.subgraph}, site {site.site}, {label} ({tile}) "
                f"overlaps {other_label} ({other})",
                where=SourceLine(neff.name),
                fix="read each input after gp.call, so that it stays allocated, and compile again",
            )


def expect_own_addresses(
    sites: Sequence[ResolvedSite], libraries: Mapping[str, bytes], name: str
) -> None:
    """Addresses are compiled into a library, so subgraphs can share one only if theirs agree."""
    for a, b in combinations(sites, 2):
        is_shared = a.site == b.site and libraries[a.subgraph or ""] == libraries[b.subgraph or ""]
        if is_shared and a.labelled_tiles != b.labelled_tiles:
            raise InputError(
                f"H10: site {a.site} has other addresses in {b.subgraph} than in {a.subgraph}, "
                "but the same library",
                where=SourceLine(name),
                fix=f"build one for each, and add --library {b.subgraph}=FILE",
            )
