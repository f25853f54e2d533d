"""How an operator's loops are spelled in C++. The printer and the estimate both follow it.

Upstream clang puts each load just before its use, where it stalls, and builds constants and the
addresses of arrays anew in every trip. Empty `asm` statements prevent both.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias, cast

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import i32
from xdsl.ir import Block, Operation, SSAValue

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.gpsimd.core import is_variable
from gpsimd_compiler.passes.analysis.addressing import Access, Walk, walks
from gpsimd_compiler.passes.analysis.op_costs import (
    constant_trips,
    hint,
    integer_constant,
    is_call,
    is_pure,
    is_soft_float,
    needs_literal,
    unroll_factor,
)

_MOST_AHEAD = 8
_ENOUGH_AHEAD = 4
"""Loads in a row, after which the first has arrived."""
_FOR_VALUES = 10
"""Registers, of 16, less the link, the stack pointer, a counter and its end, and two to work in."""
_MOST_RESIDENTS = 6
_LONG_LOOP = 8

Loop: TypeAlias = scf.ForOp | scf.WhileOp
Resident: TypeAlias = SSAValue | int
"""An array's address or a constant, which is put into a register before a loop."""


class Together(NamedTuple):
    """These loads, which came before, must all be issued before any of their values is used."""

    loads: list[memref.LoadOp]


@dataclass
class LoopPlan:
    copies: int = 1
    """Of the body, in a trip of the C++. If it is 1, any unrolling is left to the compiler."""
    walks: dict[Operation, Walk] = field(default_factory=dict[Operation, Walk])
    early: list[memref.LoadOp] = field(default_factory=list[memref.LoadOp])
    """The loads that read the same if they come before the rest of this and earlier trips."""
    ahead: list[memref.LoadOp] = field(default_factory=list[memref.LoadOp])
    """Those of them that are done for all copies first."""
    is_staggered: bool = False
    """Whether each copy does those of the next instead, while it waits for its last product."""
    absorbed: set[Operation] = field(default_factory=set[Operation])
    """The ops that only computed subscripts for `walks`."""
    room: int = _MOST_AHEAD


def loaded_word(load: memref.LoadOp) -> SSAValue | None:
    """The register that a load from a local array fills, with a narrow element extended."""
    if not load.indices or isinstance(load.memref.owner, gpsimd.HbmOp):
        return None
    if load.res.type == i32:
        return load.res
    user = load.res.get_user_of_unique_use()
    is_extended = isinstance(user, arith.ExtUIOp | arith.ExtSIOp) and user.result.type == i32
    return user.results[0] if user and is_extended and user.parent is load.parent else None


def _calls(loop: Loop) -> bool:
    """Whether every trip calls a function, which leaves few registers."""
    return any(is_call(op) for region in loop.regions for op in region.block.ops)


def invariant_ops(block: Block) -> set[Operation]:
    """The ops of a loop's body that the C++ compiler moves in front of the loop."""
    if not isinstance(loop := block.parent_op(), scf.ForOp | scf.WhileOp):
        return set()
    varying, invariant = set[SSAValue](block.args), set[Operation]()
    written = {op.memref for op in loop.walk() if isinstance(op, memref.StoreOp)}
    for op in block.ops:
        is_fixed = isinstance(op, memref.LoadOp) and (
            isinstance(op.memref.owner, gpsimd.DataOp)
            or (is_variable(op.memref) and op.memref not in written)
        )
        if (is_fixed or is_pure(op) or is_soft_float(op)) and varying.isdisjoint(op.operands):
            invariant.add(op)
        else:
            varying.update(op.results)
    return invariant


def is_word_arithmetic(op: Operation) -> bool:
    is_binary = isinstance(op, arith.SignlessIntegerBinaryOperation | gpsimd.MulHighOp)
    return is_binary and is_pure(op) and op.results[0].type == i32


