"""Stops a runaway trace before it fills the memory."""

from __future__ import annotations

import sys
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import NoReturn

from xdsl.ir import Operation

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.frontend.call_stack import CallStack
from gpsimd_compiler.frontend.errors import OWN_PACKAGES, describe, package_of

MAX_INSTRUCTIONS = 250_000
_TENSORS_PER_INSTRUCTION = 2

_LIMIT = ContextVar("max_instructions", default=MAX_INSTRUCTIONS)


@contextmanager
def instruction_limit(most: object) -> Generator[None]:
    """Sets the limit of every trace that starts inside."""
    if not isinstance(most, int) or isinstance(most, bool) or most < 1:
        raise InputError(
            f"expected a positive integer as the limit on instructions, found {describe(most)}",
            fix=f"give one, or leave it at {MAX_INSTRUCTIONS}",
        )
    token = _LIMIT.set(most)
    try:
        yield
    finally:
        _LIMIT.reset(token)


class _Runaway(BaseException):
    """Passes the kernel's `except Exception`, as an interrupt would."""


class Budget:
    """What one trace may still record."""

    def __init__(self, call_stack: CallStack) -> None:
        self._call_stack = call_stack
        self._limit = _LIMIT.get()
        self._instructions = self._tensors = 0
        self._error: InputError | None = None
        self._is_forcing = False

    @contextmanager
    def enforced(self) -> Generator[None]:
        """Fails if the limit was passed inside, whatever the kernel did about that."""
        debugger = sys.gettrace()
        try:
            yield
        except (_Runaway, Exception):
            if self._error is None:
                raise
        finally:
            if self._is_forcing:
                sys.settrace(debugger)
        if self._error is not None:
            raise self._error

    def spend(self, op: Operation | None) -> None:
        """None stands for an instruction."""
        if self._error is not None:
            self._force_out()
        if isinstance(op, nki.AllocOp | nki.ConstantOp):
            self._tensors += 1
            if self._tensors > (most := _TENSORS_PER_INSTRUCTION * self._limit):
                self._stop(f"{most:,} tensors, for a limit of {self._limit:,} instructions")
        elif not isinstance(op, nki.ReturnOp):
            self._instructions += 1
            if self._instructions > self._limit:
                self._stop(f"{self._limit:,} instructions")

    def _stop(self, most: str) -> NoReturn:
        self._error = InputError(
            f"expected the kernel to trace to at most {most}, found more",
            where=self._call_stack.innermost(),
            fix="Python loops are unrolled, so check that those around this line end; if the "
            "kernel is this long, raise --max-instructions (max_instructions= in Python)",
        )
        raise _Runaway

    def _force_out(self) -> NoReturn:
        """A bare `except:` swallowed the first stop, so the next is raised in that handler."""

        def stop(_frame: FrameType, event: str, _argument: object) -> object:
            if event == "line":
                raise _Runaway
            return stop

        def ignore(*_: object) -> None:
            """A frame's own trace function is only called while there is a global one."""

        self._is_forcing = True
        sys.settrace(ignore)
        for frame in self._call_stack.frames():
            if package_of(frame) not in OWN_PACKAGES:
                frame.f_trace = stop
        raise _Runaway
