"""Named steps of long work, which progress displays and timers can listen to."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar

Listener = Callable[[str], AbstractContextManager[object]]
"""Given the name of a step, returns a context in which that step runs. Steps nest."""

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


@contextmanager
def listening(listener: Listener) -> Generator[None]:
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


@contextmanager
def step(name: str) -> Generator[None]:
    with ExitStack() as stack:
        for listener in _listeners.get():
            stack.enter_context(listener(name))
        yield
