"""Putting ops in an order that their dependences allow."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Sequence

from xdsl.ir import Operation, OpResult


def definitions(ops: Sequence[Operation]) -> list[set[int]]:
    """For each op, the positions of those that allocate its tensors and registers."""
    position = {op: step for step, op in enumerate(ops)}
    return [
        {
            position[value.op]
            for inner in op.walk()
            for value in inner.operands
            if isinstance(value, OpResult) and value.op in position
        }
        for op in ops
    ]


def hoisting_order(predecessors: Sequence[set[int]], goals: Iterable[int]) -> list[int] | None:
    """The goals in order, each preceded by whatever it needs that was not yet placed."""
    placed: dict[int, None] = {}
    for goal in goals:
        missing: dict[int, set[int]] = {}
        followers: dict[int, list[int]] = {}
        pending = [] if goal in placed else [goal]
        while pending:
            if (step := pending.pop()) not in missing:
                missing[step] = {p for p in predecessors[step] if p not in placed}
                pending += missing[step]
                for earlier in missing[step]:
                    followers.setdefault(earlier, []).append(step)
        ready = sorted(step for step, waiting in missing.items() if not waiting)
        while ready:
            placed[step := heapq.heappop(ready)] = None
            for later in followers.get(step, ()):
                missing[later].remove(step)
                if not missing[later]:
                    heapq.heappush(ready, later)
        if goal not in placed:
            return None
    return list(placed)
