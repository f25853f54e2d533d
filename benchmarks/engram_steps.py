"""The modelled time of each step inside examples/engram.py, before and after compiling it whole."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from figures import EXAMPLES
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

import gpsimd_compiler
from gpsimd_compiler.assumptions import Unproven
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.locations import kernel_lines
from gpsimd_compiler.driver.collector import rarely_collecting
from gpsimd_compiler.driver.deciding import decide
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.driver.pipelines import Pipeline
from gpsimd_compiler.driver.profile import Profile
from gpsimd_compiler.lowering.plan import calls
from gpsimd_compiler.passes.analysis.liveness import live_steps
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.passes.fuse_scans import FuseScans
from gpsimd_compiler.target import TRN3

EXAMPLE = EXAMPLES / "engram.py"
DEPLOYED = {"width": 256, "features": 5120, "column_rows": 16_000_000}


class Steps(NamedTuple):
    """In us. Each step runs alone with its inputs ready, and `layer` is the first.

    Of an operator that both hashes and scans, retrieval gets the time that the scans add.
    """

    hashing: float
    retrieval: float
    retrieval_and_hash: float
    """With all of such an operator."""
    layer: float
    dense: float
    """The projections and gates of both layers."""
    kernel: float

    @property
    def summed(self) -> float:
        return self.hashing + 2 * self.layer


class _Compiled(NamedTuple):
    kernel: nki.KernelOp
    unfused_ns: Mapping[str, float]
    """Of each operator, before it took on any scans."""


def _steps(compiled: _Compiled, step_lines: Sequence[int | None]) -> Steps:
    kernel, unfused_ns = compiled
    whole = timeline(list(kernel.body.ops), TRN3.timing)
    ops, (hashing, retrieval, dense) = whole.ops, (set[int]() for _ in range(3))
    by_line = dict(zip(step_lines, (hashing, retrieval, dense), strict=True))
    for step, op in enumerate(ops):
        for source in kernel_lines([op.location]):
            by_line.get(source.line, set()).add(step)
    stores = {step: view.tensor for step in sorted(dense) if (view := _stored(ops[step]))}
    first_result = next(iter(stores.values()))
    first = live_steps([stores.get(n) is first_result for n in range(len(ops))], whole.edges)

    shared = [op for n in hashing & retrieval if isinstance(op := ops[n], gpsimd.CallOp)]
    entire = {call: call.modelled_ns for call in shared}
    hashes = {call: unfused_ns[call.callee] for call in shared}
    scans = {call: entire[call] - hashes[call] for call in shared}

    def alone(steps: set[int], operator_ns: Mapping[gpsimd.CallOp, float]) -> float:
        for call, ns in operator_ns.items():
            call.annotate(call.instructions_replaced, (call.replaced_ns, ns), call.premises)
        return timeline([ops[n] for n in sorted(steps)], TRN3.timing, keep_unused=True).ns / 1000

    return Steps(
        hashing=alone(hashing, hashes),
        retrieval=alone(first & retrieval, scans),
        retrieval_and_hash=alone(first & retrieval, entire),
        layer=alone(first - (hashing - retrieval), scans),
        dense=alone(dense, entire),
        kernel=whole.ns / 1000,
    )


def _stored(op: Operation) -> nki.View | None:
    dst = op.arguments.get("dst") if isinstance(op, nki.InstructionOp) else None
    return dst if isinstance(dst, nki.View) and not dst.buffer.on_chip else None


def _compiled(job: Job) -> _Compiled:
    """By the passes of `gpsimd compile`, without its files and suggestions."""
    pipeline, profile = Pipeline.standard("auto"), Profile(job)

    def traced() -> ModuleOp:
        return profile.annotate(job.module())

    module = decide(traced(), traced, pipeline)
    kernel, passes = nki.only_kernel(module), pipeline.rewriting
    fusion = [each.name for each in passes].index(FuseScans.name)
    pipeline.run(passes[:fusion], module)
    unfused_ns = {call.callee: call.modelled_ns for call in calls(kernel)}
    pipeline.run(passes[fusion:], module)
    return _Compiled(kernel, unfused_ns)


@rarely_collecting()
def compiled_steps(sizes: dict[str, int]) -> tuple[Steps, Steps, Steps]:
    """Unchanged, compiled, and compiled with all that is unproven."""
    job = replace(Job.of_file(gpsimd_compiler.load(EXAMPLE)), sizes=DEPLOYED | sizes)
    unchanged = nki.only_kernel(job.module())
    instructions = (op for op in unchanged.body.ops if isinstance(op, nki.InstructionOp))
    lines = [source.line for source in kernel_lines(op.location for op in instructions)]
    after, bolder = (
        _steps(_compiled(each), lines) for each in (job, job.promising(unproven=Unproven))
    )
    return _steps(_Compiled(unchanged, {}), lines), after, bolder
