"""Results and progress on a terminal."""

from __future__ import annotations

import os
import shutil
import sys
import textwrap
from collections.abc import Generator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from gpsimd_compiler.cli.options import print_json
from gpsimd_compiler.cli.status_line import StatusLine
from gpsimd_compiler.steps import listening

if TYPE_CHECKING:
    from gpsimd_compiler.driver.buckets import Buckets
    from gpsimd_compiler.report.words import Decision
    from gpsimd_compiler.results import Compilation, Declined, Site

_MOST_DECLINED_SHOWN = 4
_UNLIMITED = 1_000_000


@contextmanager
def users_output_aside() -> Generator[None]:
    """What the user's file prints, even from a subprocess, must not mix with our own output."""
    sys.stdout.flush()
    standard_output = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(standard_output, 1)
        os.close(standard_output)


@contextmanager
def progress() -> Generator[None]:
    """Shows the running steps, if standard error is a terminal."""
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield
        return
    status = StatusLine()
    with status.showing(), listening(status.step):
        yield


def show_compiled(result: Compilation, folder: Path, as_json: bool) -> None:
    from gpsimd_compiler.driver.folder import REPORT
    from gpsimd_compiler.report import decisions, summary

    warn(result.warnings)
    if as_json:
        print_json(result.to_json())
        return
    rows = decisions(result)
    if shown := rows[: len(rows) - len(result.declined) + _MOST_DECLINED_SHOWN]:
        _print_decisions(shown)
    if len(shown) < len(rows):
        _say(f"`gpsimd explain` lists {len(rows) - len(shown)} more that were left alone.")
    for line in summary(result):
        _say(line)
    verified = "" if result.verified_on else ", NOT verified"
    _say(f"Wrote {folder}{verified}. See {folder / REPORT}")


def show_buckets(result: Buckets, folder: Path, as_json: bool) -> None:
    from gpsimd_compiler.bucket_index import INDEX, sizes_text

    compiled = [bucket.compilation for bucket in result.buckets]
    for warning in dict.fromkeys(warning for each in compiled for warning in each.warnings):
        where = [each.folder for each in result.buckets if warning in each.compilation.warnings]
        warn((warning if len(where) == len(compiled) else f"in {', '.join(where)}: {warning}",))
    if as_json:
        print_json(result.to_json())
        return
    rows = [
        (
            sizes_text(bucket.sizes),
            bucket.folder,
            str(len(each.sites)),
            str(each.modelled_us),
            ", ".join(each.verified_on) or "NOT verified",
        )
        for bucket, each in zip(result.buckets, compiled, strict=True)
    ]
    print_table(("Sizes", "Folder", "Calls", "Modelled us", "Verified on"), rows)
    _say(f"Wrote {folder}. {folder / INDEX} lists its folders. Not run on a device.")


def show_explained(result: Compilation, as_json: bool) -> None:
    from gpsimd_compiler.report import summary
    from gpsimd_compiler.report.words import merging, regions

    warn(result.warnings)
    if as_json:
        print_json(result.to_json())
        return
    for region in regions(result):
        _print_remark(region)
    for merged in result.merged_dmas:
        heading = f"{merged.source}: {merging(merged)}"
        _print_fields(heading, {"in helpers": merged.innermost_source})
    _print_engines(result)
    _print_chains(result)
    for line in summary(result):
        _say(line)


def print_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(*_table(columns, rows, _width()), "", sep="\n")


def warn(warnings: tuple[str, ...]) -> None:
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)


def _width() -> int:
    """A pipe has no width, and wrapped lines are no use to grep."""
    return max(shutil.get_terminal_size().columns, 40) if sys.stdout.isatty() else _UNLIMITED


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text)


def _say(text: str, first: str = "", later: int = 2) -> None:
    wrapper = textwrap.TextWrapper(_width(), first, " " * later, break_on_hyphens=False)
    print(wrapper.fill(_printable(text)))


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]], width: int) -> list[str]:
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*map(_printable, row))
    console = Console(
        markup=False, emoji=False, highlight=False, color_system=None, width=width, height=25
    )
    with console.capture() as captured:
        console.print(table)
    return [line.rstrip() for line in captured.get().splitlines()]


def _print_decisions(rows: Sequence[Decision]) -> None:
    """A line for each if that fits. Otherwise the sentences go under the figures."""
    from gpsimd_compiler.report import COLUMNS

    lines = _table(COLUMNS, rows, _UNLIMITED)
    if max(map(len, lines)) <= _width():
        print(*lines, "", sep="\n")
        return
    room = _width() - len("  Instructions  00000.0 -> 00000.0")
    figures = [
        (source if len(source) <= room else f"{source[: room - 3]}...", count, time)
        for source, count, _, time, _ in rows
    ]
    heading, *lines = _table(("Source", "Instructions", "Modelled us"), figures, _UNLIMITED)
    print(heading)
    for line, row in zip(lines, rows, strict=True):
        print(line)
        for sentence in filter(None, (row.found, row.decision)):
            _say(sentence, "  ", 4)
    print()


def _print_fields(heading: str, fields: dict[str, str | None]) -> None:
    _say(heading, later=4)
    for name, value in fields.items():
        if value:
            _say(value, f"  {name:<12}", 14)
    print()


def _print_remark(region: Site | Declined) -> None:
    from gpsimd_compiler.report.words import decision
    from gpsimd_compiler.results import Site

    row, time = decision(region), region.modelled_us
    count = f"{row.instructions} instruction{'' if row.instructions == '1' else 's'}"
    found = f"{row.found} ({count})" if row.found else count
    _print_fields(
        f"{row.source}: {row.decision}",
        {
            "found": row.found if row.instructions == "0" else found,
            "in helpers": region.innermost_source,
            "modelled": time
            and f"{time.before:.1f} us as written, {time.after:.1f} us with a call",
            "relies on": ", ".join(region.assumptions) if isinstance(region, Site) else None,
        },
    )


def _print_engines(result: Compilation) -> None:
    def share(busy: float, whole: float) -> str:
        return f"{busy:8.1f} {busy / (whole or 1):4.0%}"

    whole = result.modelled_us
    rows = [
        (engine, share(busy.before, whole.before), share(busy.after, whole.after))
        for engine, busy in result.busy_us.items()
    ]
    count = 3 if result.sites else 2
    columns = ("Engine", "Before".rjust(13), "After".rjust(13))
    _say("How long each engine is busy, in modelled us:")
    print_table(columns[:count], [row[:count] for row in rows])


def _print_chains(result: Compilation) -> None:
    from gpsimd_compiler.report.words import chain_engines

    if not result.chains:
        _say("The kernel has no chain of small dependent instructions.")
        return
    _say("The longest chains of small dependent instructions, as written:")
    for chain in result.chains:
        runs = f", {chain.runs:g} times" if chain.runs != 1 else ""
        _print_fields(
            f"{chain.source}: {chain.instructions} instructions, "
            f"a modelled {chain.modelled_us:.1f} us{runs}",
            {"engines": chain_engines(chain), "in helpers": chain.innermost_source},
        )
