"""Running an output folder on the inputs that its plan allows, and comparing with its reference."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.assumptions import CHANGING_FLOATS
from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.driver.comparison import (
    Closeness,
    reference_difference,
    rewrite_difference,
)
from gpsimd_compiler.driver.execution import as_simulation, execute, has_calls, read_program
from gpsimd_compiler.driver.folder import KERNEL, PROGRAM
from gpsimd_compiler.driver.job import Inputs, Job
from gpsimd_compiler.driver.ranges import check_ranges
from gpsimd_compiler.driver.running import job_for_run
from gpsimd_compiler.driver.verification import closeness_of
from gpsimd_compiler.frontend.errors import suggestion
from gpsimd_compiler.frontend.kernel_file import KernelFile, load_kernel_file
from gpsimd_compiler.plan_file import PLAN, Plan
from gpsimd_compiler.results import Level, Simulation
from gpsimd_compiler.sim.interpreter import Execution, Interpreter
from gpsimd_compiler.structures import tensors_in
from gpsimd_compiler.target import TRN3


def check_arguments(plan: Plan, inputs: Inputs, path: Path) -> None:
    """Refuses inputs for which the folder was not compiled."""
    where = SourceLine(str(path))
    expected = {entry["name"]: entry for entry in plan.data["arguments"]}
    inputs = inputs | tensors_in(inputs)
    for name, value in inputs.items():
        if name not in expected:
            message = f"expected inputs among {', '.join(expected)}, found '{name}'"
            raise InputError(message, where=where, fix=suggestion(name, expected))
        if "shape" not in (entry := expected[name]):
            continue
        wanted = f"{entry['dtype']}{entry['shape']}"
        dtype = getattr(value, "dtype", None)
        found = (
            f"{'uint8' if dtype == np.bool_ else dtype}{list(value.shape)}"
            if dtype
            else repr(value)
        )
        if found != wanted:
            raise InputError(
                f"expected '{name}' to be {wanted}, as it was when compiling, found {found}",
                where=where,
                fix="pass such an array, or compile again for this one",
            )
        if name in plan.frozen and nki.content_hash(value) != plan.frozen[name]:
            raise InputError(
                f"expected the frozen argument '{name}' to hold the values that were compiled in, "
                "found others",
                where=where,
                fix="pass the same values, or compile again with these",
            )
    check_ranges({k: v for k, v in plan.ranges.items() if k in inputs}, inputs, lambda: where)


def planned_run(
    job: Job, plan: Plan, path: Path, seed: int, overrides: Mapping[str, object]
) -> Job:
    """The job for one run that the plan allows. Random values are drawn within its ranges."""
    fixed = job_for_run(replace(job, ranges=plan.ranges), seed, overrides)
    check_arguments(plan, fixed.inputs, path)
    return replace(fixed, ranges=job.ranges)


def _are_complete(inputs: Mapping[str, object], plan: Plan) -> bool:
    """Whether they have every argument, and each tensor as an array of its own type."""
    arrays = {k: cast(NDArray[Any], v) for k, v in inputs.items() if isinstance(v, np.ndarray)}
    types = {name: array.dtype.name for name, array in arrays.items()}
    return all(
        entry["name"] in inputs and entry.get("dtype") == types.get(entry["name"])
        for entry in plan.data["arguments"]
    )


def example_in(folder: Path) -> KernelFile | None:
    """The user's own `kernel.py`. An output folder that has lost its plan does not count."""
    if any((folder / name).exists() for name in (PLAN, PROGRAM)) or not (folder / KERNEL).exists():
        return None
    file = load_kernel_file(folder / KERNEL)
    return None if file.is_generated else file


