from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, i64
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.passes.analysis.body_ranges import literal_values
from gpsimd_compiler.passes.maps.builder import BodyBuilder, width
from gpsimd_compiler.passes.rules.driver import rewrite_maps
from gpsimd_compiler.passes.simplify_regions import SIMPLIFICATIONS

LARGEST_DIVISOR = 1 << 30
"""The fraction of `_remainder` is up to 4 too large, and 4 * divisor must not pass 2**32."""


def fraction_factors(divisor: int) -> tuple[int, int]:
    """What a high and a low word take from the fractional part of a quotient, in units of 2**-64.

    Both are rounded down, and the low word of the second is the high word of the first.
    """
    return (-(1 << 32) % divisor << 64) // divisor, (-1 % divisor << 64) // divisor


class _Words(NamedTuple):
    low: SSAValue
    high: SSAValue


def _constant(builder: BodyBuilder, values: Sequence[float], name: str | None) -> _Words:
    low, high = (
        builder.constant([int(v) >> shift for v in values], name=name and f"{name}_{half}")
        for half, shift in (("low", 0), ("high", 32))
    )
    return _Words(low, high)


def _sum(builder: BodyBuilder, *terms: SSAValue) -> SSAValue:
    return reduce(lambda a, b: builder.binary(arith.AddiOp, a, b), terms)


def _add(builder: BodyBuilder, a: _Words, b: _Words) -> _Words:
    low = _sum(builder, a.low, b.low)
    carry = builder.resize(builder.add(arith.CmpiOp(low, a.low, "ult")), 32)
    return _Words(low, _sum(builder, a.high, b.high, carry))


def _multiply(builder: BodyBuilder, a: _Words, b: _Words) -> _Words:
    carried = builder.binary(gpsimd.MulHighOp, a.low, b.low)
    crossed = [builder.binary(arith.MuliOp, x, y) for x, y in ((a.low, b.high), (a.high, b.low))]
    return _Words(builder.binary(arith.MuliOp, a.low, b.low), _sum(builder, carried, *crossed))


def _shift(builder: BodyBuilder, left: bool, a: _Words, count: int) -> _Words:
    along, against = (arith.ShLIOp, arith.ShRUIOp) if left else (arith.ShRUIOp, arith.ShLIOp)
    behind, ahead = a if left else reversed(a)
    if count >= 32:
        behind, ahead = builder.constant(0), builder.binary(along, behind, count - 32)
    elif count > 0:
        crossing = builder.binary(against, behind, 32 - count)
        ahead = builder.binary(arith.OrIOp, builder.binary(along, ahead, count), crossing)
        behind = builder.binary(along, behind, count)
    return _Words(behind, ahead) if left else _Words(ahead, behind)


def _remainder(builder: BodyBuilder, a: _Words, divisors: Sequence[int]) -> _Words:
    """The top 32 bits of the fractional part of a / p, times p.

    All that is rounded down is subtracted, so the fraction is never too small. It needs no bias,
    and the result no correction.
    """
    of_high, of_low = zip(*map(fraction_factors, divisors), strict=True)
    wrap = _constant(builder, of_high, "wrap")
    taken = [
        builder.binary(arith.MuliOp, a.high, wrap.high),
        builder.binary(gpsimd.MulHighOp, a.high, wrap.low),
        builder.binary(gpsimd.MulHighOp, a.low, wrap.high),
    ]
    # Negated, the high word of the second factor is small: 2**32 / p, rounded up.
    inverse = builder.constant([-(factor >> 32) % (1 << 32) for factor in of_low], name="inverse")
    given = builder.binary(arith.MuliOp, a.low, inverse)
    fraction = builder.binary(arith.SubiOp, given, _sum(builder, *taken))
    modulus = builder.constant(divisors, name="modulus")
    rest = builder.add(gpsimd.MulHighOp(fraction, modulus), "remainder")
    fraction.name_hint = "fraction"
    return _Words(rest, builder.constant(0))


def _expand(op: Operation, words: dict[SSAValue, _Words], builder: BodyBuilder) -> _Words:
    if (values := literal_values(op.results[0])) is not None:
        return _constant(builder, values, op.results[0].name_hint)
    if isinstance(op, arith.ExtUIOp):
        return _Words(builder.resize(op.input, 32), builder.constant(0))
    if isinstance(op, arith.SignlessIntegerBinaryOperation):
        a, b = words[op.lhs], words[op.rhs]
        listed = [int(value) for value in literal_values(op.rhs) or []]
        if isinstance(op, arith.AddiOp | arith.MuliOp):
            return (_add if isinstance(op, arith.AddiOp) else _multiply)(builder, a, b)
        if isinstance(op, arith.AndIOp | arith.OrIOp | arith.XOrIOp):
            return _Words(*(builder.binary(type(op), x, y) for x, y in zip(a, b, strict=True)))
        if isinstance(op, arith.ShLIOp | arith.ShRUIOp) and len(listed) == 1:
            return _shift(builder, isinstance(op, arith.ShLIOp), a, listed[0] % 64)
        is_divisible = listed and all(0 < divisor <= LARGEST_DIVISOR for divisor in listed)
        if isinstance(op, arith.RemUIOp) and is_divisible:
            return _remainder(builder, a, listed)
    raise InputError(f"this 64-bit {op.name} has no 32-bit expansion", where=source_line(op))


def _expand_map(region: irregular.MapOp) -> None:
    words: dict[SSAValue, _Words] = {}
    for op in list(region.block.ops):
        builder = BodyBuilder(InsertPoint.before(op))
        builder.location = op.location
        if isinstance(op, arith.TruncIOp) and op.input in words:
            builder.replace(op.result, builder.resize(words[op.input].low, width(op.result)))
        elif any(value.type == i64 for value in (*op.operands, *op.results)):
            words[op.results[0]] = _expand(op, words, builder)


@dataclass(frozen=True)
class ExpandWideArithmetic(ModulePass):
    """Rewrites 64-bit arithmetic in maps as 32-bit instructions, without calls or divisions.

    A remainder by a constant p takes five multiplications and no branch: four build the top word of
    the fractional part of x / p, and the fifth scales it by p.

    Preconditions: the 64-bit ops are sums, products, bitwise ops, shifts by one constant, and
    remainders by constants up to 2**30, which is all that the raising passes build.

    Limits: any other 64-bit op is an error.
    """

    name = "expand-wide-arithmetic"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for region in irregular.maps(op):
            _expand_map(region)
        rewrite_maps(op, SIMPLIFICATIONS)
