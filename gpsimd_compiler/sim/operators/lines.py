"""Turns the code addresses in a simulator's report into lines of the operator's sources."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpsimd_compiler.diagnostics import SourceLine

_PLACE = re.compile(r"\{at ([0-9a-fx ]+)\}")
"""As `Trace` in runtime/sim/stop.hpp prints it."""


@dataclass(frozen=True)
class SourceLines:
    addr2line: str | None
    """None if it is not installed, and then no line is known."""
    program: Path
    sources: Sequence[Path]

    def resolve(self, report: str) -> tuple[SourceLine | None, str]:
        """The line that a report blames, and its text with the other places spelled out."""
        where = None
        if blamed := _PLACE.match(report):
            where, report = self._line_of(blamed), report[blamed.end() :]
        return where, _PLACE.sub(self._mention, report)

    def _mention(self, place: re.Match[str]) -> str:
        line = self._line_of(place)
        return f" ({Path(line.file).name}:{line.line})" if line else ""

    def _line_of(self, place: re.Match[str]) -> SourceLine | None:
        """The innermost line of the user's sources, looking through inlined functions."""
        if self.addr2line is None:
            return None
        command = [self.addr2line, "--inlines", "-e", self.program, *place[1].split()]
        lines = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
        sources = {source.resolve(): source for source in self.sources}
        for file, line in re.findall(r"^(.+):([1-9]\d*)", lines, re.MULTILINE):
            if source := sources.get(Path(file).resolve()):
                return SourceLine(str(source), int(line))
        return None
