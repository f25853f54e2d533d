"""The geometry of the page's timelines, in percent of one shared time scale."""

from __future__ import annotations

import math
from typing import NamedTuple

from gpsimd_compiler.report.activity import Activity, Bar, merged

_PIXELS = 1000
_MOST_TICKS = 10


class Box(NamedTuple):
    bar: Bar
    left: float
    width: float
    density: int
    """In quarters: how much of a bar that stands for many has work in flight."""


class Track(NamedTuple):
    engine: str
    busy: float
    """As a share of this kernel's time."""
    boxes: list[Box]


class Chart(NamedTuple):
    us: float
    width: float
    tracks: list[Track]


def _box(bar: Bar, scale_ns: float) -> Box:
    length = bar.end - bar.start
    density = min(max(math.ceil(4 * bar.busy / length), 1), 4) if length and bar.busy else 4
    return Box(
        bar, round(100 * bar.start / scale_ns, 2), round(100 * length / scale_ns, 2), density
    )


def chart(activity: Activity, scale_ns: float) -> Chart:
    tracks = [
        Track(
            engine.value,
            activity.busy_ns(engine) / (activity.ns or 1),
            [_box(bar, scale_ns) for bar in merged(bars, scale_ns / _PIXELS)],
        )
        for engine, bars in activity.tracks.items()
    ]
    return Chart(activity.ns / 1000, round(100 * activity.ns / scale_ns, 2), tracks)


def ticks(scale_ns: float) -> list[tuple[float, str]]:
    """Positions and labels, in round numbers of microseconds."""
    least = scale_ns / _MOST_TICKS
    unit = 10 ** math.floor(math.log10(least))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
    times = (count * step for count in range(int(scale_ns / step) + 1))
    return [(round(100 * ns / scale_ns, 2), f"{ns / 1000:,.10g}") for ns in times]
