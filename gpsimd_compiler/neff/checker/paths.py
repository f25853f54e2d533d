"""The ways through a program with branches, each as one straight line of slots for each engine.

Conditions are not evaluated. All engines are taken to decide their n-th branch alike, and to run a
loop equally often. Two turns of a loop cover its back edge.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from gpsimd_compiler.neff.checker.findings import Findings, Place
from gpsimd_compiler.neff.package import Subgraph
from gpsimd_compiler.neff.slots import Engine, Opcode, Slot

_MOST_CHOICES = 3
_MOST_GROWTH = 16
"""Of a stream by unrolling: that of loops nested four deep."""
_HALT, _PSEUDO, _EXIT = 0xA1, 0xDF, 1


class Path(NamedTuple):
    turns: int
    taken: int
    """A bit for each conditional forward branch."""


def _stops(slot: Slot) -> bool:
    return slot[0] == _HALT or (slot[0] == _PSEUDO and slot[12] == _EXIT)


class Flow:
    """The branches of one stream."""

    def __init__(self, subgraph: Subgraph, engine: Engine, findings: Findings) -> None:
        self._subgraph, self._findings = subgraph, findings
        self._engine: Engine = engine
        self._stream = stream = subgraph.streams.get(engine, ())
        self._targets = self._find_targets()
        self.loops = {end: top for end, top in self._targets.items() if top < end}
        self.choices = [at for at, to in self._targets.items() if to > at and stream[at][12]]
        self._exits: dict[int, int] = {}
        """For a loop whose back branch is always taken: from the test that ends it, to its end."""
        for end, top in self.loops.items():
            inside = [at for at in self.choices if top < at < end]
            leaving = [at for at in inside if self._targets[at] > end]
            if leaving != inside:
                self.doubt(inside[0], "a branch inside a loop may go another way in each turn")
            if stream[end][12]:
                continue
            if leaving:
                self._exits[leaving[0]] = end
            else:
                self.doubt(end, "a loop has no exit that the checker can follow")

    def doubt(self, index: int, cause: str) -> None:
        self._findings.unproven(Place(self._subgraph, self._engine, index), cause)

    def _find_targets(self) -> dict[int, int]:
        labels: dict[int, list[int]] = {}
        for index, slot in enumerate(self._stream):
            if slot[0] == Opcode.LABEL:
                labels.setdefault(slot.field(12, "i"), []).append(index)
        targets: dict[int, int] = {}
        for index, slot in enumerate(self._stream):
            if slot[0] != Opcode.BRANCH:
                continue
            if len(found := labels.get(slot.field(48, "i"), [])) == 1:
                targets[index] = found[0]
            else:
                self.doubt(index, "a branch names a label that is missing or defined twice")
        return targets

    def trace(self, path: Path) -> list[int]:
        taken = {at for n, at in enumerate(self.choices[:_MOST_CHOICES]) if path.taken >> n & 1}
        tested_at_top = set(self._exits.values())
        turns: Counter[int] = Counter()
        trace: list[int] = []
        at = 0
        while at < len(self._stream):
            if len(trace) >= _MOST_GROWTH * len(self._stream):
                self.doubt(min(self.loops), "loops are nested too deeply to follow")
                break
            trace.append(at)
            if _stops(self._stream[at]):
                break
            if at not in self._targets:
                jumps = False
            elif at in self.loops:
                turns[at] += 1
                jumps = at in tested_at_top or turns[at] % path.turns > 0
            elif at in self._exits and turns[self._exits[at]] == path.turns:
                turns[self._exits[at]], jumps = 0, True
            else:
                jumps = at in taken or not self._stream[at][12]
            at = self._targets[at] if jumps else at + 1
        return trace


def paths(flows: Sequence[Sequence[Flow]]) -> list[Path]:
    """`flows` has the engines of each subgraph."""
    choices = 0
    for engines in flows:
        branching = [flow for flow in engines if flow.choices]
        for flow in branching:
            choices = max(choices, len(flow.choices))
            if len(flow.choices) != len(branching[0].choices):
                flow.doubt(flow.choices[0], "the engines' forward branches do not pair up")
            if len(flow.choices) > _MOST_CHOICES:
                cause = f"only the first {_MOST_CHOICES} forward branches are followed both ways"
                flow.doubt(flow.choices[_MOST_CHOICES], cause)
    has_loops = any(flow.loops for engines in flows for flow in engines)
    return [
        Path(turns, taken)
        for turns in ((2, 1) if has_loops else (1,))
        for taken in range(1 << min(choices, _MOST_CHOICES))
    ]
