"""The modelled timelines in Chrome's Trace Event Format, which Perfetto opens."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from gpsimd_compiler.report.activity import Activity, merged

_MOST_SLICES = 20_000
"""A process with more has its narrow slices merged, as on the page but more finely."""
_PIXELS = 10_000


def _process(pid: int, name: str, activity: Activity) -> Iterator[dict[str, Any]]:
    def metadata(what: str, tid: int, **args: object) -> dict[str, Any]:
        return {"ph": "M", "name": what, "pid": pid, "tid": tid, "args": args}

    yield metadata("process_name", pid, name=name)
    yield metadata("process_sort_index", pid, sort_index=pid)
    is_large = sum(map(len, activity.tracks.values())) > _MOST_SLICES
    # Perfetto takes thread ids to be unique across processes.
    for tid, (engine, bars) in enumerate(activity.tracks.items(), start=10 * pid):
        yield metadata("thread_name", tid, name=engine.value)
        yield metadata("thread_sort_index", tid, sort_index=tid)
        for bar in merged(bars, activity.ns / _PIXELS) if is_large else bars:
            start, end = round(bar.start), round(bar.end)
            yield {
                "ph": "X",
                "name": bar.name,
                "cat": bar.kind,
                "pid": pid,
                "tid": tid,
                "ts": start / 1000,
                # A nanosecond short, so that no reader's rounding makes neighbours overlap.
                "dur": max(end - start - 1, 0) / 1000,
                "args": {"source": bar.place.text},
            }


def chrome_trace(before: Activity, after: Activity, target: str) -> bytes:
    encoder = json.JSONEncoder(separators=(",", ":"))
    events = ",\n".join(
        encoder.encode(event)
        for pid, name, activity in ((1, "before", before), (2, "after", after))
        for event in _process(pid, f"{name} (modelled, {target})", activity)
    )
    return f'{{"displayTimeUnit":"ns","traceEvents":[\n{events}\n]}}\n'.encode()
