"""Applying rules to the body of a map until none fires."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.common_subexpression_elimination import cse
from xdsl.utils.hints import isa

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.dialects.irregular.map import result_lanes
from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges
from gpsimd_compiler.passes.maps.builder import BodyBuilder

Rule = Callable[[Operation, BodyBuilder], SSAValue | None]
"""Returns a value that equals the op's result in every lane, or None if it does not apply.

A rule that proves something about later values instead passes them to `builder.replace`.
"""

_MOST_SWEEPS = 1000
_MOST_REWRITES_OF_AN_OP = 5000
"""Of it and of what replaces it. Only rules that go round in a circle come near these."""


def rewrite_maps(module: ModuleOp, rules: Sequence[Rule]) -> None:
    """Tries the rules in order on every op of every map, and erases what is left unused."""
    for op in irregular.maps(module):
        for _ in range(_MOST_SWEEPS):
            _clean(op.block)
            if not _sweep(op, rules):
                break
        else:
            raise RuntimeError(f"the rules never stop rewriting @{op.symbol}")


def _name(rule: Rule) -> str:
    return getattr(rule, "__name__", repr(rule))


def _apply_first(rules: Sequence[Rule], op: Operation, builder: BodyBuilder) -> Rule | None:
    """Returns the rule that replaced the op."""
    result = op.results[0]
    for rule in rules:
        if (found := cast(object, rule(op, builder))) is None:
            continue
        if not isa(found, SSAValue) or found is result or found.type != result.type:
            wrong = f"a value of {found.type}" if isa(found, SSAValue) else type(found).__name__
            raise TypeError(
                f"expected the rule {_name(rule)} to return None or another value of {result.type} "
                f"for {op.name}, found {'its own result' if found is result else wrong}"
            )
        builder.replace(result, found)
        Rewriter.erase_op(op)
        return rule
    return None


def _sweep(region: irregular.MapOp, rules: Sequence[Rule]) -> bool:
    """One pass in program order, so that each rule sees the ranges that earlier ones tightened.

    xDSL's walker visits the users of a replaced op first, which would fix their ranges too early,
    and it drops locations.
    """
    block, changed = region.block, False
    ranges, lane_counts = BodyRanges.of(region), region.lane_counts()
    op, unseen, fired = block.first_op, set(block.ops), list[Rule]()
    while op is not None and op.results:
        if op in unseen:
            unseen.remove(op)
            fired.clear()
        if len(fired) > _MOST_REWRITES_OF_AN_OP:
            names = ", ".join(sorted(set(map(_name, fired[len(fired) // 2 :]))))
            raise RuntimeError(f"rules keep rewriting what they have built: {names}")
        previous = op.prev_op
        builder = BodyBuilder(InsertPoint.before(op), ranges, lane_counts)
        builder.location = op.location
        if (rule := _apply_first(rules, op, builder)) is not None:
            fired.append(rule)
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
