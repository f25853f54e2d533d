"""Builds C++ operators and runs them as eight cores: natively, or on the Xtensa simulator."""

from gpsimd_compiler.sim.operators.hbm import hbm_addresses, hbm_table
from gpsimd_compiler.sim.operators.library import OperatorLibrary
from gpsimd_compiler.sim.operators.tiles import TileArgument
from gpsimd_compiler.sim.operators.tools import Tool, find_tools, xtensa_available

__all__ = [
    "OperatorLibrary",
    "TileArgument",
    "Tool",
    "find_tools",
    "hbm_addresses",
    "hbm_table",
    "xtensa_available",
]
