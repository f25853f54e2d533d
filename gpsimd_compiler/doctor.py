"""What `gpsimd doctor` looks for."""

from __future__ import annotations

import os
import platform
import shutil
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from gpsimd_compiler.device import cadence, neuron_sdk
from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.sim.operators import find_tools
from gpsimd_compiler.sim.operators.tools import version_of

_PACKAGES = (
    ("gpsimd-compiler", "compile, explain and run", "pip install ."),
    ("xdsl", "the IR and gpsimd-opt", "pip install ."),
    ("numpy", "--on interpreter", "pip install ."),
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


def _or_none(require: Callable[[], str]) -> str | None:
    try:
        return require()
    except InputError:
        return None


def _program(path: str | None) -> str | None:
    return path and (version_of([path]) or path)


def _device_tools() -> list[Finding]:
    """Nothing here opens a device."""
    sdk, build = "pip install it from AWS's Neuron index, not PyPI", "gpsimd build"
    xt_clang = _or_none(lambda: cadence.CadenceTools.find().programs["xt-clang"])
    library = Path(os.environ.get("GPSIMD_NRT") or "/opt/aws/neuron", "lib", "libnrt.so")
    driver = Path("/sys/module/neuron/version")
    return [
        Finding("nki", _or_none(neuron_sdk.require_nki), f"{build}, and nki.simulate", sdk),
        Finding("neuronx-cc", _program(_or_none(neuron_sdk.require_compiler)), build, sdk),
        Finding("xt-clang", xt_clang, build, "apt install aws-neuronx-gpsimd-tools"),
        Finding("CMake", _program(shutil.which("cmake")), "our device runner", "apt install cmake"),
        Finding(
            "libnrt",
            library.resolve().name if library.exists() else None,
            "--on device",
            "apt install aws-neuronx-runtime-lib",
        ),
        Finding(
            "Neuron driver",
            driver.read_text().strip() if driver.exists() else None,
            "--on device",
            "apt install aws-neuronx-dkms, on a trn3",
        ),
    ]


def findings() -> list[Finding]:
    found = [Finding("Python", platform.python_version(), "everything", "")]
    found += [Finding(name, _version(name), unlocks, how) for name, unlocks, how in _PACKAGES]
    found += [
        Finding(tool.name, tool.path and (tool.version or tool.path), tool.unlocks, tool.install)
        for tool in find_tools()
    ]
    return found + _device_tools()
