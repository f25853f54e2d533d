"""The digits of float32 keys for a radix sort, without those that a row does not need.

A key becomes its distance from the largest magnitude in the row. The gap between zero and the
smallest other magnitude is closed first, and low bits that no key sets are dropped. So whole
numbers up to 63 take one digit, though their bits differ in thirteen places.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import arith

from gpsimd_compiler.dialects.irregular.sort import SortSettings
from gpsimd_compiler.passes.operators.code import Code
from gpsimd_compiler.passes.operators.words import Word

DIGIT_BITS = 8
MAGNITUDE = 0x7FFFFFFF


class Summary(NamedTuple):
    """Of some keys."""

    any_bits: Word
    greatest: Word
    """Magnitude."""
    below_least: Word
    """The least magnitude minus one, for which a zero wraps round and so does not count."""

    @staticmethod
    def of(key: Word) -> Summary:
        magnitude = (key & MAGNITUDE).named("magnitude")
        return Summary(key, magnitude, magnitude - 1)

    def joined(self, other: Summary) -> Summary:
        return Summary(
            self.any_bits | other.any_bits,
            self.greatest.max(other.greatest),
            self.below_least.min(other.below_least),
        )


class RunningSummary:
    def __init__(self, code: Code) -> None:
        initial = zip(Summary._fields, (0, 0, 2**32 - 1), strict=True)
        self._variables = [code.variable(name, value) for name, value in initial]

    def get(self) -> Summary:
        return Summary(*(variable.get() for variable in self._variables))

    def include(self, summaries: Sequence[Summary]) -> None:
        total = self.get()
        for summary in summaries:
            total = total.joined(summary)
        for variable, word in zip(self._variables, total, strict=True):
            variable.set(word)


class Digits:
    """How the keys of one row are cut up: into as few digits as will do, of equal width."""

    def __init__(self, code: Code, row: Summary) -> None:
        used = (row.any_bits | 1 << 30).named("used")
        unit = (used & 0 - used).named("unit")
        self._unused_bits = (31 - unit.leading_zeros()).named("unused_bits")
        self._floor = (row.below_least + 1 - unit).min(row.greatest).named("floor")
        self._top = (row.greatest - self._floor).named("top")
        self._greatest, negatives = row.greatest, (row.any_bits >> 31).named("negatives")
        self.has_no_negative = negatives.equals(0)
        self._span = (self._top << negatives >> self._unused_bits).named("span")
        bits = (32 - (self._span | 1).leading_zeros()).named("bits")
        self.count = ((bits + (DIGIT_BITS - 1)) // DIGIT_BITS).named("digits")
        self._width = ((bits + self.count - 1) // self.count).named("width")
        self._mask = ((code.word(1) << self._width) - 1).named("mask")

    def shift(self, number: Word) -> Word:
        return (number * self._width + self._unused_bits).named("shift")

    def buckets(self, number: Word) -> Word:
        """A multiple of 4 above every value of this digit."""
        return (((self._span >> number * self._width).min(self._mask) | 3) + 1).named("buckets")

    def of(self, key: Word, shift: Word) -> Word:
        """Negating, unlike inverting, keeps low bits clear and makes the two zeros equal."""
        sign = key.combined(arith.ShRSIOp, 31).named("sign")
        magnitude = (key & MAGNITUDE).max(self._floor) - self._floor
        return (self._top - ((magnitude ^ sign) - sign) >> shift & self._mask).named("digit")

    def of_positive(self, key: Word, shift: Word) -> Word:
        """The same, in a row without a sign bit."""
        return (self._greatest - key.max(self._floor) >> shift & self._mask).named("digit")


def expecting(settings: SortSettings, keys: NDArray[Any]) -> SortSettings:
    """With the most that `Digits` would find in any of these rows."""
    bits = np.ascontiguousarray(keys, np.float32).view(np.uint32).astype(np.int64)
    magnitudes, used = bits & MAGNITUDE, np.bitwise_or.reduce(bits, axis=1) | 1 << 30
    unit, greatest = used & -used, magnitudes.max(axis=1)
    least = magnitudes.min(axis=1, where=magnitudes > 0, initial=2**32)
    top = greatest - np.minimum(least - unit, greatest)
    return replace(
        settings,
        expected_span=int(((top << (used >> 31)) // unit).max()),
        expected_distinct=int(np.count_nonzero(np.diff(np.sort(bits)), axis=1).max()) + 1,
        expected_negative=bool((used >> 31).any()),
    )


def expected_digits(span: int) -> tuple[int, float]:
    """How many digits a span has, and their mean number of buckets."""
    bits = (span | 1).bit_length()
    count = -(-bits // DIGIT_BITS)
    width = -(-bits // count)
    buckets = [(min(span >> number * width, (1 << width) - 1) | 3) + 1 for number in range(count)]
    return count, sum(buckets) / count
