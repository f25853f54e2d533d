"""Finds rounds of `max8` and `nc_match_replace8` by following what each view holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np
from xdsl.ir import Operation

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.irregular.sort import ROUND, SortResult
from gpsimd_compiler.dialects.nki.views import Pattern, merged_pattern, pattern_offsets
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.dependences import NOBODY, Edges, Read, Step, dependences
from gpsimd_compiler.passes.analysis.footprints import (
    first_partition,
    lane_bytes,
    lane_offsets,
    storage_of,
)
from gpsimd_compiler.sim.interpreter.floats import rounded

_POSITION_TYPES = (DType.uint16, DType.int16, DType.uint32, DType.int32, DType.float32)
_SLOTS = tuple(range(ROUND))


class Piece(NamedTuple):
    """A result of a round, as one step writes it."""

    step: int
    view: nki.View
    result: SortResult
    slots: tuple[int, ...] = _SLOTS
    """Which of the round's eight each lane holds. It does not apply to the remaining keys."""
    is_exact: bool = True


@dataclass(eq=False)
class Round:
    step: int
    """Its `max8`."""
    keys: Read
    earlier: int = 0
    """How many keys were struck out before it."""
    replacement: float | None = None
    """As the tile holds it. None if the round strikes nothing out."""
    pieces: list[Piece] = field(default_factory=list[Piece])
    next: Round | None = None


class Outside(NamedTuple):
    """What the rest of the kernel does with a piece."""

    is_read: bool
    first_touch: int
    """The first later step that overwrites it, or that reads it and is not a member."""


def _holds(wide: DType, narrow: DType) -> bool:
    """Whether it has every value that a key of the other type can have, which is a float32."""
    if wide.is_integer and narrow.is_integer:
        return wide.limits[0] <= narrow.limits[0] and narrow.limits[1] <= wide.limits[1]
    return wide in (narrow, DType.float32)


@lru_cache(maxsize=64)
def _repeats(pattern: Pattern) -> bool:
    return len(np.unique(offsets := pattern_offsets(pattern))) < len(offsets)


@lru_cache(maxsize=64)
def _as_stored(number: str, dtype: DType) -> float:
    """The number comes as text, since a cache would take -0.0 for 0.0."""
    with np.errstate(all="ignore"):
        value = np.array([float(number)], np.float32)
        return float(value[0] if np.isnan(value[0]) else rounded(value, dtype)[0])


def _is_plain(op: nki.InstructionOp) -> bool:
    """Whether it could be part of a round, with copies standing in for its accesses."""
    for access in op.accesses():
        view = access.target
        if not isinstance(view, nki.View) or view.index is not None or view.dtype.is_opaque:
            return False
        if view.buffer is nki.Buffer.psum and first_partition(view):
            return False
        if nki.Effect.WRITE not in access.effect:
            continue
        if not view.buffer.on_chip and view.lanes > ROUND:
            return False
        if _repeats(view.pattern[1:] if view.buffer.on_chip else view.pattern):
            return False
    return True


def _overlap(first: nki.View, second: nki.View) -> bool:
    if storage_of(first) != storage_of(second):
        return False
    return bool(np.isin(lane_bytes(first), lane_bytes(second)).any())


def _version(view: nki.View, writers: frozenset[int]) -> Hashable:
    """Equal for two accesses that find the same elements with the same contents."""
    lanes = merged_pattern(view.pattern[1:])
    pitch = view.pattern[0][0] if view.rows > 1 else 0
    return view.tensor, view.dtype, view.offset, view.rows, pitch, lanes, writers


