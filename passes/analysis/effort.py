"""What is not worth pricing in a long kernel, where every trial takes seconds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import cast

from xdsl.ir import Operation
from xdsl.utils.disjoint_set import DisjointSet

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.analysis.footprints import storage_of
from gpsimd_compiler.passes.analysis.kernel_ranges import KernelRanges
from gpsimd_compiler.passes.analysis.obstacles import form_obstacle

_LONG_KERNEL = 5000
_SMALL_REGION = 16
_MOVES = ("dma_copy", "tensor_copy", "memset")

MINOR = (
    f"in a kernel of over {_LONG_KERNEL} instructions, a region is not priced if it has no "
    f"integers or under {_SMALL_REGION} instructions",
    "--offload always",
)


def instruction_count(ops: Iterable[Operation]) -> int:
    return sum(isinstance(op, nki.InstructionOp) for op in ops)


def skimmed(ops: Sequence[Operation]) -> dict[int, tuple[str, str | None]] | None:
    """Why each step stays, if a long kernel plainly has no region worth pricing.

    That saves working out its dependences and ranges.
    """
    if instruction_count(ops) <= _LONG_KERNEL:
        return None
    objections: dict[int, tuple[str, str | None]] = {}
    liftable: list[list[nki.View]] = []
    known = {op.tensor for op in ops if isinstance(op, nki.FrozenOp | nki.ConstantOp)}
    for step, op in enumerate(ops):
        if not isinstance(op, nki.InstructionOp):
            continue
        if (obstacle := form_obstacle(op)) is not None:
            if obstacle.reason is not None:
                objections[step] = (obstacle.reason, None)
            continue
        views = _views(op)
        if any(view.index is not None and view.tensor in known for view in views):
            return None
        if tiles := [view for view in views if view.buffer.on_chip]:
            liftable.append(tiles)
        if op.instruction not in _MOVES:
            objections[step] = MINOR
    return None if _could_be_promising(liftable) else objections


def _views(op: nki.InstructionOp) -> list[nki.View]:
    return [access.target for access in op.accesses() if isinstance(access.target, nki.View)]


def _could_be_promising(instructions: Sequence[Sequence[nki.View]]) -> bool:
    """A region lies within a set of instructions that are connected by the tiles they share."""
    integers = {
        storage_of(tile) for tiles in instructions for tile in tiles if tile.dtype.is_integer
    }
    if not integers:
        return False
    storages = [[storage_of(tile) for tile in tiles] for tiles in instructions]
    connected = DisjointSet[Hashable](list({each for shared in storages for each in shared}))
    for first, *others in storages:
        for other in others:
            connected.union(first, other)
    sizes = Counter(connected.find(shared[0]) for shared in storages)
    return any(sizes[connected.find(storage)] >= _SMALL_REGION for storage in integers)


def without_minor(
    ranges: KernelRanges, regions: list[list[int]]
) -> tuple[list[list[int]], list[int]]:
    """The regions that are worth pricing, and the steps of the others."""
    if instruction_count(ranges.ops) <= _LONG_KERNEL:
        return regions, []
    kept, minor = list[list[int]](), list[int]()
    for steps in regions:
        if _is_promising(ranges, steps):
            kept.append(steps)
        else:
            minor += steps
    return kept, minor


def _is_promising(ranges: KernelRanges, steps: Sequence[int]) -> bool:
    # One lookup stands for an indirect DMA, which takes as long as many instructions.
    if any(ranges.facts[step].table is not None for step in steps):
        return True
    return len(steps) >= _SMALL_REGION and any(
        view.dtype.is_integer
        for step in steps
        for view in _views(cast(nki.InstructionOp, ranges.ops[step]))
    )
