"""The arguments of an instruction: their Python form, their stored form and their syntax.

An op's operands are the tensors and registers that it names. Each argument is a property, in
which a view or register refers to its operand by position.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, TypeAlias, cast

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute, Data, SSAValue
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

from gpsimd_compiler.dialects.nki.storage import TensorType
from gpsimd_compiler.dialects.nki.views import DynamicIndex, Pattern, View
from gpsimd_compiler.dialects.syntax import parse_enum, parse_optional_value
from gpsimd_compiler.dtypes import DType

Literal: TypeAlias = "bool | int | float | str | tuple[Literal, ...] | None"
"""Operators and enum members are strings, named as in NKI; lists are tuples."""

Argument: TypeAlias = "View | SSAValue | list[View] | Literal"
"""An SSA value is a register."""

_KEYWORDS: dict[str, Literal] = {
    "None": None,
    "true": True,
    "false": False,
    "inf": math.inf,
    "nan": math.nan,
}


def print_literal(printer: Printer, value: Literal) -> None:
    match value:
        case bool():
            printer.print_string("true" if value else "false")
        case float():
            # MLIR's lexer wants a point before the exponent.
            printer.print_string(re.sub(r"^(-?\d)e", r"\1.0e", repr(value)))
        case str() if value in (*_KEYWORDS, "ap"):
            printer.print_string_literal(value)
        case str():
            printer.print_identifier_or_string_literal(value)
        case tuple():
            with printer.in_square_brackets():
                printer.print_list(value, lambda item: print_literal(printer, item))
        case _:
            printer.print_string(str(value))


def parse_literal(parser: AttrParser) -> Literal:
    items = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parse_literal(parser)
    )
    if items is not None:
        return tuple(items)
    if (text := parser.parse_optional_str_literal()) is not None:
        return text
    if parser.parse_optional_punctuation("-"):
        return -(math.inf if parser.parse_optional_keyword("inf") else parser.parse_number())
    if (word := parser.parse_optional_identifier()) is not None:
        return _KEYWORDS.get(word, word)
    return parser.parse_number()


def is_list_of(value: Literal, *kinds: type) -> bool:
    """Whether it is a list of exactly these types, so that a boolean is no integer."""
    return isinstance(value, tuple) and all(type(item) in kinds for item in value)


def is_same_literal(left: Literal, right: Literal) -> bool:
    """Python's own equality would confuse 0.0 with -0.0, and 1 with 1.0."""
    if isinstance(left, tuple) and isinstance(right, tuple):
        return len(left) == len(right) and all(map(is_same_literal, left, right))
    return left == right if isinstance(left, str) else repr(left) == repr(right)


class _LiteralData(Data[Literal]):
    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Literal:
        with parser.in_angle_brackets():
            return parse_literal(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            print_literal(printer, self.data)


@irdl_attr_definition
class LiteralAttr(_LiteralData):
    """A compile-time argument."""

    name = "nki.literal"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LiteralAttr) and is_same_literal(self.data, other.data)

    def __hash__(self) -> int:
        return hash(self.data)


@irdl_attr_definition
class OperandAttr(_LiteralData):
    """A register, as its position, or a view, as [position, dtype, offset, pattern, index]."""

    name = "nki.operand"


def store_argument(argument: Argument, operands: list[SSAValue]) -> Attribute:
    """The property for an argument. What it names is appended to `operands`."""
    if isinstance(argument, list):
        return ArrayAttr(OperandAttr(_store_operand(view, operands)) for view in argument)
    if isinstance(argument, View | SSAValue):
        return OperandAttr(_store_operand(argument, operands))
    return LiteralAttr(argument)


def _store_operand(operand: View | SSAValue, operands: list[SSAValue]) -> Literal:
    position = len(operands)
    if not isinstance(operand, View):
        operands.append(operand)
        return position
    operands.append(operand.tensor)
    dynamic = None
    if (index := operand.index) is not None:
        dynamic = (
            _store_operand(index.source, operands),
            index.per_row,
            index.stride,
            index.extent,
            *([True] if index.per_lane else []),
        )
    return (position, operand.dtype, operand.offset, operand.pattern, dynamic)


def load_argument(stored: Attribute, operands: Sequence[SSAValue]) -> Argument:
    if isinstance(stored, LiteralAttr):
        return stored.data
    if isinstance(stored, OperandAttr):
        return _load_operand(stored.data, operands)
    views = cast(ArrayAttr[OperandAttr], stored)
    return [cast(View, _load_operand(view.data, operands)) for view in views]


def _load_operand(stored: Any, operands: Sequence[SSAValue]) -> View | SSAValue:
    if isinstance(stored, int):
        return operands[stored]
    position, dtype, offset, pattern, dynamic = stored
    if type(offset) is not int or not all(is_list_of(d, int) and len(d) == 2 for d in pattern):
        raise ValueError("expected an offset and [stride, count] pairs")
    index = None
    if dynamic is not None:
        if not is_list_of(dynamic[2:4], int):
            raise ValueError("expected the stride and extent of an index")
        index = DynamicIndex(_load_operand(dynamic[0], operands), *dynamic[1:])
    return View(operands[int(position)], DType(dtype), offset, pattern, index)