class _Matcher:
    def __init__(self, ops: Sequence[Operation], edges: Sequence[Edges]) -> None:
        self._edges = edges
        self.firsts: list[Round] = []
        self._pieces: dict[int, list[tuple[Round, Piece]]] = defaultdict(list)
        self._left_by: dict[Hashable, Round] = {}
        self._copy_of: dict[Hashable, Hashable] = {}
        visits = {
            "max8": self._max8,
            "nc_match_replace8": self._replace,
            "nc_find_index8": self._find,
            "tensor_copy": self._copy,
            "dma_copy": self._copy,
        }
        for step, op in enumerate(ops):
            if isinstance(op, nki.InstructionOp) and op.instruction in visits and _is_plain(op):
                visits[op.instruction](step, op)

    def _add(self, round: Round, piece: Piece) -> None:
        round.pieces.append(piece)
        if piece.result is SortResult.remaining:
            self._left_by[_version(piece.view, frozenset([piece.step]))] = round
        elif piece.is_exact:
            self._pieces[piece.step].append((round, piece))

    def _keys(self, read: Read) -> Hashable:
        version = _version(read.view, read.writers)
        return self._left_by.get(version) or self._copy_of.get(version, version)

    def _result(self, read: Read) -> tuple[Round, Piece] | None:
        """The lanes of a piece that a read finds, if it finds nothing else."""
        view = read.view
        if len(read.writers) != 1 or not view.buffer.on_chip:
            return None
        for round, piece in self._pieces.get(next(iter(read.writers)), ()):
            if len({(v.tensor, v.dtype, v.rows) for v in (piece.view, view)}) > 1:
                continue
            slots = dict(zip(lane_offsets(piece.view).tolist(), piece.slots, strict=True))
            offsets: list[int] = lane_offsets(view).tolist()
            if piece.view.first_partition == view.first_partition and slots.keys() >= {*offsets}:
                return round, piece._replace(slots=tuple(slots[offset] for offset in offsets))
        return None

    def _searched_round(self, step: int) -> Round | None:
        """The round whose eight largest keys a step looks for, among that round's own keys."""
        if (found := self._result(self._edges[step].read("vals"))) is None:
            return None
        round, piece = found
        is_same = self._keys(self._edges[step].read("data")) == self._keys(round.keys)
        is_largest = (piece.result, piece.slots) == (SortResult.values, _SLOTS)
        return round if is_same and is_largest else None

    def _max8(self, step: int, op: nki.InstructionOp) -> None:
        keys, dst = self._edges[step].read("src"), op.view("dst")
        if not isinstance(before := self._keys(keys), Round):
            self.firsts.append(round := Round(step, keys))
        else:
            round = before.next = before.next or Round(step, keys, before.earlier + ROUND)
        is_exact = _holds(dst.dtype, keys.view.dtype)
        self._add(round, Piece(step, dst, SortResult.values, is_exact=is_exact))

    def _find(self, step: int, op: nki.InstructionOp) -> None:
        round, dst = self._searched_round(step), op.view("dst")
        if round is not None and dst.dtype in _POSITION_TYPES:
            self._add(round, Piece(step, dst, SortResult.places))

    def _replace(self, step: int, op: nki.InstructionOp) -> None:
        round, dst = self._searched_round(step), op.view("dst")
        if round is None or round.replacement is not None:
            return
        if not _holds(dst.dtype, op.view("data").dtype):
            return
        if isinstance(positions := op.arguments["dst_idx"], nki.View):
            if positions.dtype not in _POSITION_TYPES or _overlap(positions, dst):
                return
            self._add(round, Piece(step, positions, SortResult.claims))
        round.replacement = _as_stored(repr(float(cast(float, op.arguments["imm"]))), dst.dtype)
        self._add(round, Piece(step, dst, SortResult.remaining))

    def _copy(self, step: int, op: nki.InstructionOp) -> None:
        read, dst = self._edges[step].read("src"), op.view("dst")
        src = read.view
        if dst.rows != src.rows or storage_of(dst) == storage_of(src):
            return
        if (found := self._result(read)) is not None:
            round, piece = found
            is_run = set(np.diff(piece.slots).tolist()) in ({1}, {-1}, set())
            if not is_run or (not dst.buffer.on_chip and dst.dtype is not src.dtype):
                return
            is_position = piece.result is not SortResult.values
            is_exact = dst.dtype in _POSITION_TYPES if is_position else _holds(dst.dtype, src.dtype)
            is_exact &= dst.buffer.on_chip
            self._add(round, piece._replace(step=step, view=dst, is_exact=is_exact))
        elif dst.buffer.on_chip and dst.dtype is src.dtype:
            if isinstance(keys := self._keys(read), Round):
                self._add(keys, Piece(step, dst, SortResult.remaining))
            else:
                self._copy_of[_version(dst, frozenset([step]))] = keys


class Sorts:
    """The sorts of a kernel, each as its rounds."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        # Each write gets a step of its own, since one instruction writes keys and positions.
        parts: list[tuple[int, Hashable, Step]] = []
        for step, op in enumerate(ops):
            accesses = Step.of(op).accesses
            parts.append((step, None, Step([a for a in accesses if a.effect is nki.Effect.READ])))
            parts += [(step, a.target, Step([a])) for a in accesses if nki.Effect.WRITE in a.effect]
        steps = {NOBODY: NOBODY} | {number: part[0] for number, part in enumerate(parts)}
        self._end, edges = len(ops), [Edges() for _ in ops]
        self._readers: dict[tuple[int, Hashable], list[int]] = defaultdict(list)
        self._overwriter: dict[tuple[int, Hashable], int] = {}
        found = dependences([part[2] for part in parts])
        for (step, _, _), edge in zip(parts, found, strict=True):
            for read in edge.reads:
                writers = frozenset(steps[writer] for writer in read.writers)
                edges[step].reads.append(Read(read.parameter, read.view, writers, None))
            for writer in edge.after_writes:
                self._readers[parts[writer][:2]].append(step)
            for writer in edge.overwrites_writes:
                self._overwriter.setdefault(parts[writer][:2], step)
        self.found = [
            rounds
            for first in _Matcher(ops, edges).firsts
            for rounds in self._cut(first)
            if len(rounds) > 1 or (first.keys.view.lanes == ROUND and first.replacement is not None)
        ]

    def outside(self, piece: Piece, members: set[int]) -> Outside:
        key = piece.step, piece.view
        readers = [step for step in self._readers.get(key, ()) if step not in members]
        first_touch = min([*readers, self._overwriter.get(key, self._end)])
        return Outside(bool(readers) or not piece.view.buffer.on_chip, first_touch)

    def _cut(self, first: Round) -> Iterator[list[Round]]:
        """A sort ends where others read its keys, its replacement changes or no eight are left."""
        chain = [first]
        while (last := chain[-1].next) is not None and last.earlier + ROUND <= last.keys.view.lanes:
            chain.append(last)
        members, rounds = member_steps(chain), list[Round]()
        for round in chain:
            if rounds and repr(round.replacement) not in ("None", repr(rounds[0].replacement)):
                yield rounds
                rounds = []
            rounds.append(round)
            left = (piece for piece in round.pieces if piece.result is SortResult.remaining)
            strikes_again = round.next is not None and round.next.replacement is not None
            if strikes_again and any(self.outside(piece, members).is_read for piece in left):
                yield rounds
                rounds = []
        if rounds:
            yield rounds


def member_steps(rounds: Sequence[Round]) -> set[int]:
    return {piece.step for round in rounds for piece in round.pieces}
