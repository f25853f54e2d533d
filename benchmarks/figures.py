"""What the benchmarks share: figures with targets, and timing a command in its own process."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

EXAMPLES = Path(__file__).parent.parent / "examples"
MISSED = "**missed**"


class Figure(NamedTuple):
    name: str
    value: float
    limit: float | None = None

    @property
    def is_met(self) -> bool:
        return self.limit is None or self.value <= self.limit

    @property
    def cells(self) -> tuple[str, str, str]:
        verdict = "" if self.limit is None else f"at most {self.limit}{missed(self.is_met)}"
        return self.name, f"{self.value:.3g}" if self.value < 10 else f"{self.value:.1f}", verdict


def missed(is_met: bool) -> str:
    return "" if is_met else f", {MISSED}"


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Markdown. A column whose cells all start with a digit or a sign is set to the right."""
    rows = list(rows)
    rule = [
        "--:" if all(row[n][:1] in "+-0123456789" for row in rows) else "---"
        for n in range(len(columns))
    ]
    lines = [f"| {' | '.join(row)} |" for row in (columns, *rows)]
    return "\n".join([lines[0], f"|{'|'.join(rule)}|", *lines[1:]])


def figure_table(figures: Iterable[Figure]) -> str:
    return table(("Figure", "Value", "Target"), (figure.cells for figure in figures))


def run_in_own_process(*arguments: str | Path) -> tuple[float, float]:
    """Seconds and peak megabytes of `gpsimd` with a cold cache.

    A child's peak memory starts from that of its parent, so call this before loading much.
    """
    command = [str(Path(sys.executable).with_name("gpsimd")), *map(str, arguments)]
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        environment = os.environ | {"XDG_CACHE_HOME": cache}
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{' '.join(command)} failed")
    return seconds, usage.ru_maxrss / 1024
