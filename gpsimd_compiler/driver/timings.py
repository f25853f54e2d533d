"""`--time-passes`: the wall time of each step, laid out as MLIR does."""

from __future__ import annotations

import sys
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from gpsimd_compiler.steps import listening

_RULE = f"==={'-' * 73}==="


@dataclass
class _Timer:
    """Steps of the same name within the same step share one."""

    seconds: float = 0
    runs: int = 0
    inner: dict[str, _Timer] = field(default_factory=lambda: {})

    def rows(self, indent: str = "") -> Iterator[tuple[float, str]]:
        for name, timer in self.inner.items():
            yield timer.seconds, indent + name + (f" ({timer.runs} runs)" if timer.runs > 1 else "")
            yield from timer.rows(indent + "  ")


def _report(root: _Timer, total: float) -> str:
    rest = total - sum(timer.seconds for timer in root.inner.values())
    rows = [*root.rows(), (rest, "Rest"), (total, "Total")]
    lines = [_RULE, "... Execution time report ...".center(len(_RULE)).rstrip(), _RULE]
    lines += [
        f"  Total Execution Time: {total:.4f} seconds",
        "",
        "  ----Wall Time----  ----Name----",
    ]
    lines += [f"{seconds:10.4f} ({seconds / total:6.1%})  {name}" for seconds, name in rows]
    return "\n".join(lines)


@contextmanager
def timing_steps() -> Generator[None]:
    """Prints the table on standard error, also if the work fails or is interrupted."""
    running = [_Timer()]

    @contextmanager
    def timed(name: str) -> Generator[None]:
        running.append(timer := running[-1].inner.setdefault(name, _Timer()))
        start = time.perf_counter()
        try:
            yield
        finally:
            timer.seconds += time.perf_counter() - start
            timer.runs += 1
            running.pop()

    start = time.perf_counter()
    try:
        with listening(timed):
            yield
    finally:
        print(_report(running[0], time.perf_counter() - start), file=sys.stderr)
