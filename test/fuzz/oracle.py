"""What the original kernel gives on the interpreter, and whether another form of it agrees."""

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.gpsimd.call import mapped_tensors
from gpsimd_compiler.driver.comparison import rewrite_difference
from gpsimd_compiler.driver.operator_calls import with_hbm_table
from gpsimd_compiler.sim.interpreter import BoundsError, Interpreter


class Mismatch(Exception):
    pass


def expect(holds, problem):
    if not holds:
        raise Mismatch(problem)


class Runnable:
    """A decoded kernel, which can run with any operators."""

    def __init__(self, kernel, inputs):
        self._interpreter = Interpreter(kernel)
        self._inputs = with_hbm_table(inputs, list(mapped_tensors(kernel)))

    def run(self, handler=None):
        """The execution, or the bounds error that stops it."""
        try:
            return self._interpreter.run(self._inputs, handler, strict_calls=True)
        except BoundsError as error:
            return error


class Oracle:
    def __init__(self, module, inputs):
        self.inputs = inputs
        self._expected = Runnable(nki.only_kernel(module), inputs).run()
        self.fails = isinstance(self._expected, BoundsError)
        results = [] if self.fails else [*self._expected.outputs, *self._expected.written.values()]
        self.notes = results[0].why if results else ()
        self.elements = sum(result.defined.size for result in results)
        self.defined = sum(int(result.defined.sum()) for result in results)

    def check(self, runnable, handler, assumed):
        """Every element that the original defines is the same, and so is a bounds error."""
        found = runnable.run(handler)
        if self.fails:
            expect(isinstance(found, BoundsError), f"lost the error: {self._expected}")
        elif isinstance(found, BoundsError):
            is_allowed = any("an index is undefined" in note for note in self.notes)
            expect(is_allowed, f"a new error: {found}")
        else:
            difference = rewrite_difference(found, self._expected, assumed)
            expect(difference is None, difference)
