"""Checking the emitted files against the original kernel, before anyone is given them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from contextlib import ExitStack

from xdsl.dialects.builtin import ModuleOp

from gpsimd_compiler.assumptions import Assumption
from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE
from gpsimd_compiler.dialects.nki.rules import violations
from gpsimd_compiler.driver.comparison import (
    Closeness,
    reference_difference,
    rewrite_difference,
    unspecified_note,
)
from gpsimd_compiler.driver.job import Inputs, Job
from gpsimd_compiler.driver.operator_calls import (
    CompiledCalls,
    either_kind,
    map_tensors,
    with_hbm_table,
)
from gpsimd_compiler.driver.original import Original, arbitrary_results
from gpsimd_compiler.driver.samples import Sample, samples
from gpsimd_compiler.driver.unevaluated import with_arbitrary_results
from gpsimd_compiler.frontend.kernel_file import KernelFile
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.lowering.plan import calls, is_hand_written, relied_on
from gpsimd_compiler.sim import ir
from gpsimd_compiler.sim.interpreter import BoundsError, CallHandler, Execution, Interpreter
from gpsimd_compiler.sim.operators import OperatorLibrary
from gpsimd_compiler.steps import step

Run = Callable[[Sample], Execution]

_OUR_FAULT = "this is a bug in gpsimd-compiler; please report it, and use --offload never meanwhile"

# A kernel without calls stays the user's own source, so a run can find no fault of ours in it.
MOST_WORK_REPEATED, _MOST_WORK = 10**9, 15 * 10**9
_NOT_RUN = (
    "nothing is offloaded and the kernel is very large, so it was not run; "
    "`gpsimd run` runs it, and compares it with its reference"
)


def closeness_of(job: Job) -> Closeness:
    """How near a kernel must come to the user's own `reference`."""
    tolerance = job.file.tolerance if job.file is not None else None
    return Closeness(tolerance, ignores_zero_sign=Assumption.MASKED_IS_ZERO in job.allowed)


def _check_rules(emitted: KernelFile, inputs: Inputs, original: Original) -> None:
    """What AWS's compiler will see, markers included, breaks no rule that the user's code kept."""
    expanded = trace(emitted.kernel, inputs, expand_markers=True)
    broken = Counter(rule for op in expanded.walk() for rule in violations(op))
    for rule in broken - original.broken_rules:
        raise CheckError(f"the rewritten kernel is not legal NKI: {rule}", fix=_OUR_FAULT)


def _run_original(job: Job, original: Original, sample: Sample) -> Execution | CheckError:
    try:
        execution = original.run(sample.inputs, sample.arbitrary)
    except CheckError as error:
        may_fail = original.file is not None or sample.arbitrary is not None
        if sample.is_users or not (may_fail or isinstance(error, BoundsError)):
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
    run: Run,
    sample: Sample,
    expected: Execution | BoundsError,
    assumed: Collection[str],
) -> str | None:
    try:
        found = run(sample)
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


def _depends_on_values(program: ModuleOp) -> bool:
    """Whether other values could make it fail: through an index, or the trips of a loop."""
    return any(
        isinstance(op, nki.LoopOp)
        or any(access.parameter.endswith(("index", "indices")) for access in op.accesses())
        for op in program.walk()
        if isinstance(op, nki.ArgumentsOp)
    )


def _levels(
    job: Job, original: Original, program: ModuleOp, emitted: KernelFile, stack: ExitStack
) -> dict[str, Run]:
    """The ways to run the emitted kernel, by level of evidence. `stack` holds the built C++."""
    kernel = nki.only_kernel(program)
    sites = calls(kernel)
    with step("build the C++"):
        library = OperatorLibrary.build(emitted.sources, "host", cflags=emitted.cflags)
        library.uncleared = {call.callee for call in sites if not call.needs_scratch}
        compiled = CompiledCalls(stack.enter_context(library))
    with step("trace the rewritten kernel"):
        arguments = with_hbm_table(job.inputs, emitted.hbm)
        _check_rules(emitted, arguments, original)
        retraced = nki.only_kernel(trace(emitted.kernel, arguments))
    map_tensors(retraced, emitted.hbm)
    added = {HBM_TABLE: arguments[HBM_TABLE]} if emitted.hbm else {}
    job.add_promises(retraced)
    rewritten, numbers = Interpreter(retraced), original.numbering.of_retraced(retraced, kernel)

    def running(handler: CallHandler) -> Run:
        return lambda sample: rewritten.run(
            sample.inputs | added,
            handler,
            strict_calls=original.fills_inputs,
            arbitrary=arbitrary_results(sample.arbitrary, numbers),
        )

    if all(map(is_hand_written, sites)):
        return {"host": running(compiled)}
    own = {call.callee for call in sites if is_hand_written(call)}
    as_ir = either_kind(own, compiled, ir.call_handler(program))
    return {"interpreter": running(as_ir), "host": running(compiled)}


def verify(
    job: Job, original: Original, program: ModuleOp, emitted: KernelFile | None
) -> list[str]:
    """Returns the evidence levels that were reached. `emitted` is None if nothing was offloaded."""
    if emitted is None and original.work > _MOST_WORK:
        original.warnings.append(_NOT_RUN)
        return []
    assumed = [name for kernel in nki.kernels(program) for name in relied_on(kernel)]
    with ExitStack() as stack:
        levels = {} if emitted is None else _levels(job, original, program, emitted, stack)
        failures: list[CheckError | None] = []
        has_reference = job.file is not None and job.file.reference is not None
        is_one_run_enough = not levels and (
            original.work > MOST_WORK_REPEATED or not (has_reference or _depends_on_values(program))
        )
        makes_up_results = bool(levels and original.numbering.names)
        for sample in with_arbitrary_results(samples(job)) if makes_up_results else samples(job):
            if emitted is None and not sample.is_users and None in failures:
                break
            if is_one_run_enough and None in failures:
                continue  # Drawing the sample has checked the user's promises.
            # Values that we made up may break this promise, and then any result is allowed.
            if Assumption.FINITE_KEYS in assumed and sample.is_extreme:
                break
            with step(f"{sample.name} (original)"):
                expected = _run_original(job, original, sample)
            if original.overwriting is not None and "interpreter" in levels:
                raise original.overwriting
            if makes_up_results and sample.arbitrary is None:
                continue  # That run was for the reference.
            failures.append(expected if isinstance(expected, CheckError) else None)
            if not isinstance(expected, Execution | BoundsError):
                continue  # A hand-written operator need not take values that we made up.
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
        if isinstance(failure, BoundsError):
            failure.fix = "give inputs that stay in bounds, with --range or --arg NAME=@FILE.npy"
        raise failure
    if original.numbering.names:
        original.warnings.append(original.numbering.note(has_sites=bool(levels)))
    return list(levels) or ["interpreter"]
