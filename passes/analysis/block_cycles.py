"""The cycles of a block's own ops: issued in order, with stalls and a limited set of registers."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, SSAValue

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.passes.analysis.op_costs import (
    FREE,
    MOVI_RANGE,
    OpCost,
    integer_constant,
    op_cost,
    takes_immediate,
)
from gpsimd_compiler.target import Cycles

_REGISTERS = 10
"""Of 16, less the link, the stack pointer, a loop's counter and pointers, and imperfect use."""
_KEPT_BY_A_CALL = 3

_Held = SSAValue | int
"""What a register holds: a value, or a constant that any number of ops may define."""


class BlockCost(NamedTuple):
    cycles: float
    """Of one pass through it."""
    instructions: int
    hoisted_cycles: float = 0
    """Of what its loop computes only once."""


class _Step(NamedTuple):
    cost: OpCost
    reads: list[_Held]
    result: SSAValue | None


def _as_late_as_possible(steps: list[_Step]) -> list[_Step]:
    """Upstream clang saves registers by putting a load or a product just before its first use."""
    ordered: list[_Step] = []
    waiting: dict[_Held, _Step] = {}
    for step in steps:
        if step.result is not None and step.cost.latency:
            waiting[step.result] = step
            continue
        # Depth first, and without recursion, since chains of products may be long.
        pending = [step]
        while pending:
            needed = next((held for held in pending[-1].reads if held in waiting), None)
            if needed is None:
                ordered.append(pending.pop())
            else:
                pending.append(waiting.pop(needed))
    return ordered + list(waiting.values())


def _steps(ops: list[Operation], c: Cycles) -> list[_Step]:
    """The ops that become instructions. The result of any other stands for its operands."""
    steps: list[_Step] = []
    aliases: dict[SSAValue, list[_Held]] = {}

    def held(op: Operation, values: tuple[SSAValue, ...]) -> list[_Held]:
        found: list[_Held] = []
        for value in values:
            if (number := integer_constant(value)) is None:
                found += aliases.get(value, [value])
            elif not isinstance(value.type, IndexType) and not takes_immediate(op, number):
                found.append(number)
        return found

    local = {result for op in ops for result in op.results}
    for op in ops:
        cost, operands = op_cost(op, c), tuple(op.operands)
        if isinstance(op, memref.LoadOp | memref.StoreOp):
            # Subscripts from outside the block are in a pointer that moves with the loop.
            stored = held(op, operands[:1]) if isinstance(op, memref.StoreOp) else []
            computed = [v for v in held(op, tuple(op.indices)) if v in local]
            if computed:
                steps.append(_Step(OpCost(2, 2 * c.issue), computed, None))
            steps.append(_Step(cost, stored, op.results[0] if op.results else None))
        elif cost is FREE and len(op.results) == 1 and not op.regions:
            if not isinstance(op, arith.ConstantOp):
                aliases[op.results[0]] = held(op, operands)
        else:
            steps.append(_Step(cost, held(op, operands), op.results[0] if op.results else None))
    return _as_late_as_possible(steps)


class _Core:
    """When registers run out, the value whose next use is furthest away goes to the stack."""

    def __init__(self, steps: list[_Step], c: Cycles) -> None:
        self._c, self.now, self.instructions = c, 0.0, 0
        self._uses: defaultdict[_Held, list[float]] = defaultdict(lambda: [math.inf])
        for position in reversed(range(len(steps))):
            for held in steps[position].reads:
                self._uses[held].append(position)
        self._unsaved: set[_Held] = set()
        local = {step.result for step in steps}
        outer = Counter(held for step in steps for held in step.reads if held not in local)
        spare = _REGISTERS - self._most_live(steps)
        if any(step.cost.is_call for step in steps):
            spare = min(spare, _KEPT_BY_A_CALL - 1)
        self._pinned = {held for held, _ in outer.most_common(max(0, spare))}
        """What stays in a register from one trip to the next."""
        self._ready: dict[_Held, float] = {}
        """For each other value in a register, when it can be used."""

    def _most_live(self, steps: list[_Step]) -> int:
        live: set[_Held] = set()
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
            del self._ready[evicted]
            if evicted in self._unsaved:
                self._unsaved.remove(evicted)
                self._spend(1, self._c.store)

    def _bring(self, held: _Held) -> None:
        self._leave(_REGISTERS - 1)
        is_small = isinstance(held, int) and held in MOVI_RANGE
        self._ready[held] = self.now + (0 if is_small else self._c.load_latency)
        self._spend(1, self._c.issue if is_small else self._c.load)

    def run(self, step: _Step) -> None:
        reads = [held for held in step.reads if held not in self._pinned]
        for held in reads:
            if held not in self._ready:
                self._bring(held)
        for held in reads:
            self.now = max(self.now, self._ready.get(held, 0))
            self._uses[held].pop()
            if self._uses[held][-1] == math.inf:
                self._ready.pop(held, None)
        if step.cost.is_call:
            self._leave(_KEPT_BY_A_CALL)
        if step.result is not None and step.result in self._uses:
            self._leave(_REGISTERS - 1)
            self._ready[step.result] = self.now + step.cost.latency
            self._unsaved.add(step.result)
        self._spend(step.cost.instructions, step.cost.cycles)


def _invariant(block: Block) -> set[Operation]:
    """The ops of a loop's body that the C++ compiler moves in front of the loop."""
    if not isinstance(loop := block.parent_op(), scf.ForOp):
        return set()
    varying, invariant = set[SSAValue](block.args), set[Operation]()
    reads_are_safe = gpsimd.INDEPENDENT in loop.attributes
    for op in block.ops:
        is_pure = op.dialect_name() == "arith" or isinstance(op, gpsimd.MulHighOp)
        may_move = is_pure or (reads_are_safe and isinstance(op, memref.LoadOp))
        if may_move and varying.isdisjoint(op.operands):
            invariant.add(op)
        else:
            varying.update(op.results)
    return invariant


def _run(ops: list[Operation], c: Cycles) -> _Core:
    steps = _steps(ops, c)
    core = _Core(steps, c)
    for step in steps:
        core.run(step)
    return core


def block_cost(block: Block, c: Cycles) -> BlockCost:
    """Without the regions of its ops."""
    invariant = _invariant(block)
    each = _run([op for op in block.ops if op not in invariant], c)
    once = _run([op for op in block.ops if op in invariant], c)
    return BlockCost(each.now, each.instructions + once.instructions, once.now)
