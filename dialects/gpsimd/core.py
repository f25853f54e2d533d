"""What a core does inside an operator, beside `scf`, `memref` and `arith`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Self, cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, MemRefType, i32, i64
from xdsl.ir import ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.arguments import is_list_of, parse_literal, print_literal
from gpsimd_compiler.target import TRN3

UNROLL = "gpsimd.unroll"
"""The attribute of an `scf.for` that gives its unroll factor."""

INDEPENDENT = "gpsimd.independent"
"""Marks an `scf.for` in which no iteration reads or writes what another one writes."""

TRIPS = "gpsimd.trips"
"""The expected trips of an `scf.for` or `scf.while` that depends on data. For prices only."""

TAKEN = "gpsimd.taken"
"""The probability that the condition of an `scf.if` holds. For prices only."""

EXPECTED = "gpsimd.expected"
"""How many elements a `gpsimd.dma` whose size depends on data moves. For prices only."""


def element_bytes(buffer: MemRefType) -> int:
    if not isinstance(element := buffer.element_type, IntegerType):
        raise VerifyException(f"expected a buffer of integers, found {buffer}")
    if element.bitwidth not in (8, 16, 32) or min(buffer.get_shape(), default=1) < 1:
        raise VerifyException(f"expected a fixed shape of 8, 16 or 32-bit elements, found {buffer}")
    return element.size


def is_variable(memory: SSAValue) -> bool:
    """Whether it is a buffer of one element that no copy names."""
    return (
        isinstance(memory.owner, memref.AllocaOp)
        and not memory.owner.memref.type.get_shape()
        and all(isinstance(use.operation, memref.LoadOp | memref.StoreOp) for use in memory.uses)
    )


@irdl_attr_definition
class TicketType(ParametrizedAttribute, TypeAttribute):
    """Names a queued copy. Copies finish in the order in which they were queued."""

    name = "gpsimd.ticket"


@irdl_op_definition
class SplitOp(IRDLOperation):
    """This core's share of `count` items, as a half-open range. It may be empty."""

    name = "gpsimd.split"

    count = prop_def(IntegerAttr.constr(i64))
    begin = result_def(IndexType())
    end = result_def(IndexType())

    traits = traits_def(Pure())

    assembly_format = "$count attr-dict"

    def __init__(self, count: int) -> None:
        super().__init__(
            properties={"count": IntegerAttr(count, i64)}, result_types=[IndexType(), IndexType()]
        )

    def verify_(self) -> None:
        if not 0 <= (count := self.count.value.data) < 1 << 32:
            raise VerifyException(f"expected an unsigned 32-bit count, found {count}")


class CopyOp(IRDLOperation):
    """Queues an iDMA copy between a tile and one slot of a local buffer.

    It moves `elements` from `column` onwards in each of `partitions` partitions, which must not be
    zero. The buffer's first dimension counts slots, and a slot is filled densely.
    """

    tile = operand_def(nki.TensorType)
    partition = operand_def(IndexType())
    partitions = operand_def(IndexType())
    column = operand_def(IndexType())
    buffer = operand_def(MemRefType)
    slot = operand_def(IndexType())
    elements = prop_def(IntegerAttr.constr(i64))
    ticket = result_def(TicketType())

    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())

    assembly_format = (
        "$tile `[` $partition `size` $partitions `,` $column `size` $elements `]` `,` "
        "$buffer `[` $slot `]` attr-dict `:` type($tile) `,` type($buffer)"
    )

    def __init__(
        self,
        tile: SSAValue,
        place: Sequence[SSAValue],
        elements: int,
        buffer: SSAValue,
        slot: SSAValue,
    ) -> None:
        """`place` is the first partition, the number of partitions and the first column."""
        super().__init__(
            operands=[tile, *place, buffer, slot],
            properties={"elements": IntegerAttr(elements, i64)},
            result_types=[TicketType()],
        )

    @property
    def row_bytes(self) -> int:
        return self.elements.value.data * nki.tensor_type(self.tile).dtype.size

    def verify_(self) -> None:
        tile, buffer = nki.tensor_type(self.tile), cast(MemRefType, self.buffer.type)
        if tile.dtype.size != element_bytes(buffer):
            raise VerifyException(f"expected a buffer of {tile.dtype.bits}-bit elements")
        longest = min(TRN3.copy_row_bytes, tile.partition_bytes)
        if not 0 < self.row_bytes <= longest:
            raise VerifyException(f"expected a row of 1 to {longest} bytes, found {self.row_bytes}")
        if (slot := math.prod(buffer.get_shape()[1:])) < self.elements.value.data:
            raise VerifyException(
                f"expected a slot of at least {self.elements.value.data} elements, found {slot}"
            )


