"""A static estimate of a scheduled operator's time and size, which needs no Xtensa tools.

It follows core 0, to which `gpsimd.split` gives the largest share. Loop bounds and conditions are
evaluated where constants, shares and loop counters determine them; `gpsimd.trips` and
`gpsimd.taken` stand in where data does. No loop is followed for more than ten trips.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from xdsl.dialects import memref, scf
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, MemRefType
from xdsl.ir import Block, Operation, Region, SSAValue

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.gpsimd.core import element_bytes
from gpsimd_compiler.dialects.gpsimd.transfers import memory_element_bytes
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.passes.analysis.addressing import Access, address_cycles, walking_accesses
from gpsimd_compiler.passes.analysis.block_cycles import BlockCost, block_cost
from gpsimd_compiler.passes.analysis.known_numbers import KnownNumbers
from gpsimd_compiler.passes.analysis.op_costs import integer_constant, is_soft_float
from gpsimd_compiler.target import Target

_UNKNOWN_TRIPS = 16
_RING = 8
"""The runtime's copy descriptors. Reusing the first waits for all."""
_LOOP_SETUP_INSTRUCTIONS = 8
_TILE_INSTRUCTIONS = 12
_FIXED_BYTES = 256
_BYTES_PER_INSTRUCTION = 5
"""Three, and ample room for literals and addresses, since a limit must not be overrun."""

_COPYING = (gpsimd.CopyOp, gpsimd.DmaOp, gpsimd.WaitOp)


@dataclass(frozen=True)
class OperatorCost:
    ns: float
    """From dispatch to return, without the markers, on the core that has most to do."""
    code_bytes: int
    data_bytes: int
    uses_soft_float: bool


class _Summary(NamedTuple):
    own: BlockCost
    followed: list[Operation]
    """Its copies, waits and ops with regions."""
    copies: bool
    arrays: int
    fails: bool
    accesses: Sequence[Access] = ()


class _State(NamedTuple):
    now: float = 0
    channel_free: float = 0
    copies: int = 0


def _hint(op: Operation, name: str, most: float = math.inf) -> float | None:
    if (given := op.attributes.get(name)) is None:
        return None
    if isinstance(given, FloatAttr | IntegerAttr):
        number = cast("FloatAttr | IntegerAttr", given).value.data
        if 0 <= number <= most and math.isfinite(number):
            return number
    wanted = "a probability" if most == 1 else "a number that is not negative"
    raise InputError(f"expected {wanted} as {name}, found {given}", where=source_line(op))


def _unroll(loop: scf.ForOp) -> int:
    return max(1, int(_hint(loop, gpsimd.UNROLL) or 1))


