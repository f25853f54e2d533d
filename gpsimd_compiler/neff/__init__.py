"""Reading, checking and injecting compiled NEFFs; see docs/neff.md. Nothing here needs xDSL.

The names in `__all__` are public.
"""

from gpsimd_compiler.neff.api import analyze, check, dump, info, inject, read

__all__ = ["analyze", "check", "dump", "info", "inject", "read"]
