"""Following the lanes of a tile from the instruction that wrote them to one that reads them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.analysis.dependences import SEVERAL, Read
from gpsimd_compiler.passes.analysis.footprints import lane_offsets

Origin = tuple[int, int]
"""A step, and a lane of the tile that it wrote."""


def same_lanes(written: nki.View, read: nki.View) -> bool:
    """Whether two views of one storage have the same columns, in the same order."""
    if written.dtype.size != read.dtype.size or not read.buffer.on_chip or read.index is not None:
        return False
    return written == read or np.array_equal(lane_offsets(written), lane_offsets(read))


def origins(read: Read, written: Sequence[nki.View | None]) -> list[Origin | None]:
    """For each lane of a static tile, the lane that it was written as, if it was just one.

    `written` has, for each step, the static view that it writes, if it is to be followed.
    """
    lanes: dict[int, dict[int, int]] = {SEVERAL: {}}
    for writer in read.writers:
        view = written[writer] if writer >= 0 else None
        fits = view is not None and view.dtype.size == read.view.dtype.size
        offsets: list[int] = lane_offsets(view).tolist() if view is not None and fits else []
        lanes[writer] = {offset: lane for lane, offset in enumerate(offsets)}
    return [
        (writer, lanes[writer][offset]) if offset in lanes[writer] else None
        for writer, offset in zip(read.lane_writers, lane_offsets(read.view).tolist(), strict=True)
    ]
