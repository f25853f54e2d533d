"""One core's memories and queue of copies, as a translated operator uses them.

A copy happens only when it is waited for, so that a missing wait changes the result.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from xdsl.dialects import memref
from xdsl.ir import Operation

from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.sim.ir.scalars import Array, numpy_type, poisoned
from gpsimd_compiler.target import TRN3

_PARTITION_STRIDE = 0x40000


def fault(op: Operation, message: str) -> CheckError:
    return CheckError(f"{op.name} {message}", where=source_line(op))


def _rows(op: gpsimd.DmaOp, end: gpsimd.End, at: Sequence[Any], rows: int, length: int) -> Array:
    """The part of a memory at one end of a copy. `at` has the end's operands."""
    memory, partition, offset = np.asarray(at[0]), at[1], at[2]
    if not isinstance(end.memory.type, nki.TensorType):
        memory, down, along = memory.reshape(1, -1), 0, length if end.pitch is None else end.pitch
    elif end.pitch is None:
        down, along = 1, 0
    else:
        down, along = divmod(end.pitch, _PARTITION_STRIDE // memory.itemsize)
    last, stop = partition + (rows - 1) * down, offset + (rows - 1) * along + length
    if last >= memory.shape[0] or stop > memory.shape[1]:
        raise fault(
            op,
            f"of {rows} x {length} elements from [{partition}, {offset}] leaves "
            f"{end.memory.name_hint or 'its memory'}, which has {list(memory.shape)}",
        )
    if rows == 1 or (down, along) == (1, 0):
        return memory[partition : last + 1, offset : offset + length]
    strides = (down * memory.strides[0] + along * memory.strides[1], memory.strides[1])
    return as_strided(memory[partition:, offset:], (rows, length), strides)


class Core:
    def __init__(self, number: int, hbm: Sequence[Array]) -> None:
        self.number, self._hbm = number, hbm
        self._queued: deque[tuple[Operation, Array, Array]] = deque()
        self._tickets = 0

    def split(self, count: int) -> tuple[int, int]:
        share = -(-count // TRN3.cores)
        return min(count, share * self.number), min(count, share * (self.number + 1))

    def allocate(self, op: memref.AllocaOp) -> memoryview:
        return poisoned(op.memref.type.get_shape(), numpy_type(op.memref.type.element_type)).data

    def mapped(self, op: gpsimd.HbmOp) -> memoryview:
        type, number = op.memref.type, op.number.value.data
        if number >= len(self._hbm):
            raise fault(op, f"expected tensor {number} to be mapped, found {len(self._hbm)} in all")
        raw = np.ascontiguousarray(self._hbm[number]).reshape(-1).view(np.uint8)
        dtype = numpy_type(type.element_type)
        if raw.size < (size := type.element_count() * dtype.itemsize):
            raise fault(op, f"expected a tensor of {size} bytes, found {raw.size}")
        return raw[:size].view(dtype).data.toreadonly()

    def _queue(self, op: Operation, dst: Array, src: Array) -> int:
        self._queued.append((op, dst, src))
        self._tickets += 1
        return self._tickets

    def dma(self, op: gpsimd.DmaOp, *operands: Any) -> int:
        rows, length = operands[6:]
        row_bytes = length * operands[0].itemsize
        if not rows or not 0 < row_bytes <= TRN3.copy_row_bytes:
            raise fault(
                op,
                f"expected 1 or more rows of 1 to {TRN3.copy_row_bytes} bytes, "
                f"found {rows} of {row_bytes}",
            )
        dst, src = op.ends
        return self._queue(
            op,
            _rows(op, dst, operands[:3], rows, length),
            _rows(op, src, operands[3:6], rows, length),
        )

    def copy(self, op: gpsimd.CopyOp, *operands: Any) -> int:
        tile, first, count, column, buffer, slot = operands
        elements = op.elements.value.data
        far = np.asarray(tile)[first : first + count, column : column + elements]
        near = np.asarray(buffer)[slot : slot + 1].reshape(-1)[: count * elements]
        if not 0 < count * elements == far.size == near.size:
            raise fault(
                op, f"of {count} x {elements} elements is empty, or leaves its tile or its buffer"
            )
        near = near.reshape(far.shape)
        return self._queue(op, *((near, far) if isinstance(op, gpsimd.FetchOp) else (far, near)))

    def wait(self, ticket: int | None = None) -> None:
        while len(self._queued) > (0 if ticket is None else self._tickets - ticket):
            _, dst, src = self._queued.popleft()
            dst[...] = src

    def leave(self) -> None:
        if self._queued:
            raise fault(self._queued[0][0], f"is not waited for before core {self.number} returns")
