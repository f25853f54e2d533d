"""What a loop pays for addresses that lie beyond the reach of a load's or store's own offset."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue

from gpsimd_compiler.dialects.gpsimd.core import element_bytes
from gpsimd_compiler.passes.analysis.op_costs import MOVI_RANGE, integer_constant
from gpsimd_compiler.target import Cycles

_REACH = 256
"""In elements, upwards only."""


class Access(NamedTuple):
    """In elements, from the pointer that the accesses of one array share."""

    offset: int
    stride: int
    element_bytes: int


def _split(index: SSAValue) -> tuple[SSAValue | None, int]:
    if (constant := integer_constant(index)) is not None:
        return None, constant
    op = index.owner
    if isinstance(op, arith.AddiOp) and (constant := integer_constant(op.lhs)) is not None:
        return op.rhs, constant
    return index, 0


def walking_accesses(loop: scf.ForOp) -> list[Access]:
    """The loads and stores of the loop's own block that move with its counter."""
    counter, found = loop.body.block.args[0], dict[SSAValue, list[Access]]()
    for op in loop.body.block.ops:
        if not isinstance(op, memref.LoadOp | memref.StoreOp):
            continue
        array, parts = cast(MemRefType, op.memref.type), list(map(_split, op.indices))
        for axis, (variable, _) in enumerate(parts):
            if variable is counter:
                stride = math.prod(array.get_shape()[axis + 1 :])
                access = Access(parts[-1][1], stride, element_bytes(array))
                found.setdefault(op.memref, []).append(access)
    return [
        access._replace(offset=access.offset - least.offset)
        for accesses in found.values()
        for least in [min(accesses)]
        for access in accesses
    ]


def address_cycles(accesses: Sequence[Access], unroll: int, c: Cycles) -> float:
    """For one trip, on average."""
    cycles = 0.0
    for offset, stride, size in accesses:
        for copy in range(unroll):
            distance = offset + copy * stride
            if distance >= _REACH:
                cycles += c.issue + (c.issue if distance * size in MOVI_RANGE else c.load_latency)
            elif stride == 1 and copy < unroll // 2:
                cycles += c.issue  # clang centres its pointer among the copies
    return cycles / unroll
