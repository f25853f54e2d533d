"""Standing in for `gp.call` with compiled C++ while the interpreter runs the rest."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import SSAValue

from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.sim.interpreter import BoundsError, CallHandler
from gpsimd_compiler.sim.interpreter.steps import written_tensors
from gpsimd_compiler.sim.operators import OperatorLibrary, TileArgument, hbm_table

_OUT_OF_BOUNDS = "an index is out of bounds"
"""How the runners word the status with which generated operators fail."""


def map_tensors(kernel: nki.KernelOp, names: Sequence[str]) -> None:
    """Lets every call of a traced kernel read the tensors that its file lists in `HBM`."""
    if not names:
        return
    written = written_tensors(kernel)
    for name in names:
        if name not in kernel.tensors or kernel.tensors[name] in written:
            found = "is written by the kernel" if name in kernel.tensors else "is a constant"
            raise InputError(
                f"HBM: expected tensors that the kernel only reads, but '{name}' {found}",
                where=source_line(kernel),
                fix="pass it to the operator in a tile",
            )
    for op in kernel.walk():
        if isinstance(op, gpsimd.CallOp):
            op.hbm = names


def with_hbm_table(inputs: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """The arguments as a runner completes them, once it has mapped those tensors."""
    table = {HBM_TABLE: hbm_table([inputs[name] for name in names])} if names else {}
    return {**inputs, **table}


def either_kind(own: Collection[str], compiled: CallHandler, other: CallHandler) -> CallHandler:
    """The operators named in `own` are hand-written, so they exist only as C++."""
    return lambda op, memory: (compiled if op.callee in own else other)(op, memory)


class CompiledCalls:
    def __init__(self, library: OperatorLibrary) -> None:
        self._library = library
        self.instructions = 0
        """Executed so far, on xtensa."""
        self.cycles = 0
        """Modelled so far, on xtensa."""

    def __call__(self, op: gpsimd.CallOp, memory: Mapping[SSAValue, NDArray[np.uint8]]) -> None:
        def argument(tile: nki.View) -> TileArgument:
            place = (tile.first_partition, tile.rows, tile.partition_offset)
            return TileArgument(memory[tile.tensor], tile.dtype, *place, tile.pattern[:0:-1])

        ins, outs = ([argument(tile) for tile in side] for side in (op.ins, op.outs))
        hbm = [memory[tensor] for tensor in op.hbm_tensors]
        try:
            self.instructions += self._library.call(op.callee, ins, outs, hbm=hbm) or 0
            self.cycles += self._library.last_cycles or 0
        except CheckError as error:
            kind = BoundsError if _OUT_OF_BOUNDS in error.message else CheckError
            raise kind(
                error.message, where=error.where or source_line(op), fix=error.fix
            ) from error
        except InputError as error:
            error.where = error.where or source_line(op)
            raise
