"""Bytes, and what is known about each."""

from __future__ import annotations

from functools import cache

import numpy as np

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter.layouts import Layout, byte_offsets, may_repeat
from gpsimd_compiler.sim.interpreter.tiles import Array, Mask, Tile, bits, in_each_byte

# The bits of a byte's status. The first is also what a tile's flags hold.
UNDEFINED = 1
UNWRITTEN = 2
FROM_MATMUL = 4
FRESH = UNDEFINED | UNWRITTEN


@cache
def fresh_bits(dtype: DType) -> Array:
    """What `nki.simulate` fills new tensors with."""
    return bits(np.array(4 if dtype.numpy.kind in "iu" else np.nan).astype(dtype.numpy))


class Storage:
    def __init__(self, data: Array, status: Array | None = None) -> None:
        self.data = data
        self.status = status
        """One byte for each of `data`, or None while all of those would be 0."""

    @staticmethod
    def fresh(size: int, dtype: DType) -> Storage:
        filler = fresh_bits(dtype)
        data, status = np.empty(size // dtype.size, filler.dtype), np.empty(size, np.uint8)
        data.fill(filler)
        status.fill(FRESH)
        return Storage(data.view(np.uint8), status)

    @staticmethod
    def of_input(array: Array, *, writable: bool) -> Storage:
        """Shares the caller's memory, unless it is written or is not laid out as in HBM."""
        dense = np.array(array, array.dtype.newbyteorder("="), copy=writable or None, order="C")
        data = dense.reshape(-1).view(np.uint8)
        data.flags.writeable = writable
        return Storage(data)

    def has(self, layout: Layout, bit: int) -> Array:
        """Which elements have a byte with this status bit."""
        if self.status is None:
            return np.zeros(layout.shape, np.bool_)
        return layout.over(self.status) & in_each_byte(bit, layout.width) != 0

    def is_all(self, layout: Layout, status: int) -> bool:
        """Whether every byte has exactly this status."""
        if self.status is None:
            return status == 0
        return bool((layout.over(self.status) == in_each_byte(status, layout.width)).all())

    def mark(self, layout: Layout, bit: int) -> None:
        status = layout.over(self.tracked())
        status |= in_each_byte(bit, layout.width)

    def tracked(self) -> Array:
        if self.status is None:
            self.status = np.zeros(self.data.size, np.uint8)
        return self.status

    def store(self, layout: Layout, tile: Tile, where: Mask) -> bool:
        """Writes a tile of the layout's shape, and says whether two writes to one byte differed.

        Outside `where` the bytes stay, but the tile's flags still make them undefined.
        """
        if may_repeat(layout):
            return self.store_elements(layout.offsets(), tile, where)
        written = True if where is None else where
        np.copyto(layout.over(self.data), bits(tile.values), where=written)
        if self.status is None and tile.flags is None:
            return False
        status = layout.over(self.tracked())
        np.copyto(status, 0, where=written)
        if tile.flags is not None:
            status |= tile.flags
        return False

    def store_elements(self, offsets: Array, tile: Tile, where: Mask) -> bool:
        """As `store`, for elements at any offsets, even ones that overlap."""
        width = tile.values.itemsize
        places = byte_offsets(offsets, width)
        data = Tile(bits(tile.values), tile.flags).moved(np.ascontiguousarray)
        flags = None if data.flags is None else data.flags.ravel().view(np.uint8)
        data = Tile(data.values.ravel().view(np.uint8), flags)
        kept = np.repeat(
            np.broadcast_to(True if where is None else where, tile.values.shape), width
        )
        everything = Layout(0, (self.data.size,), (1,), 1)
        differed = self.store_blocks(everything, places[kept], data.moved(lambda a: a[kept]))
        if flags is not None:
            self.tracked()[places[flags != 0]] |= UNDEFINED
        return differed

    def store_blocks(self, window: Layout, indices: Array, blocks: Tile) -> bool:
        """`window[indices] = blocks`. The last duplicate wins, but is undefined if they differ."""
        distinct, from_end, group = np.unique(indices[::-1], return_index=True, return_inverse=True)
        differed = False
        if distinct.size < indices.size:
            group = group[::-1]
            winners = blocks.moved(lambda array: array[indices.size - 1 - from_end])
            differs = bits(blocks.values) != bits(winners.values)[group]
            differed = bool(differs.any())
            if (flags := blocks.spoiled(differs).flags) is not None:
                merged = np.zeros(winners.values.shape, flags.dtype)
                np.bitwise_or.at(merged, group, flags)
                winners = Tile(winners.values, merged)
            indices, blocks = distinct, winners
        window.over(self.data)[indices] = bits(blocks.values)
        if self.status is not None or blocks.flags is not None:
            window.over(self.tracked())[indices] = 0 if blocks.flags is None else blocks.flags
        return differed
