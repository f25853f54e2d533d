from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import irregular, nki

_Members = Sequence[tuple[nki.InstructionOp, irregular.Member]]


def _sources(region: irregular.MapOp, members: _Members) -> dict[int, nki.View]:
    found, ports = dict[int, nki.View](), region.inputs
    for op, member in members:
        for feed in member.feeds:
            if not isinstance(op.arguments.get(feed.parameter), int | float):
                found.setdefault(feed.input, feed.view(op, ports[feed.input].lanes))
    return found


def _destinations(members: _Members) -> dict[int, nki.View]:
    """Where in HBM each result is stored, or else where its instruction writes it."""
    found: dict[int, nki.View] = {}
    for op, member in members:
        if member.output is None or member.output in found:
            continue
        found[member.output] = own = op.view("dst")
        for user in (use.operation for use in own.tensor.uses):
            if isinstance(user, nki.InstructionOp) and user.instruction == "dma_copy":
                src, dst = user.view("src"), user.view("dst")
                is_own = (src.tensor, src.offset, src.size) == (own.tensor, own.offset, own.size)
                if is_own and not dst.buffer.on_chip:
                    found[member.output] = dst
    return found


def _by_address(count: int, places: dict[int, nki.View]) -> list[int]:
    """The ports of one tensor come together, where the first of them was."""
    leaders: dict[Hashable, int] = {}
    keys = [
        (leaders.setdefault(places[n].tensor, n), places[n].offset * places[n].dtype.size)
        if n in places
        else (n, 0)
        for n in range(count)
    ]
    return sorted(range(count), key=keys.__getitem__)


def _order_ports(region: irregular.MapOp, members: _Members) -> None:
    inputs, outputs, block = region.inputs, region.outputs, region.block
    ins = _by_address(len(inputs), _sources(region, members))
    outs = _by_address(len(outputs), _destinations(members))
    if ins == sorted(ins) and outs == sorted(outs):
        return
    for old in [block.args[n] for n in ins]:
        new = block.insert_arg(old.type, len(block.args))
        new.name_hint = old.name_hint
        old.replace_all_uses_with(new)
        block.erase_arg(old)
    assert block.last_op is not None
    block.last_op.operands = [region.yielded[n] for n in outs]
    region.set_ports([inputs[n] for n in ins], [outputs[n] for n in outs])
    for op, member in members:
        feeds = tuple(replace(feed, input=ins.index(feed.input)) for feed in member.feeds)
        output = None if member.output is None else outs.index(member.output)
        irregular.set_member(op, replace(member, feeds=feeds, output=output))


@dataclass(frozen=True)
class OrderPorts(ModulePass):
    """Puts the inputs and outputs of each map in the order that their data has in memory.

    Columns that are neighbours in a tile, or in the tensor that they are stored to, are then
    neighbours in the call's tile too, so that `coalesce-tiles` and `merge-copies` can join them.

    Preconditions: lifted maps whose members are still in the kernel.

    Limits: a map of several tiles follows the first of them.
    """

    name = "order-ports"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            members = irregular.members(kernel)
            for region in irregular.maps_of(kernel):
                _order_ports(region, members[region.symbol])
