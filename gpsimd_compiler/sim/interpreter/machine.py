"""The state of one run, and the reads and writes through which instructions reach it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.sim.interpreter import layouts
from gpsimd_compiler.sim.interpreter.arbitrary import Arbitrary
from gpsimd_compiler.sim.interpreter.floats import Floats, from_float32, to_float32
from gpsimd_compiler.sim.interpreter.notes import Notes
from gpsimd_compiler.sim.interpreter.operands import Indexing, Operand, Owner
from gpsimd_compiler.sim.interpreter.storage import FRESH, UNDEFINED, UNWRITTEN, Storage
from gpsimd_compiler.sim.interpreter.tiles import Array, Mask, Tile, in_each_byte, union

CallHandler: TypeAlias = Callable[[gpsimd.CallOp, Mapping[SSAValue, NDArray[np.uint8]]], None]
"""Runs an operator, given each tensor that it names as writable (partitions, bytes) memory.

Those that it reads in HBM come as flat bytes.
"""


class BoundsError(CheckError):
    """An index was out of bounds where the device would stop with an error."""


class Register(NamedTuple):
    value: int
    """Its 32 bits, read as signed."""
    defined: bool = True

    @staticmethod
    def of(value: int, defined: bool = True) -> Register:
        return Register((value + 2**31) % 2**32 - 2**31, defined)


class Indices(NamedTuple):
    """The run-time indices of an operand, one for each block."""

    values: Array
    inside: Array
    """Those whose block is transferred."""
    undefined: Mask
    doubtful: Mask
    """Those that are skipped by our reading, but that a device might transfer in part."""


class Machine:
    def __init__(
        self,
        kernel: Operation,
        assumptions: frozenset[str],
        handler: CallHandler | None,
        strict_calls: bool,
        core: int = 0,
    ) -> None:
        self.core = core
        self.assumptions = assumptions
        self.handler = handler
        self.strict_calls = strict_calls
        self.notes = Notes()

        self.storages: dict[Owner, Storage] = {}
        self.shared: set[SSAValue] = set()
        """The tensors whose storage is also the other core's."""
        self.registers: dict[SSAValue, Register] = {}
        self.accumulators: dict[str, Floats] = {}
        """For each engine that has used them, one for each partition."""
        self.began_sum: set[Operation] = set()
        """The matmuls that overwrote their destination because `accumulate` was left open."""
        self.summed_into: defaultdict[SSAValue, set[layouts.Layout]] = defaultdict(set)
        """For each tensor, where matmuls have written through it."""
        self.arbitrary: Arbitrary | None = None
        self.has_unevaluated = False
        """Whether an instruction's results were left undefined only for want of an evaluator."""
        self.steps = 0
        self.summed = 0.0
        self.trips: Counter[Operation] = Counter()

        self.op = kernel
        self._destinations: Sequence[Operand] = ()

    def begin(self, op: Operation, destinations: Sequence[Operand] = ()) -> None:
        self.op, self._destinations = op, destinations
        self.notes.doubts.clear()
        self.steps += 1

    def malformed(self, message: str) -> InputError:
        return InputError(f"{self.op.name}: {message}", where=source_line(self.op))

    def out_of_bounds(self, index: int, bound: int) -> BoundsError:
        return BoundsError(
            f"{self.op.name}: expected an index from 0 to below {bound}, found {index}",
            where=source_line(self.op),
        )

    def read(self, operand: Operand) -> Tile:
        """Its elements, in rows. They may be the memory itself, so never change them."""
        return self.fetch(operand, skip=False)[0]

    def floats(self, operand: Operand | float) -> Floats:
        """A tile or an immediate, as the float32 datapath sees it."""
        if isinstance(operand, Operand):
            return to_float32(self.read(operand))
        return Floats(np.array([[operand]], np.float32))

    def fetch(self, operand: Operand, skip: bool) -> tuple[Tile, Mask]:
        """As `read`, and which rows arrived, if an index out of bounds kept any from it."""
        if operand.indexing is None:
            tile, arrived = self._load(operand, operand.layout), None
        else:
            tile, arrived = self._gather(operand, operand.indexing, skip)
        for destination in self._destinations:
            if destination.owner is operand.owner:
                tile = tile.moved(np.copy).spoiled(self._overwritten(operand, destination))
        return tile, arrived

    def write(
        self, operand: Operand, tile: Tile, where: Mask = None, *, skip: bool = False
    ) -> None:
        """Stores elements of the operand's dtype, in row-major order.

        Elements outside `where` keep their values, though the tile's flags still spoil them.
        """
        storage, shape = self.storages[operand.owner], operand.shape
        if where is not None:
            where = np.broadcast_to(where, tile.values.shape).reshape(shape)
        if tile.values.shape != shape:
            tile = tile.reshaped(shape)
        if operand.is_whole and where is None:
            storage.status = None
        if operand.indexing is None:
            differed = storage.store(operand.layout, tile, where)
        else:
            differed = self._scatter(storage, operand.indexing, tile, where, skip)
        if differed:
            self.note("different values are written to one place")
        if tile.flags is not None and tile.flags.any():
            self.notes.confirm(self.op)

    def write_floats(self, operand: Operand, floats: Floats) -> None:
        self.write(operand, from_float32(floats, operand.dtype, self.notes))

    def spoil(self, target: Operand | SSAValue) -> None:
        """Makes undefined all that a write to the target could reach."""
        if isinstance(target, SSAValue):
            if target in self.registers:
                self.registers[target] = self.registers[target]._replace(defined=False)
            return
        layout = target.layout if target.indexing is None else target.indexing.window
        if target.owner in self.storages and layout.shape[0]:
            self.storages[target.owner].mark(layout, UNDEFINED)

    def note(self, reason: str) -> None:
        self.notes.doubts.append(reason)
        self.notes.confirm(self.op)

    def indices(self, indexing: Indexing, skip: bool) -> Indices:
        if isinstance(indexing.source, Operand):
            tile = self.read(indexing.source).reshaped((-1,))
            values, undefined = tile.values.astype(np.int64), tile.undefined
        else:
            value, defined = self.registers[indexing.source]
            values, undefined = np.array([value]), None if defined else np.array([True])
        if undefined is not None:
            undefined = self.notes.doubt(undefined, "an index is undefined")
        inside = (values >= indexing.inside.start) & (values < indexing.inside.stop)
        if inside.all():
            return Indices(values, inside, undefined, None)
        if skip:
            return Indices(values, inside, undefined, self._doubtful(indexing, values, ~inside))
        # An undefined index may be in bounds on a device, whatever value stands in for it here.
        failed = ~inside if undefined is None else ~inside & ~undefined
        if failed.any():
            raise self._failure(indexing, int(values[failed][0]))
        return Indices(values, inside, undefined, None)

    def _failure(self, indexing: Indexing, index: int) -> BoundsError:
        if not 0 <= index < indexing.extent:
            return self.out_of_bounds(index, indexing.extent)
        return BoundsError(
            f"{self.op.name}: index {index} is below its bound of {indexing.extent}, "
            "but the elements that it selects leave the tensor",
            where=source_line(self.op),
        )

    def _doubtful(self, indexing: Indexing, values: Array, skipped: Array) -> Mask:
        listed = (values >= 0) & (values < indexing.extent)
        wraps = _wrapped(values * indexing.stride) < indexing.extent * indexing.stride
        return union(
            self.notes.doubt(skipped & listed, "a skipped row lies partly outside its tensor"),
            self.notes.doubt(~listed & wraps, "a skipped index is in bounds if its offset wraps"),
        )

    def _load(self, operand: Operand, layout: layouts.Layout, at: Array | None = None) -> Tile:
        def elements(buffer: Array) -> Array:
            found = layout.over(buffer)
            return (found if at is None else found[at]).reshape(operand.rows, operand.lanes)

        storage = self.storages[operand.owner]
        values = elements(storage.data).view(operand.dtype.numpy)
        if storage.status is None:
            return Tile(values)
        status = elements(storage.status)
        if not np.bitwise_or.reduce(status, axis=None) & in_each_byte(FRESH, layout.width):
            return Tile(values)
        unwritten = status & in_each_byte(UNWRITTEN, layout.width) != 0
        self.notes.doubt(unwritten, "reads memory that was never written")
        flags = status & in_each_byte(UNDEFINED, layout.width)
        return Tile(values, flags if flags.any() else None)

    def _gather(self, operand: Operand, indexing: Indexing, skip: bool) -> tuple[Tile, Mask]:
        values, inside, undefined, doubtful = self.indices(indexing, skip)
        if inside.any():
            at = np.where(inside, values - indexing.inside.start, 0)
            tile = self._load(operand, indexing.window, at)
        else:
            tile = Tile(np.zeros((operand.rows, operand.lanes), operand.dtype.numpy))
        arrived = None if inside.all() else inside[:, None]
        if arrived is not None:
            # Defined zeros, so that converting the rows that stay behind raises no doubt.
            tile = tile.moved(lambda array: array * inside[:, None])
        spoiled = union(undefined, doubtful)
        tile = tile.spoiled(None if spoiled is None else spoiled[:, None])
        # Without `skip`, a row whose index is undefined arrives too, or else the kernel fails.
        return tile, arrived if skip else None

    def _scatter(
        self, storage: Storage, indexing: Indexing, tile: Tile, where: Mask, skip: bool
    ) -> bool:
        values, inside, undefined, doubtful = self.indices(indexing, skip)
        block, shape = indexing.block, (values.size, *indexing.block.shape)
        blocks, chosen = tile.reshaped(shape).moved(lambda array: array[inside]), values[inside]
        if not chosen.size:
            differed = False
        elif where is None and not layouts.may_repeat(indexing.window):
            differed = storage.store_blocks(indexing.window, chosen - indexing.inside.start, blocks)
        else:
            offsets = chosen[:, None] * indexing.stride + block.offsets()
            kept = None if where is None else where.reshape(shape)[inside]
            differed = storage.store_elements(offsets, blocks, kept)

        if doubtful is not None:
            offsets = _wrapped(values[doubtful, None] * indexing.stride) + block.offsets()
            places = layouts.byte_offsets(offsets, block.width)
            storage.tracked()[places[(places >= 0) & (places < storage.data.size)]] |= UNDEFINED
        if undefined is not None and indexing.inside:
            storage.mark(indexing.window, UNDEFINED)
        if doubtful is not None or undefined is not None:
            self.notes.confirm(self.op)
        return differed

    def _overwritten(self, source: Operand, destination: Operand) -> Mask:
        if source.indexing is None and destination.indexing is None:
            mask = layouts.statically_overwritten(source.layout, destination.layout)
        elif source == destination:
            return None
        else:
            read, written = self._offsets(source), self._offsets(destination)
            mask = layouts.overwritten(read, source.layout.width, written, destination.layout.width)
        if mask is None:
            return None
        mask = mask.reshape(source.rows, source.lanes)
        return self.notes.doubt(mask, "a source partly overlaps the destination")

    def _offsets(self, operand: Operand) -> Array:
        if (indexing := operand.indexing) is None:
            return operand.layout.offsets()
        if isinstance(source := indexing.source, Operand):
            # Not `read`, which would look for overlaps of its own without end.
            values = self._load(source, source.layout).values.astype(np.int64)
        else:
            values = np.array([[self.registers[source].value]])
        return (values * indexing.stride + indexing.block.offsets()).ravel()


def _wrapped(offsets: Array) -> Array:
    return offsets % 2**32
