"""Running a built folder on a device, through our runner or the reference's `gpsimd-run`."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from gpsimd_compiler import neff
from gpsimd_compiler.device import manifest, reference_toolchain, runner
from gpsimd_compiler.device.judging import Array, Judge
from gpsimd_compiler.device.processes import Finished, run_tool
from gpsimd_compiler.device.source_folder import SourceFolder, expect_folder
from gpsimd_compiler.device.tensor_names import TensorNames, written_arguments
from gpsimd_compiler.diagnostics import CheckError, InputError, SourceLine
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.lowering.plan import calls
from gpsimd_compiler.results import Simulation
from gpsimd_compiler.steps import step

_NUMPY_FLOATS = (DType.float32, DType.float16)


def runner_command(toolchain: Path | None, write_device_registers: bool) -> list[str]:
    if toolchain is not None:
        return [reference_toolchain.program(toolchain, "gpsimd-run")]
    return runner.runner_command(allowed=write_device_registers)


def run_on_device(
    folder: Path,
    seed: int,
    overrides: Mapping[str, object],
    *,
    toolchain: Path | None,
    write_device_registers: bool,
) -> Simulation:
    if seed < 0:
        raise InputError(f"expected a seed of 0 or more, found {seed}")
    expect_folder(folder)
    command = runner_command(toolchain, write_device_registers)
    source = SourceFolder.read(folder, seed, overrides)
    kernel, built = source.kernel, manifest.current_neff(folder, source)
    iterations, judge = _iterations(source), Judge(source)
    with tempfile.TemporaryDirectory(prefix="gpsimd-") as temporary, step("run on the device"):
        work = Path(temporary)
        # The bytes that were checked are the ones that run.
        (final := work / manifest.FINAL).write_bytes(built)
        (saved := work / "saved").mkdir()
        names = TensorNames.of(kernel, neff.info(final))
        inputs = {name: source.job.inputs[argument] for argument, name in names.inputs.items()}
        exact = {names.returned[number]: array for number, array in judge.exact_outputs().items()}
        command += [str(final), *_array_flags("--in", inputs, work / "in_")]
        command += _array_flags("--expect", exact, work / "expected_")
        command += [*_sites_flag(kernel), "--iters", str(iterations)]
        command += [word for name in source.file.hbm for word in ("--hbm", name)]
        command += ["--hbm-param", HBM_TABLE] if source.file.hbm else []
        done = run_tool([*command, "--save", saved, "--logs"])
        passed = _passed(command[0], done)
        outputs = [
            _output(saved, name, view, done)
            for name, view in zip(names.returned, kernel.returned, strict=True)
        ]
        written = {
            argument: _output(saved, name, nki.View.whole(kernel.tensors[argument]), done)
            for argument, name in names.written.items()
        }
    result = judge.verdict(outputs)
    warnings = (*result.warnings, *_unchecked(kernel, names))
    result = replace(result, written=written, warnings=warnings)
    if passed:
        return result
    if result.mismatch is None:
        raise CheckError(f"the runner's checks of the operators failed:{done.tail}")
    return replace(result, warnings=(*result.warnings, f"the runner said:{done.tail}"))


def _iterations(source: SourceFolder) -> int:
    count = source.file.namespace.get("ITERS", 2)
    if type(count) is not int or count < 1:
        raise InputError(
            f"expected ITERS to be a whole number of 1 or more, found {count!r}",
            where=SourceLine(str(source.file.path)),
        )
    # A second execution would start from what the first one left in the arguments.
    return 1 if written_arguments(source.kernel) else count


def _calls_in_loops(kernel: nki.KernelOp) -> bool:
    return any(call.parent_op() is not kernel for call in calls(kernel))


def _sites_flag(kernel: nki.KernelOp) -> list[str]:
    """The flag demands that each site runs exactly once in an execution."""
    return [] if _calls_in_loops(kernel) else ["--sites", str(len(calls(kernel)))]


def _unchecked(kernel: nki.KernelOp, names: TensorNames) -> Iterator[str]:
    for name in written_arguments(kernel):
        if name not in names.written:
            yield f"the kernel writes '{name}', which is no output of the NEFF; return it to see it"
    if _calls_in_loops(kernel):
        yield "the receipts' counts are not checked, since a call is in a run-time loop"


def _array_flags(flag: str, arrays: Mapping[str, Array], prefix: Path) -> list[str]:
    """Runners take little-endian arrays in C order, and types that NumPy lacks as unsigned bits."""
    words: list[str] = []
    for name, array in arrays.items():
        array = np.ascontiguousarray(array)
        if (dtype := DType.of(array.dtype)) and not (dtype.is_integer or dtype in _NUMPY_FLOATS):
            array = array.view(dtype.raw.numpy)
        np.save(
            path := f"{prefix}{name}.npy", array.view(np.uint8) if array.dtype == bool else array
        )
        words += [flag, f"{name}={path}"]
    return words


def _passed(program: str, done: Finished) -> bool:
    lines = done.output.splitlines()
    if done.status == 0 and "RESULT: PASS" in lines:
        return True
    if done.status == 1 and "RESULT: FAIL" in lines:
        return False
    error = InputError if done.status == 2 else CheckError
    raise error(f"{program} ended with status {done.status} and no usable result:{done.tail}")


def _output(saved: Path, tensor: str, kind: nki.View, done: Finished) -> Array:
    """That the reference's `--save` names each file after its tensor is inferred."""
    name, size = f"{tensor}.npy", math.prod(kind.shape) * kind.dtype.size
    try:
        data: bytes = np.load(saved / name, allow_pickle=False).tobytes()
    except (OSError, EOFError, ValueError):
        data = b""
    if len(data) != size:
        message = f"expected the runner to save {size} bytes as {name}, found {len(data)}"
        raise CheckError(f"{message}:{done.tail}")
    return np.frombuffer(data, kind.dtype.numpy).reshape(kind.shape).copy()
