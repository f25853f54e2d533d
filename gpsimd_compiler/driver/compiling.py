"""From a job to verified files."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.locations import describe, kernel_lines, source_line
from gpsimd_compiler.driver.emission import KERNEL, Files, emit, plan_sizes
from gpsimd_compiler.driver.folder import dump
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.driver.samples import same_bytes
from gpsimd_compiler.driver.suggestions import suggestions
from gpsimd_compiler.driver.verification import Original, verify
from gpsimd_compiler.frontend.kernel_file import KernelFile, load_kernel_file
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.lowering.plan import assumption_names, call_source, calls
from gpsimd_compiler.passes.analysis.cost import instructions_ns
from gpsimd_compiler.passes.pipeline import REWRITING_PASSES, deciding_passes
from gpsimd_compiler.passes.select_regions import Offload
from gpsimd_compiler.results import Compilation, Declined, ModelledTime, Site


def _modelled_us(kernel: nki.KernelOp) -> float:
    return round(instructions_ns(list(kernel.body.ops)) / 1000, 2)


def _site(call: gpsimd.CallOp) -> Site:
    return Site(
        operator=call.callee,
        source=call_source(call),
        instructions_replaced=call.instructions_replaced,
        modelled_us=ModelledTime(
            round(call.replaced_ns / 1000, 2), round(call.modelled_ns / 1000, 2)
        ),
        assumptions=tuple(assumption_names(call.premises)),
    )


def _declined(remarks: Iterable[irregular.DeclinedOp]) -> list[Declined]:
    """One entry for all regions on the same lines with the same reason, the largest first."""
    groups: dict[tuple[str, str, str | None], list[irregular.DeclinedOp]] = {}
    for op in remarks:
        flag = op.flag.data if op.flag is not None else None
        groups.setdefault((describe(kernel_lines([op.location])), op.reason.data, flag), []).append(
            op
        )
    found: list[Declined] = []
    for (source, reason, flag), ops in groups.items():
        prices = [op.price for op in ops if op.price is not None]
        time = (
            ModelledTime(*(round(sum(side), 2) for side in zip(*prices, strict=True)))
            if prices
            else None
        )
        reason += f" (see {flag})" if flag is not None else ""
        found.append(Declined(source, reason, sum(op.instructions for op in ops), flag, time))
    return sorted(found, key=lambda declined: -declined.instructions)


def _runs_alone(job: Job, folder: Path, verifying: bool) -> KernelFile | None:
    """The emitted kernel file, if all of it works from another folder, with the same inputs."""
    try:
        with chdir(folder):
            emitted = load_kernel_file(folder / KERNEL)
            made = emitted.inputs(0, plan_sizes(job)) if job.makes_inputs else {}
            if job.file is not None:
                trace(emitted.namespace.get("original_kernel", emitted.kernel), job.inputs)
                if verifying and job.file.reference is not None and not job.has_drawn_arguments:
                    emitted.expected(job.inputs)
    except InputError:
        if job.file is None:
            raise
        return None
    arrays = (name for name, value in made.items() if isinstance(value, np.ndarray))
    return emitted if all(same_bytes(made[name], job.inputs[name]) for name in arrays) else None


def _emit_into(
    folder: Path, job: Job, module: ModuleOp, verifying: bool
) -> tuple[Files, KernelFile]:
    dump(folder, files := emit(job, module))
    if (emitted := _runs_alone(job, folder, verifying)) is not None:
        return files, emitted
    # The user's file needs something beside it, or is not repeatable. Store what it made.
    stored = replace(job, file=None, given=job.inputs, sizes={})
    return _emit_into(folder / "stored", stored, module, verifying)


def compile_job(job: Job, offload: Offload, verifying: bool) -> Compilation:
    module, context = job.module(), Context()
    kernel = nki.only_kernel(module)
    for call in calls(kernel):
        raise InputError(
            "expected plain NKI, found a gp.call",
            where=source_line(call),
            fix="compile the original kernel; `gpsimd run` runs one that has calls",
        )
    original, before = Original.of(kernel), _modelled_us(kernel)

    for step in deciding_passes(offload):
        step.apply(context, module)
    suggested = list(suggestions(job, module)) if offload == "auto" else []
    for step in REWRITING_PASSES:
        step.apply(context, module)
    module.verify()

    sites = [_site(call) for call in calls(kernel)]
    with tempfile.TemporaryDirectory(prefix="gpsimd-") as temporary:
        files, emitted = _emit_into(Path(temporary).absolute(), job, module, verifying)
        levels = verify(job, original, module, emitted if sites else None) if verifying else []
    return Compilation(
        sites=tuple(sites),
        declined=(*suggested, *_declined(irregular.declined(module))),
        assumptions=tuple(sorted({name for site in sites for name in site.assumptions})),
        verified_on=tuple(levels),
        modelled_us=ModelledTime(before, _modelled_us(kernel) if sites else before),
        warnings=tuple(original.warnings),
        files=files,
    )
