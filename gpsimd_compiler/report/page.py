"""`report.html`: one page with no script, which loads nothing else."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gpsimd_compiler.diagnostics import SourceLine
from gpsimd_compiler.report import words
from gpsimd_compiler.report.activity import Activity
from gpsimd_compiler.report.charts import chart, ticks
from gpsimd_compiler.report.listings import cpp_listing, python_listing
from gpsimd_compiler.results import Compilation, Declined, Site

_MOST_REGIONS = 100


class Region(NamedTuple):
    finding: Site | Declined
    lines: Collection[SourceLine] = ()
    """In the kernel's body, and in the helpers that it calls."""


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.tests["site"] = _is_site
    return environment


def _is_site(value: object) -> bool:
    return isinstance(value, Site)


def _by_file(lines: Collection[SourceLine]) -> dict[str, set[int]]:
    files: dict[str, set[int]] = defaultdict(set)
    for line in lines:
        files[line.file].add(line.line or 0)
    return files


def page(
    title: str,
    result: Compilation,
    activities: tuple[Activity, Activity],
    regions: Sequence[Region],
    issuing: Collection[SourceLine],
    read: Callable[[str], list[str]],
) -> bytes:
    """`issuing` are the lines behind all instructions, and `read` gives the lines of a file."""
    shown = regions[: len(result.sites) + _MOST_REGIONS]
    marks: dict[tuple[str, int | None], list[int]] = defaultdict(list)
    for number, region in enumerate(shown, start=1):
        for line in region.lines:
            marks[line.file, line.line].append(number)
    marked = _by_file({line for region in shown for line in region.lines})
    listings = [
        python_listing(name, read(name), numbers, marked[name])
        for name, numbers in sorted(_by_file(issuing).items(), key=lambda f: (f[0] != title, f[0]))
    ]
    anchors = {
        (listing.name, number): f"f{index}-{number}"
        for index, listing in enumerate(listings)
        for number in listing.lines
    }

    def anchor(lines: Collection[SourceLine]) -> str | None:
        """That of the first of these lines that the page shows."""
        return next(filter(None, (anchors.get((at.file, at.line or 0)) for at in lines)), None)

    offloaded = words.generated(result)
    scale_ns = max(activities[0].ns, activities[1].ns, 1)
    text = (
        _environment()
        .get_template("report.html.jinja")
        .render(
            title=title,
            result=result,
            words=words,
            offloaded=offloaded,
            regions=shown,
            unlisted=len(regions) - len(shown),
            charts=[chart(each, scale_ns) for each in activities[: 2 if offloaded else 1]],
            ticks=ticks(scale_ns),
            listings=listings,
            cpp=cpp_listing("op.cpp", result.cpp) if offloaded else None,
            marks=marks,
            operators={f"GPSIMD_OP({s.operator}) {{": n for n, s in enumerate(result.sites, 1)},
            first_marked=anchor(shown[0].lines) if shown else None,
            anchors=anchors,
            anchor=anchor,
            plan=result.plan,
        )
    )
    return text.encode(errors="replace")
