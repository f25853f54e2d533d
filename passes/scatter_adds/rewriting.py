"""The instructions around a call of `irregular.scatter_add`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from xdsl.ir import Operation

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.irregular.scatter_add import ScatterLayout
from gpsimd_compiler.dialects.nki.views import merged_pattern
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.editing.call_sites import tile_copy
from gpsimd_compiler.passes.editing.proposal import Proposal
from gpsimd_compiler.passes.scatter_adds.matching import Table, TileUpdate
from gpsimd_compiler.passes.scatter_adds.staging import Staging

_CHUNK_ELEMENTS = 2048
"""Of the table in each partition at a time."""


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


def add_to_table(
    proposal: Proposal, like: TileUpdate, sums: nki.View, are_floats: nki.View, point: int
) -> None:
    """Brings the table through SBUF. Elements without a sum go back with the bits they had."""
    # The totals are negated.
    table, operator = like.table, "add" if like.subtracts else "subtract"
    partition_rows = sums.lanes // table.width
    chunk_rows = max(1, _CHUNK_ELEMENTS // table.width)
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
        proposal.scalar(steps, part, "bitwise_and", -2)
        proposal.scalar(totals, steps, "multiply", -(2.0 ** (-point - 1)))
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
