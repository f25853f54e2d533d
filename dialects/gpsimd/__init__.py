"""The `gpsimd` dialect: call sites, operators and what a core does."""

from xdsl.ir import Dialect

from gpsimd_compiler.dialects.gpsimd.call import CallOp

__all__ = ["GPSIMD", "CallOp"]

GPSIMD = Dialect("gpsimd", [CallOp])
