"""Operators for `irregular.histogram`. Each share has a core of its own, so none waits."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IndexType

from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.dialects.irregular.histogram import KEYS_IN_A_WORD, HistogramSettings
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.operators.code import Array, Code, DoesNotFit, Number
from gpsimd_compiler.passes.operators.words import Word
from gpsimd_compiler.target import Target

_Lookup = Callable[[Sequence[Word]], list[Word]]
"""From keys to their bins, several at once so that loads overlap. No bin is one past the last."""

_COPY_WORDS = 4096
_MOST_TABLE_BYTES = 2048
_LONGEST_UNROLLED_GROUP = 16
_BATCH = 4
_BYTES = 256


def _table(code: Code, name: str, values: Sequence[int]) -> Array:
    return code.data(name, values, 8 if max(values) < 256 else 16)


def _neighbours(array: Array, first: Word, count: int) -> list[Word]:
    """With the offsets as part of each address, where they cost nothing."""
    add = array.builder.add
    start = add(arith.IndexCastOp(first.value, IndexType()))
    places = [start, *(add(arith.AddiOp(array.builder.index(n), start)) for n in range(1, count))]
    return [Word(array.builder, add(memref.LoadOp.get(array.memory, [at]))) for at in places]


def _by_cells(code: Code, edges: Sequence[int], slots: list[int], dtype: DType) -> _Lookup | None:
    """Cuts the keys between the outer edges into cells of one width, each within one bin."""
    first, span = edges[0], edges[-1] - edges[0]
    width = math.gcd(*(edge - first for edge in edges)) or 1
    if span // width > _MOST_TABLE_BYTES:
        return None
    has_one_outside = slots[0] == slots[-1]
    if not has_one_outside and (first - width < dtype.limits[0] or span + width >= 2**32):
        return None
    if not has_one_outside:
        first, span = first - width, span + width
    if width & (width - 1) and span // (width & -width) < _MOST_TABLE_BYTES // 2:
        width &= -width  # A longer table saves a division.
    cells = [slots[bisect_right(edges, key)] for key in range(first, first + span + 1, width)]
    table = None if cells == list(range(len(cells))) else _table(code, "bin_of", cells)

    def cell(key: Word) -> Word:
        if not has_one_outside:
            key = key.combined(arith.MaxUIOp if dtype.is_unsigned else arith.MaxSIOp, first)
        offset = (key - first).min(span)
        return offset // width if width & (width - 1) else offset >> width.bit_length() - 1

    def lookup(keys: Sequence[Word]) -> list[Word]:
        found = [cell(key) for key in keys]
        return found if table is None else [table[each] for each in found]

    return lookup


def _by_search(code: Code, edges: Sequence[int], slots: list[int], dtype: DType) -> _Lookup:
    """A binary search without branches."""
    firsts = code.data("firsts", [edge % 2**32 for edge in (dtype.limits[0], *edges)])
    table, at_least = _table(code, "bin_of", slots), "uge" if dtype.is_unsigned else "sge"

    def lookup(keys: Sequence[Word]) -> list[Word]:
        places, length = [code.word(0) for _ in keys], len(slots)
        while length > 1:
            probes = [place + length // 2 for place in places]
            bounds = [firsts[probe] for probe in probes]
            places = [
                key.compared(at_least, bound).pick(probe, place)
                for key, bound, probe, place in zip(keys, bounds, probes, places, strict=True)
            ]
            length -= length // 2
        return [table[place] for place in places]

    return lookup


def _bytes(word: Word) -> list[Word]:
    return [word & 0xFF, word >> 8 & 0xFF, word >> 16 & 0xFF, word >> 24]


def _by_byte(code: Code, edges: Sequence[int], slots: list[int]) -> _Lookup:
    table = _table(code, "bin_of", [slots[bisect_right(edges, key)] for key in range(_BYTES)])
    return lambda keys: [table[key] for key in keys]


def _bytes_are_bins(settings: HistogramSettings) -> bool:
    """Whether packed keys can index the counts themselves, with those of no bin around them."""
    in_order = settings.slots == (-1, *range(settings.bins), -1)
    return settings.packed and in_order and settings.edges[-1] - settings.edges[0] == settings.bins


class _Counting:
    def __init__(self, op: irregular.HistogramOp) -> None:
        self._settings: HistogramSettings = op.settings
        settings, dtype = self._settings, op.ins[0].dtype
        self._code = code = Code(op, ["keys", "results"])
        self._rows, self._columns = op.ins[0].shape
        self._share = -(-self._rows // settings.shares)
        blocks = -(-self._share // (_COPY_WORDS // self._columns))
        self._block = -(-self._share // blocks)
        self._keys = code.array("own", self._block * self._columns)
        self._per_word = KEYS_IN_A_WORD if settings.packed else 1
        is_direct = _bytes_are_bins(settings)
        self._first = settings.edges[0] if is_direct else 0
        self._counters = _BYTES if is_direct else settings.bins + 1
        self._counts = code.array("counts", max(self._first + settings.width, self._counters))
        self._seen = None
        if settings.group > _LONGEST_UNROLLED_GROUP:
            self._seen = code.array("last_group", self._counters)
        slots = [settings.bins if slot < 0 else slot for slot in settings.slots]
        arguments = (code, settings.edges, slots, dtype)
        self._lookup: _Lookup = list
        if not settings.packed:
            self._lookup = _by_cells(*arguments) or _by_search(*arguments)
        elif not is_direct:
            self._lookup = _by_byte(code, settings.edges, slots)

    def build(self) -> gpsimd.OperatorOp:
        code, settings = self._code, self._settings
        with code.when(code.core < settings.shares):
            if self._block * settings.shares == self._rows:
                top = code.core * self._share if settings.shares > 1 else 0
                self._count_rows(top, self._block, self._clear)
            else:
                self._clear()
                first = (code.core * self._share).named("first")
                end = (first + self._share).min(self._rows).named("end")
                trips = self._share / self._block
                with code.loop("top", first, end, self._block, trips=trips) as top:
                    self._count_rows(top, (end - top).min(self._block).named("rows"), lambda: None)
            if settings.sums:
                self._add_up()
            place = code.tiles[1].at(0, code.core * settings.width)
            code.wait(code.copy(place, self._counts.at(self._first), settings.width))
        return code.finish()

    def _clear(self) -> None:
        with self._code.loop("bin", 0, self._counters, unroll=16) as bin:
            self._counts[bin] = 0
            if self._seen is not None:
                self._seen[bin] = -1

    def _count_rows(self, top: Number, rows: Number, meanwhile: Callable[[], None]) -> None:
        code, group, most = self._code, self._settings.group, self._block * self._columns
        source = code.tiles[0].at(top)
        ticket = code.copy(self._keys.at(), source, self._columns, rows, expected=most)
        meanwhile()
        code.wait(ticket)
        step = max(1, group // self._per_word)
        if group == 1 and not self._settings.packed:
            step = math.gcd(most if isinstance(rows, int) else self._columns, _BATCH)
        with code.loop("at", 0, rows * self._columns, step, trips=most / step) as at:
            if self._seen is not None:
                self._count_long_group(self._seen, at, (at + top * self._columns).named("group"))
                return
            bins = self._bins(at, step)
            # All of a group is read before any is written, so a repeated bin gains only one.
            for together in (bins[first : first + group] for first in range(0, len(bins), group)):
                before = [self._counts[bin].named("count") for bin in together]
                for bin, count in zip(together, before, strict=True):
                    self._counts[bin] = count + 1

    def _bins(self, at: Word, words: int) -> list[Word]:
        keys = [word.named("loaded") for word in _neighbours(self._keys, at, words)]
        if self._settings.packed:
            keys = [key for word in keys for key in _bytes(word)]
        return [bin.named("bin") for bin in self._lookup(keys)]

    def _count_long_group(self, seen: Array, at: Word, stamp: Word) -> None:
        words = self._settings.group // self._per_word
        step = math.gcd(words, _BATCH // self._per_word)
        with self._code.loop("lane", 0, words, step) as lane:
            for bin in self._bins(at + lane, step):
                last, count = seen[bin].named("last"), self._counts[bin].named("count")
                seen[bin] = stamp
                self._counts[bin] = count + last.differs(stamp).as_word()

    def _add_up(self) -> None:
        code, bins = self._code, self._settings.bins
        total, step = code.variable("total", 0), math.gcd(bins, _BATCH)
        with code.loop("bin", self._first, self._first + bins, step) as bin:
            counts = [count.named("count") for count in _neighbours(self._counts, bin, step)]
            running = total.get()
            for lane, count in enumerate(counts):
                self._counts[bin + (bins + lane)] = running
                running = (running + count).named("sum")
            total.set(running)
        self._counts[self._first + 2 * bins] = total.get()


def candidates(op: irregular.HistogramOp, target: Target) -> Iterator[gpsimd.OperatorOp]:
    settings: HistogramSettings = op.settings
    for what, count in (("keys in a row", op.ins[0].shape[1]), ("results", settings.width)):
        if count > _COPY_WORDS:
            raise DoesNotFit(f"its {count} {what} are more than the {_COPY_WORDS} of one copy")
    if settings.shares > target.cores:
        raise DoesNotFit(f"its {settings.shares} shares are more than the {target.cores} cores")
    yield _Counting(op).build()
