"""Sets of partitions, bytes and lanes on chip, as the bits of integers.

Most instructions need one intersection and no more, for which arrays are slow.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.views import Pattern, merged_pattern, pattern_offsets
from gpsimd_compiler.passes.analysis.footprints import placement


def first(count: int) -> int:
    return (1 << count) - 1


def to_array(mask: int, count: int) -> NDArray[np.bool_]:
    packed = np.frombuffer((mask & first(count)).to_bytes(-(-count // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").astype(np.bool_)


def from_array(flags: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


class Area(NamedTuple):
    """What a static view covers of its storage."""

    first_partition: int
    partitions: int
    first_byte: int
    bytes: int
    """Counted from `first_byte`."""

    @staticmethod
    def of(view: nki.View) -> Area:
        partition, byte = placement(view.tensor) or (0, 0)
        size, pattern = view.dtype.size, view.pattern
        row, start = divmod(view.offset * size, view.storage.partition_bytes)
        below, covered = _covered(pattern[1:], size)
        row += partition
        return Area(row, first(pattern[0][1]) << row, byte + start - below, covered)


@lru_cache(maxsize=1024)
def _lane_bytes(pattern: Pattern, size: int) -> NDArray[np.int64]:
    """The bytes of each lane, counted from the lowest of all."""
    starts = pattern_offsets(pattern) * size
    return (starts - starts.min())[:, None] + np.arange(size)


@lru_cache(maxsize=4096)
def _covered(pattern: Pattern, size: int) -> tuple[int, int]:
    """How far a row reaches below its first element, and its bytes from there."""
    (stride, count), *inner = merged_pattern(pattern)
    if stride == 1 and not inner:
        return 0, first(count * size)
    places = _lane_bytes(pattern, size)
    return int(places[0, 0]), bytes_of_lanes(pattern, size, first(len(places)))


@lru_cache(maxsize=1024)
def bytes_of_lanes(pattern: Pattern, size: int, lanes: int) -> int:
    places = _lane_bytes(pattern, size)
    flags = np.zeros(places.max() + 1, np.bool_)
    flags[places[to_array(lanes, len(places))]] = True
    return from_array(flags)


@lru_cache(maxsize=1024)
def lanes_of_bytes(pattern: Pattern, size: int, mask: int) -> int:
    """The lanes that lie wholly in these bytes."""
    places = _lane_bytes(pattern, size)
    return from_array(np.asarray(to_array(mask, int(places.max()) + 1)[places].all(axis=1)))
