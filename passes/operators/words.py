"""Python operators for building `arith` on unsigned 32-bit words."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.ir import SSAValue

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.passes.maps.builder import BinaryOp, BodyBuilder


def word_value(builder: BodyBuilder, word: Word | int) -> SSAValue:
    if isinstance(word, Word):
        return word.value
    return builder.add(arith.ConstantOp(IntegerAttr((word + 2**31) % 2**32 - 2**31, i32)))


@dataclass(frozen=True, eq=False)
class Flag:
    """A condition that is known only when the operator runs."""

    builder: BodyBuilder
    value: SSAValue

    def __bool__(self) -> bool:
        raise TypeError("use Code.when for a condition of the operator")

    def __and__(self, other: Flag) -> Flag:
        return Flag(self.builder, self.builder.add(arith.AndIOp(self.value, other.value)))

    def __or__(self, other: Flag) -> Flag:
        return Flag(self.builder, self.builder.add(arith.OrIOp(self.value, other.value)))

    def pick(self, if_true: Word | int, if_false: Word | int) -> Word:
        choices = [word_value(self.builder, word) for word in (if_true, if_false)]
        return Word(self.builder, self.builder.add(arith.SelectOp(self.value, *choices)))

    def as_word(self) -> Word:
        return Word(self.builder, self.builder.add(arith.ExtUIOp(self.value, i32)))


@dataclass(frozen=True, eq=False)
class Word:
    """Arithmetic wraps. `>>`, `//`, `%` and comparisons are unsigned."""

    builder: BodyBuilder
    value: SSAValue

    def __bool__(self) -> bool:
        raise TypeError("use Code.when for a condition of the operator")

    def named(self, name: str) -> Word:
        """Gives it a variable of its own in the C++."""
        self.value.name_hint = name
        return self

    def combined(self, op: BinaryOp, other: Word | int, neutral: int | None = None) -> Word:
        if isinstance(other, int) and other == neutral:
            return self
        return Word(self.builder, self.builder.add(op(self.value, word_value(self.builder, other))))

    def compared(self, predicate: str, other: Word | int) -> Flag:
        """`predicate` is one of `arith.cmpi`, such as `slt`."""
        op = arith.CmpiOp(self.value, word_value(self.builder, other), predicate)
        return Flag(self.builder, self.builder.add(op))

    def __add__(self, other: Word | int) -> Word:
        return self.combined(arith.AddiOp, other, 0)

    def __radd__(self, other: int) -> Word:
        return self + other

    def __sub__(self, other: Word | int) -> Word:
        return self.combined(arith.SubiOp, other, 0)

    def __rsub__(self, other: int) -> Word:
        return Word(self.builder, word_value(self.builder, other)) - self

    def __mul__(self, other: Word | int) -> Word:
        return self.combined(arith.MuliOp, other, 1)

    def __rmul__(self, other: int) -> Word:
        return self * other

    def __floordiv__(self, other: Word | int) -> Word:
        return self.combined(arith.DivUIOp, other, 1)

    def __mod__(self, other: Word | int) -> Word:
        return self.combined(arith.RemUIOp, other)

    def __and__(self, other: Word | int) -> Word:
        return self.combined(arith.AndIOp, other)

    def __or__(self, other: Word | int) -> Word:
        return self.combined(arith.OrIOp, other, 0)

    def __xor__(self, other: Word | int) -> Word:
        return self.combined(arith.XOrIOp, other, 0)

    def __lshift__(self, other: Word | int) -> Word:
        return self.combined(arith.ShLIOp, other, 0)

    def __rshift__(self, other: Word | int) -> Word:
        return self.combined(arith.ShRUIOp, other, 0)

    def __lt__(self, other: Word | int) -> Flag:
        return self.compared("ult", other)

    def __le__(self, other: Word | int) -> Flag:
        return self.compared("ule", other)

    def __gt__(self, other: Word | int) -> Flag:
        return self.compared("ugt", other)

    def __ge__(self, other: Word | int) -> Flag:
        return self.compared("uge", other)

    def equals(self, other: Word | int) -> Flag:
        return self.compared("eq", other)

    def differs(self, other: Word | int) -> Flag:
        return self.compared("ne", other)

    def min(self, other: Word | int) -> Word:
        return self.combined(arith.MinUIOp, other)

    def max(self, other: Word | int) -> Word:
        return self.combined(arith.MaxUIOp, other)

    def leading_zeros(self) -> Word:
        return Word(self.builder, self.builder.add(gpsimd.LeadingZerosOp(self.value)))
