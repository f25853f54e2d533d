"""Integer identities, and everything that ranges alone decide."""

from __future__ import annotations

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges, literal_values
from gpsimd_compiler.passes.analysis.transfer import predicate
from gpsimd_compiler.passes.maps.builder import BodyBuilder, width

_COMMUTATIVE = (arith.AddiOp, arith.MuliOp, arith.AndIOp, arith.OrIOp, arith.XOrIOp)
_SHIFTS = (arith.ShLIOp, arith.ShRUIOp, arith.ShRSIOp)
_EXTREMES = (arith.MinSIOp, arith.MaxSIOp, arith.MinUIOp, arith.MaxUIOp)


def _are_disjoint(left: SSAValue, right: SSAValue, ranges: BodyRanges) -> bool:
    return not any(x.ones & y.ones for x, y in ranges.by_lane(left, right))


def summands(value: SSAValue, ranges: BodyRanges) -> tuple[SSAValue, SSAValue] | None:
    """The operands of a sum, or of an OR that equals one."""
    op = value.owner
    if not isinstance(op, arith.AddiOp | arith.OrIOp):
        return None
    is_sum = isinstance(op, arith.AddiOp) or _are_disjoint(op.lhs, op.rhs, ranges)
    return (op.lhs, op.rhs) if is_sum else None


def fold_known_value(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """A value whose range holds one number in each lane is a constant."""
    result = op.results[0]
    if literal_values(result) is not None or isinstance(op, irregular.CheckedIndexOp):
        return None
    values = builder.ranges.constants(result)
    return builder.constant(values, result.type) if values is not None else None


def move_constant_right(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """`c op x` is `x op c` for a commutative op, so that other rules need look on one side only."""
    if not isinstance(op, _COMMUTATIVE):
        return None
    if literal_values(op.lhs) is None or literal_values(op.rhs) is not None:
        return None
    return builder.binary(type(op), op.rhs, op.lhs)


def drop_neutral_operand(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """Adding 0, multiplying by 1, and masking with every bit that could be set do nothing."""
    if isinstance(op, arith.AndIOp):
        lanes = builder.ranges.by_lane(op.lhs, op.rhs)
        keeps_all = all(mask.constant is not None and not x.ones & ~mask.ones for x, mask in lanes)
        return op.lhs if keeps_all else None
    if isinstance(op, (arith.AddiOp, arith.SubiOp, arith.OrIOp, arith.XOrIOp, *_SHIFTS)):
        return op.lhs if builder.ranges.uniform(op.rhs) == 0 else None
    return op.lhs if isinstance(op, arith.MuliOp) and builder.ranges.uniform(op.rhs) == 1 else None


def drop_mask_of_lost_bits(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """`(x & m) << k` is `x << k` if the mask clears only bits that are shifted out."""
    if not isinstance(op, arith.ShLIOp) or not isinstance(masked := op.lhs.owner, arith.AndIOp):
        return None
    mask, count = builder.ranges.uniform(masked.rhs), builder.ranges.uniform(op.rhs)
    if mask is None or count is None or count >= width(op.result):
        return None
    keeps_rest = (~mask << count) % (1 << width(op.result)) == 0
    return builder.binary(arith.ShLIOp, masked.lhs, op.rhs) if keeps_rest else None


def multiply_to_shift(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """`x * 2**k` is `x << k`."""
    factor = builder.ranges.uniform(op.rhs) if isinstance(op, arith.MuliOp) else None
    if factor is None or factor.bit_count() != 1:
        return None
    return builder.binary(arith.ShLIOp, op.operands[0], factor.bit_length() - 1)


def disjoint_sum_to_or(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """`x + y` and `x ^ y` are `x | y` if no bit can be set in both."""
    if not isinstance(op, arith.AddiOp | arith.XOrIOp):
        return None
    if not _are_disjoint(op.lhs, op.rhs, builder.ranges):
        return None
    return builder.binary(arith.OrIOp, op.lhs, op.rhs)


def cancel_constant(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """`(x + c) - c` is `x`, also where the sum has become an OR."""
    if not isinstance(op, arith.AddiOp | arith.SubiOp):
        return None
    if (terms := summands(op.lhs, builder.ranges)) is None:
        return None
    first, second = builder.ranges.uniform(terms[1]), builder.ranges.uniform(op.rhs)
    if first is None or second is None:
        return None
    total = first + second if isinstance(op, arith.AddiOp) else first - second
    return terms[0] if total % (1 << width(op.result)) == 0 else None


def decide_extreme(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """A minimum or maximum of values whose ranges do not cross is one of them."""
    if not isinstance(op, _EXTREMES):
        return None
    unsigned = isinstance(op, arith.MinUIOp | arith.MaxUIOp)
    for small, large in ((op.lhs, op.rhs), (op.rhs, op.lhs)):
        lanes = builder.ranges.by_lane(small, large)
        if all(x.bounds(unsigned)[1] <= y.bounds(unsigned)[0] for x, y in lanes):
            return small if isinstance(op, arith.MinSIOp | arith.MinUIOp) else large
    return None


def decide_select(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """A choice by a known condition."""
    if not isinstance(op, arith.SelectOp) or (chosen := builder.ranges.uniform(op.cond)) is None:
        return None
    return op.lhs if chosen else op.rhs


def drop_proven_check(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """An index whose range is in bounds needs no check."""
    if not isinstance(op, irregular.CheckedIndexOp):
        return None
    return op.index if builder.ranges.integer(op.index).unsigned[1] < op.bound else None


def drop_round_trip(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """Undoing an extension or a bitcast, or testing an extended truth value, gives it back."""
    inner = op.operands[0].owner if op.operands else None
    if isinstance(op, arith.BitcastOp) and isinstance(inner, arith.BitcastOp):
        return builder.bitcast(inner.input, op.result.type)
    if not isinstance(inner, arith.ExtUIOp):
        return None
    if isinstance(op, arith.TruncIOp | arith.ExtUIOp):
        return builder.resize(inner.input, width(op.result))
    tests_truth = isinstance(op, arith.CmpiOp) and predicate(op) == "ne" and width(inner.input) == 1
    return inner.input if tests_truth and builder.ranges.uniform(op.operands[1]) == 0 else None


def _comparison(value: SSAValue) -> arith.CmpiOp | None:
    """The one whose result this is, as 0 or 1."""
    truth = value.owner.input.owner if isinstance(value.owner, arith.ExtUIOp) else None
    return truth if isinstance(truth, arith.CmpiOp) else None


def merge_range_test(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """`(x >= 0) * (x < n)` is one unsigned comparison, if `n` is not negative."""
    if not isinstance(op, arith.MuliOp | arith.AndIOp):
        return None
    left, right = _comparison(op.lhs), _comparison(op.rhs)
    if left is None or right is None or left.lhs is not right.lhs:
        return None
    low, high = (left, right) if predicate(left) == "sge" else (right, left)
    if predicate(low) != "sge" or builder.ranges.uniform(low.rhs) != 0:
        return None
    if predicate(high) not in ("slt", "sle") or builder.ranges.integer(high.rhs).signed[0] < 0:
        return None
    test = builder.add(arith.CmpiOp(high.lhs, high.rhs, "u" + predicate(high)[1:]))
    return builder.resize(test, width(op.result))


INTEGER_RULES = (
    fold_known_value,
    move_constant_right,
    drop_neutral_operand,
    drop_mask_of_lost_bits,
    multiply_to_shift,
    cancel_constant,
    disjoint_sum_to_or,
    decide_extreme,
    decide_select,
    drop_proven_check,
    drop_round_trip,
    merge_range_test,
)
