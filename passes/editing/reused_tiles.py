"""Giving each use of a reused tile an allocation of its own.

A loop that keeps its buffers makes each iteration wait for the one before, although no value passes
between them. With separate tiles, the iterations can share one call.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from xdsl.ir import Operation, SSAValue
from xdsl.utils.disjoint_set import DisjointSet

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.analysis.dependences import NOBODY, Edges, Step, dependences


def redirect(op: nki.ArgumentsOp, tile: SSAValue, move: Callable[[nki.View], nki.View]) -> None:
    """Replaces each of the op's views of a tile, index tiles included."""

    def moved(view: nki.View) -> nki.View:
        if view.index is not None and isinstance(view.index.source, nki.View):
            view = replace(view, index=replace(view.index, source=moved(view.index.source)))
        return move(view) if view.tensor is tile else view

    def rewritten(argument: nki.Argument) -> nki.Argument:
        if isinstance(argument, list):
            return [moved(view) for view in argument]
        return moved(argument) if isinstance(argument, nki.View) else argument

    op.set_arguments({name: rewritten(argument) for name, argument in op.arguments.items()})


def _rename(users: Sequence[Operation], old: SSAValue, new: SSAValue) -> None:
    for user in users:
        assert isinstance(user, nki.ArgumentsOp)
        redirect(user, old, lambda view: replace(view, tensor=new))


def _lives(tile: SSAValue, steps: list[int], edges: Sequence[Edges]) -> list[list[int]]:
    """The steps that use a tile, in groups between which no value passes through it."""
    groups = DisjointSet(steps)
    for step in steps:
        for read in edges[step].reads:
            for writer in read.writers - {NOBODY} if read.view.tensor is tile else ():
                groups.union(step, writer)
    lives: dict[int, list[int]] = defaultdict(list)
    for step in steps:
        lives[groups.find(step)].append(step)
    return list(lives.values())


class SplitTiles:
    """Splits the SBUF tiles that have no name or address and that only instructions use."""

    def __init__(self, kernel: nki.KernelOp) -> None:
        self._block = kernel.body.block
        self._added: dict[nki.AllocOp, tuple[SSAValue, list[Operation]]] = {}
        ops = list(self._block.ops)
        edges = dependences([Step.of(op) for op in ops])
        position: dict[Operation, int] = {
            op: step for step, op in enumerate(ops) if isinstance(op, nki.InstructionOp)
        }
        for alloc in (op for op in ops if isinstance(op, nki.AllocOp) and not op.properties):
            tile, users = alloc.tensor, {use.operation for use in alloc.tensor.uses}
            if tile.type.buffer is nki.Buffer.sbuf and users <= position.keys():
                for life in _lives(tile, sorted(position[user] for user in users), edges)[1:]:
                    self._split(alloc, [ops[step] for step in life])

    def _split(self, alloc: nki.AllocOp, users: list[Operation]) -> None:
        self._block.insert_op_before(fresh := alloc.clone(), users[0])
        fresh.location, fresh.tensor.name_hint = alloc.location, alloc.tensor.name_hint
        _rename(users, alloc.tensor, fresh.tensor)
        self._added[fresh] = (alloc.tensor, users)

    def undo(self) -> None:
        for fresh, (tile, users) in self._added.items():
            _rename(users, fresh.tensor, tile)
            self._block.erase_op(fresh)
