"""What the two simulators share: the call file, the limits, and how a failure is reported."""

import os
import signal
import struct
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.sim.operators.hbm import hbm_addresses
from gpsimd_compiler.sim.operators.lines import SourceLines
from gpsimd_compiler.sim.operators.printed import forward_printed
from gpsimd_compiler.sim.operators.tiles import TileArgument, descriptor, extent

_COUNTS = struct.Struct("<3H")
_HBM_ALIGNMENT = 64 << 10


@dataclass(frozen=True)
class Limits:
    """When a call counts as an endless loop. All are far beyond any useful operator."""

    host_seconds: float = 3
    """Processor time of one core."""
    xtensa_instructions: int = 250_000_000
    """Of one core."""
    wall_seconds: float = 300
    """The last resort, for an operator that blocks without using the processor."""


class Counts(NamedTuple):
    """What a call took on xtensa."""

    instructions: int
    cycles: int


def write_call(
    path: Path,
    inputs: int,
    tiles: Sequence[TileArgument],
    hbm: Sequence[NDArray[Any]],
    is_scratch_cleared: bool = True,
) -> None:
    """Writes inputs, outputs, scratch and HBM in the format of runtime/sim/call_file.hpp."""
    addresses = hbm_addresses([array.nbytes for array in hbm])
    with path.open("wb") as file:
        file.write(_COUNTS.pack(inputs, len(tiles) - inputs - 1, is_scratch_cleared))
        file.writelines(descriptor(tile) for tile in tiles)
        file.writelines(extent(tile).tobytes() for tile in tiles)
        for address, array in zip(addresses, hbm, strict=True):
            file.write(struct.pack("<2I", address, array.nbytes))
            file.seek(-file.tell() % _HBM_ALIGNMENT, os.SEEK_CUR)
            file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def read_results(path: Path, tiles: Sequence[TileArgument]) -> None:
    with path.open("rb") as file:
        file.seek(_COUNTS.size + sum(len(descriptor(tile)) for tile in tiles))
        for rows in map(extent, tiles):
            rows[...] = np.frombuffer(file.read(rows.size), np.uint8).reshape(rows.shape)


def run_simulator(
    operator: str,
    command: Sequence[str | Path],
    limits: Limits,
    environment: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    try:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=environment,
            timeout=limits.wall_seconds,
        )
    except subprocess.TimeoutExpired as error:
        forward_printed(operator, (error.stderr or b"").decode(errors="replace"))
        raise CheckError(
            f"operator {operator}: timed out after {limits.wall_seconds:g} s"
        ) from error
    except OSError as error:
        raise InputError(
            f"cannot run {command[0]}: {error.strerror}",
            fix="set TMPDIR to a folder in which programs may run",
        ) from error
    result.stderr = forward_printed(operator, result.stderr)
    return result


def failure(operator: str, status: int, report: str, lines: SourceLines) -> CheckError:
    """The error for a simulator's report: a message, then perhaps a line that starts "fix: "."""
    where, report = lines.resolve(report.strip())
    message, _, fix = report.partition("\nfix: ")
    if not message:
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        message = f"the simulator ended without a result ({cause})"
    return CheckError(f"operator {operator}: {message}", where=where, fix=fix or None)
