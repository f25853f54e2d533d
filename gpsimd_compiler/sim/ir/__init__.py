"""Runs generated operators on NumPy, from their IR and with no C++ compiler."""

from gpsimd_compiler.sim.ir.calls import call_handler

__all__ = ["call_handler"]
