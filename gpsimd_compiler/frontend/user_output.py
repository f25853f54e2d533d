"""What the user's code prints is shown once, however often the compiler runs that code."""

from __future__ import annotations

import os
from collections.abc import Generator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from contextvars import ContextVar
from functools import cache
from typing import TextIO

_done: ContextVar[set[str] | None] = ContextVar("done", default=None)


@contextmanager
def printing_once() -> Generator[None]:
    """Surrounds one command. A command that the user's code starts is a part of it."""
    done = _done.get()
    token = _done.set(set() if done is None else done)
    try:
        yield
    finally:
        _done.reset(token)


@cache
def _nowhere() -> TextIO:
    """Never closed, as a log handler that the user's file makes holds on to it."""
    return open(os.open(os.devnull, os.O_WRONLY), "w", errors="replace", closefd=False)


@contextmanager
def quiet_if_repeated(activity: str) -> Generator[None]:
    if (done := _done.get()) is not None and activity in done:
        with redirect_stdout(_nowhere()), redirect_stderr(_nowhere()):
            yield
        return
    if done is not None:
        done.add(activity)
    yield
