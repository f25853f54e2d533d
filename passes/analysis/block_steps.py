"""The instructions that a block's own ops become, in the order in which clang puts them."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from typing import NamedTuple, cast

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import IndexType, MemRefType
from xdsl.ir import Block, Operation, SSAValue

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.gpsimd.core import is_variable
from gpsimd_compiler.dialects.gpsimd.transfers import memory_element_bytes
from gpsimd_compiler.passes.analysis.addressing import REACH, Access
from gpsimd_compiler.passes.analysis.interleaving import Literal, Pinned, Refill, interleaved
from gpsimd_compiler.passes.analysis.loop_plans import LoopPlan, Resident, Together, invariant_ops
from gpsimd_compiler.passes.analysis.op_costs import (
    FREE,
    MOVI_RANGE,
    OpCost,
    integer_constant,
    op_cost,
    takes_immediate,
)
from gpsimd_compiler.target import Cycles


class Step(NamedTuple):
    """A register holds a constant, a value from outside the block, a cursor or a step's result."""

    cost: OpCost
    reads: list[Hashable]
    result: Hashable | None = None
    op: Operation | None = None
    sets: SSAValue | None = None
    """A variable, which must be stored if it has no register."""
    slack: float = 0
    """How much later its operands are really needed."""


class _Steps:
    def __init__(self, plan: LoopPlan, kept: Collection[Resident], c: Cycles) -> None:
        self._plan, self._kept, self._c = plan, kept, c
        self.steps: list[Step] = []
        self._waiting: dict[Hashable, Step] = {}
        """Upstream clang saves registers by putting a load or a product just before its use."""
        self._aliases: dict[tuple[SSAValue, int], list[Hashable]] = {}
        self._variables: dict[SSAValue, list[Hashable]] = {}
        self._addresses: dict[Hashable, Hashable] = {}
        self._literals: dict[tuple[Operation, int], Hashable] = {}
        self.copy = 0

    def add(self, step: Step, may_wait: bool = True) -> None:
        if may_wait and step.result is not None and step.cost.latency:
            self._waiting[step.result] = step
            return
        # Depth first, and without recursion, since chains of products may be long.
        pending = [step]
        while pending:
            needed = next((held for held in pending[-1].reads if held in self._waiting), None)
            if needed is None:
                self.steps.append(pending.pop())
            else:
                pending.append(self._waiting.pop(needed))

    def flush(self) -> None:
        while self._waiting:
            self.add(self._waiting.pop(next(iter(self._waiting))), may_wait=False)

    def _held(self, op: Operation, values: Iterable[SSAValue]) -> list[Hashable]:
        found: list[Hashable] = []
        for value in values:
            if (number := integer_constant(value)) is None:
                found += self._aliases.get((value, self.copy), [value])
            elif not isinstance(value.type, IndexType) and not takes_immediate(op, number):
                found.append(self._literals.get((op, number % 2**32), number % 2**32))
        return found

    def _result(self, op: Operation) -> Hashable | None:
        if not op.results:
            return None
        key = (op.results[0], self.copy)
        self._aliases[key] = [key]
        return key

    def _plain(self, instructions: int, reads: list[Hashable]) -> Hashable:
        self.add(
            Step(OpCost(instructions, instructions * self._c.issue), reads, result := object())
        )
        return result

    def _address(self, op: Access) -> list[Hashable]:
        if (walk := self._plan.walks.get(op)) is not None:
            if 0 <= (distance := walk.offset + self.copy * walk.cursor.stride) < REACH:
                return [walk.cursor]
            distance *= memory_element_bytes(op.memref)
            is_near = distance in MOVI_RANGE or (distance < 2**15 and distance % 256 == 0)
            return [
                self._plain(2, [walk.cursor])
                if is_near
                else self._plain(1, [walk.cursor, distance])
            ]
        reads = self._held(op, op.indices)
        is_computed = any(isinstance(each, tuple) or each in self._variables for each in reads)
        if not is_computed and len(op.indices) > 1:
            return [op.memref]  # clang makes a pointer for it
        if (key := (op.memref, *reads)) not in self._addresses:
            shape, base = cast(MemRefType, op.memref.type).get_shape(), [cast(Hashable, op.memref)]
            if op.memref not in self._kept:
                is_data = isinstance(op.memref.owner, gpsimd.DataOp)
                base = [2**31 + id(op.memref) % 2**20] if is_data else [self._plain(2, [])]
            self._addresses[key] = self._plain(len(shape), [*reads, *base]) if reads else base[0]
        return [self._addresses[key]]

    def _variable(self, op: Access) -> None:
        if isinstance(op, memref.LoadOp):
            self._aliases[op.res, self.copy] = self._variables.setdefault(op.memref, [op.memref])
            return
        reads = self._held(op, [op.value])
        is_copied = not any(isinstance(each, tuple) for each in reads)
        self._variables[op.memref] = reads
        cost = OpCost(1, self._c.issue) if is_copied else FREE
        self.add(Step(cost, reads, sets=op.memref, slack=self._c.taken_branch))

    def _hand_on(self, op: scf.YieldOp) -> None:
        """The next copy of the body reads these values, and waits for a load only then."""
        self.flush()
        carried = cast(Block, op.parent).args[1:]
        for argument, value in zip(carried, op.operands, strict=True):
            self._aliases[argument, self.copy + 1] = self._held(op, [value])
        if carried and self.copy == self._plan.copies - 1:
            self.add(Step(FREE, self._held(op, op.operands), slack=self._c.load_latency))

    def literal(self, literal: Literal) -> None:
        cost, result = OpCost(1, self._c.load, self._c.load_latency), (literal, self.copy)
        self._literals |= {(user, literal.number): result for user in literal.users}
        self.add(Step(cost, [], result), may_wait=False)

    def loads_ahead(self, copy: int) -> None:
        current, self.copy = self.copy, copy
        for load in self._plan.ahead:
            self.op(load, is_pinned=True)
        self.copy = current

    def op(self, op: Operation, is_pinned: bool = False) -> None:
        if isinstance(op, arith.ConstantOp):
            return
        cost = op_cost(op, self._c)
        if isinstance(op, Access) and is_variable(op.memref):
            self._variable(op)
        elif isinstance(op, memref.LoadOp):
            self.add(Step(cost, self._address(op), self._result(op)), may_wait=not is_pinned)
        elif isinstance(op, memref.StoreOp):
            self.add(Step(cost, [*self._held(op, [op.value]), *self._address(op)]))
        elif isinstance(op, scf.YieldOp) and isinstance(op.parent_op(), scf.ForOp):
            self._hand_on(op)
        elif cost is FREE and len(op.results) == 1 and not op.regions:
            self._aliases[op.results[0], self.copy] = self._held(op, op.operands)
        else:
            scalars = [v for v in op.operands if not isinstance(v.type, MemRefType)]
            self.add(Step(cost, self._held(op, scalars), self._result(op), op), not is_pinned)
            if op.regions:
                self.flush()


def block_steps(
    block: Block, plan: LoopPlan, kept: Collection[Resident], c: Cycles
) -> tuple[list[Step], list[Step]]:
    """Those of a pass through all copies of the block, and those that its loop does only once."""
    copies = plan.copies if isinstance(block.parent_op(), scf.ForOp) else 1
    order, invariant = interleaved(block, plan, kept), invariant_ops(block)
    pinned = {load for each in order if isinstance(each, Together) for load in each.loads}
    each, once = _Steps(plan, kept, c), _Steps(plan, kept, c)
    for copy in range(1 if plan.is_staggered else copies):
        each.loads_ahead(copy)
    for each.copy in range(copies):
        for item in order:
            match item:
                case Pinned(op):
                    each.op(op, is_pinned=True)
                case Literal():
                    each.literal(item)
                case Refill() if each.copy + 1 < copies:
                    each.loads_ahead(each.copy + 1)
                case Operation() if item not in invariant:
                    each.op(item, item in pinned)
                case Operation() if each.copy == 0:
                    once.op(item)
                case _:
                    pass
    each.flush()
    once.flush()
    return each.steps, once.steps
