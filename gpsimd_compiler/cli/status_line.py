"""One line at the foot of a terminal that says what is running, and is gone afterwards."""

from __future__ import annotations

import os
import select
import sys
import threading
import time
from collections.abc import Generator
from contextlib import contextmanager
from itertools import cycle

_QUIET_SECONDS = 0.4
_TICK_SECONDS = 0.1
_ERASE = b"\r\x1b[K"


class StatusLine:
    """All else that is written to the terminal passes through it, so that the two never mix.

    It works on file descriptors, as the user's file may print from a subprocess or from C.
    """

    def __init__(self) -> None:
        self._steps: tuple[str, ...] = ()
        self._is_done = False

    @contextmanager
    def step(self, name: str) -> Generator[None]:
        outer, self._steps = self._steps, (*self._steps, name)
        try:
            yield
        finally:
            self._steps = outer

    @contextmanager
    def showing(self) -> Generator[None]:
        _flush()
        saved = {fd: os.dup(fd) for fd in (1, 2) if os.path.sameopenfile(fd, 2)}
        reading, writing = os.pipe()
        relay = threading.Thread(target=self._relay, args=(reading, saved[2]), daemon=True)
        relay.start()
        try:
            for fd in saved:
                os.dup2(writing, fd)
            yield
        finally:
            _flush()
            for fd, original in saved.items():
                os.dup2(original, fd)
            os.close(writing)
            self._is_done = True
            relay.join()
            for fd in (reading, *saved.values()):
                os.close(fd)

    def _relay(self, pipe: int, terminal: int) -> None:
        started, spinner = time.monotonic(), cycle("|/-\\")
        erase, is_line_free = b"", True
        with open(terminal, "wb", closefd=False) as screen:
            while True:
                # A process that the user left running may hold the pipe open for ever.
                is_last = self._is_done
                if select.select([pipe], [], [], 0 if is_last else _TICK_SECONDS)[0]:
                    text = os.read(pipe, 1 << 20)
                    screen.write(erase + text)
                    erase, is_line_free = b"", text.endswith(b"\n")
                    is_last = is_last or not text
                elif is_line_free and (seconds := time.monotonic() - started) > _QUIET_SECONDS:
                    line = f"{next(spinner)} {seconds:.0f}s {': '.join(self._steps)}"
                    width = (os.get_terminal_size(terminal).columns or 80) - 1
                    screen.write(_ERASE + line.encode("ascii", "replace")[:width])
                    erase = _ERASE
                if is_last:
                    screen.write(erase)
                    return
                screen.flush()


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
