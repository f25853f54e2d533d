from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.transforms.dead_code_elimination import region_dce

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.passes.analysis.cost import fastest_schedule
from gpsimd_compiler.passes.analysis.stages import Stages
from gpsimd_compiler.passes.maps.operator_builder import build_operator
from gpsimd_compiler.passes.operators import fastest_operator
from gpsimd_compiler.passes.operators.code import DoesNotFit


@dataclass(frozen=True)
class ScheduleOperators(ModulePass):
    """Turns each map and idiom into a `gpsimd.operator`: the loops, buffers and copies of one core.

    Rows are shared evenly among the cores and cut into blocks that fit the stack. With several
    blocks, copies in both directions overlap the computing. The size of a block, the order
    of the loops over rows and lanes, and their unrolling are chosen by estimated cycles. An idiom
    gets the fastest of the operators that `passes/operators` has for it.

    Preconditions: the map has at least one input and one output, no 64-bit values, and rows that
    fit; `select-regions` has checked the last.

    Limits: every value that crosses between loops has its own place in the work buffer.
    """

    name = "schedule-operators"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for region in irregular.maps(op):
            where = source_line(region)
            if not region.inputs or not region.outputs:
                raise InputError(
                    f"expected @{region.symbol} to have inputs and outputs", where=where
                )
            if (schedule := fastest_schedule(region)) is None:
                raise InputError(f"a row of @{region.symbol} does not fit a core", where=where)
            operator = build_operator(region, Stages(region), schedule.blocks, schedule.shapes)
            Rewriter.replace_op(region, operator)
            region_dce(operator.body)
        for idiom in irregular.idioms(op):
            try:
                Rewriter.replace_op(idiom, fastest_operator(idiom)[0])
            except DoesNotFit as limit:
                message = f"@{idiom.symbol} can have no operator: {limit}"
                raise InputError(message, where=source_line(idiom)) from None
        irregular.erase_unused_tables(op)
