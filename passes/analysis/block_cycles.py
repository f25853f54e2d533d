"""The cycles of a block's own ops: issued in order, with stalls and a limited set of registers."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable
from typing import NamedTuple

from xdsl.ir import Block, Operation

from gpsimd_compiler.passes.analysis.block_steps import Step, block_steps
from gpsimd_compiler.passes.analysis.loop_plans import LoopPlan, Resident
from gpsimd_compiler.passes.analysis.op_costs import MOVI_RANGE, signed
from gpsimd_compiler.target import Cycles

_REGISTERS = 12
"""Of 16, less the link, the stack pointer, a loop's counter, and imperfect use."""
_KEPT_BY_A_CALL = 5


class BlockCost(NamedTuple):
    cycles: float
    """Of one pass through all its copies."""
    instructions: int
    hoisted_cycles: float = 0
    """Of what its loop computes only once."""
    reached: dict[Operation, float] | None = None
    """How many of the cycles have gone by after each op."""


class _Core:
    """When registers run out, the value whose next use is furthest away goes to the stack."""

    def __init__(self, steps: list[Step], kept: Collection[Resident], c: Cycles) -> None:
        self._c, self.now, self.instructions = c, 0.0, 0
        self._uses: defaultdict[Hashable, list[float]] = defaultdict(lambda: [math.inf])
        for position in reversed(range(len(steps))):
            for held in steps[position].reads:
                self._uses[held].append(position)
        self._unsaved: set[Hashable] = set()
        local = {step.result for step in steps}
        outer = Counter(
            held
            for step in steps
            for held in (*step.reads, step.sets)
            if held not in local and held is not None
            if not isinstance(held, int) or held in kept or _is_small(held)
        )
        spare = _REGISTERS - self._most_live(steps)
        if any(step.cost.is_call for step in steps):
            spare = min(spare, _KEPT_BY_A_CALL - 1)
        ranked = sorted(outer, key=lambda held: (_is_small(held), -outer[held]))
        self._pinned = set(ranked[: max(0, spare)])
        """What stays in a register from one trip to the next."""
        self._ready: dict[Hashable, float] = {}
        """For each other value in a register, when it can be used."""
        self.reached: dict[Operation, float] = {}
        for step in steps:
            self._run(step)

    def _most_live(self, steps: list[Step]) -> int:
        live: set[Hashable] = set()
        most = 0
        for position, step in enumerate(steps):
            live -= {held for held in step.reads if self._uses[held][1] == position}
            if step.result is not None and step.result in self._uses:
                live.add(step.result)
            most = max(most, len(live))
        return most

    def _spend(self, instructions: int, cycles: float) -> None:
        self.instructions += instructions
        self.now += cycles

    def _leave(self, registers: int) -> None:
        while self._ready and len(self._ready) + len(self._pinned) > registers:
            evicted = max(self._ready, key=lambda held: self._uses[held][-1])
            ready = self._ready.pop(evicted)
            if evicted in self._unsaved:
                self._unsaved.remove(evicted)
                self.now = max(self.now, ready)
                self._spend(1, self._c.store)

    def _bring(self, held: Hashable) -> None:
        self._leave(_REGISTERS - 1)
        self._ready[held] = self.now + (0 if _is_small(held) else self._c.load_latency)
        self._spend(1, self._c.issue if _is_small(held) else self._c.load)

    def _run(self, step: Step) -> None:
        reads = [held for held in step.reads if held not in self._pinned]
        for held in reads:
            if held not in self._ready:
                self._bring(held)
        for held in reads:
            self.now = max(self.now, self._ready.get(held, 0) - step.slack)
            self._uses[held].pop()
            if self._uses[held][-1] == math.inf:
                self._ready.pop(held, None)
        if step.cost.is_call:
            self._leave(_KEPT_BY_A_CALL)
        if step.result is not None and step.result in self._uses:
            self._leave(_REGISTERS - 1)
            self._ready[step.result] = self.now + step.cost.latency
            self._unsaved.add(step.result)
        if step.sets is not None and step.sets not in self._pinned:
            self._spend(1, self._c.store)
        self._spend(step.cost.instructions, step.cost.cycles)
        if step.op is not None:
            self.reached[step.op] = self.now


def _is_small(held: Hashable) -> bool:
    return isinstance(held, int) and signed(held) in MOVI_RANGE


def block_cost(block: Block, plan: LoopPlan, kept: Collection[Resident], c: Cycles) -> BlockCost:
    """Without the regions of its ops. `plan` and the residents `kept` are its loop's."""
    each, once = (_Core(steps, kept, c) for steps in block_steps(block, plan, kept, c))
    return BlockCost(each.now, each.instructions + once.instructions, once.now, each.reached)
