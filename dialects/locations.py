"""Reading and building the source locations that ops carry."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TypeVar, cast

from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    ArrayAttr,
    CallSiteLoc,
    FileLineColLoc,
    FusedLoc,
    IntAttr,
    LocationAttr,
    NoneAttr,
    StringAttr,
)
from xdsl.ir import Attribute, Operation

from gpsimd_compiler.diagnostics import SourceLine

_Op = TypeVar("_Op", bound=Operation)


def located(op: _Op, location: LocationAttr) -> _Op:
    op.location = location
    return op


@lru_cache(maxsize=4096)
def from_call_stack(stack: tuple[SourceLine, ...]) -> LocationAttr:
    """The location for a stack of Python frames, innermost first."""
    if not stack:
        return UNKNOWN_LOC
    here = FileLineColLoc(StringAttr(stack[0].file), IntAttr(stack[0].line or 0), IntAttr(0))
    return here if len(stack) == 1 else CallSiteLoc(here, from_call_stack(stack[1:]))


def call_stacks(location: Attribute) -> list[tuple[SourceLine, ...]]:
    """Every stack of frames, innermost first, that a location stands for."""
    match location:
        case FileLineColLoc():
            return [(SourceLine(location.filename.data, location.line.data),)]
        case CallSiteLoc():
            callers = call_stacks(location.caller) or [()]
            return [inner + outer for inner in call_stacks(location.callee) for outer in callers]
        case FusedLoc():
            parts = cast(ArrayAttr[Attribute], location.locations)
            return [stack for part in parts for stack in call_stacks(part)]
        case _:
            return []


def source_line(op: Operation) -> SourceLine | None:
    """The line on which the user wrote the instruction."""
    stacks = call_stacks(op.location)
    return stacks[0][0] if stacks else None


def kernel_lines(locations: Iterable[Attribute]) -> list[SourceLine]:
    """The lines of the kernel's own body behind these locations, through any helper calls."""
    return sorted({stack[-1] for stack in _distinct_stacks(locations)})


def fused(locations: Iterable[Attribute]) -> LocationAttr:
    """One location for the lines of the kernel's body behind all of these."""
    return _fuse([from_call_stack((line,)) for line in kernel_lines(locations)])


def fused_stacks(locations: Iterable[Attribute]) -> LocationAttr:
    """Likewise, but keeping the lines in helpers."""
    return _fuse([from_call_stack(stack) for stack in sorted(_distinct_stacks(locations))])


def _distinct_stacks(locations: Iterable[Attribute]) -> set[tuple[SourceLine, ...]]:
    # The ops of an unrolled loop share their locations, and hashing one reads all of it.
    distinct = {id(location): location for location in locations}.values()
    return {stack for location in distinct for stack in call_stacks(location)}


def _fuse(parts: Sequence[LocationAttr]) -> LocationAttr:
    if len(parts) < 2:
        return parts[0] if parts else UNKNOWN_LOC
    return FusedLoc(ArrayAttr[Attribute](parts), NoneAttr())


def describe(lines: Sequence[SourceLine]) -> str:
    """Lines as people write them: `kernel.py:7-9,12`."""
    runs: dict[str, list[list[int]]] = {}
    for source in sorted(set(lines)):
        in_file, line = runs.setdefault(source.file, []), source.line or 0
        if in_file and in_file[-1][1] + 1 == line:
            in_file[-1][1] = line
        else:
            in_file.append([line, line])
    files = [
        f"{file}:" + ",".join(str(a) if a == b else f"{a}-{b}" for a, b in spans)
        for file, spans in runs.items()
    ]
    return " ".join(files) or "unknown"
