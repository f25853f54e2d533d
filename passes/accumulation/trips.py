"""Checking that one trip of a loop adds each weight of its own block to its cell."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from xdsl.ir import SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.accumulation.body import Body
from gpsimd_compiler.passes.accumulation.symbols import Bits, Cell, Values
from gpsimd_compiler.passes.editing.proposal import Declined


@dataclass(frozen=True)
class Trip:
    """It adds each of `entries` weights to its cell, once."""

    accumulator: SSAValue
    cell: Bits
    weight: Bits
    entries: int
    unit: int
    """Entries from one value of the index to the next."""
    cell_at: int
    weight_at: int
    """The place of each within an entry's elements."""
    skips: bool
    """Whether a cell that is out of bounds is left out, and is no error."""
    greatest_counter: int
    """Of `index + base`, for which the loads are in bounds."""
    greatest_sum: int
    greatest: tuple[tuple[Bits, int], ...]
    """The values up to which the conversions of each field are exact."""
    scratch: frozenset[SSAValue]
    """The tiles that it writes, other than a carried counter."""


def trip_of(loop: nki.ForiLoopOp) -> Trip:
    body, step = Body(loop), loop.arguments["step"]
    assert isinstance(step, int)
    if not body.updates:
        raise Declined("a loop updates no cell")
    updates = Values(*np.concatenate(body.updates, axis=1))
    total, entries = body.only(updates), updates.symbols.size
    if not isinstance(total, Cell) or total.weight is None:
        raise Declined("a loop adds nothing to its cells")
    cell, weight, order = total.cell, total.weight, np.argsort(updates.first)
    for bits, places in ((cell, updates.first[order]), (weight, updates.second[order])):
        width, rest = divmod(bits.stride * step, entries)
        is_whole = not rest and entries % step == 0 and 0 <= places[0] < width
        if not is_whole or not np.array_equal(places, places[0] + width * np.arange(entries)):
            raise Declined("a loop does not add each entry of its block exactly once")
    if (
        cell.up
        or weight.up
        or 0 in (cell.mask, weight.mask)
        or replace(cell.counter, scale=1) != replace(weight.counter, scale=1)
    ):
        raise Declined("the cells and weights are not plain bit fields of the same block")
    blocks = [each for each in body.symbols if isinstance(each, Bits)]
    cells = {(e.accumulator, e.cell) for e in body.symbols if isinstance(e, Cell)}
    starts = {(each.tensor, each.counter, each.stride) for each in (cell, weight)}
    # Any other access could be out of bounds, and that error would be lost.
    if len(cells) > 1 or any((b.tensor, b.counter, b.stride) not in starts for b in blocks):
        raise Declined("a loop loads more than the cells and weights that it adds")
    if any(not 0 <= lo <= hi < stride * step for lo, hi, stride in body.reaches):
        raise Declined("a loop loads more than its own block")
    body.check_counter(cell.counter, step)
    return Trip(
        accumulator=total.accumulator,
        cell=cell,
        weight=weight,
        entries=entries,
        unit=entries // step,
        cell_at=int(updates.first.min()),
        weight_at=int(updates.second.min()),
        skips=body.skips,
        greatest_counter=body.greatest_counter,
        greatest_sum=body.greatest_sum,
        greatest=tuple(body.greatest.items()),
        scratch=body.scratch,
    )
