"""Following the elements of a tile through HBM, from a store to a later load."""

from __future__ import annotations

import numpy as np
from xdsl.ir import Operation

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.views import pattern_offsets
from gpsimd_compiler.passes.analysis.footprints import Indices
from gpsimd_compiler.passes.analysis.intervals import MOST_DISTINCT_LANES

ELSEWHERE = -1


def stored_elements(store: Operation, loaded: nki.View) -> Indices | None:
    """For each row and lane of a view of HBM, which element of its tile the store puts there.

    Elements are counted in row-major order, and the others are `ELSEWHERE`. None unless the store
    is a plain copy of a narrow tile, of the view's type and with a place for each element.
    """
    if not isinstance(store, nki.InstructionOp) or store.instruction != "dma_copy":
        return None
    dst, src = store.view("dst"), store.view("src")
    if any(view.index is not None or view.dtype != dst.dtype for view in (dst, src, loaded)):
        return None
    if dst.tensor is not loaded.tensor or dst.buffer.on_chip or not src.buffer.on_chip:
        return None
    if max(src.lanes, loaded.lanes) > MOST_DISTINCT_LANES:
        return None
    places, elements = np.unique(pattern_offsets(dst.pattern, dst.offset), return_index=True)
    if len(places) != src.size:
        return None
    wanted = pattern_offsets(loaded.pattern, loaded.offset).reshape(loaded.rows, loaded.lanes)
    nearest = np.searchsorted(places, wanted).clip(max=len(places) - 1)
    return np.where(places[nearest] == wanted, elements[nearest], ELSEWHERE)
