"""Copies between int32 and uint32, which convert values where people expect them to keep bits."""

from __future__ import annotations

from collections.abc import Iterator

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.symbols import COPIES, WORDS
from gpsimd_compiler.passes.analysis.intervals import IntRange
from gpsimd_compiler.passes.hazards.hazard import Hazard
from gpsimd_compiler.passes.hazards.integer_flow import IntegerFlow


def changes_sign(op: nki.InstructionOp) -> bool:
    """For an instruction that goes through float32."""
    return op.instruction in COPIES and op.view("src").dtype in WORDS


def may_saturate(flow: IntegerFlow, position: int, op: nki.InstructionOp) -> bool:
    if not changes_sign(op):
        return False
    lanes = flow.ranges.facts[position].operands.get("src")
    # Read as signed, exactly the values that the other type lacks are negative.
    return lanes is None or any(isinstance(one, IntRange) and one.signed[0] < 0 for one in lanes)


def saturating_copies(flow: IntegerFlow) -> Iterator[Hazard]:
    for position, op in flow.float32_steps():
        if not may_saturate(flow, position, op) or not flow.is_credible(position):
            continue
        src, dst = op.view("src").dtype, op.view("dst").dtype
        loss = "negative values become 0" if dst.is_unsigned else "2^31 and more become 2^31 - 1"
        yield Hazard(
            op,
            "saturating-copy",
            f"{op.instruction}: on a device {src} goes to {dst} through float32, so {loss} and "
            "values above 2^24 lose their low bits",
            f"to keep the bits, use src.view(nl.{dst}); if the values are small, give --range",
        )
