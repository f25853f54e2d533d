from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.editing.call_sites import tile_copy
from gpsimd_compiler.passes.editing.remarks import mark_merged
from gpsimd_compiler.passes.gathers.runs import (
    RowCopy,
    before_loops,
    largest_groups,
    row_copy,
    runs,
    why_fixed,
)
from gpsimd_compiler.passes.gathers.trial import MOST_TRIALS, Trial, rewritten_kernels
from gpsimd_compiler.passes.select_regions import Offload
from gpsimd_compiler.target import TRN3


def _starts(run: Sequence[RowCopy]) -> list[int]:
    """The first partition of each, when they lie one below the other where an engine can start."""
    starts, free = list[int](), 0
    for gather in run:
        while not TRN3.legal_start(free, gather.tile.rows):
            free += 1
        starts.append(free)
        free += gather.tile.rows
    return starts


def _is_candidate(copy: RowCopy) -> bool:
    is_short = copy.tile.rows <= TRN3.partitions // 2
    return is_short and not copy.is_scatter and why_fixed(copy.op) is None


def _settings(copy: RowCopy) -> dict[str, nki.Argument]:
    return {key: value for key, value in copy.op.arguments.items() if key not in ("dst", "src")}


def _may_join(run: list[RowCopy], copy: RowCopy) -> bool:
    return (
        _settings(run[0]) == _settings(copy)
        and _starts([*run, copy])[-1] + copy.tile.rows <= TRN3.partitions
    )


def _part(tile: nki.View, start: int, rows: int) -> nki.View:
    return replace(tile, offset=start * tile.lanes).first_rows(rows)


def _stack(trial: Trial, run: Sequence[RowCopy]) -> None:
    first, starts = run[0], _starts(run)
    height = starts[-1] + run[-1].tile.rows
    column = nki.TensorType.of(first.index.dtype, (height, 1))
    result = nki.TensorType.of(first.rows.dtype, (height, first.rows.width))
    indices = trial.tile(first.op, "indices", column, collects=True)
    fetched = trial.tile(first.op, "fetched", result)
    if height > sum(gather.tile.rows for gather in run):
        trial.put(first.op, nki.instruction("memset", dst=indices, value=0))
    table = first.op.view("src").reinterpreted(first.rows.dtype)
    index = replace(cast(nki.DynamicIndex, table.index), source=indices)
    table = replace(table, pattern=((table.pattern[0][0], height), (1, table.lanes)), index=index)
    for gather, start in zip(run, starts, strict=True):
        op, rows = gather.op, gather.tile.rows
        own = gather.index.reinterpreted(indices.dtype)
        trial.put(op, tile_copy(_part(indices, start, rows), own))
        if gather is first:
            trial.put(op, dma := type(op).of(op.given_arguments | {"dst": fetched, "src": table}))
            mark_merged(dma, [each.op for each in run])
        trial.put(op, tile_copy(gather.tile, _part(fetched, start, rows)))


@dataclass(frozen=True)
class StackGathers(ModulePass):
    """Makes one indirect DMA of two to four short gathers from the same rows of a tensor.

    GPSIMD spends nearly as long on the descriptors of one index as on those of 128. So the indices
    are copied one below the other into a single column, which is the one layout that NKI documents,
    and the rows are copied back out. Each gather takes a half or a quadrant of the partitions,
    between which the Vector Engine can copy. Partitions in between fetch row 0. The DMA still
    checks every index. With `offload=auto` a tensor's gathers are stacked only if that is faster
    in the model.

    Preconditions: the kernel has a generated call. No index of a stack depends on a row that the
    stack fetches, and nothing writes the tensor between its gathers.

    Limits: gathers of at most 64 rows of 64 bytes, with equal settings, before the first run-time
    loop, from the four tensors that have most. DMAs that skip, convert, or are named or pinned
    stay.
    """

    name = "stack-gathers"

    offload: Offload = "auto"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in rewritten_kernels(op, self.offload):
            copies = filter(None, map(row_copy, before_loops(kernel.body.ops)))
            short = ((copy.rows, copy) for copy in copies if _is_candidate(copy))
            for _, gathers in largest_groups(short)[:MOST_TRIALS]:
                trial = Trial(kernel, {gather.op for gather in gathers}, self.offload)
                for run in runs(trial.ops, trial.edges, gathers, _may_join):
                    if len(run) > 1:
                        _stack(trial, run)
                trial.finish()