@irdl_op_definition
class FetchOp(CopyOp):
    """Queues a copy from partitions of a tile to a slot of a local buffer."""

    name = "gpsimd.fetch"


@irdl_op_definition
class FlushOp(CopyOp):
    """Queues a copy from a slot of a local buffer to partitions of a tile."""

    name = "gpsimd.flush"


@irdl_op_definition
class WaitOp(IRDLOperation):
    """Waits for a copy and all before it; without a ticket, for every copy."""

    name = "gpsimd.wait"

    ticket = opt_operand_def(TicketType())

    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())

    assembly_format = "(`for` $ticket^)? attr-dict"

    def __init__(self, ticket: SSAValue | None = None) -> None:
        super().__init__(operands=[ticket])


@irdl_op_definition
class FailOp(IRDLOperation):
    """Reports an index that is out of bounds. The operator goes on, and the run fails."""

    name = "gpsimd.fail"

    traits = traits_def(MemoryWriteEffect())

    assembly_format = "attr-dict"


@irdl_op_definition
class DataOp(IRDLOperation):
    """Read-only data of the operator: `gpsimd.data : memref<2x2xi32> = [1, 2, 3, 4]`."""

    name = "gpsimd.data"

    listed = prop_def(nki.LiteralAttr)
    memref = result_def(MemRefType)

    traits = traits_def(Pure())

    def __init__(self, type: MemRefType, values: Sequence[int]) -> None:
        super().__init__(properties={"listed": nki.LiteralAttr(tuple(values))}, result_types=[type])

    @property
    def values(self) -> tuple[int, ...]:
        return cast(tuple[int, ...], self.listed.data)

    def verify_(self) -> None:
        count, bits = self.memref.type.element_count(), 8 * element_bytes(self.memref.type)
        is_listed = is_list_of(self.values, int) and len(self.values) == count
        if not is_listed or not all(0 <= value < 1 << bits for value in self.values):
            raise VerifyException(f"expected {count} unsigned values of {bits} bits")

    def print(self, printer: Printer) -> None:
        printer.print_string(f" : {self.memref.type} = ")
        print_literal(printer, self.listed.data)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_punctuation(":")
        type = parser.parse_type()
        parser.parse_punctuation("=")
        listed = nki.LiteralAttr(parse_literal(parser))
        return cls.create(properties={"listed": listed}, result_types=[type])


@irdl_op_definition
class MulHighOp(IRDLOperation):
    """The upper word of an unsigned 32-bit product: one MULUH instruction."""

    name = "gpsimd.mulhi"

    lhs = operand_def(i32)
    rhs = operand_def(i32)
    result = result_def(i32)

    traits = traits_def(Pure())

    assembly_format = "$lhs `,` $rhs attr-dict"

    def __init__(self, lhs: SSAValue, rhs: SSAValue) -> None:
        super().__init__(operands=[lhs, rhs], result_types=[i32])


@irdl_op_definition
class LeadingZerosOp(IRDLOperation):
    """How many of a word's upper bits are 0, which is 32 for 0: one NSAU instruction."""

    name = "gpsimd.leading_zeros"

    word = operand_def(i32)
    result = result_def(i32)

    traits = traits_def(Pure())

    assembly_format = "$word attr-dict"

    def __init__(self, word: SSAValue) -> None:
        super().__init__(operands=[word], result_types=[i32])
