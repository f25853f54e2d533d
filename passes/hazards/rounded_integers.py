"""Integers that may pass 2^24 where an engine computes in float32."""

from __future__ import annotations

from collections.abc import Iterator

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.symbols import COMPARISONS
from gpsimd_compiler.passes.hazards.hazard import Hazard
from gpsimd_compiler.passes.hazards.integer_flow import IntegerFlow, Origin
from gpsimd_compiler.passes.hazards.saturating_copies import changes_sign, may_saturate
from gpsimd_compiler.target import FLOAT32_EXACT

_HASH_FACTOR = 1 << 16
"""A factor with more significant bits than this is no stride."""


def rounded_integers(flow: IntegerFlow) -> Iterator[Hazard]:
    for position, op in flow.float32_steps():
        if may_saturate(flow, position, op) or not _may_round(flow, position, op):
            continue
        if not flow.is_credible(position) and not _has_wide_constant(op):
            continue
        fix = (
            f"to keep the bits, use src.view(nl.{op.view('dst').dtype})"
            if changes_sign(op)
            else "use nisa.tensor_tensor on three int32 tiles in SBUF with the default engine, "
            "which is exact (nisa.memset makes a tile of a constant)"
        )
        if flow.origin(position) is Origin.ARGUMENT:
            fix += "; if the values are small, give --range"
        yield Hazard(
            op,
            "rounded-integer",
            f"{op.instruction}: integers may pass 2^24 here, and a device works in float32, so "
            "they lose their low bits, and saturate instead of wrapping",
            fix,
        )


def _may_round(flow: IntegerFlow, position: int, op: nki.InstructionOp) -> bool:
    facts = flow.ranges.facts[position]
    if facts.result is not None:
        return facts.rounds_integers
    return flow.origin(position) is Origin.ARGUMENT and COMPARISONS.isdisjoint(op.operators)


def _has_wide_constant(op: nki.InstructionOp) -> bool:
    """Whether a constant alone shows that the work is on whole words."""
    arguments = op.arguments
    for operator, operand in (("op0", "operand0"), ("op1", "operand1")):
        value = arguments.get(operand)
        if not isinstance(value, int | float) or not 0 < abs(value) < 1 << 32:
            continue
        whole = abs(int(value))
        odd_part = whole // (whole & -whole or 1)
        if arguments[operator] == "multiply" and odd_part > _HASH_FACTOR:
            return True
        if arguments[operator] in ("add", "subtract") and odd_part > FLOAT32_EXACT:
            return True
    return False
