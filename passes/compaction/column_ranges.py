"""Ranges that tell the columns of hashed ids apart: past long division, and through HBM.

Intervals alone lose a remainder, since `x - q * p` is small only because q follows x. So the
instructions behind such a value are lifted into a map of their own, which `raise-remainders`
rewrites. The ranges are read off what it proves, and the map is thrown away.
"""

from __future__ import annotations

import heapq
from collections.abc import Hashable
from typing import NamedTuple, cast

import numpy as np
from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.passes.analysis.body_ranges import BodyRanges
from gpsimd_compiler.passes.analysis.dependences import NOBODY, Read
from gpsimd_compiler.passes.analysis.intervals import (
    IntRange,
    Lanes,
    Range,
    compact,
    constants,
    hull,
    lane,
)
from gpsimd_compiler.passes.analysis.kernel_ranges import Facts, KernelRanges, shape_key
from gpsimd_compiler.passes.analysis.obstacles import has_ranges
from gpsimd_compiler.passes.analysis.stored_elements import ELSEWHERE, stored_elements
from gpsimd_compiler.passes.maps.builder import BodyBuilder
from gpsimd_compiler.passes.maps.semantics import lift
from gpsimd_compiler.passes.raise_remainders import RaiseRemainders

_LONGEST_CHAIN = 64
"""Instructions. A chain starts after the last remainder that was proved, so this is ample."""


class _Input(NamedTuple):
    number: int
    port: irregular.Port


class _Constant(NamedTuple):
    values: tuple[float, ...]


_Operands = tuple[tuple[str, int | _Input | _Constant], ...]
"""By parameter. A number is that of an earlier instruction of the chain."""


class ColumnRanges(KernelRanges):
    def __init__(self, kernel: nki.KernelOp) -> None:
        self._estimates: set[int] = set()
        """The steps that follow from a rounded float, with no remainder proved since."""
        self._tried: set[int] = set()
        self._proved: set[int] = set()
        self._chains: dict[Hashable, Lanes | None] = {}
        super().__init__(kernel)

    def _analyse(self, position: int, op: Operation) -> Facts:
        """A value is sharpened when it leaves a chain of integer instructions."""
        if not isinstance(op, nki.InstructionOp):
            return super()._analyse(position, op)
        dst, reads = op.arguments.get("dst"), self.edges[position].reads
        is_integer = isinstance(dst, nki.View) and dst.dtype.is_integer
        for read in reads if self._estimates else ():
            if not is_integer or op.instruction == "dma_copy" or self._source(read) is None:
                self.sharpen(read)
        facts = super()._analyse(position, op)
        if _is_link(op, facts) and (
            (is_integer and _has_fractions(op))
            or any(self._source(read) in self._estimates for read in reads)
        ):
            self._estimates.add(position)
        return facts

    def sharpen(self, read: Read) -> None:
        """Tightens the ranges of the integers that a read finds, where they follow a remainder."""
        for step in sorted((read.writers & self._estimates) - self._tried):
            self._tried.add(step)
            facts, dst = self.facts[step], cast(nki.View, self.written[step])
            if dst.dtype.is_integer and (found := self._chain_ranges(step)) is not None:
                known = cast(Lanes, facts.result)
                lanes = range(max(len(found), len(known)))
                facts.result = compact(
                    min(lane(found, n), lane(known, n), key=_span) for n in lanes
                )
                self._estimates.remove(step)
                self._proved.add(step)

    def _source(self, read: Read) -> int | None:
        """The liftable step whose whole result this is."""
        step, *others = read.writers
        if others or step == NOBODY or self.written[step] != read.view:
            return None
        return step if _is_link(self.ops[step], self.facts[step]) else None

    def _chain(self, last: int) -> list[int]:
        """The nearest steps that lead to this one, in order."""
        chain, pending = set[int](), [-last]
        while pending and len(chain) < _LONGEST_CHAIN:
            if (step := -heapq.heappop(pending)) in chain:
                continue
            chain.add(step)
            for source in map(self._source, self.edges[step].reads):
                if source is not None and source not in self._proved:
                    heapq.heappush(pending, -source)
        return sorted(chain)

    def _chain_ranges(self, last: int) -> Lanes | None:
        numbers = {step: number for number, step in enumerate(self._chain(last))}
        inputs: dict[Hashable, _Input] = {}

        def operand(read: Read, known: Lanes) -> int | _Input | _Constant:
            if (values := constants(known)) is not None:
                return _Constant(tuple(values))
            if (source := self._source(read)) is not None and source in numbers:
                return numbers[source]
            view, overall = read.view, hull(known)
            is_unsigned = view.dtype.is_unsigned
            bounds = overall.bounds(is_unsigned) if isinstance(overall, IntRange) else None
            fresh = _Input(len(inputs), irregular.Port.within(view.dtype, view.lanes, bounds))
            return inputs.setdefault((view, read.writers), fresh)

        chain = [
            (
                cast(nki.InstructionOp, self.ops[step]),
                tuple(
                    (name, operand(self.edges[step].read(name), known))
                    for name, known in self.facts[step].operands.items()
                ),
            )
            for step in numbers
        ]
        key = tuple((op.name, op.uses_native_integers, shape_key(op), each) for op, each in chain)
        if key not in self._chains:
            self._chains[key] = _raised_ranges(chain, [each.port for each in inputs.values()])
        return self._chains[key]

    def _read(self, read: Read, facts: Facts) -> Lanes:
        overall = super()._read(read, facts)
        is_stored = not read.view.buffer.on_chip and NOBODY not in read.writers
        if not is_stored or not has_ranges(read.view.dtype) or self._shares_hbm:
            return overall
        return self._stored_lanes(read, facts) or overall

    def _stored_lanes(self, read: Read, facts: Facts) -> Lanes | None:
        """Each lane of a load is within the lanes that any of its stores put there."""
        found: list[list[Range]] = []
        for step in sorted(read.writers):
            if (elements := stored_elements(self.ops[step], read.view)) is None:
                return None
            source = self.edges[step].read("src")
            stored, found = self._read(source, facts), found or [[] for _ in elements.T]
            for ranges, column in zip(found, elements.T, strict=True):
                lanes: list[int] = np.unique(
                    column[column != ELSEWHERE] % source.view.lanes
                ).tolist()
                ranges += [lane(stored, number) for number in lanes]
        return compact(map(hull, found))


