"""What the original kernel gives on the interpreter, and whether another form of it agrees."""

from collections import Counter
from typing import NamedTuple
from unittest import mock

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import mapped_tensors
from gpsimd_compiler.driver.comparison import rewrite_difference
from gpsimd_compiler.driver.operator_calls import with_hbm_table
from gpsimd_compiler.sim.interpreter import BoundsError, Execution, Interpreter
from gpsimd_compiler.sim.interpreter.machine import Machine


class Mismatch(Exception):
    pass


def expect(holds, problem):
    if not holds:
        raise Mismatch(problem)


class _Run(NamedTuple):
    """The interpreter lets an undefined index pass, though a device might stop at it."""

    result: Execution | BoundsError
    has_undefined_index: bool
    """In an instruction that does not skip."""
    may_fail: bool
    """The value that stands in for such an index, which an operator sees, is out of bounds."""

    @property
    def fails(self):
        return isinstance(self.result, BoundsError)


class Runnable:
    """A decoded kernel, which can run with any operators."""

    def __init__(self, kernel):
        self._interpreter, self._mapped = Interpreter(kernel), list(mapped_tensors(kernel))

    def run(self, inputs, handler=None):
        inputs, checked, undefined = with_hbm_table(inputs, self._mapped), Machine.indices, []

        def indices(machine, indexing, skip):
            found = checked(machine, indexing, skip)
            undefined.extend([found] * (not skip and found.undefined is not None))
            return found

        with mock.patch.object(Machine, "indices", indices):
            try:
                result = self._interpreter.run(inputs, handler, strict_calls=True)
            except BoundsError as error:
                result = error
        return _Run(result, bool(undefined), not all(each.inside.all() for each in undefined))


def _problem(found, expected, assumed):
    if expected.fails:
        return None if found.fails else f"lost the error: {expected.result}"
    if found.fails:
        return None if expected.may_fail else f"a new error: {found.result}"
    if found.has_undefined_index and not expected.has_undefined_index:
        return "a new undefined index: a device may stop at it"
    return rewrite_difference(found.result, expected.result, assumed)


class Oracle:
    def __init__(self, module, samples):
        original = Runnable(nki.only_kernel(module))
        self._samples, self._runs = samples, [original.run(inputs) for inputs in samples]
        ended = [run.result for run in self._runs if not run.fails]
        self._results = [one for each in ended for one in (*each.outputs, *each.written.values())]
        self.notes = {note for result in self._results for note in result.why}

    def counts(self):
        runs, results = self._runs, self._results
        counts = {
            "samples": len(runs),
            "samples: stop with a bounds error": sum(run.fails for run in runs),
            "samples: may stop at an undefined index": sum(run.may_fail for run in runs),
            "elements": sum(result.defined.size for result in results),
            "elements: defined": sum(int(result.defined.sum()) for result in results),
        }
        return Counter(counts)

    def check(self, runnable, handler, assumed):
        """Every element that the original defines is the same, and so is a bounds error."""
        for number, (inputs, expected) in enumerate(zip(self._samples, self._runs, strict=True)):
            problem = _problem(runnable.run(inputs, handler), expected, assumed)
            expect(problem is None, f"{problem} (sample {number})")
