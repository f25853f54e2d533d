"""The bytes that an instruction or a transfer reads and writes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

SBUF, PSUM = "SBUF", "PSUM"
PARTITIONS = 128
PARTITION_STRIDE = 0x40000
"""Between the SBUF addresses of two partitions, on every generation."""
_PSUM_BASE, _PSUM_BYTES = 0x2000000, 0x4000
_MOST_RUNS = 1 << 18

Dims = Iterable[tuple[int, int]]
"""(step in bytes, count)."""


class Undecoded(Exception):
    """The bytes are not known. The message gives the cause, and is the same for every such slot."""


class Region(NamedTuple):
    """The same runs of bytes in each of some partitions. HBM counts as one partition."""

    space: str
    partitions: int
    """A bit for each."""
    start: int
    end: int
    run: int
    dims: tuple[tuple[int, int], ...]
    """How the run repeats, with positive steps in rising order."""
    is_exact: bool = True
    """If not, only some of these bytes are meant."""

    def __str__(self) -> str:
        text = f"{self.space} "
        if self.space in (SBUF, PSUM):
            first, last = (self.partitions & -self.partitions), self.partitions
            some = "" if self.partitions + first == 1 << last.bit_length() else "some of "
            text += f"{some}p{first.bit_length() - 1}..{last.bit_length() - 1} "
        if not self.is_exact:
            return f"{text}somewhere in {self.start:#x}..{self.end - 1:#x}"
        repeats = "".join(f" x {count} every {step}" for step, count in self.dims)
        return f"{text}{self.start:#x} ({self.run} bytes{repeats})"


class Access(NamedTuple):
    region: Region
    writes: bool


class Effects(NamedTuple):
    accesses: tuple[Access, ...] = ()
    unknown: str | None = None
    """Why there may be more."""


def somewhere(space: str, start: int, end: int) -> Region:
    partitions = (1 << PARTITIONS) - 1 if space == SBUF else 1
    return Region(space, partitions, start, end, end - start, (), is_exact=False)


def strided(space: str, partitions: int, start: int, run: int, dims: Dims) -> Region:
    dims = list(dims)
    if run < 1 or any(count < 1 for _, count in dims):
        raise Undecoded("an operand has a count of zero")
    start += sum(step * (count - 1) for step, count in dims if step < 0)
    kept: list[tuple[int, int]] = []
    runs = 1
    for step, count in sorted((abs(step), count) for step, count in dims if count > 1):
        if step <= run:
            run += step * (count - 1)
        else:
            kept.append((step, count))
            runs *= count
    end = start + run + sum(step * (count - 1) for step, count in kept)
    if runs > _MOST_RUNS:
        return Region(space, partitions, start, end, end - start, (), is_exact=False)
    return Region(space, partitions, start, end, run, tuple(kept))


def partition_range(first: int, count: int) -> int:
    if not 0 <= first < first + count <= PARTITIONS:
        raise Undecoded("an operand's partitions do not exist")
    return (1 << count) - 1 << first


def _within(region: Region, size: int) -> Region:
    if region.start < 0 or region.end > size:
        raise Undecoded("an operand reaches outside its memory")
    return region


def on_chip(address: int, channels: int, size: int, dims: Dims = ()) -> Region:
    """The operand of a compute instruction, whose elements have `size` bytes."""
    if address >> 24 & 0xE0:
        raise Undecoded("an operand's address or shape is in a register")
    if address >= _PSUM_BASE:
        region = strided(PSUM, partition_range(0, channels), address - _PSUM_BASE, size, dims)
        return _within(region, _PSUM_BYTES)
    first, offset = divmod(address, PARTITION_STRIDE)
    region = strided(SBUF, partition_range(first, channels), offset, size, dims)
    return _within(region, PARTITION_STRIDE)


def flat_sbuf(address: int, run: int, dims: Dims) -> Region:
    """One side of a transfer, where a step may also move to another partition."""
    first, offset = divmod(address, PARTITION_STRIDE)
    partitions = {first}
    inner: list[tuple[int, int]] = []
    for step, count in dims:
        if step % PARTITION_STRIDE or not step or count < 2:
            inner.append((step, count))
            continue
        moves = range(min(count, PARTITIONS + 1))
        partitions = {at + step // PARTITION_STRIDE * n for at in partitions for n in moves}
        if len(partitions) > PARTITIONS:
            break
    region = strided(SBUF, sum(partition_range(at, 1) for at in partitions), offset, run, inner)
    if region.start < 0 or region.end > PARTITION_STRIDE:
        return somewhere(SBUF, 0, PARTITION_STRIDE)
    return region
