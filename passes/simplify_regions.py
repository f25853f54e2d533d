from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.passes.maps.unread_outputs import drop_unread_outputs
from gpsimd_compiler.passes.rules.bit_fields import merge_bit_fields
from gpsimd_compiler.passes.rules.driver import Rule, rewrite_maps
from gpsimd_compiler.passes.rules.floats import FLOAT_RULES
from gpsimd_compiler.passes.rules.integers import INTEGER_RULES
from gpsimd_compiler.passes.rules.takes import TAKE_RULES

SIMPLIFICATIONS: tuple[Rule, ...] = (*INTEGER_RULES, *TAKE_RULES, *FLOAT_RULES, merge_bit_fields)


@dataclass(frozen=True)
class SimplifyRegions(ModulePass):
    """Removes from each map what its value ranges show to be needless.

    Folds constants, drops masks, clamps and bounds checks that cannot matter, composes lane moves,
    rejoins bit fields, and turns float32 arithmetic on whole numbers into integer arithmetic.
    Results that only dead instructions read are no longer computed.

    Preconditions: none beyond a valid `irregular.map`.

    Limits: ranges are intervals and known bits of single values, so nothing that follows from a
    relation between two values is seen. A rounding that they do not rule out stays, and later runs
    in soft-float.
    """

    name = "simplify-regions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in nki.kernels(op):
            drop_unread_outputs(kernel)
        rewrite_maps(op, SIMPLIFICATIONS)
