"""The semaphore that markers signal: who counts it, and which slot each wait is waiting for."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

from gpsimd_compiler.neff.opcodes import opcode_name
from gpsimd_compiler.neff.package import Subgraph
from gpsimd_compiler.neff.slots import AT_LEAST, ENGINES, Engine, Opcode, Slot

_POOL_SEMAPHORE = 3
_UNFOLLOWED = frozenset({0xB3, 0xB4, 0xC5, 0xD2, 0xD3})
"""They poll, test or set semaphores, or call functions, in ways that are not documented."""
_HIDDEN_FIELDS = {0xC4: 62, 0xCF: 60, 0xD1: 48}
"""By opcode, a byte that widens a wait or resets semaphores unless it is 0."""
_ABSOLUTE_HINT = 0xB5


class Refusal(Exception):
    """The stream has something that makes injecting it unsafe."""


class Counting:
    """A clear starts a new *period*, in which the count starts again from 0."""

    def __init__(self, subgraph: Subgraph, markers: Sequence[int]) -> None:
        self._subgraph = subgraph
        pool = subgraph.streams["pool"]
        signalled = {update.semaphore for index in markers for update in pool[index].updates}
        if len(signalled) > 1:
            raise Refusal(f"the markers signal different semaphores: {sorted(signalled)}")
        self.semaphore = min(signalled, default=_POOL_SEMAPHORE)
        for problem in self._problems():
            raise Refusal(problem)

        self.periods: dict[Engine, list[int]] = {
            engine: self._periods(engine) for engine in ENGINES
        }
        self.amounts = [
            sum(u.amount or 0 for u in slot.updates if u.semaphore == self.semaphore)
            for slot in pool
        ]
        self._totals = self.running_totals(self.amounts)
        self._keys = list(zip(self.periods["pool"], self._totals, strict=True))

    def _problems(self) -> Iterator[str]:
        name = f"S[{self.semaphore}]"
        for engine in ENGINES:
            for index, slot in enumerate(self._subgraph.streams[engine]):
                for problem in self._slot_problems(engine, slot, name):
                    yield f"{engine} slot {index} ({opcode_name(slot.opcode)}) {problem}"
            for transfer in self._subgraph.engines.get(engine, {}).get("dma", []):
                if transfer.get("semaphore") == self.semaphore or transfer.get("remote_semaphores"):
                    yield f"a DMA transfer of {engine} may signal {name}, which only Pool may count"

    def _slot_problems(self, engine: Engine, slot: Slot, name: str) -> Iterator[str]:
        opcode = slot.opcode
        if opcode in _UNFOLLOWED or (opcode in _HIDDEN_FIELDS and slot[_HIDDEN_FIELDS[opcode]]):
            yield "synchronises in a way that cannot be followed"
        if opcode == _ABSOLUTE_HINT and engine == "pool":
            yield "names a position in the stream that cannot be relocated"
        if slot.cleared is None:
            yield f"clears semaphores in an unknown mode, so it may or may not reset {name} (H8)"
        signals_by_operand = (opcode == Opcode.DMA and slot[13] == self.semaphore) or (
            opcode == Opcode.CORE_BARRIER and slot.field(16, "I") == self.semaphore
        )
        updates = [update for update in slot.updates if update.semaphore == self.semaphore]
        if signals_by_operand or (updates and engine != "pool"):
            yield f"signals {name}, which only Pool's own slots may count"
        if any(update.amount is None for update in updates):
            yield f"changes {name} by something other than an increment"
        if any(wait.semaphore == self.semaphore and wait.mode != AT_LEAST for wait in slot.waits):
            yield f"waits on {name} for something other than a least value"

    def _clears(self, engine: Engine) -> list[int]:
        stream = self._subgraph.streams[engine]
        return [
            index for index, slot in enumerate(stream) if self.semaphore in (slot.cleared or ())
        ]

    def _periods(self, engine: Engine) -> list[int]:
        starts = [0] * (len(self._subgraph.streams[engine]) + 1)
        for boundary in self._boundaries(engine):
            starts[boundary + 1] += 1
        return list(accumulate(starts[:-1]))

    def _boundaries(self, engine: Engine) -> list[int]:
        """The slots after which the engine's waits are for a new count."""
        clearing = max(ENGINES, key=lambda each: len(self._clears(each)))
        clears, stream = self._clears(clearing), self._subgraph.streams[engine]
        if len(own := self._clears(engine)) == len(clears):
            return own
        # Another engine clears it for all, after a barrier that this one passes too.
        theirs, ours = (
            _positions(s, Opcode.BARRIER) for s in (self._subgraph.streams[clearing], stream)
        )
        passed = [bisect_left(theirs, clear) for clear in clears]
        if len(theirs) == len(ours) and min(passed) > 0:
            return [ours[count - 1] for count in passed]
        if len(others := _positions(stream, Opcode.CLEAR)) == len(clears):
            return others
        events = (event for slot in stream for event in (*slot.waits, *slot.updates))
        if all(event.semaphore != self.semaphore for event in events):
            return []
        raise Refusal(
            f"H8: {clearing} slot {clears[0]} clears S[{self.semaphore}], "
            f"and nothing shows which slots of {engine} come before that"
        )

    def running_totals(self, amounts: Sequence[int]) -> list[int]:
        """The count after each Pool slot, if the slots add these amounts."""
        totals, periods = list(amounts), self.periods["pool"]
        for index in range(1, len(totals)):
            totals[index] += totals[index - 1] if periods[index] == periods[index - 1] else 0
        return totals

    def producer(self, engine: Engine, index: int, threshold: int) -> int:
        """The Pool slot whose signal meets a wait of this slot."""
        period = self.periods[engine][index]
        found = bisect_left(self._keys, (period, threshold))
        if found == len(self._keys) or self._keys[found][0] != period:
            raise Refusal(
                f"{engine} slot {index} waits for S[{self.semaphore}] >= {threshold}, "
                "which is more than Pool ever signals"
            )
        return found


def _positions(stream: Sequence[Slot], opcode: Opcode) -> list[int]:
    return [index for index, slot in enumerate(stream) if slot.opcode == opcode]


def control_flow(stream: Sequence[Slot]) -> list[int]:
    """The branches, and the labels that one of them names."""
    branches = _positions(stream, Opcode.BRANCH)
    targets = {stream[index].field(48, "I") for index in branches}
    labels = [i for i in _positions(stream, Opcode.LABEL) if stream[i].field(12, "I") in targets]
    return sorted(branches + labels)
