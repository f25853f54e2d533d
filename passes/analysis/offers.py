"""What replacing one region by a call would gain, and what it would take."""

from __future__ import annotations

from dataclasses import dataclass

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.cost import OperatorCost, operator_cost
from gpsimd_compiler.passes.analysis.timeline import timeline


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
        members = [op for op, _ in marked[region.symbol]]
        alone = timeline(members, target_of(kernel).timing, keep_unused=True)
        found.append(Offer(region, members, alone.ns, operator_cost(region)))
    return found
