"""The constants of a map that a call could pass as inputs, such as a tile's first row number."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.ir import Operation

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.passes.analysis.body_ranges import literal_values
from gpsimd_compiler.passes.analysis.intervals import FloatRange, IntRange

_OFFSETTING = (arith.AddfOp, arith.SubfOp, arith.XOrIOp)
"""Knowing a constant makes these no cheaper, as it does a product, a shift or a mask."""


class Immediate(NamedTuple):
    """A whole number, and an instruction's parameter that holds it."""

    value: int
    op: nki.InstructionOp
    parameter: str


def as_int32(number: float) -> int:
    return IntRange.exactly(32, int(number)).low


def _whole(number: float) -> int | None:
    """None for a float32 that an int32 would not give back exactly."""
    if isinstance(number, int):
        return as_int32(number)
    known = FloatRange.exactly(number)
    return int(number) if known.is_small_integer and not known.negative_zero else None


def offsets(
    region: irregular.MapOp, members: Sequence[nki.InstructionOp]
) -> dict[Operation, Immediate]:
    """The constant ops of the body that are only added, subtracted or XORed."""
    given = {
        whole: Immediate(whole, op, parameter)
        for op in reversed(members)
        for parameter in ("operand1", "operand0")
        if isinstance(number := op.arguments.get(parameter), int | float)
        and (whole := _whole(number)) is not None
    }
    return {
        op: given[whole]
        for op in region.block.ops
        if isinstance(op, arith.ConstantOp)
        and isinstance(op.result.get_user_of_unique_use(), _OFFSETTING)
        and (values := literal_values(op.result)) is not None
        and (whole := _whole(values[0])) is not None
        and whole in given
    }
