"""An installed copy of He and Cong's toolchain (OswaldHe/neuron-gpsimd-tool)."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from gpsimd_compiler.device.processes import run_tool
from gpsimd_compiler.diagnostics import InputError, SourceLine


def program(toolchain: Path, name: str) -> str:
    """`toolchain` is the repository, its `toolchain` folder, or the `bin` in that."""
    for folder in (toolchain / "toolchain" / "bin", toolchain / "bin", toolchain):
        if (path := folder / name).is_file() and os.access(path, os.X_OK):
            return str(path.absolute())
    raise InputError(
        f"expected the reference toolchain, with a program bin/{name}; found none",
        where=SourceLine(str(toolchain)),
        fix="give --toolchain a clone of github.com/OswaldHe/neuron-gpsimd-tool",
    )


def build_library(
    toolchain: Path, resolved: Path, sources: Sequence[Path], output: Path, cflags: Sequence[str]
) -> None:
    compiler = program(toolchain, "gpsimd-cc")
    done = run_tool([compiler, "--sites", resolved, "-o", output, *sources, *cflags])
    if done.status != 0 or not output.is_file():
        raise InputError(
            f"expected {compiler} to build the operators, found exit status {done.status}"
            f"{'' if done.status else ' and no library'}:{done.tail}",
            fix="correct what it reports",
        )
