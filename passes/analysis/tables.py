"""Tables that are known at compile time, and the columns in them that are products of the index."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.views import pattern_offsets
from gpsimd_compiler.passes.analysis.body_ranges import column_ranges
from gpsimd_compiler.passes.analysis.intervals import MOST_DISTINCT_LANES, Lanes

MOST_EMBEDDED_BYTES = 2048
"""The largest table that an operator carries as data. Its other constants need room too."""

_WORD = 1 << 32
_Words = NDArray[np.uint64]


class Product(NamedTuple):
    """A column that holds one word of `index * factor + addend`, modulo 2**64."""

    factor: int
    addend: int
    high: bool


def _holds(product: Product, column: _Words) -> bool:
    # A few rows first: nearly every wrong guess fails there.
    for rows in (column[:16], column):
        index = np.arange(len(rows), dtype=np.uint64)
        wide = index * np.uint64(product.factor) + np.uint64(product.addend)
        if not np.array_equal(wide >> np.uint64(32) if product.high else wide % _WORD, rows):
            return False
    return True


def _through(first: int, second: int, high: bool) -> Product:
    """The product that has these values in rows 0 and 1."""
    return Product((second - first) % (_WORD * _WORD if high else _WORD), first, high)


def _lone_high_word(column: _Words) -> Product:
    """A guess for a high word whose low word is not in the table: the least factor that fits."""
    index = np.arange(1, len(column), dtype=np.uint64)
    carried = (column[1:] - index * column[1]) % _WORD
    low_factor = int((((carried << np.uint64(32)) + index - np.uint64(1)) // index).max())
    return Product(int(column[1]) * _WORD + low_factor % _WORD, 0, high=True)


def products(rows: NDArray[Any]) -> list[Product] | None:
    """What each column is, if every entry of every one is a word of a product."""
    if rows.dtype.kind not in "iu" or len(rows) < 2:
        return None
    columns = [(column.astype(np.int64) % _WORD).astype(np.uint64) for column in rows.T]
    starts = [(int(column[0]), int(column[1])) for column in columns]
    lows = {
        position: guess
        for position, column in enumerate(columns)
        if _holds(guess := _through(*starts[position], high=False), column)
    }
    found = dict(lows)
    for position, column in enumerate(columns):
        if position in lows:
            continue
        for partner in sorted(lows, key=lambda other: (abs(other - position), other)):
            first, second = (
                high * _WORD + low
                for high, low in zip(starts[position], starts[partner], strict=True)
            )
            if _holds(guess := _through(first, second, high=True), column):
                # Both words then come from the same multiplication.
                found[position], found[partner] = guess, guess._replace(high=False)
                break
        else:
            # A low word whose last entry is one too large would pass as a high word with a carry.
            is_nearly_low = len(column) > 3 and _holds(
                _through(*starts[position], False), column[:-1]
            )
            if is_nearly_low or not _holds(guess := _lone_high_word(column), column):
                return None
            found[position] = guess
    return [found[position] for position in range(len(columns))]


@dataclass(frozen=True, eq=False)
class Table:
    """The rows that a gather from a frozen tensor can fetch."""

    name: str
    rows: NDArray[Any]

    @staticmethod
    def read_by(view: nki.View, name: str, elements: NDArray[Any]) -> Table | None:
        """`elements` are flat and of the view's type. None if an index in bounds leaves them."""
        assert view.index is not None
        stride, misalignment = divmod(view.index.stride, view.dtype.size)
        columns = pattern_offsets(view.pattern[1:], view.offset)
        last_row = stride * (view.index.extent - 1)
        if (
            misalignment
            or stride < 1
            or columns.min() < 0
            or columns.max() + last_row >= len(elements)
        ):
            return None
        return Table(name, np.stack([elements[c : c + last_row + 1 : stride] for c in columns], 1))

    @cached_property
    def ranges(self) -> Lanes:
        return column_ranges(self.rows)

    @cached_property
    def suits_operator(self) -> bool:
        """Whether an operator can do without the DMA, by computing the rows or carrying them."""
        if self.rows.shape[1] > MOST_DISTINCT_LANES:
            return False
        return 4 * self.rows.size <= MOST_EMBEDDED_BYTES or products(self.rows) is not None