def _span(values: Range) -> float:
    return values.high - values.low


def _is_link(op: Operation, facts: Facts) -> bool:
    """Whether each row of its result is a known function of that row of its operands."""
    is_lifted = facts.obstacle is None and facts.result is not None
    return is_lifted and not nki.is_instruction(op, "dma_copy")


def _has_fractions(op: nki.InstructionOp) -> bool:
    return any(
        not each.dtype.is_integer if isinstance(each, nki.View) else not each.is_integer()
        for each in op.given_arguments.values()
        if isinstance(each, nki.View | float)
    )


def _raised_ranges(
    chain: list[tuple[nki.InstructionOp, _Operands]], ports: list[irregular.Port]
) -> Lanes | None:
    """Of the last instruction's result. None if there is no remainder behind it."""
    block = Block(arg_types=[irregular.element_type(port.dtype) for port in ports])
    builder, values = BodyBuilder(InsertPoint.at_end(block)), list[SSAValue]()
    for op, operands in chain:
        tiles: dict[str, SSAValue] = {}
        for name, operand in operands:
            if isinstance(operand, _Constant):
                element = irregular.element_type(op.view(name).dtype)
                tiles[name] = builder.constant(operand.values, element)
            elif isinstance(operand, _Input):
                tiles[name] = block.args[operand.number]
            else:
                tiles[name] = values[operand]
        values.append(lift(op, tiles, builder))
    builder.insert(end := irregular.YieldOp(values[-1]))
    dst = chain[-1][0].view("dst")
    result = irregular.Port(dst.dtype, dst.lanes)
    region = irregular.MapOp("chain", [dst.rows], ports, [result], Region(block))
    RaiseRemainders().apply(Context(), ModuleOp([region]))
    if not any(isinstance(op, arith.RemUIOp) for op in block.ops):
        return None
    return BodyRanges.of(region)[end.operands[0]]
