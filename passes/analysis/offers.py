"""What replacing one region by a call would gain, and what it would take."""

from __future__ import annotations

from dataclasses import dataclass

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.passes.analysis.blocking import blocking
from gpsimd_compiler.passes.analysis.cost import OperatorCost, instructions_ns, operator_cost
from gpsimd_compiler.passes.analysis.stages import Stages


@dataclass(frozen=True)
class Offer:
    region: irregular.MapOp
    members: list[nki.InstructionOp]
    builtin_ns: float
    operator: OperatorCost | None
    """None if a row does not fit a core."""


def offers(kernel: nki.KernelOp) -> list[Offer]:
    found: list[Offer] = []
    marked = irregular.members(kernel)
    for region in irregular.maps_of(kernel):
        members, stages = [op for op, _ in marked[region.symbol]], Stages(region)
        blocks = blocking(region, stages)
        cost = operator_cost(stages, blocks) if blocks is not None else None
        found.append(Offer(region, members, instructions_ns(members), cost))
    return found
