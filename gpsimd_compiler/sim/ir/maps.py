"""Running an `irregular.map` on all its rows at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.dialects.irregular.packing import packs
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.sim.interpreter import BoundsError
from gpsimd_compiler.sim.ir.scalars import Array, evaluate, literal, numpy_type


def _port_arrays(ports: Sequence[irregular.Port], tiles: Sequence[Array]) -> Iterator[Array]:
    """For each port, its (rows, lanes) part of the tiles, as the port's own type."""
    packed = list(zip(packs(ports), tiles, strict=True))
    for number, port in enumerate(ports):
        pack, tile = next(pair for pair in packed if number in pair[0].columns)
        start = pack.columns[number]
        yield tile.reshape(-1, pack.width)[:, start : start + port.lanes].view(port.dtype.numpy)


def _compute(op: Operation, values: dict[SSAValue, Array], rows: int) -> Array:
    match op:
        case irregular.ConstantOp():
            return literal(op.values, op.result.type)
        case irregular.TakeOp():
            picked = (values[v][..., min(lane, values[v].shape[-1] - 1)] for v, lane in op.picks)
            return np.stack([np.broadcast_to(column, rows) for column in picked], axis=1)
        case irregular.LookupOp():
            return op.rows[values[op.index][..., 0]].astype(numpy_type(op.result.type))
        case irregular.CheckedIndexOp():
            if (greatest := int(values[op.index].max())) >= op.bound:
                raise BoundsError(
                    f"expected an index from 0 to below {op.bound}, found {greatest}",
                    where=source_line(op),
                )
            return values[op.index]
        case _:
            return evaluate(op, [values[operand] for operand in op.operands])


def run_map(region: irregular.MapOp, ins: Sequence[Array], outs: Sequence[Array]) -> None:
    """Fills `outs` from `ins`, which are the dense tiles of a call."""
    inputs = zip(region.block.args, _port_arrays(region.inputs, ins), strict=True)
    values: dict[SSAValue, Array] = {v: array.astype(numpy_type(v.type)) for v, array in inputs}
    for op in region.block.ops:
        if not isinstance(op, irregular.YieldOp):
            values[op.results[0]] = _compute(op, values, region.partitions * region.slots)
    for value, place in zip(region.yielded, _port_arrays(region.outputs, outs), strict=True):
        place[...] = values[value]
