"""Transfers by the DMA engines. Elements pair up in row-major order, whatever the shapes."""

from __future__ import annotations

import numpy as np

from gpsimd_compiler.sim.interpreter.floats import (
    Floats,
    compute,
    converted,
    from_float32,
    to_float32,
)
from gpsimd_compiler.sim.interpreter.instructions.registry import evaluator
from gpsimd_compiler.sim.interpreter.machine import Machine
from gpsimd_compiler.sim.interpreter.notes import Unspecified
from gpsimd_compiler.sim.interpreter.operands import Operand
from gpsimd_compiler.sim.interpreter.tiles import Array, Mask, Tile, union

_TRANSPOSES = {2: (1, 0), 3: (2, 1, 0), 4: (3, 1, 2, 0)}


@evaluator
def dma_copy(machine: Machine, dst: Operand, src: Operand, oob_mode: str) -> None:
    skip = oob_mode == "skip"
    tile, arrived = machine.fetch(src, skip)
    machine.write(dst, converted(tile, dst.dtype, machine.notes), arrived, skip=skip)


@evaluator
def dma_transpose(
    machine: Machine, dst: Operand, src: Operand, axes: tuple[int, ...] | None, oob_mode: str
) -> None:
    order = _TRANSPOSES.get(len(src.shape))
    if order is None or axes not in (None, order):
        raise Unspecified(f"no transpose of shape {list(src.shape)} by axes {axes} is documented")

    def transposed(array: Array) -> Array:
        return np.broadcast_to(array, (src.rows, src.lanes)).reshape(src.shape).transpose(order)

    skip = oob_mode == "skip"
    tile, arrived = machine.fetch(src, skip)
    tile = converted(tile, dst.dtype, machine.notes).moved(transposed)
    machine.write(dst, tile, None if arrived is None else transposed(arrived), skip=skip)


@evaluator
def dma_compute(
    machine: Machine,
    dst: Operand,
    srcs: list[Operand],
    reduce_op: str,
    scales: tuple[float, ...] | None,
    oob_mode: str,
) -> None:
    if reduce_op != "add" or any(scale != 1 for scale in scales or ()) or not srcs:
        raise Unspecified("only a sum with scales of 1 is documented")
    skip, shape = oob_mode == "skip", (dst.rows, dst.lanes)
    total: Floats | None = None
    missing: Mask = None
    uncertain: Mask = None
    for src in srcs:
        tile, arrived = machine.fetch(src, skip)
        if arrived is not None:
            absent = np.broadcast_to(~arrived, tile.values.shape).reshape(shape)
            missing = union(missing, absent)
            if (undefined := tile.undefined) is not None:
                uncertain = union(uncertain, absent & undefined.reshape(shape))
        term = to_float32(tile.spoiled(_duplicates(machine, src, skip)).reshaped(shape))
        total = term if total is None else compute("add", machine.notes, total, term)
    assert total is not None
    result = from_float32(total, dst.dtype, machine.notes)
    if missing is None:
        machine.write(dst, result, skip=skip)
        return
    # A skipped row is left alone, whatever the other sources hold for it.
    flags = None if result.flags is None else result.flags * ~missing
    machine.write(dst, Tile(result.values, flags).spoiled(uncertain), ~missing, skip=skip)


def _duplicates(machine: Machine, operand: Operand, skip: bool) -> Mask:
    """The rows whose index another row has too."""
    if operand.indexing is None:
        return None
    indices = machine.indices(operand.indexing, skip)
    _, group, counts = np.unique(indices.values, return_inverse=True, return_counts=True)
    repeated = indices.inside & (counts[group] > 1)
    return machine.notes.doubt(repeated[:, None], "the indices are not unique")
