"""Starting other people's tools, and reporting what is missing or what they said."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpsimd_compiler.diagnostics import InputError

_MOST_LINES_SHOWN = 30


class Finished(NamedTuple):
    status: int
    output: str
    """Both streams."""

    @property
    def tail(self) -> str:
        lines = self.output.strip().splitlines()[-_MOST_LINES_SHOWN:]
        return "".join(f"\n  | {line}" for line in lines)


def run_tool(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> Finished:
    """A tool is never killed, nor left with a broken pipe: a runner must undo its mappings."""
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                [*map(str, command)],
                cwd=cwd,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        except OSError as error:
            message = f"cannot start {command[0]}: {error.strerror}"
            raise InputError(message, fix="check that it is installed for this machine") from error
        try:
            status = process.wait()
        except KeyboardInterrupt:
            process.wait()
            raise
        output.seek(0)
        return Finished(status, output.read().decode(errors="replace"))


def require_all(doing: str, checks: Iterable[Callable[[], object]]) -> None:
    """Each check raises InputError for a missing tool. All of them are reported at once."""
    missing: list[str] = []
    for check in checks:
        try:
            check()
        except InputError as error:
            missing.append("\n- " + str(error).replace("\n", "\n  "))
    if missing:
        raise InputError(f"{doing} needs tools that are missing:{''.join(missing)}")
