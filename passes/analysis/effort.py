"""What is not worth pricing in a long kernel, where every trial takes seconds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import cast

from xdsl.ir import Operation

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.analysis.kernel_ranges import KernelRanges

_LONG_KERNEL = 5000
_SMALL_REGION = 16

MINOR = (
    f"in a kernel of over {_LONG_KERNEL} instructions, a region is not priced if it has no "
    f"integers or under {_SMALL_REGION} instructions",
    "--offload always",
)


def instruction_count(ops: Iterable[Operation]) -> int:
    return sum(isinstance(op, nki.InstructionOp) for op in ops)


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
        isinstance(access.target, nki.View) and access.target.dtype.is_integer
        for step in steps
        for access in cast(nki.InstructionOp, ranges.ops[step]).accesses()
    )
