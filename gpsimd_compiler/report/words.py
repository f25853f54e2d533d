"""Results in words, for the terminal, the page and notebooks alike."""

from __future__ import annotations

from typing import NamedTuple

from gpsimd_compiler.results import Chain, Compilation, Declined, MergedDmas, Simulation, Site

COLUMNS = ("Source", "Instructions", "Found", "Modelled us", "Decision")


class Decision(NamedTuple):
    source: str
    instructions: str
    found: str
    modelled_us: str
    decision: str


def decision(region: Site | Declined) -> Decision:
    if isinstance(region, Site) and region.hand_written:
        return Decision(region.source, "0", "", "", f"hand-written call of {region.operator}, kept")
    if isinstance(region, Site):
        count, outcome = region.instructions_replaced, f"offloaded as {region.operator}"
    else:
        count, outcome = region.instructions, f"left alone: {region.reason}"
    time = str(region.modelled_us or "")
    return Decision(region.source, str(count), region.found or "", time, outcome)


def decisions(result: Compilation) -> list[Decision]:
    """A row for each region: the calls, then what was left alone."""
    return [decision(region) for region in (*result.sites, *result.declined)]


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
