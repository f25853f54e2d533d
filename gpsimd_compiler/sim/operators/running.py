"""What the two simulators share: the call file, the limits, and how a failure is reported."""

import signal
import struct
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpsimd_compiler.diagnostics import CheckError, InputError, SourceLine
from gpsimd_compiler.sim.operators.tiles import TileArgument, descriptor, extent


@dataclass(frozen=True)
class Limits:
    """When a call counts as an endless loop. All are far beyond any useful operator."""

    host_seconds: float = 10
    """Processor time of one core."""
    xtensa_instructions: int = 2_000_000_000
    """Of all cores together."""
    wall_seconds: float = 300
    """The last resort, for an operator that blocks without using the processor."""


class Counts(NamedTuple):
    """What a call took on xtensa."""

    instructions: int
    cycles: int


def write_call(path: Path, inputs: int, tiles: Sequence[TileArgument]) -> None:
    """Writes inputs, outputs and scratch in the format of runtime/sim/call_file.hpp."""
    with path.open("wb") as file:
        file.write(struct.pack("<2H", inputs, len(tiles) - inputs - 1))
        file.writelines(descriptor(tile) for tile in tiles)
        file.writelines(extent(tile).tobytes() for tile in tiles)


def read_results(path: Path, tiles: Sequence[TileArgument]) -> None:
    contents = np.fromfile(path, np.uint8)
    for tile in reversed(tiles):
        rows = extent(tile)
        rows[...] = contents[-rows.size :].reshape(rows.shape)
        contents = contents[: -rows.size]


def run_simulator(
    operator: str,
    command: Sequence[str | Path],
    limits: Limits,
    environment: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=environment,
            timeout=limits.wall_seconds,
        )
    except subprocess.TimeoutExpired as error:
        raise CheckError(
            f"operator {operator}: timed out after {limits.wall_seconds:g} s"
        ) from error
    except OSError as error:
        raise InputError(
            f"cannot run {command[0]}: {error.strerror}",
            fix="set TMPDIR to a folder in which programs may run",
        ) from error


def failure(operator: str, status: int, report: str, where: SourceLine | None = None) -> CheckError:
    """The error for a simulator's report: a message, then perhaps a line that starts "fix: "."""
    message, _, fix = report.strip().partition("\nfix: ")
    if not message:
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        message = f"the simulator ended without a result ({cause})"
    return CheckError(f"operator {operator}: {message}", where=where, fix=fix or None)
