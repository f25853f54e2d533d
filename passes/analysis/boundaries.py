"""Which members of a region might be better left outside it."""

from __future__ import annotations

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.passes.analysis.instruction_costs import cost_of
from gpsimd_compiler.passes.analysis.offers import Offer
from gpsimd_compiler.passes.analysis.op_costs import is_soft_float

STAYS = "stays"
"""The attribute of an instruction that `find-regions` is to keep out of every region."""

_SOFT_FLOAT_WEIGHT = 50
"""About how many integer operations take as long as one in soft-float."""
_LEAST_SAVING = 0.1


def better_outside(offer: Offer) -> list[nki.InstructionOp]:
    """The members whose share of the operator's time is more than they take as they are.

    This only proposes a boundary. Raising may depend on those members, so it must be tried.
    """
    timing = target_of(offer.region).timing
    in_software = {op.location for op in offer.region.block.ops if is_soft_float(op)}
    weights = [
        op.view("dst").size * (_SOFT_FLOAT_WEIGHT if op.location in in_software else 1)
        for op in offer.members
    ]
    per_weight = (offer.operator_ns - timing.least_operator_ns) / sum(weights)
    outside, saving, rest = list[nki.InstructionOp](), 0.0, 0.0
    for op, weight in zip(offer.members, weights, strict=True):
        cost = cost_of(op, timing)
        loss = weight * per_weight - (cost.latency if cost is not None else 0)
        if loss > 0:
            outside.append(op)
            saving += loss
        else:
            rest -= loss
    is_promising = saving > _LEAST_SAVING * offer.operator_ns and rest > timing.least_operator_ns
    if not is_promising:
        return []
    # Beside soft-float, the others' share is overrated: raising may have left nothing of them.
    return [op for op in outside if op.location in in_software] or outside
