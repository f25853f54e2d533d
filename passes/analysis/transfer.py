"""The range of an op's result in one lane, from the ranges of its operands there."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Attribute, Operation

from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.intervals import (
    ANY_FLOAT,
    FloatRange,
    IntRange,
    Range,
    float_bits,
    float_from_bits,
    hull,
    to_float32,
)

Transfer = Callable[..., Range]
_between = IntRange.between


def anything(type: Attribute) -> Range:
    return IntRange.any(type.bitwidth) if isinstance(type, IntegerType) else ANY_FLOAT


def predicate(op: arith.CmpiOp | arith.CmpfOp) -> str:
    is_integer = isinstance(op, arith.CmpiOp)
    names = arith.CMPI_COMPARISON_OPERATIONS if is_integer else arith.CMPF_COMPARISON_OPERATIONS
    return names[op.predicate.value.data]


def _add(a: IntRange, b: IntRange) -> IntRange:
    ones = a.ones | b.ones if a.ones & b.ones == 0 else -1
    return _between(a.width, a.low + b.low, a.high + b.high, ones)


def _subtract(a: IntRange, b: IntRange) -> IntRange:
    return _between(a.width, a.low - b.high, a.high - b.low)


def _multiply(a: IntRange, b: IntRange) -> IntRange:
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    lowest_bit = (a.ones & -a.ones) * (b.ones & -b.ones)
    return _between(a.width, min(corners), max(corners), -lowest_bit)


def _multiply_high(a: IntRange, b: IntRange) -> IntRange:
    low, high = (x * y >> a.width for x, y in zip(a.unsigned, b.unsigned, strict=True))
    return _between(a.width, low, high)


def _remainder(a: IntRange, b: IntRange) -> IntRange:
    if b.unsigned[0] == 0:
        return IntRange.any(a.width)
    if a.constant is not None and b.constant is not None:
        return IntRange.exactly(a.width, a.unsigned[0] % b.unsigned[0])
    return _between(a.width, 0, min(a.unsigned[1], b.unsigned[1] - 1))


def _bitwise(function: Callable[[int, int], int], a: IntRange, b: IntRange) -> IntRange:
    if a.constant is not None and b.constant is not None:
        return IntRange.exactly(a.width, function(a.constant, b.constant))
    if function is int.__and__:
        return _between(a.width, 0, min(a.unsigned[1], b.unsigned[1]), a.ones & b.ones)
    if a.ones & b.ones == 0:
        return _add(a, b)
    return _between(a.width, 0, a.ones | b.ones, a.ones | b.ones)


def _shift(by: Callable[[IntRange, int], IntRange], a: IntRange, count: IntRange) -> Range:
    least, most = count.unsigned
    if most >= a.width:
        return IntRange.any(a.width)
    return hull(by(a, bits) for bits in range(least, most + 1))


def _left(a: IntRange, bits: int) -> IntRange:
    return _between(a.width, a.low << bits, a.high << bits, a.ones << bits)


def _logical_right(a: IntRange, bits: int) -> IntRange:
    return _between(a.width, a.unsigned[0] >> bits, a.unsigned[1] >> bits, a.ones >> bits)


def _arithmetic_right(a: IntRange, bits: int) -> IntRange:
    return _between(a.width, a.signed[0] >> bits, a.signed[1] >> bits)


def _extreme(pick: Callable[[int, int], int], unsigned: bool, a: IntRange, b: IntRange) -> IntRange:
    return _between(a.width, *map(pick, a.bounds(unsigned), b.bounds(unsigned)))


def _decide(relation: str, a: tuple[float, float], b: tuple[float, float]) -> IntRange:
    """Whether the relation holds between all values of two intervals, or none, or some."""
    if relation in ("gt", "ge"):
        return _decide("l" + relation[1], b, a)
    if relation in ("eq", "ne"):
        always, never = a[0] == a[1] == b[0] == b[1], a[1] < b[0] or b[1] < a[0]
        always, never = (always, never) if relation == "eq" else (never, always)
    else:
        holds = operator.lt if relation == "lt" else operator.le
        always, never = holds(a[1], b[0]), not holds(a[0], b[1])
    return _between(1, int(always), int(not never))


def _compare_integers(name: str, a: IntRange, b: IntRange) -> IntRange:
    return _decide(name[-2:], a.bounds(name[0] == "u"), b.bounds(name[0] == "u"))


def _compare_floats(name: str, a: FloatRange, b: FloatRange) -> IntRange:
    if a.nan or b.nan or name[1:] not in ("eq", "ne", "lt", "le", "gt", "ge"):
        return IntRange.any(1)
    return _decide(name[1:], (a.low, a.high), (b.low, b.high))


def _select(condition: IntRange, a: Range, b: Range) -> Range:
    return hull((a, b)) if condition.constant is None else a if condition.constant else b


def _float_arithmetic(
    function: Callable[[float, float], float], a: FloatRange, b: FloatRange
) -> FloatRange:
    if not (a.is_finite and b.is_finite):
        return ANY_FLOAT
    # Rounding is monotonic, and a double holds enough bits that rounding twice is harmless.
    corners = [to_float32(function(x, y)) for x in (a.low, a.high) for y in (b.low, b.high)]
    low, high = min(corners), max(corners)
    if function is operator.mul:
        signed = [x.low < 0 or x.negative_zero for x in (a, b)]
        negative_zero = low <= 0 <= high and any(signed)
    else:
        other_zero = b.negative_zero if function is operator.add else b.may_be_zero
        negative_zero = a.negative_zero and other_zero
    return FloatRange(low, high, a.whole and b.whole, negative_zero)


def _float_extreme(pick: Callable[[float, float], float], a: FloatRange, b: FloatRange) -> Range:
    if a.nan or b.nan:
        return ANY_FLOAT
    low, high = pick(a.low, b.low), pick(a.high, b.high)
    negative_zero = low <= 0 <= high and (a.negative_zero or b.negative_zero)
    return FloatRange(low, high, a.whole and b.whole, negative_zero)


def _to_float(unsigned: bool, a: IntRange) -> FloatRange:
    low, high = a.bounds(unsigned)
    return FloatRange(to_float32(low), to_float32(high), whole=True, negative_zero=False)


def _round(dtype: DType, a: FloatRange) -> IntRange:
    if a.nan:
        return IntRange.any(32)
    least, most = dtype.limits
    return _between(32, *(round(min(max(x, least), most)) for x in (a.low, a.high)))


def _bitcast(a: Range) -> Range:
    if isinstance(a, IntRange):
        return ANY_FLOAT if a.constant is None else FloatRange.exactly(float_from_bits(a.constant))
    return IntRange.any(32) if a.constant is None else IntRange.exactly(32, float_bits(a.constant))


def _extend(width: int, a: IntRange) -> IntRange:
    return _between(width, *a.unsigned, a.ones)


def _truncate(width: int, a: IntRange) -> IntRange:
    return _between(width, a.low, a.high, a.ones)


def _clamp_index(bound: int, a: IntRange) -> IntRange:
    return _extreme(min, True, a, IntRange.exactly(32, bound - 1))


_BY_OP: dict[type[Operation], Transfer] = {
    arith.AddiOp: _add,
    arith.SubiOp: _subtract,
    arith.MuliOp: _multiply,
    gpsimd.MulHighOp: _multiply_high,
    arith.RemUIOp: _remainder,
    arith.AndIOp: partial(_bitwise, int.__and__),
    arith.OrIOp: partial(_bitwise, int.__or__),
    arith.XOrIOp: partial(_bitwise, int.__xor__),
    arith.ShLIOp: partial(_shift, _left),
    arith.ShRUIOp: partial(_shift, _logical_right),
    arith.ShRSIOp: partial(_shift, _arithmetic_right),
    arith.MinSIOp: partial(_extreme, min, False),
    arith.MaxSIOp: partial(_extreme, max, False),
    arith.MinUIOp: partial(_extreme, min, True),
    arith.MaxUIOp: partial(_extreme, max, True),
    arith.SelectOp: _select,
    arith.AddfOp: partial(_float_arithmetic, operator.add),
    arith.SubfOp: partial(_float_arithmetic, operator.sub),
    arith.MulfOp: partial(_float_arithmetic, operator.mul),
    arith.MinimumfOp: partial(_float_extreme, min),
    arith.MaximumfOp: partial(_float_extreme, max),
    arith.SIToFPOp: partial(_to_float, False),
    arith.UIToFPOp: partial(_to_float, True),
    arith.BitcastOp: _bitcast,
}


def transfer(op: Operation) -> Transfer | None:
    """The function for an op that works lane by lane, if there is one."""
    match op:
        case arith.CmpiOp():
            return partial(_compare_integers, predicate(op))
        case arith.CmpfOp():
            return partial(_compare_floats, predicate(op))
        case arith.ExtUIOp() | arith.TruncIOp():
            width = cast(IntegerType[Any], op.result.type).bitwidth
            return partial(_extend if isinstance(op, arith.ExtUIOp) else _truncate, width)
        case irregular.RoundOp():
            return partial(_round, op.dtype)
        case irregular.CheckedIndexOp():
            return partial(_clamp_index, op.bound)
        case _:
            return _BY_OP.get(type(op))
