"""One run of a program, which gives each event its clock, or ends in a hang.

Signals only add, so the order in which engines advance changes nothing. Where a clear or a second
signaller could make it matter, `Semaphore` reports that.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import reduce

from gpsimd_compiler.neff.checker.events import Clock, Event, Lane, join
from gpsimd_compiler.neff.checker.findings import Findings, Place
from gpsimd_compiler.neff.checker.paths import Path
from gpsimd_compiler.neff.checker.program import Core, Program, Stream
from gpsimd_compiler.neff.checker.semaphores import Semaphore
from gpsimd_compiler.neff.operands import wait_text
from gpsimd_compiler.neff.slots import AT_LEAST, ENGINES, SEMAPHORES, Engine, Opcode, Wait

_RUNTIME_SEMAPHORES = 3
_UPDATES_ON_COMPLETION = 0x10


class Run:
    def __init__(self, program: Program, path: Path, findings: Findings) -> None:
        self.findings = findings
        self.cores = program.cores
        self.lanes: dict[tuple[str, Engine, str | None], Lane] = {}
        self.events: list[Event] = []
        """Each after all that it must follow."""
        self.arrivals: dict[object, list[Clock]] = {}
        for core in program.cores:
            for stream in core.streams:
                queues = dict.fromkeys(transfer.queue for transfer in stream.transfers.values())
                for queue in (None, *queues):
                    lane = Lane(core.subgraph, stream.engine, queue, 2 * len(self.lanes))
                    self.lanes[lane.key] = lane
        runners: list[_Runner] = []
        semaphores: list[Semaphore] = []
        for core in program.cores:
            own = [Semaphore(number, findings) for number in range(SEMAPHORES)]
            runners += [_Runner(self, core, stream, path, own) for stream in core.streams]
            semaphores += own
        stuck = self._advance(runners)
        self.is_complete = not stuck
        self.races = [race for semaphore in semaphores for race in semaphore.races]
        """These are not among the findings: the caller reports those that matter to it."""
        for semaphore in semaphores:
            semaphore.check_signallers()
        _report_stuck(stuck, findings)

    def _advance(self, runners: list[_Runner]) -> list[_Runner]:
        running = {runner: runner.steps() for runner in runners}
        reached = -1
        while reached < len(self.events):
            reached = len(self.events)
            running = {runner: steps for runner, steps in running.items() if next(steps, False)}
        return list(running)


class _Runner:
    """One engine."""

    def __init__(
        self, run: Run, core: Core, stream: Stream, path: Path, semaphores: list[Semaphore]
    ) -> None:
        self._run, self.core, self._stream, self.semaphores = run, core, stream, semaphores
        self._lane = run.lanes[core.subgraph.name, stream.engine, None]
        self._trace = stream.flow.trace(path)
        self._barriers: Counter[int] = Counter()
        self._position = 0
        self.blocked_on: Wait | str = ""

    @property
    def place(self) -> Place:
        return Place(self.core.subgraph, self._stream.engine, self._trace[self._position])

    def steps(self) -> Iterator[bool]:
        """Yields whenever the engine has to wait."""
        lane, stream = self._lane, self._stream
        clock: Clock = (0,) * (2 * len(self._run.lanes))
        for position, index in enumerate(self._trace):
            self._position = position
            slot = stream.slots[index]
            event = Event(lane, position, index, stream.effects[index], clock)
            for wait in slot.waits:
                if wait.mode != AT_LEAST or not wait.value:
                    continue
                if wait.semaphore in self.core.uncounted:
                    cause = f"the value of S[{wait.semaphore}] cannot be followed"
                    self._run.findings.unproven(event.place, cause)
                    continue
                semaphore = self.semaphores[wait.semaphore]
                while semaphore.value < wait.value:
                    self.blocked_on = wait
                    yield True
                clock = join(clock, semaphore.release(event, wait.value))
            event.clock = clock
            lane.events.append(event)
            self._run.events.append(event)
            if slot[0] == Opcode.DRAIN:
                clock = event.clock = event.announce(2 * position)
            elif slot[0] in (Opcode.BARRIER, Opcode.CORE_BARRIER):
                yield from self._meet(event)
                clock = event.clock
            elif slot[0] == Opcode.CLEAR:
                for number in slot.cleared or ():
                    self.semaphores[number].clear(event)
            elif index in stream.transfers:
                self._transfer(event)
            for update in slot.updates:
                tick = event.tick(written=bool(update.mode & _UPDATES_ON_COMPLETION))
                semaphore = self.semaphores[update.semaphore]
                semaphore.signal(event, update.amount or 0, event.announce(tick))

    def _meet(self, event: Event) -> Iterator[bool]:
        """A barrier shows that the others have reached it; only a drain, that they are done."""
        opcode = event.slot.opcode
        self._barriers[opcode] += 1
        number = self._barriers[opcode]
        if opcode == Opcode.BARRIER:
            name, group, needed = "barrier", self.core, len(ENGINES)
        else:
            name, group, needed = "core barrier", self._core_barrier_group(), len(self._run.cores)
        arrivals = self._run.arrivals.setdefault((group, number), [])
        arrivals.append(event.announce())
        while len(arrivals) < needed:
            self.blocked_on = f"{name} {number}, which only {len(arrivals)} of {needed} reach"
            yield True
        event.clock = reduce(join, arrivals)

    def _core_barrier_group(self) -> Engine | None:
        """If several engines of a core have such barriers, each meets its own counterpart."""
        for core in self._run.cores:
            if len(core.engines_with_core_barriers) > 1:
                return self._stream.engine
        return None

    def _transfer(self, trigger: Event) -> None:
        queue, semaphore, amount, effects = self._stream.transfers[trigger.index]
        lane = self._run.lanes[self.core.subgraph.name, self._stream.engine, queue]
        event = Event(lane, len(lane.events), trigger.index, effects, trigger.announce())
        lane.events.append(event)
        self._run.events.append(event)
        # Clocks only grow along a lane, so this also covers the queue's earlier transfers.
        if semaphore is not None:
            self.semaphores[semaphore].signal(event, amount, event.announce(event.tick()))

    def signals_to_come(self, semaphore: int) -> Iterator[tuple[Place, int]]:
        stream = self._stream
        for index in self._trace[self._position :]:
            signals = [(each.semaphore, each.amount) for each in stream.slots[index].updates]
            if (transfer := stream.transfers.get(index)) and transfer.semaphore == semaphore:
                signals.append((semaphore, transfer.amount))
            for number, amount in signals:
                if number == semaphore and amount:
                    yield Place(self.core.subgraph, stream.engine, index), amount


def _report_stuck(stuck: list[_Runner], findings: Findings) -> None:
    waits = [(each, each.blocked_on) for each in stuck if isinstance(each.blocked_on, Wait)]
    supplies = [(runner, wait, *_supply(runner, wait, stuck)) for runner, wait in waits]
    for runner, wait, releaser, _ in supplies:
        is_unsignalled = releaser is None and not runner.semaphores[wait.semaphore].value
        is_runtimes = is_unsignalled and wait.semaphore < _RUNTIME_SEMAPHORES
        if runner.core.has_hidden_signals or is_runtimes:
            cause = "only a signal that is not modelled could meet a wait; the rest is unchecked"
            findings.unproven(runner.place, cause)
            return
    # A wait that nothing can meet is the likely cause of the others, so it goes first.
    for runner, wait, releaser, supply in sorted(supplies, key=lambda each: each[2] is not None):
        places = [runner.place] if releaser is None else [runner.place, releaser]
        findings.add("hang", places, f"{runner.place} waits for {wait_text(wait)}, but {supply}")
    for runner in stuck:
        if isinstance(runner.blocked_on, str):
            findings.add("hang", [runner.place], f"{runner.place} waits at {runner.blocked_on}")


def _supply(runner: _Runner, wait: Wait, stuck: list[_Runner]) -> tuple[Place | None, str]:
    semaphore = runner.semaphores[wait.semaphore]
    total = semaphore.value
    for other in stuck:
        if other.core is not runner.core:
            continue
        for place, amount in other.signals_to_come(wait.semaphore):
            total += amount
            if total >= wait.value:
                stop = f"it stays at {semaphore.value}: {place} would release it"
                return place, f"{stop}, and that engine is stuck at {other.place}"
    since = " after it is cleared" if semaphore.was_cleared else ""
    return None, f"all signals{since} add up to {total}"
