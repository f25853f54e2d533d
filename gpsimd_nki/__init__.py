"""Calls GPSIMD operators from an NKI kernel: `import gpsimd_nki as gp`, then `gp.call(...)`.

This package needs nothing but `nki`, and imports even that only when a kernel is traced.
"""

from gpsimd_nki.compiling import compile
from gpsimd_nki.sites import call

__all__ = ["call", "compile"]
