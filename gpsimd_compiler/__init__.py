"""Offload the integer work of NKI kernels to generated C++ on Trainium's GPSIMD cores.

The names in `__all__` are the public API; see docs/usage.md. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpsimd_compiler.api import build, compile, compile_buckets, load, pipeline_text, simulate
    from gpsimd_compiler.device.building import Build
    from gpsimd_compiler.diagnostics import CheckError, GpsimdError, InputError
    from gpsimd_compiler.driver.buckets import Buckets
    from gpsimd_compiler.frontend.kernel_file import KernelFile
    from gpsimd_compiler.frontend.stand_in import nki_modules
    from gpsimd_compiler.results import Compilation, Declined, ModelledTime, Simulation, Site

__all__ = [
    "Buckets",
    "Build",
    "CheckError",
    "Compilation",
    "Declined",
    "GpsimdError",
    "InputError",
    "KernelFile",
    "ModelledTime",
    "Simulation",
    "Site",
    "build",
    "compile",
    "compile_buckets",
    "load",
    "nki_modules",
    "pipeline_text",
    "simulate",
]

_HOMES = {
    **dict.fromkeys(["CheckError", "GpsimdError", "InputError"], "diagnostics"),
    **dict.fromkeys(["Compilation", "Declined", "ModelledTime", "Simulation", "Site"], "results"),
    "Build": "device.building",
    "nki_modules": "frontend.stand_in",
}
"""All others are in `api`."""


def __getattr__(name: str) -> object:
    """Imports on first use, since xDSL is slow to load and not every submodule needs it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
