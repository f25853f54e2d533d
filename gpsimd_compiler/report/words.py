"""Results in words, for the terminal, the page and notebooks alike."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import starmap
from typing import NamedTuple

from gpsimd_compiler.results import (
    Chain,
    Compilation,
    Declined,
    MergedDmas,
    ModelledTime,
    Simulation,
    Site,
)

COLUMNS = ("Source", "Instructions", "Found", "Modelled us", "Decision")


class Decision(NamedTuple):
    source: str
    instructions: str
    found: str
    modelled_us: str
    decision: str


def decision(region: Site | Declined) -> Decision:
    if isinstance(region, Site) and region.hand_written:
        outcome = f"hand-written call of {region.operator}, kept"
        return Decision(region.source, "0", region.found or "", "", outcome)
    if isinstance(region, Site):
        count, outcome = region.instructions_replaced, f"offloaded as {region.operator}"
    else:
        count, outcome = region.instructions, f"left alone: {region.reason}"
    time = str(region.modelled_us or "")
    return Decision(region.source, str(count), region.found or "", time, outcome)


def _repeated(site: Site, times: int) -> Site:
    if times == 1:
        return site
    each = site.modelled_us
    return replace(
        site,
        instructions_replaced=site.instructions_replaced * times,
        modelled_us=each and ModelledTime(each.before * times, each.after * times),
        found=f"{site.found}, {times} times" if site.found else f"{times} times",
    )


def regions(result: Compilation) -> list[Site | Declined]:
    """The calls, with the totals of those that a loop repeats, then what was left alone."""
    return [*starmap(_repeated, Counter(result.sites).items()), *result.declined]


def decisions(result: Compilation) -> list[Decision]:
    return [decision(region) for region in regions(result)]


def generated(result: Compilation) -> list[Site]:
    return [site for site in result.sites if not site.hand_written]


def speedup(result: Compilation) -> str:
    before, after = result.modelled_us.before, result.modelled_us.after
    if not before or not after:
        return "no change"
    return f"{before / after:.2f}x faster" if after <= before else f"{after / before:.2f}x slower"


def summary(result: Compilation) -> list[str]:
    whole = f"Whole kernel, modelled for {result.target}:"
    lines = [f"{whole} {result.modelled_us} us, {speedup(result)}."]
    if not generated(result):
        lines = [f"Nothing is offloaded. {whole} {result.modelled_us.before:.1f} us."]
    if len(generated(result)) < len(result.sites):
        lines.append("That leaves out how long the hand-written operators run.")
    if result.assumptions:
        lines.append(f"Relies on: {', '.join(result.assumptions)}.")
    if result.verified_on:
        lines.append(f"Verified on: {', '.join(result.verified_on)}. Not run on a device.")
    return lines


def merging(merged: MergedDmas) -> str:
    verb = "stacked" if merged.kind == "gathers" else "joined"
    dmas = "one DMA" if merged.after == 1 else f"{merged.after} DMAs"
    return f"{merged.before} {merged.kind} {verb} into {dmas}"


def chain_engines(chain: Chain) -> str:
    return ", ".join(f"{count} {engine}" for engine, count in chain.engines.items())


def verdict(run: Simulation) -> str:
    counted = f" in {run.instructions:,} operator instructions" if run.instructions else ""
    if run.modelled_cycles:
        counted += f" ({run.modelled_cycles:,} modelled cycles)"
    outcome = {
        True: "The results match the reference.",
        False: f"The results DIFFER from the reference: {run.mismatch}.",
        None: f"{run.uncompared.capitalize()}.",
    }[run.matches_reference]
    return f"Ran on {run.on}{counted}. {outcome}"
