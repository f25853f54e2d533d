"""Results in words, for the terminal and for notebooks alike."""

from __future__ import annotations

from gpsimd_compiler.results import Compilation, Simulation

COLUMNS = ("Source", "Instructions", "Modelled us", "Decision")


def decisions(result: Compilation) -> list[tuple[str, str, str, str]]:
    """A row for each region: the calls, then what was left alone."""
    rows = [
        (s.source, str(s.instructions_replaced), str(s.modelled_us), f"offloaded as {s.operator}")
        for s in result.sites
    ]
    return rows + [
        (d.source, str(d.instructions), str(d.modelled_us or ""), f"left alone: {d.reason}")
        for d in result.declined
    ]


def summary(result: Compilation) -> list[str]:
    lines = [f"Whole kernel, modelled: {result.modelled_us} us."]
    if not result.sites:
        lines = [
            f"Nothing is offloaded. Whole kernel, modelled: {result.modelled_us.before:.1f} us."
        ]
    if result.assumptions:
        lines.append(f"Relies on: {', '.join(result.assumptions)}.")
    if result.verified_on:
        lines.append(f"Verified on: {', '.join(result.verified_on)}. Not run on a device.")
    return lines


def verdict(run: Simulation) -> str:
    counted = f" in {run.instructions:,} operator instructions" if run.instructions else ""
    if run.cycles:
        counted += f" ({run.cycles:,} modelled cycles)"
    outcome = {
        True: "The results match the reference.",
        False: f"The results DIFFER from the reference: {run.mismatch}.",
        None: "There is no reference to compare with.",
    }[run.matches_reference]
    return f"Ran on {run.on}{counted}. {outcome}"
