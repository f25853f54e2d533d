"""Copies of any size between any two places, and single accesses to a tile."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.dialects.builtin import IntegerAttr, IntegerType, MemRefType, i32, i64
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.core import TicketType, element_bytes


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
