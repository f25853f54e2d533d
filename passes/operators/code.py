"""Building an operator in `gpsimd`, `scf`, `memref` and `arith`, as if writing its C++."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, cast

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import (
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    f64,
    i32,
    i64,
)
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce

from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.dialects.gpsimd.transfers import memory_element_bytes
from gpsimd_compiler.dialects.locations import located
from gpsimd_compiler.passes.maps.stage_loops import LoopBuilder
from gpsimd_compiler.passes.operators.words import Flag, Word, word_value

Number = Word | int


class DoesNotFit(Exception):
    """No operator can be built. The message names the limit, in the user's terms."""


class Place(NamedTuple):
    """One end of a copy; see `gpsimd.End`."""

    memory: SSAValue
    partition: Number
    offset: Number
    pitch: int | None


@dataclass(frozen=True)
class _Memory:
    builder: LoopBuilder
    memory: SSAValue

    def _widened(self, element: SSAValue) -> Word:
        if element.type != i32:
            element = self.builder.add(arith.ExtUIOp(element, i32))
        return Word(self.builder, element)

    def _narrowed(self, word: Number) -> SSAValue:
        value, bits = word_value(self.builder, word), 8 * memory_element_bytes(self.memory)
        return value if bits == 32 else self.builder.add(arith.TruncIOp(value, IntegerType(bits)))


class Tile(_Memory):
    """A tile of the call. Indexing it by `[partition, column]` is one slow access to SBUF."""

    def __getitem__(self, at: tuple[Number, Number]) -> Word:
        place = (word_value(self.builder, number) for number in at)
        return self._widened(self.builder.add(gpsimd.LoadOp(self.memory, *place)))

    def __setitem__(self, at: tuple[Number, Number], word: Number) -> None:
        place = [word_value(self.builder, number) for number in at]
        self.builder.insert(gpsimd.StoreOp(self._narrowed(word), self.memory, *place))

    def at(self, partition: Number = 0, column: Number = 0, pitch: int | None = None) -> Place:
        return Place(self.memory, partition, column, pitch)


class Array(_Memory):
    """A flat buffer. Narrow elements are zero-extended when read and truncated when written."""

    def _index(self, index: Number) -> SSAValue:
        if isinstance(index, int):
            return self.builder.index(index)
        return self.builder.add(arith.IndexCastOp(index.value, IndexType()))

    def __getitem__(self, index: Number) -> Word:
        return self._widened(self.builder.add(memref.LoadOp.get(self.memory, [self._index(index)])))

    def __setitem__(self, index: Number, word: Number) -> None:
        value = self._narrowed(word)
        self.builder.insert(memref.StoreOp.get(value, self.memory, [self._index(index)]))

    def at(self, offset: Number = 0, pitch: int | None = None) -> Place:
        return Place(self.memory, 0, offset, pitch)


class Variable(_Memory):
    """A word that changes. It is a buffer of no dimensions, which C++ keeps in a register."""

    def get(self) -> Word:
        return self._widened(self.builder.add(memref.LoadOp.get(self.memory, [])))

    def set(self, word: Number) -> None:
        self.builder.insert(memref.StoreOp.get(self._narrowed(word), self.memory, []))


def _expecting(op: Operation, name: str, number: float | None) -> None:
    if number is not None:
        op.attributes[name] = FloatAttr(float(number), f64)


