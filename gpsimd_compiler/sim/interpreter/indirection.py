"""Indices that no strided layout describes: `.indirect()`, and index tiles of several columns.

Such an operand is staged in a storage of its own, so that no instruction needs to know of them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.sim.interpreter.layouts import byte_offsets
from gpsimd_compiler.sim.interpreter.machine import Machine
from gpsimd_compiler.sim.interpreter.operands import Operand, Placement
from gpsimd_compiler.sim.interpreter.storage import FROM_MATMUL, UNDEFINED, Storage
from gpsimd_compiler.sim.interpreter.tiles import Array, Tile

_TENSOR_ENGINE = ("nc_matmul", "nc_matmul_mx", "nc_transpose")


class _Places(NamedTuple):
    """Of each element of an `.indirect()` view."""

    offsets: Array
    known: Array
    """False where the index is undefined or out of range."""


def with_indirection(
    op: nki.InstructionOp, placement: Placement, step: Callable[[Machine], None]
) -> Callable[[Machine], None]:
    """The instruction's step, between the staging of its operands and their way back."""
    effects: dict[nki.View, nki.Effect] = {}
    for _, view, effect in op.accesses():
        if isinstance(view, nki.View) and view.index is not None and not view.index.is_plain:
            effects[view] = effects.get(view, effect) | effect
    if not effects:
        return step
    is_hazard = _reads_what_it_writes(op, placement)

    def staged_step(machine: Machine) -> None:
        machine.begin(op)
        places: dict[nki.View, _Places] = {}
        for view in effects:
            if cast(nki.DynamicIndex, view.index).per_lane:
                places[view] = _places(machine, op, placement, view)
                machine.storages[view] = _gathered(machine, placement, view, places[view])
            else:
                machine.storages[view] = _flattened(machine, op, placement, view)
        step(machine)
        for view, effect in effects.items():
            staged = machine.storages.pop(view)
            if view in places and nki.Effect.WRITE in effect:
                _scatter(machine, placement, view, places[view], staged)
        if places and is_hazard:
            machine.note("an indirect operand may overlap the destination")
            for _, target, effect in op.accesses():
                if nki.Effect.WRITE in effect and isinstance(target, nki.View):
                    machine.spoil(placement.operand(target))

    return staged_step


def _reads_what_it_writes(op: nki.InstructionOp, placement: Placement) -> bool:
    views = [(a.target, a.effect) for a in op.accesses() if isinstance(a.target, nki.View)]
    return any(
        dst != src and _overlap(placement.operand(dst), placement.operand(src))
        for dst, effect in views
        if nki.Effect.WRITE in effect
        for src, _ in views
        if dst.index is not None or src.index is not None
    )


def _overlap(first: Operand, second: Operand) -> bool:
    if first.owner is not second.owner:
        return False
    ours, theirs = (byte_offsets(o.layout.offsets(), o.layout.width) for o in (first, second))
    return bool(np.isin(ours, theirs).any())


def _index_tile(machine: Machine, placement: Placement, view: nki.View) -> Tile:
    source = cast(nki.View, cast(nki.DynamicIndex, view.index).source)
    return machine.read(placement.operand(source))


def _flattened(
    machine: Machine, op: nki.InstructionOp, placement: Placement, view: nki.View
) -> Storage:
    """One index for each row. Only `dma_transpose` documents their order: column by column."""
    tile = _index_tile(machine, placement, view)
    is_documented = op.instruction == "dma_transpose" and tile.values.size >= view.rows
    tile = tile.moved(lambda array: np.resize(array.T, view.rows))
    if not is_documented:
        machine.note("the order of an index tile with several columns is not documented")
        tile = tile.spoiled(np.array(True))
    flags = None if tile.flags is None else np.ascontiguousarray(tile.flags).view(np.uint8)
    return Storage(tile.values.view(np.uint8), flags)


def _places(
    machine: Machine, op: nki.InstructionOp, placement: Placement, view: nki.View
) -> _Places:
    """Each group of partitions shares one list, which runs down its rows of the index tile."""
    group = 32 if op.instruction in _TENSOR_ENGINE else 16
    tile, window = _index_tile(machine, placement, view), placement.operand(view).layout
    row, lane = np.indices((view.rows, view.lanes))
    down, across = row - row % group + lane % group, lane // group
    known = (down < tile.values.shape[0]) & (across < tile.values.shape[1])
    at = (down * known, across * known)
    values = tile.values[at].astype(np.int64)
    known &= (values >= 0) & (values < window.shape[1])
    if (undefined := tile.undefined) is not None:
        known &= ~undefined[at]
    if not known.all():
        machine.note("an index of .indirect() is missing, undefined or out of range")
    offsets = window.start + row * window.strides[0] + values * known * window.strides[1]
    return _Places(offsets.ravel(), known.ravel())


def _gathered(machine: Machine, placement: Placement, view: nki.View, places: _Places) -> Storage:
    home, width = machine.storages[placement.home(view.tensor).owner], view.dtype.size
    at = byte_offsets(places.offsets, width)
    status = np.repeat(~places.known, width).astype(np.uint8) * np.uint8(UNDEFINED)
    return Storage(home.data[at], status if home.status is None else status | home.status[at])


def _scatter(
    machine: Machine, placement: Placement, view: nki.View, places: _Places, staged: Storage
) -> None:
    home, raw = machine.storages[placement.home(view.tensor).owner], view.dtype.raw.numpy
    status = staged.tracked()
    tile = Tile(staged.data.view(raw), (status & UNDEFINED).view(raw))
    if home.store_elements(places.offsets, tile, None):
        machine.note("different values are written to one place")
    summed = byte_offsets(places.offsets, view.dtype.size)[status & FROM_MATMUL != 0]
    home.tracked()[summed] |= FROM_MATMUL
    if not places.known.all():
        machine.spoil(placement.operand(view))
