from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from gpsimd_compiler.rules import (
    SIMPLIFICATIONS,
    BodyBuilder,
    irregular,
    literal_values,
    rewrite_maps,
)


def halve_in_integers(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """`round(float(x) * 0.5)` is `(x + (x >> 1 & 1)) >> 1`: a tie goes to the even side."""
    if not isinstance(op, irregular.RoundOp) or op.to_unsigned is not None:
        return None
    product = op.value.owner
    if not isinstance(product, arith.MulfOp) or literal_values(product.rhs) != [0.5]:
        return None
    if not isinstance(conversion := product.lhs.owner, arith.SIToFPOp):
        return None
    x = conversion.input
    low, high = builder.ranges.integer(x).signed
    if max(-low, high) > 2**24:
        return None  # The conversion to float32 may round.
    is_odd = builder.binary(arith.AndIOp, builder.binary(arith.ShRSIOp, x, 1), 1)
    return builder.binary(arith.ShRSIOp, builder.binary(arith.AddiOp, x, is_odd), 1)


@dataclass(frozen=True)
class RaiseHalving(ModulePass):
    """Halves integers without float32, where they are known to lie within 2**24."""

    name = "raise-halving"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        rewrite_maps(op, [halve_in_integers, *SIMPLIFICATIONS])
