"""Writing the results of `irregular.compact`: the list of pairs, and how many batches it fills."""

from __future__ import annotations

import math
from collections.abc import Sequence

from gpsimd_compiler.dialects.irregular.compact import CompactOp, CompactSettings
from gpsimd_compiler.passes.operators.code import Array, Fragment, Number, Tile
from gpsimd_compiler.passes.operators.words import Word

BLANK_WORDS = 128


class PairList:
    """A core collects up to `most` pairs in a local array, and then copies them into the list."""

    def __init__(self, code: Fragment, op: CompactOp, outs: Sequence[Tile], most: int) -> None:
        self._code, self._pairs, self._batches = code, outs[0], outs[1:]
        self._settings: CompactSettings = op.settings
        (self._height, self._width), self._capacity = op.outs[0].shape, op.capacity
        self._found = code.array("found", 2 * most)

    def append(self, end: Word, row: Word, place: Word) -> Word:
        """`end` counts the words that are collected. Returns the next."""
        self._found[end] = row.min(self._settings.bound - 1) if self._settings.bound else row
        self._found[end + 1] = place
        return end + 2

    def pad_collected(self, end: Word, count: Word, expected: float) -> None:
        """Appends padding until there are `count` pairs, of which it adds about `expected`."""
        with self._code.loop("word", end, count * 2, 2, trips=expected) as word:
            self._found[word], self._found[word + 1] = 0, self._settings.padding

    def blank(self) -> Array:
        """Pairs of padding, for `clear`."""
        code, words = self._code, min(BLANK_WORDS, self._width)
        blank, step = code.array("blank", words), math.gcd(words, 16)
        with code.loop("word", 0, words, step) as word:
            for number in range(step):
                blank[word + number] = self._settings.padding if number % 2 else 0
        return blank

    def clear(self, blank: Array, cores: int) -> None:
        """Queues the copies with which so many cores fill the whole list with padding."""
        code, words = self._code, min(BLANK_WORDS, self._width)
        expected = -(-self._height // cores) * self._width / -(-self._width // words)
        with (
            code.share(self._height, cores) as (first, own),
            code.parts("column", self._width, self._width, words) as (column, length),
        ):
            place = self._pairs.at(first, column)
            code.copy(place, blank.at(pitch=0), length, own, expected=expected)

    def emit(self, position: Word, count: Word, expected: float) -> None:
        """One copy for each chunk that the pairs reach into, a pair to a partition."""
        code, height = self._code, self._height
        copies = expected / height + min(1, expected)
        done = code.variable("done", 0)
        with code.when(position + count > self._capacity, taken=0):
            code.fail()
            done.set(count)
        with code.repeat(lambda: done.get() < count, trips=copies):
            at = (position + done.get()).named("at")
            partition = (at % height).named("partition")
            length = (count - done.get()).min(height - partition).named("length")
            code.copy(
                self._pairs.at(partition, at // height * 2),
                self._found.at(done.get() * 2),
                2,
                length,
                expected=2 * expected / max(copies, 1),
            )
            done.set(done.get() + length)

    def scan(self, count: Number) -> tuple[Word, Word]:
        """The pairs of the cores before this one, and of all."""
        # No core may write hits until the padding under them has landed.
        self._code.wait()
        return self._code.scan(count)

    def report(self, total: Word) -> None:
        code, per_batch = self._code, self._height * self._settings.batch
        for batches in self._batches:
            with code.when(code.core.equals(0), taken=1):
                batches[0, 0] = (total.min(self._capacity) + (per_batch - 1)) // per_batch
