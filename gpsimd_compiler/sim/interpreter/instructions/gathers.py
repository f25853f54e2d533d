"""Instructions that move elements by index within SBUF, bit for bit."""

from __future__ import annotations

import numpy as np

from gpsimd_compiler.sim.interpreter.floats import converted
from gpsimd_compiler.sim.interpreter.instructions.registry import evaluator, in_place_evaluator
from gpsimd_compiler.sim.interpreter.machine import Machine
from gpsimd_compiler.sim.interpreter.notes import Unspecified
from gpsimd_compiler.sim.interpreter.operands import Operand
from gpsimd_compiler.sim.interpreter.tiles import Array, Tile
from gpsimd_compiler.target import TRN3

_CORE_PARTITIONS = TRN3.partitions // TRN3.cores
_KEEP = 255


def _indices(machine: Machine, operand: Operand) -> Tile:
    if not operand.dtype.is_integer:
        raise machine.malformed(f"expected integer indices, found {operand.dtype}")
    return machine.read(operand)


def _take(data: Tile, positions: Array) -> Tile:
    nearest = positions.clip(0, data.values.shape[1] - 1)
    return data.moved(lambda array: np.take_along_axis(array, nearest, axis=1))


@evaluator
def nc_n_gather(machine: Machine, dst: Operand, data: Operand, indices: Operand) -> None:
    chosen = _indices(machine, indices)
    positions, undefined = chosen.values.astype(np.int64), chosen.undefined
    failed = (positions < 0) | (positions >= data.lanes)
    if undefined is not None:
        failed &= ~undefined
    if failed.any():
        raise machine.out_of_bounds(int(positions[failed][0]), data.lanes)
    gathered = _take(machine.read(data), positions).spoiled(undefined)
    machine.write(dst, converted(gathered, dst.dtype, machine.notes))


@evaluator
def local_gather(
    machine: Machine,
    dst: Operand,
    src_buffer: Operand,
    index: Operand,
    num_elem_per_idx: int,
    num_valid_indices: int | None,
) -> None:
    listed, run = _CORE_PARTITIONS * index.lanes, int(num_elem_per_idx)
    count = listed if num_valid_indices is None else int(num_valid_indices)
    if not dst.rows == src_buffer.rows == index.rows or dst.rows % _CORE_PARTITIONS:
        raise machine.malformed(
            f"expected the same multiple of {_CORE_PARTITIONS} partitions in each tile, "
            f"found {dst.rows}, {src_buffer.rows} and {index.rows}"
        )
    if not 1 <= count <= min(listed, dst.lanes):
        raise machine.malformed(f"expected 1 to {min(listed, dst.lanes)} indices, found {count}")
    if run != 1 and run * count != dst.lanes:
        raise Unspecified("num_elem_per_idx is ignored unless the result fills the destination")

    def for_each_partition(array: Array) -> Array:
        """The partitions of a core share one list, which runs down them first."""
        lists = array.reshape(-1, _CORE_PARTITIONS, index.lanes).transpose(0, 2, 1)
        shared = lists.reshape(-1, listed)[:, :count]
        return shared.repeat(_CORE_PARTITIONS, axis=0).repeat(run, axis=1)

    chosen = _indices(machine, index).moved(for_each_partition)
    positions = chosen.values.astype(np.int64) + np.tile(np.arange(run), count)
    outside = (positions < 0) | (positions >= src_buffer.lanes)
    doubt = machine.notes.doubt(outside, "an index is out of range")
    gathered = _take(machine.read(src_buffer), positions).spoiled(chosen.undefined, doubt)
    filled = np.arange(dst.lanes) < run * count
    padded = converted(gathered, dst.dtype, machine.notes).moved(
        lambda array: np.pad(array, [(0, 0), (0, dst.lanes - run * count)])
    )
    machine.write(dst, padded, filled)


@in_place_evaluator
def nc_stream_shuffle(
    machine: Machine, dst: Operand, src: Operand, shuffle_mask: tuple[int, ...]
) -> None:
    quadrant, within = np.divmod(np.arange(dst.rows), TRN3.quadrant)
    choice = np.array(shuffle_mask, np.int64)[within]
    origins = quadrant * TRN3.quadrant + choice
    written = (choice != _KEEP)[:, None]
    outside = ((choice < 0) | (choice >= TRN3.quadrant) | (origins >= src.rows))[:, None] & written
    tile = converted(machine.read(src), dst.dtype, machine.notes)
    tile = tile.moved(lambda array: array[origins.clip(0, src.rows - 1)])
    flags = None if tile.flags is None else tile.flags * written
    doubt = machine.notes.doubt(outside, "the mask names a partition outside the source")
    machine.write(dst, Tile(tile.values, flags).spoiled(doubt), written)
