"""What `gpsimd doctor` looks for."""

from __future__ import annotations

import platform
from importlib import metadata
from typing import NamedTuple

from gpsimd_compiler.sim.operators import find_tools

_NEURON = "pip install '.[neuron]' with AWS's Neuron index"
_PACKAGES = (
    ("gpsimd-compiler", "compile, explain and run", "pip install ."),
    ("xdsl", "the IR and gpsimd-opt", "pip install ."),
    ("numpy", "--on interpreter", "pip install ."),
    ("nki", "AWS's own checks of the emitted kernel", _NEURON),
    ("neuronx-cc", "compiling the emitted kernel to a NEFF", _NEURON),
)


class Finding(NamedTuple):
    name: str
    version: str | None
    """None if it is missing."""
    unlocks: str
    install: str


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def findings() -> list[Finding]:
    found = [Finding("Python", platform.python_version(), "everything", "")]
    found += [Finding(name, _version(name), unlocks, how) for name, unlocks, how in _PACKAGES]
    return found + [
        Finding(tool.name, tool.path and (tool.version or tool.path), tool.unlocks, tool.install)
        for tool in find_tools()
    ]
