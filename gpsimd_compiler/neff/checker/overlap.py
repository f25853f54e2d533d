"""Whether two strided regions share a byte."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.neff.regions import Access, Region

_Dims = tuple[tuple[int, int], ...]


@lru_cache(maxsize=128)
def _run_starts(dims: _Dims) -> NDArray[np.int64]:
    starts = np.zeros(1, np.int64)
    for step, count in dims:
        starts = np.add.outer(np.arange(count, dtype=np.int64) * step, starts).ravel()
    return np.sort(starts)


@lru_cache(maxsize=1 << 16)
def _runs_meet(run: int, dims: _Dims, shift: int, other_run: int, other_dims: _Dims) -> bool:
    ours, theirs = _run_starts(dims), _run_starts(other_dims) + shift
    ending_before = np.searchsorted(ours, theirs - run, side="right")
    starting_before_end = np.searchsorted(ours, theirs + other_run)
    return bool((ending_before < starting_before_end).any())


def overlap(first: Region, second: Region) -> bool:
    if first.start >= second.end or second.start >= first.end:
        return False
    if not first.partitions & second.partitions or first.space != second.space:
        return False
    if not first.dims and not second.dims:
        return True
    return _runs_meet(first.run, first.dims, second.start - first.start, second.run, second.dims)


def conflict(first: Access, second: Access) -> bool:
    return (first.writes or second.writes) and overlap(first.region, second.region)


def covers(outer: Region, inner: Region) -> bool:
    """Within one space. It may miss that one strided region covers another."""
    if not outer.is_exact or inner.partitions & ~outer.partitions:
        return False
    if outer.dims:
        return (outer.start, outer.run, outer.dims) == (inner.start, inner.run, inner.dims)
    return outer.start <= inner.start and inner.end <= outer.end