def run_folder(
    folder: Path, on: Level | None, seed: int, overrides: Mapping[str, object], compare: bool
) -> Simulation:
    """Runs the `kernel.py` and `op.cpp` that are there now."""
    plan, file, on = Plan.read(folder / PLAN), load_kernel_file(folder / KERNEL), on or "host"
    job = Job(file.kernel, file, sizes=plan.data["sizes"], cores=plan.data.get("cores", 1))
    job = job.promising(assume=plan.data["assumptions"])
    if on == "xtensa" and plan.data["sites"] and plan.data["target"] != TRN3.name:
        program = read_program(folder / PROGRAM, "which has the target's cycle costs")
        job = replace(job, target=target_of(program))
    # Making inputs that are all replaced could hold a second copy of a large table.
    making = replace(job, file=None) if _are_complete(overrides, plan) else job
    fixed = planned_run(making, plan, folder / PLAN, seed, overrides)
    inputs = fixed.inputs
    execution, counts = execute(fixed.module(), file, inputs, on, plan.uncleared)
    if file.reference is None or not compare:
        return as_simulation(on, execution, counts, False, None)

    closeness = Closeness() if plan.data["sites"] else closeness_of(job)
    expected = file.expected(inputs)
    mismatch = reference_difference(execution.outputs, expected, closeness)
    assumed = {name for site in plan.data["sites"] for name in site["assumptions"]}
    changes_floats = not CHANGING_FLOATS.isdisjoint(assumed)
    is_evaluated = all(output.is_evaluated for output in execution.outputs)
    if (mismatch is not None or changes_floats or not is_evaluated) and (
        original := run_original(fixed, file, plan)
    ) is not None:
        # Only the original can say which elements NKI leaves unspecified.
        specified = [output.defined for output in original.outputs]
        if [mask.shape for mask in specified] == [array.shape for array in expected]:
            mismatch = reference_difference(execution.outputs, expected, closeness, specified)
        if changes_floats:
            # That reference is the rewritten program itself, so it is no evidence alone.
            mismatch = mismatch or rewrite_difference(execution, original, assumed)
        if not is_evaluated:
            # An operator's results count as defined, whatever it was given.
            pairs = zip(execution.outputs, original.outputs, strict=False)
            outputs = [replace(theirs, values=ours.values) for ours, theirs in pairs]
            execution = replace(execution, outputs=outputs)
    result = as_simulation(on, execution, counts, True, mismatch)
    if mismatch is None and any(site.get("hand_written") for site in plan.data["sites"]):
        return against_users_reference(result, execution, fixed, file, plan)
    return result


def _original_inputs(fixed: Job, plan: Plan) -> Inputs:
    return {k: v for k, v in fixed.inputs.items() if k not in plan.data["added_arguments"]}


def against_users_reference(
    result: Simulation, execution: Execution, fixed: Job, file: KernelFile, plan: Plan
) -> Simulation:
    """A folder's `reference` may run the same hand-written C++, and so cannot find it wrong."""
    users = file.namespace.get("_original", {})
    if (reference := users.get("reference")) is None:
        note = "the folder has no reference of yours, so nothing checks the hand-written operators"
        return replace(result, warnings=(*result.warnings, note))
    own = replace(
        file,
        make_inputs=users.get("make_inputs"),
        reference=reference,
        tolerance=users.get("TOLERANCE"),
    )
    mismatch = reference_difference(
        execution.outputs,
        own.expected(_original_inputs(fixed, plan)),
        replace(closeness_of(replace(fixed, file=own)), assumed=fixed.allowed),
        [output.defined for output in execution.outputs],
    )
    return replace(result, matches_reference=mismatch is None, mismatch=mismatch)


def run_original(fixed: Job, file: KernelFile, plan: Plan) -> Execution | None:
    """None if the folder has only a kernel with generated calls."""
    if (function := file.namespace.get("original_kernel")) is None:
        module = fixed.module()
        return None if has_calls(module) else Interpreter(*nki.kernels(module)).run(fixed.inputs)
    original = replace(fixed, kernel=function, given=_original_inputs(fixed, plan))
    file = replace(file, hbm=()) if plan.data["added_arguments"] else file
    return execute(original.module(), file, original.inputs, "host")[0]
