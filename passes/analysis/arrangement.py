"""A kernel as it would be with some proposals chosen, every call before the first run-time loop."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set

from xdsl.ir import Operation

from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.passes.analysis.dependences import Step, dependences
from gpsimd_compiler.passes.analysis.liveness import used_ops
from gpsimd_compiler.passes.analysis.ordering import definitions, hoisting_order


def arrangements(kernel: nki.KernelOp, chosen: Set[str]) -> Iterator[list[Operation]]:
    """The orders to try, best first. There is none if a call needs the result of a loop.

    The first puts new loops as late as it can, so that more regions can still become calls. That
    may keep more tiles alive, so the second only moves up what the calls need.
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
    for goals in dict.fromkeys([tuple(sunk), tuple(range(len(ops)))]):
        if (order := hoisting_order(before, goals)) is not None:
            yield [*(ops[step] for step in order if step != last), ops[last]]


def _descendants(before: Sequence[set[int]], roots: set[int]) -> set[int]:
    found = set(roots)
    for step, earlier in enumerate(before):
        if not found.isdisjoint(earlier):
            found.add(step)
    return found
