"""Checking, on the frozen values, every list that a run of loops can be given."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.accumulation.bounds import Bounds, register_source, together, word_of
from gpsimd_compiler.passes.accumulation.history import Element, History, Numbers
from gpsimd_compiler.passes.accumulation.symbols import Bits
from gpsimd_compiler.passes.accumulation.trips import Trip
from gpsimd_compiler.passes.editing.proposal import Declined


class Column(NamedTuple):
    """One bit field of every entry of a tensor."""

    tensor: SSAValue
    step: int
    offset: int
    shift: int
    mask: int


class Format(NamedTuple):
    """What the loops of one call must have in common."""

    accumulator: SSAValue
    cell: Column
    weight: Column

    @staticmethod
    def of(trip: Trip) -> Format:
        cell, weight = (
            Column(bits.tensor, bits.stride // trip.unit, at, bits.shift, bits.mask)
            for bits, at in ((trip.cell, trip.cell_at), (trip.weight, trip.weight_at))
        )
        return Format(trip.accumulator, cell, weight)


class Loop(NamedTuple):
    op: nki.ForiLoopOp
    trip: Trip


@dataclass(frozen=True)
class Lists:
    """What has been proved of a run of loops."""

    bounds: list[tuple[Element | int, ...]]
    """The base, begin and end of each loop."""
    loaders: dict[SSAValue, set[Operation]]
    """The instructions that gave each register its value."""
    greatest_sum: int
    frozen: set[str]


def _words(history: History, tensor: SSAValue) -> NDArray[Any]:
    return history.contents(tensor).view(nki.tensor_type(tensor).dtype.raw.numpy)


class Entries:
    """The cells and weights of one format, worked out once for all its loops."""

    def __init__(self, history: History, format: Format) -> None:
        self._history, self.format = history, format
        cells, weights = self._column(format.cell), self._column(format.weight)
        self.count = min(cells.size, weights.size)
        self.cells, self.weights = cells[: self.count], weights[: self.count]
        self.extent = math.prod(nki.tensor_type(format.accumulator).shape)
        self._greatest: dict[tuple[SSAValue, int, int], int] = {}

    def _column(self, column: Column) -> NDArray[Any]:
        words = _words(self._history, column.tensor)
        whole = words[: words.size // column.step * column.step]
        return (whole[column.offset :: column.step] >> column.shift) & column.mask

    @cached_property
    def greatest_weight(self) -> int:
        return int(self.weights.max(initial=0, where=self.cells < self.extent))

    @cached_property
    def disorders(self) -> Numbers:
        """The entries that must not be followed by the next in one list."""
        places = np.flatnonzero(self.cells[:-1] >= self.cells[1:])
        is_idle = (self.weights[places] | self.weights[places + 1]) == 0
        is_idle |= self.cells[places] >= self.extent
        return places[~is_idle | (self.cells[places] != self.cells[places + 1])]

    def greatest(self, bits: Bits) -> int:
        if (key := (bits.tensor, bits.shift, bits.mask)) not in self._greatest:
            words = _words(self._history, bits.tensor)
            self._greatest[key] = int(((words >> bits.shift) & bits.mask).max())
        return self._greatest[key] << bits.up


def _check_conversions(entries: Entries, trip: Trip) -> None:
    for bits, most in trip.greatest:
        if bits.mask << bits.up > most and (found := entries.greatest(bits)) > most:
            raise Declined(f"a loop converts values up to {found}, which is exact only to {most}")


def _check_lists(entries: Entries, loop: Loop, base: Numbers, begin: Numbers, end: Numbers) -> bool:
    """Returns whether any of them has entries."""
    trip, is_used = loop.trip, begin < end
    if not is_used.any():
        return False
    base, begin, end, step = base[is_used], begin[is_used], end[is_used], trip.entries // trip.unit
    if ((end - begin) % step).any():
        raise Declined("a list does not end with a whole block")
    first, last = (base + begin) * trip.unit, (base + end) * trip.unit
    is_inside = min(base.min(), begin.min()) >= 0 and last.max() <= entries.count
    if not is_inside or (base + end).max() - step > trip.greatest_counter:
        raise Declined("the table names a block that is out of bounds, which must stay an error")
    inside = np.searchsorted(entries.disorders, [first, last - 1])
    if (unsorted := np.flatnonzero(inside[0] != inside[1])).size:
        at = int(entries.disorders[inside[0, unsorted[0]]])
        raise Declined(
            f"the cells of a list must ascend, for each core to find its own, but entry {at} has "
            f"{entries.cells[at]} and the next has {entries.cells[at + 1]}"
        )
    if not trip.skips and (greatest := entries.cells[last - 1].max()) >= entries.extent:
        raise Declined(
            f"a list names cell {greatest} of {entries.extent}, which must stay an error"
        )
    return True


def _carried_base(bounds: Bounds, start: Element | int, begin: Element | int) -> Element | int:
    """By how much a counter that starts at `start` is ahead of the loop's index."""
    _, (starts, begins) = together([bounds.of(start), bounds.of(begin)])
    if np.array_equal(starts, begins):
        return 0
    if begins.any():
        raise Declined("a loop starts neither at 0 nor where its counter does")
    return start


def prove(history: History, entries: Entries, loops: Sequence[Loop]) -> Lists:
    """That the lists are sorted and in bounds, and all sums are whole numbers that stay exact."""
    bounds, sources, used = Bounds(history), list[tuple[Element | int, ...]](), 0
    loaders: dict[SSAValue, set[Operation]] = {}
    for loop in loops:
        position, base = history.position[loop.op], loop.trip.cell.counter.base
        found: list[Element | int] = [word_of(base, position) if base is not None else 0]
        for bound in (loop.op.arguments["lower"], loop.op.arguments["upper"]):
            if isinstance(bound, SSAValue):
                loader, bound = register_source(history, register := bound, position)
                loaders.setdefault(register, set()).update([loader] if loader else [])
            if not isinstance(bound, Element | int):
                raise Declined(f"a loop has {bound} as a bound")
            found.append(bound)
        if base is not None and loop.trip.cell.counter.is_carried:
            if history.is_read_after(base.tensor, position):
                raise Declined("the counter of a loop is also read after it")
            found[0] = _carried_base(bounds, *found[:2])
        sources.append(tuple(found))
        _check_conversions(entries, loop.trip)
        used += _check_lists(entries, loop, *together([bounds.of(each) for each in found])[1])

    greatest, most = used * entries.greatest_weight, min(loop.trip.greatest_sum for loop in loops)
    if greatest > most:
        raise Declined(f"a sum could reach {greatest}, and the kernel's are exact only to {most}")
    tensors = {history.names[column.tensor] for column in entries.format[1:]}
    return Lists(sources, loaders, greatest, tensors | bounds.tables)


def narrowest(greatest: int) -> DType:
    return next(t for t in (DType.uint8, DType.uint16, DType.uint32) if greatest <= t.limits[1])
