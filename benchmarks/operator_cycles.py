"""The static estimate against the Xtensa simulator, and the simulator against a device's figures.

It needs the Xtensa tools.
"""

from __future__ import annotations

import math
from dataclasses import replace

from cycle_cases import generated, published
from figures import missed, table

from gpsimd_compiler.target import TRN3

MOST_ERROR = 0.25

NO_STALLS = replace(TRN3.cycles, load_latency=0, multiply_latency=0, taken_branch=TRN3.cycles.issue)
"""The same instructions if a compiler hid every latency, which upstream clang does not try."""


def _cells(reference: float, modelled: float, most_error: float = math.inf) -> list[str]:
    error = round(100 * (modelled / reference - 1))
    verdict = missed(abs(modelled / reference - 1) <= most_error)
    return [_figure(reference), _figure(modelled), (f"{error:+}%" if error else "0%") + verdict]


def _figure(cycles: float) -> str:
    return f"{cycles:,.{1 if cycles < 20 else 0}f}"


def tables() -> dict[str, str]:
    """In Markdown, by name. All figures are cycles of one core."""
    estimates = [
        [name, *_cells(each.simulated, each.estimated, MOST_ERROR)]
        for name, case in generated.CASES.items()
        for each in [generated.compare(case())]
    ]
    pairs = zip(published.rows(TRN3.cycles), published.rows(NO_STALLS), strict=True)
    cycles = [
        [
            row.name,
            *_cells(row.device, row.simulated),
            "yes" if row.is_fitted else "no",
            _figure(ideal.simulated),
        ]
        for row, ideal in pairs
    ]
    header = ["Cycles of", "Device", "Simulator", "Error", "In the fit", "Simulator, no stalls"]
    return {
        "estimate": table(["Generated operator", "Simulator", "Estimate", "Error"], estimates),
        "cycles": table(header, cycles),
    }


def paper_hash_ns(tokens: int) -> float:
    """One call of the plain Barrett hash on the simulator, from dispatch to return."""
    with published.build() as library:
        return published.hash_cycles(library, tokens) / TRN3.timing.gpsimd_ghz
