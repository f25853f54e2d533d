"""Runs five instruction streams from their bytes, under a random interleaving.

Slots start in order and complete in order, but one may start before the last has completed. Each
engine's transfers finish in order, some time after their slots start. A vector clock goes with
every signal, so a missing wait shows even in a run that happens to have the right order.
"""

import random
import struct
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from functools import lru_cache

from support.neff.assembler import DTYPES, ENGINES, PARTITION_STRIDE, Region

_DTYPE_NAMES = {code: name for name, (code, _) in DTYPES.items()}
_LANES = 2 * len(ENGINES)
"""The engines, then the queue of each."""


class Deadlock(AssertionError):
    pass


def _region(code, at, rank, partitions, dtype):
    address, *pattern = struct.unpack_from(f"<I{rank}h{rank}H", code, at)
    first, offset = divmod(address, PARTITION_STRIDE)
    dims = tuple(zip(pattern[:rank], pattern[rank:], strict=True))
    return Region(offset, dims, first, partitions, _DTYPE_NAMES[dtype])


@lru_cache(maxsize=4096)
def accesses(code):
    """What a slot of the test assembler reads and writes in SBUF."""
    match code[0]:
        case 0x01:
            return (_region(code, 16, 3, code[38], code[32]),), ()
        case 0x41:
            sources = (16, code[12] & 15), (32, code[12] >> 4)
            reads = tuple(_region(code, at, 3, code[15], dtype) for at, dtype in sources)
            return reads, (_region(code, 48, 3, code[15], code[13]),)
        case 0x43:
            reads = (_region(code, 16, 3, code[34], code[32]),)
            if code[35] == 1:
                first, offset = divmod(struct.unpack_from("<I", code, 40)[0], PARTITION_STRIDE)
                reads += (Region(offset, ((1, 1),), first, code[34], "float32"),)
            return reads, (_region(code, 48, 3, code[34], code[33]),)
        case 0x49:
            return (), (_region(code, 44, 4, code[34], code[32]),)
        case 0xD4:
            at = 16 if code[20] == 0 else 40
            address, partitions, run = struct.unpack_from("<I12xH2xH", code, at)
            first, offset = divmod(address, PARTITION_STRIDE)
            tile = (Region(offset, ((1, run),), first, partitions, "uint8"),)
            return (tile, ()) if at == 16 else ((), tile)
    return (), ()


def waits_of(code):
    places = () if code[0] == 0xDA else ((4, 8), (32, 36)) if code[0] == 0xA0 else ((4, 8),)
    assert all(code[at] in (0, 5) for at, _ in places), "only waits for at least a value are run"
    return [(code[at + 1], struct.unpack_from("<I", code, v)[0]) for at, v in places if code[at]]


def updates_of(code):
    places = () if code[0] == 0xDA else ((6, 8), (34, 40)) if code[0] == 0xA0 else ((6, 8),)
    assert all(code[at] in (0, 19, 21) for at, _ in places), "only additions are run"
    return [
        (code[at + 1], 1 if code[at] == 19 else struct.unpack_from("<I", code, value)[0])
        for at, value in places
        if code[at]
    ]


class Memory:
    """Remembers who wrote each byte last."""

    def __init__(self):
        self._writes = []

    def write(self, regions, writer):
        self._writes += [(*region.masks, writer) for region in regions]

    def writers(self, region):
        found, unexplained = set(), [region.masks]
        for rows, columns, writer in reversed(self._writes):
            hit = [(r, c) for r, c in unexplained if r & rows and c & columns]
            if not hit:
                continue
            found.add(writer)
            rest = [part for r, c in hit for part in ((r & ~rows, c), (r & rows, c & ~columns))]
            unexplained = [p for p in unexplained if p not in hit] + [p for p in rest if all(p)]
            if not unexplained:
                break
        return found


@dataclass(eq=False)
class Event:
    """One execution of a slot, or one transfer."""

    name: tuple | None
    """Of the instruction, with how often it has run before."""
    code: bytes
    clock: tuple
    """For each lane, how many of its events are certain to be complete when this one starts."""
    updates: list
    reads: tuple = ()
    writes: tuple = ()

    def conflicts(self, other):
        return any(w.overlaps(r) for w in self.writes for r in other.reads + other.writes) or any(
            w.overlaps(r) for w in other.writes for r in self.reads
        )


def _joined(one, other):
    return tuple(map(max, one, other))