def _constant_trips(loop: scf.ForOp) -> int | None:
    """As the C++ compiler knows them."""
    first, end, step = map(integer_constant, (loop.lb, loop.ub, loop.step))
    return None if first is None or end is None or not step else max(0, -((first - end) // step))


class Estimator:
    """Remembers each block's own cost, so that only bounds and attributes may change meanwhile."""

    def __init__(self, target: Target) -> None:
        self._c = target.cycles
        self._summaries: dict[Block, _Summary] = {}
        self._known = KnownNumbers(target.cores)
        self._tickets: dict[SSAValue, float] = {}
        self._state = _State()

    def cycles(self, block: Block) -> float:
        self._state = _State()
        self._run(block)
        return self._state.now

    def assume(self, block: Block, cycles: float) -> None:
        """Lets an empty block stand for work that was estimated apart."""
        self._summaries[block] = _Summary(BlockCost(cycles, 0), [], False, 0, False)

    def instructions(self, block: Block) -> int:
        """In the code, with unrolled loops written out."""
        summary = self._summary(block)
        count = summary.own.instructions
        for op in summary.followed:
            inner = sum(self.instructions(b) + 1 for region in op.regions for b in region.blocks)
            if isinstance(op, scf.ForOp):
                unroll, trips = _unroll(op), _constant_trips(op)
                # An unrolled loop is followed by one for the trips that are left over.
                copies = min(unroll, trips) if trips is not None else unroll + (unroll > 1)
                inner = inner * copies + 2 * _LOOP_SETUP_INSTRUCTIONS
            count += inner
        return count

    def _summary(self, block: Block) -> _Summary:
        if block not in self._summaries:
            ops = list(block.ops)
            followed = [op for op in ops if op.regions or isinstance(op, _COPYING)]
            inner = [self._summary(b) for op in followed for r in op.regions for b in r.blocks]
            self._summaries[block] = _Summary(
                block_cost(block, self._c),
                followed,
                any(not op.regions for op in followed) or any(each.copies for each in inner),
                len(
                    {
                        op.memref
                        for op in ops
                        if isinstance(op, memref.LoadOp | memref.StoreOp) and op.indices
                    }
                ),
                any(isinstance(op, gpsimd.FailOp) for op in ops),
                walking_accesses(loop) if isinstance(loop := block.parent_op(), scf.ForOp) else (),
            )
        return self._summaries[block]

    def _spend(self, cycles: float) -> None:
        now, channel_free, copies = self._state
        self._state = _State(now + cycles, channel_free, copies)

    def _run(self, block: Block) -> None:
        summary = self._summary(block)
        # Where copies hide work, it is in loops. So the order of the rest hardly matters.
        self._spend(summary.own.cycles)
        for op in summary.followed:
            match op:
                case scf.ForOp():
                    self._for(op)
                case scf.WhileOp():
                    self._while(op)
                case scf.IfOp():
                    self._if(op)
                case gpsimd.CopyOp() | gpsimd.DmaOp():
                    self._copy(op)
                case _:
                    ticket, (now, free, _) = cast(gpsimd.WaitOp, op).ticket, self._state
                    self._spend(max(0, (self._tickets.get(ticket, free) if ticket else free) - now))

    def _copied_bytes(self, op: gpsimd.CopyOp | gpsimd.DmaOp) -> float:
        if isinstance(op, gpsimd.DmaOp):
            known = (self._known.of(op.rows) or 1) * (self._known.of(op.elements) or 1)
            return (_hint(op, gpsimd.EXPECTED) or known) * memory_element_bytes(op.dst)
        slot = math.prod(cast(MemRefType, op.buffer.type).get_shape()[1:])
        most = slot // op.elements.value.data
        return (self._known.of(op.partitions) or most) * op.row_bytes

    def _copy(self, op: gpsimd.CopyOp | gpsimd.DmaOp) -> None:
        (now, free, copies), size = self._state, self._copied_bytes(op)
        end = max(now, free) + self._c.idma_fixed + self._c.idma_per_kb * size / 1024
        self._state = _State(now if copies % _RING else max(now, free), end, copies + 1)
        self._tickets[op.ticket] = end

    def _pass(self, values: Sequence[SSAValue], to: Sequence[SSAValue]) -> None:
        ends = [self._tickets.get(value) for value in values]
        self._tickets |= {new: end for new, end in zip(to, ends, strict=True) if end is not None}

    def _branch(self, op: scf.IfOp, region: Region) -> None:
        if region.blocks:
            self._run(region.block)
            if op.results:
                self._pass(cast(Operation, region.block.last_op).operands, op.results)

    def _if(self, op: scf.IfOp) -> None:
        taken = _hint(op, gpsimd.TAKEN, most=1)
        if taken is None and (known := self._known.of(op.cond)) is not None:
            taken = float(known != 0)
        if taken is None:
            taken = 0 if self._summary(op.true_region.block).fails else 0.5
        self._spend(taken * self._c.issue + (1 - taken) * self._c.taken_branch)
        if taken in (0, 1):
            return self._branch(op, op.true_region if taken else op.false_region)
        start = self._state
        self._branch(op, op.false_region)
        without, self._state = self._state, start
        self._branch(op, op.true_region)
        now, free, _ = (
            taken * a + (1 - taken) * b for a, b in zip(self._state, without, strict=True)
        )
        self._state = _State(now, free, self._state.copies)
        for result in op.results:
            if result in self._tickets:
                self._tickets[result] = min(self._tickets[result], free)

    def _repeat(
        self, trips: float, trip: Callable[[int], None], copies: bool, carried: Sequence[SSAValue]
    ) -> None:
        """Follows a few trips, and takes the others to be like them."""
        whole = math.ceil(trips)
        if not copies:
            first = [whole // 2][:whole]
        else:
            first = list(range(whole if whole <= _RING + 2 else _RING + 1))
        times = [self._state.now]
        for number in first:
            trip(number)
            times.append(self._state.now)
        if not first:
            return
        has_last = copies and whole > len(first)
        steady = times[len(first) > 1 :]
        skipped = (trips - len(first) - has_last) * (steady[-1] - steady[0]) / (len(steady) - 1)
        self._spend(skipped)
        if copies:
            self._state = self._state._replace(channel_free=self._state.channel_free + skipped)
            self._tickets |= {v: self._tickets[v] + skipped for v in carried if v in self._tickets}
        if has_last:
            trip(whole - 1)

    def _for(self, op: scf.ForOp) -> None:
        c, body, summary = self._c, op.body.block, self._summary(op.body.block)
        counter, *carried = body.args
        first, end, step = map(self._known.of, (op.lb, op.ub, op.step))
        trips = _hint(op, gpsimd.TRIPS)
        if trips is None and first is not None and end is not None and step:
            trips = max(0, -((first - end) // step))
        trips = _UNKNOWN_TRIPS if trips is None else trips

        unroll, constant = _unroll(op), _constant_trips(op)
        control = address_cycles(summary.accesses, unroll, c)
        if constant is None or constant > unroll:
            turns = trips / unroll if constant is not None else trips // unroll + trips % unroll
            has_rest = constant is None and unroll > 1
            self._spend((1 + has_rest) * _LOOP_SETUP_INSTRUCTIONS * c.issue)
            control += turns / (trips or 1) * ((2 + summary.arrays) * c.issue + c.taken_branch)

        def trip(number: int) -> None:
            if first is not None and step is not None:
                self._known.counters[counter] = first + number * step
            self._spend(control)
            self._run(body)
            if carried:
                self._pass(cast(Operation, body.last_op).operands, carried)

        self._spend(summary.own.hoisted_cycles * min(trips, 1))
        self._pass(op.iter_args, carried)
        self._repeat(trips, trip, summary.copies, carried)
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

        self._pass(op.arguments, test.args)
        self._run(test)
        trips = _hint(op, gpsimd.TRIPS)
        copies = self._summary(test).copies or self._summary(body).copies
        self._repeat(_UNKNOWN_TRIPS if trips is None else trips, trip, copies, test.args)
        self._pass(forwarded, op.res)


def estimate(operator: gpsimd.OperatorOp, target: Target) -> OperatorCost:
    estimator, body, ops = Estimator(target), operator.body.block, list(operator.walk())
    tiles, c = len(body.args), target.cycles
    cycles = c.dispatch + c.entry + tiles * _TILE_INSTRUCTIONS * c.issue + estimator.cycles(body)
    instructions = tiles * _TILE_INSTRUCTIONS + estimator.instructions(body)
    arrays = [op.memref.type for op in ops if isinstance(op, gpsimd.DataOp)]
    return OperatorCost(
        cycles / target.timing.gpsimd_ghz,
        _FIXED_BYTES + _BYTES_PER_INSTRUCTION * instructions,
        sum(array.element_count() * element_bytes(array) for array in arrays),
        any(map(is_soft_float, ops)),
    )
