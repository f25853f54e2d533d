"""A static estimate of a scheduled operator's time and size, which needs no Xtensa tools.

It follows each core, and lets all wait for the last at a barrier or a scan. An operator that only
uses `gpsimd.split` is followed on core 0, which has the largest share. Loop bounds and conditions
are evaluated where constants, the core's number and loop counters determine them; `gpsimd.trips`
and `gpsimd.taken` stand in where data does. No loop is followed for more than ten trips.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, Region, SSAValue

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.gpsimd.core import element_bytes
from gpsimd_compiler.passes.analysis.block_cycles import BlockCost, block_cost
from gpsimd_compiler.passes.analysis.core_clock import RING, CoreClock
from gpsimd_compiler.passes.analysis.known_numbers import depends_on
from gpsimd_compiler.passes.analysis.loop_plans import (
    LoopPlan,
    Resident,
    home,
    plan_loop,
    residents,
)
from gpsimd_compiler.passes.analysis.op_costs import (
    constant_trips,
    hint,
    is_soft_float,
    unroll_factor,
)
from gpsimd_compiler.target import Target

_UNKNOWN_TRIPS = 16
_LOOP_SETUP_INSTRUCTIONS = 6
_TILE_INSTRUCTIONS = 12
_FIXED_BYTES = 256
_BYTES_PER_INSTRUCTION = 5
"""Three, and ample room for literals and addresses, since a limit must not be overrun."""

_COPYING = (gpsimd.CopyOp, gpsimd.DmaOp, gpsimd.WaitOp)
_MEETING = (gpsimd.BarrierOp, gpsimd.ScanOp)


@dataclass(frozen=True)
class OperatorCost:
    ns: float
    """From dispatch to return, without the markers, on the core that ends last."""
    code_bytes: int
    data_bytes: int
    uses_soft_float: bool


class _Summary(NamedTuple):
    own: BlockCost
    followed: Sequence[Operation] = ()
    """Its copies, waits, meetings and ops with regions."""
    copies: int = 1
    """Of the block, that `own` counts."""
    cursors: int = 0


class _Traits(NamedTuple):
    """Of an op with all that is in it."""

    copies: bool
    meets: bool
    differs_by_core: bool


def _asked_unroll(op: Operation | None) -> int:
    unroll = unroll_factor(op) if isinstance(op, scf.ForOp) else 1
    return unroll if unroll == 1 else min(unroll, constant_trips(cast(scf.ForOp, op)) or unroll)


class Estimator:
    """Remembers each block's own cost, so that only bounds and attributes may change meanwhile."""

    def __init__(self, target: Target) -> None:
        self._target, self._c = target, target.cycles
        self._summaries: dict[tuple[Block, int], _Summary] = {}
        self._plans: dict[tuple[Operation | None, int], LoopPlan] = {}
        self._assumed: dict[Block, _Summary] = {}
        self._traits: dict[Operation, _Traits] = {}
        self._residents: dict[Operation | None, list[Resident]] = {None: []}
        self._cores: list[CoreClock] = []
        """Those that are being followed. The first decides the way for all."""

    def cycles(self, block: Block) -> float:
        cooperates = any(isinstance(op, gpsimd.CoreOp) for op in block.ops)
        count = self._target.cores if cooperates else 1
        self._cores = [CoreClock(number, self._target) for number in range(count)]
        self._run(block)
        return max(core.now for core in self._cores)

    def assume(self, block: Block, cycles: float) -> None:
        """Lets an empty block stand for work that was estimated apart."""
        self._assumed[block] = _Summary(BlockCost(cycles, 0))

    def instructions(self, block: Block) -> float:
        """In the code, for one copy of the block, with unrolled loops written out."""
        summary = self._summary(block)
        count = summary.own.instructions / summary.copies
        for op in summary.followed:
            inner = sum(self.instructions(b) + 1 for region in op.regions for b in region.blocks)
            if isinstance(op, scf.ForOp):
                unroll, trips = self._unroll(op), constant_trips(op)
                # An unrolled loop is followed by one for the trips that are left over.
                has_rest = unroll > 1 and (trips is None or trips % unroll > 0)
                inner = inner * (unroll + has_rest) + 3 * _LOOP_SETUP_INSTRUCTIONS
            count += inner
        return count

    def _unroll(self, loop: scf.ForOp) -> int:
        plan = self._plan(loop)
        return plan.copies if plan.walks else _asked_unroll(loop)

    def _plan(self, loop: Operation | None) -> LoopPlan:
        if (key := (loop, _asked_unroll(loop))) not in self._plans:
            self._plans[key] = plan_loop(loop) if loop else LoopPlan()
        return self._plans[key]

    def _summary(self, block: Block) -> _Summary:
        if block in self._assumed:
            return self._assumed[block]
        loop = block.parent_op()
        while isinstance(loop, scf.IfOp):
            loop = loop.parent_op()
        if (block, unroll := _asked_unroll(loop)) not in self._summaries:
            plan = self._plan(loop)
            if block.parent_op() is not loop:
                plan = replace(plan, copies=1, ahead=[])
            if (outer := home(block)) not in self._residents:
                self._residents[outer] = residents(outer, self._plan) if outer else []
            self._summaries[block, unroll] = _Summary(
                block_cost(block, plan, self._residents[outer], self._c),
                [op for op in block.ops if op.regions or isinstance(op, (*_COPYING, *_MEETING))],
                plan.copies,
                len({walk.cursor for walk in plan.walks.values()}),
            )
        return self._summaries[block, unroll]

    def _traits_of(self, op: Operation) -> _Traits:
        if op not in self._traits:
            inner = [
                self._traits_of(each)
                for region in op.regions
                for block in region.blocks
                for each in self._summary(block).followed
            ]
            self._traits[op] = _Traits(
                isinstance(op, _COPYING) or any(each.copies for each in inner),
                isinstance(op, _MEETING) or any(each.meets for each in inner),
                (bool(op.regions) and depends_on(op.operands, gpsimd.CoreOp))
                or any(each.differs_by_core for each in inner),
            )
        return self._traits[op]

    def _spend(self, cycles: float) -> None:
        for core in self._cores:
            core.now += cycles

    def _run(self, block: Block) -> None:
        summary, spent = self._summary(block), 0.0
        for op in summary.followed:
            if summary.copies == 1 and summary.own.reached:
                self._spend(summary.own.reached[op] - spent)
                spent = summary.own.reached[op]
            cores, traits = self._cores, self._traits_of(op)
            apart = traits.differs_by_core and not traits.meets
            for self._cores in [[core] for core in cores] if apart else [cores]:
                self._follow(op)
            self._cores = cores
        self._spend(summary.own.cycles / summary.copies - spent)

    def _follow(self, op: Operation) -> None:
        match op:
            case scf.ForOp():
                self._for(op)
            case scf.WhileOp():
                self._while(op)
            case scf.IfOp():
                self._if(op)
            case gpsimd.CopyOp() | gpsimd.DmaOp():
                for core in self._cores:
                    core.copy(op)
            case gpsimd.WaitOp():
                for core in self._cores:
                    core.wait(op.ticket)
            case _:
                last = max(max(core.now, core.channel_free) for core in self._cores)
                for core in self._cores:
                    core.now = last

    def _pass(self, values: Sequence[SSAValue], to: Sequence[SSAValue]) -> None:
        if to:
            for core in self._cores:
                core.pass_tickets(values, to)

    def _branch(self, op: scf.IfOp, region: Region) -> None:
        if region.blocks:
            self._run(region.block)
            self._pass(
                cast(Operation, region.block.last_op).operands if op.results else (), op.results
            )

    def _numbers(self, values: Sequence[SSAValue], is_hinted: bool) -> list[int] | None:
        """A hint covers all trips of the loops around, so it is better than a sample of them."""
        numbers = [self._cores[0].known.of(value, counters=not is_hinted) for value in values]
        return None if None in numbers else cast(list[int], numbers)

    def _if(self, op: scf.IfOp) -> None:
        taken = hint(op, gpsimd.TAKEN, most=1)
        if known := self._numbers([op.cond], taken is not None):
            taken = float(known[0] != 0)
        if taken is None:
            fails = any(isinstance(each, gpsimd.FailOp) for each in op.true_region.block.ops)
            taken = 0 if fails else 0.5
        entering = self._c.issue + (self._c.taken_branch if op.false_region.blocks else 0)
        self._spend(taken * entering + (1 - taken) * self._c.taken_branch)
        if taken in (0, 1):
            return self._branch(op, op.true_region if taken else op.false_region)
        starts = [core.state for core in self._cores]
        self._branch(op, op.false_region)
        others = [core.state for core in self._cores]
        for core, start in zip(self._cores, starts, strict=True):
            core.state = start
        self._branch(op, op.true_region)
        for core, other in zip(self._cores, others, strict=True):
            core.blend(taken, other, op.results)

    def _repeat(
        self, op: Operation, trips: float, trip: Callable[[int], None], carried: Sequence[SSAValue]
    ) -> None:
        """Follows a few trips, and takes the others to be like them."""
        whole, (copies, meets, _) = math.ceil(trips), self._traits_of(op)
        if not (is_ordered := copies or meets):
            first = [whole // 2][:whole]
        else:
            first = list(range(whole if whole <= RING + 2 else RING + 1))
        if not first:
            return
        times = [[core.now for core in self._cores]]
        for number in first:
            trip(number)
            times.append([core.now for core in self._cores])
        has_last = is_ordered and whole > len(first)
        steady = times[len(first) > 1 :]
        scale = (trips - len(first) - has_last) / (len(steady) - 1)
        for core, start, end in zip(self._cores, steady[0], steady[-1], strict=True):
            core.skip(scale * (end - start), copies, carried)
        if has_last:
            trip(whole - 1)

    def _for(self, op: scf.ForOp) -> None:
        c, body, summary = self._c, op.body.block, self._summary(op.body.block)
        carried = body.args[1:]
        trips = hint(op, gpsimd.TRIPS)
        if (bounds := self._numbers(op.operands[:3], trips is not None)) and bounds[2]:
            trips = len(range(*bounds))
        trips = _UNKNOWN_TRIPS if trips is None else trips

        unroll, constant, control = self._unroll(op), constant_trips(op), 0.0
        if constant is None or constant > unroll:
            rest = trips % unroll if bounds else min(trips, (unroll - 1) / 2)
            turns = (trips - rest) / unroll + rest
            setups = 1 + (constant is None and unroll > 1)
            self._spend(setups * _LOOP_SETUP_INSTRUCTIONS * c.issue)
            control = turns / (trips or 1) * ((1 + summary.cursors) * c.issue + c.taken_branch)

        def trip(number: int) -> None:
            for core in self._cores:
                core.known.count(op, number)
            self._spend(control)
            self._run(body)
            self._pass(cast(Operation, body.last_op).operands if carried else (), carried)

        self._spend(summary.own.hoisted_cycles * min(trips, 1))
        self._pass(op.iter_args, carried)
        self._repeat(op, trips, trip, carried)
        self._pass(carried, op.res)

    def _while(self, op: scf.WhileOp) -> None:
        test, body = op.before_region.block, op.after_region.block
        forwarded = cast(scf.ConditionOp, test.last_op).args

        def trip(_: int) -> None:
            self._pass(forwarded, body.args)
            self._run(body)
            self._pass(cast(Operation, body.last_op).operands, test.args)
            self._run(test)
            self._spend(self._c.taken_branch)

        self._spend(sum(self._summary(block).own.hoisted_cycles for block in (test, body)))
        self._pass(op.arguments, test.args)
        self._run(test)
        trips = hint(op, gpsimd.TRIPS)
        self._repeat(op, _UNKNOWN_TRIPS if trips is None else trips, trip, test.args)
        self._pass(forwarded, op.res)


def estimate(operator: gpsimd.OperatorOp, target: Target) -> OperatorCost:
    estimator, body, ops = Estimator(target), operator.body.block, list(operator.walk())
    tiles, c = len(body.args), target.cycles
    cycles = c.dispatch + c.entry + tiles * _TILE_INSTRUCTIONS * c.issue + estimator.cycles(body)
    instructions = tiles * _TILE_INSTRUCTIONS + math.ceil(estimator.instructions(body))
    arrays = [op.memref.type for op in ops if isinstance(op, gpsimd.DataOp)]
    return OperatorCost(
        cycles / target.timing.gpsimd_ghz,
        _FIXED_BYTES + _BYTES_PER_INSTRUCTION * instructions,
        sum(array.element_count() * element_bytes(array) for array in arrays),
        any(map(is_soft_float, ops)),
    )
