"""Float32 sums in 64-bit fixed point, each scaled by its own largest term.

That is faster than adding in soft-float, and does not lose more the more terms there are.
"""

from __future__ import annotations

from xdsl.dialects import arith

from gpsimd_compiler.dialects.irregular.scatter_add import GUARD_BITS
from gpsimd_compiler.passes.operators.code import Code
from gpsimd_compiler.passes.operators.words import Word

SIGN = 0x80000000
INFINITY = 0x7F800000
NAN = 0x7FC00000
SPECIAL_EXPONENT = 0xFF
_FRACTION_BITS = 23


def _sign_mask(word: Word) -> Word:
    return word.combined(arith.ShRSIOp, 31)


def exponent_of(bits: Word) -> Word:
    """Biased. Subnormals have the scale of the least normal numbers."""
    return (bits >> _FRACTION_BITS & SPECIAL_EXPONENT).max(1)


def with_term(low: Word, high: Word, bits: Word, exponent: Word, scale: Word) -> tuple[Word, Word]:
    """Adds a float with this exponent to a sum whose largest term has the exponent `scale`."""
    significand = (bits & SIGN - 1) - (exponent - 1 << _FRACTION_BITS)
    gap, sign = (scale - exponent).named("gap"), _sign_mask(bits).named("sign")
    near = gap.min(GUARD_BITS).named("near")
    term = ((significand >> (gap - near).min(31) ^ sign) - sign).named("term")
    total = (low + (term << GUARD_BITS - near)).named("total")
    upper = term.combined(arith.ShRSIOp, (near + (32 - GUARD_BITS)).min(31))
    return total, high + upper + (total < low).as_word()


def rounded(code: Code, low: Word, high: Word, scale: Word) -> Word:
    """The nearest float32, ties to even, and +0.0 in place of -0.0."""
    sign = _sign_mask(high).named("sign")
    high = ((high ^ sign) + (sign & low.equals(0).as_word())).named("upper")
    low = ((low ^ sign) - sign).named("lower")
    is_short = high.equals(0)
    top, rest = is_short.pick(low, high).named("top"), is_short.pick(0, low).named("rest")
    zeros = top.leading_zeros().min(31).named("zeros")
    leading = top << zeros | rest >> 1 >> 31 - zeros | (rest << zeros).min(1)
    exponent = scale + is_short.pick(31, 63) - zeros - (_FRACTION_BITS + GUARD_BITS)
    significand = code.variable("significand", leading)
    field = code.variable("field", exponent - 1)
    with code.when(field.get().compared("slt", 0), taken=0):
        cut = (0 - field.get()).min(31).named("cut")
        significand.set(significand.get() >> cut | (significand.get() << 32 - cut).min(1))
        # Whatever is left after the longest cut is far below half of the least subnormal.
        field.set(0)
    kept = (significand.get() >> 8).named("kept")
    carry = (significand.get() & 0xFF) + (kept & 1) + 0x7F >> 8
    # The leading one restores the exponent, and a carry out of rounding raises it.
    size = ((field.get() << _FRACTION_BITS) + kept + carry).min(INFINITY)
    size = top.equals(0).pick(0, size).named("size")
    return size.equals(0).pick(0, size | sign & SIGN)
