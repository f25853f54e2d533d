"""A `gpsimd.dma` as a call of the runtime."""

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
        start = f"{name}.row({values[end.partition].text})"
    else:
        dims = len(cast(MemRefType, end.memory.type).get_shape())
        start = name if dims == 1 else f"&{name}{'[0]' * dims}"
    return start if offset.number == 0 else f"{start} + {offset.under('+', False)}"


def dma_call(op: gpsimd.DmaOp, values: _Values) -> str:
    size, elements, rows = memory_element_bytes(op.dst), values[op.elements], values[op.rows]
    row_bytes = f"{size} * {elements.under('*', False)}"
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
    return f"c.dma_2d({dst}, {src}, {row_bytes}, {rows.text}, {src_pitch}, {dst_pitch})"
