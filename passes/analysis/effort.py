"""What is not worth pricing in a long kernel, where every trial takes seconds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import compress
from typing import cast

from xdsl.ir import Operation
from xdsl.utils.disjoint_set import IntDisjointSet

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.symbols import COPIES
from gpsimd_compiler.passes.analysis.footprints import storage_of
from gpsimd_compiler.passes.analysis.kernel_ranges import KernelRanges
from gpsimd_compiler.passes.analysis.obstacles import form_obstacle

_LONG_KERNEL = 5000
_SMALL_REGION = 16
_MOVES = COPIES | {"memset"}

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
    known = {op.tensor for op in ops if isinstance(op, nki.FrozenOp | nki.ConstantOp)}
    flow = _CoarseFlow()
    for step, op in enumerate(ops):
        if not isinstance(op, nki.InstructionOp):
            continue
        views, obstacle = op.views, form_obstacle(op)
        if any(view.index is not None and view.tensor in known for view in views):
            return None
        flow.add(op, obstacle is None and all(view.buffer.on_chip for view in views))
        if obstacle is None and op.instruction not in _MOVES:
            objections[step] = MINOR
        elif obstacle is not None and obstacle.reason is not None:
            objections[step] = (obstacle.reason, None)
    return None if flow.has_promising_part() else objections


class _CoarseFlow:
    """Connects liftable instructions by whole tiles. A region lies within one connected part."""

    def __init__(self) -> None:
        self._parts = IntDisjointSet(size=0)
        self._has_integers: list[bool] = []
        self._writer: dict[Hashable, int] = {}

    def add(self, op: nki.InstructionOp, is_liftable: bool) -> None:
        number = None
        if is_liftable:
            number = self._parts.add()
            self._has_integers.append(any(view.dtype.is_integer for view in op.views))
        # Reads come first. A write to part of a tile keeps the rest, so it counts as one too.
        for _, view, effect in sorted(op.accesses(), key=lambda a: a.effect is nki.Effect.WRITE):
            if not isinstance(view, nki.View) or not view.buffer.on_chip:
                continue
            storage = storage_of(view)
            if effect is nki.Effect.WRITE and storage is view.tensor and _fills(view):
                self._writer.pop(storage, None)
            if number is not None:
                self._parts.union(number, self._writer.get(storage, number))
                if effect is not nki.Effect.READ:
                    self._writer[storage] = number

    def has_promising_part(self) -> bool:
        parts = [self._parts[number] for number in range(len(self._has_integers))]
        sizes = Counter(parts)
        return any(sizes[part] >= _SMALL_REGION for part in compress(parts, self._has_integers))


def _fills(view: nki.View) -> bool:
    return view.index is None and view.size * view.dtype.size == view.storage.bytes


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
        for view in cast(nki.InstructionOp, ranges.ops[step]).views
    )
