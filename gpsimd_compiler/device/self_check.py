"""`gpsimd doctor --self-check`: vector add and the hash, at every level that a machine has."""

from __future__ import annotations

import platform
import shutil
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from gpsimd_compiler import api
from gpsimd_compiler.device import building, neuron_sdk
from gpsimd_compiler.device.device_runs import run_on_device, runner_command
from gpsimd_compiler.diagnostics import CheckError, GpsimdError, InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.doctor import findings
from gpsimd_compiler.driver.comparison import Closeness, reference_difference
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.json_files import Json
from gpsimd_compiler.results import Level, Simulation
from gpsimd_compiler.sim.interpreter import Interpreter
from gpsimd_compiler.sim.operators.tools import HOST_COMPILER, XTENSA_COMPILER, XTENSA_LINKER
from gpsimd_compiler.steps import step

KERNELS = Path(__file__).with_name("kernels")
HASH = KERNELS / "ngram_hash.py"
HASH_SIZES = {"context": 256, "vocabulary": 2048, "compressed": 1024}

Need = Callable[[], object]
"""Raises InputError if the machine lacks something."""


class _Checks:
    def __init__(self) -> None:
        self.done: list[Json] = []

    def run(self, kernel: str, level: str, needs: Sequence[Need], work: Callable[[], str]) -> Need:
        """Records the outcome, and gives what later checks need in order to depend on this one."""
        status = "skipped"
        try:
            for need in needs:
                need()
            status = "failed"
            with step(f"{kernel}: {level}"):
                detail, status = work(), "passed"
        except GpsimdError as error:
            detail = str(error)
        except Exception as error:  # The report matters most on a machine where things break.
            detail, status = f"{type(error).__name__}: {error}", "failed"
        self.done.append({"kernel": kernel, "level": level, "status": status, "detail": detail})

        def passed() -> None:
            if status != "passed":
                raise InputError(f"needs the level '{level}'")

        return passed


def _matched(result: Simulation) -> str:
    if not result.matches_reference:
        raise CheckError("\n".join([str(result.mismatch), *result.warnings]))
    return "matches the reference"


def _simulate(kernel: Path, on: Level, sizes: dict[str, int] | None = None) -> str:
    return _matched(api.simulate(kernel, on=on, sizes=sizes))


def _compile_hash(folder: Path) -> str:
    result = api.compile(HASH, sizes=HASH_SIZES, verify=False)
    if not result.sites:
        raise CheckError("expected the hash to be offloaded, found no call")
    result.save(folder)
    return f"offloaded {', '.join(site.operator for site in result.sites)}"


def _compare_with_nki(work: Path) -> str:
    """On the kernel as it was written, since `nki.simulate` would run a call's markers."""
    neuron_sdk.run_nki("simulate", HASH, HASH_SIZES, work)
    theirs = [np.load(path) for path in sorted(work.glob("output_*.npy"))]
    file = api.load(HASH)
    job = Job(file.kernel, given=file.inputs(0, HASH_SIZES))
    ours = Interpreter(nki.only_kernel(job.module())).run(job.inputs).outputs
    if mismatch := reference_difference(ours, theirs, Closeness(), [r.defined for r in ours]):
        raise CheckError(f"our interpreter differs from nki.simulate: {mismatch}")
    return "matches our interpreter"


def self_check(toolchain: Path | None, write_device_registers: bool) -> Json:
    """The device is touched only with a toolchain, or with leave to write its registers."""
    checks = _Checks()
    host = [HOST_COMPILER.require]
    xtensa = [*host, XTENSA_COMPILER.require, XTENSA_LINKER.require]
    tools = partial(building.require_tools, toolchain)
    runner = partial(runner_command, toolchain, write_device_registers)

    def build(folder: Path) -> str:
        result = building.build_folder(folder, toolchain, ())
        return "\n".join([f"verdict: {result.verdict}", *result.not_proven])

    def run(folder: Path) -> str:
        allowed = write_device_registers
        return _matched(
            run_on_device(folder, 0, {}, toolchain=toolchain, write_device_registers=allowed)
        )

    def climb(name: str, folder: Path, file: Path, needs: Sequence[Need]) -> None:
        checks.run(name, "host", [*needs, *host], partial(_simulate, file, "host"))
        checks.run(name, "xtensa", [*needs, *xtensa], partial(_simulate, file, "xtensa"))
        built = checks.run(name, "build", [*needs, tools], partial(build, folder))
        checks.run(name, "device", [built, runner], partial(run, folder))

    with tempfile.TemporaryDirectory(prefix="gpsimd-") as temporary:
        work = Path(temporary)
        (added := work / "vector_add").mkdir()
        for name in ("kernel.py", "op.cpp"):
            shutil.copyfile(KERNELS / "vector_add" / name, added / name)
        climb("vector add", added, added / "kernel.py", [])
        checks.run("hash", "interpreter", [], partial(_simulate, HASH, "interpreter", HASH_SIZES))
        checks.run(
            "hash", "nki.simulate", [neuron_sdk.require_nki], partial(_compare_with_nki, work)
        )
        compiled = checks.run("hash", "compile", [], partial(_compile_hash, work / "hash"))
        climb("hash", work / "hash", work / "hash", [compiled])
    return {
        "format_version": 1,
        "platform": platform.platform(),
        "tools": [finding._asdict() for finding in findings()],
        "checks": checks.done,
    }
