"""A small stand-in for AWS's `nki` that shares no code with ours. It logs the calls it gets."""

from collections.abc import Callable
from dataclasses import dataclass, replace

traces = []
"""One list of (instruction, arguments) for each trace."""


@dataclass(frozen=True)
class Kernel:
    func: Callable
    lnc: int = 1

    def __getitem__(self, lnc):
        return replace(self, lnc=lnc)

    def __call__(self, *arguments, **keywords):
        if any(hasattr(each, "__array_interface__") for each in (*arguments, *keywords.values())):
            from nki.standalone import compile_and_run

            return compile_and_run(self.func, arguments, keywords)
        return self.func(*arguments, **keywords)

    def compile(self, *arguments):
        """Traces twice, as AWS's package may."""
        for _ in range(2):
            traces.append([])
            self.func(*arguments)


def simulate(kernel):
    from nki.standalone import simulated

    return lambda **inputs: simulated(kernel.func, inputs)


def jit(func):
    return Kernel(func)
