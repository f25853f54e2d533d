"""Where in the user's code the tracer is, and what the user calls the value being made."""

from __future__ import annotations

import inspect
import linecache
import os
import re
import sys
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import CodeType, FrameType
from typing import NamedTuple

from xdsl.dialects.builtin import LocationAttr

from gpsimd_compiler.diagnostics import SourceLine
from gpsimd_compiler.dialects.locations import from_call_stack
from gpsimd_compiler.frontend.errors import OWN_PACKAGES, is_installed, package_of

_ASSIGNMENT = re.compile(r"\s*([A-Za-z_]\w*) *= *[\[\w.]+\(", re.ASCII)
_RETURN = re.compile(r"\s*return +(\w+)\s*(#.*)?$")
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>")


class Origin(NamedTuple):
    location: LocationAttr
    variable: str | None


class _Function:
    """What is looked up once for each function on the stack."""

    def __init__(self, frame: FrameType, folder: Path) -> None:
        self.code = frame.f_code
        self.is_ours = package_of(frame) in OWN_PACKAGES
        self.file = _portable_name(frame, folder)
        # `f_lineno` scans the function each time, which is quadratic in a long generated kernel.
        spans = [(start, line) for start, _, line in self.code.co_lines() if line is not None]
        self._starts = [start for start, _ in spans]
        self._lines = [line for _, line in spans]

    def line_at(self, instruction: int) -> int:
        return self._lines[bisect_right(self._starts, instruction) - 1]

    def text(self, line: int) -> str:
        return linecache.getline(self.code.co_filename, line)

    @cached_property
    def returned_variables(self) -> set[str]:
        return {found[1] for line in set(self._lines) if (found := _RETURN.match(self.text(line)))}


def _portable_name(frame: FrameType, folder: Path) -> str:
    """A file's name as it would be on any machine: from the kernel's folder, or its package's."""
    file = frame.f_code.co_filename
    path = Path(os.path.abspath(file))
    if path.is_relative_to(folder) and (not is_installed(file) or is_installed(str(folder))):
        return path.relative_to(folder).as_posix()
    package = str(frame.f_globals.get("__package__") or "")
    return Path(*package.split("."), path.name).as_posix()


_Stack = tuple[tuple[_Function, int], ...]


class CallStack:
    """Reads the frames between the caller and the kernel's own body."""

    def __init__(self, kernel: CodeType, entry: FrameType | None) -> None:
        self._kernel = kernel
        self._entry = id(entry)  # The frame itself would keep the inputs alive in a cycle.
        self._folder = Path(os.path.abspath(kernel.co_filename)).parent
        # By identity: hashing a code object reads all of it.
        self._functions: dict[int, _Function] = {}
        self._origins: dict[_Stack, Origin] = {}
        linecache.checkcache(kernel.co_filename)

    def origin(self) -> Origin:
        stack = self._user_frames()
        if (origin := self._origins.get(stack)) is None:
            origin = self._origins[stack] = self._describe(stack)
        return origin

    def innermost(self) -> SourceLine:
        """The user's current line under its real path, for an error that is found later."""
        function, instruction = self._user_frames()[0]
        return SourceLine(function.code.co_filename, function.line_at(instruction))

    def frames(self) -> Iterator[FrameType]:
        frame = inspect.currentframe()
        while frame is not None and id(frame) != self._entry:
            yield frame
            frame = frame.f_back

    def _user_frames(self) -> _Stack:
        frames: list[tuple[_Function, int]] = []
        frame: FrameType | None = sys._getframe(1)  # pyright: ignore[reportPrivateUsage]
        while frame is not None and id(frame) != self._entry:
            if (function := self._functions.get(id(frame.f_code))) is None:
                function = self._functions[id(frame.f_code)] = _Function(frame, self._folder)
            if not function.is_ours:
                frames.append((function, frame.f_lasti))
            frame = frame.f_back
        return tuple(frames)

    def _describe(self, stack: _Stack) -> Origin:
        # Decorators around the kernel are not part of its body.
        depths = [depth for depth, (each, _) in enumerate(stack) if each.code is self._kernel]
        stack = stack[: depths[-1] + 1] if depths else stack
        # Before Python 3.12 a comprehension has its own frame. Locations must not depend on that.
        lines = [
            (function, function.line_at(instruction))
            for depth, (function, instruction) in enumerate(stack)
            if depth == 0 or stack[depth - 1][0].code.co_name not in _COMPREHENSIONS
        ]
        location = from_call_stack(tuple(SourceLine(each.file, line) for each, line in lines))
        return Origin(location, _variable(lines))


def _variable(lines: list[tuple[_Function, int]]) -> str | None:
    """The variable being assigned. A helper's result takes the name that its caller gives it."""
    name = None
    for function, line in lines:
        text = function.text(line)
        if assignment := _ASSIGNMENT.match(text):
            name = assignment[1]
            if name not in function.returned_variables:
                break
        elif not text.lstrip().startswith("return "):
            break
    return name
