"""Which formulas are a count of keys, or a sum of counts, times a constant."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, cast

import ml_dtypes
import numpy as np

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.histograms.indicators import KeySet, constant_value, indicator
from gpsimd_compiler.passes.histograms.terms import SUMS, Term

_ADDITIONS = (*SUMS, "unordered_add")
_SUBTRACTIONS = ("subtract", "integer_subtract")
_PRODUCTS = ("multiply", "scale", "integer_multiply")
_LINEAR = {*_ADDITIONS, *_SUBTRACTIONS, *_PRODUCTS, "convert", "wrap", "agreed"}


@dataclass(frozen=True)
class Tally:
    """`scale` times the sum of the counts of some bins, rounded once to float32. Never -0.0."""

    bins: frozenset[KeySet]
    """Disjoint. Where keys count singly, they are joined into one."""
    scale: float
    """A positive float32."""
    group: int
    """Keys count once for each group of this many. 0 if they count singly."""
    units: int
    """How many groups, or else keys, there are."""
    is_sum: bool = False
    """Whether the kernel added or subtracted different counts to get it."""

    @cached_property
    def keys(self) -> KeySet:
        return _toggled(self.bins)

    def fits(self, dtype: DType) -> bool:
        """Whether the type holds every value exactly, and so every partial sum."""
        most = self.units * min(max(self.group, 1), len(self.bins))
        numerator, denominator = self.scale.as_integer_ratio()
        if dtype.is_integer:
            return denominator == 1 and most * numerator <= dtype.limits[1]
        digits, least, greatest = _precision(dtype)
        odd = numerator // (numerator & -numerator)
        return most * odd <= 2**digits and least <= self.scale and most * self.scale <= greatest


ZERO = Tally(frozenset(), 1.0, 0, 0)


@cache
def _precision(dtype: DType) -> tuple[int, float, float]:
    facts = cast(Any, ml_dtypes).finfo(dtype.numpy)
    return facts.nmant + 1, float(facts.smallest_normal), float(facts.max)


def _toggled(sets: Iterable[KeySet]) -> KeySet:
    """The keys that are in an odd number of the sets."""
    edges = Counter(edge for keys in sets for edge in keys)
    return tuple(sorted(edge for edge, times in edges.items() if times % 2))


def _size(keys: KeySet) -> int:
    return sum(keys[1::2]) - sum(keys[::2])


def _combined(a: Tally, b: Tally, sign: int) -> Tally | None:
    """`a + sign * b`, at one site."""
    if not b.bins or (not a.bins and sign > 0):
        return b if b.bins else a
    if (a.scale, a.group, a.units) != (b.scale, b.group, b.units):
        return None
    keys = _toggled([a.keys, b.keys])
    if _size(keys) != _size(a.keys) + sign * _size(b.keys):
        return None
    if a.group and sign < 0 and not b.bins <= a.bins:
        return None
    bins = a.bins ^ b.bins if a.group else frozenset([keys] if keys else [])
    return replace(a, bins=bins, is_sum=True)


def _scaled(tally: Tally, factor: float | None, may_round: bool) -> Tally | None:
    if factor is None or not 0 < (scale := tally.scale * factor) < 2.0**100:
        return None
    result = replace(tally, scale=scale)
    is_float32 = scale > 2.0**-100 and float(np.float32(scale)) == scale
    return result if is_float32 and (may_round or result.fits(DType.float32)) else None


def _total(parts: Sequence[Tally], repeats: Sequence[int]) -> Tally | None:
    """The same tally at several sites."""
    if len({(part.bins, part.scale, part.group) for part in parts}) > 1:
        return None
    units = sum(part.units * times for part, times in zip(parts, repeats, strict=True))
    return replace(parts[0], units=units)


class Tallies:
    def __init__(self) -> None:
        self._known: dict[Term, Tally | None] = {}
        self._constant = cache(constant_value)

    def of(self, term: Term) -> Tally | None:
        # Without recursion, since a scan nests as deeply as it is long.
        pending = [term]
        while pending:
            top = pending[-1]
            is_linear = top.has_fold and top.operator in _LINEAR
            needs = top.operands if is_linear or top.detail in SUMS else ()
            if missing := [each for each in needs if each not in self._known]:
                pending += missing
            elif pending.pop() not in self._known:
                self._known[top] = (self._linear(top) if needs else None) or self._plain(top)
        return self._known[term]

    def _plain(self, term: Term) -> Tally | None:
        if term.is_constant:
            return ZERO if self._constant(term) == 0 else None
        if (found := indicator(term)) is None:
            return None
        return _scaled(Tally(frozenset([found.keys]), 1.0, found.group, 1), found.value, False)

    def _linear(self, term: Term) -> Tally | None:
        known = (self._known[each] for each in term.operands)
        exact = [each if each is not None and each.fits(DType.float32) else None for each in known]
        if term.operator in _PRODUCTS:
            for tally, factor in zip(exact, reversed(term.operands), strict=True):
                if tally is not None:
                    return _scaled(tally, self._constant(factor), term.operator == "multiply")
        parts = [each for each in exact if each is not None]
        if len(parts) < len(exact):
            return None
        if term.operator in ("convert", "wrap"):
            return parts[0] if parts[0].fits(cast(DType, term.detail)) else None
        if term.operator == "agreed":
            return parts[0] if parts[0] == parts[1] else None
        if term.operator == "fold":
            result = _total(parts, term.repeats)
        else:
            result = _combined(parts[0], parts[1], 1 if term.operator in _ADDITIONS else -1)
        return result if result is not None and result.fits(DType.float32) else None
