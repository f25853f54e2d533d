"""The ops that make tensors and registers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self, cast

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, Operation
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    MemoryAllocEffect,
)
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects.nki.arguments import (
    LiteralAttr,
)
from gpsimd_compiler.dialects.nki.instructions import NumerousOp
from gpsimd_compiler.dialects.nki.storage import RegisterType, TensorType


@irdl_op_definition
class AllocOp(NumerousOp):
    """`nl.ndarray`: fresh storage with undefined contents.

    `address` is [partition, byte offset]. Tensors placed that way may overlap; no others do.
    """

    name = "nki.alloc"

    tensor = result_def(TensorType)
    label = opt_prop_def(StringAttr)
    address = opt_prop_def(LiteralAttr)

    traits = traits_def(MemoryAllocEffect())

    def __init__(
        self, type: TensorType, label: str | None = None, address: Sequence[int] | None = None
    ) -> None:
        properties: dict[str, Attribute] = {"label": StringAttr(label)} if label else {}
        if address is not None:
            properties["address"] = LiteralAttr(tuple(address))
        # IRDL's builder takes three times as long, and a kernel may have 100,000 tiles.
        Operation.__init__(self, result_types=[type], properties=properties)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        # A declarative format would take the attribute dictionary for a missing label.
        properties: dict[str, Attribute] = {}
        if (label := parser.parse_optional_str_literal()) is not None:
            properties["label"] = StringAttr(label)
        if parser.parse_optional_keyword("at"):
            properties["address"] = LiteralAttr.new(LiteralAttr.parse_parameter(parser))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.create(
            result_types=[parser.parse_type()], properties=properties, attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        if self.label is not None:
            printer.print_string(" ")
            printer.print_attribute(self.label)
        if self.address is not None:
            printer.print_string(" at ")
            self.address.print_parameter(printer)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.tensor.type)

    def verify(self, verify_nested_ops: bool = True) -> None:
        """The usual one has nothing that could be wrong, unless it ends its block."""
        is_usual = len(self.results) == 1 and type(self.results[0].type) is TensorType
        has_more = self.properties or self._operands or self.regions or self._successors
        if not is_usual or has_more or self.next_op is None:
            super().verify(verify_nested_ops)

    @property
    def placement(self) -> tuple[int, int] | None:
        address = cast("LiteralAttr | None", self.properties.get("address"))
        return None if address is None else cast("tuple[int, int]", address.data)

    def verify_(self) -> None:
        if self.address is None:
            return
        match self.address.data:
            case (int(partition), int(offset)) if min(partition, offset) >= 0:
                if not self.tensor.type.buffer.on_chip:
                    raise VerifyException("expected an address only for a tile in sbuf or psum")
            case found:
                raise VerifyException(f"expected (partition, byte offset), found {found!r}")


@irdl_op_definition
class RegisterAllocOp(IRDLOperation):
    """`nisa.register_alloc`, with its initial value if it has one."""

    name = "nki.register_alloc"

    register = result_def(RegisterType)
    initial = opt_prop_def(LiteralAttr)

    traits = traits_def(MemoryAllocEffect())

    assembly_format = "(`=` $initial^)? attr-dict"

    def __init__(self, initial: int | None = None) -> None:
        super().__init__(
            result_types=[RegisterType()],
            properties={"initial": LiteralAttr(initial) if initial is not None else None},
        )

    def verify_(self) -> None:
        if self.initial is not None and not isinstance(self.initial.data, int):
            raise VerifyException(f"expected an integer in a register, found {self.initial.data!r}")
