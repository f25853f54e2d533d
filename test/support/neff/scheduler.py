"""What a compiler does after allocation: orders instructions, and adds waits for conflicts."""

import heapq
import random
from collections import Counter, defaultdict
from dataclasses import dataclass

from support.neff import assembler as asm
from support.neff.assembler import ENGINES, SIGNALS, Call

_DMA_SEMAPHORES = range(8, 200)


@dataclass
class Loop:
    body: list
    trips: int = 2


def expanded(items):
    return [op for item in items for op in (item.markers() if isinstance(item, Call) else [item])]


def unrolled(source):
    for item in source:
        yield from item.body * item.trips if isinstance(item, Loop) else [item]


def _shuffled(ops, priorities):
    """The order that is nearest to the priorities and keeps every conflict as it is."""
    later = [
        [j for j in range(i + 1, len(ops)) if op.conflicts(ops[j])] for i, op in enumerate(ops)
    ]
    blockers = Counter(j for followers in later for j in followers)
    ready = sorted((priorities[i], i) for i in range(len(ops)) if not blockers[i])
    while ready:
        _, i = heapq.heappop(ready)
        yield ops[i]
        for j in later[i]:
            blockers[j] -= 1
            if not blockers[j]:
                heapq.heappush(ready, (priorities[j], j))


class _Block:
    """The instructions between two clears of the semaphores, and who waits for whom."""

    def __init__(self, ops, quiet):
        self.ops, self.quiet = ops, quiet
        self.signalling = {op for op in ops if op.signals in ("always", "immediate") or op.is_dma}
        self.semaphore, self.awaited = {}, {}
        self._signallers = defaultdict(list)
        self._known = {engine: {} for engine in ENGINES}
        """For each engine and semaphore, how many of its signallers are known to be complete."""
        self._implies = {}
        for number, op in enumerate(op for op in ops if op.is_dma):
            self.semaphore[op] = _DMA_SEMAPHORES[number % len(_DMA_SEMAPHORES)]
        for op in ops:
            self._place(op)

    def _must_follow(self, op, earlier):
        if earlier.name in self.quiet and earlier.site == op.site:
            return False
        reuses_semaphore = op.is_dma and self.semaphore[op] == self.semaphore[earlier]
        return reuses_semaphore or op.conflicts(earlier)

    def _place(self, op):
        own = self.semaphore.setdefault(op, SIGNALS.get(op.engine))
        known, awaited = self._known[op.engine], []
        for semaphore, signallers in self._signallers.items():
            unknown = range(len(signallers) - 1, known.get(semaphore, 0) - 1, -1)
            last = next((i for i in unknown if self._must_follow(op, signallers[i])), None)
            if last is None:
                continue
            producer = signallers[last]
            if producer.signals == "rarely":
                producer = next((o for o in signallers[last:] if o in self.signalling), producer)
            self.signalling.add(producer)
            awaited.append(producer)
            for other, count in self._implies[producer].items():
                known[other] = max(known.get(other, 0), count)
        self.awaited[op] = awaited
        self._signallers[own].append(op)
        self._implies[op] = known | {own: len(self._signallers[own])}


