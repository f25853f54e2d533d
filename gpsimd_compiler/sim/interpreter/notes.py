"""The record of the unspecified behaviours that a run meets."""

from __future__ import annotations

import numpy as np
from xdsl.ir import Operation

from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.sim.interpreter.tiles import Array, Mask


class Unspecified(Exception):
    """Raised by an instruction that has no likely reading, to leave all its outputs undefined."""


class Notes:
    """A doubt becomes a note only if its instruction goes on to write something undefined."""

    def __init__(self) -> None:
        self.doubts: list[str] = []
        self._notes: dict[str, None] = {}

    def doubt(self, where: Array | np.bool_ | bool, reason: str) -> Mask:
        """`where` as a mask of undefined elements, remembering the reason if there are any."""
        mask = np.asarray(where)
        if not mask.any():
            return None
        self.doubts.append(reason)
        return mask

    def confirm(self, op: Operation) -> None:
        if not self.doubts:
            return
        line = source_line(op)
        place = "" if line is None else f"{line}: "
        for reason in self.doubts:
            self._notes[f"{place}{op.name.removeprefix('nki.')}: {reason}"] = None
        self.doubts.clear()

    def confirmed(self) -> tuple[str, ...]:
        return tuple(self._notes)
