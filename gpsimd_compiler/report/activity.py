"""What each engine does in the model, as plain data that outlives the IR."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.passes.analysis.instruction_costs import Engine
from gpsimd_compiler.passes.analysis.timeline import Slot, Timeline
from gpsimd_compiler.report.places import Place, Places

_WIDEST_RUN = 8
"""In pixels. A longer run of merged bars would say little about what is under the pointer."""


class Bar(NamedTuple):
    """A stretch of an engine's time, in modelled nanoseconds."""

    kind: Literal["instruction", "transfer", "markers", "operator", "loop", "trips"]
    """`trips` stands for all trips of a loop but the first."""
    name: str
    place: Place
    start: float
    end: float
    busy: float
    """How much of it has work in flight."""


@dataclass(frozen=True)
class Activity:
    tracks: dict[Engine, list[Bar]]
    """In order of time. The bars of a track do not overlap."""
    ns: float

    @staticmethod
    def of(timeline: Timeline, places: Places) -> Activity:
        tracks: dict[Engine, list[Bar]] = {engine: [] for engine in Engine}
        for slot in sorted(timeline.slots, key=lambda slot: slot.start):
            tracks[slot.engine].append(
                Bar(slot.kind, _name(slot), places.of(slot.op), slot.start, slot.end, 0)
            )
        loops = [
            (slot.op.trips, slot, places.of(slot.op))
            for slot in timeline.slots
            if isinstance(slot.op, nki.LoopOp)
        ]
        return Activity(
            {engine: _with_trips(_clipped(bars), loops) for engine, bars in tracks.items()},
            timeline.ns,
        )

    def busy_ns(self, engine: Engine) -> float:
        return sum(bar.busy for bar in self.tracks[engine])


def _name(slot: Slot) -> str:
    match slot.op:
        case gpsimd.CallOp():
            return slot.op.callee if slot.kind == "operator" else f"markers of {slot.op.callee}"
        case nki.LoopOp():
            return f"loop, {slot.op.trips:g} trip{'' if slot.op.trips == 1 else 's'}"
        case nki.InstructionOp():
            return slot.op.instruction
        case _:
            return slot.op.name


def _clipped(bars: Sequence[Bar]) -> list[Bar]:
    """An engine overlaps its instructions. Each is shown until its result or the next one."""
    limits = [*(later.start for _, later in pairwise(bars)), math.inf]
    return [
        Bar(kind, name, place, start, cut := min(end, limit), 0 if kind == "loop" else cut - start)
        for (kind, name, place, start, end, _), limit in zip(bars, limits, strict=False)
    ]


def _with_trips(bars: list[Bar], loops: Iterable[tuple[float, Slot, Place]]) -> list[Bar]:
    """The model lays out only a loop's first trip. One more bar stands for the others."""
    result, position = list[Bar](), 0
    for trips, loop, place in loops:
        first_trip = list[Bar]()
        while position < len(bars) and (bar := bars[position]).start < loop.end:
            result.append(bar)
            position += 1
            if bar.start >= loop.start and bar.kind != "loop":
                first_trip.append(bar)
        if first_trip and trips > 1:
            busy = (trips - 1) * sum(bar.busy for bar in first_trip)
            start = max(first_trip[-1].end, loop.start + (loop.end - loop.start) / trips)
            result.append(Bar("trips", f"trips 2 to {trips:g}", place, start, loop.end, busy))
    return result + bars[position:]


def merged(bars: Sequence[Bar], pixel_ns: float) -> Iterator[Bar]:
    """Joins neighbours that are narrower than a pixel. Operators always stand alone."""
    run = list[Bar]()
    for bar in bars:
        is_narrow = bar.end - bar.start < pixel_ns and bar.kind != "operator"
        if run and not (
            is_narrow
            and bar.start - run[-1].end < pixel_ns
            and bar.end - run[0].start < _WIDEST_RUN * pixel_ns
        ):
            yield _joined(run)
            run = []
        if is_narrow:
            run.append(bar)
        else:
            yield bar
    if run:
        yield _joined(run)


def _joined(run: Sequence[Bar]) -> Bar:
    if len(run) == 1:
        return run[0]
    ((commonest, count),) = Counter((bar.name, bar.place.text) for bar in run).most_common(1)
    typical = next(bar for bar in run if (bar.name, bar.place.text) == commonest)
    others = f" and {len(run) - count} more" if count < len(run) else ""
    return typical._replace(
        name=f"{count} x {typical.name}{others}",
        start=run[0].start,
        end=run[-1].end,
        busy=sum(bar.busy for bar in run),
    )
