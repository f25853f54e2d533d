"""The instructions around the call of a histogram."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from xdsl.ir import Operation

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.irregular.histogram import KEYS_IN_A_WORD, HistogramSettings
from gpsimd_compiler.dialects.nki.views import merged_pattern
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.footprints import first_partition
from gpsimd_compiler.passes.editing.call_sites import tile_copy
from gpsimd_compiler.passes.editing.proposal import Proposal
from gpsimd_compiler.passes.histograms.layout import Run
from gpsimd_compiler.passes.histograms.matching import Histogram, Use
from gpsimd_compiler.passes.histograms.packing import Packing, packing

_STEM = "histogram"


def propose(kernel: nki.KernelOp, ops: Sequence[Operation], found: Histogram, shares: int) -> None:
    stores = [use for use in found.uses if use.is_store]
    steps = {*found.members, *(use.step for use in stores)}
    # Keys are read where the kernel read them, so no other pass may take that reader away.
    contested = {
        piece.step
        for piece in found.keys.pieces
        if any(not name.startswith(_STEM) for name in irregular.replaced_by(ops[piece.step]))
    }
    proposal = Proposal(kernel, _STEM, [ops[step] for step in sorted(steps | contested)])
    results = _call(proposal, ops, found, shares)
    for step in sorted(contested - steps):
        proposal.before(ops[step])
        proposal.add(type(op := cast(nki.InstructionOp, ops[step])).of(op.arguments))
    called = max(piece.step for piece in found.keys.pieces)
    _store(proposal, ops, found, stores, results)
    for use in found.uses:
        if not use.is_store:
            proposal.before(cast(Operation, ops[max(called, *use.read.writers)].next_op))
            _fill(proposal, use.read.view, results, list(found.bins.runs(use.tallies)))


def _stage(
    proposal: Proposal, ops: Sequence[Operation], found: Histogram, packed: Packing | None
) -> nki.View:
    layout = found.keys
    proposal.before(ops[layout.pieces[0].step])
    if packed is None:
        keys = proposal.tile("keys", layout.dtype, layout.rows, layout.columns)
    else:
        keys = proposal.tile("keys", DType.uint32, layout.rows, layout.columns // KEYS_IN_A_WORD)
    if found.padding is not None:
        proposal.instruction("memset", dst=keys, value=found.padding)
    for step, view, column in layout.pieces:
        proposal.before(ops[step])
        if packed is None:
            proposal.add(tile_copy(keys.columns(column, view.lanes).first_rows(view.rows), view))
            continue
        proposal.instruction(
            "tensor_scalar",
            dst=keys.reinterpreted(DType.uint8).columns(column, view.lanes),
            data=view,
            op0="multiply",
            operand0=packed.scale,
            op1="add",
            operand1=packed.bias,
            engine="vector",
        )
    return keys


def _call(proposal: Proposal, ops: Sequence[Operation], found: Histogram, shares: int) -> nki.View:
    bins, packed = found.bins, packing(found)
    keys, edges = _stage(proposal, ops, found, packed), (packed or bins).edges
    settings = HistogramSettings(
        edges, bins.slots, found.group, bins.has_sums, shares, packed is not None
    )
    counts = proposal.tile("counts", DType.int32, 1, shares * settings.width)
    what = f"a histogram of {bins.count} bins" + " with its prefix sum" * bins.has_sums
    proposal.call(irregular.HistogramOp, settings, [keys], [counts], found=what)
    if shares == 1:
        return counts
    totals = proposal.tile("totals", DType.float32, 1, settings.width)
    by_share = (counts.pattern[0], (1, settings.width), (settings.width, shares))
    data = replace(counts, pattern=by_share)
    proposal.instruction("tensor_reduce", dst=totals, op="add", data=data, axis=(2,))
    return totals


def _finish(proposal: Proposal, dst: nki.View, results: nki.View, runs: Sequence[Run]) -> None:
    for run in runs:
        counts = results.columns(run.result, run.length)
        proposal.scalar(dst.columns(run.lane, run.length), counts, "multiply", run.scale)


def _fill(proposal: Proposal, dst: nki.View, results: nki.View, runs: Sequence[Run]) -> None:
    """Any row or column of one of the kernel's tiles."""
    if dst.rows == 1 and dst.is_dense and first_partition(dst) == 0:
        _finish(proposal, dst, results, runs)
        return
    _finish(proposal, finished := proposal.tile("finished", dst.dtype, 1, dst.size), results, runs)
    if dst.rows == 1:
        proposal.add(tile_copy(dst, finished))
    elif dst.buffer is nki.Buffer.sbuf:
        proposal.instruction("dma_copy", dst=dst, src=finished)
    else:
        column = proposal.tile("column", dst.dtype, dst.rows, 1)
        proposal.instruction("dma_copy", dst=column, src=finished)
        proposal.add(tile_copy(dst, column))


def _joined(runs: Sequence[Run]) -> list[Run]:
    joined = [runs[0]]
    for run in runs[1:]:
        last = joined[-1]
        if (run.result, run.scale) == (last.result + last.length, last.scale):
            joined[-1] = last._replace(length=last.length + run.length)
        else:
            joined.append(run)
    return joined


def _joined_stores(
    ops: Sequence[Operation], steps: Sequence[int]
) -> list[tuple[nki.InstructionOp, nki.View]]:
    """A store takes over the one before if it goes on from there, and nothing came between."""
    joined: list[tuple[nki.InstructionOp, nki.View]] = []
    for previous, step in zip([0, *steps], steps, strict=False):
        store = cast(nki.InstructionOp, ops[step])
        dst = store.view("dst")
        ((stride, count),) = merged_pattern(dst.pattern)
        if joined and stride == 1:
            earlier, held = joined[-1]
            following = replace(held, offset=held.offset + held.size, pattern=dst.pattern)
            between = (inner for op in ops[previous + 1 : step] for inner in op.walk())
            if (
                (following, held.pattern[1][0]) == (dst, 1)
                and _settings(earlier) == _settings(store)
                and not any(dst.tensor in op.operands for op in between)
            ):
                dst, count = joined.pop()[1], held.size + count
        joined.append((store, replace(dst, pattern=((count, 1), (stride, count)))))
    return joined


def _settings(store: nki.InstructionOp) -> dict[str, nki.Argument]:
    return store.given_arguments | {"dst": None, "src": None}


def _store(
    proposal: Proposal,
    ops: Sequence[Operation],
    found: Histogram,
    stores: Sequence[Use],
    results: nki.View,
) -> None:
    """What is stored lies side by side, so that few instructions finish it and DMAs join."""
    for dtype in dict.fromkeys(use.read.view.dtype for use in stores):
        own = [use for use in stores if use.read.view.dtype == dtype]
        runs, starts = list[Run](), [0]
        for use in own:
            runs += [r._replace(lane=starts[-1] + r.lane) for r in found.bins.runs(use.tallies)]
            starts.append(starts[-1] + len(use.tallies))
        proposal.before(ops[own[0].step])
        finished = proposal.tile("finished", dtype, 1, starts[-1])
        _finish(proposal, finished, results, _joined(runs))
        start = 0
        for store, dst in _joined_stores(ops, [use.step for use in own]):
            src, start = finished.columns(start, dst.size), start + dst.size
            proposal.before(store)
            proposal.instruction("dma_copy", **(store.given_arguments | {"dst": dst, "src": src}))
