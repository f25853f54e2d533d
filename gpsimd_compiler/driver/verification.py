"""Checking the emitted files against the original kernel, before anyone is given them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass, field

from xdsl.dialects.builtin import ModuleOp

from gpsimd_compiler.assumptions import Assumption
from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.dialects.nki.rules import violations
from gpsimd_compiler.driver.comparison import (
    Closeness,
    reference_difference,
    rewrite_difference,
    unspecified_note,
)
from gpsimd_compiler.driver.job import Inputs, Job
from gpsimd_compiler.driver.operator_calls import CompiledCalls, map_tensors, with_hbm_table
from gpsimd_compiler.driver.samples import Sample, samples
from gpsimd_compiler.frontend.kernel_file import KernelFile
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.lowering.plan import relied_on
from gpsimd_compiler.sim import ir
from gpsimd_compiler.sim.interpreter import BoundsError, Execution, Interpreter
from gpsimd_compiler.sim.operators import OperatorLibrary
from gpsimd_compiler.steps import step

_OUR_FAULT = "this is a bug in gpsimd-compiler; please report it, and use --offload never meanwhile"


def closeness_of(job: Job) -> Closeness:
    """How near a kernel must come to the user's own `reference`."""
    tolerance = job.file.tolerance if job.file is not None else None
    return Closeness(tolerance, ignores_zero_sign=Assumption.MASKED_IS_ZERO in job.allowed)


@dataclass
class Original:
    """What must be noted of the user's kernel before the passes change it."""

    interpreter: Interpreter
    broken_rules: Counter[str]
    warnings: list[str] = field(default_factory=list[str])

    @staticmethod
    def of(kernel: nki.KernelOp) -> Original:
        broken = [(source_line(op), rule) for op in kernel.walk() for rule in violations(op)]
        warnings = [f"{line}: {rule}" if line else rule for line, rule in dict.fromkeys(broken)]
        return Original(Interpreter(kernel), Counter(rule for _, rule in broken), warnings)


def _check_rules(emitted: KernelFile, inputs: Inputs, original: Original) -> None:
    """What AWS's compiler will see, markers included, breaks no rule that the user's code kept."""
    expanded = trace(emitted.kernel, inputs, expand_markers=True)
    broken = Counter(rule for op in expanded.walk() for rule in violations(op))
    for rule in broken - original.broken_rules:
        raise CheckError(f"the rewritten kernel is not legal NKI: {rule}", fix=_OUR_FAULT)


def _run_original(job: Job, original: Original, sample: Sample) -> Execution | BoundsError:
    try:
        execution = original.interpreter.run(sample.inputs)
    except BoundsError as error:
        if sample.is_users:
            raise
        return error
    if not sample.is_users:
        return execution
    if (note := unspecified_note(execution.outputs)) is not None and sample.name == "seed 0":
        original.warnings.append(note)
    if job.file is not None and job.file.reference is not None:
        specified = [output.defined for output in execution.outputs]
        expected = job.file.expected(sample.inputs)
        if problem := reference_difference(
            execution.outputs, expected, closeness_of(job), specified
        ):
            raise CheckError(
                f"the kernel itself does not match its reference on {sample.name}: {problem}",
                where=job.declaration("reference"),
                fix="correct one of them, set TOLERANCE, or pass --no-verify",
            )
    return execution


def _problem(
    run: Callable[[Inputs], Execution],
    sample: Sample,
    expected: Execution | BoundsError,
    assumed: Collection[str],
) -> str | None:
    try:
        found = run(sample.inputs)
    except BoundsError as error:
        if isinstance(expected, BoundsError):
            return None
        # An operator may rightly fail on an index that the original left unspecified.
        results = (*expected.outputs, *expected.written.values())
        is_excused = not sample.is_users and not all(result.defined.all() for result in results)
        return None if is_excused else error.message
    except CheckError as error:
        return error.message
    if isinstance(expected, BoundsError):
        return f"it ran, where the original failed with: {expected.message}"
    return rewrite_difference(found, expected, assumed)


def verify(
    job: Job, original: Original, program: ModuleOp, emitted: KernelFile | None
) -> list[str]:
    """Returns the evidence levels that were reached. `emitted` is None if nothing was offloaded."""
    levels: dict[str, Callable[[Inputs], Execution]] = {}
    assumed = relied_on(nki.only_kernel(program))
    with ExitStack() as stack:
        if emitted is not None:
            sources = [emitted.path.with_name(name) for name in emitted.ops]
            with step("build the C++"):
                calls = CompiledCalls(stack.enter_context(OperatorLibrary.build(sources, "host")))
            with step("trace the rewritten kernel"):
                arguments = with_hbm_table(job.inputs, emitted.hbm)
                _check_rules(emitted, arguments, original)
                retraced = nki.only_kernel(trace(emitted.kernel, arguments))
            map_tensors(retraced, emitted.hbm)
            added = {name: value for name, value in arguments.items() if name not in job.inputs}
            job.add_promises(retraced)
            rewritten, as_ir = Interpreter(retraced), ir.call_handler(program)
            levels["interpreter"] = lambda inputs: rewritten.run(
                inputs | added, as_ir, strict_calls=True
            )
            levels["host"] = lambda inputs: rewritten.run(inputs | added, calls, strict_calls=True)

        failures: list[BoundsError | None] = []
        for sample in samples(job):
            if emitted is None and not sample.is_users and None in failures:
                break
            # Values that we made up may break this promise, and then any result is allowed.
            if Assumption.FINITE_KEYS in assumed and sample.is_extreme:
                break
            with step(f"{sample.name} (original)"):
                expected = _run_original(job, original, sample)
            failures.append(expected if isinstance(expected, BoundsError) else None)
            for level, run in levels.items():
                if level != "host" and failures.count(None) > 1:
                    continue
                with step(f"{sample.name} ({level})"):
                    problem = _problem(run, sample, expected, assumed)
                if problem is not None:
                    raise CheckError(
                        f"the rewritten kernel differs from the original on {sample.name} "
                        f"({level}): {problem}",
                        fix=_OUR_FAULT,
                    )
    if None not in failures and (failure := failures[0]) is not None:
        failure.fix = "give inputs that stay in bounds, with --range or --arg NAME=@FILE.npy"
        raise failure
    return list(levels) or ["interpreter"]
