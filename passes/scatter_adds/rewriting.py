"""The instructions around a call of `irregular.scatter_add`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.irregular.scatter_add import ScatterLayout
from gpsimd_compiler.dialects.nki.views import merged_pattern
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.call_sites import tile_copy
from gpsimd_compiler.passes.proposal import Proposal
from gpsimd_compiler.passes.scatter_adds.matching import Table, TileUpdate
from gpsimd_compiler.passes.scatter_adds.staging import Staging

CHUNK_ELEMENTS = 2048
"""Of the table in each partition at a time."""

_ROUNDER = 1.5 * 2**23
"""Added to a small number, it leaves the nearest integer in the lowest bits."""
_ROUNDED_BITS = 22
_MOST_FRACTION_BITS = 64


class FixedPoint(NamedTuple):
    """The updates that are summed as integers. Any others cost time, and nothing else."""

    bits: int
    """With the sign."""
    point: int | None
    """How many are after the point. None if the updates are not expected to fit."""
    is_packed: bool

    @staticmethod
    def suiting(layout: ScatterLayout, count: int, sample: NDArray[Any] | None) -> FixedPoint:
        # Twice any sum must fit a word.
        bits = min(_ROUNDED_BITS, 31 - count.bit_length())
        fewer = min(bits, layout.packed_bits - 1)
        if sample is None:
            return FixedPoint(bits, None, False)
        if layout.width == 1 and (point := _point(sample, fewer)) is not None:
            return FixedPoint(fewer, point, True)
        return FixedPoint(bits, _point(sample, bits), False)


def _point(updates: NDArray[Any], bits: int) -> int | None:
    """Where to put the point so that these fit, with the spare bits shared between both ends."""
    values = np.unique(updates.astype(np.float64))
    if not (abs(values) < 2 ** (bits - 1)).all():
        return None
    for least in range(_MOST_FRACTION_BITS):
        if (np.rint(values) == values).all():
            spare = bits - 1 - int(abs(values).max()).bit_length()
            return least + spare // 4 if spare >= 0 else None
        values = values * 2
    return None


def stage(
    proposal: Proposal,
    ops: Sequence[Operation],
    staging: Staging,
    layout: ScatterLayout,
    last: int,
) -> tuple[nki.View, nki.View]:
    """Fills the targets and updates, and leaves the proposal in front of the step `last`."""
    proposal.before(ops[min((source.step for source in staging.sources), default=last)])
    targets, updates = (tile(proposal, name, layout.ins[name]) for name in ("targets", "updates"))
    if staging.count < targets.size:
        proposal.instruction("memset", dst=targets, value=-1)
        proposal.instruction("memset", dst=updates, value=0.0)
    for whole, copies in ((targets, staging.targets), (updates, staging.updates)):
        for column, src, source in copies:
            dst = whole.first_rows(src.rows).columns(
                column * whole.lanes // layout.columns, src.lanes
            )
            dst = dst.reinterpreted(src.dtype) if src.dtype is DType.uint32 else dst
            proposal.before(ops[last if source is None else source.step])
            if source is None:
                proposal.instruction("dma_copy", dst=dst, src=_merged(src))
            else:
                proposal.add(tile_copy(dst, src))
    proposal.before(ops[last])
    return targets, updates


def tile(proposal: Proposal, name: str, type: nki.TensorType) -> nki.View:
    return proposal.tile(name, type.dtype, *type.shape)


def _merged(view: nki.View) -> nki.View:
    return replace(view, pattern=(view.pattern[0], *merged_pattern(view.pattern[1:])))


def _scalar(proposal: Proposal, dst: nki.View, data: nki.View, op: str, operand: float) -> None:
    proposal.instruction(
        "tensor_scalar", dst=dst, data=data, op0=op, operand0=operand, engine="vector"
    )


def to_fixed_point(
    proposal: Proposal, updates: nki.View, bits: int, point: int
) -> tuple[nki.View, nki.View]:
    """Twice each update in units of 2**-point, and by partition whether that lost nothing.

    Only the comparison at the end is relied on. No float that could be NaN becomes an integer.
    """
    work = proposal.tile("rounded", DType.float32, *updates.shape)
    steps = proposal.tile("steps", DType.int32, *updates.shape)
    exact = proposal.tile("exact", DType.float32, updates.rows, 1)
    _scalar(proposal, work, updates, "add", _ROUNDER * 2.0**-point)
    _scalar(proposal, steps, work.reinterpreted(DType.int32), "left_shift", 32 - bits)
    _scalar(proposal, steps, steps, "multiply", 2.0 ** (bits - 31))
    _scalar(proposal, work, steps, "multiply", 2.0 ** (-point - 1))
    proposal.instruction("tensor_tensor", dst=work, data1=work, data2=updates, op="equal")
    proposal.instruction("tensor_reduce", dst=exact, op="minimum", data=work, axis=1)
    return steps, exact


def pack(proposal: Proposal, layout: ScatterLayout, targets: nki.View, steps: nki.View) -> None:
    """Puts each target above its step, with `padded_rows` for any that is out of bounds."""
    keys = proposal.tile("keys", DType.int32, *targets.shape)
    unsigned, field = targets.reinterpreted(DType.uint32), layout.packed_bits
    _scalar(proposal, keys, unsigned, "minimum", layout.rows)
    if layout.rows < layout.padded_rows:
        outside = proposal.tile("outside", DType.float32, *targets.shape)
        _scalar(proposal, outside, keys, "equal", layout.rows)
        _scalar(proposal, outside, outside, "multiply", layout.padded_rows)
        proposal.instruction("tensor_tensor", dst=keys, data1=keys, data2=outside, op="maximum")
    _scalar(proposal, keys, keys, "left_shift", field)
    _scalar(proposal, steps, steps, "bitwise_and", (1 << field) - 1)
    proposal.instruction("tensor_tensor", dst=steps, data1=steps, data2=keys, op="bitwise_or")


def read_once(proposal: Proposal, tiles: Sequence[nki.View], into: nki.View) -> None:
    """A call's outputs must be read. These are, by copies that never happen."""
    never = proposal.tile("never", DType.uint8, 1, 1)
    proposal.instruction("memset", dst=never, value=0)
    for each in tiles:
        dst, src = (v.reinterpreted(DType.uint8).first_rows(1).columns(0, 1) for v in (into, each))
        proposal.instruction("tensor_copy_predicated", dst=dst, src=src, predicate=never)