class Run:
    """`names[engine][index]` names the slots whose memory is followed. `calls` has the reads and
    writes of each entry of the kernel list, and `triggers[engine, id]` is (semaphore, amount)."""

    def __init__(self, streams, names, seed, calls=(), triggers=None, decode=accesses):
        self.saw = {}
        """For each named event, the writers that each of its reads saw."""
        self.races = []
        self.lanes = [[] for _ in range(_LANES)]
        self._streams = [streams[engine] for engine in ENGINES]
        self._names = [names.get(engine, {}) for engine in ENGINES]
        self._calls, self._triggers, self._decode = calls, triggers, decode
        self._memory, self._runs = Memory(), Counter()
        self._next = [0] * len(ENGINES)
        self._registers = [{} for _ in ENGINES]
        self._started = [(0,) * _LANES] * len(ENGINES)
        self._finished = [(0,) * _LANES] * _LANES
        self._running = [deque() for _ in range(_LANES)]
        self._barriers, self._arrivals = [0] * len(ENGINES), defaultdict(dict)
        self._signals = defaultdict(list)
        """For each semaphore, its value and its clock after each update since it was cleared."""
        self._run(random.Random(seed))

    def _run(self, rng):
        actions = [(self._start, n) for n in range(len(ENGINES))]
        actions += [(self._complete, n) for n in range(_LANES)]
        # Very unequal speeds reach orders that fair choices almost never would.
        speeds = {action: rng.choice((1, 1, 8, 60)) for action in actions}
        untried = list(actions)
        while untried:
            (action,) = rng.choices(untried, [speeds[each] for each in untried])
            if action[0](action[1]):
                untried = [a for a in actions if a[0] == self._start or self._running[a[1]]]
            else:
                untried.remove(action)
        places = zip(ENGINES, self._next, self._streams, strict=True)
        stuck = [f"{e} at slot {i} for {waits_of(s[i])}" for e, i, s in places if i < len(s)]
        if stuck:
            raise Deadlock(f"deadlock: {', '.join(stuck)}")

    def _clock_once_ready(self, engine, code):
        clock = self._started[engine]
        for semaphore, value in waits_of(code):
            history = self._signals[semaphore]
            if value and (not history or history[-1][0] < value):
                return None
            if value:
                clock = _joined(clock, next(then for total, then in history if total >= value))
        if code[0] == 0xA2:
            return None if self._running[engine] else _joined(clock, self._finished[engine])
        if code[0] == 0xD5:
            arrived = self._arrivals[self._barriers[engine]]
            arrived[engine] = clock
            if len(arrived) < len(ENGINES):
                return None
            self._barriers[engine] += 1
            return tuple(map(max, *arrived.values()))
        return clock

    def _start(self, engine):
        index, stream = self._next[engine], self._streams[engine]
        if index == len(stream):
            return False
        code = stream[index]
        if (clock := self._clock_once_ready(engine, code)) is None:
            return False
        self._started[engine] = clock
        self._next[engine] = self._following(engine, index, code)
        lane, event = engine, Event(None, code, clock, updates_of(code))
        if code[0] in (0xD4, 0xC1):
            self._begin(lane, event)
            number = struct.unpack_from("<I", code, 48)[0]
            done = code[13:15] if code[0] == 0xD4 else self._triggers[ENGINES[engine], number]
            lane, event = engine + len(ENGINES), Event(None, code, clock, [tuple(done)])
        if (name := self._names[engine].get(index)) is not None:
            event.name = name, self._runs[name]
            self._runs[name] += 1
            used = self._calls[code[12]] if code[0] == 0x85 else self._decode(code)
            event.reads, event.writes = used
            if any(used):
                self._observe(event)
        self._begin(lane, event)
        return True

    def _begin(self, lane, event):
        self.lanes[lane].append(event)
        self._running[lane].append(event)

    def _observe(self, event):
        self.saw[event.name] = [self._memory.writers(region) for region in event.reads]
        for events, known in zip(self.lanes, event.clock, strict=True):
            self.races += [(o.name, event.name) for o in events[known:] if event.conflicts(o)]

    def _following(self, engine, index, code):
        registers = self._registers[engine]
        if code[0] == 0xA7:
            registers[code[24]] = struct.unpack_from("<i", code, 32)[0]
        elif code[0] == 0xA8:
            step = struct.unpack_from("<i", code, 24)[0]
            registers[code[20]] = registers.get(code[16], 0) + step
        elif code[0] == 0xA9 and registers[code[32]] < struct.unpack_from("<i", code, 16)[0]:
            stream = self._streams[engine]
            return next(i for i, c in enumerate(stream) if c[0] == 0xCC and c[12:16] == code[48:52])
        return index + 1

    def _complete(self, lane):
        if not self._running[lane]:
            return False
        event = self._running[lane].popleft()
        clock = list(_joined(self._finished[lane], event.clock))
        clock[lane] = len(self.lanes[lane]) - len(self._running[lane])
        self._finished[lane] = clock = tuple(clock)
        self._memory.write(event.writes, event.name)
        for semaphore, amount in event.updates:
            history = self._signals[semaphore]
            total, before = history[-1] if history else (0, clock)
            history.append((total + amount, _joined(before, clock)))
        if (code := event.code)[0] == 0xB0:
            mask = int.from_bytes(code[32:], "little")
            for n in list(self._signals):
                if code[13] <= n <= code[14] if code[12] == 1 else code[12] == 2 and mask >> n & 1:
                    del self._signals[n]
        return True

    def orderings(self, names):
        """For each event of these instructions, the last of them in each lane that precedes it."""
        latest = []
        for events in self.lanes:
            latest.append(so_far := [(0, None)])
            for event in events:
                counts = event.name is not None and event.name[0] in names
                so_far.append((so_far[-1][0] + 1, event.name) if counts else so_far[-1])
        return {
            event.name: [so_far[known] for so_far, known in zip(latest, event.clock, strict=True)]
            for events in self.lanes
            for event in events
            if event.name is not None and event.name[0] in names
        }
