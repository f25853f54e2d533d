"""The call of `irregular.gather` for a run of copies, and the instructions around it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.irregular.gather import GatherSettings
from gpsimd_compiler.dialects.locations import fused, located
from gpsimd_compiler.dialects.nki.views import dense_pattern
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.editing.call_sites import tile_copy
from gpsimd_compiler.passes.editing.guards import keep_inputs_alive
from gpsimd_compiler.passes.gathers.runs import RowCopy, Rows
from gpsimd_compiler.passes.gathers.trial import Trial
from gpsimd_compiler.target import TRN3, Target

_STAGED_ROW_BYTES = 2048
"""A DMA is near its full rate with so much for each partition."""


def _staged_shape(rows: Rows) -> tuple[int, int]:
    """Exactly the table's elements, so that one DMA moves them."""
    heights = [n for n in range(1, TRN3.partitions + 1) if rows.elements % n == 0]
    short = (n for n in heights if rows.elements // n * rows.dtype.size <= _STAGED_ROW_BYTES)
    height = next(short, heights[-1])
    return height, rows.elements // height


def fits_stack(target: Target, run: Sequence[RowCopy]) -> bool:
    """A core has the table, every scatter, and its share of the gathers."""
    rows, scatters = run[0].rows, sum(copy.is_scatter for copy in run)
    columns = scatters + -(-(len(run) - scatters) // TRN3.cores)
    column_bytes = TRN3.partitions * (4 + rows.width * rows.dtype.size)
    room = min(target.limits.stack_bytes, TRN3.limits.stack_bytes) - target.frame_bytes
    return rows.elements * rows.dtype.size + columns * column_bytes <= room


def idiom_for(run: Sequence[RowCopy]) -> irregular.GatherOp:
    """The run has a gather. The op is in no module, and still needs a name of its own."""
    rows, multiple = run[0].rows, irregular.GatherOp.ROW_MULTIPLE
    gathers = [copy.tile.rows for copy in run if not copy.is_scatter]
    heights = tuple(copy.tile.rows for copy in run if copy.is_scatter)
    counts = accumulate(int(not copy.is_scatter) for copy in run)
    order = tuple(count for count, copy in zip(counts, run, strict=True) if copy.is_scatter)

    def tiles(height: int, count: int) -> list[nki.TensorType]:
        return [
            nki.TensorType.of(DType.int32, (height, count)),
            nki.TensorType.of(rows.dtype, (height, count * rows.width)),
        ]

    table = nki.TensorType.of(rows.dtype, _staged_shape(rows))
    indices, found = tiles(-(-max(gathers) // multiple) * multiple, len(gathers))
    ins, outs = [table, indices], [found]
    if heights:
        ins, outs = [*ins, *tiles(max(heights), len(heights))], [*outs, table]
    settings = GatherSettings(rows.extent, rows.stride, rows.width, order, heights)
    location = fused(copy.op.location for copy in run)
    return located(irregular.GatherOp.of("gather", ins, outs, settings), location)


def put_call(
    trial: Trial, run: Sequence[RowCopy], idiom: irregular.GatherOp, name: str
) -> gpsimd.CallOp:
    """Operands are copied in, and results out, where their DMAs stood."""
    rows, first, last = run[0].rows, run[0].op, run[-1].op
    gathers, scatters = ([copy for copy in run if copy.is_scatter == s] for s in (False, True))
    names = zip(("table", "indices", "places", "values"), idiom.ins, strict=False)
    ins = [trial.tile(first, hint, type, collects=True) for hint, type in names]
    in_hbm = nki.View(rows.tensor, rows.dtype, rows.offset, dense_pattern(ins[0].shape))
    trial.put(first, nki.instruction("dma_copy", dst=ins[0], src=in_hbm))
    for tile, copies in zip(ins[1:], (gathers, scatters, scatters), strict=False):
        if any(copy.tile.rows < tile.rows for copy in copies):
            trial.put(first, nki.instruction("memset", dst=tile, value=0))

    def columns(tile: nki.View, number: int, own: nki.View) -> nki.View:
        place = tile.columns(number * own.lanes, own.lanes)
        return place.first_rows(own.rows).reinterpreted(own.dtype)

    for number, copy in enumerate(gathers):
        trial.put(copy.op, tile_copy(columns(ins[1], number, copy.index), copy.index))
    for number, copy in enumerate(scatters):
        for tile, own in zip(ins[2:], (copy.index, copy.tile), strict=True):
            trial.put(copy.op, tile_copy(columns(tile, number, own), own))

    names = zip(("rows", "updated"), idiom.outs, strict=False)
    outs = [trial.tile(gathers[0].op, hint, type) for hint, type in names]
    trial.put(gathers[0].op, call := gpsimd.CallOp.to(name, ins, outs), *keep_inputs_alive(call))
    for number, copy in enumerate(gathers):
        trial.put(copy.op, tile_copy(copy.tile, columns(outs[0], number, copy.tile)))
    for updated in outs[1:]:
        trial.put(last, nki.instruction("dma_copy", dst=in_hbm, src=updated))
    return located(call, idiom.location)
