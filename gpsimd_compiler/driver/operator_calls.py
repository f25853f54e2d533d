"""Standing in for `gp.call` with compiled C++ while the interpreter runs the rest."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import SSAValue

from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.sim.interpreter import BoundsError
from gpsimd_compiler.sim.operators import OperatorLibrary, TileArgument

_OUT_OF_BOUNDS = "an index is out of bounds"
"""How the runners word the status with which generated operators fail."""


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
        try:
            self.instructions += self._library.call(op.callee, ins, outs) or 0
            self.cycles += self._library.last_cycles or 0
        except CheckError as error:
            kind = BoundsError if _OUT_OF_BOUNDS in error.message else CheckError
            raise kind(
                error.message, where=error.where or source_line(op), fix=error.fix
            ) from error
