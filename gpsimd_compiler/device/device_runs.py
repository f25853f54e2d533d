"""Running a built folder on a device, through our runner or the reference's `gpsimd-run`."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler import neff
from gpsimd_compiler.assumptions import CHANGING_FLOATS
from gpsimd_compiler.device import manifest, reference_toolchain, runner
from gpsimd_compiler.device.processes import Finished, run_tool
from gpsimd_compiler.device.source_folder import SourceFolder, expect_folder
from gpsimd_compiler.device.tensor_names import TensorNames, written_arguments
from gpsimd_compiler.diagnostics import CheckError, InputError, SourceLine
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE
from gpsimd_compiler.driver import folder_runs
from gpsimd_compiler.driver.comparison import (
    Closeness,
    reference_difference,
    rewrite_difference,
    unspecified_note,
)
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.driver.verification import closeness_of
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.json_files import Json
from gpsimd_compiler.lowering.plan import calls
from gpsimd_compiler.results import Simulation
from gpsimd_compiler.sim.interpreter import Execution, Result
from gpsimd_compiler.steps import step

Array = NDArray[Any]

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
    iterations, judge = _iterations(source), _Judge(source)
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


class _Judge:
    """Compares by the rules of other runs, which allow more than the runner's equal bytes."""

    def __init__(self, source: SourceFolder) -> None:
        self._source, file, plan = source, source.file, source.plan
        self._shapes = [view.shape for view in source.kernel.returned]
        self._expected = None if file.reference is None else file.expected(source.job.inputs)
        self._sites: list[Json] = plan.data["sites"] if plan is not None else []
        self._closeness = Closeness() if self._sites else closeness_of(Job.of_file(file))
        self._original: Execution | None = None
        if plan is not None and self._expected is not None:
            # Only the original can say which elements NKI leaves unspecified.
            run = folder_runs.run_original(source.job, file, plan)
            if run is not None and [each.values.shape for each in run.outputs] == self._shapes:
                self._original = run

    def exact_outputs(self) -> dict[int, Array]:
        """By position, those of which only one pattern of bytes is right."""
        expected, views = self._expected or [], self._source.kernel.returned
        if self._closeness.tolerance is not None or [a.shape for a in expected] != self._shapes:
            return {}
        return {
            number: array
            for number, (array, view) in enumerate(zip(expected, views, strict=True))
            if view.dtype.is_integer
            and array.dtype == view.dtype.numpy
            and (self._original is None or self._original.outputs[number].defined.all())
        }

    def verdict(self, outputs: list[Array]) -> Simulation:
        result = Simulation("device", outputs, {}, None, None, None, ())
        if self._expected is None:
            return result
        found = [Result(array, np.ones(array.shape, np.bool_), ()) for array in outputs]
        original, source = self._original, self._source
        if original is None or source.plan is None:
            return _with(result, reference_difference(found, self._expected, self._closeness))

        found = [replace(r, values=a) for r, a in zip(original.outputs, outputs, strict=True)]
        specified, run = [each.defined for each in found], replace(original, outputs=found)
        mismatch = reference_difference(found, self._expected, self._closeness, specified)
        assumed = {name for site in self._sites for name in site["assumptions"]}
        if not CHANGING_FLOATS.isdisjoint(assumed):
            # That reference is the rewritten program itself, so it is no evidence alone.
            mismatch = mismatch or rewrite_difference(run, original, assumed)
        notes = (*filter(None, [unspecified_note(found)]),)
        result = _with(replace(result, warnings=notes), mismatch)
        if mismatch is None and any(site.get("hand_written") for site in self._sites):
            return folder_runs.against_users_reference(
                result, run, source.job, source.file, source.plan
            )
        return result


def _with(result: Simulation, mismatch: str | None) -> Simulation:
    return replace(result, matches_reference=mismatch is None, mismatch=mismatch)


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
