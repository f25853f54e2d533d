"""One core's time and that of its copies, as the static estimate follows it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.gpsimd.transfers import memory_element_bytes
from gpsimd_compiler.passes.analysis.known_numbers import KnownNumbers
from gpsimd_compiler.passes.analysis.op_costs import hint
from gpsimd_compiler.target import Target

RING = 8
"""The runtime's copy descriptors. Reusing the first waits for all."""

_State = tuple[float, float, int]


class CoreClock:
    def __init__(self, number: int, target: Target) -> None:
        self._c = target.cycles
        self.known = KnownNumbers(number, target.cores)
        self.now, self.channel_free, self._copies = 0.0, 0.0, 0
        self._tickets: dict[SSAValue, float] = {}

    @property
    def state(self) -> _State:
        return self.now, self.channel_free, self._copies

    @state.setter
    def state(self, state: _State) -> None:
        self.now, self.channel_free, self._copies = state

    def _copied_bytes(self, op: gpsimd.CopyOp | gpsimd.DmaOp) -> float:
        if isinstance(op, gpsimd.DmaOp):
            rows, length = self.known.of(op.rows), self.known.of(op.elements)
            expected = None if rows and length else hint(op, gpsimd.EXPECTED)
            return (expected or (rows or 1) * (length or 1)) * memory_element_bytes(op.dst)
        slot = math.prod(cast(MemRefType, op.buffer.type).get_shape()[1:])
        most = slot // op.elements.value.data
        return (self.known.of(op.partitions) or most) * op.row_bytes

    def copy(self, op: gpsimd.CopyOp | gpsimd.DmaOp) -> None:
        c, start = self._c, max(self.now, self.channel_free)
        fixed, per_kb = c.idma_fixed, c.idma_per_kb
        if isinstance(op, gpsimd.DmaOp) and isinstance(op.src.owner, gpsimd.HbmOp):
            fixed, per_kb = c.idma_hbm_fixed, c.idma_hbm_per_kb
        self.now = self.now if self._copies % RING else start
        self.channel_free = start + fixed + per_kb * self._copied_bytes(op) / 1024
        self._tickets[op.ticket] = self.channel_free
        self._copies += 1

    def wait(self, ticket: SSAValue | None) -> None:
        end = self._tickets.get(ticket, self.channel_free) if ticket else self.channel_free
        self.now = max(self.now, end)

    def pass_tickets(self, values: Sequence[SSAValue], to: Sequence[SSAValue]) -> None:
        ends = [self._tickets.get(value) for value in values]
        self._tickets |= {new: end for new, end in zip(to, ends, strict=True) if end is not None}

    def blend(self, share: float, other: _State, results: Sequence[SSAValue]) -> None:
        """Ends a branch that is taken `share` of the time, and otherwise leads to `other`."""
        self.now = share * self.now + (1 - share) * other[0]
        self.channel_free = share * self.channel_free + (1 - share) * other[1]
        for result in self._tickets.keys() & results:
            self._tickets[result] = min(self._tickets[result], self.channel_free)

    def skip(self, cycles: float, with_copies: bool, carried: Sequence[SSAValue]) -> None:
        """Passes over trips of a loop."""
        self.now += cycles
        if with_copies:
            self.channel_free += cycles
            self._tickets |= {v: self._tickets[v] + cycles for v in carried if v in self._tickets}