def add_to_table(
    proposal: Proposal, like: TileUpdate, sums: nki.View, are_floats: nki.View, point: int
) -> None:
    """Brings the table through SBUF. Elements without a sum go back with the bits they had."""
    # The totals are negated.
    table, operator = like.table, "add" if like.subtracts else "subtract"
    partition_rows = sums.lanes // table.width
    chunk_rows = max(1, CHUNK_ELEMENTS // table.width)
    for first in range(0, min(partition_rows, table.rows), chunk_rows):
        count = min(chunk_rows, partition_rows - first)
        part = sums.columns(first * table.width, count * table.width)
        rows = proposal.tile("rows", DType.float32, *part.shape)
        steps = proposal.tile("summed_steps", DType.int32, *part.shape)
        totals = proposal.tile("totals", DType.float32, *part.shape)
        pieces = list(_pieces(table, rows, partition_rows, first))
        if sum(piece.size for piece, _ in pieces) < rows.size:
            proposal.instruction("memset", dst=rows, value=0.0)
        for piece, in_hbm in pieces:
            proposal.instruction("dma_copy", dst=piece, src=in_hbm)
        _scalar(proposal, steps, part, "bitwise_and", -2)
        _scalar(proposal, totals, steps, "multiply", -(2.0 ** (-point - 1)))
        proposal.instruction(
            "tensor_copy_predicated",
            dst=totals,
            src=part.reinterpreted(DType.float32),
            predicate=replace(are_floats, pattern=(are_floats.pattern[0], (0, part.lanes))),
        )
        proposal.instruction("tensor_tensor", dst=totals, data1=rows, data2=totals, op=operator)
        named = part.reinterpreted(DType.uint32)
        proposal.instruction("tensor_copy_predicated", dst=rows, src=totals, predicate=named)
        for piece, in_hbm in pieces:
            proposal.instruction("dma_copy", dst=in_hbm, src=piece)


def _pieces(
    table: Table, chunk: nki.View, partition_rows: int, first: int
) -> Iterator[tuple[nki.View, nki.View]]:
    """The partitions that the table fills, and then the one in which it ends."""
    count = chunk.lanes // table.width
    full = (table.rows - first - count) // partition_rows + 1
    rest = table.rows - first - full * partition_rows
    for partition, partitions, rows in ((0, full, count), (full, 1, rest)):
        if partitions > 0 and rows > 0:
            piece = chunk.first_rows(partitions).columns(
                partition * chunk.lanes, rows * table.width
            )
            offset = table.offset + (partition * partition_rows + first) * table.stride
            outer = (partition_rows * table.stride, partitions)
            pattern = (outer, (table.stride, rows), (1, table.width))
            yield piece, _merged(nki.View(table.tensor, table.dtype, offset, pattern))
