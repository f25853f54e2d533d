"""How the cores of an operator work together. All eight must meet at each barrier and scan."""

from __future__ import annotations

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def, traits_def
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, OpTrait, Pure


@irdl_op_definition
class CoreOp(IRDLOperation):
    """The number of this core, from 0 to 7."""

    name = "gpsimd.core"

    number = result_def(i32)

    traits = traits_def(Pure())

    assembly_format = "attr-dict"

    def __init__(self) -> None:
        super().__init__(result_types=[i32])


class UsesScratch(OpTrait):
    """The runtime does this through the call's scratch tile, which must start as zeros."""


@irdl_op_definition
class BarrierOp(IRDLOperation):
    """Makes each core's stores and finished copies visible to the others."""

    name = "gpsimd.barrier"

    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect(), UsesScratch())

    assembly_format = "attr-dict"


@irdl_op_definition
class ScanOp(IRDLOperation):
    """A barrier that also sums a word over the cores before this one, and over all."""

    name = "gpsimd.scan"

    value = operand_def(i32)
    before = result_def(i32)
    total = result_def(i32)

    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect(), UsesScratch())

    assembly_format = "$value attr-dict"

    def __init__(self, value: SSAValue) -> None:
        super().__init__(operands=[value], result_types=[i32, i32])
