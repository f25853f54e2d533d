"""Interval arithmetic with the roundings of the engines, on many intervals at once.

Each operator is monotone between its corners, and so is rounding. Bounds are float64, which holds
every 32-bit integer and every product of two float32s, and rounds their sums harmlessly.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.intervals import LEAST_NORMAL

Array = NDArray[Any]

_NO = np.array(False)


class Enclosure(NamedTuple):
    low: Array
    high: Array
    negative_zero: Array = _NO
    """Where a zero may be -0.0. It may always be +0.0."""
    doubtful: Array = _NO
    """Where it may be NaN, or the result is not documented."""

    @property
    def has_zero(self) -> Array:
        return (self.low <= 0) & (self.high >= 0)

    @property
    def has_infinity(self) -> Array:
        return np.isinf(self.low) | np.isinf(self.high)


def point(value: float) -> Enclosure:
    array = np.array(value, np.float64)
    return Enclosure(array, array, np.signbit(array) & (array == 0), np.isnan(array))


def _rounded(x: Enclosure, dtype: DType = DType.float32) -> Enclosure:
    low, high = (end.astype(dtype.numpy).astype(np.float64) for end in (x.low, x.high))
    underflows = (x.low < 0) & (high >= 0)
    return Enclosure(low, high, x.negative_zero | underflows, x.doubtful)


def converted(x: Enclosure, dtype: DType) -> Enclosure:
    """To float32 from anything, and to any other type from float32."""
    if dtype.is_integer:
        return Enclosure(*(np.clip(np.rint(end), *dtype.limits) for end in (x.low, x.high)))
    return _rounded(x, dtype)


def wrapped(x: Enclosure, dtype: DType) -> Enclosure:
    """Only signed arithmetic is known to wrap."""
    least, most = dtype.limits
    if dtype.is_unsigned:
        return Enclosure(x.low, x.high, doubtful=(x.low < least) | (x.high > most))
    turns = (x.low - least) // 2**32 * 2**32
    is_known = (x.high - turns <= most) & (abs(turns) < 2**52)
    return Enclosure(
        np.where(is_known, x.low - turns, least), np.where(is_known, x.high - turns, most)
    )


def _sum(a: Enclosure, b: Enclosure) -> Enclosure:
    cancels = np.isnan(a.low + b.high) | np.isnan(a.high + b.low)
    return Enclosure(a.low + b.low, a.high + b.high, a.negative_zero & b.negative_zero, cancels)


def _difference(a: Enclosure, b: Enclosure) -> Enclosure:
    return _sum(a, Enclosure(-b.high, -b.low, b.has_zero))


def _product(a: Enclosure, b: Enclosure) -> Enclosure:
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    low, high = reduce(np.minimum, corners), reduce(np.maximum, corners)
    a_minus, b_minus = ((x.low < 0) | x.negative_zero for x in (a, b))
    has_minus = (a_minus & (b.high >= 0)) | (b_minus & (a.high >= 0))
    is_nan = (a.has_infinity & b.has_zero) | (b.has_infinity & a.has_zero)
    return Enclosure(low, high, has_minus & (low <= 0) & (high >= 0), is_nan)


def _scaled(a: Enclosure, b: Enclosure) -> Enclosure:
    """The Scalar Engine may round its product, flush it, or pass it unrounded to an addition."""
    exact = _product(a, b)
    low, high = (end.astype(np.float32) for end in (exact.low, exact.high))
    low = np.where(low > exact.low, np.nextafter(low, np.float32(-np.inf)), low)
    high = np.where(high < exact.high, np.nextafter(high, np.float32(np.inf)), high)
    low = np.where((low > 0) & (low <= LEAST_NORMAL), 0, low).astype(np.float64)
    high = np.where((high < 0) & (high >= -LEAST_NORMAL), 0, high).astype(np.float64)
    return Enclosure(low, high, exact.negative_zero | (low < 0) & (high >= 0), exact.doubtful)


def _extreme(choose: np.ufunc) -> Callable[[Enclosure, Enclosure], Enclosure]:
    def extreme(a: Enclosure, b: Enclosure) -> Enclosure:
        result = Enclosure(choose(a.low, b.low), choose(a.high, b.high))
        return result._replace(negative_zero=(a.negative_zero | b.negative_zero) & result.has_zero)

    return extreme


def _magnitude(x: Enclosure) -> Enclosure:
    return Enclosure(np.maximum(np.maximum(x.low, -x.high), 0), np.maximum(-x.low, x.high))


def _truth(always: Array, ever: Array) -> Enclosure:
    return Enclosure(always.astype(np.float64), ever.astype(np.float64))


def _equal(a: Enclosure, b: Enclosure) -> tuple[Array, Array]:
    return (a.low == b.high) & (a.high == b.low), (a.low <= b.high) & (b.low <= a.high)


def _selected(flag: Enclosure, a: Enclosure, b: Enclosure) -> Enclosure:
    def either(first: Array, second: Array, join: np.ufunc) -> Array:
        return np.where(flag.low == 1, first, np.where(flag.high == 0, second, join(first, second)))

    return Enclosure(
        either(a.low, b.low, np.minimum),
        either(a.high, b.high, np.maximum),
        either(a.negative_zero, b.negative_zero, np.logical_or),
    )


def _agreed(a: Enclosure, b: Enclosure) -> Enclosure:
    """Two readings of one instruction. Where they differ, the result is never a single value."""
    signs = a.negative_zero | b.negative_zero
    return Enclosure(np.minimum(a.low, b.low), np.maximum(a.high, b.high), signs)


def _shifted(x: Enclosure, count: Enclosure) -> Enclosure:
    """A logical shift of 32 bits, by a constant."""
    low, high = (end % 2**32 // 2**count.low for end in (x.low, x.high))
    straddles = (x.low < 0) & (x.high >= 0)
    return Enclosure(np.where(straddles, 0, low), np.where(straddles, 2**32 - 1, high))


def _as_float(bits: Enclosure) -> Enclosure:
    """The float32s with these int32 bits, of one sign. Both bounds are NaN if all of them are."""
    a, b = (end.astype(np.int32).view(np.float32).astype(np.float64) for end in bits[:2])
    return Enclosure(np.minimum(a, b), np.maximum(a, b), bits.low < 0, np.isnan(a) != np.isnan(b))


_UNARY: dict[str, Callable[[Enclosure], Enclosure]] = {
    "relu": lambda x: Enclosure(np.maximum(x.low, 0), np.maximum(x.high, 0)),
    "abs": _magnitude,
    "as_float": _as_float,
    "square": lambda x: _rounded(_product(_magnitude(x), _magnitude(x))),
    "sign": lambda x: Enclosure(np.sign(x.low), np.sign(x.high), x.negative_zero),
}
_BINARY: dict[str, Callable[[Enclosure, Enclosure], Enclosure]] = {
    "add": lambda a, b: _rounded(_sum(a, b)),
    "subtract": lambda a, b: _rounded(_difference(a, b)),
    "multiply": lambda a, b: _rounded(_product(a, b)),
    "scale": _scaled,
    "integer_add": _sum,
    "integer_subtract": _difference,
    "integer_multiply": _product,
    "maximum": _extreme(np.maximum),
    "minimum": _extreme(np.minimum),
    "equal": lambda a, b: _truth(*_equal(a, b)),
    "not_equal": lambda a, b: _truth(*(~each for each in reversed(_equal(a, b)))),
    "less": lambda a, b: _truth(a.high < b.low, a.low < b.high),
    "less_equal": lambda a, b: _truth(a.high <= b.low, a.low <= b.high),
    "greater": lambda a, b: _truth(a.low > b.high, a.high > b.low),
    "greater_equal": lambda a, b: _truth(a.low >= b.high, a.high >= b.low),
    "agreed": _agreed,
    "right_shift": _shifted,
}
OPERATORS: dict[str, Callable[..., Enclosure]] = {**_UNARY, **_BINARY, "select": _selected}
