"""Which bytes an access touches, as cells of the storage that it shares with other accesses."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.views import Pattern, merged_pattern, pattern_offsets

Indices = NDArray[np.int64]


def placement(tensor: SSAValue) -> tuple[int, int] | None:
    return tensor.owner.placement if isinstance(tensor.owner, nki.AllocOp) else None


def places_tiles(kernel: nki.KernelOp) -> bool:
    return any(placement(op.tensor) for op in kernel.walk() if isinstance(op, nki.AllocOp))


def storage_of(target: nki.View | SSAValue) -> Hashable:
    """Equal for any two accesses that could overlap. Hand-placed tiles share their whole buffer."""
    if not isinstance(target, nki.View):
        return target
    return target.tensor if placement(target.tensor) is None else target.buffer


def first_partition(view: nki.View) -> int:
    """Counted from the start of the storage."""
    return view.first_partition + (placement(view.tensor) or (0, 0))[0]


def lane_offsets(view: nki.View) -> Indices:
    """The byte at which each element of a row starts, within a partition of the storage."""
    start = view.partition_offset + (placement(view.tensor) or (0, 0))[1]
    return _byte_offsets(view.pattern[1:], view.dtype.size, start)


def lane_bytes(view: nki.View) -> Indices:
    """Likewise, with a row of all the bytes of each element."""
    return lane_offsets(view)[:, None] + np.arange(view.dtype.size)


@lru_cache(maxsize=1024)
def _byte_offsets(pattern: Pattern, size: int, start: int) -> Indices:
    return pattern_offsets(pattern) * size + start


def is_aligned(view: nki.View) -> bool:
    """Whether its elements start at multiples of their size, so that none straddles two others."""
    base = (placement(view.tensor) or (0, 0))[1]
    stride = view.index.stride if view.index is not None else 0
    return base % view.dtype.size == stride % view.dtype.size == 0


def reach(view: nki.View) -> nki.View:
    """A static view of everything that a view could touch."""
    return view if view.index is None else nki.View.whole(view.tensor)


class Footprint(NamedTuple):
    """Cells of a grid, of which a view covers each either wholly or not at all."""

    bands: slice
    columns: Indices
    """On chip, one row for each lane of the view."""


class Grid:
    """A cut of one storage into cells, fine enough for a given set of views."""

    shape: tuple[int, int] = (1, 1)

    def footprint(self, view: nki.View) -> Footprint:
        return WHOLE

    @staticmethod
    def fitting(views: Sequence[nki.View]) -> Grid:
        if not views:
            return Grid()
        return _ChipGrid(views) if views[0].buffer.on_chip else _HbmGrid(views)


WHOLE = Footprint(slice(0, 1), np.zeros((1, 1), np.int64))


class _ChipGrid(Grid):
    """Bands of partitions by the smallest element in use."""

    def __init__(self, views: Sequence[nki.View]) -> None:
        edges = {first_partition(view) + rows for view in views for rows in (0, view.rows)}
        self._bands = {edge: band for band, edge in enumerate(sorted(edges))}
        bases = {view.tensor: (placement(view.tensor) or (0, 0))[1] for view in views}
        widths = {tensor: nki.tensor_type(tensor).partition_bytes for tensor in bases}
        self._unit = math.gcd(*(view.dtype.size for view in views), *bases.values())
        width = max(base + widths[tensor] for tensor, base in bases.items())
        self.shape = (len(edges) - 1, -(-width // self._unit))

    def footprint(self, view: nki.View) -> Footprint:
        first = first_partition(view)
        columns = (lane_offsets(view) // self._unit)[:, None]
        if view.dtype.size > self._unit:
            columns = columns + np.arange(view.dtype.size // self._unit)
        return Footprint(slice(self._bands[first], self._bands[first + view.rows]), columns)


class _HbmGrid(Grid):
    """The stretches between the ends of all runs of bytes, so that a huge tensor costs nothing."""

    def __init__(self, views: Sequence[nki.View]) -> None:
        ends = [np.concatenate(_runs(view)) for view in set(views)]
        self._edges = np.unique(np.concatenate(ends))
        self.shape = (1, len(self._edges) - 1)

    def footprint(self, view: nki.View) -> Footprint:
        first, last = (np.searchsorted(self._edges, ends) for ends in _runs(view))
        counts = last - first
        cells: Indices = np.repeat(first - counts.cumsum() + counts, counts)
        cells += np.arange(len(cells))
        return Footprint(slice(0, 1), cells[:, None])


def _runs(view: nki.View) -> tuple[Indices, Indices]:
    """The first byte of each run of adjacent elements, and the byte after it."""
    moving = [(stride, count) for stride, count in view.pattern if stride]
    *outer, (stride, count) = merged_pattern(tuple(sorted(moving, reverse=True)))
    if stride != 1:
        outer, count = [*outer, (stride, count)], 1
    starts = pattern_offsets(tuple(outer), view.offset) * view.dtype.size
    return starts, starts + count * view.dtype.size
