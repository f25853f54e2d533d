"""Runs benchmarks and writes their tables into the docs: `./dev bench [NAME...]`.

A benchmark is a module here whose `tables()` gives Markdown by name. Exits with 1 if a target is
missed.
"""

from __future__ import annotations

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

from figures import MISSED

BENCHMARKS = (
    "engram",
    "gains",
    "calibration",
    "operator_cycles",
    "ngram_hash",
    "compaction",
    "examples",
    "pricing",
    "scale",
    "neff",
    "library",
)
DOCS = Path(__file__).parent.parent / "docs"
PAGES = {"library": DOCS / "nki-support.md"}
"""For the benchmarks whose tables are not in performance.md."""


def tables_of(benchmark: str) -> dict[str, str]:
    return import_module(benchmark).tables()


def with_table(page: Path, name: str, table: str) -> str:
    place = re.compile(rf"(<!-- table: {re.escape(name)} -->\n).*?(<!-- end -->)", re.DOTALL)
    text = page.read_text()
    changed, count = place.subn(lambda found: f"{found[1]}\n{table.strip()}\n\n{found[2]}", text)
    if count != 1:
        sys.exit(f"expected one place for the table '{name}' in {page.name}, found {count}")
    return changed


def main(names: list[str]) -> bool:
    for name in set(names) - set(BENCHMARKS):
        sys.exit(f"expected one of {', '.join(BENCHMARKS)}, found '{name}'")
    is_missed = False
    for benchmark in names or BENCHMARKS:
        # A child's peak memory starts from its parent's, so each begins in a small process.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            tables = process.submit(tables_of, benchmark).result()
        for name, table in tables.items():
            print(table, end="\n\n", flush=True)
            page = PAGES.get(benchmark, DOCS / "performance.md")
            page.write_text(with_table(page, name, table))
            is_missed |= MISSED in table
    return is_missed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