def products(block: Block, absorbed: Collection[Operation]) -> set[Operation]:
    """The multiplications of each trip, in the body of an `scf.for` that calls nothing."""
    found: set[Operation] = {
        op
        for op in block.ops
        if isinstance(op, arith.MuliOp | gpsimd.MulHighOp)
        and is_word_arithmetic(op)
        and op not in absorbed
        and op.result.first_use is not None
        and not any((integer_constant(v) or 0).bit_count() == 1 for v in op.operands)
    }
    if not found or not isinstance(loop := block.parent_op(), scf.ForOp) or _calls(loop):
        return set()
    return found - invariant_ops(block)


def _early(loop: scf.ForOp, found: dict[Operation, Walk]) -> Iterator[memref.LoadOp]:
    ops = {op: position for position, op in enumerate(loop.walk())}
    if _calls(loop) or any(is_call(op) and op.dialect_name() == "gpsimd" for op in ops):
        return
    stores = [op for op in ops if isinstance(op, memref.StoreOp)]

    def feeds(store: memref.StoreOp, load: memref.LoadOp) -> bool:
        written, read, is_before = found.get(store), found[load], ops[store] < ops[load]
        if written is None or written.cursor != read.cursor:
            return is_before or gpsimd.INDEPENDENT not in loop.attributes
        trips, rest = divmod(written.offset - read.offset, read.cursor.stride)
        return not rest and (trips > 0 or (trips == 0 and is_before))

    for op in (op for op in loop.body.block.ops if isinstance(op, memref.LoadOp)):
        is_candidate = op in found and loaded_word(op)
        if is_candidate and not any(s.memref is op.memref and feeds(s, op) for s in stores):
            yield op


def _absorbed(loop: scf.ForOp, found: dict[Operation, Walk]) -> set[Operation]:
    absorbed: set[Operation] = set()

    def is_subscript(value: SSAValue, user: Operation) -> bool:
        return user in found and value is not user.operands[0]

    for op in reversed(list(loop.walk())):
        is_read = isinstance(op, memref.LoadOp) and is_variable(op.memref)
        if (is_read or is_pure(op)) and not isinstance(op, arith.ConstantOp):
            users = [use.operation for use in op.results[0].uses]
            if all(user in absorbed or is_subscript(op.results[0], user) for user in users):
                absorbed.add(op)
    return absorbed


def _room(loop: scf.ForOp, plan: LoopPlan) -> int:
    """How many loaded values may wait in registers."""
    held: set[object] = {walk.cursor for walk in plan.walks.values()}
    for op in loop.body.block.walk():
        if op not in plan.absorbed:
            for value in op.operands[
                : isinstance(op, memref.StoreOp) if op in plan.walks else None
            ]:
                if (number := integer_constant(value)) is not None:
                    held |= {number} if needs_literal(op, number) else set()
                elif not loop.is_ancestor(value.owner):
                    held.add(value)
    return max(_ENOUGH_AHEAD, min(_MOST_AHEAD, _FOR_VALUES - len(held)))


def plan_loop(loop: Operation) -> LoopPlan:
    if not isinstance(loop, scf.ForOp):
        return LoopPlan()
    unroll, trips = unroll_factor(loop), constant_trips(loop)
    # An outer loop is seldom hot, and its pointers would take registers from the inner ones.
    if unroll == 1 and any(op.regions and isinstance(op, Loop) for op in loop.body.block.walk()):
        return LoopPlan()
    found = walks(loop)
    declares = any(
        isinstance(op, gpsimd.DataOp | memref.AllocaOp) and not is_variable(op.memref)
        for op in loop.walk()
    )
    if not found or declares or trips == 0:
        return LoopPlan()
    # A loop that carries values has been pipelined by its builder, and needs its registers.
    early = [] if loop.iter_args else list(_early(loop, found))
    plan = LoopPlan(min(unroll, trips or unroll), found, early, absorbed=_absorbed(loop, found))
    plan.room = _room(loop, plan)
    may_stagger = 0 < len(early) <= _ENOUGH_AHEAD and plan.copies > 1
    if may_stagger and products(loop.body.block, plan.absorbed):
        plan.ahead, plan.is_staggered = early, True
    elif early:
        fitting = [n for n in range(2, plan.copies + 1) if n * len(early) <= plan.room]
        if copies := max((n for n in fitting if plan.copies % n == 0), default=None):
            plan.copies, plan.ahead = copies, early
    return plan


