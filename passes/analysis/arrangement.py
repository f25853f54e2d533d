"""A kernel as it would be with some proposals chosen, every call before the first run-time loop."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from typing import cast

from xdsl.ir import Operation

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.dependences import Step, dependences
from gpsimd_compiler.passes.analysis.liveness import used_ops
from gpsimd_compiler.passes.analysis.ordering import definitions, hoisting_order

_PREFETCHED_SHARE = 0.25
"""Of SBUF. The work after a loop then starts at once, and the loop still has room."""


def arrangements(kernel: nki.KernelOp, chosen: Set[str]) -> Iterator[list[Operation]]:
    """The orders to try, best first. There is none if a call needs the result of a loop.

    The first puts new loops as late as it can, so that more regions can still become calls. That
    may keep more tiles alive, so the second only lets the next few loads start before the loops,
    and the third only moves up what the calls need.
    """
    ops = used_ops(irregular.standing_ops(kernel, chosen))
    loops = [step for step, op in enumerate(ops) if isinstance(op, nki.LoopOp)]
    if not loops:
        yield ops
        return
    before = [edges.predecessors for edges in dependences([Step.of(op) for op in ops])]
    for step, defining in enumerate(definitions(ops)):
        before[step] |= defining
    late = _descendants(before, {step for step in loops if irregular.added_by(ops[step])})
    before[loops[0]] |= {step for step, op in enumerate(ops) if isinstance(op, gpsimd.CallOp)}
    last = len(ops) - 1
    sunk = sorted(range(len(ops)), key=lambda step: step in late or step == last)
    early = set(_next_loads(ops, late, target_of(kernel).limits.sbuf_bytes))
    prefetching = sorted(range(len(ops)), key=lambda step: step >= loops[0] and step not in early)
    for goals in dict.fromkeys(map(tuple, (sunk, prefetching, range(len(ops))))):
        if (order := hoisting_order(before, goals)) is not None:
            yield [*(ops[step] for step in order if step != last), ops[last]]


def _next_loads(ops: Sequence[Operation], late: Set[int], sbuf: int) -> Iterator[int]:
    """Those after the first new loop that need none, until they fill their share of SBUF."""
    room, first = _PREFETCHED_SHARE * sbuf, min(late, default=len(ops))
    for step, op in enumerate(ops[first:], first):
        if step in late or not nki.is_instruction(op, "dma_copy"):
            continue
        dst, src = (cast(nki.InstructionOp, op).view(name) for name in ("dst", "src"))
        if dst.buffer is nki.Buffer.sbuf and not src.buffer.on_chip and src.index is None:
            if (room := room - dst.storage.partition_bytes) < 0:
                return
            yield step


def _descendants(before: Sequence[set[int]], roots: set[int]) -> set[int]:
    found = set(roots)
    for step, earlier in enumerate(before):
        if not found.isdisjoint(earlier):
            found.add(step)
    return found
