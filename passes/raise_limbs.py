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
from gpsimd_compiler.passes.maps.builder import BodyBuilder
from gpsimd_compiler.passes.rules.bitwise_limbs import join_bitwise_limbs
from gpsimd_compiler.passes.rules.driver import rewrite_maps
from gpsimd_compiler.passes.rules.limbs import Limbs, Part
from gpsimd_compiler.passes.rules.native_words import Native
from gpsimd_compiler.passes.simplify_regions import SIMPLIFICATIONS

_CUTS = (arith.ShRUIOp, arith.ShRSIOp, arith.AndIOp)
_LEAST_SAVING = 3
"""In instructions. Some of those that a value needs now may stay for the sake of others."""


def _parts(native: Native) -> list[Part]:
    return [cast(Part, word.source) for word in native.words]


def _replace(op: Operation, native: Native) -> None:
    builder = BodyBuilder(InsertPoint.before(op))
    builder.location = op.location
    values = [
        builder.take([(value, n) for n in lanes]) if lanes else value
        for value, lanes in _parts(native)
    ]
    builder.replace(
        op.results[0], native.build(builder, dict(zip(native.words, values, strict=True)))
    )


def _pays(op: Operation, native: Native) -> bool:
    """Whether the ops between its words and the op cut limbs, and are clearly more."""
    words, enough = {part.value for part in _parts(native)}, native.instructions + _LEAST_SAVING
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
    if not any(isinstance(op, _CUTS) for op in region.block.ops):
        return False
    is_joined = join_bitwise_limbs(region)
    ops, lanes = list(region.block.ops), region.lane_counts()
    limbs = Limbs(BodyRanges.of(region), lanes)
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
        parts = _parts(native) if native is not None else []
        width = max((len(part.lanes) or lanes[part.value] for part in parts), default=0)
        if native is not None and width == lanes[op.results[0]] and _pays(op, native):
            chosen.append((op, native))
            needed.update(part.value for part in parts)
        else:
            needed.update(op.operands)
    for op, native in chosen:
        _replace(op, native)
        if native.bits == 32:
            region.note_raised("limbs")
    return is_joined or bool(chosen)


@dataclass(frozen=True)
class RaiseLimbs(ModulePass):
    """Turns arithmetic on limbs into native sums, rotations, and low and high words of products.

    Every integer is written as an exact polynomial in whole words and their floors by powers of
    two. A value in which the limbs and carries cancel is computed from the words instead. So the
    widths of the limbs, the order of the terms and of the carries, and whether an operand is a
    constant make no difference, and a lost carry or a wrong partial product leaves terms that block
    the rule. Bitwise ops on all the limbs of a word become one op first.

    Preconditions: `simplify-regions` has turned the limbs' float32 arithmetic into integers, which
    it does only where no sum or product can pass 2**24.

    Limits: limbs are cut by shifts and masks, and carries by those or by comparisons. A carry
    that is chosen by a select, or estimated in float32, is not followed. A constant whose limbs
    differ from lane to lane is not put back together.
    """

    name = "raise-limbs"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if [region for region in irregular.maps(op) if _raise_map(region)]:
            rewrite_maps(op, SIMPLIFICATIONS)
