"""The two cores of a launch take turns: each runs until it must wait for the other."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, cast

import numpy as np
from xdsl.ir import Operation

from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.sim.interpreter.machine import Machine
from gpsimd_compiler.sim.interpreter.operands import Operand
from gpsimd_compiler.sim.interpreter.tiles import Tile

Waits: TypeAlias = Iterator[Operation]
"""Running on yields the instruction at which a core is held up, each time that it is."""


class _Pipe(NamedTuple):
    sender: int
    receiver: int
    id: object


class Exchange:
    """What passes between the cores in one run."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._barriers = Counter[int]()
        self._sent: dict[_Pipe, deque[Tile]] = defaultdict(deque)
        self._events = 0

    def run(self, programs: Sequence[Waits]) -> None:
        running = dict(enumerate(programs))
        while running:
            events = self._events
            stops = {core: next(program, None) for core, program in running.items()}
            running = {core: running[core] for core, op in stops.items() if op is not None}
            if running and events == self._events:
                raise self._deadlock(stops)

    def core_barrier(
        self, machine: Machine, op: Operation, arguments: Mapping[str, object]
    ) -> Waits:
        machine.begin(op)
        if arguments["cores"] in (machine.core, (machine.core,)):
            return  # Kernels that also run on one core name only that one.
        self._barriers[machine.core] += 1
        self._events += 1
        while self._barriers[1 - machine.core] < self._barriers[machine.core]:
            yield op

    def sendrecv(self, machine: Machine, op: Operation, arguments: Mapping[str, object]) -> Waits:
        src, dst = (cast(Operand, arguments[name]) for name in ("src", "dst"))
        to, source = (cast(int, arguments[name]) for name in ("send_to_rank", "recv_from_rank"))
        machine.begin(op)
        if not {to, source} <= {0, 1}:
            raise machine.malformed(f"expected 0 or 1 as ranks, found {to} and {source}")
        pipe = arguments["pipe_id"]
        self._sent[_Pipe(machine.core, to, pipe)].append(machine.read(src).moved(np.copy))
        self._events += 1
        while not (arrived := self._sent[_Pipe(source, machine.core, pipe)]):
            yield op
        tile = arrived.popleft()
        if (tile.values.shape, tile.values.dtype) != ((dst.rows, dst.lanes), dst.dtype.numpy):
            raise machine.malformed(
                f"expected core {source} to send {dst.dtype}{[dst.rows, dst.lanes]}, "
                f"found {tile.values.dtype}{list(tile.values.shape)}"
            )
        machine.write(dst, tile)

    def _deadlock(self, stops: Mapping[int, Operation | None]) -> CheckError:
        waiting = {core: op for core, op in stops.items() if op is not None}
        first = next(iter(waiting.values()))
        if self._cores == 1:
            return CheckError(
                f"expected a second core for {_named(first)} to wait for, found a launch on one",
                where=source_line(first),
                fix="launch the kernel as kernel[2], or pass --lnc 2",
            )
        states = [
            f"core {core} waits in {_named(op)} at {source_line(op) or 'an unknown line'}"
            if (op := waiting.get(core)) is not None
            else f"core {core} has finished"
            for core in range(self._cores)
        ]
        return CheckError(
            f"expected both cores to finish, found a deadlock: {', and '.join(states)}",
            where=source_line(first),
            fix="give both cores the same barriers and exchanges, in one order, by equal pipe_id",
        )


def _named(op: Operation) -> str:
    return op.name.removeprefix("nki.")


WAITING = {"core_barrier": Exchange.core_barrier, "sendrecv": Exchange.sendrecv}


class Waiting:
    """A step in which a core may have to wait for the other. No ABC, which is slow to test for."""

    def run(self, machine: Machine, exchange: Exchange) -> Waits:
        raise NotImplementedError


@dataclass(frozen=True)
class BetweenCores(Waiting):
    op: nki.InstructionOp
    arguments: Mapping[str, object]

    def run(self, machine: Machine, exchange: Exchange) -> Waits:
        return WAITING[self.op.instruction](exchange, machine, self.op, self.arguments)
