"""What each instruction computes. To add one, write a function of its name under `@evaluator`."""

from gpsimd_compiler.sim.interpreter.instructions import (
    dma,
    elementwise,
    gathers,
    matmul,
    reducing,
    registers,
    search,
)
from gpsimd_compiler.sim.interpreter.instructions.registry import EVALUATORS

__all__ = [
    "EVALUATORS",
    "dma",
    "elementwise",
    "gathers",
    "matmul",
    "reducing",
    "registers",
    "search",
]
