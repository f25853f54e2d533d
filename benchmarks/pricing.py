"""How much the latency model adds to a compilation, and how that grows with the kernel."""

from __future__ import annotations

import time
from collections.abc import Generator
from contextlib import contextmanager

from figures import EXAMPLES, Figure, figure_table

import gpsimd_compiler
from gpsimd_compiler.steps import listening

PRICING_STEPS = {
    "profile",
    "model the original",
    "select-idioms",
    "select-regions",
    "price the kernel",
    "report",
}
MOST_ADDED_PERCENT, MOST_GROWTH = 30, 1.5
GROWING_ROWS = (512, 4096)


class Stopwatch:
    """Adds up the steps that price, each second once although steps nest."""

    def __init__(self) -> None:
        self.seconds, self._is_running = 0.0, False

    @contextmanager
    def __call__(self, step: str) -> Generator[None]:
        if self._is_running or step not in PRICING_STEPS:
            yield
            return
        start, self._is_running = time.perf_counter(), True
        yield
        self.seconds += time.perf_counter() - start
        self._is_running = False


def seconds(example: str, sizes: dict[str, int], verify: bool = True) -> tuple[float, float]:
    """Of pricing, and of the rest."""
    start = time.perf_counter()
    with listening(watch := Stopwatch()):
        gpsimd_compiler.compile(EXAMPLES / f"{example}.py", sizes=sizes, verify=verify)
    return watch.seconds, time.perf_counter() - start - watch.seconds


def tables() -> dict[str, str]:
    cases = [(f"`{file.stem}`", file.stem, {}) for file in sorted(EXAMPLES.glob("*.py"))]
    cases.append(("`ngram_hash`, 1 x 2048", "ngram_hash", {"sequences": 1, "rows": 2048}))
    figures: list[Figure] = []
    for name, example, sizes in cases:
        pricing, rest = seconds(example, sizes)
        figures.append(Figure(f"{name}: percent added", 100 * pricing / rest, MOST_ADDED_PERCENT))
    short, long = (
        seconds("ngram_hash", {"sequences": 1, "rows": rows}, verify=False)[0] / rows
        for rows in GROWING_ROWS
    )
    name = f"Pricing time per row of the hash, {GROWING_ROWS[1]} / {GROWING_ROWS[0]} rows"
    return {"pricing": figure_table([*figures, Figure(name, long / short, MOST_GROWTH)])}
