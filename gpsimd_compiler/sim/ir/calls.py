"""Handing the tiles of a `gpsimd.call` to the IR of its callee."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.irregular.packing import packs
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.dialects.nki.views import pattern_offsets
from gpsimd_compiler.sim.interpreter import CallHandler
from gpsimd_compiler.sim.ir.cores import run_operator
from gpsimd_compiler.sim.ir.idioms import run_idiom
from gpsimd_compiler.sim.ir.maps import run_map
from gpsimd_compiler.sim.ir.scalars import Array, poisoned

_Callee = gpsimd.OperatorOp | irregular.MapOp | irregular.IdiomOp
_Memory = Mapping[SSAValue, NDArray[np.uint8]]


def call_handler(module: ModuleOp) -> CallHandler:
    """Runs calls to the module's operators, and to maps and idioms that are not yet scheduled."""
    listed = (*gpsimd.operators(module), *irregular.maps(module), *irregular.idioms(module))
    callees = {op.symbol: op for op in listed}

    def run(call: gpsimd.CallOp, memory: _Memory) -> None:
        if (callee := callees.get(call.callee)) is None:
            raise InputError(
                f"the interpreter has no IR for the operator '{call.callee}'",
                where=source_line(call),
                fix="run the kernel on `host` or `xtensa`, with the operator's C++",
            )
        _check_tiles(call, callee)
        ins = [_elements(memory, view).view(view.dtype.raw.numpy) for view in call.ins]
        outs = [poisoned((view.rows, view.lanes), view.dtype.raw.numpy) for view in call.outs]
        hbm = [
            memory[tensor].view(nki.tensor_type(tensor).dtype.raw.numpy)
            for tensor in call.hbm_tensors
        ]
        with np.errstate(all="ignore"):
            if isinstance(callee, irregular.MapOp):
                run_map(callee, ins, outs)
            elif isinstance(callee, gpsimd.OperatorOp):
                run_operator(callee, ins, outs, hbm)
            else:
                run_idiom(callee, ins, outs, hbm)
        for view, tile in zip(call.outs, outs, strict=True):
            memory[view.tensor][_bytes_of(view)] = tile.view(np.uint8)

    return run


def _bytes_of(view: nki.View) -> tuple[slice, slice | Array]:
    rows, size = slice(view.first_partition, view.first_partition + view.rows), view.dtype.size
    if view.is_dense:
        return rows, slice(view.partition_offset, view.partition_offset + view.lanes * size)
    starts = view.partition_offset + size * pattern_offsets(view.pattern[1:])
    return rows, (starts[:, None] + np.arange(size)).ravel()


def _elements(memory: _Memory, view: nki.View) -> Array:
    return np.array(memory[view.tensor][_bytes_of(view)], order="C")


def _tile_types(callee: _Callee) -> list[list[nki.TensorType]]:
    if isinstance(callee, gpsimd.OperatorOp):
        return [[nki.tensor_type(tile) for tile in side] for side in (callee.ins, callee.outs)]
    if not isinstance(callee, irregular.MapOp):
        return [list(callee.ins), list(callee.outs)]
    sides = (callee.inputs, callee.outputs)
    return [[pack.tile_type(callee) for pack in packs(ports)] for ports in sides]


def _sizes(tiles: Sequence[nki.View | nki.TensorType]) -> str:
    return ", ".join(f"{tile.dtype.bits}-bit {list(tile.shape)}" for tile in tiles)


def _check_tiles(call: gpsimd.CallOp, callee: _Callee) -> None:
    sides = zip(("inputs", "outputs"), _tile_types(callee), (call.ins, call.outs), strict=True)
    for side, expected, found in sides:
        if _sizes(expected) != _sizes(found):
            raise InputError(
                f"expected the {side} of '{call.callee}' to be ({_sizes(expected)}), "
                f"found ({_sizes(found)})",
                where=source_line(call),
            )
