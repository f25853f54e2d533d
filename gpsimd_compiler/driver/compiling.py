"""From a job to verified files."""

from __future__ import annotations

import tempfile
from contextlib import closing, nullcontext
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.driver.collector import rarely_collecting
from gpsimd_compiler.driver.deciding import decide
from gpsimd_compiler.driver.findings import Findings
from gpsimd_compiler.driver.hand_written import HandWritten, check_fit
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.driver.original import Original
from gpsimd_compiler.driver.pipelines import Pipeline
from gpsimd_compiler.driver.profile import Profile
from gpsimd_compiler.driver.standalone import emit_into
from gpsimd_compiler.driver.suggestions import clearing_suggestion, suggestions
from gpsimd_compiler.driver.two_cores import CoreReport, combined
from gpsimd_compiler.driver.verification import verify
from gpsimd_compiler.lowering.plan import calls, is_hand_written
from gpsimd_compiler.results import Compilation
from gpsimd_compiler.sim.operators.host import caching_runner
from gpsimd_compiler.steps import step
from gpsimd_compiler.target.file import untimed_warning


def _own_calls(module: ModuleOp) -> list[tuple[str, Attribute]]:
    own = filter(is_hand_written, calls(nki.only_kernel(module)))
    return [(call.callee, call.location) for call in own]


@rarely_collecting()
def compile_job(job: Job, pipeline: Pipeline, verifying: bool) -> Compilation:
    with step("trace"):
        module = job.module()
    programs = nki.kernels(module)
    own = HandWritten.of(job, programs[0])
    with closing(Original.of(*programs, file=job.file if own is not None else None)) as original:
        original.warnings[:0] = filter(None, [untimed_warning(job.target)])
        if len(programs) > 1:
            return _keep_two_cores(job, module, original, pipeline, verifying)
        return _compile(job, module, original, own, pipeline, verifying)


def _keep_two_cores(
    job: Job, module: ModuleOp, original: Original, pipeline: Pipeline, verifying: bool
) -> Compilation:
    with step("verify"):
        levels = verify(job, original, module, None) if verifying else []
    with step("model each core"):
        reports = [CoreReport(job, kernel, original, pipeline) for kernel in nki.kernels(module)]
    with tempfile.TemporaryDirectory(prefix="gpsimd-") as temporary, step("emit"):
        files, _ = emit_into(Path(temporary).absolute(), job, module, None, verifying)
    with step("report"):
        return combined(reports, levels, original.warnings, files)


def _compile(
    job: Job,
    module: ModuleOp,
    original: Original,
    own: HandWritten | None,
    pipeline: Pipeline,
    verifying: bool,
) -> Compilation:
    kernel = nki.only_kernel(module)
    as_written = _own_calls(module)
    with step("profile"):
        profile = Profile.of(job, kernel, original)
        profile.annotate(module)
    with step("model the original"):
        findings = Findings(kernel, job)

    with caching_runner() if verifying and pipeline.offload != "never" else nullcontext():
        module = decide(
            module, lambda: original.numbering.including(profile.annotate(job.module())), pipeline
        )
    with step("try other promises"):
        is_priced = pipeline.offload == "auto"
        suggested = list(suggestions(job, module, pipeline, profile)) if is_priced else []
    pipeline.run(pipeline.rewriting, module)
    if own is not None:
        own.avoid_clashes(module)
    if _own_calls(module) != as_written:
        original.warnings.append(
            "hand-written calls that share no tile now run in another order; "
            "if they share static data, pass --offload never"
        )
    module.verify()
    suggested += clearing_suggestion(module) if is_priced else []

    has_calls, levels = bool(calls(nki.only_kernel(module))), list[str]()
    with tempfile.TemporaryDirectory(prefix="gpsimd-") as temporary:
        with step("emit"):
            files, emitted = emit_into(Path(temporary).absolute(), job, module, own, verifying)
        if verifying and original.file is not None:
            with step("check the operators' size"):
                original.warnings += filter(None, [check_fit(original.file, emitted)])
        if verifying:
            with step("verify"):
                levels = verify(job, original, module, emitted if has_calls else None)
    with step("report"):
        return findings.compilation(module, suggested, levels, original.warnings, files)
