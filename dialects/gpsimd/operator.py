"""An operator, and the tiles that it is called with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import IntegerAttr, MemRefType, ModuleOp, StringAttr, i64
from xdsl.dialects.memref import AllocaOp
from xdsl.ir import Attribute, Block, BlockArgument, Region
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, region_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, NoTerminator, SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.cooperation import UsesScratch
from gpsimd_compiler.dialects.gpsimd.core import element_bytes
from gpsimd_compiler.target import TRN3


@irdl_op_definition
class OperatorOp(IRDLOperation):
    """What each of the eight cores runs for a call. Its arguments are tiles in SBUF.

    `gpsimd.operator @f ins(%a: !nki.tensor<...>) outs(%b: !nki.tensor<...>) { ... }`
    """

    name = "gpsimd.operator"

    sym_name = prop_def(StringAttr)
    input_count = prop_def(IntegerAttr.constr(i64))
    body = region_def("single_block")

    traits = traits_def(IsolatedFromAbove(), SymbolOpInterface(), NoTerminator())

    def __init__(self, name: str, input_count: int, body: Region) -> None:
        super().__init__(
            properties={"sym_name": StringAttr(name), "input_count": IntegerAttr(input_count, i64)},
            regions=[body],
        )

    @classmethod
    def empty(cls, name: str, ins: Sequence[Attribute], outs: Sequence[Attribute]) -> Self:
        return cls(name, len(ins), Region(Block(arg_types=[*ins, *outs])))

    @property
    def symbol(self) -> str:
        return self.sym_name.data

    @property
    def ins(self) -> Sequence[BlockArgument]:
        return self.body.block.args[: self.input_count.value.data]

    @property
    def outs(self) -> Sequence[BlockArgument]:
        return self.body.block.args[self.input_count.value.data :]

    @property
    def stack_bytes(self) -> int:
        buffers: list[MemRefType] = [
            op.memref.type for op in self.walk() if isinstance(op, AllocaOp)
        ]
        return sum(buffer.element_count() * element_bytes(buffer) for buffer in buffers)

    @property
    def uses_scratch(self) -> bool:
        return any(op.has_trait(UsesScratch) for op in self.walk())

    def verify_(self) -> None:
        count, tiles = self.input_count.value.data, len(self.body.block.args)
        if not (0 <= count <= TRN3.call_inputs and 1 <= tiles - count <= TRN3.call_outputs):
            raise VerifyException(
                f"expected at most {TRN3.call_inputs} inputs and 1 to {TRN3.call_outputs} outputs, "
                f"found {count} and {tiles - count}"
            )
        for tile in self.body.block.args:
            if nki.tensor_type(tile).buffer is not nki.Buffer.sbuf:
                raise VerifyException(f"expected tiles in sbuf, found {tile.type}")
        if self.stack_bytes > (most := TRN3.limits.stack_bytes - TRN3.frame_bytes):
            raise VerifyException(
                f"expected at most {most} bytes of local buffers, found {self.stack_bytes}"
            )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.symbol)
        for keyword, tiles in (("ins", self.ins), ("outs", self.outs)):
            with printer.delimited(f" {keyword}(", ")"):
                printer.print_list(tiles, printer.print_block_argument)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_tile() -> Parser.Argument:
            tile = parser.parse_argument()
            tile.location = parser.parse_optional_location()
            return tile

        def parse_tiles(keyword: str) -> list[Parser.Argument]:
            parser.parse_keyword(keyword)
            return parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_tile)

        name, ins, outs = parser.parse_symbol_name().data, parse_tiles("ins"), parse_tiles("outs")
        attributes = parser.parse_optional_attr_dict_with_keyword()
        op = cls(name, len(ins), parser.parse_region([*ins, *outs]))
        op.attributes |= attributes.data if attributes is not None else {}
        return op


def operators(module: ModuleOp) -> list[OperatorOp]:
    return [op for op in module.ops if isinstance(op, OperatorOp)]
