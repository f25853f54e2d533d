"""A folder to build or run, written by `gpsimd compile` or by hand, and what it is built from."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.driver import folder_runs, running
from gpsimd_compiler.driver.folder import KERNEL
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.driver.operator_calls import map_tensors, with_hbm_table
from gpsimd_compiler.driver.ranges import check_ranges
from gpsimd_compiler.frontend.compiler_flags import FORCED_INCLUDE, parse_flags
from gpsimd_compiler.frontend.kernel_file import KernelFile, load_kernel_file
from gpsimd_compiler.frontend.launch import cores_of
from gpsimd_compiler.lowering.plan import calls
from gpsimd_compiler.plan_file import PLAN, Plan

_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">\n]+)[">]', re.MULTILINE)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def expect_folder(path: Path) -> None:
    if not (path / KERNEL).is_file():
        raise InputError(
            f"expected a folder with a {KERNEL}, found {'a file' if path.is_file() else 'none'}",
            where=SourceLine(str(path)),
            fix="name the output folder of `gpsimd compile`, or one with kernel.py and op.cpp",
        )


@dataclass(frozen=True)
class SourceFolder:
    file: KernelFile
    plan: Plan | None
    job: Job
    """For the arguments of one run, which have passed the plan's checks."""
    kernel: nki.KernelOp

    @staticmethod
    def read(path: Path, seed: int, overrides: Mapping[str, object]) -> SourceFolder:
        plan = Plan.read(path / PLAN) if (path / PLAN).exists() else None
        file = load_kernel_file(path / KERNEL)
        if cores_of(file.kernel) > 1 or (plan is not None and plan.data.get("cores", 1) > 1):
            raise InputError(
                "expected a kernel for one core, found a launch on two",
                where=SourceLine(str(path)),
                fix="offload needs one core for now: build this kernel with AWS's compiler, "
                "or compile it without kernel[2] or --lnc 2",
            )
        job = Job.of_file(file)
        if plan is not None:
            job = Job(file.kernel, file, sizes=plan.data["sizes"])
            job = job.promising(assume=plan.data["assumptions"])
        job = running.job_for_run(job, seed, overrides)
        if plan is not None:
            folder_runs.check_arguments(plan, job.inputs, path / PLAN)
        check_ranges(file.ranges, job.inputs, lambda: SourceLine(str(file.path)))
        if file.hbm:
            job = replace(job, given=with_hbm_table(job.inputs, file.hbm))
        kernel = nki.only_kernel(job.module())
        map_tensors(kernel, file.hbm)
        return SourceFolder(file, plan, job, kernel)

    @property
    def operators(self) -> list[Path]:
        """The C++ files."""
        return list(self.file.sources) if calls(self.kernel) else []

    def fingerprint(self) -> dict[str, str]:
        """A hash of each thing that a build depends on, by a name for messages.

        The trace stands for the modules that the kernel imports, and for its shapes and constants.
        """
        folder = self.file.path.parent
        hashes = {KERNEL: sha256(self.file.source)}
        hashes |= {os.path.relpath(path, folder): sha256(text) for path, text in self._cpp()}
        return hashes | {
            "CFLAGS": sha256(repr(self.file.cflags).encode()),
            "the kernel as traced for these arguments": sha256(str(self.kernel).encode()),
        }

    def _cpp(self) -> Iterator[tuple[Path, bytes]]:
        """The operators, and every file of the user's that an `#include` in them could mean."""
        flags = [flag for flag in parse_flags(self.file.cflags) if flag.path is not None]
        named = [Path(str(flag.path)).absolute() for flag in flags]
        searched = [path for path in named if path.is_dir()]
        pending, seen = self.operators, set[Path]()
        for flag in flags:
            if flag.option == FORCED_INCLUDE:
                places = (each / str(flag.path) for each in (Path.cwd(), *searched))
                pending += filter(Path.is_file, places)
        while pending:
            if (real := (path := pending.pop()).resolve()) in seen:
                continue
            seen.add(real)
            try:
                yield path, (text := path.read_bytes())
            except OSError as error:
                raise InputError(
                    f"expected the source of operators: {error.strerror}",
                    where=SourceLine(str(path)),
                    fix=f"list the C++ files as OPS in {KERNEL}",
                ) from error
            for name in map(os.fsdecode, _INCLUDE.findall(text)):
                pending += filter(Path.is_file, (each / name for each in (path.parent, *searched)))
