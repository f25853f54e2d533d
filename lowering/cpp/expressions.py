"""C++ expressions for the ops that have a value and no effect.

Every integer is a `uint32_t`, so that wrapping is defined; signed ops convert their operands.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import Float32Type, FloatAttr, IndexType, IntegerAttr, IntegerType, i32
from xdsl.ir import Attribute, Operation

from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.passes.analysis.intervals import float_bits
from gpsimd_compiler.passes.analysis.transfer import predicate


@dataclass(frozen=True)
class Expression:
    text: str
    operator: str | None = None
    """Its outermost operator; None if it needs no parentheses anywhere."""
    number: int | None = None
    """The value of an integer literal."""
    operands: tuple[Expression, ...] = ()
    """Of an infix operator."""

    @property
    def bare(self) -> Expression:
        """For a place where it becomes a `uint32_t` anyway, so that a literal needs no suffix."""
        if self.number is None or self.number >> 31:
            return self
        return Expression(self.text.removesuffix("u"), number=self.number)

    @property
    def is_word(self) -> bool:
        """Of a 32-bit integer, whether it is surely unsigned. Literal indices are `int`s."""
        return self.number is None and any(map(str.isalpha, self.text))

    def under(self, operator: str, is_left: bool) -> str:
        """Its text as an operand. Only the precedence that everyone knows is relied on."""
        chains = is_left and self.operator == operator and operator in "+*&|^"
        binds_tighter = self.operator in ("*", "/") and operator in ("+", "-")
        return self.text if self.operator is None or chains or binds_tighter else f"({self.text})"

    @property
    def signed(self) -> Expression:
        if self.number is None:
            return Expression(f"int32_t({self.text})")
        value = self.number - (self.number >> 31 << 32)
        return Expression("INT32_MIN" if value == -(1 << 31) else str(value))


_INFIX: dict[type[Operation], str] = {
    arith.AddiOp: "+",
    arith.SubiOp: "-",
    arith.MuliOp: "*",
    arith.DivUIOp: "/",
    arith.RemUIOp: "%",
    arith.AndIOp: "&",
    arith.OrIOp: "|",
    arith.XOrIOp: "^",
    arith.AddfOp: "+",
    arith.SubfOp: "-",
    arith.MulfOp: "*",
}
_FUNCTIONS: dict[type[Operation], str] = {
    gpsimd.MulHighOp: "mulhi",
    gpsimd.LeadingZerosOp: "leading_zeros",
    arith.MinUIOp: "min_u32",
    arith.MaxUIOp: "max_u32",
    arith.MinSIOp: "min_i32",
    arith.MaxSIOp: "max_i32",
    arith.MinimumfOp: "gp::min",
    arith.MaximumfOp: "gp::max",
}
_SHIFTS = (arith.ShLIOp, arith.ShRUIOp, arith.ShRSIOp)
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_FLOAT_PREDICATES = ("oeq", "une", "olt", "ole", "ogt", "oge")


def type_name(type: Attribute) -> str | None:
    match type:
        case IndexType() | gpsimd.TicketType():
            return "uint32_t"
        case Float32Type():
            return "gp::f32"
        case IntegerType() if type.bitwidth in (1, 8, 16, 32):
            return "bool" if type.bitwidth == 1 else f"uint{type.bitwidth}_t"
        case _:
            return None


def word(value: int) -> Expression:
    """Masks and hashes read best in hexadecimal, and counts in decimal."""
    is_mask = value > 0xF and not value & value + 1
    return Expression(f"{value:#x}u" if is_mask or value >> 24 else f"{value}u", number=value)


def _constant(op: arith.ConstantOp) -> Expression:
    if isinstance(op.value, FloatAttr):
        number = op.value.value.data
        return Expression(f"gp::f32::from_bits({float_bits(number):#010x}u /* {number:.9g} */)")
    value = cast(IntegerAttr, op.value).value.data
    if type_name(op.result.type) == "bool":
        return Expression("true" if value else "false")
    value %= 1 << 32
    return Expression(str(value), number=value) if op.result.type == IndexType() else word(value)


def _infix(operator: str, left: Expression, right: Expression) -> Expression:
    text = f"{left.under(operator, True)} {operator} {right.under(operator, False)}"
    return Expression(text, operator, operands=(left, right))


def _call(function: str, *arguments: Expression) -> Expression:
    return Expression(f"{function}({', '.join(argument.bare.text for argument in arguments)})")


def _shift(op: Operation, value: Expression, count: Expression) -> Expression:
    # Only padding can hold a count above 31, but it must not be undefined there either.
    count = (
        _infix("&", count, Expression("31"))
        if count.number is None
        else Expression(str(count.number % 32))
    )
    if isinstance(op, arith.ShRSIOp):
        return _call("uint32_t", _infix(">>", value.signed, count))
    return _infix("<<" if isinstance(op, arith.ShLIOp) else ">>", value, count)


def _conversion(op: Operation, value: Expression) -> Expression | None:
    target = type_name(op.results[0].type)
    match op:
        case arith.IndexCastOp():
            return value
        case arith.TruncIOp() if target == "bool":
            return _infix("!=", _infix("&", value, Expression("1u")), Expression("0"))
        case arith.ExtUIOp() | arith.TruncIOp():
            return _call(str(target), value)
        case arith.ExtSIOp() if (source := type_name(op.input.type)) != "bool":
            return _call(str(target), _call(str(source).removeprefix("u"), value))
        case arith.SIToFPOp():
            return _call("gp::f32", _call("int32_t", value))
        case arith.UIToFPOp():
            return _call("gp::f32", _call("uint32_t", value))
        case arith.BitcastOp() if target == "gp::f32":
            return _call("gp::f32::from_bits", value)
        case arith.BitcastOp():
            return Expression(f"{value.under('.', True)}.bits")
        case irregular.RoundOp():
            return _call("round_to_u32" if op.dtype.is_unsigned else "round_to_i32", value)
        case _:
            return None


def expression(op: Operation, operands: Sequence[Expression]) -> Expression | None:
    """None for an op that has no C++ form."""
    if any(type_name(value.type) is None for value in (*op.operands, *op.results)):
        return None
    if len(operands) == 2 and op.operands[0].type == i32 and not isinstance(op, _SHIFTS):
        left, right = operands
        operands = (
            [left, right.bare]
            if left.is_word
            else [left.bare, right]
            if right.is_word
            else operands
        )
    match op:
        case arith.ConstantOp():
            return _constant(op)
        case gpsimd.CoreOp():
            return Expression("c.core()")
        case _ if type(op) in _INFIX:
            return _infix(_INFIX[type(op)], *operands)
        case _ if type(op) in _FUNCTIONS:
            return _call(_FUNCTIONS[type(op)], *operands)
        case _ if isinstance(op, _SHIFTS):
            return _shift(op, *operands)
        case arith.CmpiOp():
            sides = [side.signed for side in operands] if predicate(op)[0] == "s" else operands
            return _infix(_RELATIONS[predicate(op)[-2:]], *sides)
        case arith.CmpfOp() if predicate(op) in _FLOAT_PREDICATES:
            return _infix(_RELATIONS[predicate(op)[1:]], *operands)
        case arith.SelectOp():
            parts = (v if v.number is None else word(v.number) for v in operands)
            return Expression("{} ? {} : {}".format(*(v.under("?", False) for v in parts)), "?")
        case _:
            return _conversion(op, operands[0]) if len(operands) == 1 else None


def may_look_constant(op: arith.CmpiOp, operands: Sequence[Expression]) -> bool:
    """Whether a C++ compiler may warn that the comparison always gives the same."""
    if operands[0].text == operands[1].text or op.lhs.type not in (i32, IndexType()):
        return True
    is_equality = predicate(op) in ("eq", "ne")
    for side, other, value in ((*operands, op.lhs), (*operands[::-1], op.rhs)):
        if (number := other.number) is None:
            continue
        if side.number is not None or isinstance(value.owner, arith.ExtUIOp | arith.ExtSIOp):
            return True
        if is_equality and (side.operator == "|" or (side.operator == "&" and number)):
            return True
        is_harmless = side is operands[0] and (predicate(op), number) in (("ugt", 0), ("ule", 0))
        extremes = (2**31 - 1, 2**31) if predicate(op)[0] == "s" else (0, 2**32 - 1)
        if not is_equality and number in extremes and not is_harmless:
            return True
    return False
