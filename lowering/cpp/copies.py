"""Copies as calls of the runtime."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue

from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.gpsimd.transfers import memory_element_bytes
from gpsimd_compiler.lowering.cpp.expressions import Expression

_Values = Mapping[SSAValue, Expression]


def _address(end: gpsimd.End, values: _Values) -> str:
    name, offset = values[end.memory].text, values[end.offset]
    if isinstance(end.memory.type, nki.TensorType):
        start = f"{name}.row({values[end.partition].bare.text})"
    else:
        dims = len(cast(MemRefType, end.memory.type).get_shape())
        start = name if dims == 1 else f"&{name}{'[0]' * dims}"
    return start if offset.number == 0 else f"{start} + {offset.bare.under('+', False)}"


def dma_call(op: gpsimd.DmaOp, values: _Values) -> str:
    size, elements, rows = memory_element_bytes(op.dst), values[op.elements], values[op.rows]
    row_bytes = f"{size} * {elements.under('*', False)}"
    if size == 1:
        row_bytes = elements.text
    if elements.number is not None:
        row_bytes = str(size * elements.number)
    dst, src = (_address(end, values) for end in op.ends)
    if rows.number == 1:
        return f"c.dma({dst}, {src}, {row_bytes})"

    def pitch(end: gpsimd.End) -> str:
        if end.pitch is not None:
            return str(size * end.pitch)
        if isinstance(end.memory.type, nki.TensorType):
            return "GP_PARTITION_STRIDE"
        return row_bytes if elements.number is not None else f"int32_t({row_bytes})"

    dst_pitch, src_pitch = map(pitch, op.ends)
    return f"c.dma_2d({dst}, {src}, {row_bytes}, {rows.bare.text}, {src_pitch}, {dst_pitch})"


def slot_call(op: gpsimd.CopyOp, values: _Values) -> str:
    tile, partition, partitions = (values[v].text for v in (op.tile, op.partition, op.partitions))
    local = f"&{values[op.buffer].text}[{values[op.slot].text}][0][0]"
    is_fetch = isinstance(op, gpsimd.FetchOp)
    if op.row_bytes == nki.tensor_type(op.tile).partition_bytes:
        return f"c.{'fetch' if is_fetch else 'flush'}({tile}, {partition}, {partitions}, {local})"
    sbuf = f"{tile}.row({partition}) + {values[op.column].under('+', False)}"
    ends, pitches = [sbuf, local], [str(op.row_bytes), "GP_PARTITION_STRIDE"]
    dst, src = reversed(ends) if is_fetch else ends
    if partitions == "1":
        return f"c.dma({dst}, {src}, {op.row_bytes})"
    src_pitch, dst_pitch = reversed(pitches) if is_fetch else pitches
    return f"c.dma_2d({dst}, {src}, {op.row_bytes}, {partitions}, {src_pitch}, {dst_pitch})"
