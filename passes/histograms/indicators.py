"""Proving that a formula is +0.0 for some keys, and one positive number for all the others.

The range of the key's type is cut until the formula has a single value on each piece.
"""

from __future__ import annotations

from typing import NamedTuple, cast

import numpy as np

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.histograms import enclosures
from gpsimd_compiler.passes.histograms.enclosures import Array, Enclosure
from gpsimd_compiler.passes.histograms.terms import SUMS, Term
from gpsimd_compiler.target import FLOAT32_EXACT

KeySet = tuple[int, ...]
"""The ascending keys at which it starts, stops, starts again and so on."""

_MOST_TERMS = 64
_MOST_OPEN_PIECES = 64
_CUTS = 256
"""A power of this is the number of keys of each type."""


class Indicator(NamedTuple):
    keys: KeySet
    value: float
    group: int
    """It tells whether any of this many keys is in the set. 0 if it is of one key."""


def _steps(term: Term) -> list[Term] | None:
    """All that a term needs, operands first."""
    found, pending = {term}, [term]
    while pending and len(found) <= _MOST_TERMS:
        new = set(pending.pop().operands) - found
        found |= new
        pending += new
    known = {"key", "constant", "fold", "convert", "wrap", *enclosures.OPERATORS}
    if len(found) > _MOST_TERMS or any(each.operator not in known for each in found):
        return None
    return sorted(found, key=lambda each: each.number)


def _folded(fold: Term, x: Enclosure) -> Enclosure:
    """Given that the key is the one whose operand is greatest, or for a minimum least."""
    if fold.detail not in SUMS:
        # Another key may tie with a zero of the other sign, but that has its own piece.
        return x
    (count,) = fold.repeats
    high = x.high * count * (1 + count / 2**22)
    limit = FLOAT32_EXACT if fold.detail == "integer_add" else np.finfo(np.float32).max
    return Enclosure(x.low, high, x.negative_zero, (x.low < 0) | (high > limit))


def _evaluate(steps: list[Term], keys: Enclosure) -> dict[Term, Enclosure]:
    values: dict[Term, Enclosure] = {}
    for term in steps:
        operands = [values[each] for each in term.operands]
        match term.operator:
            case "key":
                value = keys
            case "constant":
                value = enclosures.point(cast(float, term.detail))
            case "fold":
                value = _folded(term, *operands)
            case "convert":
                value = enclosures.converted(operands[0], cast(DType, term.detail))
            case "wrap":
                value = enclosures.wrapped(operands[0], cast(DType, term.detail))
            case operator:
                value = enclosures.OPERATORS[operator](*operands)
        doubtful = value.doubtful
        if term.operator != "as_float":
            doubtful = doubtful | np.isnan(value.low) | np.isnan(value.high)
        for operand in operands:
            doubtful = doubtful | operand.doubtful
        values[term] = value._replace(doubtful=doubtful)
    return values


def _is_single(x: Enclosure) -> Array:
    return (x.low == x.high) & ~x.doubtful & ~(x.negative_zero & (x.low == 0))


def constant_value(term: Term) -> float | None:
    """None also for -0.0."""
    if not term.is_constant or (steps := _steps(term)) is None:
        return None
    with np.errstate(all="ignore"):
        value = _evaluate(steps, enclosures.point(0))[term]
    return float(value.low) if _is_single(value) else None


def _pieces(steps: list[Term], watched: Term, dtype: DType) -> Array | None:
    """Four rows: the first key of each piece, the value there, and the bounds of `watched`."""
    firsts, width = np.array([dtype.limits[0]], np.float64), 2**dtype.bits
    done: list[Array] = []
    while len(firsts):
        if width == 1 or len(firsts) > _MOST_OPEN_PIECES:
            return None
        width //= _CUTS
        firsts = (firsts[:, None] + width * np.arange(_CUTS)).ravel()
        values = _evaluate(steps, Enclosure(firsts, firsts + (width - 1)))
        result, inner = values[steps[-1]], values[watched]
        is_single = _is_single(result)
        done.append(np.stack([firsts, result.low, inner.low, inner.high])[:, is_single])
        firsts = firsts[~is_single]
    pieces = np.hstack(done)
    return pieces[:, np.argsort(pieces[0])]


def indicator(term: Term) -> Indicator | None:
    if (steps := _steps(term)) is None:
        return None
    keys, folds = ([each for each in steps if each.operator == name] for name in ("key", "fold"))
    if len(keys) != 1 or sum(len(fold.operands) for fold in folds) > 1:
        return None
    dtype = cast(DType, keys[0].detail)
    with np.errstate(all="ignore"):
        pieces = _pieces(steps, folds[0].operands[0] if folds else term, dtype)
    if pieces is None:
        return None
    firsts, values, low, high = pieces
    inside, value = values != 0, float(values.max())
    if not 0 < value < np.inf or (values[inside] != value).any():
        return None
    if folds and not inside.all():
        # A key inside must win the fold against every key outside.
        low, high = (-high, -low) if folds[0].detail == "minimum" else (low, high)
        if low[inside].min() <= high[~inside].max():
            return None
    changes = np.flatnonzero(np.diff(inside, prepend=False, append=False))
    edges = np.append(firsts, dtype.limits[1] + 1)[changes].astype(np.int64)
    return Indicator(tuple(edges.tolist()), value, folds[0].repeats[0] if folds else 0)
