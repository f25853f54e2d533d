"""Bringing the targets and updates of many tiles together in the two tiles of a call."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.views import pattern_offsets
from gpsimd_compiler.passes.scatter_adds.matching import Source, TileUpdate
from gpsimd_compiler.target import TRN3


class Copy(NamedTuple):
    """Into the first `src.rows` partitions, from the column of targets `column` onwards."""

    column: int
    src: nki.View
    source: Source | None
    """Set if it is a tile, which must be copied where the kernel read it."""


class Staging:
    """Any order will do, as long as each target stays beside its updates."""

    def __init__(self, tiles: Sequence[TileUpdate]) -> None:
        self.columns = 0
        self.count = sum(tile.targets.view.rows for tile in tiles)
        self.targets: list[Copy] = []
        self.updates: list[Copy] = []
        ordered = sorted(tiles, key=_place)
        if self._as_stream(ordered):
            return
        by_height: dict[int, list[TileUpdate]] = defaultdict(list)
        for tile in ordered:
            by_height[tile.targets.view.rows].append(tile)
        for alike in by_height.values():
            if not self._as_stream(alike):
                self._as_columns(alike)

    @property
    def sources(self) -> list[Source]:
        return [copy.source for copy in (*self.targets, *self.updates) if copy.source is not None]

    def _as_stream(self, tiles: Sequence[TileUpdate]) -> bool:
        """If both lie evenly spaced in HBM, each partition gets a stretch of them."""
        targets = _strided([tile.targets for tile in tiles], side_by_side=False)
        updates = _strided([tile.updates for tile in tiles], side_by_side=False)
        if targets is None or updates is None:
            return False
        columns, rest = divmod(targets.rows, TRN3.partitions)
        for first, rows, count in ((0, TRN3.partitions, columns), (targets.rows - rest, rest, 1)):
            if not rows * count:
                continue
            for copies, view in ((self.targets, targets), (self.updates, updates)):
                (stride, _), lanes = view.pattern
                pattern = ((stride * count, rows), (stride, count), lanes)
                part = replace(view, offset=view.offset + first * stride, pattern=pattern)
                copies.append(Copy(self.columns, part, None))
            self.columns += count
        return True

    def _as_columns(self, tiles: Sequence[TileUpdate]) -> None:
        for copies, sources in (
            (self.targets, [tile.targets for tile in tiles]),
            (self.updates, [tile.updates for tile in tiles]),
        ):
            if (view := _strided(sources, side_by_side=True)) is not None:
                copies.append(Copy(self.columns, view, None))
            else:
                copies += [Copy(n, each.view, each) for n, each in enumerate(sources, self.columns)]
        self.columns += len(tiles)


def _place(tile: TileUpdate) -> int:
    in_hbm = tile.targets.in_hbm or tile.updates.in_hbm
    return 0 if in_hbm is None else int(in_hbm[1][0, 0])


def _strided(sources: Sequence[Source], side_by_side: bool) -> nki.View | None:
    """One view of HBM with all their rows, or with a row of each in every row."""
    places = [source.in_hbm for source in sources if source.in_hbm is not None]
    if len(places) < len(sources) or len({tensor for tensor, _ in places}) > 1:
        return None
    parts = [offsets for _, offsets in places]
    offsets = np.stack(parts, axis=1) if side_by_side else np.concatenate(parts)
    start = int(offsets.flat[0])
    pattern = tuple(
        (int(offsets.take(1, axis).flat[0]) - start if count > 1 else 1, count)
        for axis, count in enumerate(offsets.shape)
    )
    if min(pattern)[0] < 0 or not np.array_equal(pattern_offsets(pattern, start), offsets.ravel()):
        return None
    return replace(nki.View.whole(places[0][0]), offset=start, pattern=pattern)
