"""What the benchmarks share: figures with targets, and timing a command in its own process."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, NoReturn


class Figure(NamedTuple):
    name: str
    value: float
    limit: float | None = None

    @property
    def is_met(self) -> bool:
        return self.limit is None or self.value <= self.limit

    def __str__(self) -> str:
        verdict = (
            ""
            if self.limit is None
            else f"at most {self.limit}: {'met' if self.is_met else 'MISSED'}"
        )
        return f"{self.name:<62}{self.value:>9.4g}  {verdict}".rstrip()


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


def report(figures: Iterable[Figure]) -> NoReturn:
    """Prints each as it comes, and exits with 1 if a target is missed."""
    missed = False
    for figure in figures:
        print(figure, flush=True)
        missed |= not figure.is_met
    sys.exit(missed)
