"""Instructions that search along each partition. One undefined element spoils its whole row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter.floats import (
    Floats,
    converted,
    from_float32,
    rounded,
    to_float32,
)
from gpsimd_compiler.sim.interpreter.instructions.registry import evaluator
from gpsimd_compiler.sim.interpreter.machine import Machine
from gpsimd_compiler.sim.interpreter.notes import Unspecified
from gpsimd_compiler.sim.interpreter.operands import Operand
from gpsimd_compiler.sim.interpreter.reductions import has_both_zeros
from gpsimd_compiler.sim.interpreter.tiles import (
    Array,
    Mask,
    Tile,
    bits,
    marked,
    select,
    union,
    whole_rows,
)
from gpsimd_compiler.target import TRN3

_SLOTS = 8
_NOT_FOUND = -1
_MAY_BE_EXACT = "values may be matched exactly rather than as float32"


@evaluator
def max8(machine: Machine, dst: Operand, src: Operand) -> None:
    x = machine.floats(src)
    largest = np.sort(np.partition(x.values, -_SLOTS, axis=1)[:, -_SLOTS:], axis=1)[:, ::-1]
    either_zero = None
    if (zero := largest == 0).any():
        either_zero = marked(zero & has_both_zeros(x.values))
    if either_zero is not None:
        # +0.0 first, where NumPy's order would depend on the host.
        positive = (bits(x.values) == 0).sum(axis=1, keepdims=True)
        signed = np.where(zero.cumsum(axis=1) <= positive, np.float32(0), np.float32(-0.0))
        largest = np.where(zero, signed, largest)
    unordered = machine.notes.doubt(np.isnan(largest[:, :1]), "the order of a NaN")
    undefined = union(whole_rows(x.undefined), unordered)
    machine.write_floats(dst, Floats(largest, undefined, either_zero))


class _Matches(NamedTuple):
    positions: Array
    """For each slot, the position that it claimed."""
    claimed: Array
    """For each position, whether a slot claimed it."""


def _match(data: Array, wanted: Array, slots: range) -> _Matches:
    """Each slot in turn claims the first equal element that is still free."""
    rows = np.arange(len(data))
    positions = np.empty(wanted.shape, np.int64)
    free = np.ones(data.shape, np.bool_)
    for slot in slots:
        candidates = (data == wanted[:, slot, None]) & free
        first = candidates.argmax(axis=1)
        found = candidates[rows, first]
        positions[:, slot] = np.where(found, first, _NOT_FOUND)
        free[rows, first] &= ~found
    return _Matches(positions, ~free)


def _both_readings(data: Tile, wanted: Tile, slots: range) -> tuple[_Matches, _Matches]:
    """The matches if elements are compared as float32, and if they must be identical."""
    arrays = (data.values, wanted.values)
    floats = [array.astype(np.float32, copy=False) for array in arrays]
    likely = _match(floats[0], floats[1], slots)
    if not any(_special(array, cast) for array, cast in zip(arrays, floats, strict=True)):
        return likely, likely
    identities = [bits(array.astype(np.float64)) for array in arrays]
    return likely, _match(identities[0], identities[1], slots)


def _special(values: Array, floats: Array) -> bool:
    """Whether any is rounded by float32, is a NaN or is -0.0."""
    return bool((floats != values).any() or (bits(floats) == 0x80000000).any())


def _positions(matches: _Matches, dtype: DType) -> Tile:
    return Tile(matches.positions.astype(dtype.numpy))


@evaluator
def nc_find_index8(machine: Machine, dst: Operand, data: Operand, vals: Operand) -> None:
    searched, wanted = machine.read(data), machine.read(vals)
    likely, exact = _both_readings(searched, wanted, range(_SLOTS))
    doubt = machine.notes.doubt(likely.positions != exact.positions, _MAY_BE_EXACT)
    undefined = union(whole_rows(searched.undefined), whole_rows(wanted.undefined))
    machine.write(dst, _positions(likely, dst.dtype).spoiled(undefined, doubt))


@evaluator
def nc_match_replace8(
    machine: Machine,
    dst: Operand,
    data: Operand,
    vals: Operand,
    imm: float,
    dst_idx: Operand | None,
) -> None:
    searched, wanted, notes = machine.read(data), machine.read(vals), machine.notes
    likely, exact = _both_readings(searched, wanted, range(_SLOTS - 1, -1, -1))
    undefined = union(whole_rows(searched.undefined), whole_rows(wanted.undefined))

    kept = converted(searched, dst.dtype, notes)
    if dst.dtype is data.dtype and dst.dtype.is_integer:
        changed = rounded(to_float32(searched).values, dst.dtype) != searched.values
        kept = kept.spoiled(notes.doubt(changed, "other elements may be rounded to float32"))
    replaced = select(likely.claimed, from_float32(machine.floats(imm), dst.dtype, notes), kept)
    doubt = notes.doubt(likely.claimed != exact.claimed, _MAY_BE_EXACT)
    machine.write(dst, replaced.spoiled(undefined, doubt))

    if dst_idx is not None:
        doubt = notes.doubt(likely.positions != exact.positions, _MAY_BE_EXACT)
        unmatched = notes.doubt(likely.positions == _NOT_FOUND, "a value has no match")
        machine.write(
            dst_idx, _positions(likely, dst_idx.dtype).spoiled(undefined, doubt, unmatched)
        )


@evaluator
def nonzero_with_count(
    machine: Machine, dst: Operand, src: Operand, index_offset: int, padding_val: int
) -> None:
    tile = machine.read(src)
    x = to_float32(tile).values
    nonzero = x != 0
    counts = nonzero.sum(axis=1, keepdims=True)
    positions = np.argsort(~nonzero, axis=1, kind="stable") + int(index_offset)
    listed = np.where(np.arange(src.lanes) < counts, positions, int(padding_val))
    exact = np.hstack([listed, counts])
    result = Tile(exact.astype(np.int32))

    # Each core works on the first of its partitions only.
    active = np.arange(src.rows)[:, None] % (TRN3.partitions // TRN3.cores) == 0
    unclear = active & (np.isnan(x) | (~nonzero & np.signbit(x)))
    undefined: Mask = union(
        whole_rows(tile.undefined),
        whole_rows(machine.notes.doubt(unclear, "whether -0.0 and NaN count as zero")),
        machine.notes.doubt(result.values != exact, "the int32 value overflows"),
    )
    result = result.spoiled(None if undefined is None else undefined & active)
    machine.write(dst, converted(result, dst.dtype, machine.notes), active)


@evaluator
def topk(machine: Machine, val_dst: Operand, idx_dst: Operand, src: Operand, n: int) -> None:
    group, kept, notes = TRN3.partitions // TRN3.cores, val_dst.lanes, machine.notes
    if src.dtype is not DType.bfloat16 or src.rows % group:
        raise Unspecified(f"only bfloat16 in a multiple of {group} partitions is documented")

    def listed(array: Array) -> Array:
        """The partitions of a core share one list, which runs down them first."""
        lists = array.reshape(-1, group, src.lanes).transpose(0, 2, 1)
        return lists.reshape(-1, group * src.lanes)[:, : int(n)]

    def for_each_partition(array: Array) -> Array:
        return array[:, -kept:].repeat(group, axis=0)

    x = machine.floats(src).moved(listed)
    order = np.argsort(x.values, axis=1, kind="stable")
    ranked = np.take_along_axis(x.values, order, axis=1)
    repeats = np.pad(ranked[:, 1:] == ranked[:, :-1], [(0, 0), (1, 1)])
    unordered = notes.doubt(np.isnan(ranked[:, -1:]), "the order of a NaN")
    undefined = union(whole_rows(x.undefined), unordered)
    either_zero = marked((ranked == 0) & has_both_zeros(ranked))
    machine.write_floats(val_dst, Floats(ranked, undefined, either_zero).moved(for_each_partition))
    tied = notes.doubt(for_each_partition(repeats[:, 1:] | repeats[:, :-1]), "the order of a tie")
    positions = Tile(order.astype(idx_dst.dtype.numpy)).spoiled(undefined)
    machine.write(idx_dst, positions.moved(for_each_partition).spoiled(tied))


@evaluator
def sequence_bounds(machine: Machine, dst: Operand, segment_ids: Operand) -> None:
    length = segment_ids.lanes
    if (segment_ids.rows, dst.rows, dst.lanes) != (1, 1, 2 * length):
        raise machine.malformed(
            f"expected shapes [1, {length}] and [1, 2, {length}], "
            f"found {list(segment_ids.shape)} and {list(dst.shape)}"
        )
    tile = machine.read(segment_ids)
    ids = tile.values[0].astype(np.float64)
    begins = np.append(True, ids[1:] != ids[:-1])
    fences, run = np.append(np.flatnonzero(begins), length), begins.cumsum() - 1
    starts, ends = np.where(ids == 0, length, fences[run]), np.where(ids == 0, -1, fences[run + 1])
    bounds = Tile(np.hstack([starts, ends]).astype(np.int32)[None])
    invalid = ~((ids >= 0) & (ids == np.floor(ids))).all()
    doubt = machine.notes.doubt(invalid, "an id is not a whole number from 0 up")
    bounds = bounds.spoiled(whole_rows(tile.undefined), doubt)
    machine.write(dst, converted(bounds, dst.dtype, machine.notes))
