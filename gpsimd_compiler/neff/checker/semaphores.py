"""Which signal releases each wait, and whether that is so in every interleaving."""

from __future__ import annotations

from bisect import bisect_left
from copy import copy
from dataclasses import dataclass, field
from operator import le
from typing import NamedTuple

from gpsimd_compiler.neff.checker.events import Clock, Event, Lane, join
from gpsimd_compiler.neff.checker.findings import Findings


class _Signal(NamedTuple):
    event: Event
    clock: Clock
    with_earlier: Clock
    """Joined with the clocks of the signals before it."""


@dataclass
class _Period:
    """From one clear to the next. Of each lane's clears, signals and waits, the last suffices."""

    clears: dict[Lane, Event] = field(default_factory=dict[Lane, Event])
    signals: list[_Signal] = field(default_factory=list[_Signal])
    totals: list[int] = field(default_factory=list[int])
    waits: list[tuple[Event, int]] = field(default_factory=list[tuple[Event, int]])
    last_signals: dict[Lane, Event] = field(default_factory=dict[Lane, Event])
    last_waits: dict[Lane, Event] = field(default_factory=dict[Lane, Event])

    @property
    def total(self) -> int:
        return self.totals[-1] if self.totals else 0


class ClearRace(NamedTuple):
    """A signal or a wait that may fall on either side of a clear."""

    clear: Event
    other: Event
    semaphore: str
    outcome: str

    def report(self, findings: Findings) -> None:
        clear, other, semaphore, outcome = self
        message = f"nothing orders {other} with {clear}, which clears {semaphore}, so {outcome}"
        findings.add("race", [clear.place, other.place], message)


class Semaphore:
    def __init__(self, number: int, findings: Findings) -> None:
        self._name, self._findings = f"S[{number}]", findings
        self._periods = [_Period()]
        self.races: list[ClearRace] = []

    @property
    def value(self) -> int:
        return self._periods[-1].total

    @property
    def was_cleared(self) -> bool:
        return bool(self._periods[-1].clears)

    def signal(self, event: Event, amount: int, clock: Clock) -> None:
        if not amount:
            return
        period = self._periods[-1]
        for clear in period.clears.values():
            if not clear.starts_before(event):
                self._race(clear, event, "its signal may be lost")
        previous = period.last_signals.get(event.lane)
        if event.lane.queue is not None and previous is not None and not previous.precedes(event):
            cause = "a DMA semaphore is reused early, so its count relies on the order of the queue"
            message = f"{cause}: {event} signals {self._name} while {previous} may still do so"
            self._findings.add("warning", [previous.place, event.place], message, cause=cause)
        earlier = join(period.signals[-1].with_earlier, clock) if period.signals else clock
        period.signals.append(_Signal(event, clock, clock if earlier == clock else earlier))
        period.totals.append(period.total + amount)
        period.last_signals[event.lane] = event

    def release(self, waiter: Event, value: int) -> Clock:
        """What a wait for a value that has been reached proves. The waiter has not passed it."""
        period = self._periods[-1]
        self._check_not_stale(waiter, value)
        period.waits.append((waiter, value))
        period.last_waits[waiter.lane] = waiter
        at = bisect_left(period.totals, value)
        signal = period.signals[at]
        if signal.event.lane.queue is None or period.totals[at] == value:
            return signal.with_earlier
        # A transfer signals piece by piece, so a part of its amount does not show that it is done.
        started = signal.event.clock
        return join(period.signals[at - 1].with_earlier, started) if at else started

    def _check_not_stale(self, waiter: Event, value: int) -> None:
        for at in range(len(self._periods) - 1, 0, -1):
            clears = list(self._periods[at].clears.values())
            if any(clear.starts_before(waiter) for clear in clears):
                return
            if self._periods[at - 1].total >= value:
                self._race(clears[0], waiter, "its wait may pass on the old count")
                return

    def clear(self, event: Event) -> None:
        if self._periods[-1].signals:
            self._periods.append(_Period())
        self._periods[-1].clears[event.lane] = event
        if len(self._periods) == 1:
            return
        ended = self._periods[-2]
        for signaller in ended.last_signals.values():
            if not signaller.precedes(event):
                self._race(event, signaller, "its signal may arrive afterwards")
        for waiter in ended.last_waits.values():
            if not waiter.starts_before(event):
                self._race(event, waiter, "its wait may miss the count and hang")

    def _race(self, clear: Event, other: Event, outcome: str) -> None:
        # The copy keeps a waiter's clock from before the wait, which here proves nothing.
        self.races.append(ClearRace(clear, copy(other), self._name, outcome))

    def check_signallers(self) -> None:
        """Where several lanes signal, a count must still tell which of them have."""
        for period in self._periods:
            if len(period.last_signals) < 2:
                continue
            settled = _settled_counts(period.signals)
            for waiter, value in period.waits:
                at = bisect_left(period.totals, value)
                if not (settled[at + 1] and (period.totals[at] == value or settled[at])):
                    cause = f"{self._name} has unordered signallers, so a wait may mean either"
                    self._findings.unproven(waiter.place, cause)


def _settled_counts(signals: list[_Signal]) -> list[bool]:
    """For each n, whether the first n signals come before all others in every interleaving."""
    settled = [True] * (len(signals) + 1)
    common = signals[-1].clock
    for count in range(len(signals) - 1, 0, -1):
        common = tuple(map(min, common, signals[count].clock))
        settled[count] = all(map(le, signals[count - 1].with_earlier, common))
    return settled
