"""A launch on two cores keeps its source, and gets a report of what operators could gain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import ModuleOp, StringAttr

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.locations import located
from gpsimd_compiler.dialects.module_target import target_of
from gpsimd_compiler.driver.deciding import decide, decided_ns
from gpsimd_compiler.driver.findings import Findings
from gpsimd_compiler.driver.folder import Files
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.driver.original import Original
from gpsimd_compiler.driver.pipelines import Pipeline
from gpsimd_compiler.driver.profile import Profile
from gpsimd_compiler.driver.suggestions import suggestions
from gpsimd_compiler.lowering.plan import calls
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.results import Compilation, Declined

NEEDS_ONE_CORE = "offload needs one core for now"


class CoreReport:
    """One core's program, taken through the passes as if it ran alone."""

    def __init__(self, job: Job, traced: nki.KernelOp, original: Original, pipeline: Pipeline):
        self.core = traced.core
        job = job.sharing_inputs(only_core=self.core)
        profile = Profile.of(job, traced, original)
        module = profile.annotate(job.module())
        self._findings = Findings(nki.only_kernel(module), job)
        self.before_ns = decided_ns(module)
        module = decide(module, lambda: profile.annotate(job.module()), pipeline)
        is_priced = pipeline.offload == "auto"
        self._suggested = list(suggestions(job, module, pipeline, profile)) if is_priced else []
        pipeline.run(pipeline.rewriting, module)
        kernel = nki.only_kernel(module)
        self.after_ns = timeline(list(kernel.body.ops), target_of(kernel).timing).ns
        self.has_sites = bool(calls(kernel))
        self._module = _withdrawn(module)

    def compilation(
        self,
        others: Sequence[Declined],
        levels: Sequence[str],
        warnings: Sequence[str],
        files: Files,
    ) -> Compilation:
        listed = [*self._suggested, *others]
        return self._findings.compilation(self._module, listed, levels, warnings, files)


def _withdrawn(module: ModuleOp) -> ModuleOp:
    """With a remark in place of each call. What is left serves only the report."""
    for call in calls(nki.only_kernel(module)):
        price = (call.replaced_ns / 1000, call.site_ns / 1000)
        remark = irregular.DeclinedOp(call.instructions_replaced, NEEDS_ONE_CORE, price)
        if call.found:
            remark.attributes["found"] = StringAttr(call.found)
        module.body.block.add_op(located(remark, call.location))
        call.detach()
        call.erase()
    return module


def _statement(reports: Sequence[CoreReport], shown: CoreReport) -> str:
    gain = "No region would be offloaded on one either"
    if any(report.has_sites for report in reports):
        after = max(report.after_ns for report in reports)
        gain = (
            f"With operators, its modelled time would go from {shown.before_ns / 1000:.1f} "
            f"to {after / 1000:.1f} us"
        )
    return (
        f"the kernel is launched on two cores, and {NEEDS_ONE_CORE}, so it stays as it is. {gain}. "
        f"Times are those of the slower core, {shown.core}, without its waits for the other"
    )


def combined(
    reports: Sequence[CoreReport], levels: Sequence[str], warnings: Sequence[str], files: Files
) -> Compilation:
    """The slower core's report, with the regions in which the other one differs."""
    shown, other = sorted(reports, key=lambda report: -report.before_ns)
    notes = [_statement(reports, shown), *dict.fromkeys(warnings)]
    result = shown.compilation([], levels, notes, files)
    differing = [
        replace(region, reason=f"on core {other.core}, {region.reason}")
        for region in other.compilation([], levels, notes, files).declined
        if region not in result.declined
    ]
    return shown.compilation(differing, levels, notes, files) if differing else result
