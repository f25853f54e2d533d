"""Finds and runs Cadence's Xtensa tools, which AWS ships as `aws-neuronx-gpsimd-tools`.

The environment and the flags are those of the paper's toolchain (arXiv:2611.11820).
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.sim.operators.compiling import RUNTIME, SOURCE_ERROR

INSTALL = (
    "install aws-neuronx-gpsimd-tools from AWS's Neuron repository, "
    "or set GPSIMD_TOOLS to the folder that holds it"
)

_DEFAULT_ROOT = "/opt/aws/neuron/gpsimd"
_PROGRAMS = ("xt-clang", "xt-clang++", "xt-nm", "xt-objdump")

_COMPILE_FLAGS = (
    *("-O2", "-fpic", "-mno-flix", "-mno-generate-flix", "-mno-coproc"),
    "-mno-serialize-volatile",  # or every SBUF store is fenced
    "-mno-target-align",  # or loops are padded with trn1's nop bundles, which hang trn3
    *("-ffreestanding", "-fno-builtin", "-fno-jump-tables"),
    *("-Wall", "-Werror", "-Wno-unused-function", "-c"),
)
_CPP_FLAGS = (
    *("-std=c++17", "-fno-exceptions", "-fno-rtti"),
    *("-fno-threadsafe-statics", "-fno-use-cxa-atexit"),
)
_LINKER_FLAGS = ("-Wl,--shared-pagesize=128", "-Wl,-pie", "-Wl,--build-id", "-Wl,-e,_start")

_UNDEFINED = re.compile(r"undefined reference to [`'](.+)'")


@dataclass(frozen=True)
class CadenceTools:
    root: Path
    programs: dict[str, str]
    environment: dict[str, str]

    @staticmethod
    def find() -> CadenceTools:
        """Raises `InputError` if a program is missing."""
        root = Path(os.environ.get("GPSIMD_TOOLS") or _DEFAULT_ROOT).absolute()
        path = os.pathsep.join([str(root / "bin"), os.environ.get("PATH", os.defpath)])
        found = {name: each for name in _PROGRAMS if (each := shutil.which(name, path=path))}
        if missing := [name for name in _PROGRAMS if name not in found]:
            raise InputError(
                "building for a device needs Cadence's Xtensa tools, "
                f"but found no {', '.join(missing)} in {root / 'bin'} or on PATH",
                fix=INSTALL,
            )
        defaults = {
            "XTENSA_SYSTEM": str(root / "tools/ncore2gp/config"),
            "XTENSA_CORE": "ncore2gp",
            "LM_LICENSE_FILE": str(root / "tools/licenses/amzn_vq7_us_582883.out"),
        }
        return CadenceTools(root, found, {**defaults, **os.environ, "PATH": path})

    def compile(self, source: Path, output: Path, cflags: Sequence[str] = ()) -> Path:
        is_c = source.suffix == ".c"
        program, language = ("xt-clang", ("-std=gnu11",)) if is_c else ("xt-clang++", _CPP_FLAGS)
        include = f"-I{RUNTIME / 'include'}"
        self.run(program, *language, *_COMPILE_FLAGS, include, *cflags, source, "-o", output)
        return output

    def link(self, objects: Sequence[Path], support_package: Path, output: Path) -> None:
        bare = ("-nostdlib", "-nostartfiles", f"-mlsp={support_package}")
        self.run("xt-clang", *bare, *_LINKER_FLAGS, "-o", output, *objects)

    def run(self, program: str, *arguments: str | Path) -> str:
        """Returns what the program prints."""
        command = [self.programs[program], *arguments]
        try:
            result = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                env=self.environment,
            )
        except OSError as error:
            raise InputError(f"cannot run {command[0]}: {error.strerror}", fix=INSTALL) from error
        if result.returncode != 0:
            raise _explain(program, result.stderr.strip())
        return result.stdout


def _explain(program: str, output: str) -> InputError:
    if error := SOURCE_ERROR.search(output):
        return InputError(
            f"{program} cannot compile this: {error[3]}",
            where=SourceLine(error[1], int(error[2])),
            fix="correct the source; xt-clang is clang 10, and warnings count as errors",
        )
    if undefined := _UNDEFINED.search(output):
        return InputError(
            f"the operators use {undefined[1]}, which nothing defines",
            fix="define it yourself: the cores have no heap and no C or C++ library",
        )
    if "libtinfo" in output or "libncurses" in output:
        fix = "install libtinfo5 and libncursesw5; on Ubuntu 24.04, take those of 22.04"
    else:
        fix = "check the flags, and XTENSA_SYSTEM, XTENSA_CORE and LM_LICENSE_FILE if you set them"
    return InputError(f"{program} failed: {output or 'it gave no reason'}", fix=fix)
