"""An operator's arguments, and where they go in SBUF."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.target import DTYPE_CODES, TRN3

GP_TILE = struct.Struct("<4I4B3h3H")
_MAX_COUNT = 0xFFFF
_STEPS = range(-0x8000, 0x8000)

_GAP_BYTES = 256
"""Left between allocations if there is room, so that overrunning one does not reach the next."""


@dataclass(frozen=True, eq=False)
class TileArgument:
    """A view of an SBUF allocation."""

    memory: NDArray[np.uint8]
    """The whole allocation, (partitions, bytes per partition). Calls update it in place.

    Tiles that have the same array object share an allocation.
    """
    dtype: DType
    first_partition: int
    partitions: int
    offset: int
    """Bytes into a partition."""
    dims: tuple[tuple[int, int], ...]
    """(step, count) in elements, innermost first."""


def extent(tile: TileArgument) -> NDArray[np.uint8]:
    """In each partition, the bytes from the tile's lowest element to its highest."""
    first, end = _byte_range(tile)
    return tile.memory[tile.first_partition : tile.first_partition + tile.partitions, first:end]


def element_bytes(tile: TileArgument) -> NDArray[np.uint8]:
    """A view of the tile's own bytes, without the gaps between its elements."""
    size = tile.dtype.size
    return as_strided(
        tile.memory[tile.first_partition :, tile.offset :],
        (tile.partitions, *(count for _, count in tile.dims), size),
        (tile.memory.strides[0], *(step * size for step, _ in tile.dims), 1),
    )


def check(tile: TileArgument, role: str) -> None:
    """Refuses a tile that is not within its memory, or that a `gp_tile` cannot describe."""
    if tile.dtype not in DTYPE_CODES:
        raise InputError(
            f"{role} is {tile.dtype}, which an operator cannot take",
            fix=f"view it as {tile.dtype.raw}",
        )
    if tile.partitions < 1 or any(count < 1 for _, count in tile.dims):
        raise InputError(f"{role} has no elements")
    first, end = _byte_range(tile)
    last = tile.first_partition + tile.partitions
    partitions, size = tile.memory.shape
    if first < 0 or end > size or tile.first_partition < 0 or last > partitions:
        raise InputError(
            f"{role} covers bytes {first}:{end} of partitions {tile.first_partition}:{last}, "
            f"but its allocation has {size} bytes in each of {partitions} partitions"
        )
    if tile.offset % tile.dtype.size:
        raise InputError(f"{role} starts at byte {tile.offset}, not aligned for {tile.dtype}")
    dims = _merged_dims(tile)
    if len(dims) > TRN3.call_free_dims or any(
        step not in _STEPS or count > _MAX_COUNT for step, count in dims
    ):
        raise InputError(
            f"{role} has the dimensions (step, count) {dims}, but an operator takes at most "
            f"{TRN3.call_free_dims}, with 16-bit steps and counts",
            fix="copy it into a smaller, dense tile",
        )


def descriptor(tile: TileArgument) -> bytes:
    """The `gp_tile` of a tile whose memory is all of SBUF."""
    dims = _merged_dims(tile)
    steps, counts = zip(*dims, *[(0, 1)] * (TRN3.call_free_dims - len(dims)), strict=True)
    contiguous = len(dims) == 1 and steps[0] == 1
    position = (tile.first_partition, tile.partitions, tile.offset, math.prod(counts))
    kind = (DTYPE_CODES[tile.dtype], tile.dtype.size, len(dims), contiguous)
    return GP_TILE.pack(*position, *kind, *steps, *counts)


class Placement:
    """An image of SBUF into which the allocations of some tiles are copied, side by side."""

    def __init__(self, tiles: Sequence[TileArgument]) -> None:
        self.sbuf = np.zeros((TRN3.partitions, TRN3.sbuf_partition_bytes), np.uint8)
        self._allocations = {id(tile.memory): tile.memory for tile in tiles}
        offsets = _lay_out([memory.shape for memory in self._allocations.values()])
        self._offsets = dict(zip(self._allocations, offsets, strict=True))
        for memory in self._allocations.values():
            self._image_of(memory)[...] = memory

    def placed(self, tile: TileArgument) -> TileArgument:
        """The same view, of the image."""
        return replace(tile, memory=self.sbuf, offset=self._offsets[id(tile.memory)] + tile.offset)

    def copy_back(self) -> None:
        for memory in self._allocations.values():
            memory[...] = self._image_of(memory)

    def _image_of(self, memory: NDArray[np.uint8]) -> NDArray[np.uint8]:
        offset = self._offsets[id(memory)]
        return self.sbuf[: memory.shape[0], offset : offset + memory.shape[1]]


def _lay_out(shapes: Sequence[tuple[int, ...]]) -> list[int]:
    """The byte offset of each allocation."""
    alignment = TRN3.tile_alignment
    sizes = [-(-size // alignment) * alignment for _, size in shapes]
    partitions = max(partitions for partitions, _ in shapes)
    spare = TRN3.sbuf_partition_bytes - sum(sizes)
    if spare < 0 or partitions > TRN3.partitions:
        raise InputError(
            f"the call's tiles need {sum(sizes)} bytes in {partitions} partitions, but SBUF has "
            f"{TRN3.sbuf_partition_bytes} bytes in {TRN3.partitions}",
            fix="split the call",
        )
    gap = min(_GAP_BYTES, spare // len(sizes) // alignment * alignment)
    return [sum(sizes[:index]) + (index + 1) * gap for index in range(len(sizes))]


def _byte_range(tile: TileArgument) -> tuple[int, int]:
    reaches = [step * (count - 1) * tile.dtype.size for step, count in tile.dims]
    first = tile.offset + sum(reach for reach in reaches if reach < 0)
    return first, first + sum(map(abs, reaches)) + tile.dtype.size


def _merged_dims(tile: TileArgument) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for step, count in tile.dims:
        if count == 1:
            continue
        if merged and step == math.prod(merged[-1]) and merged[-1][1] * count <= _MAX_COUNT:
            inner_step, inner_count = merged.pop()
            step, count = inner_step, inner_count * count
        merged.append((step, count))
    return merged or [(1, 1)]
