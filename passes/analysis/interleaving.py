"""The order of a loop's body that multiplies, in which independent work fills the stalls.

A core issues in order, and upstream clang puts each product and each literal just before its use.
Here ops only move up, and only pure ones, so no value and no effect changes.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, cast

from xdsl.dialects import arith, memref
from xdsl.ir import Block, Operation, OpResult, SSAValue

from gpsimd_compiler.passes.analysis.loop_plans import (
    LoopPlan,
    Resident,
    Together,
    invariant_ops,
    is_word_arithmetic,
    issue_order,
    products,
)
from gpsimd_compiler.passes.analysis.op_costs import integer_constant, needs_literal, op_cost
from gpsimd_compiler.target import TRN3

_REGISTERS = 13
"""Of 16, less the link, the stack pointer and a counter."""
_LEAST_ROOM = 5
_WINDOW = 16
"""How far an op may move up, and how long a literal is kept for another use."""


class Pinned(NamedTuple):
    """An op that is issued here, and not just before its use."""

    op: Operation


@dataclass(frozen=True, eq=False)
class Literal:
    """A constant that is loaded here, for these ops."""

    number: int
    users: list[Operation]


class Awaited(NamedTuple):
    """The next op is the first to use this, and must not move up to it."""

    value: SSAValue | Literal


class Refill:
    """Where a copy of a staggered body issues the loads of the next."""


Issued: TypeAlias = Operation | Together | Pinned | Literal | Awaited | Refill


class _Node(NamedTuple):
    item: Operation | Together | Literal
    reads: list[Hashable]
    result: Hashable | None = None
    cycles: float = 0
    latency: float = 0
    may_move: bool = False


def _nodes(
    order: Sequence[Operation | Together], kept: Collection[Resident], fixed: set[Operation]
) -> list[_Node]:
    c, nodes = TRN3.cycles, list[_Node]()
    loaded: dict[int, tuple[int, Literal]] = {}
    for op in order:
        if isinstance(op, Together) or op in fixed:
            nodes.append(_Node(op, [], None if isinstance(op, Together) else op.results[0]))
            continue
        reads: list[Hashable] = []
        for value in op.operands:
            if (number := integer_constant(value)) is None:
                reads.append(value)
            elif needs_literal(op, number) and (number := number % 2**32) not in kept:
                if number not in loaded or len(nodes) - loaded[number][0] > _WINDOW:
                    literal = Literal(number, [])
                    nodes.append(_Node(literal, [], literal, c.load, c.load_latency, True))
                else:
                    literal = loaded[number][1]
                loaded[number] = len(nodes), literal
                literal.users.append(op)
                reads.append(literal)
        cost, result = op_cost(op, c), op.results[0] if op.results else None
        # A node stands for its first result only.
        is_tracked = not any(isinstance(value, OpResult) and value.index for value in op.operands)
        may_move = is_tracked and is_word_arithmetic(op)
        nodes.append(_Node(op, reads, result, cost.cycles, cost.latency, may_move))
    return nodes


class _Scheduler:
    """Takes the nodes in order, but for a later one that can start while the next must wait."""

    def __init__(self, nodes: list[_Node], room: int, live: set[Hashable]) -> None:
        self._nodes, self._room, self._live, self._now = nodes, room, live, 0.0
        self._uses = Counter(held for node in nodes for held in set(node.reads))
        self._ready: dict[Hashable, float] = {node.result: float("inf") for node in nodes}

    def _start(self, node: _Node) -> float:
        return max([self._now, *(self._ready.get(held, 0) for held in node.reads)])

    def _dying(self, node: _Node) -> set[Hashable]:
        return {held for held in node.reads if held in self._live and self._uses[held] == 1}

    def _filler(self) -> _Node | None:
        if self._start(self._nodes[0]) <= self._now:
            return None
        has_room = len(self._live) < self._room
        for node in self._nodes[1:_WINDOW]:
            if node.may_move and self._start(node) <= self._now and (has_room or self._dying(node)):
                return node
        return None

    def take(self) -> tuple[_Node, bool]:
        """The next node, and whether it has moved up."""
        filler = self._filler()
        self._nodes.remove(node := filler or self._nodes[0])
        self._live -= self._dying(node)
        self._uses.subtract(set(node.reads))
        self._ready[node.result] = self._start(node) + node.latency
        self._now = self._start(node) + node.cycles
        if node.cycles and self._uses[node.result]:
            self._live.add(node.result)
        return node, filler is not None


def interleaved(block: Block, plan: LoopPlan, kept: Collection[Resident]) -> Sequence[Issued]:
    """What a block of a loop with this plan spells, given the residents that are `kept`."""
    order = issue_order(block, plan)
    if not plan.walks or not (slow := products(block, plan.absorbed)):
        return order
    constants = [op for op in order if isinstance(op, arith.ConstantOp)]
    rest = [op for op in order if not isinstance(op, arith.ConstantOp)]
    nodes = _nodes(rest, kept, fixed := invariant_ops(block))
    outer = {
        value
        for op in rest
        if isinstance(op, Operation) and op not in fixed
        for value in op.operands[: isinstance(op, memref.StoreOp) if op in plan.walks else None]
        if integer_constant(value) is None
        and (value.owner in fixed or not block.is_ancestor(value.owner))
    }
    held = len(outer) + len(kept) + len({walk.cursor for walk in plan.walks.values()})
    ahead = set[Hashable](load.res for load in plan.ahead)
    scheduler = _Scheduler(nodes, max(_LEAST_ROOM, _REGISTERS - held), ahead)

    issued, left = list[Issued](constants), len(slow)
    unused: dict[Hashable, int] = {}
    while nodes:
        (item, reads, result, *_), has_moved = scheduler.take()
        apart = [held for held in reads if held in unused and unused.pop(held) < len(issued)]
        issued += [Awaited(cast(SSAValue | Literal, held)) for held in apart]
        is_slow = isinstance(item, Operation) and item in slow
        if isinstance(item, Operation) and (has_moved or is_slow):
            issued.append(Pinned(item))
        else:
            issued.append(item)
        if is_slow or isinstance(item, Literal):
            unused[result] = len(issued)
        left -= is_slow
        if is_slow and not left and plan.ahead and plan.is_staggered:
            issued.append(Refill())
    return issued
