"""Making one copy of several that move evenly spaced pieces between the same two tensors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from xdsl.ir import Operation

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.views import merged_pattern
from gpsimd_compiler.passes.analysis.dependences import Step, dependences

_MOST_AXES = 2
"""Beside the rows, so that a joined copy has no more than three dimensions."""


class _Axis(NamedTuple):
    length: int
    dst: int
    src: int
    """The two strides."""


class _Shape(NamedTuple):
    """How the elements of a copy pair up."""

    rows: _Axis
    axes: tuple[_Axis, ...]

    def repeated(self, step: _Axis) -> _Shape:
        first, *rest = self.axes
        if first.length == 1:
            return _Shape(self.rows, (step,))
        if (step.dst, step.src) == (first.dst * first.length, first.src * first.length):
            return _Shape(self.rows, (first._replace(length=first.length * step.length), *rest))
        return _Shape(self.rows, (step, *self.axes))


def _shape(copy: nki.InstructionOp) -> _Shape | None:
    dst, src = copy.view("dst"), copy.view("src")
    if dst.index is not None or src.index is not None or dst.rows != src.rows:
        return None
    for patterns in (
        [merged_pattern(v.pattern[1:]) for v in (dst, src)],
        [dst.pattern[1:], src.pattern[1:]],
    ):
        if [count for _, count in patterns[0]] == [count for _, count in patterns[1]]:
            axes = tuple(_Axis(n, a, b) for (a, n), (b, _) in zip(*patterns, strict=True))
            is_plain = len(axes) == 1 or all(axis.length > 1 for axis in axes)
            rows = _Axis(dst.rows, dst.pattern[0][0], src.pattern[0][0])
            return _Shape(rows, axes) if is_plain else None
    return None


def _step(earlier: nki.InstructionOp, later: nki.InstructionOp, count: int) -> _Axis:
    return _Axis(count, *(later.view(p).offset - earlier.view(p).offset for p in ("dst", "src")))


def _alike(copies: Sequence[nki.InstructionOp]) -> Iterator[tuple[_Shape, list[nki.InstructionOp]]]:
    """Copies that differ only in their offsets within the same partitions."""
    groups: dict[tuple[_Shape, Hashable], list[nki.InstructionOp]] = defaultdict(list)
    for copy in copies:
        if (shape := _shape(copy)) is None:
            continue
        settings = tuple(
            (name, a.tensor, a.dtype, a.buffer.on_chip and a.first_partition)
            if isinstance(a, nki.View)
            else (name, repr(a))
            for name, a in copy.given_arguments.items()
        )
        groups[shape, (copy.instruction, settings, tuple(copy.attributes))].append(copy)
    for (shape, _), group in groups.items():
        if len(group) > 1:
            yield shape, sorted(group, key=lambda copy: copy.view("dst").offset)


class _Order:
    """Where ops may stand, given where those joined so far have gone."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        self.position = {op: step for step, op in enumerate(ops)}
        self._before: dict[Operation, list[Operation]] = {}
        self._after: dict[Operation, list[Operation]] = defaultdict(list)
        for op, edges in zip(ops, dependences([Step.of(op) for op in ops]), strict=True):
            self._before[op] = [ops[step] for step in edges.predecessors]
            for earlier in self._before[op]:
                self._after[earlier].append(op)

    def gather(self, run: Sequence[nki.InstructionOp]) -> tuple[int, int]:
        """How many copies from the front can stand together, and in the place of which op."""
        end = len(self.position)
        first, last, earliest, latest, found = end, -1, -1, end, (0, 0)
        taken = set[Operation]()
        for count, copy in enumerate(run, 1):
            before, after = self._before[copy], self._after[copy]
            first, last = min(first, self.position[copy]), max(last, self.position[copy])
            earliest = max([earliest, *(self.position[op] for op in before)])
            latest = min([latest, *(self.position[op] for op in after)])
            if not taken.isdisjoint([*before, *after]) or (first <= earliest and latest <= last):
                break
            taken.add(copy)
            found = (count, first if earliest < first else last)
        return found


def _evenly_spaced(
    shape: _Shape, copies: list[nki.InstructionOp], dense_only: bool
) -> list[nki.InstructionOp]:
    """The longest run at the front that one pair of patterns describes."""
    step = _step(copies[0], copies[1], 2)
    axes = shape.repeated(step).axes
    is_dense = [(axis.dst, axis.src) for axis in axes] == [(1, 1)]
    if min(step) <= 0 or len(axes) > _MOST_AXES or (dense_only and not is_dense):
        return copies[:1]
    count = 2
    while count < len(copies) and _step(copies[count - 1], copies[count], 2) == step:
        count += 1
    return copies[:count]


def _join(shape: _Shape, run: Sequence[nki.InstructionOp]) -> nki.InstructionOp:
    first = run[0]
    axes = (shape.rows, *shape.repeated(_step(first, run[1], len(run))).axes)
    dst = replace(first.view("dst"), pattern=tuple((axis.dst, axis.length) for axis in axes))
    src = replace(first.view("src"), pattern=tuple((axis.src, axis.length) for axis in axes))
    joined = type(first).of(first.given_arguments | {"dst": dst, "src": src})
    joined.location = first.location
    joined.attributes.update(first.attributes)
    return joined


def with_joined_copies(
    ops: Sequence[Operation], copies: Sequence[nki.InstructionOp], dense_only: bool = False
) -> list[Operation] | None:
    """The ops of a block with runs of `copies` joined, if there are any. The block is unchanged."""
    order, gone, joined = None, set[Operation](), dict[int, Operation]()
    for shape, rest in _alike(copies):
        while len(rest) > 1:
            if len(run := _evenly_spaced(shape, rest, dense_only)) > 1:
                order = order or _Order(ops)
                count, place = order.gather(run)
                if len(run := run[:count]) > 1:
                    order.position |= dict.fromkeys(run, place)
                    gone.update(run)
                    joined[place] = _join(shape, run)
            rest = rest[len(run) :]
    kept = [joined.get(step, op) for step, op in enumerate(ops)]
    return [op for op in kept if op not in gone] if joined else None
