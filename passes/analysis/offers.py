"""What replacing one region by a call would gain, and what it would take."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import arith

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.cost import OperatorCost, operator_cost
from gpsimd_compiler.passes.analysis.op_costs import is_soft_float
from gpsimd_compiler.passes.analysis.timeline import timeline

_BITWISE = (arith.AndIOp, arith.OrIOp, arith.XOrIOp, arith.ShLIOp, arith.ShRUIOp, arith.ShRSIOp)
_MOVES = (irregular.ConstantOp, arith.ConstantOp, irregular.TakeOp, irregular.YieldOp)


@dataclass(frozen=True, eq=False)
class Offer:
    region: irregular.MapOp
    members: list[nki.InstructionOp]
    builtin_ns: float
    """For the members, if nothing else ran."""
    operator: OperatorCost | None
    """None if a row does not fit a core."""

    @property
    def operator_ns(self) -> float:
        return self.operator.ns if self.operator is not None else 0

    @property
    def gain_ns(self) -> float:
        return self.builtin_ns - self.operator_ns

    @property
    def found(self) -> str:
        """What the region is, in the user's terms."""
        work = " and ".join(self.region.raised) or _kind_of_work(self.region)
        lanes = max(op.view("dst").lanes for op in self.members)
        return f"{work} on {sum(self.region.tiles)} x {lanes}"


def _kind_of_work(region: irregular.MapOp) -> str:
    ops = [op for op in region.block.ops if not isinstance(op, _MOVES)]
    if any(isinstance(op, irregular.LookupOp) for op in ops):
        return "table lookups"
    if any(map(is_soft_float, ops)):
        return "float32 arithmetic"
    return "bitwise work" if all(isinstance(op, _BITWISE) for op in ops) else "integer arithmetic"


def offers(kernel: nki.KernelOp) -> list[Offer]:
    marked = irregular.members(kernel)
    return [
        offer(region, [op for op, _ in marked[region.symbol]])
        for region in irregular.maps_of(kernel)
    ]


def offer(region: irregular.MapOp, members: list[nki.InstructionOp]) -> Offer:
    alone = timeline(members, target_of(region).timing, keep_unused=True)
    return Offer(region, members, alone.ns, operator_cost(region))
