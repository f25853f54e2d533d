"""The operator for `irregular.gather`.

Cores share the gathers. Each has a whole copy of the table, to which it applies the scatters before
its own gathers, so all agree on every row without ever meeting. The last applies them all.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import reduce

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IndexType
from xdsl.ir import SSAValue

from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.dialects.irregular.gather import GatherSettings
from gpsimd_compiler.passes.operators.code import Array, Code, DoesNotFit, Number
from gpsimd_compiler.passes.operators.words import Word
from gpsimd_compiler.target import Target

_BATCH = 4
"""So many loads are issued before the first is used, which hides their latency."""
_UNROLLED_LANES = 4
"""Narrower rows have so many more batches in each trip."""
_TILES = {
    2: ["table_tile", "indices_tile", "rows_tile"],
    4: ["table_tile", "indices_tile", "places_tile", "values_tile", "rows_tile", "updated_tile"],
}


def _address(array: Array, base: Word, offset: int) -> SSAValue:
    """With the offset as part of the address, where it costs nothing."""
    builder = array.builder
    start = builder.add(arith.IndexCastOp(base.value, IndexType()))
    return builder.add(arith.AddiOp(builder.index(offset), start)) if offset else start


def _load(array: Array, base: Word, offset: int) -> SSAValue:
    load = memref.LoadOp.get(array.memory, [_address(array, base, offset)])
    return array.builder.add(load, "loaded")


def _store(element: SSAValue, array: Array, base: Word, offset: int) -> None:
    array.builder.insert(memref.StoreOp.get(element, array.memory, [_address(array, base, offset)]))


class _Gathering:
    def __init__(self, op: irregular.GatherOp, cores: int) -> None:
        self._settings: GatherSettings = op.settings
        self._code = code = Code(op, _TILES[len(op.ins)])
        self._op, (self._height, self._gathers) = op, op.ins[1].shape
        self._share, bits = -(-self._gathers // cores), op.ins[0].dtype.bits
        own = self._height * self._share
        self._table = code.array("table", math.prod(op.ins[0].shape), bits)
        self._indices = code.array("indices", own)
        self._rows = code.array("rows", own * self._settings.width, bits)
        self._scattered = [
            code.array(name, math.prod(tile.shape), tile.dtype.bits)
            for name, tile in zip(("places", "values"), op.ins[2:], strict=False)
        ]

    def build(self) -> gpsimd.OperatorOp:
        code, op, width = self._code, self._op, self._settings.width
        with code.when((first := (code.core * self._share).named("first")) < self._gathers):
            count = (self._gathers - first).min(self._share).named("count")
            indices = self._indices.at(pitch=self._share)
            code.copy(indices, code.tiles[1].at(0, first), count, self._height)
            for array, number in zip([self._table, *self._scattered], (0, 2, 3), strict=False):
                rows, columns = op.ins[number].shape
                code.copy(array.at(), code.tiles[number].at(), columns, rows)
            code.wait()
            if self._scattered:
                self._interleave(first, count)
            else:
                with code.loop("column", 0, count) as column:
                    self._gather(column)
            result = code.tiles[len(op.ins)].at(0, first * width)
            code.copy(result, self._rows.at(pitch=self._share * width), count * width, self._height)
            code.wait()
        return code.finish()

    def _interleave(self, first: Word, count: Word) -> None:
        """The last core goes one column further, for the scatters after the last gather."""
        code, order, share = self._code, self._settings.gathers_before, self._share
        before = [bisect_right(order, column) for column in range(self._gathers + 1)]
        listed, done = code.data("scatters_before", before, 16), code.variable("done", 0)
        is_last = (first + count).equals(self._gathers)
        with code.loop("column", 0, count + is_last.as_word(), trips=share + 1) as column:
            due, applied = listed[first + column].named("due"), done.get().named("applied")
            with code.loop("scatter", applied, due, trips=len(order) / (share + 1)) as scatter:
                self._scatter(scatter)
            done.set(due)
            # The table is final from here on, so it leaves while the remaining gathers read it.
            is_final = is_last & (applied < due) & due.equals(len(order))
            with code.when(is_final, taken=1 / (share + 1)):
                rows, columns = self._op.ins[0].shape
                code.copy(code.tiles[-1].at(), self._table.at(), columns, rows)
            with code.when(column < count, taken=share / (share + 1)):
                self._gather(column)

    @contextmanager
    def _batches(
        self, indices: Array, column: Word, columns: int, height: Number, batch: int, rows: float
    ) -> Generator[tuple[Word, list[Word]]]:
        """Walks down a column of about `rows` indices. A batch with one out of bounds is left out.

        Gives where a batch's first row lies in its tile, and where each of them lies in the table.
        """
        code, settings = self._code, self._settings
        unroll = max(1, _UNROLLED_LANES // settings.width)
        trips = None if isinstance(height, int) else rows / batch
        with code.loop(
            "at", 0, height * columns, batch * columns, unroll=unroll, trips=trips
        ) as at:
            place = (at + column).named("place")
            found = [Word(code.builder, _load(indices, place, n * columns)) for n in range(batch)]
            with code.when(reduce(Word.max, found) < settings.extent, taken=1):
                yield place * settings.width, [index * settings.stride for index in found]
            with code.otherwise():
                code.fail()

    def _gather(self, column: Word) -> None:
        count, width, height = self._share, self._settings.width, self._height
        with self._batches(self._indices, column, count, height, _BATCH, height) as (first, starts):
            for lane in range(width):
                for row, element in enumerate([_load(self._table, at, lane) for at in starts]):
                    _store(element, self._rows, first, row * count * width + lane)

    def _scatter(self, scatter: Word) -> None:
        heights, width = self._settings.heights, self._settings.width
        (places, values), count = self._scattered, len(heights)
        batch, height, mean = math.gcd(_BATCH, *heights), heights[0], sum(heights) / count
        if len(set(heights)) > 1:
            height = self._code.data("heights", heights, 8)[scatter]
        with self._batches(places, scatter, count, height, batch, mean) as (first, starts):
            for lane in range(width):
                loaded = [_load(values, first, row * count * width + lane) for row in range(batch)]
                for start, element in zip(starts, loaded, strict=True):
                    _store(element, self._table, start, lane)


def candidates(op: irregular.GatherOp, target: Target) -> Iterator[gpsimd.OperatorOp]:
    if (longest := max(t.partition_bytes for t in (*op.ins, *op.outs))) > target.copy_row_bytes:
        raise DoesNotFit(f"a row of {longest} bytes is more than one copy moves")
    yield _Gathering(op, target.cores).build()
