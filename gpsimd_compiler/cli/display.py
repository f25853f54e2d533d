"""Results and progress on a terminal."""

from __future__ import annotations

import sys
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from gpsimd_compiler.cli.options import print_json

if TYPE_CHECKING:
    from gpsimd_compiler.results import Compilation

_MOST_DECLINED_SHOWN = 4


@contextmanager
def progress() -> Generator[None]:
    yield


def show_compiled(result: Compilation, folder: Path, as_json: bool) -> None:
    _show(result, as_json, _MOST_DECLINED_SHOWN)
    if not as_json:
        print(f"Wrote {folder}{'' if result.verified_on else ', NOT verified'}.")


def show_explained(result: Compilation, as_json: bool) -> None:
    _show(result, as_json, most_declined=None)


def print_table(columns: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*row)
    # A pipe has no width, and wrapped lines are no use to grep.
    width = None if sys.stdout.isatty() else 10_000
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as captured:
        console.print(table)
    print(*(line.rstrip() for line in captured.get().splitlines()), "", sep="\n")


def _show(result: Compilation, as_json: bool, most_declined: int | None) -> None:
    from gpsimd_compiler.report import COLUMNS, decisions, summary

    warn(result.warnings)
    if as_json:
        print_json(result.to_json())
        return
    rows = decisions(result)
    shown = rows if most_declined is None else rows[: len(result.sites) + most_declined]
    if shown:
        print_table(COLUMNS, [*shown])
    if len(shown) < len(rows):
        print(f"`gpsimd explain` lists {len(rows) - len(shown)} more that were left alone.")
    print(*summary(result), sep="\n")


def warn(warnings: tuple[str, ...]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
