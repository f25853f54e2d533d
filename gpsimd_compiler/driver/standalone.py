"""Making sure that an output folder runs away from the user's files."""

from __future__ import annotations

from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.driver.emission import emit, plan_sizes
from gpsimd_compiler.driver.folder import KERNEL, Files, dump
from gpsimd_compiler.driver.hand_written import HandWritten
from gpsimd_compiler.driver.harness import reference_types
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.driver.samples import same_bytes
from gpsimd_compiler.driver.verification import MOST_WORK_REPEATED
from gpsimd_compiler.frontend.kernel_file import KernelFile, load_kernel_file
from gpsimd_compiler.frontend.recorder import rehearsing
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.lowering.plan import calls
from gpsimd_compiler.sim.interpreter.work import work_of
from gpsimd_compiler.structures import tensors_in


def _only_repeats_a_long_run(job: Job, kernel: nki.KernelOp, emitted: KernelFile) -> bool:
    """Whether the emitted `reference` would interpret the same unchanged kernel once more."""
    interprets = emitted.is_generated and reference_types(job, kernel) is None
    return interprets and not calls(kernel) and work_of(kernel) > MOST_WORK_REPEATED


def _runs_alone(job: Job, kernel: nki.KernelOp, folder: Path, verifying: bool) -> KernelFile | None:
    """The emitted kernel file, if all of it works from another folder, with the same inputs."""
    try:
        with chdir(folder):
            emitted = load_kernel_file(folder / KERNEL)
            is_repeated = job.makes_inputs and not job.is_large
            made = emitted.inputs(0, plan_sizes(job)) if is_repeated else {}
            if job.file is not None:
                # The copy of the user's file has enums and classes of its own.
                inputs = {name: made.get(name, value) for name, value in job.inputs.items()}
                original = emitted.namespace.get("original_kernel", emitted.kernel)
                with rehearsing():
                    trace(original, inputs, cores=job.cores)
                has_reference = job.file.reference is not None and not job.has_drawn_arguments
                if (
                    verifying
                    and has_reference
                    and not _only_repeats_a_long_run(job, kernel, emitted)
                ):
                    emitted.expected(inputs)
    except InputError:
        if job.file is None:
            raise
        return None
    again, first = tensors_in(made), job.tensors
    arrays = (name for name in again.keys() & first if isinstance(first[name], np.ndarray))
    return emitted if all(same_bytes(again[name], first[name]) for name in arrays) else None


def emit_into(
    folder: Path, job: Job, module: ModuleOp, own: HandWritten | None, verifying: bool
) -> tuple[Files, KernelFile]:
    """The files, and their `kernel.py` as loaded from that scratch folder."""
    kernel = nki.kernels(module)[0]
    constants = kernel.constants
    # Only the user's own objects will do for the user's kernel, and a folder cannot make those.
    if job.file is None or all(constants.get(name) != nki.KernelOp.OPAQUE for name in job.given):
        dump(folder, files := emit(job, module, own))
        if (emitted := _runs_alone(job, kernel, folder, verifying)) is not None:
            return files, emitted
    # The user's file needs something beside it, or is not repeatable. Store what it made.
    stored = replace(job, file=None, given=job.inputs, sizes={})
    return emit_into(folder / "stored", stored, module, own, verifying)
