"""What the ops for whole algorithms share: sort, compaction, scatter-add and the like."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import asdict, fields
from typing import Any, ClassVar, Self, cast

from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr
from xdsl.ir import Attribute
from xdsl.irdl import IRDLOperation, prop_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.arguments import parse_literal, print_literal

_KINDS: dict[str, tuple[type, ...]] = {
    "bool": (bool,),
    "int": (int,),
    "float": (int, float),
    "str": (str,),
    "tuple": (tuple,),
}


class IdiomOp(IRDLOperation):
    """A function from tiles to tiles, which a `gpsimd.call` of its name runs.

    `irregular.sort @f (!nki.tensor<...>) -> (!nki.tensor<...>) with (descending = true)`

    `SETTINGS` is a frozen dataclass of literals. Those named `expected_...` come from sample
    inputs: they inform prices and schedules, and never change a result.
    """

    SETTINGS: ClassVar[type[Any]]

    sym_name = prop_def(StringAttr)
    in_types = prop_def(ArrayAttr[nki.TensorType])
    out_types = prop_def(ArrayAttr[nki.TensorType])
    listed = prop_def(nki.LiteralAttr)

    traits = traits_def(SymbolOpInterface())

    @classmethod
    def of(
        cls, name: str, ins: Sequence[Attribute], outs: Sequence[Attribute], settings: Any
    ) -> Self:
        return cls._of(name, ins, outs, tuple(asdict(settings).items()))

    @classmethod
    def _of(
        cls, name: str, ins: Sequence[Attribute], outs: Sequence[Attribute], listed: nki.Literal
    ) -> Self:
        return cls.create(
            properties={
                "sym_name": StringAttr(name),
                "in_types": ArrayAttr(ins),
                "out_types": ArrayAttr(outs),
                "listed": nki.LiteralAttr(listed),
            }
        )

    @property
    def symbol(self) -> str:
        return self.sym_name.data

    @property
    def ins(self) -> tuple[nki.TensorType, ...]:
        return self.in_types.data

    @property
    def outs(self) -> tuple[nki.TensorType, ...]:
        return self.out_types.data

    @property
    def settings(self) -> Any:
        return self.SETTINGS(**dict(cast(Any, self.listed.data)))

    @property
    def function(self) -> Hashable:
        """Equal for ops that one operator can serve."""
        return self.name, self.in_types, self.out_types, self.listed

    def verify_(self) -> None:
        for tile in (*self.ins, *self.outs):
            if tile.buffer is not nki.Buffer.sbuf or len(tile.shape) != 2:
                raise VerifyException(f"expected tiles of two dimensions in sbuf, found {tile}")
        try:
            settings = self.settings
        except (TypeError, ValueError):
            names = ", ".join(field.name for field in fields(self.SETTINGS))
            raise VerifyException(f"expected the settings ({names})") from None
        for field in fields(self.SETTINGS):
            kind = getattr(field.type, "__name__", str(field.type)).partition("[")[0]
            value = getattr(settings, field.name)
            if kind in _KINDS and type(value) not in _KINDS[kind]:
                raise VerifyException(f"expected {kind} as '{field.name}', found {value!r}")

    def print(self, printer: Printer) -> None:
        def print_setting(item: tuple[str, nki.Literal]) -> None:
            printer.print_string(f"{item[0]} = ")
            print_literal(printer, item[1])

        printer.print_string(" ")
        printer.print_symbol_name(self.symbol)
        for opening, tiles in ((" (", self.ins), (" -> (", self.outs)):
            with printer.delimited(opening, ")"):
                printer.print_list(tiles, printer.print_attribute)
        with printer.delimited(" with (", ")"):
            printer.print_list(cast(Any, self.listed.data), print_setting)
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_setting() -> nki.Literal:
            name = parser.parse_identifier()
            parser.parse_punctuation("=")
            return name, parse_literal(parser)

        name = parser.parse_symbol_name().data
        ins = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
        parser.parse_punctuation("->")
        outs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
        parser.parse_keyword("with")
        listed = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_setting)
        op = cls._of(name, ins, outs, tuple(listed))
        op.attributes |= parser.parse_optional_attr_dict()
        return op


def idioms(module: ModuleOp) -> list[IdiomOp]:
    return [op for op in module.ops if isinstance(op, IdiomOp)]