class Program:
    """Five streams for `source`, a list of instructions, calls and loops in program order.

    `moves` puts an instruction behind another, by name, and `jitter` moves all of them at random.
    Between blocks the semaphores are cleared by "all" engines, by "each" for its own, or by one.
    """

    def __init__(self, source, *, moves=None, jitter=0, seed=None, clears="all", labelled=False):
        self.source, self._clears = source, clears
        self._moves, self._jitter = moves or {}, jitter
        self._rng = None if seed is None else random.Random(seed)
        self.calls = list(dict.fromkeys(c for c in unrolled(source) if isinstance(c, Call)))
        self.streams = {engine: [] for engine in ENGINES}
        self.ops = {engine: {} for engine in ENGINES}
        """By slot index."""
        self._everywhere(asm.slot(0xB1), *[asm.label(0)] * labelled)
        straight = []
        for number, item in enumerate(source, 1):
            if not isinstance(item, Loop):
                straight.append(item)
                continue
            self._block(straight)
            self._loop(item, number)
            straight = []
        self._block(straight)

    def index(self, name):
        """The slot of an instruction in its engine's stream."""
        return next(i for ops in self.ops.values() for i, op in ops.items() if op.name == name)

    def patch(self, name, *fields):
        engine = next(
            op.engine for ops in self.ops.values() for op in ops.values() if op.name == name
        )
        stream, index = self.streams[engine], self.index(name)
        stream[index] = asm.patched(stream[index], *fields)

    def insert(self, engine, index, *codes):
        self.streams[engine][index:index] = codes
        self.ops[engine] = {i + len(codes) * (i >= index): op for i, op in self.ops[engine].items()}

    def _everywhere(self, *codes):
        for stream in self.streams.values():
            stream += codes

    def _loop(self, loop, number):
        self._boundary()
        self._everywhere(asm.zero_register(7), asm.label(number))
        self._block(loop.body)
        self._boundary()
        for stream in self.streams.values():
            stream += [asm.count_up(7), asm.hint(len(stream) + 2)]
            stream.append(asm.branch_below(7, loop.trips, number))

    def _boundary(self):
        self._everywhere(asm.DRAIN, asm.BARRIER)
        for engine, stream in self.streams.items():
            if self._clears == "each":
                own = [SIGNALS[engine]] if engine in SIGNALS else _DMA_SEMAPHORES
                stream.append(asm.clear_mask(own))
            elif self._clears in ("all", engine):
                stream.append(asm.clear(3, 255))
        self._everywhere(asm.DRAIN, asm.BARRIER)

    def _ordered(self, ops):
        if self._jitter:
            spread = [self._jitter * (1 if op.site is None else 0.3) for op in ops]
            return list(_shuffled(ops, [self._rng.gauss(i, by) for i, by in enumerate(spread)]))
        order, named = list(ops), {op.name: op for op in ops}
        for name, behind in self._moves.items():
            if name in named:
                order.remove(named[name])
                order.insert(order.index(named[behind]) + 1, named[name])
        if order != ops:
            legal = list(_shuffled(ops, [order.index(op) for op in ops]))
            assert legal == order, "no compiler would move an instruction across a conflict"
        return order

    def _block(self, items):
        quiet = {name for call in self.calls for name in call.quiet}
        block = _Block(self._ordered(expanded(items)), quiet)
        totals, reached = Counter(), {}
        for op in block.ops:
            waits = [(block.semaphore[other], reached[other]) for other in block.awaited[op]]
            if self._rng is not None:
                self._rng.shuffle(waits)
            semaphore = block.semaphore[op]
            totals[semaphore] += self._emit(op, waits, semaphore, op in block.signalling)
            reached[op] = totals[semaphore]
        transfers = [(n, total) for n, total in totals.items() if n in _DMA_SEMAPHORES]
        self.streams["sp"] += [asm.waiting(asm.slot(0xA4), *wait) for wait in transfers]

    def _emit(self, op, waits, semaphore, signals):
        """Returns what the instruction adds to its semaphore."""
        stream, code, amount = self.streams[op.engine], op.code, int(signals)
        inline = waits.pop() if waits and (self._rng is None or self._rng.random() < 0.8) else None
        for start in range(0, len(waits), 2):
            stream.append(asm.event(*waits[start : start + 2]))
        if inline:
            code = asm.waiting(code, *inline)
        if op.is_dma:
            code, amount = asm.patched(code, (13, "B", semaphore)), 16
        elif op.signals == "immediate":
            # The slot has one value field, so its threshold is also its amount.
            amount = inline[1] if inline else 2
            code = asm.signalling(code, semaphore, amount)
        elif signals:
            code = asm.signalling(code, semaphore)
        self.ops[op.engine][len(stream)] = op
        stream += [code, op.extension] if op.extension else [code]
        return amount
