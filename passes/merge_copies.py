from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.dialects.nki.schedule import is_pinned
from gpsimd_compiler.passes.analysis.outline import adopt
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.passes.editing.joined_copies import with_joined_copies

_MOST_BATCHES = 6
"""Each costs runs of the model, so this keeps the pass linear in the kernel's length."""

_Route = tuple[SSAValue, SSAValue]


def _routes(kernel: nki.KernelOp, tiles: set[SSAValue]) -> dict[_Route, list[nki.InstructionOp]]:
    """The DMAs between one of the tiles and HBM, by destination and source."""
    routes: dict[_Route, list[nki.InstructionOp]] = defaultdict(list)
    for op in kernel.body.ops:
        if isinstance(op, nki.InstructionOp) and op.instruction == "dma_copy":
            if is_pinned(op) or op.arguments["name"] is not None:
                continue
            dst, src = op.view("dst"), op.view("src")
            if dst.buffer.on_chip != src.buffer.on_chip and tiles & {dst.tensor, src.tensor}:
                routes[dst.tensor, src.tensor].append(op)
    return routes


def _merge_copies(kernel: nki.KernelOp, tiles: set[SSAValue]) -> None:
    timing, block, ns = target_of(kernel).timing, kernel.body.block, None
    shared = [route for route, copies in _routes(kernel, tiles).items() if len(copies) > 1]
    for batch in (shared[start::_MOST_BATCHES] for start in range(min(len(shared), _MOST_BATCHES))):
        # Each round adds a dimension: first the columns of a tile, say, and then the tiles.
        while True:
            routes, ops = _routes(kernel, tiles), list(block.ops)
            trial = with_joined_copies(ops, [copy for route in batch for copy in routes[route]])
            if trial is None:
                break
            ns = timeline(ops, timing).ns if ns is None else ns
            if (trial_ns := timeline(trial, timing).ns) > ns:
                for op in trial:
                    if op.parent is None:
                        op.drop_all_references()
                break
            adopt(block, trial)
            ns = trial_ns


@dataclass(frozen=True)
class MergeCopies(ModulePass):
    """Joins the DMAs that move evenly spaced pieces between a call's tile and one tensor in HBM.

    A DMA costs much the same whatever it moves, and GPSIMD issues one at a time. The joined DMA
    stands where the first or the last of its pieces did, if no dependence forbids that, and it is
    kept only if the whole kernel is no slower in the model.

    Preconditions: `coalesce-tiles` has let DMAs use the tiles of generated calls directly.

    Limits: the pieces have static addresses, the same shape, types and settings, and ascend in
    both tensors. A joined DMA has at most three dimensions. Loops' bodies are left alone, and so
    are the tiles of hand-written calls, and DMAs that are named or pinned.
    """

    name = "merge-copies"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        generated = {each.symbol for each in (*irregular.maps(op), *irregular.idioms(op))}
        for kernel in nki.kernels(op):
            calls = (call for call in kernel.body.ops if isinstance(call, gpsimd.CallOp))
            tiles = (tile for c in calls if c.callee in generated for tile in (*c.ins, *c.outs))
            if tensors := {tile.tensor for tile in tiles}:
                _merge_copies(kernel, tensors)
