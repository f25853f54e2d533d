"""Few large DMAs that together cover exactly the rows of some lookups."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpsimd_compiler.passes.compaction.lookups import Lookup


class Rectangle(NamedTuple):
    """In elements of the output."""

    pitch: int
    height: int
    start: int
    width: int


def rectangles(lookups: Sequence[Lookup], tallest: int, widest: int) -> Iterator[Rectangle]:
    parts = _joined([Rectangle(x.pitch, x.height, x.start, x.rows.width) for x in lookups])
    solid = [part for part in parts if part.width == part.pitch or part.height == 1]
    for run in _joined([Rectangle(0, 1, part.start, part.height * part.width) for part in solid]):
        start, end = run.start, run.start + run.width
        while start < end:
            height = tallest if end - start >= tallest else 1
            width = min(widest, (end - start) // height)
            yield Rectangle(width, height, start, width)
            start += height * width
    for part in sorted(set(parts) - set(solid)):
        for left in range(0, part.width, widest):
            yield part._replace(start=part.start + left, width=min(widest, part.width - left))


def _joined(parts: Sequence[Rectangle]) -> list[Rectangle]:
    """With neighbours of one pitch and height made one."""
    joined: list[Rectangle] = []
    for part in sorted(parts):
        if joined and joined[-1][:2] == part[:2] and sum(joined[-1][2:]) == part.start:
            joined[-1] = joined[-1]._replace(width=joined[-1].width + part.width)
        else:
            joined.append(part)
    return joined
