"""Bugs that are planted in the compiler for a while, to show that the fuzzer finds such bugs."""

import __future__

import inspect
import textwrap
from collections.abc import Callable
from contextlib import contextmanager
from typing import NamedTuple


class Bug(NamedTuple):
    function: Callable
    right: str
    """A piece of the function's source."""
    wrong: str

    @contextmanager
    def planted(self):
        source, sound = textwrap.dedent(inspect.getsource(self.function)), self.function.__code__
        assert source.count(self.right) == 1, f"expected `{self.right}` once in:\n{source}"
        edited, defined = source.replace(self.right, self.wrong), {}
        code = compile(edited, "planted", "exec", __future__.annotations.compiler_flag)
        exec(code, self.function.__globals__, defined)
        self.function.__code__ = defined[self.function.__name__].__code__
        try:
            yield
        finally:
            self.function.__code__ = sound
