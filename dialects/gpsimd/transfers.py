"""Copies of any size between any two places, single accesses to a tile, and tensors in HBM."""

from __future__ import annotations

from typing import NamedTuple, Self

from xdsl.dialects import memref
from xdsl.dialects.builtin import IntegerAttr, IntegerType, MemRefType, i32, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.core import TicketType, element_bytes
from gpsimd_compiler.dialects.syntax import parse_optional_value

_MAPPED_TENSORS = 14
_PARAMS_SHAPE = (1, 16)


class End(NamedTuple):
    """One end of a copy. A buffer counts as flat, and then `partition` is 0."""

    memory: SSAValue
    partition: SSAValue
    offset: SSAValue
    pitch: int | None = None
    """Elements from one row to the next. By default a tile's rows are its partitions, and a
    buffer's follow each other densely."""


def memory_element_bytes(memory: SSAValue) -> int:
    if isinstance(memory.type, nki.TensorType):
        return memory.type.dtype.size
    if isa(memory.type, MemRefType):
        return element_bytes(memory.type)
    raise VerifyException(f"expected a tile or a buffer, found {memory.type}")


@irdl_op_definition
class DmaOp(IRDLOperation):
    """Queues an iDMA copy of `rows` rows of `elements`. Neither may be 0, nor a row over 16 KB."""

    name = "gpsimd.dma"

    dst = operand_def()
    dst_partition = operand_def(i32)
    dst_offset = operand_def(i32)
    src = operand_def()
    src_partition = operand_def(i32)
    src_offset = operand_def(i32)
    rows = operand_def(i32)
    elements = operand_def(i32)
    dst_pitch = opt_prop_def(IntegerAttr.constr(i64))
    src_pitch = opt_prop_def(IntegerAttr.constr(i64))
    ticket = result_def(TicketType())

    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())

    assembly_format = (
        "$dst `[` $dst_partition `,` $dst_offset `]` (`pitch` $dst_pitch^)? `from` "
        "$src `[` $src_partition `,` $src_offset `]` (`pitch` $src_pitch^)? "
        "`size` $rows `x` $elements attr-dict `:` type($dst) `,` type($src)"
    )

    def __init__(self, dst: End, src: End, rows: SSAValue, elements: SSAValue) -> None:
        super().__init__(
            operands=[*dst[:3], *src[:3], rows, elements],
            properties={
                name: IntegerAttr(end.pitch, i64)
                for name, end in (("dst_pitch", dst), ("src_pitch", src))
                if end.pitch is not None
            },
            result_types=[TicketType()],
        )

    @property
    def ends(self) -> tuple[End, End]:
        """The destination and the source."""
        dst, src = (None if p is None else p.value.data for p in (self.dst_pitch, self.src_pitch))
        return (
            End(self.dst, self.dst_partition, self.dst_offset, dst),
            End(self.src, self.src_partition, self.src_offset, src),
        )

    def verify_(self) -> None:
        if (sizes := memory_element_bytes(self.dst)) != memory_element_bytes(self.src):
            raise VerifyException(f"expected elements of {sizes} bytes at both ends")
        if any(end.pitch is not None and end.pitch < 0 for end in self.ends):
            raise VerifyException("expected a pitch of 0 or more")


def _verify_element(tile: SSAValue, value: SSAValue) -> None:
    if value.type != (expected := IntegerType(nki.tensor_type(tile).dtype.bits)):
        raise VerifyException(f"expected an element of {expected}, found {value.type}")


@irdl_op_definition
class LoadOp(IRDLOperation):
    """Reads one element of a tile, which stalls the core about as long as a copy would."""

    name = "gpsimd.load"

    tile = operand_def(nki.TensorType)
    partition = operand_def(i32)
    offset = operand_def(i32)
    value = result_def(IntegerType)

    traits = traits_def(MemoryReadEffect())

    assembly_format = (
        "$tile `[` $partition `,` $offset `]` attr-dict `:` type($tile) `,` type($value)"
    )

    def __init__(self, tile: SSAValue, partition: SSAValue, offset: SSAValue) -> None:
        element = IntegerType(nki.tensor_type(tile).dtype.bits)
        super().__init__(operands=[tile, partition, offset], result_types=[element])

    def verify_(self) -> None:
        _verify_element(self.tile, self.value)


@irdl_op_definition
class StoreOp(IRDLOperation):
    """Writes one element of a tile, without waiting."""

    name = "gpsimd.store"

    value = operand_def(IntegerType)
    tile = operand_def(nki.TensorType)
    partition = operand_def(i32)
    offset = operand_def(i32)

    traits = traits_def(MemoryWriteEffect())

    assembly_format = (
        "$value `,` $tile `[` $partition `,` $offset `]` attr-dict `:` type($tile) `,` type($value)"
    )

    def __init__(
        self, value: SSAValue, tile: SSAValue, partition: SSAValue, offset: SSAValue
    ) -> None:
        super().__init__(operands=[value, tile, partition, offset])

    def verify_(self) -> None:
        _verify_element(self.tile, self.value)


@irdl_op_definition
class HbmOp(IRDLOperation):
    """A tensor that the runner mapped, flat and read-only: `gpsimd.hbm %params[0] : memref<8xi32>`.

    `params` is the input tile in which the runner lists the addresses. A single load is slow.
    """

    name = "gpsimd.hbm"

    params = operand_def(nki.TensorType)
    number = prop_def(IntegerAttr.constr(i64))
    memref = result_def(MemRefType)

    traits = traits_def(Pure())

    def __init__(self, params: SSAValue, number: int, type: Attribute) -> None:
        super().__init__(
            operands=[params], properties={"number": IntegerAttr(number, i64)}, result_types=[type]
        )

    def verify_(self) -> None:
        tile = nki.tensor_type(self.params)
        if (tuple(tile.shape), tile.dtype.bits) != (_PARAMS_SHAPE, 32):
            raise VerifyException(f"expected a tile of 1 x 16 words, found {tile}")
        if not 0 <= (number := self.number.value.data) < _MAPPED_TENSORS:
            raise VerifyException(
                f"expected a tensor from 0 to {_MAPPED_TENSORS - 1}, found {number}"
            )
        element_bytes(self.memref.type)
        if len(self.memref.type.get_shape()) != 1:
            raise VerifyException(f"expected one dimension, found {self.memref.type}")
        for use in self.memref.uses:
            is_source = isinstance(use.operation, DmaOp) and use.operation.dst is not self.memref
            if not is_source and not isinstance(use.operation, memref.LoadOp):
                raise VerifyException(f"expected only reads of it, found {use.operation.name}")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.params)
        printer.print_string(f"[{self.number.value.data}] : {self.memref.type}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        params = parser.expect(lambda: parse_optional_value(parser), "expected a tile")
        with parser.in_square_brackets():
            number = parser.parse_integer()
        parser.parse_punctuation(":")
        return cls(params, number, parser.parse_type())
