"""What each instruction computes. To add one, write a function of its name under `@evaluator`."""

from gpsimd_compiler.sim.interpreter.instructions import (
    accumulating,
    dma,
    elementwise,
    gathers,
    matmul,
    reducing,
    registers,
    search,
    statistics,
)
from gpsimd_compiler.sim.interpreter.instructions.registry import EVALUATORS

__all__ = [
    "EVALUATORS",
    "accumulating",
    "dma",
    "elementwise",
    "gathers",
    "matmul",
    "reducing",
    "registers",
    "search",
    "statistics",
]
