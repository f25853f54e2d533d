"""Errors that are meant for the user, and the source lines they point to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True, order=True)
class SourceLine:
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class GpsimdError(Exception):
    """A failure that the command line reports as one message, without a traceback."""

    exit_status: ClassVar[int]

    def __init__(
        self, message: str, *, where: SourceLine | None = None, fix: str | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.where = where
        self.fix = fix

    def __str__(self) -> str:
        place = f"{self.where}: " if self.where is not None else ""
        advice = f"\n  fix: {self.fix}" if self.fix is not None else ""
        return f"{place}{self.message}{advice}"


class InputError(GpsimdError):
    """The kernel, its arguments or a flag is wrong, or a tool is missing."""

    exit_status = 2


class CheckError(GpsimdError):
    """Everything needed was there, but a result differs or the kernel failed as it ran."""

    exit_status = 1