class Fragment:
    """Part of an operator. `trips`, `taken` and `expected` only inform the estimate."""

    def __init__(self, builder: LoopBuilder) -> None:
        self.builder = builder
        self.core = Word(builder, builder.add(gpsimd.CoreOp(), "core"))

    def word(self, number: Number) -> Word:
        return Word(self.builder, word_value(self.builder, number))

    def array(self, name: str, count: int, bits: int = 32) -> Array:
        """On the stack, with undefined contents. Declare it outside loops."""
        buffer = memref.AllocaOp.get(IntegerType(bits), shape=[count])
        return Array(self.builder, self.builder.add(buffer, name))

    def data(self, name: str, values: Sequence[int], bits: int = 32) -> Array:
        table = gpsimd.DataOp(MemRefType(IntegerType(bits), [len(values)]), values)
        return Array(self.builder, self.builder.add(table, name))

    def hbm(self, params: Tile, number: int, name: str, count: int, bits: int = 32) -> Array:
        """A read-only tensor that the runner mapped. Copy from it; single loads are slow."""
        tensor = gpsimd.HbmOp(params.memory, number, MemRefType(IntegerType(bits), [count]))
        return Array(self.builder, self.builder.add(tensor, name))

    def variable(self, name: str, initial: Number) -> Variable:
        variable = Variable(
            self.builder, self.builder.add(memref.AllocaOp.get(i32, shape=[]), name)
        )
        variable.set(initial)
        return variable

    @contextmanager
    def loop(
        self,
        name: str,
        begin: Number,
        end: Number,
        step: int = 1,
        *,
        unroll: int = 1,
        trips: float | None = None,
    ) -> Generator[Word]:
        """Both bounds must be below 2**31."""
        body = Block(arg_types=[i32])
        body.args[0].name_hint = name
        bounds = [word_value(self.builder, number) for number in (begin, end, step)]
        loop = scf.ForOp(bounds[0], bounds[1], bounds[2], [], body)
        loop.attributes[gpsimd.UNROLL] = IntegerAttr(unroll, i64)
        _expecting(loop, gpsimd.TRIPS, trips)
        self.builder.insert(loop)
        with self.builder.inside(body):
            yield Word(self.builder, body.args[0])

    @contextmanager
    def share(self, count: int, cores: int) -> Generator[tuple[Number, Number]]:
        """The first of this core's items and their number, unless it has none."""
        each = -(-count // cores)
        if cores == 1:
            yield 0, count
        elif count % cores == 0:
            yield self.core * each, each
        else:
            first = (self.core * each).named("first")
            with self.when(first < count, taken=1):
                yield first, (count - first).min(each).named("own")

    @contextmanager
    def parts(
        self, name: str, total: Number, most: int, step: int
    ) -> Generator[tuple[Number, Number]]:
        """The start and size of each `step` of `total`, which is at most `most`."""
        if step >= most:
            yield 0, total
            return
        with self.loop(name, 0, total, step, trips=-(-most // step)) as start:
            is_even = isinstance(total, int) and total % step == 0
            yield start, step if is_even else (total - start).min(step)

    @contextmanager
    def repeat(self, condition: Callable[[], Flag], *, trips: float) -> Generator[None]:
        """A while loop. `condition` builds the test, from variables."""
        loop = scf.WhileOp([], [], Region(test := Block()), Region(body := Block()))
        _expecting(loop, gpsimd.TRIPS, trips)
        self.builder.insert(loop)
        outer, self.builder.point = self.builder.point, InsertPoint.at_end(test)
        self.builder.insert(scf.ConditionOp(condition().value))
        self.builder.point = outer
        with self.builder.inside(body):
            yield

    @contextmanager
    def when(self, condition: Flag, *, taken: float | None = None) -> Generator[None]:
        branch = scf.IfOp(condition.value, [], Region(body := Block()))
        _expecting(branch, gpsimd.TAKEN, taken)
        self.builder.insert(branch)
        with self.builder.inside(body):
            yield

    @contextmanager
    def otherwise(self) -> Generator[None]:
        """Straight after a `when`."""
        branch = cast(scf.IfOp, self.builder.point.block.last_op)
        branch.false_region.add_block(body := Block())
        with self.builder.inside(body):
            yield

    def copy(
        self,
        dst: Place,
        src: Place,
        elements: Number,
        rows: Number = 1,
        *,
        expected: float | None = None,
    ) -> SSAValue:
        """Queues a copy and gives its ticket. `expected` counts the elements of all rows."""
        ends = [
            gpsimd.End(memory, self.word(partition).value, self.word(offset).value, pitch)
            for memory, partition, offset, pitch in (dst, src)
        ]
        op = gpsimd.DmaOp(ends[0], ends[1], self.word(rows).value, self.word(elements).value)
        _expecting(op, gpsimd.EXPECTED, expected)
        return self.builder.add(op, "ticket")

    def wait(self, ticket: SSAValue | None = None) -> None:
        self.builder.insert(gpsimd.WaitOp(ticket))

    def barrier(self) -> None:
        self.builder.insert(gpsimd.BarrierOp())

    def scan(self, word: Number) -> tuple[Word, Word]:
        """The sum over the cores before this one, and over all."""
        self.builder.insert(op := gpsimd.ScanOp(self.word(word).value))
        return Word(self.builder, op.before).named("before"), Word(self.builder, op.total).named(
            "total"
        )

    def fail(self) -> None:
        """Reports an index that is out of bounds, and goes on."""
        self.builder.insert(gpsimd.FailOp())


class Code(Fragment):
    """The whole operator for an idiom."""

    def __init__(self, idiom: irregular.IdiomOp, tile_names: Sequence[str]) -> None:
        self._operator = gpsimd.OperatorOp.empty(idiom.symbol, idiom.ins, idiom.outs)
        block = located(self._operator, idiom.location).body.block
        builder = LoopBuilder(InsertPoint.at_end(block))
        builder.location = idiom.location
        super().__init__(builder)
        for tile, name in zip(block.args, tile_names, strict=True):
            tile.name_hint = name
        self.tiles = [Tile(builder, tile) for tile in block.args]
        """The inputs, then the outputs."""

    def finish(self) -> gpsimd.OperatorOp:
        region_dce(self._operator.body)
        return self._operator
