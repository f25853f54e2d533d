"""What an element of a tile holds: a formula, and the keys that it is applied to.

The two are kept apart, so that a whole tile usually has one formula. A *site* is the number of one
key, or of a group of sites that a fold has joined.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.dialects.nki.symbols import COMPARISONS
from gpsimd_compiler.dtypes import DType

Numbers = NDArray[np.int64]

NO_SITE = -1
"""The site of a constant. Keys count up from 0, and groups down from -2."""
SUMS = ("add", "integer_add")
FOLDS = (*SUMS, "maximum", "minimum")

_MOST_FORMULAS = 1024
_MOST_JOINED = 2**14
"""In one instruction, so that wide arithmetic that counts nothing is given up quickly."""


class Untracked(Exception):
    """The result of an instruction has no formula."""


@dataclass(frozen=True, eq=False)
class Term:
    number: int
    """Greater than those of its operands."""
    operator: str
    """`key`, `constant`, `fold`, or one that `enclosures` evaluates."""
    operands: tuple[Term, ...]
    detail: float | str | None
    """The value of a constant, the type of a key or a conversion, or the operator of a fold."""
    repeats: tuple[int, ...]
    """At how many sites a fold takes each operand."""
    is_flag: bool
    """Whether it is always +0.0 or 1, which every type holds."""
    is_constant: bool
    has_fold: bool

    def equals(self, value: float) -> bool:
        return self.operator == "constant" and self.detail == value

    def is_fold_by(self, operator: str) -> bool:
        return self.operator == "fold" and self.detail == operator


class Cells(NamedTuple):
    """The numbers of the terms and sites of a tile. Both broadcast to its rows and lanes."""

    terms: Numbers
    sites: Numbers

    def moved(self, move: Callable[[Numbers], Numbers]) -> Cells:
        return Cells(move(self.terms), move(self.sites))

    def spread(self, rows: int, lanes: int) -> Cells:
        return self.moved(lambda array: np.broadcast_to(array, (rows, lanes)))


def uniform(number: int) -> Numbers:
    return np.array([[number]], np.int64)


def compacted(array: Numbers) -> Numbers:
    """Without the rows or lanes that only repeat the first."""
    if len(array) > 1 and (array == array[:1]).all():
        array = array[:1]
    return array[:, :1] if array.shape[1] > 1 and (array == array[:, :1]).all() else array


def _unbounded(term: Term, operator: str, bounds: list[Term]) -> Term:
    """Takes off a maximum or minimum with constants, such as the start of an accumulator."""
    while term.operator == operator and any(each.is_constant for each in term.operands):
        term, bound = sorted(term.operands, key=lambda each: each.is_constant)
        bounds.append(bound)
    return term


class Terms:
    """Makes terms and groups, equal ones only once."""

    def __init__(self) -> None:
        self.all: list[Term] = []
        self._known: dict[Hashable, Term] = {}
        self._groups: list[tuple[int, ...]] = []
        self._group_sites: dict[tuple[int, ...], int] = {}
        self._joined: dict[Hashable, int] = {}

    def _make(
        self,
        operator: str,
        operands: tuple[Term, ...] = (),
        detail: float | str | None = None,
        repeats: tuple[int, ...] = (),
    ) -> Term:
        if (key := (operator, operands, repr(detail), repeats)) not in self._known:
            keeps_flags = {operator, detail} & {"maximum", "minimum", "multiply"}
            is_flag = (
                operator in COMPARISONS
                or (operator == "constant" and repr(detail) in ("0.0", "1.0"))
                or (bool(keeps_flags) and all(each.is_flag for each in operands))
            )
            is_constant = operator != "key" and all(each.is_constant for each in operands)
            has_fold = operator == "fold" or any(each.has_fold for each in operands)
            facts = (is_flag, is_constant, has_fold)
            self._known[key] = Term(len(self.all), operator, operands, detail, repeats, *facts)
            self.all.append(self._known[key])
        return self._known[key]

    def key(self, dtype: DType) -> Term:
        return self._make("key", detail=dtype)

    def constant(self, value: float) -> Term:
        return self._make("constant", detail=float(value))

    def applied(self, operator: str, operands: tuple[Term, ...], dtype: DType | None) -> Term:
        """Dropping an added zero may keep a -0.0, and `enclosures` then allows for both signs."""
        first, last = operands[0], operands[-1]
        if first.is_flag and (dtype is not None or (operator == "not_equal" and last.equals(0))):
            return first
        for one, other in ((first, last), (last, first)):
            is_zero = one.equals(0) and (
                operator in SUMS or (operator == "maximum" and one.is_flag and other.is_flag)
            )
            if is_zero or (operator == "multiply" and one.equals(1)):
                return other
        return self._make(operator, operands, dtype)

    def filled(self, value: float) -> Cells:
        return Cells(uniform(self.constant(value).number), uniform(NO_SITE))

    def listed(self, values: Numbers) -> Cells:
        return Cells(self._mapped(lambda n: self.constant(n[0]), [values]), uniform(NO_SITE))

    def _mapped(self, make: Callable[[Sequence[int]], Term], arrays: Sequence[Numbers]) -> Numbers:
        if all(array.size == 1 for array in arrays):
            return uniform(make([array.item() for array in arrays]).number)
        full = np.broadcast_arrays(*map(compacted, arrays))
        if full[0].size > _MOST_JOINED:
            raise Untracked
        choices = list(zip(*(array.ravel().tolist() for array in full), strict=True))
        if len(distinct := dict.fromkeys(choices)) > _MOST_FORMULAS:
            raise Untracked
        made = {choice: make(choice).number for choice in distinct}
        return np.array([made[choice] for choice in choices]).reshape(full[0].shape)

    def apply(self, operator: str, *operands: Cells, dtype: DType | None = None) -> Cells:
        """Element by element. Operands at different sites make a fold."""
        sites = operands[0].sites
        for other in (each.sites for each in operands[1:]):
            if other is sites or (other.size == 1 and other.item() == NO_SITE):
                continue
            if ((sites != other) & (sites != NO_SITE) & (other != NO_SITE)).any():
                return self._fold_pairs(operator, operands)
            sites = np.where(sites == NO_SITE, other, sites)

        def make(numbers: Sequence[int]) -> Term:
            return self.applied(operator, tuple(self.all[n] for n in numbers), dtype)

        return Cells(self._mapped(make, [each.terms for each in operands]), sites)

    def _fold_pairs(self, operator: str, operands: Sequence[Cells]) -> Cells:
        rows, lanes = np.broadcast_shapes(*(array.shape for each in operands for array in each))
        if operator not in FOLDS or rows * lanes > _MOST_JOINED:
            raise Untracked
        sides = zip(*(each.spread(rows, lanes) for each in operands), strict=True)
        pairs = Cells(*(np.stack(side, axis=-1).reshape(-1, 2) for side in sides))
        return self.fold(operator, pairs).moved(lambda a: compacted(a.reshape(rows, lanes)))

    def fold(self, operator: str, cells: Cells) -> Cells:
        """One column, from the rows of a tile that is spread out."""
        if operator not in FOLDS or len(cells.terms) > _MOST_JOINED:
            raise Untracked
        if operator in SUMS:
            is_padding = (cells.terms == self.constant(0).number).all(axis=0)
            if is_padding.any() and not is_padding.all():
                cells = cells.moved(lambda array: array[:, ~is_padding])
        if cells.terms.shape[1] == 1:
            return cells
        terms, sites = list[int](), list[int]()
        made: dict[Hashable, tuple[int, bytes]] = {}
        are_shared: list[bool] = (cells.sites == cells.sites[:, :1]).all(axis=1).tolist()
        for row, where, is_shared in zip(cells.terms, cells.sites, are_shared, strict=True):
            if (key := (row.tobytes(), is_shared)) not in made:
                operands: list[Term] = [self.all[number] for number in row.tolist()]
                bounds: list[Term] = []
                if operator not in SUMS and not is_shared and len(set(operands)) > 1:
                    operands = [_unbounded(each, operator, bounds) for each in operands]
                term = (self._chain if is_shared else self._fold)(operator, operands)
                term = self._chain(operator, [term, *dict.fromkeys(bounds)])
                made[key] = term.number, bytes(each.is_fold_by(operator) for each in operands)
            number, opened = made[key]
            terms.append(number)
            sites.append(int(where[0]) if is_shared else self._group(where, opened))
        return Cells(np.array(terms)[:, None], np.array(sites)[:, None])

    def _chain(self, operator: str, operands: Sequence[Term]) -> Term:
        name = "unordered_add" if operator in SUMS else operator
        if len(operands) > _MOST_FORMULAS:
            raise Untracked
        return reduce(lambda a, b: self.applied(name, (a, b), None), operands)

    def _fold(self, operator: str, operands: Sequence[Term]) -> Term:
        """Folds by the same operator are opened. So nothing may rely on the order of a sum."""
        repeats = Counter[Term]()
        for term, times in Counter(operands).items():
            if term.is_constant:
                raise Untracked
            inner = zip(term.operands, term.repeats, strict=False)
            for part, each in inner if term.is_fold_by(operator) else [(term, 1)]:
                repeats[part] += times * each
        parts = tuple(sorted(repeats, key=lambda term: term.number))
        return self._make("fold", parts, operator, tuple(repeats[part] for part in parts))

    def _group(self, sites: Numbers, opened: bytes) -> int:
        if (key := (sites.tobytes(), opened)) not in self._joined:
            pairs = zip(sites.tolist(), opened, strict=True)
            parts = [self.parts(site) if is_opened else (site,) for site, is_opened in pairs]
            group = tuple(sorted(site for part in parts for site in part))
            if group not in self._group_sites:
                self._group_sites[group] = -2 - len(self._groups)
                self._groups.append(group)
            self._joined[key] = self._group_sites[group]
        return self._joined[key]

    def parts(self, group: int) -> tuple[int, ...]:
        return self._groups[-2 - group]

    def innermost(self, site: int) -> Iterator[tuple[int, ...]]:
        """The groups of keys under a site, and by itself each key that is in none."""
        pending = [site]
        while pending:
            if (site := pending.pop()) >= 0:
                yield (site,)
            elif (parts := self.parts(site))[0] >= 0:
                yield parts
            else:
                pending += parts
