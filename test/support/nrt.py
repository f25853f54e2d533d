"""Builds the device runner against the stand-ins of fake_nrt/, and reads what it did to them."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from gpsimd_compiler.device.runner import runner_command
from gpsimd_compiler.sim.operators.tools import HOST_COMPILER

FAKE = Path(__file__).parents[1] / "fake_nrt"


def install(folder: Path) -> dict[str, str]:
    """Builds the stand-in libnrt and the runner, and returns the environment that selects them."""
    shutil.copytree(FAKE / "include", folder / "include")
    (folder / "lib").mkdir()
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-fPIC", f"-I{FAKE / 'include'}", "-c"]
    subprocess.run([*HOST_COMPILER.require(), *flags, FAKE / "libnrt.cpp"], cwd=folder, check=True)
    subprocess.run(["ar", "rcs", "lib/libnrt.a", "libnrt.o"], cwd=folder, check=True)
    environment = {"GPSIMD_NRT": str(folder), "XDG_CACHE_HOME": str(folder / "cache")}
    _require_isolated(command_in(environment)[0])
    return environment


def command_in(environment: dict[str, str]) -> list[str]:
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        return runner_command(allowed=True)


def _require_isolated(program: str) -> None:
    """No test may start a runner that could reach a real libnrt, device or /sys."""
    with open(program, "rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        imported = {symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"}
    reaching = {name for name in imported if any(w in name for w in ("open", "ioctl", "nrt_"))}
    assert reaching <= {"fopen", "fmemopen"}  # the stand-in's trace and NEFF


def entry_offset(tpb: int, entry: int) -> int:
    return 0xD0000000 + tpb * 0x4000000 + 0x3062000 + 28 * entry


@dataclass(frozen=True)
class Run:
    status: int
    out: str
    err: str
    trace: list[str]

    @property
    def writes(self) -> list[tuple[int, int]]:
        """The offset in BAR0 and the value of each."""
        lines = [line.split() for line in self.trace if line.startswith("write ")]
        return [(int(offset, 16), int(value, 16)) for _, offset, value in lines]

    @property
    def still_mapped(self) -> list[tuple[int, int]]:
        last = dict(self.writes)
        return [(t, e) for t in range(8) for e in range(40) if last.get(entry_offset(t, e))]


def run_in(folder: Path, command: list[str], settings: dict[str, object]) -> Run:
    """`folder` is both the working directory and the stand-in machine's."""
    trace = folder / "trace"
    trace.write_text("")
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("NEURON_", "FAKE_"))}
    environment = {**inherited, "FAKE_NRT": str(folder), **{k: str(v) for k, v in settings.items()}}
    result = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=60
    )
    lines = trace.read_text().splitlines()
    assert not [line for line in lines if line.startswith("VIOLATION")]
    return Run(result.returncode, result.stdout, result.stderr, lines)
