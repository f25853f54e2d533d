"""A NEFF's streams, decoded once for all paths, and the synchronisation that has no model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpsimd_compiler.neff.checker.findings import Findings, Place
from gpsimd_compiler.neff.checker.paths import Flow, paths
from gpsimd_compiler.neff.opcodes import opcode_name
from gpsimd_compiler.neff.operands import effects
from gpsimd_compiler.neff.package import Subgraph
from gpsimd_compiler.neff.regions import Effects
from gpsimd_compiler.neff.slots import AT_LEAST, ENGINES, Engine, Opcode, Slot
from gpsimd_compiler.neff.transfers import Memory, Transfer

_ORDERING_MODE = 0xB1
_HIDDEN_SYNCHRONISATION = frozenset(
    {0xB3, 0xB4, 0xC5}  # Other uses of semaphores.
    | {0xD1, 0xD2, 0xD3, 0xD6}  # Functions and range checks.
    | {0xB8, 0xBB, 0xBD, 0xC2, 0xC3, 0xC4, 0xCF, 0xF1}  # Other kinds of DMA.
    | {0xBF, 0xC7, 0xC8, 0xCB, 0xD9}  # Collectives.
)


class Stream(NamedTuple):
    engine: Engine
    slots: Sequence[Slot]
    effects: list[Effects]
    transfers: dict[int, Transfer]
    flow: Flow


class Core:
    """One subgraph."""

    def __init__(self, subgraph: Subgraph, findings: Findings) -> None:
        self.subgraph, self._findings = subgraph, findings
        self.uncounted: set[int] = set()
        """Semaphores whose values cannot be followed. A wait on one passes and proves nothing."""
        self.has_hidden_signals = False
        self.has_hidden_order = False
        self.engines_with_core_barriers: set[Engine] = set()
        memory = Memory(subgraph)
        self.streams = [self._decode(engine, memory) for engine in ENGINES]

    def _decode(self, engine: Engine, memory: Memory) -> Stream:
        slots = self.subgraph.streams.get(engine, ())
        stream = Stream(engine, slots, [], {}, Flow(self.subgraph, engine, self._findings))
        known: dict[bytes, Effects] = {}
        for index, slot in enumerate(slots):
            operands = slot[:1] + slot[12:]
            if operands not in known:
                known[operands] = effects(slot, memory)
            stream.effects.append(known[operands])
            if slot[0] in (Opcode.DMA, Opcode.DMA_TRIGGER):
                following = slots[index + 1] if index + 1 < len(slots) else None
                stream.transfers[index] = memory.transfer(engine, slot, following)
            for cause in self._unmodelled(slot, stream.transfers.get(index)):
                self.has_hidden_order = True
                self._findings.unproven(Place(self.subgraph, engine, index), cause)
            if slot[0] == Opcode.CORE_BARRIER:
                self.uncounted.add(slot.field(16, "I"))
                self.engines_with_core_barriers.add(engine)
        return stream

    def _unmodelled(self, slot: Slot, transfer: Transfer | None) -> list[str]:
        causes = [
            f"wait mode {wait.mode} is not modelled" for wait in slot.waits if wait.mode != AT_LEAST
        ]
        for update in slot.updates:
            if update.amount is None:
                self.uncounted.add(update.semaphore)
                causes.append(f"update mode {update.mode} is not modelled")
        if slot[0] in _HIDDEN_SYNCHRONISATION:
            self.has_hidden_signals = True
            causes.append(f"the synchronisation of {opcode_name(slot[0])} is not modelled")
        elif transfer is not None and transfer.semaphore is None:
            self.has_hidden_signals = True
            causes.append("a trigger's transfer is not listed, or signals more than a semaphore")
        elif slot[0] == Opcode.CLEAR and slot.cleared is None:
            causes.append(f"clear mode {slot[12]} is not modelled")
        elif slot[0] == _ORDERING_MODE and any(slot[12:]):
            causes.append("only the default ordering mode is modelled")
        return causes


class Program:
    def __init__(self, subgraphs: Sequence[Subgraph], findings: Findings) -> None:
        self.cores = [Core(subgraph, findings) for subgraph in subgraphs]
        self.paths = paths([[stream.flow for stream in core.streams] for core in self.cores])