def _loop_around(op: Operation | Block) -> Loop | None:
    parent = op.parent_op()
    return parent if parent is None or isinstance(parent, Loop) else _loop_around(parent)


def issue_order(block: Block, plan: LoopPlan) -> list[Operation | Together]:
    """The ops that a block of a loop with this plan spells, without those that are `ahead`."""
    done: set[Operation] = {*plan.absorbed, *plan.ahead}
    if _loop_around(block) is None:
        return list(block.ops)
    order: list[Operation | Together] = []
    group: dict[SSAValue, memref.LoadOp] = {}

    def issue(load: memref.LoadOp, word: SSAValue) -> None:
        group[word] = load
        order.extend(dict.fromkeys([load, cast(Operation, word.owner)]))
        done.update((load, cast(Operation, word.owner)))

    def close() -> None:
        for load in plan.early:
            if len(group) < plan.room and load.parent is block and load not in done:
                issue(load, cast(SSAValue, loaded_word(load)))
        if len(group) > 1:
            order.append(Together(list(group.values())))
        group.clear()

    for op in block.ops:
        if op in done:
            continue
        word = loaded_word(op) if isinstance(op, memref.LoadOp) else None
        is_quiet = is_pure(op) or (isinstance(op, memref.LoadOp) and is_variable(op.memref))
        goes_on = is_quiet if word is None else len(group) < _MOST_AHEAD
        if group and not (goes_on and group.keys().isdisjoint(op.operands)):
            close()
        if op in done:
            continue
        if word is None:
            order.append(op)
        else:
            issue(cast(memref.LoadOp, op), word)
    return order


def home(block: Block) -> Loop | None:
    """The loop in front of which the block's residents are set: the nearest that is long."""
    if (loop := _loop_around(block)) is None or _calls(loop):
        return None
    trips = constant_trips(loop) if isinstance(loop, scf.ForOp) else None
    trips = hint(loop, gpsimd.TRIPS) if trips is None else trips
    is_short = trips is not None and trips < _LONG_LOOP
    return (home(cast(Block, loop.parent)) if is_short else None) or loop


def residents(loop: Loop, planned: Callable[[Operation], LoopPlan]) -> list[Resident]:
    """The most used of what the blocks whose `home` it is would otherwise build each time."""
    uses = defaultdict[Resident, float](float)

    def count(block: Block, weight: float, plan: LoopPlan) -> None:
        if not isinstance(block.parent_op(), scf.IfOp) and home(block) is not loop:
            return
        for op in block.ops:
            if op in plan.absorbed:
                continue
            for number in map(integer_constant, op.operands):
                if number is not None and needs_literal(op, number):
                    uses[number % 2**32] += 2 * weight
            if isinstance(op, Access) and op not in plan.walks and _needs_base(op, loop):
                uses[op.memref] += weight
            taken = hint(op, gpsimd.TAKEN, most=1)
            shares = (1, 1) if taken is None else (taken, 1 - taken)
            for region, share in zip(op.regions, shares, strict=False):
                for inner in region.blocks:
                    count(inner, weight * share, plan if isinstance(op, scf.IfOp) else planned(op))

    for region in loop.regions:
        count(region.block, 1, planned(loop))
    ranked = sorted((each for each in uses if uses[each] >= 1 / 16), key=lambda each: -uses[each])
    if sum(isinstance(each, int) for each in ranked) > _MOST_RESIDENTS:
        # So many would be spilled, and the stack is no nearer than the literals.
        ranked = list[Resident](each for each in ranked if not isinstance(each, int))
    return ranked[:_MOST_RESIDENTS]


def _needs_base(op: Access, loop: Loop) -> bool:
    """Whether the address of its array is added to a subscript that the loop computes."""
    owner = op.memref.owner
    if isinstance(owner, gpsimd.HbmOp) or loop.is_ancestor(owner) or not op.indices:
        return False
    first = op.indices[0]
    is_computed = isinstance(first.owner, Operation) and integer_constant(first) is None
    return is_computed and loop.is_ancestor(first.owner)
