"""Running a kernel, and comparing with its reference."""

from __future__ import annotations

import inspect
import tempfile
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE
from gpsimd_compiler.driver.arrays import converted
from gpsimd_compiler.driver.comparison import (
    reference_difference,
)
from gpsimd_compiler.driver.compiling import compile_job
from gpsimd_compiler.driver.execution import as_simulation, execute, has_calls
from gpsimd_compiler.driver.folder import KERNEL, dump
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.driver.operator_calls import with_hbm_table
from gpsimd_compiler.driver.pipelines import Pipeline
from gpsimd_compiler.driver.verification import closeness_of
from gpsimd_compiler.frontend.kernel_file import load_kernel_file
from gpsimd_compiler.frontend.tracer import python_function
from gpsimd_compiler.passes.hazards import device_warnings
from gpsimd_compiler.passes.select_regions import Offload
from gpsimd_compiler.results import Level, Simulation
from gpsimd_compiler.structures import TensorSpec


def job_for_run(job: Job, seed: int, overrides: Mapping[str, object]) -> Job:
    """The job for exactly the arguments of one run."""
    shapes = {name: value for name, value in overrides.items() if isinstance(value, TensorSpec)}
    inputs = replace(job, given=shapes).sample(seed)
    values = {name: value for name, value in overrides.items() if name not in shapes}
    return replace(job, given=inputs | converted(values, inputs), sizes={}, file=None)


@contextmanager
def staged(files: Mapping[str, bytes]) -> Generator[Path]:
    with tempfile.TemporaryDirectory(prefix="gpsimd-") as temporary:
        dump(Path(temporary), files)
        yield Path(temporary)


def run_job(
    job: Job,
    on: Level | None,
    seed: int,
    overrides: Mapping[str, object],
    offload: Offload,
    compare: bool,
) -> Simulation:
    """Plain NKI is interpreted, or else compiled first. A kernel with calls runs as it is."""
    fixed = job_for_run(job, seed, overrides)
    parameters = inspect.signature(python_function(job.kernel)).parameters
    is_generated = job.file is not None and job.file.is_generated
    if is_generated and HBM_TABLE not in parameters:
        # An output folder's original kernel may lack the table that its `make_inputs` adds.
        fixed = replace(fixed, given={k: v for k, v in fixed.given.items() if k != HBM_TABLE})
    inputs, module = fixed.inputs, fixed.module()
    hazards = [] if is_generated else device_warnings(nki.kernels(module))
    on = on or ("host" if has_calls(module) else "interpreter")
    if on == "interpreter" or has_calls(module) or fixed.core_count > 1:
        execution, counts = execute(module, job.file, inputs, on)
    else:
        with staged(
            compile_job(fixed, Pipeline.standard(offload), verifying=False).files
        ) as folder:
            file = load_kernel_file(folder / KERNEL)
            given = with_hbm_table(inputs, file.hbm)
            module = replace(fixed, kernel=file.kernel, given=given).module()
            execution, counts = execute(module, file, inputs, on)
    if job.file is None or job.file.reference is None or not compare:
        return as_simulation(on, execution, counts, False, None, hazards)
    specified = [output.defined for output in execution.outputs]
    closeness = replace(closeness_of(job), assumed=job.allowed if has_calls(module) else ())
    mismatch = reference_difference(
        execution.outputs, job.file.expected(inputs), closeness, specified
    )
    return as_simulation(on, execution, counts, True, mismatch, hazards)
