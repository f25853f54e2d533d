"""The `nki` dialect on NumPy: the oracle against which every compilation is verified.

It tracks which bytes NKI leaves unspecified rather than guessing them; see docs/numerics.md.
"""

from gpsimd_compiler.sim.interpreter.interpreter import Execution, Interpreter, Result
from gpsimd_compiler.sim.interpreter.machine import BoundsError, CallHandler

__all__ = ["BoundsError", "CallHandler", "Execution", "Interpreter", "Result"]
