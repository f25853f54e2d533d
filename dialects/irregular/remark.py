"""Decisions, kept in the IR so that they survive to the report."""

from __future__ import annotations

from typing import Self, cast

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.irdl import IRDLOperation, irdl_op_definition, opt_prop_def, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.arguments import is_list_of, parse_literal, print_literal


@irdl_op_definition
class DeclinedOp(IRDLOperation):
    """Why the instructions at this op's location stay as they are.

    `irregular.declined 12 "why" [3.1, 4.5] unless "--assume x"` gives their number, the reason,
    the modelled microseconds without and with a call, and the flag that would lift the objection.
    """

    name = "irregular.declined"

    count = prop_def(nki.LiteralAttr)
    reason = prop_def(StringAttr)
    times = opt_prop_def(nki.LiteralAttr)
    flag = opt_prop_def(StringAttr)

    def __init__(
        self,
        instructions: int,
        reason: str,
        price: tuple[float, float] | None = None,
        flag: str | None = None,
    ) -> None:
        super().__init__(
            properties={
                "count": nki.LiteralAttr(instructions),
                "reason": StringAttr(reason),
                "times": nki.LiteralAttr(price) if price is not None else None,
                "flag": StringAttr(flag) if flag is not None else None,
            }
        )

    @property
    def instructions(self) -> int:
        return cast(int, self.count.data)

    @property
    def found(self) -> str | None:
        """What the instructions are, in the user's terms, if they came to form a region."""
        return what.data if isinstance(what := self.attributes.get("found"), StringAttr) else None

    @property
    def price(self) -> tuple[float, float] | None:
        return cast(tuple[float, float], self.times.data) if self.times is not None else None

    def verify_(self) -> None:
        if type(self.instructions) is not int or self.instructions < 0:
            raise VerifyException(f"expected a number of instructions, found {self.instructions}")
        if (price := self.price) is not None and not (
            is_list_of(price, int, float) and len(price) == 2
        ):
            raise VerifyException(f"expected times without and with a call, found {price}")

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.instructions} ")
        printer.print_string_literal(self.reason.data)
        if self.price is not None:
            printer.print_string(" ")
            print_literal(printer, self.price)
        if self.flag is not None:
            printer.print_string(" unless ")
            printer.print_string_literal(self.flag.data)
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        instructions, reason = parser.parse_integer(), parser.parse_str_literal()
        times = parser.parse_optional_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: parse_literal(parser)
        )
        price = cast(tuple[float, float], tuple(times)) if times else None
        flag = parser.parse_str_literal() if parser.parse_optional_keyword("unless") else None
        op = cls(instructions, reason, price, flag)
        op.attributes |= parser.parse_optional_attr_dict()
        return op


def declined(module: ModuleOp) -> list[DeclinedOp]:
    return [op for op in module.ops if isinstance(op, DeclinedOp)]
