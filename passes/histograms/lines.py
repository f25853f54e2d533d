"""Cutting a read into parts, so that the counts in it lie in lines of their own."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby
from typing import cast

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.dialects import nki

_MOST_LINES = 8
"""Each costs an instruction or two, so more would not pay."""


def is_line(view: nki.View) -> bool:
    return 1 in (view.rows, view.lanes)


def without_broadcast(view: nki.View) -> nki.View:
    moving = [(stride, count) for stride, count in view.pattern[1:] if stride]
    return replace(view, pattern=(view.pattern[0], *(moving or [(1, 1)])))


def _runs(flags: NDArray[np.bool_]) -> list[tuple[int, int, bool]]:
    """The start, the length and the value of each."""
    runs, start = list[tuple[int, int, bool]](), 0
    for flag, own in groupby(cast(list[bool], flags.tolist())):
        runs.append((start, length := len(list(own)), flag))
        start += length
    return runs


def _rows(view: nki.View, first: int, count: int) -> nki.View:
    return replace(view, offset=view.offset + first * view.pattern[0][0]).first_rows(count)


def cut(view: nki.View, is_fold: NDArray[np.bool_], is_zero: NDArray[np.bool_]) -> list[nki.View]:
    """Views that together cover the same elements. Zeros stay with the folds beside them."""
    shape = view.rows, view.lanes
    has_fold = cast(NDArray[np.bool_], np.broadcast_to(is_fold, shape).any(axis=1))
    may_count = np.broadcast_to(is_fold | is_zero, shape)
    if (is_line(view) and may_count.all()) or not view.is_dense or has_fold.sum() > _MOST_LINES:
        return [view]
    parts: list[nki.View] = []
    for first, count, is_wanted in _runs(has_fold):
        if not is_wanted:
            parts.append(_rows(view, first, count))
            continue
        for row in range(first, first + count):
            line = _rows(view, row, 1)
            parts += [line.columns(start, length) for start, length, _ in _runs(may_count[row])]
    return parts if len(parts) <= 3 * _MOST_LINES else [view]
