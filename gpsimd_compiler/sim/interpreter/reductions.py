"""Reductions and scans along the rows of a tile, in float32."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gpsimd_compiler.sim.interpreter.floats import (
    EXTREME_OF_NAN,
    Floats,
    ordered_zeros,
    side_by_side,
)
from gpsimd_compiler.sim.interpreter.notes import Notes, Unspecified
from gpsimd_compiler.sim.interpreter.tiles import Array, Mask, marked, union, whole_rows
from gpsimd_compiler.target import FLOAT32_EXACT

_ORDERED: dict[str, np.ufunc] = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply}
_LOGICAL: dict[str, np.ufunc] = {
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
}


def reduce_rows(operator: str, x: Floats, notes: Notes) -> Floats:
    """One column, computed from left to right."""
    undefined = whole_rows(x.undefined)
    if operator in ("maximum", "minimum"):
        return _extreme(operator, x, notes).spoiled(undefined)
    if operator in ("abs_max", "abs_min"):
        return _extreme_magnitude(operator, x, notes).spoiled(undefined)
    if operator in _LOGICAL:
        truth = _LOGICAL[operator].reduce(x.values != 0, axis=1, keepdims=True)
        return Floats(truth.astype(np.float32), undefined)
    if operator not in _ORDERED:
        raise Unspecified(f"{operator} is not documented as a reduction")
    # `accumulate`, because NumPy's `reduce` adds in pairs.
    values = _ORDERED[operator].accumulate(x.values, axis=1)[:, -1:]
    if operator == "subtract" and x.values.shape[1] > 1:
        undefined = notes.doubt(True, "the order of a subtracting reduction")
    unsigned = whole_rows(x.either_zero)
    return Floats(values, undefined, None if unsigned is None else unsigned & (values == 0))


def has_both_zeros(values: Array) -> Array:
    """For each row, whether it holds a +0.0 and a -0.0."""
    zero, negative = values == 0, np.signbit(values)
    positive_zero = (zero & ~negative).any(axis=1, keepdims=True)
    return positive_zero & (zero & negative).any(axis=1, keepdims=True)


def _extreme(operator: str, x: Floats, notes: Notes) -> Floats:
    values = (np.max if operator == "maximum" else np.min)(x.values, axis=1, keepdims=True)
    either_zero = None
    if (zero := values == 0).any():
        unsigned = whole_rows(x.either_zero)
        both = has_both_zeros(x.values)
        either_zero = marked(zero & (both if unsigned is None else both | unsigned))
    undefined = notes.doubt(np.isnan(values), EXTREME_OF_NAN)
    return Floats(ordered_zeros(operator, values, either_zero), undefined, either_zero)


def _extreme_magnitude(operator: str, x: Floats, notes: Notes) -> Floats:
    magnitudes = np.abs(x.values)
    extreme = _extreme("maximum" if operator == "abs_max" else "minimum", Floats(magnitudes), notes)
    negative = whole_rows((magnitudes == extreme.values) & (x.values < 0))
    assert negative is not None
    return extreme.spoiled(
        notes.doubt(negative, f"whether a reduction by {operator} keeps the sign")
    )


def order_matters(operator: str, integers: Array, notes: Notes) -> Mask:
    """The rows of whole numbers in which some order of reduction would round a partial result."""
    if operator not in ("add", "multiply") or integers.shape[1] <= 2:
        return None
    wide = integers.astype(np.float64)
    if operator == "add":
        largest = np.maximum(wide.clip(min=0).sum(axis=1), -wide.clip(max=0).sum(axis=1))
    else:
        largest = np.abs(wide).clip(min=1).prod(axis=1)
    too_large = largest[:, None] > FLOAT32_EXACT
    return notes.doubt(too_large, "the order of an integer reduction that exceeds 2^24")


def scan(step: Callable[..., Floats], state: Floats, *tiles: Floats) -> Floats:
    """Every state that `state = step(state, *columns)` goes through."""
    states: list[Floats] = []
    for lane in range(tiles[0].values.shape[1]):
        columns = (tile.moved(lambda array, at=lane: array[:, at : at + 1]) for tile in tiles)
        state = step(state, *columns)
        states.append(state)
    return side_by_side(*states)


def choose(condition: Array, chosen: Floats, other: Floats) -> Floats:
    undefined = union(
        None if chosen.undefined is None else chosen.undefined & condition,
        None if other.undefined is None else other.undefined & ~condition,
    )
    return Floats(np.where(condition, chosen.values, other.values), undefined)
