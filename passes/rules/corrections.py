"""Following the corrections of an estimated remainder, case by case.

Let x be the dividend, q the estimated quotient and r = x - q * p. Each 32-bit value computed from
x, q and constants is tracked as a linear form in x and q. The range of r is cut into cases wherever
a comparison, a shift or a wrap-around would go both ways. So nothing depends on how the corrections
are spelled or ordered, and one that is missing leaves a case outside [0, p).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.passes.analysis.body_ranges import literal_values
from gpsimd_compiler.passes.analysis.transfer import predicate
from gpsimd_compiler.passes.maps.builder import width
from gpsimd_compiler.passes.rules.quotients import Quotient

_WORD = 1 << 32
_MOST_CASES = 16
_LINEAR = (arith.AddiOp, arith.SubiOp, arith.MuliOp, arith.ShLIOp)
_BITWISE: dict[type[Operation], Callable[[int, int], int]] = {
    arith.AndIOp: int.__and__,
    arith.OrIOp: int.__or__,
    arith.XOrIOp: int.__xor__,
}
_EXTREMES = (arith.MinSIOp, arith.MaxSIOp, arith.MinUIOp, arith.MaxUIOp)
_FOLLOWED = (
    *_LINEAR, *_BITWISE, *_EXTREMES,
    arith.ShRUIOp, arith.ShRSIOp, arith.CmpiOp, arith.SelectOp, arith.ExtUIOp,
)  # fmt: skip


def _signed(word: int) -> int:
    return (word + _WORD // 2) % _WORD - _WORD // 2


class _Form(NamedTuple):
    """`of_x * x + of_q * q + constant`, modulo 2**32."""

    of_x: int
    of_q: int
    constant: int

    @property
    def is_constant(self) -> bool:
        return self.of_x == self.of_q == 0

    def plus(self, other: _Form, factor: int = 1) -> _Form:
        return _Form(*(_signed(a + factor * b) for a, b in zip(self, other, strict=True)))


_ZERO = _Form(0, 0, 0)


def _number(value: int) -> _Form:
    return _Form(0, 0, _signed(value))


def _linear(op: Operation, left: _Form, right: _Form) -> _Form | None:
    if isinstance(op, arith.AddiOp | arith.SubiOp):
        return left.plus(right, 1 if isinstance(op, arith.AddiOp) else -1)
    if isinstance(op, arith.ShLIOp):
        is_known = right.is_constant and 0 <= right.constant < 32
        return _ZERO.plus(left, 1 << right.constant) if is_known else None
    left, right = (right, left) if left.is_constant else (left, right)
    return _ZERO.plus(left, right.constant) if right.is_constant else None


class _Undecided(Exception):
    """The case must be cut in two, with `start` the first r of the second half."""

    def __init__(self, start: int) -> None:
        self.start = start


@dataclass
class _Case:
    divisor: int
    low: int
    high: int
    forms: dict[SSAValue, _Form]

    def _is_negative(self, slope: int, constant: int) -> bool:
        """Whether `slope * r + constant` is below zero throughout the case."""
        first, last = (slope * r + constant < 0 for r in (self.low, self.high))
        if first != last:
            raise _Undecided(-(constant // slope) if slope > 0 else constant // -slope + 1)
        return first

    def _floor(self, slope: int, constant: int, step: int) -> int:
        """`(slope * r + constant) // step`, which must be the same throughout the case."""
        whole = (slope * self.low + constant) // step
        self._is_negative(slope, constant - whole * step)
        self._is_negative(slope, constant - (whole + 1) * step)
        return whole

    def _integer(self, form: _Form, unsigned: bool) -> tuple[int, int]:
        """The slope and constant in r of a word that is read as an integer."""
        wraps = self._floor(form.of_x, form.constant + (0 if unsigned else _WORD // 2), _WORD)
        return form.of_x, form.constant - wraps * _WORD

    def _is_less(self, left: _Form, right: _Form, unsigned: bool) -> bool:
        (a, b), (c, d) = self._integer(left, unsigned), self._integer(right, unsigned)
        return self._is_negative(a - c, b - d)

    def _compare(self, name: str, left: _Form, right: _Form) -> bool:
        unsigned, relation = name[0] == "u", name[-2:]
        if relation in ("lt", "ge"):
            return self._is_less(left, right, unsigned) == (relation == "lt")
        if relation in ("gt", "le"):
            return self._is_less(right, left, unsigned) == (relation == "gt")
        differs = self._is_less(left, right, unsigned) or self._is_less(right, left, unsigned)
        return differs == (relation == "ne")

    def depends_only_on_r(self, form: _Form) -> bool:
        return (form.of_q + form.of_x * self.divisor) % _WORD == 0

    def settled(self, form: _Form) -> _Form:
        """The form as a number, if the case has just one r and that decides it."""
        is_decided = self.low == self.high and self.depends_only_on_r(form)
        return _number(form.of_x * self.low + form.constant) if is_decided else form

    def evaluate(self, op: Operation, operands: Sequence[_Form]) -> _Form | None:
        if isinstance(op, _LINEAR):
            return _linear(op, *operands)
        if isinstance(op, arith.ExtUIOp):
            return _number(operands[0].constant & 1)
        if isinstance(op, arith.SelectOp):
            return operands[1] if operands[0].constant & 1 else operands[2]
        left, right = map(self.settled, operands)
        if type(op) in _BITWISE:
            is_known = left.is_constant and right.is_constant
            return _number(_BITWISE[type(op)](left.constant, right.constant)) if is_known else None
        if not (self.depends_only_on_r(left) and self.depends_only_on_r(right)):
            return None
        if isinstance(op, arith.CmpiOp):
            return _number(self._compare(predicate(op), left, right))
        if isinstance(op, _EXTREMES):
            is_less = self._is_less(left, right, isinstance(op, arith.MinUIOp | arith.MaxUIOp))
            return left if is_less == isinstance(op, arith.MinSIOp | arith.MinUIOp) else right
        if not right.is_constant or not 0 <= right.constant < 32:
            return None
        shifted = self._integer(left, isinstance(op, arith.ShRUIOp))
        return _number(self._floor(*shifted, 1 << right.constant))


class Remainder(NamedTuple):
    """`x mod divisor + addend`, with the remainder never negative."""

    divisor: int
    addend: int


def followers(quotient: Quotient) -> list[Operation]:
    """The ops that depend on nothing but the quotient, its dividend and constants, in order."""
    known, found = {quotient.value, quotient.dividend}, list[Operation]()
    pending = [quotient.dividend, quotient.value]
    while pending:
        for op in dict.fromkeys(use.operation for use in pending.pop().uses):
            if not isinstance(op, _FOLLOWED) or op.results[0] in known:
                continue
            is_word = width(op.results[0]) == 32 and (
                not isinstance(op, arith.ExtUIOp) or width(op.input) == 1
            )
            is_ready = all(v in known or literal_values(v) is not None for v in op.operands)
            if is_ready and (is_word or (isinstance(op, arith.CmpiOp) and width(op.lhs) == 32)):
                known.add(op.results[0])
                pending.append(op.results[0])
                found.append(op)
    return found


def remainders(
    quotient: Quotient, ops: Sequence[Operation], lane: int
) -> dict[SSAValue, Remainder]:
    """The results of `ops` that equal a remainder of the dividend in this lane."""
    forms = {quotient.dividend: _Form(1, 0, 0), quotient.value: _Form(0, 1, 0)}
    for value in (operand for op in ops for operand in op.operands):
        if (listed := literal_values(value)) is not None:
            forms[value] = _number(int(listed[lane if len(listed) > 1 else 0]))
    if (divisor := _divisor(ops, dict(forms))) is None:
        return {}
    estimate = quotient.estimates[lane if len(quotient.estimates) > 1 else 0]
    cases = [_Case(divisor, *estimate.remainders(divisor), forms)]
    found: dict[SSAValue, Remainder] = {}
    for op in ops:
        if (refined := _refined(cases, op)) is None:
            continue
        cases = refined
        addends = {_addend(case, case.forms[op.results[0]]) for case in cases}
        if len(addends) == 1 and (addend := addends.pop()) is not None:
            found[op.results[0]] = Remainder(divisor, addend)
    return found


def _operand_forms(op: Operation, forms: Mapping[SSAValue, _Form]) -> list[_Form] | None:
    operands = [forms[operand] for operand in op.operands if operand in forms]
    return operands if len(operands) == len(op.operands) else None


def _divisor(ops: Sequence[Operation], forms: dict[SSAValue, _Form]) -> int | None:
    """The p of the first `x - q * p` or `q * p - x` that the ops compute."""
    for op in ops:
        operands = _operand_forms(op, forms) if isinstance(op, _LINEAR) else None
        if operands is not None and (form := _linear(op, *operands)) is not None:
            forms[op.results[0]] = form
            if abs(form.of_x) == 1 and form.of_x * form.of_q < 0:
                return abs(form.of_q)
    return None


def _refined(cases: Sequence[_Case], op: Operation) -> list[_Case] | None:
    """Cases in each of which the op has a form, or None if there are no few such."""
    pending, done = list(cases), list[tuple[_Case, _Form]]()
    while pending and len(pending) + len(done) <= _MOST_CASES:
        case = pending.pop()
        operands = _operand_forms(op, case.forms)
        try:
            if operands is None or (form := case.evaluate(op, operands)) is None:
                return None
            done.append((case, form))
        except _Undecided as cut:
            for low, high in ((case.low, cut.start - 1), (cut.start, case.high)):
                pending.append(_Case(case.divisor, low, high, dict(case.forms)))
    if pending:
        return None
    for case, form in done:
        case.forms[op.results[0]] = form
    return [case for case, _ in done]


def _addend(case: _Case, form: _Form) -> int | None:
    """The k for which the form is `r mod p + k` throughout the case."""
    if case.low == case.high and (number := case.settled(form)).is_constant:
        return _signed(number.constant - case.low % case.divisor)
    multiple = case.low // case.divisor
    if form.of_x != 1 or not case.depends_only_on_r(form) or case.high // case.divisor != multiple:
        return None
    return _signed(form.constant + multiple * case.divisor)
