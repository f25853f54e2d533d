"""Each integer value in the body of a map as a polynomial in the words that it was cut from."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges
from gpsimd_compiler.passes.analysis.intervals import IntRange, hull, lane
from gpsimd_compiler.passes.analysis.transfer import predicate
from gpsimd_compiler.passes.maps.builder import width
from gpsimd_compiler.passes.rules.integers import summands
from gpsimd_compiler.passes.rules.native_words import Native
from gpsimd_compiler.passes.rules.polynomials import Atoms, Polynomial, Word

_MOST_TERMS = 160
"""A product of two words in limbs of three bits has about this many."""
_MOST_BITS = 256
_DEEPEST, _PARTS_PER_OP = 80, 16
"""How far single lanes are followed back, which keeps the work linear."""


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

    def native(self) -> Native | None:
        bits = self.high.bit_length() if self.fits(unsigned=True) else 32
        return Native.of(self.exact, 32) or (Native.of(self.exact, bits) if 0 < bits < 32 else None)

    def plus(self, other: Form) -> Form:
        return Form(self.exact + other.exact, self.low + other.low, self.high + other.high)

    def minus(self, other: Form) -> Form:
        return Form(self.exact - other.exact, self.low - other.high, self.high - other.low)

    def times(self, other: Form) -> Form:
        corners = [x * y for x in (self.low, self.high) for y in (other.low, other.high)]
        return Form(self.exact * other.exact, min(corners), max(corners))


class Part(NamedTuple):
    """Some lanes of a value, or by default all. It is the source of every `Word`."""

    value: SSAValue
    lanes: tuple[int, ...] = ()


class Limbs:
    """Ops are to be added in program order. Any value that is not understood is a word."""

    def __init__(self, ranges: BodyRanges, lane_counts: Mapping[SSAValue, int]) -> None:
        self._ranges, self._lane_counts, self._atoms = ranges, lane_counts, Atoms()
        self._forms: dict[Part, Form | None] = {}
        self._whole: set[Part] = set()
        """Finished words. What follows starts afresh from them, which keeps the forms small."""
        self._depth, self._parts_left = 0, 0

    def add(self, op: Operation) -> None:
        self._parts_left += _PARTS_PER_OP
        if op.results:
            self._describe(Part(op.results[0]))

    def polynomial(self, value: SSAValue) -> Polynomial:
        return self._operand(value, ()).exact

    def native(self, value: SSAValue) -> Native | None:
        return form.native() if (form := self._forms.get(Part(value))) is not None else None

    def _range(self, part: Part) -> IntRange:
        known = self._ranges[part.value]
        return cast(IntRange, hull([lane(known, n) for n in part.lanes] or known))

    def _part(self, value: SSAValue, lanes: tuple[int, ...]) -> Part:
        count = self._lane_counts[value]
        if count == 1 or lanes == tuple(range(count)):
            return Part(value)
        return Part(value, lanes[:1] if len(set(lanes)) == 1 else lanes)

    def _describe(self, part: Part) -> None:
        self._forms[part], op = None, part.value.owner
        if part.value.type != i32 or not isinstance(op, Operation):
            return
        self._depth += 1
        form = self._derive(op, part.lanes)
        self._depth -= 1
        if form is None or len(form.exact) > _MOST_TERMS or form.exact.degree > 2:
            return
        if max(-form.low, form.high) >> _MOST_BITS:
            return
        known = self._range(part)
        if form.fits(unsigned=True):
            low, high = known.unsigned
            form = Form(form.exact, max(form.low, low), min(form.high, high))
        self._forms[part] = form
        is_full = known.ones >> 31 and known.ones & 1 and form.high - form.low >= 1 << 31
        is_new = is_full and not isinstance(form.exact.only_atom, Word)
        if is_new and (isinstance(op, arith.OrIOp) or form.native() is not None):
            self._whole.add(part)

    def _operand(self, value: SSAValue, lanes: tuple[int, ...], is_summand: bool = False) -> Form:
        known = self._range(part := self._part(value, lanes))
        if known.constant is not None:
            # Small negative numbers are meant as such; the others are bit patterns.
            return Form.constant(known.low if -(1 << 24) <= known.low < 0 else known.unsigned[0])
        may_look = part.lanes and self._parts_left and self._depth < _DEEPEST
        if may_look and part not in self._forms and Part(value) not in self._whole:
            self._parts_left -= 1
            self._describe(part)
        is_open = part not in self._whole or (is_summand and value.has_one_use())
        if is_open and (form := self._forms.get(part)) is not None:
            return form
        return Form(self._atoms.word(part, known.unsigned[1].bit_length()), *known.unsigned)

    def _derive(self, op: Operation, lanes: tuple[int, ...]) -> Form | None:
        if isinstance(op, irregular.TakeOp):
            every = op.picks
            picks = [every[n] for n in lanes] or every
            if len({source for source, _ in picks}) > 1:
                return None
            return self._operand(picks[0][0], tuple(n for _, n in picks))
        if isinstance(op, arith.ExtUIOp) and isinstance(op.input.owner, arith.CmpiOp):
            return self._comparison(op.input.owner, lanes)
        if not isinstance(op, arith.SignlessIntegerBinaryOperation):
            return None
        if summands(op.result, self._ranges) is not None:
            return self._operand(op.lhs, lanes, True).plus(self._operand(op.rhs, lanes, True))
        if not isinstance(op, arith.SubiOp | arith.MuliOp):
            right = self._range(self._part(op.rhs, lanes))
            if right.constant is None:
                return None
            return self._with_constant(op, self._operand(op.lhs, lanes), right.unsigned[0])
        left, right = self._operand(op.lhs, lanes), self._operand(op.rhs, lanes)
        if isinstance(op, arith.SubiOp):
            return left.minus(right)
        return left.times(right) if len(left.exact) * len(right.exact) <= 4 * _MOST_TERMS else None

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

    def _comparison(self, op: arith.CmpiOp, lanes: tuple[int, ...]) -> Form | None:
        """A carry or a borrow that is found by comparing: the sign of a difference is a floor."""
        if (name := predicate(op)) in ("eq", "ne") or width(op.lhs) != 32:
            return None
        left, right = self._operand(op.lhs, lanes), self._operand(op.rhs, lanes)
        if not all(side.fits(unsigned=name[0] == "u") for side in (left, right)):
            return None
        difference = left.minus(right) if name[1:] in ("lt", "ge") else right.minus(left)
        bits = max(max(difference.high, 0), max(~difference.low, 0)).bit_length()
        sign = self._floor(difference, bits)
        return Form.constant(0).minus(sign) if name[2] == "t" else Form.constant(1).plus(sign)
