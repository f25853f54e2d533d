"""Applying rules to the body of a map until none fires."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.transforms.common_subexpression_elimination import cse

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.dialects.irregular.map import result_lanes
from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges
from gpsimd_compiler.passes.builder import BodyBuilder

Rule = Callable[[Operation, BodyBuilder], SSAValue | None]
"""Returns a value that equals the op's result in every lane, or None if it does not apply.

A rule that proves something about later values instead passes them to `builder.replace`.
"""


def rewrite_maps(module: ModuleOp, rules: Sequence[Rule]) -> None:
    for op in irregular.maps(module):
        _clean(op.block)
        while _sweep(op, rules):
            _clean(op.block)


def _sweep(region: irregular.MapOp, rules: Sequence[Rule]) -> bool:
    """One pass in program order, so that each rule sees the ranges that earlier ones tightened.

    xDSL's walker visits the users of a replaced op first, which would fix their ranges too early,
    and it drops locations.
    """
    block, changed = region.block, False
    ranges, lane_counts = BodyRanges.of(region), region.lane_counts()
    op = block.first_op
    while op is not None and op.results:
        previous = op.prev_op
        builder = BodyBuilder(InsertPoint.before(op), ranges, lane_counts)
        builder.location = op.location
        found = next((new for rule in rules if (new := rule(op, builder)) is not None), None)
        if found is not None:
            builder.replace(op.results[0], found)
            block.erase_op(op)
        if not builder.has_replaced:
            lane_counts[op.results[0]] = result_lanes(op, lane_counts)
            op = op.next_op
            continue
        op, changed = previous.next_op if previous is not None else block.first_op, True
    return changed


def _clean(block: Block) -> None:
    for op in reversed(list(block.ops)):
        is_pure = op.results and not isinstance(op, irregular.CheckedIndexOp)
        if is_pure and op.results[0].first_use is None:
            block.erase_op(op)
    cse(block)
