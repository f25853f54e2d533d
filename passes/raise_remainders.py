from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.analysis.body_ranges import literal_values
from gpsimd_compiler.passes.expand_wide_arithmetic import LARGEST_DIVISOR
from gpsimd_compiler.passes.maps.builder import BodyBuilder, width
from gpsimd_compiler.passes.rules.corrections import Remainder, followers, remainders
from gpsimd_compiler.passes.rules.driver import rewrite_maps
from gpsimd_compiler.passes.rules.integers import summands
from gpsimd_compiler.passes.rules.quotients import Quotient, estimated_quotient
from gpsimd_compiler.passes.simplify_regions import SIMPLIFICATIONS


def _corrected_quotient(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """An estimated quotient and its corrections are a remainder, if every case ends in [0, p)."""
    if (quotient := estimated_quotient(op, builder.ranges)) is None:
        return None
    ops = followers(quotient)
    widths = {len(literal_values(value) or [0]) for user in ops for value in user.operands}
    if len(widths := (widths | {len(quotient.estimates)}) - {1}) > 1:
        return None
    if not (first := remainders(quotient, ops, 0)):
        return None
    lanes = [first, *(remainders(quotient, ops, lane) for lane in range(1, max(widths, default=1)))]
    # The quotient itself stays: it is the values after it that are replaced.
    for value in first:
        is_proved = all(value in lane and lane[value].divisor <= LARGEST_DIVISOR for lane in lanes)
        if is_proved and value.first_use is not None:
            builder.replace(
                value, _build_remainder(quotient, [lane[value] for lane in lanes], builder)
            )
    return None


def _build_remainder(quotient: Quotient, lanes: list[Remainder], builder: BodyBuilder) -> SSAValue:
    divisors, addends = zip(*lanes, strict=True)
    dividend = builder.resize(quotient.dividend, 64)
    if min(estimate.dividends[0] for estimate in quotient.estimates) < 0:
        # Read a negative dividend as signed, and lift it by a multiple of the divisor.
        biased = builder.binary(arith.XOrIOp, quotient.dividend, 1 << 31)
        lift = builder.constant([-(1 << 31) % divisor for divisor in divisors], i64)
        dividend = builder.binary(arith.AddiOp, builder.resize(biased, 64), lift)
    wide = builder.binary(arith.RemUIOp, dividend, builder.constant(divisors, i64, "modulus"))
    return builder.binary(arith.AddiOp, builder.resize(wide, 32), builder.constant(addends))


def _narrow_remainder(value: SSAValue) -> arith.RemUIOp | None:
    inner = value.owner.input.owner if isinstance(value.owner, arith.TruncIOp) else None
    return inner if isinstance(inner, arith.RemUIOp) and width(inner.result) == 64 else None


def _merge_horner_step(op: Operation, builder: BodyBuilder) -> SSAValue | None:
    """`((y mod p) * k + d) mod p` is `(y * k + d) mod p`, if neither sum wraps around."""
    if not isinstance(op, arith.RemUIOp) or not isinstance(op.lhs.owner, arith.ExtUIOp):
        return None
    if (width(op.lhs.owner.input), width(op.result)) != (32, 64):
        return None
    ranges = builder.ranges
    if literal_values(op.rhs) is None or (terms := summands(op.lhs.owner.input, ranges)) is None:
        return None
    for term, digit in (terms, terms[::-1]):
        scale = term.owner
        if not isinstance(scale, arith.ShLIOp | arith.MuliOp):
            continue
        inner, listed = _narrow_remainder(scale.lhs), literal_values(scale.rhs)
        if inner is None or listed is None or literal_values(inner.rhs) != literal_values(op.rhs):
            continue
        is_shift = isinstance(scale, arith.ShLIOp)
        if min(listed) < 0 or (is_shift and max(listed) > 31):
            continue
        factors = [1 << int(value) if is_shift else int(value) for value in listed]
        rest, wide, most = (ranges.integer(v).unsigned[1] for v in (inner.result, inner.lhs, digit))
        if (rest * max(factors) + most) >> 32 or (wide * max(factors) + most) >> 64:
            continue
        scaled = builder.binary(arith.MuliOp, inner.lhs, builder.constant(factors, i64))
        dividend = builder.binary(arith.AddiOp, scaled, builder.resize(digit, 64))
        return builder.binary(arith.RemUIOp, dividend, op.rhs)
    return None


@dataclass(frozen=True)
class RaiseRemainders(ModulePass):
    """Turns long division by float32 estimates into one 64-bit remainder.

    A quotient estimated in float32, with corrections that bring the rest into [0, p), becomes
    `x mod p`. Remainders that feed each other digit by digit become one remainder of the whole
    number, and its digits are joined back into the words that they were cut from. The ordinary
    simplifications run alongside, since each step's range is what makes the next one provable.

    Preconditions: the reciprocal and the divisor are constants, which may differ from lane to lane,
    and the divisor is at most 2**30. The estimate's error is bounded for those very constants, and
    the corrections must cover all of it.

    Limits: the bound assumes the worst rounding at each step, so a correction that is missing but
    could only fire in theory also blocks the rule. Numbers beyond 64 bits take several remainders.
    Steps are merged only if each is fully corrected, and all have the same divisor.
    """

    name = "raise-remainders"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        before = {inner for inner in op.walk() if isinstance(inner, arith.RemUIOp)}
        rewrite_maps(op, [_corrected_quotient, _merge_horner_step, *SIMPLIFICATIONS])
        for region in irregular.maps(op):
            if {inner for inner in region.block.ops if isinstance(inner, arith.RemUIOp)} - before:
                region.note_raised("remainders")
