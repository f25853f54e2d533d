"""Each integer value in the body of a map as a polynomial in the words that it was cut from."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges
from gpsimd_compiler.passes.analysis.transfer import predicate
from gpsimd_compiler.passes.builder import width
from gpsimd_compiler.passes.rules.integers import summands
from gpsimd_compiler.passes.rules.native_words import Native
from gpsimd_compiler.passes.rules.polynomials import Atoms, Polynomial

_MOST_TERMS = 160
"""A product of two words in limbs of three bits has about this many."""
_MOST_BITS = 256


class Form(NamedTuple):
    """An integer from `low` to `high`, of which a value holds the low 32 bits."""

    exact: Polynomial
    low: int
    high: int

    @staticmethod
    def constant(value: int) -> Form:
        return Form(Polynomial.of(value), value, value)

    def fits(self, unsigned: bool) -> bool:
        least = 0 if unsigned else -(1 << 31)
        return least <= self.low and self.high < least + (1 << 32)

    def plus(self, other: Form) -> Form:
        return Form(self.exact + other.exact, self.low + other.low, self.high + other.high)

    def minus(self, other: Form) -> Form:
        return Form(self.exact - other.exact, self.low - other.high, self.high - other.low)

    def times(self, other: Form) -> Form:
        corners = [x * y for x in (self.low, self.high) for y in (other.low, other.high)]
        return Form(self.exact * other.exact, min(corners), max(corners))


class Limbs:
    """Ops are to be added in program order. Any value that is not understood is a word."""

    def __init__(self, ranges: BodyRanges) -> None:
        self._ranges, self._atoms = ranges, Atoms()
        self._forms: dict[SSAValue, Form] = {}
        self._whole: set[SSAValue] = set()
        """Finished words. What follows starts afresh from them, which keeps the forms small."""

    def add(self, op: Operation) -> None:
        if not op.results or (value := op.results[0]).type != i32:
            return
        form = self._derive(op)
        if form is None or len(form.exact) > _MOST_TERMS or form.exact.degree > 2:
            return
        if max(-form.low, form.high) >> _MOST_BITS:
            return
        if form.fits(unsigned=True):
            low, high = self._ranges.integer(value).unsigned
            form = Form(form.exact, max(form.low, low), min(form.high, high))
        self._forms[value] = form
        ones = self._ranges.integer(value).ones
        is_full = ones >> 31 and ones & 1 and form.high - form.low >= 1 << 31
        if is_full and (isinstance(op, arith.OrIOp) or self.native(value) is not None):
            self._whole.add(value)

    def native(self, value: SSAValue) -> Native | None:
        if (form := self._forms.get(value)) is None:
            return None
        bits = form.high.bit_length() if form.fits(unsigned=True) else 32
        return Native.of(form.exact, 32) or (Native.of(form.exact, bits) if 0 < bits < 32 else None)

    def _operand(self, value: SSAValue, is_summand: bool = False) -> Form:
        known = self._ranges.integer(value)
        if (number := self._ranges.uniform(value)) is not None:
            # Small negative numbers are meant as such; the others are bit patterns.
            return Form.constant(known.low if -(1 << 24) <= known.low < 0 else number)
        is_unfinished = is_summand and value.has_one_use()
        if value in self._forms and (value not in self._whole or is_unfinished):
            return self._forms[value]
        return Form(self._atoms.word(value, known.unsigned[1].bit_length()), *known.unsigned)

    def _derive(self, op: Operation) -> Form | None:
        if isinstance(op, arith.ExtUIOp) and isinstance(op.input.owner, arith.CmpiOp):
            return self._comparison(op.input.owner)
        if not isinstance(op, arith.SignlessIntegerBinaryOperation):
            return None
        if summands(op.result, self._ranges) is not None:
            return self._operand(op.lhs, True).plus(self._operand(op.rhs, True))
        left, right = self._operand(op.lhs), self._operand(op.rhs)
        if isinstance(op, arith.SubiOp):
            return left.minus(right)
        if isinstance(op, arith.MuliOp):
            is_small = len(left.exact) * len(right.exact) <= 4 * _MOST_TERMS
            return left.times(right) if is_small else None
        constant = self._ranges.uniform(op.rhs)
        return None if constant is None else self._with_constant(op, left, constant)

    def _with_constant(self, op: Operation, left: Form, constant: int) -> Form | None:
        if isinstance(op, arith.AndIOp):
            lowest = constant & -constant
            if constant == 0 or (constant + lowest) & constant:
                return None
            field = self._field(left, lowest.bit_length() - 1, constant.bit_length())
            return field.times(Form.constant(lowest))
        if isinstance(op, arith.XOrIOp):
            inverts = constant & (constant + 1) == 0 and 0 <= left.low <= left.high <= constant
            return Form.constant(constant).minus(left) if inverts and constant >> 31 == 0 else None
        if constant >= 32:
            return None
        if isinstance(op, arith.ShLIOp):
            return left.times(Form.constant(1 << constant))
        if not isinstance(op, arith.ShRUIOp | arith.ShRSIOp):
            return None
        if left.fits(unsigned := isinstance(op, arith.ShRUIOp)):
            return self._floor(left, constant)
        return self._field(left, constant, 32) if unsigned else None

    def _floor(self, form: Form, shift: int) -> Form:
        return Form(self._atoms.floor(form.exact, shift), form.low >> shift, form.high >> shift)

    def _field(self, form: Form, start: int, stop: int) -> Form:
        return Form(self._atoms.field(form.exact, start, stop), 0, (1 << stop - start) - 1)

    def _comparison(self, op: arith.CmpiOp) -> Form | None:
        """A carry or a borrow that is found by comparing: the sign of a difference is a floor."""
        if (name := predicate(op)) in ("eq", "ne") or width(op.lhs) != 32:
            return None
        left, right = self._operand(op.lhs), self._operand(op.rhs)
        if not all(side.fits(unsigned=name[0] == "u") for side in (left, right)):
            return None
        difference = left.minus(right) if name[1:] in ("lt", "ge") else right.minus(left)
        bits = max(max(difference.high, 0), max(~difference.low, 0)).bit_length()
        sign = self._floor(difference, bits)
        return Form.constant(0).minus(sign) if name[2] == "t" else Form.constant(1).plus(sign)
