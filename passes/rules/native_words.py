"""The polynomials that a few native instructions compute, and those instructions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType
from xdsl.ir import SSAValue

from gpsimd_compiler.passes.maps.builder import BodyBuilder
from gpsimd_compiler.passes.rules.polynomials import Polynomial, Word

_MOST_TERMS = 8
_WIDE_SUM = 4
"""Instructions for a 64-bit addition."""

WordValues = Mapping[Word, SSAValue]


class Native(NamedTuple):
    """The low `bits` bits of `plain + (shifted >> shift)`. Both are polynomials in words alone."""

    plain: Polynomial
    shifted: Polynomial
    shift: int
    bits: int

    @staticmethod
    def of(value: Polynomial, bits: int) -> Native | None:
        """None if a limb or a carry is left over in the low bits of the value."""
        plain, shifted, shift = value.modulo(bits), Polynomial(), 0
        if floors := plain.lone_floors:
            plain -= Polynomial.of(floors[0])
            shifted, shift = floors[0].dividend, floors[0].shift
        if not all(isinstance(atom, Word) for atom in (*plain.atoms, *shifted.atoms)):
            return None
        if floors and shift + bits <= 32:
            plain, shifted = Polynomial(), ((plain << shift) + shifted).modulo(shift + bits)
        elif shift < 32 and shifted.degree == 1 and shifted.only_atom is None:
            shifted, shift = shifted << 32 - shift, 32  # A high word needs no shifting.
        if shift + bits > 64 or len(plain) + len(shifted) > _MOST_TERMS:
            return None
        return Native(plain, shifted, shift, bits)

    @property
    def words(self) -> list[Word]:
        return cast(list[Word], [*self.plain.atoms, *self.shifted.atoms])

    @property
    def _is_wide(self) -> bool:
        return self.shift + self.bits > 32 and self.shifted.only_atom is None

    @property
    def instructions(self) -> int:
        count = _products(self.plain) + len(self.plain) + (self.bits < 32) - (not self.shifted)
        if not self.shifted:
            return count
        products, sums = _products(self.shifted), len(self.shifted) - 1
        if not self._is_wide:
            return count + products + sums + 1
        return count + products * (2 if sums else 1) + _WIDE_SUM * sums + 3 * (self.shift < 32)

    def build(self, builder: BodyBuilder, values: WordValues) -> SSAValue:
        total = _build_sum(self.plain, 32, builder, values)
        if self.shifted:
            dividend = _build_sum(self.shifted, 64 if self._is_wide else 32, builder, values)
            quotient = builder.resize(builder.binary(arith.ShRUIOp, dividend, self.shift), 32)
            total = builder.binary(arith.AddiOp, total, quotient)
        return builder.binary(arith.AndIOp, total, (1 << self.bits) - 1)


def _products(polynomial: Polynomial) -> int:
    return sum(len(monomial) - (c == 1) for monomial, c in polynomial if monomial)


def _build_sum(terms: Polynomial, bits: int, builder: BodyBuilder, values: WordValues) -> SSAValue:
    """With neutral operands, which the simplifications drop."""
    type, minus_one = IntegerType(bits), (1 << 32) - 1 if bits == 32 else None
    total = builder.constant(0, type)
    for monomial, c in sorted(terms, key=lambda term: (not term[0], term[1] == minus_one)):
        product = builder.constant(1 if c == minus_one else c, type)
        for word in monomial:
            factor = builder.resize(values[cast(Word, word)], bits)
            product = builder.binary(arith.MuliOp, factor, product)
        total = builder.binary(arith.SubiOp if c == minus_one else arith.AddiOp, total, product)
    return total
