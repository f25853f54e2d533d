from __future__ import annotations

from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges
from gpsimd_compiler.passes.builder import BodyBuilder
from gpsimd_compiler.passes.rules.driver import rewrite_maps
from gpsimd_compiler.passes.rules.limbs import Limbs
from gpsimd_compiler.passes.rules.native_words import Native
from gpsimd_compiler.passes.simplify_regions import SIMPLIFICATIONS

_CUTS = (arith.ShRUIOp, arith.ShRSIOp, arith.AndIOp)
_LEAST_SAVING = 3
"""In instructions. Some of those that a value needs now may stay for the sake of others."""


def _pays(op: Operation, native: Native) -> bool:
    """Whether the ops between its words and the op cut limbs, and are clearly more."""
    words, enough = {word.source for word in native.words}, native.instructions + _LEAST_SAVING
    seen, pending, has_cut = {op}, [op], False
    while pending:
        current = pending.pop()
        has_cut |= isinstance(current, _CUTS)
        if has_cut and len(seen) >= enough:
            return True
        for owner in (operand.owner for operand in current.operands if operand not in words):
            if isinstance(owner, Operation) and owner.operands and owner not in seen:
                seen.add(owner)
                pending.append(owner)
    return False


def _raise_map(region: irregular.MapOp) -> bool:
    ops, ranges = list(region.block.ops), BodyRanges.of(region)
    if not any(isinstance(op, _CUTS) for op in ops):
        return False
    limbs, lanes = Limbs(ranges), region.lane_counts()
    for op in ops:
        limbs.add(op)
    # From the results backwards, so that no limb is rebuilt whose word is raised as a whole.
    needed, chosen = set[SSAValue](), list[tuple[Operation, Native]]()
    for op in reversed(ops):
        if op.results and op.results[0] not in needed:
            if isinstance(op, irregular.CheckedIndexOp):
                needed.update(op.operands)
            continue
        native = limbs.native(op.results[0]) if op.results else None
        words = [cast(SSAValue, word.source) for word in native.words] if native else []
        keeps_lanes = bool(words) and max(lanes[word] for word in words) == lanes[op.results[0]]
        if native is not None and keeps_lanes and _pays(op, native):
            chosen.append((op, native))
            needed.update(words)
        else:
            needed.update(op.operands)
    for op, native in chosen:
        builder = BodyBuilder(InsertPoint.before(op))
        builder.location = op.location
        builder.replace(op.results[0], native.build(builder, lambda w: cast(SSAValue, w.source)))
        if native.bits == 32:
            region.note_raised("limbs")
    return bool(chosen)


@dataclass(frozen=True)
class RaiseLimbs(ModulePass):
    """Turns arithmetic on limbs into native sums, rotations, and low and high words of products.

    Every integer is written as an exact polynomial in whole words and their floors by powers of
    two. A value in which the limbs and carries cancel is computed from the words instead. So the
    widths of the limbs, the order of the terms and of the carries, and whether an operand is a
    constant make no difference, and a lost carry or a wrong partial product leaves terms that block
    the rule.

    Preconditions: `simplify-regions` has turned the limbs' float32 arithmetic into integers, which
    it does only where no sum or product can pass 2**24.

    Limits: limbs are cut by shifts and masks, and carries by those or by comparisons. Limbs that
    lie in the lanes of one value, and constants that differ from lane to lane, are taken for words.
    """

    name = "raise-limbs"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if [region for region in irregular.maps(op) if _raise_map(region)]:
            rewrite_maps(op, SIMPLIFICATIONS)
