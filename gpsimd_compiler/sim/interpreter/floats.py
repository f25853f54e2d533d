"""The float32 datapath: conversions into and out of it, and its operators."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter.notes import Notes, Unspecified
from gpsimd_compiler.sim.interpreter.tiles import Array, Mask, Tile, bits, marked, union

EXTREME_OF_NAN = "minimum or maximum of a NaN"


class Floats(NamedTuple):
    values: Array
    undefined: Mask = None
    either_zero: Mask = None
    """Zeros of unknown sign. They become undefined only if the sign reaches memory."""

    def spoiled(self, *masks: Mask) -> Floats:
        return Floats(self.values, union(self.undefined, *masks), self.either_zero)

    def moved(self, move: Callable[[Array], Array]) -> Floats:
        undefined, either_zero = (
            None if mask is None else move(np.broadcast_to(mask, self.values.shape))
            for mask in (self.undefined, self.either_zero)
        )
        return Floats(move(self.values), undefined, either_zero)

    def negated(self) -> Floats:
        return self._replace(values=-self.values)

    def readings(self) -> Iterator[Array]:
        yield self.values
        if self.either_zero is not None:
            yield np.where(self.either_zero, -self.values, self.values)


def side_by_side(*parts: Floats) -> Floats:
    """Joins tiles with the same number of rows."""

    def joined(masks: list[Mask]) -> Mask:
        if all(mask is None for mask in masks):
            return None
        filled = [
            np.broadcast_to(False if mask is None else mask, part.values.shape)
            for part, mask in zip(parts, masks, strict=True)
        ]
        return np.hstack(filled)

    return Floats(
        np.hstack([part.values for part in parts]),
        joined([part.undefined for part in parts]),
        joined([part.either_zero for part in parts]),
    )


def differ(a: Array, b: Array) -> Array:
    """Where two arrays of one dtype differ in their bits, counting all NaNs as one."""
    return (bits(a) != bits(b)) & ((a == a) | (b == b))


def to_float32(tile: Tile) -> Floats:
    return Floats(tile.values.astype(np.float32, copy=False), tile.undefined)


def rounded(values: Array, dtype: DType) -> Array:
    """float32 to any type: to nearest even, and for an integer type then saturated."""
    if not dtype.is_integer:
        return values.astype(dtype.numpy, copy=False)
    least, most = dtype.limits
    whole = np.rint(values)
    if not least <= float(whole.min()) <= float(whole.max()) <= most:
        # float64, since the largest 32-bit integers are not float32s.
        whole = np.clip(np.nan_to_num(whole.astype(np.float64)), least, most)
    return whole.astype(dtype.numpy)


def from_float32(floats: Floats, dtype: DType, notes: Notes) -> Tile:
    values = rounded(floats.values, dtype)
    doubt = None
    if dtype.is_integer:
        doubt = notes.doubt(np.isnan(floats.values), "NaN is converted to an integer")
    elif floats.either_zero is not None:
        doubt = notes.doubt(floats.either_zero, "minimum or maximum of +0.0 and -0.0")
    if dtype is DType.float8_e4m3fn:
        overflowed = np.isnan(values) & ~np.isnan(floats.values)
        doubt = union(doubt, notes.doubt(overflowed, f"overflow of {dtype}, which has no infinity"))
    elif dtype is DType.float8_e8m0fnu:
        inexact = values.astype(np.float32) != floats.values
        doubt = union(doubt, notes.doubt(inexact, f"rounding to {dtype}"))
    elif dtype.is_packed:
        doubt = union(
            doubt, notes.doubt(bits(floats.values) != 0, f"a number is stored as {dtype}")
        )
    return Tile(values).spoiled(floats.undefined, doubt)


def converted(tile: Tile, dtype: DType, notes: Notes) -> Tile:
    """What a copy does: moves bits within one type, and otherwise goes through float32."""
    if tile.values.dtype == dtype.numpy:
        return tile
    return from_float32(to_float32(tile), dtype, notes)


def relu(x: Array) -> Array:
    return np.where(x <= 0, np.float32(0), x)


def _in_float64(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *operands: function(*(operand.astype(np.float64) for operand in operands))


def _rsqrt(x: Array) -> Array:
    return 1 / np.sqrt(x)


def _abs_max(a: Array, b: Array) -> Array:
    return np.where(np.abs(a) > np.abs(b), a, b)


def _abs_min(a: Array, b: Array) -> Array:
    return np.where(np.abs(a) < np.abs(b), a, b)


OPERATORS: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "mod": np.mod,
    "fmod": np.fmod,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "abs_max": _abs_max,
    "abs_min": _abs_min,
    "power": _in_float64(np.power),
    "equal": np.equal,
    "not_equal": np.not_equal,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
    "less": np.less,
    "less_equal": np.less_equal,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
    "logical_not": np.logical_not,
    "bypass": np.positive,
    "abs": np.abs,
    "square": np.square,
    "relu": relu,
    "rsqrt": _in_float64(_rsqrt),
    "reciprocal": np.reciprocal,
}


def compute(operator: str, notes: Notes, *operands: Floats) -> Floats:
    """One arithmetic operator, with one rounding."""
    if operator not in OPERATORS:
        raise Unspecified(f"{operator} is not documented for this instruction")
    if all(operand.either_zero is None for operand in operands):
        result = _compute(operator, notes, tuple(operand.values for operand in operands))
        return result.spoiled(*(operand.undefined for operand in operands))
    first, *others = (
        _compute(operator, notes, reading)
        for reading in product(*(operand.readings() for operand in operands))
    )
    values, undefined, either_zero = first
    for other in others:
        changed, zero = differ(values, other.values), (values == 0) & (other.values == 0)
        doubt = notes.doubt(changed & ~zero, "the sign of a zero minimum or maximum matters")
        undefined = union(undefined, doubt)
        either_zero = union(either_zero, other.either_zero, marked(changed & zero))
    undefined = union(undefined, *(operand.undefined for operand in operands))
    return Floats(values, undefined, either_zero)


def _compute(operator: str, notes: Notes, operands: tuple[Array, ...]) -> Floats:
    values = OPERATORS[operator](*operands).astype(np.float32, copy=False)
    if operator not in ("maximum", "minimum", "relu"):
        return Floats(values)
    undefined = notes.doubt(np.isnan(values), EXTREME_OF_NAN)
    if operator == "relu":
        return Floats(values, undefined)
    a, b = operands
    opposite = marked((a == b) & (np.signbit(a) != np.signbit(b)))
    return Floats(ordered_zeros(operator, values, opposite), undefined, opposite)


def ordered_zeros(operator: str, values: Array, opposite: Mask) -> Array:
    """Puts -0.0 below +0.0, where NumPy's answer would depend on the host."""
    if opposite is None:
        return values
    return np.where(opposite, np.float32(0.0 if operator == "maximum" else -0.0), values)


def fused_multiply_add(x: Array, scale: Array, bias: Array) -> Array:
    """With one rounding, and with products below the normal range flushed to zero."""
    exact = x.astype(np.float64) * scale
    exact = np.where(np.abs(exact) < 2.0**-126, exact * 0, exact)
    total = exact + bias
    # Rounding the float64 sum to odd keeps the second rounding from making a tie of it.
    bias_part = total - exact
    error = (exact - (total - bias_part)) + (bias - bias_part)
    inexact_even = np.isfinite(total) & (error != 0) & (bits(total) & 1 == 0)
    odd = np.nextafter(total, np.copysign(np.inf, error))
    return np.where(inexact_even, odd, total).astype(np.float32)
