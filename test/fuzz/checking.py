"""Holds programs against their originals at every level."""

import signal
import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from support.frontend import printed_function
from support.regions import Case, broken_rules, reparsed

from fuzz import native
from fuzz.oracle import Mismatch, Oracle, Runnable, expect
from fuzz.stages import Stages
from gpsimd_compiler.diagnostics import GpsimdError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import mapped_tensors
from gpsimd_compiler.driver.collector import rarely_collecting
from gpsimd_compiler.driver.operator_calls import CompiledCalls, map_tensors, with_hbm_table
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.lowering.cpp import print_operators
from gpsimd_compiler.lowering.plan import calls, relied_on
from gpsimd_compiler.sim.ir import call_handler
from gpsimd_compiler.sim.operators.tools import XTENSA_COMPILER, XTENSA_LINKER

SANITIZED, RACES, XTENSA = native.BUILDS
REPARSED, MARKERS = "program.mlir read again", "kernel.py with its markers"
STANDARD = (SANITIZED, XTENSA)
"""With the passes, which are always checked, these make a program count as checked throughout."""
EVERY_LEVEL = (REPARSED, MARKERS, SANITIZED, RACES, XTENSA)

_ORIGINAL = "the original"
_MOST_SECONDS = 60
"""Of processor time for one program, so that an endless loop in a pass is a finding."""


class Failure(NamedTuple):
    level: str
    kind: str
    """The same for failures that probably have one cause."""
    message: str


class Outcome:
    def __init__(self, program):
        self.program, self.failure, self.refusal = program, None, None
        self.counts = Counter(programs=1)
        self.cpp = self.uncleared = self._level = None

    def _reach(self, level):
        self._level = level

    @contextmanager
    def blaming(self, level):
        self._reach(level)
        try:
            with _limited():
                yield
        except Exception as error:
            if self._level == _ORIGINAL and isinstance(error, GpsimdError):
                self.refusal = str(error)
                self.counts["refused as illegal"] += 1
                return
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__} in {Path(frame.filename).name}:{frame.name}"
            is_worded = isinstance(error, Mismatch | GpsimdError)
            message = str(error) if is_worded else traceback.format_exc(-4)
            if isinstance(error, Mismatch):
                kind = message.partition(":")[0] if " differ; " not in message else "differs"
            self.failure = Failure(self._level, kind, message)
            self.counts["failed"] += 1

    def compile(self, levels):
        with self.blaming(_ORIGINAL):
            case = self.program.case()
            module = self.program.module(case)
            self._oracle = oracle = Oracle(module, self.program.every_sample())
            self.counts += oracle.counts()
            stages = Stages(self.program, case, oracle, self._reach)
            module = stages.compile(module)
            self.counts.update(f"pass: {name}" for name in stages.changing)
            self.counts.update(f"offloaded: {name}" for name in stages.idioms)
            if sites := calls(nki.only_kernel(module)):
                self._count(sites)
                self._emit(module, case, stages.broken_rules, levels)

    def _count(self, sites):
        self.counts.update(["offloaded", f"offloaded: under {self.program.offload}"])
        self.counts["offloaded: reads HBM"] += any(call.hbm for call in sites)
        self.counts["calls"] += len(sites)

    def _emit(self, module, case, broken_before, levels):
        self._reach("kernel.py")
        kernel, function = nki.only_kernel(module), printed_function(module)
        hbm, self._assumed = list(mapped_tensors(kernel)), relied_on(kernel)
        arguments = with_hbm_table(case.inputs, hbm)
        retraced = nki.only_kernel(Case(function, arguments, assume=case.assume).module())
        map_tensors(retraced, hbm)
        self._retraced = Runnable(retraced)
        if MARKERS in levels:
            self._reach(MARKERS)
            new = broken_rules(trace(function, arguments, expand_markers=True)) - broken_before
            expect(not new, f"not legal NKI: {new}")
            self.counts[f"level: {MARKERS}"] += 1
        if REPARSED in levels:
            self._reach(REPARSED)
            (parsed := reparsed(module)).verify()
            runnable = Runnable(nki.only_kernel(parsed))
            self._oracle.check(runnable, call_handler(parsed), self._assumed)
            self.counts[f"level: {REPARSED}"] += 1
        self._reach("op.cpp")
        self.cpp = print_operators(module)
        self.uncleared = {call.callee for call in calls(kernel) if not call.needs_scratch}

    def run(self, level, library):
        with self.blaming(level):
            self._oracle.check(self._retraced, CompiledCalls(library), self._assumed)
            self.counts[f"level: {level}"] += 1


@contextmanager
def _limited():
    def stop(*_):
        raise Mismatch(f"does not end: still running after {_MOST_SECONDS} s")

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, _MOST_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def _run_compiled(outcomes, level):
    """Operators that do not build together, or do not fit a core together, are split in two."""
    try:
        library = native.build([outcome.cpp for outcome in outcomes], level)
    except GpsimdError as error:
        if len(outcomes) == 1:
            with outcomes[0].blaming(level):
                raise error
        else:
            _run_compiled(outcomes[: len(outcomes) // 2], level)
            _run_compiled(outcomes[len(outcomes) // 2 :], level)
        return
    with library:
        for number, outcome in enumerate(outcomes):
            outcome.run(level, native.Share(library, number, outcome.uncleared))


def _groups(outcomes, most_characters):
    groups, size = [], most_characters
    for outcome in outcomes:
        if (size := size + len(outcome.cpp)) > most_characters:
            groups.append([])
            size = len(outcome.cpp)
        groups[-1].append(outcome)
    return groups


def available(levels):
    has_xtensa = XTENSA_COMPILER.find() and XTENSA_LINKER.find()
    return tuple(level for level in levels if level != XTENSA or has_xtensa)


@rarely_collecting()
def check(programs, levels=STANDARD):
    """An outcome for each program. With no `levels`, only the passes are checked."""
    outcomes = [Outcome(program) for program in programs]
    for outcome in outcomes:
        outcome.compile(levels)
    for level in (level for level in levels if level in native.BUILDS):
        pending = [each for each in outcomes if each.cpp is not None and each.failure is None]
        for group in _groups(pending, 120_000 if level == XTENSA else 1_000_000):
            _run_compiled(group, level)
    for outcome in outcomes:
        outcome.counts["passed every level"] += all(outcome.counts[f"level: {n}"] for n in STANDARD)
    return outcomes
