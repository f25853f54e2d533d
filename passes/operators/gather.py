"""The operator for `irregular.gather`.

Every core has a whole copy of the table and applies every scatter to it, in the same order. So all
agree on each row without ever meeting, and each looks up only its own partitions' indices.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IndexType

from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.dialects.irregular.gather import GatherSettings
from gpsimd_compiler.passes.operators.code import Array, Code, DoesNotFit, Number
from gpsimd_compiler.passes.operators.words import Word
from gpsimd_compiler.target import Target

_BATCH = 4
"""So many loads are issued before the first is used, which hides their latency."""
_MOST_UNROLLED_LANES = 4
_TILES = {
    2: ["table_tile", "indices_tile", "rows_tile"],
    4: ["table_tile", "indices_tile", "places_tile", "values_tile", "rows_tile", "updated_tile"],
}


def _spaced(array: Array, first: Word, step: int, count: int) -> list[Word]:
    """With the offsets as part of each address, where they cost nothing."""
    builder = array.builder
    start = builder.add(arith.IndexCastOp(first.value, IndexType()))
    later = (builder.add(arith.AddiOp(builder.index(n * step), start)) for n in range(1, count))
    loaded = [builder.add(memref.LoadOp.get(array.memory, [at])) for at in (start, *later)]
    return [Word(builder, builder.resize(element, 32)).named("loaded") for element in loaded]


class _Gathering:
    def __init__(self, op: irregular.GatherOp, cores: int) -> None:
        self._settings: GatherSettings = op.settings
        self._code = code = Code(op, _TILES[len(op.ins)])
        self._op, self._cores, self._bits = op, cores, op.ins[0].dtype.bits
        self._share, self._gathers = op.ins[1].shape[0] // cores, op.ins[1].shape[1]
        own = self._share * self._gathers
        self._table = code.array("table", math.prod(op.ins[0].shape), self._bits)
        self._indices = code.array("indices", own)
        self._rows = code.array("rows", own * self._settings.width, self._bits)
        self._scattered = [
            code.array(name, math.prod(tile.shape), tile.dtype.bits)
            for name, tile in zip(("places", "values"), op.ins[2:], strict=False)
        ]
        self._largest = code.variable("largest", 0)

    def build(self) -> gpsimd.OperatorOp:
        code, settings, op = self._code, self._settings, self._op
        top = (code.core * self._share).named("top")
        code.copy(self._indices.at(), code.tiles[1].at(top), self._gathers, self._share)
        for array, number in zip([self._table, *self._scattered], (0, 2, 3), strict=False):
            rows, columns = op.ins[number].shape
            code.copy(array.at(), code.tiles[number].at(), columns, rows)
        code.wait()
        self._interleave()
        outs, columns = code.tiles[len(op.ins) :], self._gathers * settings.width
        code.copy(outs[0].at(top), self._rows.at(), columns, self._share)
        for updated in outs[1:]:
            rows, columns = op.ins[0].shape
            share = -(-rows // self._cores)
            with code.when((first := (code.core * share).named("first")) < rows):
                count = (rows - first).min(share)
                code.copy(updated.at(first), self._table.at(first * columns), columns, count)
        with code.when(self._largest.get() >= settings.extent, taken=0):
            code.fail()
        code.wait()
        return code.finish()

    def _interleave(self) -> None:
        code, order, heights = self._code, self._settings.gathers_before, self._settings.heights
        if not order:
            self._gather(0, self._gathers, self._gathers)
            return
        if order[0]:
            self._gather(0, order[0], order[0])
        starts = code.data("gathers_before", [*order, self._gathers])
        listed = code.data("heights", heights) if len(set(heights)) > 1 else None
        with code.loop("scatter", 0, len(order)) as scatter:
            height = heights[0] if listed is None else listed[scatter].named("height")
            self._scatter(scatter, height)
            first, end = starts[scatter].named("first"), starts[scatter + 1].named("end")
            self._gather(first, end, (self._gathers - order[0]) / len(order))

    def _checked(self, indices: Sequence[Word]) -> list[Word]:
        """Where their rows start. An index that is out of bounds is clamped, and remembered."""
        largest, settings = self._largest.get(), self._settings
        for index in indices:
            largest = largest.max(index)
        self._largest.set(largest)
        return [(i.min(settings.extent - 1) * settings.stride).named("start") for i in indices]

    def _each_lane(self, move: Callable[[Number], None]) -> None:
        if self._settings.width <= _MOST_UNROLLED_LANES:
            for lane in range(self._settings.width):
                move(lane)
            return
        with self._code.loop("lane", 0, self._settings.width) as lane:
            move(lane)

    def _gather(self, first: Number, end: Number, expected: float) -> None:
        code, count, width = self._code, self._gathers, self._settings.width
        trips = None if isinstance(end, int) else expected
        with (
            code.loop("column", first, end, trips=trips) as column,
            code.loop("at", 0, self._share * count, _BATCH * count) as at,
        ):
            place = (at + column).named("place")
            starts = self._checked(_spaced(self._indices, place, count, _BATCH))

            def move(lane: Number) -> None:
                found = [self._table[start + lane].named("found") for start in starts]
                for row, element in enumerate(found):
                    self._rows[place * width + lane + row * count * width] = element

            self._each_lane(move)

    def _scatter(self, scatter: Word, height: Number) -> None:
        code, heights, width = self._code, self._settings.heights, self._settings.width
        (places, values), count = self._scattered, len(heights)
        batch = math.gcd(_BATCH, *heights)
        trips = None if isinstance(height, int) else sum(heights) / count / batch
        with code.loop("at", 0, height * count, batch * count, trips=trips) as at:
            place = (at + scatter).named("place")
            starts = self._checked(_spaced(places, place, count, batch))

            def move(lane: Number) -> None:
                elements = _spaced(values, place * width + lane, count * width, batch)
                for start, element in zip(starts, elements, strict=True):
                    self._table[start + lane] = element

            self._each_lane(move)


def candidates(op: irregular.GatherOp, target: Target) -> Iterator[gpsimd.OperatorOp]:
    if (longest := max(t.partition_bytes for t in (*op.ins, *op.outs))) > target.copy_row_bytes:
        raise DoesNotFit(f"a row of {longest} bytes is more than one copy moves")
    yield _Gathering(op, target.cores).build()
