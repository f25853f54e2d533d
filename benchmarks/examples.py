"""How long each example takes to compile and verify, and in how much memory."""

from __future__ import annotations

import tempfile
from pathlib import Path

from figures import EXAMPLES, missed, run_in_own_process, table

MOST_SECONDS = 30
FULL_SHARD_ROWS, MOST_FULL_MEGABYTES = 6_000_097, 4096
"""The shard takes 2,930 MB, so a second copy of it would pass that."""


def measured(file: Path, *settings: str) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        return run_in_own_process("compile", file, "-o", folder, *settings)


def tables() -> dict[str, str]:
    rows: list[list[str]] = []
    for file in sorted(EXAMPLES.glob("*.py")):
        seconds, megabytes = measured(file)
        target = f"{MOST_SECONDS} s{missed(seconds <= MOST_SECONDS)}"
        rows.append([f"`{file.stem}`", f"{seconds:.1f}", f"{megabytes:.0f}", target])
    seconds, megabytes = measured(
        EXAMPLES / "table_gather.py", f"--set=shard_rows={FULL_SHARD_ROWS}"
    )
    target = f"{MOST_FULL_MEGABYTES} MB{missed(megabytes <= MOST_FULL_MEGABYTES)}"
    rows.append(["`table_gather`, full shard", f"{seconds:.1f}", f"{megabytes:.0f}", target])
    return {"examples": table(("Kernel", "Seconds", "Peak MB", "Target"), rows)}
