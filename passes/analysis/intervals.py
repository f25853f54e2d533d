"""What may be known of one number: intervals of machine integers and of float32 values."""

from __future__ import annotations

import ctypes
import math
import struct
from collections.abc import Callable, Iterable
from typing import NamedTuple, cast

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.target import FLOAT32_EXACT

Bounds = tuple[int, int]

LEAST_NORMAL = 2.0**-126
"""Of the positive float32 values."""


class IntRange(NamedTuple):
    """The integers from `low` to `high`, modulo 2**width, with no bits set outside `ones`.

    As in `arith`, the values have no sign of their own. Build one with `between`.
    """

    width: int
    low: int
    high: int
    ones: int

    @staticmethod
    def between(width: int, low: int, high: int, ones: int = -1) -> IntRange:
        size = 1 << width
        span, start, ones = high - low, low % size, ones & size - 1
        if start + span < size:
            ones &= start if span == 0 else (1 << (start + span).bit_length()) - 1
            span = max(0, min(span, ones - start))
        if span >= ones:
            start, span = 0, ones
        start -= size if start >= size // 2 else 0
        return IntRange(width, start, start + span, ones)

    @staticmethod
    def exactly(width: int, value: int) -> IntRange:
        return IntRange.between(width, value, value)

    @staticmethod
    def any(width: int) -> IntRange:
        return IntRange.between(width, 0, 1 << width)

    @property
    def constant(self) -> int | None:
        """The only value, as a signed number."""
        return self.low if self.low == self.high else None

    @property
    def unsigned(self) -> Bounds:
        size = 1 << self.width
        start = self.low % size
        end = start + self.high - self.low
        return (start, end) if end < size else (0, self.ones)

    @property
    def signed(self) -> Bounds:
        half = 1 << self.width - 1
        return (self.low, self.high) if self.high < half else (-half, half - 1)

    def bounds(self, unsigned: bool) -> Bounds:
        return self.unsigned if unsigned else self.signed

    def join(self, other: IntRange) -> IntRange:
        readings = [(self.signed, other.signed), (self.unsigned, other.unsigned)]
        hulls = [(min(a[0], b[0]), max(a[1], b[1])) for a, b in readings]
        low, high = min(hulls, key=lambda hull: hull[1] - hull[0])
        return IntRange.between(self.width, low, high, self.ones | other.ones)


class FloatRange(NamedTuple):
    """The float32 values from `low` to `high`."""

    low: float
    high: float
    whole: bool
    """No value has a fraction."""
    negative_zero: bool
    """-0.0 may be among the values."""
    nan: bool = False

    @staticmethod
    def exactly(value: float) -> FloatRange:
        if math.isnan(value):
            return ANY_FLOAT
        return FloatRange(value, value, value.is_integer(), float_bits(value) == 1 << 31)

    @property
    def constant(self) -> float | None:
        if self.nan or self.negative_zero or self.low != self.high:
            return None
        return self.low + 0.0

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    @property
    def is_finite(self) -> bool:
        return not self.nan and self.magnitude < math.inf

    @property
    def is_small_integer(self) -> bool:
        """Whole and below 2**24, so that no sum or product that gave it can have been rounded."""
        return self.whole and not self.nan and self.magnitude < FLOAT32_EXACT

    @property
    def may_be_zero(self) -> bool:
        return self.low <= 0 <= self.high

    def join(self, other: FloatRange) -> FloatRange:
        return FloatRange(
            min(self.low, other.low),
            max(self.high, other.high),
            self.whole and other.whole,
            self.negative_zero or other.negative_zero,
            self.nan or other.nan,
        )


ANY_FLOAT = FloatRange(-math.inf, math.inf, whole=False, negative_zero=True, nan=True)

Range = IntRange | FloatRange
Lanes = tuple[Range, ...]
"""One range for each lane of a value, or a single one for them all."""

MOST_DISTINCT_LANES = 256
"""Wider values get one range, so nothing that tells their lanes apart is lifted."""


def to_float32(value: float) -> float:
    return ctypes.c_float(value).value


def float_bits(value: float) -> int:
    return int.from_bytes(struct.pack("<f", value), "little")


def float_from_bits(bits: int) -> float:
    return struct.unpack("<f", (bits & 0xFFFFFFFF).to_bytes(4, "little"))[0]


def any_element(dtype: DType) -> Range:
    """An element of a tile, of which nothing is known but its type."""
    return IntRange.between(32, *dtype.limits) if dtype.is_integer else ANY_FLOAT


def hull(ranges: Iterable[Range]) -> Range:
    first, *rest = dict.fromkeys(ranges)
    for other in rest:
        first = cast(Callable[[Range], Range], first.join)(other)
    return first


def compact(ranges: Iterable[Range]) -> Lanes:
    lanes = tuple(ranges)
    if len(lanes) > MOST_DISTINCT_LANES or lanes.count(lanes[0]) == len(lanes):
        return (hull(lanes),)
    return lanes


def lane(lanes: Lanes, position: int) -> Range:
    return lanes[position if len(lanes) > 1 else 0]


def constants(lanes: Lanes) -> list[float] | None:
    """The value of each range, if all have just one."""
    values = [value for one in lanes if (value := one.constant) is not None]
    return values if len(values) == len(lanes) else None
