"""Where in the user's source an op comes from, leaving out frames that tell nothing."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

from xdsl.ir import Attribute, Operation

from gpsimd_compiler.diagnostics import SourceLine
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.locations import call_stacks, describe, kernel_lines

Stack = tuple[SourceLine, ...]
"""Python frames, innermost first."""

_FEWEST_CALLERS = 3


class Place(NamedTuple):
    text: str
    """All frames, from the kernel's body inwards."""
    stack: Stack
    """Without a wrapper."""


def _wrappers(kernel: nki.KernelOp) -> set[SourceLine]:
    """Lines of helpers that only wrap one instruction, and are called from all over the kernel.

    The lines of a longer helper are told apart by having the same callers as each other.
    """
    ops = (op for op in kernel.walk() if isinstance(op, nki.InstructionOp))
    callers: dict[SourceLine, set[SourceLine]] = defaultdict(set)
    for location in {id(op.location): op.location for op in ops}.values():
        for stack in call_stacks(location):
            callers[stack[0]].update(stack[1:2])
    alike = Counter(frozenset(lines) for lines in callers.values())
    return {
        line
        for line, lines in callers.items()
        if len(lines) >= _FEWEST_CALLERS and alike[frozenset(lines)] == 1
    }


class Places:
    """For the ops of a traced kernel, and of whatever it is rewritten to."""

    def __init__(self, kernel: nki.KernelOp) -> None:
        self._wrappers = _wrappers(kernel)
        # Hashing a location reads all of it. Holding on to it keeps its id from being reused.
        self._known: dict[int, tuple[Attribute, Place]] = {}

    def stacks(self, op: Operation) -> list[Stack]:
        return [self._unwrapped(stack) for stack in call_stacks(op.location)]

    def of(self, op: Operation) -> Place:
        if (known := self._known.get(id(op.location))) is None:
            stacks = call_stacks(op.location) or [()]
            text = _text(stacks[0]) if len(stacks) == 1 else describe(kernel_lines([op.location]))
            known = (op.location, Place(text, self._unwrapped(stacks[0])))
            self._known[id(op.location)] = known
        return known[1]

    def _unwrapped(self, stack: Stack) -> Stack:
        return stack[1:] if len(stack) > 1 and stack[0] in self._wrappers else stack


def _text(stack: Stack) -> str:
    """As the comments of `op.cpp` have it: `kernel.py:40 > 12`."""
    frames = stack[::-1]
    parts = (
        str(frame.line) if depth and frame.file == frames[depth - 1].file else str(frame)
        for depth, frame in enumerate(frames)
    )
    return " > ".join(parts) or "unknown"