def print_argument(printer: Printer, argument: Argument) -> None:
    if isinstance(argument, list):
        with printer.in_square_brackets():
            printer.print_list(argument, lambda view: _print_view(printer, view))
    elif isinstance(argument, View):
        _print_view(printer, argument)
    elif isinstance(argument, SSAValue):
        printer.print_ssa_value(argument)
    else:
        print_literal(printer, argument)


def _print_view(printer: Printer, view: View) -> None:
    if (slices := view.slices()) is not None:
        printer.print_ssa_value(view.tensor)
        if view.shape != view.storage.shape:
            printer.print_string(f"[{', '.join(f'{start}:{stop}' for start, stop in slices)}]")
        return
    printer.print_string("ap(")
    printer.print_ssa_value(view.tensor)
    printer.print_string(", ")
    print_literal(printer, view.pattern)
    if view.offset:
        printer.print_string(f", offset = {view.offset}")
    if view.dtype != view.storage.dtype:
        printer.print_string(f", dtype = {view.dtype}")
    if (index := view.index) is not None:
        kind = "lane" if index.per_lane else "vector" if index.per_row else "scalar"
        printer.print_string(f", {kind}_offset = ")
        print_argument(printer, index.source)
        printer.print_string(f" below {index.extent} by {index.stride} bytes")
    printer.print_string(")")


def parse_argument(parser: Parser) -> Argument:
    if (operand := _parse_optional_operand(parser)) is not None:
        return operand
    items = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parse_argument(parser)
    )
    if items is None:
        return parse_literal(parser)
    views = [item for item in items if isinstance(item, View)]
    if views and len(views) == len(items):
        return views
    if any(isinstance(item, View | SSAValue | list) for item in items):
        parser.raise_error("expected a list of only tensors or only constants")
    return cast(Literal, tuple(items))


def parse_view(parser: Parser) -> View:
    view = _parse_optional_operand(parser)
    return view if isinstance(view, View) else parser.raise_error("expected a view of a tensor")


def _parse_optional_operand(parser: Parser) -> View | SSAValue | None:
    if parser.parse_optional_keyword("ap"):
        with parser.in_parens():
            return _parse_access_pattern(parser)
    value = parse_optional_value(parser)
    if value is None or not isinstance(value.type, TensorType):
        return value
    whole = View.whole(value)
    slices = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: _parse_slice(parser)
    )
    if slices is None:
        return whole
    if len(slices) != len(whole.pattern):
        parser.raise_error(f"expected {len(whole.pattern)} slices, found {len(slices)}")
    offset, pattern = 0, list[tuple[int, int]]()
    for (stride, size), (start, stop) in zip(whole.pattern, slices, strict=True):
        if not 0 <= start < stop <= size:
            parser.raise_error(f"expected a slice within 0:{size}, found {start}:{stop}")
        offset += stride * start
        pattern.append((stride, stop - start))
    return View(value, whole.dtype, offset, tuple(pattern))


def _parse_slice(parser: Parser) -> tuple[int, int]:
    start = parser.parse_integer()
    parser.parse_punctuation(":")
    return start, parser.parse_integer()


def _parse_pattern(parser: Parser) -> Pattern:
    def dimension() -> tuple[int, int]:
        with parser.in_square_brackets():
            stride = parser.parse_integer()
            parser.parse_punctuation(",")
            return stride, parser.parse_integer()

    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, dimension))


def _parse_access_pattern(parser: Parser) -> View:
    tensor = parse_view(parser).tensor
    parser.parse_punctuation(",")
    pattern = _parse_pattern(parser)
    dtype, offset, index = View.whole(tensor).dtype, 0, None
    while parser.parse_optional_punctuation(","):
        keyword = parser.parse_identifier()
        parser.parse_punctuation("=")
        if keyword == "offset":
            offset = parser.parse_integer()
        elif keyword == "dtype":
            dtype = parse_enum(parser, DType)
        elif keyword in ("vector_offset", "scalar_offset", "lane_offset"):
            source = parser.expect(lambda: _parse_optional_operand(parser), "expected an index")
            parser.parse_keyword("below")
            extent = parser.parse_integer()
            parser.parse_keyword("by")
            per_row, per_lane = keyword == "vector_offset", keyword == "lane_offset"
            index = DynamicIndex(source, per_row, parser.parse_integer(), extent, per_lane)
            parser.parse_keyword("bytes")
        else:
            parser.raise_error(f"expected offset, dtype or a run-time offset, found '{keyword}'")
    return View(tensor, dtype, offset, pattern, index)
