"""Compile time and memory of long dense kernels."""

from __future__ import annotations

import tempfile
from pathlib import Path

from figures import Figure, missed, run_in_own_process, table

KERNELS = Path(__file__).with_name("dense_kernels.py")
KINDS = {
    "matmul": "Matmul, fresh tiles",
    "projection": "Matmul and GELU on 128 x 512 tiles",
    "in_place": "Slices of one tile, in place",
    "masked": "Activations with index arithmetic",
}
INSTRUCTIONS = 100_000
MOST_SECONDS, MOST_MEGABYTES, MOST_GROWTH = 60, 1500, 12


def _compile(kind: str, instructions: int) -> tuple[float, float]:
    sizes = ("--set", f"kind={kind}", "--set", f"instructions={instructions}")
    with tempfile.TemporaryDirectory() as folder:
        return run_in_own_process("compile", KERNELS, *sizes, "-o", Path(folder) / "out")


def _row(kind: str) -> list[str]:
    tenth, _ = _compile(kind, INSTRUCTIONS // 10)
    seconds, megabytes = _compile(kind, INSTRUCTIONS)
    figures = (
        Figure("Seconds", seconds, MOST_SECONDS),
        Figure("Peak MB", megabytes, MOST_MEGABYTES),
        Figure("Growth", seconds / tenth, MOST_GROWTH),
    )
    return [KINDS[kind], *(figure.cells[1] + missed(figure.is_met) for figure in figures)]


def tables() -> dict[str, str]:
    columns = (
        "Kernel",
        f"Seconds, at most {MOST_SECONDS}",
        f"Peak MB, at most {MOST_MEGABYTES}",
        f"Growth, at most {MOST_GROWTH}",
    )
    return {"scale": table(columns, map(_row, KINDS))}
