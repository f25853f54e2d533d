from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.editing.call_sites import tile_copy
from gpsimd_compiler.passes.editing.joined_copies import with_joined_copies
from gpsimd_compiler.passes.editing.remarks import mark_merged
from gpsimd_compiler.passes.gathers.runs import (
    before_loops,
    is_narrow_tile,
    largest_groups,
    why_fixed,
)
from gpsimd_compiler.passes.gathers.trial import MOST_TRIALS, Trial, rewritten_kernels
from gpsimd_compiler.passes.select_regions import Offload


def _kind(op: Operation) -> Hashable:
    """Equal for narrow loads of integers that differ only in their offsets, or else None."""
    if not isinstance(op, nki.InstructionOp) or op.instruction != "dma_copy" or why_fixed(op):
        return None
    dst, src = op.view("dst"), op.view("src")
    if src.buffer.on_chip or src.index is not None or not is_narrow_tile(dst):
        return None
    is_plain = src.dtype.is_integer and src.shape == (dst.rows, dst.lanes)
    return (src.tensor, src.dtype, src.pattern) if is_plain else None


def _widen(trial: Trial, loads: list[nki.InstructionOp]) -> list[nki.InstructionOp]:
    """Has each load pass through its own columns of one tile, in the order of their sources."""
    first = loads[0].view("dst")
    offsets = sorted(loads, key=lambda load: load.view("src").offset)
    shape = (first.rows, len(loads) * first.lanes)
    wide = trial.tile(loads[0], "loaded", nki.TensorType.of(first.dtype, shape))
    pieces = list[nki.InstructionOp]()
    for number, load in enumerate(offsets):
        place = wide.columns(number * first.lanes, first.lanes)
        pieces.append(type(load).of(load.given_arguments | {"dst": place}))
        trial.put(load, pieces[-1], tile_copy(load.view("dst"), place))
    return pieces


def _join(trial: Trial, loads: list[nki.InstructionOp]) -> None:
    pieces = _widen(trial, loads)
    if (listed := with_joined_copies(unjoined := trial.listed(), pieces)) is None:
        trial.release()
        return
    lanes = pieces[0].view("dst").lanes
    for joined in set(listed).difference(unjoined):
        dst = cast(nki.InstructionOp, joined).view("dst")
        mark_merged(joined, pieces[dst.offset // lanes :][: dst.lanes // lanes])
    trial.finish(listed)


@dataclass(frozen=True)
class JoinLoads(ModulePass):
    """Makes one DMA of the narrow loads with which each tile of a loop reads its part of a tensor.

    The pieces arrive side by side in a new tile, and the Vector Engine copies each to where its
    load put it. With `offload=auto` they are joined only if that is faster in the model.

    Preconditions: the kernel has a generated call. The pieces are evenly spaced, and nothing writes
    one between the joined load and its own.

    Limits: integers, in rows of at most 64 bytes, before the first run-time loop, from the four
    tensors that have most such loads. DMAs that convert, or are named or pinned, stay.
    """

    name = "join-loads"

    offload: Offload = "auto"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in rewritten_kernels(op, self.offload):
            copies = (o for o in before_loops(kernel.body.ops) if isinstance(o, nki.InstructionOp))
            kinds = ((kind, copy) for copy in copies if (kind := _kind(copy)) is not None)
            for _, loads in largest_groups(kinds)[:MOST_TRIALS]:
                _join(Trial(kernel, set(loads), self.offload), loads)
