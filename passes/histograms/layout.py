"""Where a histogram's keys and results lie in the tiles of its call."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.editing.proposal import Declined
from gpsimd_compiler.passes.histograms.flow import Flow
from gpsimd_compiler.passes.histograms.tallies import Tally
from gpsimd_compiler.target import FLOAT32_EXACT

Units = tuple[tuple[int, ...], ...]
"""The groups of keys that count once, in order."""


class Piece(NamedTuple):
    """Keys to copy just before a step, and the column that they go to."""

    step: int
    view: nki.View
    column: int


class Keys(NamedTuple):
    pieces: list[Piece]
    dtype: DType
    rows: int
    columns: int

    @property
    def has_gaps(self) -> bool:
        return any(piece.view.rows < self.rows for piece in self.pieces)


def key_layout(flow: Flow, units: Units) -> Keys:
    """Side by side, the part of each tile that is counted."""
    keys = sorted(key for unit in units for key in unit)
    if len(set(keys)) < len(keys):
        raise Declined("some keys are counted more than once")
    if len(keys) > FLOAT32_EXACT:
        raise Declined(f"there are more than {FLOAT32_EXACT} keys")
    pieces, column = list[Piece](), 0
    staged: dict[int, list[int]] = defaultdict(list)
    for source, own in groupby(keys, flow.source_of):
        numbers, width = np.array(list(own)), source.tile.lanes
        rows, lanes = (np.unique(each) for each in np.divmod(numbers - source.first, width))
        steps = set(np.diff(lanes).tolist()) or {1}
        if len(numbers) != (rows[-1] - rows[0] + 1) * len(lanes) or len(steps) > 1:
            raise Declined("the keys that are counted are no rectangle of their tile")
        pattern = ((width, len(rows)), (steps.pop(), len(lanes)))
        view = replace(source.tile, offset=int(numbers[0]) - source.first, pattern=pattern)
        if view.buffer is nki.Buffer.psum and view.first_partition:
            raise Declined("its keys are in PSUM, and not from the first partition on")
        pieces.append(Piece(source.step, view, column))
        column += len(lanes)
        for row, part in enumerate(numbers.reshape(len(rows), -1).tolist()):
            staged[row] += part
    group = len(units[0])
    is_ragged = len({piece.view.rows for piece in pieces}) > 1
    made = {
        tuple(row[at : at + group]) for row in staged.values() for at in range(0, len(row), group)
    }
    if made != set(units) or (is_ragged and any(piece.column % group for piece in pieces)):
        raise Declined("the keys that count once together are not neighbours in a row")
    unsigned = {piece.view.dtype is DType.uint32 for piece in pieces}
    if len(unsigned) > 1:
        raise Declined("only some of the keys are uint32")
    return Keys(pieces, DType.uint32 if unsigned.pop() else DType.int32, len(staged), column)


class Run(NamedTuple):
    """Neighbouring lanes of a read that are neighbouring results, times one constant."""

    lane: int
    result: int
    length: int
    scale: float


class Bins:
    """Bins such that each tally is the count of one, or the sum of the first few."""

    def __init__(self, tallies: Sequence[Tally], dtype: DType) -> None:
        wanted = list(dict.fromkeys(tally.bins for tally in tallies if tally.bins))
        sets = list(dict.fromkeys(keys for bins in wanted for keys in sorted(bins)))
        least, most = dtype.limits
        edges = sorted({edge for keys in sets for edge in keys if least < edge <= most})
        inside = np.array([np.searchsorted(keys, [least, *edges], "right") % 2 for keys in sets])
        if any(tally.group for tally in tallies) and inside.sum(axis=0).max() > 1:
            raise Declined("its bins overlap")
        # Stretches of keys that no set tells apart are one bin, named after the first of them.
        names: dict[bytes, int] = {}
        stretches = [names.setdefault(each.tobytes(), n) for n, each in enumerate(inside.T)]
        by_set = {
            keys: {stretches[n] for n in np.flatnonzero(row).tolist()}
            for keys, row in zip(sets, inside, strict=True)
        }
        parts = {bins: set[int]().union(*(by_set[keys] for keys in bins)) for bins in wanted}
        sums = sorted((part for part in parts.values() if len(part) > 1), key=len)
        if not all(shorter <= longer for shorter, longer in pairwise(sums)):
            raise Declined("its bins overlap")
        singles = [min(part) for part in parts.values() if len(part) == 1]
        rank = {name: number for number, name in enumerate(singles)}
        order: dict[int, None] = {}
        for part in sums:
            new = sorted(part - order.keys(), key=lambda name: rank.get(name, len(rank) + name))
            order |= dict.fromkeys(new)
        slot = {name: number for number, name in enumerate(order | dict.fromkeys(singles))}
        self.count = count = len(slot)
        self.edges = tuple(edges)
        self.slots = tuple(slot.get(name, -1) for name in stretches)
        self.has_sums = bool(sums) or not all(tally.bins for tally in tallies)
        self._results = {frozenset[tuple[int, ...]](): [count]}
        for bins, part in parts.items():
            own = [slot[min(part)]] if len(part) == 1 else []
            is_sum = self.has_sums and own in ([], [0])
            self._results[bins] = own + [count + len(part)] * is_sum

    def runs(self, tallies: Sequence[Tally]) -> Iterator[Run]:
        def run_from(lane: int, result: int) -> Run:
            scale = next((tally.scale for tally in tallies[lane:] if tally.bins), 1.0)
            length = 0
            for tally in tallies[lane:]:
                is_next = result + length in self._results[tally.bins]
                if not is_next or (tally.bins and tally.scale != scale):
                    break
                length += 1
            return Run(lane, result, length, scale)

        lane = 0
        while lane < len(tallies):
            choices = (run_from(lane, result) for result in self._results[tallies[lane].bins])
            yield (run := max(choices, key=lambda run: run.length))
            lane += run.length

    def key_outside(self, dtype: DType) -> int:
        """A key in no bin, to fill gaps with."""
        bounds = pairwise([dtype.limits[0], *self.edges, dtype.limits[1] + 1])
        for (first, end), slot in zip(bounds, self.slots, strict=True):
            if slot < 0 and abs(key := min(max(first, 0), end - 1)) <= FLOAT32_EXACT:
                return key
        raise Declined("its tiles differ in height, and no key outside the bins can pad them")
