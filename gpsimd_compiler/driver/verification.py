"""Checking the emitted files against the original kernel, before anyone is given them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.assumptions import Assumption
from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.gpsimd.call import HBM_TABLE
from gpsimd_compiler.dialects.locations import source_line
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
from gpsimd_compiler.driver.samples import Sample, samples
from gpsimd_compiler.driver.unevaluated import Numbering, with_arbitrary_results
from gpsimd_compiler.frontend.kernel_file import KernelFile
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.lowering.plan import calls, is_hand_written, relied_on
from gpsimd_compiler.passes.hazards import device_warnings
from gpsimd_compiler.sim import ir
from gpsimd_compiler.sim.interpreter import BoundsError, CallHandler, Execution, Interpreter
from gpsimd_compiler.sim.interpreter.arbitrary import Arbitrary
from gpsimd_compiler.sim.operators import OperatorLibrary
from gpsimd_compiler.steps import step

_OUR_FAULT = "this is a bug in gpsimd-compiler; please report it, and use --offload never meanwhile"
_UNWRITTEN_INPUT = "to be fully written before the call"


def closeness_of(job: Job) -> Closeness:
    """How near a kernel must come to the user's own `reference`."""
    tolerance = job.file.tolerance if job.file is not None else None
    return Closeness(tolerance, ignores_zero_sign=Assumption.MASKED_IS_ZERO in job.allowed)


def _arbitrary(seed: int | None, numbers: Mapping[Operation, int]) -> Arbitrary | None:
    return None if seed is None else Arbitrary(seed, numbers)


@dataclass
class Original:
    """What must be noted of the user's kernel before the passes change it."""

    interpreter: Interpreter
    broken_rules: Counter[str]
    numbering: Numbering
    warnings: list[str] = field(default_factory=list[str])
    file: KernelFile | None = None
    """Only if the kernel has hand-written calls. They run on the host."""
    fills_inputs: bool = True
    """False once a hand-written call was seen to take a tile that is not fully written."""
    overwriting: InputError | None = None
    """Set once a hand-written operator was seen to change a tile that is only its input."""
    _built: ExitStack = field(default_factory=ExitStack)

    @staticmethod
    def of(*programs: nki.KernelOp, file: KernelFile | None = None) -> Original:
        ops = (op for program in programs for op in program.walk())
        rules = Counter(rule for op in ops for rule in violations(op))
        with step("look for hazards"):
            warnings = device_warnings(programs)
        return Original(Interpreter(*programs), rules, Numbering(programs), warnings, file)

    @cached_property
    def _calls(self) -> CompiledCalls:
        assert self.file is not None
        with step("build the hand-written C++"):
            library = OperatorLibrary.build(self.file.sources, "host", cflags=self.file.cflags)
        return CompiledCalls(self._built.enter_context(library))

    def _call(self, op: gpsimd.CallOp, memory: Mapping[SSAValue, NDArray[np.uint8]]) -> None:
        written = {tile.tensor for tile in op.outs}
        kept = {n: memory[t.tensor].copy() for n, t in enumerate(op.ins) if t.tensor not in written}
        self._calls(op, memory)
        for number, before in kept.items():
            if not np.array_equal(before, memory[op.ins[number].tensor]):
                self.overwriting = InputError(
                    f"expected '{op.callee}' only to read its input {number}, but it writes there, "
                    "so the instructions around it cannot be moved safely",
                    where=source_line(op),
                    fix="list that tile in outs as well, or pass --offload never",
                )

    def run(self, inputs: Inputs, seed: int | None = None) -> Execution:
        """`seed` is for the results of the instructions that are not evaluated."""

        def run(call: CallHandler | None = None, strict: bool = False) -> Execution:
            arbitrary = _arbitrary(seed, self.numbering.numbers)
            return self.interpreter.run(inputs, call, strict_calls=strict, arbitrary=arbitrary)

        if self.file is None:
            return run()
        inputs = with_hbm_table(inputs, self.file.hbm)
        try:
            return run(self._call, self.fills_inputs)
        except CheckError as error:
            if _UNWRITTEN_INPUT not in error.message:
                raise
            # The operator may never read those bytes, which only its author knows.
            self.fills_inputs = False
            self.warnings.append(f"{error.where or 'kernel'}: {error.message}")
        return run(self._call)

    def close(self) -> None:
        self._built.close()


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
    run: Callable[[Sample], Execution],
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


def verify(
    job: Job, original: Original, program: ModuleOp, emitted: KernelFile | None
) -> list[str]:
    """Returns the evidence levels that were reached. `emitted` is None if nothing was offloaded."""
    levels: dict[str, Callable[[Sample], Execution]] = {}
    assumed = [name for kernel in nki.kernels(program) for name in relied_on(kernel)]
    with ExitStack() as stack:
        if emitted is not None:
            with step("build the C++"):
                library = OperatorLibrary.build(emitted.sources, "host", cflags=emitted.cflags)
                compiled = CompiledCalls(stack.enter_context(library))
            with step("trace the rewritten kernel"):
                arguments = with_hbm_table(job.inputs, emitted.hbm)
                _check_rules(emitted, arguments, original)
                retraced = nki.only_kernel(trace(emitted.kernel, arguments))
            map_tensors(retraced, emitted.hbm)
            added = {
                name: value
                for name, value in arguments.items()
                if name == HBM_TABLE and emitted.hbm
            }
            job.add_promises(retraced)
            rewritten, sites = Interpreter(retraced), calls(nki.only_kernel(program))
            numbers = original.numbering.of_retraced(retraced, nki.only_kernel(program))

            def running(handler: CallHandler) -> Callable[[Sample], Execution]:
                return lambda sample: rewritten.run(
                    sample.inputs | added,
                    handler,
                    strict_calls=original.fills_inputs,
                    arbitrary=_arbitrary(sample.arbitrary, numbers),
                )

            if not all(map(is_hand_written, sites)):
                own = {call.callee for call in sites if is_hand_written(call)}
                as_ir = either_kind(own, compiled, ir.call_handler(program))
                levels["interpreter"] = running(as_ir)
            levels["host"] = running(compiled)

        failures: list[CheckError | None] = []
        has_reference = job.file is not None and job.file.reference is not None
        is_one_run_enough = not (levels or has_reference or _depends_on_values(program))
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
