"""Recognising a quotient that is estimated in float32, and bounding its error."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, cast

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges, literal_values
from gpsimd_compiler.passes.analysis.intervals import Bounds, IntRange, lane
from gpsimd_compiler.target import FLOAT32_EXACT

_HALF = Fraction(1, 2)
_LONGEST_CHAIN = 4


def rounding_error(magnitude: Fraction) -> Fraction:
    """The most by which a number up to this magnitude differs from the nearest float32."""
    exponent = math.frexp(magnitude)[1] if magnitude else -125
    return Fraction(2) ** (max(exponent, -125) - 25)


class Estimate(NamedTuple):
    """A number within `error` of `slope * x + offset`, for every x within `dividends`."""

    dividends: Bounds
    slope: Fraction
    offset: Fraction
    error: Fraction

    @staticmethod
    def converted(dividends: Bounds) -> Estimate:
        """x as a float32."""
        exact = Estimate(dividends, Fraction(1), Fraction(0), Fraction(0))
        return exact if max(map(abs, dividends)) <= FLOAT32_EXACT else exact.scaled(1, 0)

    @property
    def extremes(self) -> tuple[Fraction, Fraction]:
        ends = [self.slope * x + self.offset for x in self.dividends]
        return min(ends) - self.error, max(ends) + self.error

    def scaled(self, factor: float, addend: float) -> Estimate:
        """This times a factor plus an addend, rounded to float32 once."""
        k, b = Fraction(factor), Fraction(addend)
        exact = Estimate(self.dividends, self.slope * k, self.offset * k + b, self.error * abs(k))
        return exact._replace(error=exact.error + rounding_error(max(map(abs, exact.extremes))))

    def remainders(self, divisor: int) -> Bounds:
        """Bounds of `x - q * divisor`, where q is this estimate rounded to the nearest integer."""
        ends = [x - (self.slope * x + self.offset) * divisor for x in self.dividends]
        slack = (self.error + _HALF) * divisor
        return math.ceil(min(ends) - slack), math.floor(max(ends) + slack)


@dataclass(frozen=True)
class Quotient:
    """An integer rounded from float32 sums and products of one dividend with constants."""

    value: SSAValue
    dividend: SSAValue
    estimates: list[Estimate]
    """For each lane, or one for all."""


def estimated_quotient(op: Operation, ranges: BodyRanges) -> Quotient | None:
    """What `op` estimates, if it is the rounding of such a chain and can never saturate."""
    if not isinstance(op, irregular.RoundOp) or not ranges.floating(op.value).is_finite:
        return None
    chain: list[tuple[Operation, SSAValue]] = []
    inner = op.value.owner
    while isinstance(inner, arith.MulfOp | arith.AddfOp | arith.SubfOp):
        variable, constant = inner.lhs, inner.rhs
        if literal_values(variable) is not None and not isinstance(inner, arith.SubfOp):
            variable, constant = constant, variable
        if literal_values(constant) is None or len(chain) == _LONGEST_CHAIN:
            return None
        chain.insert(0, (inner, constant))
        inner = variable.owner
    if not chain or not isinstance(inner, arith.SIToFPOp | arith.UIToFPOp):
        return None

    estimates: list[Estimate] = []
    values = [literal_values(constant) or [] for _, constant in chain]
    for position in range(max(len(ranges[inner.input]), *map(len, values))):
        dividends = cast(IntRange, lane(ranges[inner.input], position))
        estimate = Estimate.converted(dividends.bounds(isinstance(inner, arith.UIToFPOp)))
        for (step, _), listed in zip(chain, values, strict=True):
            number = listed[position if len(listed) > 1 else 0]
            if isinstance(step, arith.MulfOp):
                estimate = estimate.scaled(number, 0)
            else:
                estimate = estimate.scaled(1, -number if isinstance(step, arith.SubfOp) else number)
        estimates.append(estimate)
    least, most = op.dtype.limits
    floats = ranges.floating(op.value)
    if floats.low < least - 0.5 or floats.high >= most:
        return None
    return Quotient(op.result, inner.input, estimates)
