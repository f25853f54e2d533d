"""Finding out what a freeze or an assumption would gain, by trying it."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from gpsimd_compiler.assumptions import Unproven
from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.locations import describe, kernel_lines
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.driver.deciding import decide, decided_ns
from gpsimd_compiler.driver.job import LARGEST_READ_BYTES, Job
from gpsimd_compiler.driver.pipelines import Pipeline
from gpsimd_compiler.driver.profile import Profile
from gpsimd_compiler.driver.samples import same_bytes
from gpsimd_compiler.lowering.plan import calls
from gpsimd_compiler.passes.analysis.effort import instruction_count
from gpsimd_compiler.passes.analysis.pricing import LEAST_SHARE
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.passes.editing.remarks import stands_for
from gpsimd_compiler.passes.skip_clearing import needlessly_cleared
from gpsimd_compiler.results import Declined

_LEAST_GAIN_US = 1.0
_MOST_INSTRUCTIONS = 20_000
"""A trial costs about as much as the compilation. The remarks name their flags without one."""


def _is_table(tensor_name: str, kernel: nki.KernelOp) -> bool:
    """Whether a parameter is never written, and is gathered from or given to every row alike."""
    tensor = kernel.tensors[tensor_name]
    users = {use.operation for use in tensor.uses}
    accesses = [
        (view, access.effect)
        for op in users
        if isinstance(op, nki.InstructionOp)
        for access in op.accesses()
        if isinstance(view := access.target, nki.View) and view.tensor is tensor
    ]
    is_shared = any(view.index is not None or view.pattern[0][0] == 0 for view, _ in accesses)
    return is_shared and all(effect is nki.Effect.READ for _, effect in accesses)


def _freezable(job: Job, kernel: nki.KernelOp) -> list[str]:
    tables = [
        name
        for name, tensor in kernel.tensors.items()
        if name not in job.frozen
        and isinstance(job.inputs.get(name), np.ndarray)
        and nki.tensor_type(tensor).bytes <= LARGEST_READ_BYTES
        and _is_table(name, kernel)
    ]
    if not tables or not job.makes_inputs:
        return tables
    if job.is_large:
        return []  # Only a second sample could show that a table stays the same.
    other = job.sample(1)
    return [name for name in tables if same_bytes(job.inputs[name], other[name])]


def suggestions(
    job: Job, decided: ModuleOp, pipeline: Pipeline, profile: Profile
) -> Iterator[Declined]:
    """`decided` is the job's module just after `select-regions`, with `offload=auto`."""
    kernel, remarks = nki.only_kernel(decided), irregular.declined(decided)
    if instruction_count(kernel.walk()) > _MOST_INSTRUCTIONS:
        return
    flags = {op.flag.data for op in remarks if op.flag is not None}
    flags = {single for flag in flags for single in re.findall(r"--\S+ \S+", flag)}
    named = [
        flag.split()[1] for flag in sorted(flags) if flag.startswith(("--assume", "--unproven"))
    ]
    frozen = _freezable(job, kernel) if flags else []
    if not named and not frozen:
        return
    bolder = job.sharing_inputs(frozen=(*job.frozen, *frozen), allowed=(*job.allowed, *named))

    def traced() -> ModuleOp:
        return profile.annotate(bolder.module())

    trial = decide(traced(), traced, pipeline, "more promises")
    new = {f"--freeze {name}" for name in frozen} | flags
    marked = irregular.members(nki.only_kernel(trial))
    sites = [
        (m.location, m.premises, sum(stands_for(op) for op, _ in marked[m.symbol]))
        for m in irregular.maps(trial)
    ]
    sites += [
        (call.location, set(call.premises), call.instructions_replaced)
        for call in calls(nki.only_kernel(trial))
    ]
    helped = [site for site in sites if site[1] & new]
    if not helped or (gain := (decided_ns(decided) - decided_ns(trial)) / 1000) < _LEAST_GAIN_US:
        return
    needed = " ".join(sorted(new & set[str]().union(*(premises for _, premises, _ in helped))))
    yield Declined(
        source=describe(kernel_lines(location for location, _, _ in helped)),
        reason=f"an operator would save a modelled {gain:.1f} us here, given {needed}",
        instructions=sum(count for _, _, count in helped),
        flag=needed,
    )


def clearing_suggestion(module: ModuleOp) -> Iterator[Declined]:
    """`module` is the final one. This needs no trial, as the flag changes no decision."""
    kernel = nki.only_kernel(module)
    cleared, timing = needlessly_cleared(kernel, module), target_of(kernel).timing
    if len(cleared) * timing.scratch_ns / 1000 < _LEAST_GAIN_US:
        return
    times: list[float] = []
    for is_needed in (False, True):
        for call in cleared:
            call.needs_scratch = is_needed
        times.append(timeline(list(kernel.body.ops), timing).ns / 1000)
    if (gain := times[1] - times[0]) < max(_LEAST_GAIN_US, LEAST_SHARE * times[1]):
        return
    flag = f"--unproven {Unproven.UNCLEARED_SCRATCH}"
    yield Declined(
        source=describe(kernel_lines(call.location for call in cleared)),
        reason=f"the clearing of a scratch tile that is never used, before {len(cleared)} of the "
        f"calls; skipping it would save a modelled {gain:.1f} us, given {flag}",
        instructions=0,
        flag=flag,
    )
