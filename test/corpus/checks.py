"""Takes one case through the whole compiler."""

import contextlib
import io
import multiprocessing
import signal
import time
import traceback
from dataclasses import dataclass, field

import numpy as np
from support.frontend import nameless_text, printed_function

import gpsimd_compiler
from corpus.case import Draw, find
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.frontend.stand_in import jit, nki_modules
from gpsimd_compiler.frontend.tracer import python_function, trace

STEPS = ("trace", "print", "reference", "default", "always")
CPU_SECONDS = 120


@dataclass
class Outcome:
    passed: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """By step. A step that does not apply to the case is in neither."""
    instructions: int | None = None
    sites: dict[str, int] = field(default_factory=dict)
    """For the steps that compile."""
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0


class Failure(Exception):
    pass


class OutOfTime(BaseException):
    """Not an `Exception`, which the tracer would blame on the kernel."""


def difference(found, expected, rtol, atol):
    if len(found) != len(expected):
        return f"expected {len(expected)} results, found {len(found)}"
    for number, (array, wanted) in enumerate(zip(found, expected, strict=True)):
        if wanted is None:
            continue
        if array.size != wanted.size:
            return f"expected result {number} of shape {wanted.shape}, found {array.shape}"
        array, wanted = array.astype(np.float64).reshape(wanted.shape), wanted.astype(np.float64)
        allowed = atol + rtol * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        wrong = ~np.isclose(array, wanted, rtol=0, atol=allowed)
        if wrong.any():
            place = tuple(map(int, np.argwhere(wrong)[0]))
            return (
                f"{wrong.sum()} of {wrong.size} elements of result {number} are off by more than "
                f"{allowed:.3g}; at {place}, expected {wanted[place]:.6g}, found {array[place]:.6g}"
            )
    return None


class Checks:
    """Each step returns False if it does not apply, and raises if it fails."""

    def __init__(self, case, outcome):
        self.case, self.outcome = case, outcome

    def trace(self):
        with nki_modules():
            self.kernel = jit(python_function(find(self.case.kernel)))[self.case.cores]
            self.arguments = self.case.arguments(Draw(self.case.cores))
        self.module = trace(self.kernel, self.arguments)
        ops = self.module.walk()
        self.outcome.instructions = sum(isinstance(op, nki.InstructionOp) for op in ops)

    def print(self):
        printed = printed_function(self.module)
        before, after = nameless_text(self.module), nameless_text(trace(printed, self.arguments))
        if before != after:
            pairs = zip(before.splitlines(), after.splitlines(), strict=False)
            first = next((f"{a.strip()}\nbecame {b.strip()}" for a, b in pairs if a != b), "")
            raise Failure(f"the printed kernel traces to other IR: {first}")

    def reference(self):
        if self.case.reference is None:
            return False
        simulation = gpsimd_compiler.simulate(self.kernel, self.arguments)
        self._note(simulation.warnings)
        self._expect_reference(simulation)

    def default(self):
        sites = self._compile("default", "auto").sites
        if sites and self.case.dense:
            raise Failure(f"a dense kernel got calls, at {[site.source for site in sites]}")

    def always(self):
        if self.case.cores > 1:
            return False
        # Compiling verifies the result against the original kernel, bit for bit.
        compilation = self._compile("always", "always")
        if compilation.sites and self.case.reference is not None:
            self._expect_reference(compilation.simulate())

    def _compile(self, step, offload):
        compilation = gpsimd_compiler.compile(
            self.kernel, self.arguments, offload=offload, assume=self.case.assume
        )
        self.outcome.sites[step] = len(compilation.sites)
        self._note(compilation.warnings)
        return compilation

    def _note(self, warnings):
        self.outcome.warnings[:] = dict.fromkeys([*self.outcome.warnings, *warnings])

    def _expect_reference(self, simulation):
        case = self.case
        with nki_modules():
            expected = case.reference(self.arguments, case.cores)
        found = simulation.outputs if case.compared is None else case.compared(*simulation.outputs)
        if (message := difference(found, expected, case.rtol, case.atol)) is not None:
            raise Failure(message)


def _out_of_time(*_):
    raise OutOfTime(f"it took over {CPU_SECONDS} s of CPU")


def _check(case, steps, tracebacks):
    checks = Checks(case, outcome := Outcome())
    start = time.process_time()
    signal.signal(signal.SIGPROF, _out_of_time)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    for step in (each for each in STEPS if each == "trace" or each in steps):
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                if getattr(checks, step)() is not False:
                    outcome.passed.append(step)
        except (Exception, OutOfTime) as error:
            message = f"{type(error).__name__}: {error}"
            outcome.failures[step] = traceback.format_exc() if tracebacks else message
            if step == "trace" or isinstance(error, OutOfTime):
                break
    outcome.seconds = time.process_time() - start
    return outcome


def check(case, steps=STEPS, *, tracebacks=False):
    """Runs in a child process, since the libraries keep the `nki` that they were imported with."""
    if "reference" in steps and ".py:" not in case.kernel:
        import torch  # noqa: F401  # once for all children
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(_check(case, steps, tracebacks)))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    finally:
        child.join()
