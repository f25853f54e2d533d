"""Exact integer polynomials over words and their floors by powers of two.

A bit field is a difference of two floors, and a carry is the floor of a sum. In this form the limbs
and carries of a correct long addition or multiplication cancel, in whatever order they were added.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter


@dataclass(frozen=True, eq=False)
class Word:
    """An unknown from 0 up to 2**bits."""

    source: Hashable
    bits: int
    number: int


@dataclass(frozen=True, eq=False)
class Floor:
    """`dividend / 2**shift`, rounded down. The coefficients lie between 0 and 2**shift."""

    dividend: Polynomial
    shift: int
    number: int


Atom = Word | Floor
Monomial = tuple[Atom, ...]


class Polynomial:
    def __init__(self, terms: Iterable[tuple[Monomial, int]] = ()) -> None:
        sums: dict[Monomial, int] = {}
        for monomial, coefficient in terms:
            sums[monomial] = sums.get(monomial, 0) + coefficient
        self.terms = {monomial: total for monomial, total in sums.items() if total}

    @staticmethod
    def of(value: Atom | int) -> Polynomial:
        return Polynomial([((), value) if isinstance(value, int) else ((value,), 1)])

    def __iter__(self) -> Iterator[tuple[Monomial, int]]:
        return iter(self.terms.items())

    def __len__(self) -> int:
        return len(self.terms)

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial([*self, *other])

    def __sub__(self, other: Polynomial) -> Polynomial:
        return Polynomial([*self, *((monomial, -c) for monomial, c in other)])

    def __mul__(self, other: Polynomial) -> Polynomial:
        return Polynomial(
            (tuple(sorted(left + right, key=lambda atom: atom.number)), a * b)
            for left, a in self
            for right, b in other
        )

    def __lshift__(self, bits: int) -> Polynomial:
        return Polynomial((monomial, c << bits) for monomial, c in self)

    def quotients(self, bits: int) -> Polynomial:
        """Each coefficient without its low bits."""
        return Polynomial((monomial, c >> bits) for monomial, c in self)

    def modulo(self, bits: int) -> Polynomial:
        """The low bits of each coefficient, which decide those of the value."""
        return Polynomial((monomial, c % (1 << bits)) for monomial, c in self)

    @property
    def degree(self) -> int:
        return max(map(len, self.terms), default=0)

    @property
    def atoms(self) -> list[Atom]:
        return list(dict.fromkeys(atom for monomial in self.terms for atom in monomial))

    @property
    def only_atom(self) -> Atom | None:
        """The atom that it equals, if it does."""
        is_single = self.degree == 1 and list(self.terms.values()) == [1]
        return self.atoms[0] if is_single else None

    @property
    def lone_floors(self) -> list[Floor]:
        """Those that are terms by themselves, with a coefficient of 1."""
        alone = (monomial[0] for monomial, c in self if c == 1 and len(monomial) == 1)
        return [atom for atom in alone if isinstance(atom, Floor)]


class Atoms:
    """Makes each atom once, so that equal ones cancel."""

    def __init__(self) -> None:
        self._words: dict[Hashable, Word] = {}
        self._floors: dict[tuple[frozenset[tuple[Monomial, int]], int], Floor] = {}

    @property
    def _count(self) -> int:
        return len(self._words) + len(self._floors)

    def word(self, source: Hashable, bits: int) -> Polynomial:
        if source not in self._words:
            self._words[source] = Word(source, bits, self._count)
        return Polynomial.of(self._words[source])

    def floor(self, dividend: Polynomial, shift: int) -> Polynomial:
        """`dividend / 2**shift`, rounded down, in normal form."""
        whole = Polynomial()
        while True:
            whole, dividend = whole + dividend.quotients(shift), dividend.modulo(shift)
            if dividend.degree == 0:
                return whole
            if all(c % 2 == 0 for monomial, c in dividend if monomial):
                dividend, shift = dividend.quotients(1), shift - 1
            elif floors := dividend.lone_floors:
                # floor((a + floor(b / m)) / n) is floor((a * m + b) / (m * n)).
                inner = max(floors, key=attrgetter("shift", "number"))
                dividend = (dividend - Polynomial.of(inner) << inner.shift) + inner.dividend
                shift += inner.shift
            else:
                return whole + self._irreducible(dividend, shift)

    def _irreducible(self, dividend: Polynomial, shift: int) -> Polynomial:
        if isinstance(word := dividend.only_atom, Word) and word.bits <= shift:
            return Polynomial()
        if (key := (frozenset(dividend), shift)) not in self._floors:
            self._floors[key] = Floor(dividend, shift, self._count)
        return Polynomial.of(self._floors[key])

    def field(self, value: Polynomial, start: int, stop: int) -> Polynomial:
        """Bits `start` to `stop` of a value, moved down to bit 0."""
        return self.floor(value, start) - (self.floor(value, stop) << stop - start)
