"""Finding the accesses of a loop that can go through a pointer which moves with it.

Given subscripts, clang centres its own pointers within an unrolled body. Xtensa's loads and stores
have no negative offsets, so that costs an instruction or two for every other access.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import cast

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import IntegerAttr, MemRefType
from xdsl.ir import Operation, SSAValue


@dataclass(frozen=True)
class Walk:
    """An access whose only subscript that changes is the loop's counter."""

    array: SSAValue
    indices: tuple[SSAValue | None, ...]
    """Those of the first iteration; None is 0."""
    offset: int
    """A constant that was split off the last subscript, so that neighbours share a pointer."""
    stride: int


def _constant(value: SSAValue) -> int | None:
    is_constant = isinstance(value.owner, arith.ConstantOp)
    return (
        cast(IntegerAttr, cast(arith.ConstantOp, value.owner).value).value.data
        if is_constant
        else None
    )


def _split_offset(index: SSAValue) -> tuple[SSAValue | None, int]:
    if (constant := _constant(index)) is not None:
        return None, constant
    if isinstance(op := index.owner, arith.AddiOp) and (constant := _constant(op.lhs)) is not None:
        return op.rhs, constant
    return index, 0


def walks(loop: scf.ForOp) -> dict[Operation, Walk]:
    """For a loop from 0 in steps of 1, the loads and stores in its own block that walk an array."""
    block, found = loop.body.block, dict[Operation, Walk]()
    if (_constant(loop.lb), _constant(loop.step)) != (0, 1):
        return found
    counter = block.args[0]
    for op in block.ops:
        if not isinstance(op, memref.LoadOp | memref.StoreOp) or counter not in op.indices[:-1]:
            continue
        *outer, last = op.indices
        axis = outer.index(counter)
        fixed = (op.memref, *outer[:axis], *outer[axis + 1 :], last)
        if any(loop.is_ancestor(value.owner) for value in fixed):
            continue
        column, offset = _split_offset(last)
        indices = (*outer[:axis], None, *outer[axis + 1 :], column)
        stride = math.prod(cast(MemRefType, op.memref.type).get_shape()[axis + 1 :])
        found[op] = Walk(op.memref, indices, offset, stride)
    return found
