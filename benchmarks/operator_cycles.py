"""The static estimate against the Xtensa simulator, and the simulator against a device's figures.

It needs the Xtensa tools, and exits with 1 if an estimate is off by more than a quarter.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from cycle_cases import generated, published

from gpsimd_compiler.target import TRN3

MOST_ERROR = 0.25

NO_STALLS = replace(TRN3.cycles, load_latency=0, multiply_latency=0, taken_branch=TRN3.cycles.issue)
"""The same instructions if a compiler hid every latency, which upstream clang does not try."""


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _cells(reference: float, modelled: float) -> list[str]:
    error = round(100 * (modelled / reference - 1))
    return [_figure(reference), _figure(modelled), f"{error:+}%" if error else "0%"]


def _figure(cycles: float) -> str:
    return f"{cycles:,.{1 if cycles < 20 else 0}f}"


@cache
def _comparisons() -> dict[str, generated.Comparison]:
    return {name: generated.compare(case()) for name, case in generated.CASES.items()}


def tables() -> dict[str, str]:
    """In Markdown, by name. All figures are cycles of one core."""
    estimates = [
        [name, *_cells(each.simulated, each.estimated)] for name, each in _comparisons().items()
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
        "estimate": _table(["Generated operator", "Simulator", "Estimate", "Error"], estimates),
        "cycles": _table(header, cycles),
    }


def paper_hash_ns(tokens: int) -> float:
    """One call of the plain Barrett hash on the simulator, from dispatch to return."""
    with published.build() as library:
        return published.hash_cycles(library, tokens) / TRN3.timing.gpsimd_ghz


def main() -> None:
    print(*tables().values(), sep="\n\n")
    errors = (abs(each.estimated / each.simulated - 1) for each in _comparisons().values())
    sys.exit(max(errors) > MOST_ERROR)


if __name__ == "__main__":
    main()
