"""Builds our own runner on libnrt, whose sources are in runtime/runner."""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.sim.operators.compiling import RUNTIME, cache_folder
from gpsimd_compiler.sim.operators.tools import HOST_COMPILER, Program, version_of

_FLAG = "--write-device-registers"
_PROGRAM = "gpsimd-device-run"
_SOURCES = RUNTIME / "runner"
_CMAKE = Program("CMake", ("cmake",), "the device runner", "pip install cmake")


def runner_command(*, allowed: bool) -> list[str]:
    """The words that start the runner, which is built on first use.

    The arguments of the reference toolchain's `gpsimd-run` follow them. `allowed` is the user's
    consent to the register writes. Never kill the runner: after SIGINT or SIGTERM it finishes the
    execution under way, removes its mappings and ends, so wait for it.
    """
    if not allowed:
        raise InputError(
            "running on a device writes undocumented registers on each of its live cores",
            fix=f"make sure that nothing else uses the device, and pass {_FLAG}",
        )
    root = Path(os.environ.get("GPSIMD_NRT") or "/opt/aws/neuron").absolute()
    libraries = sorted(path for path in root.glob("lib/libnrt.*") if path.is_file())
    if not libraries or not (root / "include/nrt/nrt.h").is_file():
        raise InputError(
            f"the device runner needs include/nrt/nrt.h and lib/libnrt.so in {root}",
            fix="install aws-neuronx-runtime-lib, or set GPSIMD_NRT to the folder that has them",
        )
    program = cache_folder() / f"{_key(libraries)}-{_PROGRAM}"
    if not program.is_file():
        try:
            _build(root, program)
        except OSError as error:
            raise InputError(
                f"cannot build the device runner in {program.parent}: {error.strerror}",
                fix="set XDG_CACHE_HOME to a folder that you can write",
            ) from error
    return [str(program), _FLAG]


def _key(libraries: list[Path]) -> str:
    compiler = HOST_COMPILER.require()
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in libraries]
    digest = hashlib.sha256(repr((compiler, version_of(compiler), stamps)).encode())
    for path in sorted([*_SOURCES.iterdir(), *(RUNTIME / "include").rglob("*")]):
        if path.is_file():
            digest.update(path.name.encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()[:24]


def _build(root: Path, program: Path) -> None:
    cmake = _CMAKE.require()
    compiler = ";".join(HOST_COMPILER.require())
    settings = [f"-DGPSIMD_NRT={root}", f"-DCMAKE_CXX_COMPILER={compiler}"]
    program.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=program.parent) as folder:
        for step in (["-S", str(_SOURCES), "-B", folder, *settings], ["--build", folder]):
            result = subprocess.run(
                [*cmake, *step], capture_output=True, text=True, errors="replace"
            )
            if result.returncode != 0:
                raise InputError(
                    f"cannot build the device runner:\n{(result.stderr or result.stdout).strip()}",
                    fix=f"check that make is installed, and that {root} has Neuron SDK 2.33",
                )
        os.replace(Path(folder, _PROGRAM), program)
