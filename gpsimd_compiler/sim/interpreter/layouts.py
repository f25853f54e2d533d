"""Where the elements of a view lie in a flat buffer of bytes."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from gpsimd_compiler.dialects.nki.views import Pattern, merged_pattern, pattern_offsets
from gpsimd_compiler.sim.interpreter.tiles import Array, Mask, marked, unsigned


class Layout(NamedTuple):
    """Every distance is in bytes."""

    start: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    width: int
    """The size of an element."""

    def over(self, buffer: Array) -> Array:
        """The elements of a buffer, in place, as unsigned integers."""
        array: Any = np.ndarray(self.shape, unsigned(self.width), buffer, self.start, self.strides)
        return array

    @property
    def pattern(self) -> Pattern:
        return tuple(zip(self.strides, self.shape, strict=True))

    @property
    def row(self) -> Layout:
        return Layout(self.start, self.shape[1:], self.strides[1:], self.width)

    @property
    def span(self) -> range:
        """From its lowest byte to its highest."""
        reaches = [stride * (count - 1) for stride, count in self.pattern]
        low = self.start + sum(reach for reach in reaches if reach < 0)
        return range(low, self.start + sum(reach for reach in reaches if reach > 0) + self.width)

    def offsets(self) -> Array:
        return pattern_offsets(self.pattern, self.start)


@lru_cache(maxsize=4096)
def may_repeat(layout: Layout) -> bool:
    """False only if no byte belongs to two elements."""
    reach = layout.width
    for stride, count in sorted((abs(stride), count) for stride, count in layout.pattern):
        if count > 1 and stride < reach:
            return True
        reach += stride * (count - 1)
    return False


def covers(layout: Layout, size: int) -> bool:
    """Whether it has every byte of a buffer exactly once."""
    return math.prod(layout.shape) * layout.width == size and not may_repeat(layout)


def byte_offsets(offsets: Array, width: int) -> Array:
    return (offsets.reshape(-1, 1) + np.arange(width)).ravel()


def overwritten(read: Array, read_width: int, written: Array, written_width: int) -> Mask:
    """Which elements, given by offset, another element of the same instruction writes over."""
    starts = np.sort(written)
    first = np.searchsorted(starts, read - written_width, side="right")
    writers: Array = np.searchsorted(starts, read + read_width) - first
    if read.size == written.size and read_width == written_width:
        writers -= read == written
    return marked(writers > 0)


@lru_cache(maxsize=256)
def statically_overwritten(read: Layout, written: Layout) -> Mask:
    if _apart(read.span, written.span) or _same_elements(read, written):
        return None
    if _in_other_columns(read, written):
        return None
    return overwritten(read.offsets(), read.width, written.offsets(), written.width)


def _apart(a: range, b: range) -> bool:
    return a.stop <= b.start or b.stop <= a.start


def _same_elements(a: Layout, b: Layout) -> bool:
    same_start = (a.start, a.width) == (b.start, b.width)
    return same_start and merged_pattern(a.pattern) == merged_pattern(b.pattern)


def _in_other_columns(a: Layout, b: Layout) -> bool:
    """Whether both step by one pitch, and their rows take turns within it."""
    pitch = a.strides[0]
    if pitch <= 0 or pitch != b.strides[0]:
        return False
    ours, theirs = a.row.span, b.row.span
    distance = (theirs.start - ours.start) % pitch
    return len(ours) <= distance <= pitch - len(theirs)
