"""Pieces of custom syntax that the dialects share."""

from __future__ import annotations

from enum import StrEnum
from typing import TypeVar

from xdsl.ir import SSAValue
from xdsl.parser import AttrParser, Parser

_Enum = TypeVar("_Enum", bound=StrEnum)


def parse_enum(parser: AttrParser, enum: type[_Enum]) -> _Enum:
    word = parser.parse_identifier()
    if word not in list(enum):
        parser.raise_error(f"expected one of {', '.join(enum)}, found '{word}'")
    return enum(word)


def parse_optional_value(parser: Parser) -> SSAValue | None:
    """A value that is already defined, so that its type need not be written again."""
    operand = parser.parse_optional_unresolved_operand()
    if operand is None:
        return None
    if (defined := parser.ssa_values.get(operand.operand_name)) is None:
        parser.raise_error("value used before it is defined", operand.span)
    return parser.resolve_operand(operand, defined[min(operand.index, len(defined) - 1)].type)


def parse_value(parser: Parser) -> SSAValue:
    return parser.expect(lambda: parse_optional_value(parser), "expected a value")
