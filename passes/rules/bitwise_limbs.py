"""Making one bitwise op on words of those on their limbs, so that sums can be followed past it."""

from __future__ import annotations

from collections import defaultdict
from itertools import islice
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges
from gpsimd_compiler.passes.maps.builder import BodyBuilder
from gpsimd_compiler.passes.rules.integers import summands
from gpsimd_compiler.passes.rules.limbs import Limbs
from gpsimd_compiler.passes.rules.native_words import Native
from gpsimd_compiler.passes.rules.polynomials import Floor, Polynomial

_Bitwise = arith.XOrIOp | arith.AndIOp | arith.OrIOp

_WIDEST_LIMB = 24
_MOST_CANDIDATES = 32
"""For the next limb of a word, which keeps the search linear."""


class _Limb(NamedTuple):
    op: _Bitwise
    operands: tuple[SSAValue, SSAValue]
    start: int
    bits: int


def _limb_bits(op: Operation, ranges: BodyRanges) -> int | None:
    """The width of a bitwise op on limbs that is neither a mask nor a sum."""
    if not isinstance(op, _Bitwise) or op.result.type != i32 or summands(op.result, ranges):
        return None
    if not isinstance(op, arith.XOrIOp) and ranges.uniform(op.rhs) is not None:
        return None
    bits = max(ranges.integer(operand).ones.bit_length() for operand in op.operands)
    return bits if 0 < bits <= _WIDEST_LIMB else None


class _Joiner:
    def __init__(self, region: irregular.MapOp, ranges: BodyRanges, bits: dict[Operation, int]):
        self._ranges, self._bits, self._lanes = ranges, bits, region.lane_counts()
        self._limbs, self._seen = Limbs(ranges, self._lanes), set[Operation]()

    def run(self, block: Block) -> bool:
        """By depth in such ops, since the limbs of one word have the same."""
        depths, levels = dict[object, int](), defaultdict[int, list[Operation]](list)
        for op in block.ops:
            deepest = max((depths.get(operand.owner, 0) for operand in op.operands), default=0)
            depths[op] = deepest + (op in self._bits)
            levels[depths[op]].append(op)
        changed = False
        for _, ops in sorted(levels.items()):
            free = {op: None for op in ops if op in self._bits and isinstance(op, _Bitwise)}
            for op in list(free):
                if op in free and (word := self._word_from(op, free)):
                    self._join(word)
                    changed = True
                    for limb in word:
                        del free[limb.op]
            for op in ops:
                self._see(op)
        return changed

    def _see(self, op: Operation) -> None:
        self._seen.add(op)
        self._limbs.add(op)

    def _word_from(self, lowest: _Bitwise, free: dict[_Bitwise, None]) -> list[_Limb] | None:
        """Limbs belong together if the carries between them cancel, in both operands."""
        word = [_Limb(lowest, (lowest.lhs, lowest.rhs), 0, self._bits[lowest])]
        sums = [self._limbs.polynomial(operand) for operand in lowest.operands]
        if not any(isinstance(atom, Floor) for total in sums for atom in total.atoms):
            return None
        while (start := word[-1].start + word[-1].bits) < 32:
            others = (op for op in free if type(op) is type(lowest))
            candidates = (
                _Limb(op, operands, start, self._bits[op])
                for op in islice(others, _MOST_CANDIDATES)
                if self._lanes[op.result] == self._lanes[lowest.result]
                and all(op is not limb.op for limb in word)
                for operands in ((op.lhs, op.rhs), (op.rhs, op.lhs))
            )
            for limb in candidates:
                if (extended := self._extended(sums, limb)) is not None:
                    word, sums = [*word, limb], extended
                    break
            else:
                return None
        return word

    def _extended(self, sums: list[Polynomial], limb: _Limb) -> list[Polynomial] | None:
        if (stop := limb.start + limb.bits) > 32:
            return None
        parts = (self._limbs.polynomial(operand) << limb.start for operand in limb.operands)
        extended = [total + part for total, part in zip(sums, parts, strict=True)]
        return extended if all(Native.of(total, stop) is not None for total in extended) else None

    def _join(self, word: list[_Limb]) -> None:
        """Exact for any limbs that fit their places. The ops may be out of order afterwards."""
        anchor = word[0].op
        builder = BodyBuilder(InsertPoint.before(anchor), self._ranges, self._lanes)
        builder.location, previous = anchor.location, anchor.prev_op
        sides: list[SSAValue] = []
        for side in (0, 1):
            total = word[0].operands[side]
            for limb in word[1:]:
                moved = builder.binary(arith.ShLIOp, limb.operands[side], limb.start)
                total = builder.binary(arith.OrIOp, total, moved)
            sides.append(total)
        wholes = (*sides, builder.binary(type(anchor), *sides))
        # Later sums start from the operands' words too, or else they would grow with each round.
        fields: dict[SSAValue, SSAValue] = {}
        for limb in word:
            for old, whole in zip((*limb.operands, limb.op.result), wholes, strict=True):
                if self._ranges.constants(old) is None and self._lanes[old] == self._lanes[whole]:
                    moved = builder.binary(arith.ShRUIOp, whole, limb.start)
                    fields[old] = builder.binary(arith.AndIOp, moved, (1 << limb.bits) - 1)
        assert anchor.parent is not None
        new = anchor.parent.first_op if previous is None else previous.next_op
        while new is not None and new is not anchor:
            self._see(new)
            new = new.next_op
        for old, field in fields.items():
            for use in [use for use in old.uses if use.operation not in self._seen]:
                use.operation.operands[use.index] = field


def _restore_order(block: Block) -> None:
    """Moves each op in front of its first user, if it is not there already."""
    ordered: dict[Operation, None] = {}
    pending = list(block.ops)[::-1]
    while pending:
        owners = (operand.owner for operand in pending[-1].operands)
        if missing := [op for op in owners if isinstance(op, Operation) and op not in ordered]:
            pending += missing
        else:
            ordered[pending.pop()] = None
    for op in ordered:
        op.detach()
    block.add_ops(ordered)


def join_bitwise_limbs(region: irregular.MapOp) -> bool:
    """Returns whether the map has changed."""
    ranges = BodyRanges.of(region)
    bits = {op: count for op in region.block.ops if (count := _limb_bits(op, ranges)) is not None}
    if len(bits) < 2 or not _Joiner(region, ranges, bits).run(region.block):
        return False
    _restore_order(region.block)
    return True
