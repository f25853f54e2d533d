"""`gp.call`, and finding out which trace a call belongs to."""

import inspect
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any

from gpsimd_nki.emitter import MarkerEmitter, Tile

Handler = Callable[[str, Sequence[Tile], Sequence[Tile]], None]

_HANDLER: ContextVar[Handler | None] = ContextVar("gpsimd_nki_handler", default=None)

_LAUNCHERS = sys.stdlib_module_names | {
    "nki", "neuronxcc", "nkipy", "torch", "torch_neuronx", "torch_xla", "jax", "jax_neuronx",
}  # fmt: skip
"""Packages whose frames may lie between the call of a `@nki.jit` function and its body."""


def call(name: str, ins: Sequence[Tile], outs: Sequence[Tile]) -> None:
    """Runs the operator `name` on the GPSIMD cores, from the SBUF tiles `ins` to those in `outs`.

    AWS's compiler sees only markers, which overwrite all of these tiles: the kernel computes
    nonsense until the operator is injected into its NEFF.
    """
    handler = _HANDLER.get() or _LATEST.emitter_for(_kernel_frame()).emit
    handler(name, ins, outs)


@contextmanager
def handled_by(handler: Handler) -> Generator[None]:
    """Sends every call to a tracer that knows where its own trace begins and ends."""
    token = _HANDLER.set(handler)
    try:
        yield
    finally:
        _HANDLER.reset(token)


class _LatestTrace(threading.local):
    """AWS's tracer does not announce a new trace, but each is a new run of the kernel's body.

    That run's frame therefore names the trace. It is kept until the next, so that no other frame
    can take its identity.
    """

    def __init__(self) -> None:
        self.frame: FrameType | None = None
        self.emitter = MarkerEmitter()

    def emitter_for(self, frame: FrameType) -> MarkerEmitter:
        if frame is not self.frame:
            self.frame, self.emitter = frame, MarkerEmitter()
        return self.emitter


_LATEST = _LatestTrace()


def forget_trace() -> None:
    _LATEST.frame, _LATEST.emitter = None, MarkerEmitter()


def traced_sites() -> list[dict[str, Any]]:
    """The calls of this thread's latest trace by AWS's package."""
    return _LATEST.emitter.sites


def _kernel_frame() -> FrameType:
    """The outermost frame of user code that `nki` called; helpers and loop bodies lie inside it."""
    kernel = candidate = None
    frame = inspect.currentframe()
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package == "nki":
            kernel = candidate
        elif package not in _LAUNCHERS:
            candidate = frame
        frame = frame.f_back
    if kernel is None:
        raise RuntimeError("gp.call: expected a call from a @nki.jit kernel, found one outside")
    return kernel
