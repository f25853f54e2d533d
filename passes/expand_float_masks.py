from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, f32, i32
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from gpsimd_compiler.passes.maps.builder import BodyBuilder
from gpsimd_compiler.passes.rules.driver import rewrite_maps

_BITS_OF_ONE = 0x3F800000


def _mask_from_bits(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    if not isinstance(op, arith.SIToFPOp | arith.UIToFPOp) or op.input.type != i32:
        return None
    if builder.ranges.integer(op.input).unsigned[1] > 1:
        return None
    return builder.bitcast(builder.binary(arith.MuliOp, op.input, _BITS_OF_ONE), f32)


@dataclass(frozen=True)
class ExpandFloatMasks(ModulePass):
    """Makes a float32 0 or 1 from its bits, in place of a conversion in soft-float.

    Kernels often write a comparison to a float32 tile, to multiply by it.

    Preconditions: no more rules are to run, since they no longer see an integer in the result.

    Limits: the integer must be proven 0 or 1 in every lane.
    """

    name = "expand-float-masks"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rewrite_maps(op, [_mask_from_bits])
