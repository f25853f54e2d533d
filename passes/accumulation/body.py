"""Runs the body of a loop on symbols, and notes the cells that it updates."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from xdsl.ir import SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.symbols import COPIES
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.accumulation.history import (
    Numbers,
    greatest_exact,
    is_plain,
    offsets,
)
from gpsimd_compiler.passes.accumulation.symbols import (
    Advanced,
    Bits,
    Cell,
    Counter,
    Symbol,
    Values,
    shifted,
)
from gpsimd_compiler.passes.editing.proposal import Declined

_FROM_OUTSIDE = "a loop reads a tile that comes from outside it"


def _distinct(values: Values) -> list[int]:
    return np.unique(values.symbols).tolist()


def _unknown(op: nki.InstructionOp) -> Declined:
    return Declined(f"a loop has a {op.instruction} that does more than add weights to cells")


def _keeps_bits(copy: nki.InstructionOp) -> bool:
    """The Scalar Engine may take a word through float32 even if it keeps its type."""
    dtype = copy.view("dst").dtype
    is_on_scalar = copy.instruction == "tensor_copy" and copy.arguments["engine"] == "scalar"
    return copy.view("src").dtype is dtype and not (is_on_scalar and dtype.size == 4)


class Body:
    def __init__(self, loop: nki.ForiLoopOp) -> None:
        self._index, self.symbols = loop.body.block.args[0], list[Symbol]()
        self._tiles: dict[SSAValue, Numbers] = {}
        self._carried: list[Counter] = []
        self.updates: list[Values] = []
        self.reaches: list[tuple[int, int, int]] = []
        self.greatest: dict[Bits, int] = {}
        self.greatest_sum = self.greatest_counter = greatest_exact(DType.float32)
        self.skips = True
        for op in loop.body.ops:
            if isinstance(op, nki.InstructionOp):
                self._op = op
                self._write(op.arguments.get("dst"), self._result(op))
            elif not isinstance(op, nki.AllocOp):
                raise Declined(f"a loop has an {op.name}")

    @property
    def scratch(self) -> frozenset[SSAValue]:
        counters = {counter.base.tensor for counter in self._carried if counter.base is not None}
        return frozenset(self._tiles.keys() - counters)

    def _number(self, symbol: Symbol | None) -> int:
        if symbol is None:
            raise _unknown(self._op)
        if symbol not in self.symbols:
            self.symbols.append(symbol)
        return self.symbols.index(symbol)

    def _mapped(self, values: Values, change: Callable[[Symbol], Symbol | None]) -> Values:
        new = np.zeros(len(self.symbols), np.int64)
        for number in _distinct(values):
            new[number] = self._number(change(self.symbols[number]))
        return values._replace(symbols=new[values.symbols])

    def only(self, values: Values) -> Symbol:
        if values.symbols.min() != values.symbols.max():
            raise _unknown(self._op)
        return self.symbols[int(values.symbols[0])]

    def _filled(self, symbol: Symbol, places: Numbers) -> Values:
        return Values(np.full_like(places, self._number(symbol)), places, np.zeros_like(places))

    def _as_numbers(self, values: Values, dtype: DType) -> Values:
        """Notes that they are converted from or to this type, which must not change them."""
        most = greatest_exact(dtype)
        for symbol in (self.symbols[number] for number in _distinct(values)):
            if isinstance(symbol, Bits):
                self.greatest[symbol] = min(most, self.greatest.get(symbol, most))
            elif isinstance(symbol, Cell):
                self.greatest_sum = min(most, self.greatest_sum)
            elif most < greatest_exact(DType.int32):
                raise _unknown(self._op)
        return values

    def _numbers(self, view: object) -> Values:
        if not isinstance(view, nki.View):
            raise _unknown(self._op)
        return self._as_numbers(self._read(view), view.dtype)

    def _read(self, view: nki.View) -> Values:
        if not is_plain(view) or view.buffer.on_chip == (view.index is not None):
            raise _unknown(self._op)
        if view.index is not None:
            if not view.index.is_plain:
                raise _unknown(self._op)
            return self._cells(view) if view.index.per_row else self._block(view, view.index)
        if view.tensor not in self._tiles:
            self._carry(view)
        values = Values(*self._tiles[view.tensor][:, offsets(view)])
        if values.symbols.min() < 0:
            raise Declined("a loop reads part of a tile before it writes it")
        return values

    def _carry(self, view: nki.View) -> None:
        """Takes a word from outside for a counter. `check_counter` checks that it is one."""
        is_word = view.dtype.is_integer and view.storage.partition_bytes == view.dtype.size == 4
        if not is_word or math.prod(view.storage.shape) > 1:
            raise Declined(_FROM_OUTSIDE)
        self._carried.append(counter := Counter(nki.View.whole(view.tensor), is_carried=True))
        self._tiles[view.tensor] = np.array(self._filled(counter, np.zeros(1, np.int64)))

    def check_counter(self, counter: Counter, step: int) -> None:
        if self._carried != ([replace(counter, scale=1)] if counter.is_carried else []):
            raise Declined(_FROM_OUTSIDE)
        if counter.base is None or counter.base.tensor not in self._tiles:
            return
        last = self.only(self._read(counter.base))
        if not counter.is_carried or last != Advanced(self._carried[0], step):
            raise Declined("a loop changes the place of its own blocks, and not by its step")

    def _block(self, view: nki.View, index: nki.DynamicIndex) -> Values:
        source = index.source
        if isinstance(source, nki.View):
            counter = self.only(self._read(source))
        else:
            counter = Counter() if source is self._index else None
        stride, rest = divmod(index.stride, view.dtype.size)
        if not isinstance(counter, Counter) or rest or stride < 1:
            raise _unknown(self._op)
        if not view.dtype.is_integer:
            raise Declined(f"the lists hold {view.dtype}, and only sums of integers are exact")
        greatest = min(index.extent - 1, greatest_exact(DType.int32)) // counter.scale
        self.greatest_counter = min(greatest, self.greatest_counter)
        bits = Bits(view.tensor, counter, stride * counter.scale, 2**view.dtype.bits - 1)
        places = offsets(view)
        self.reaches.append((int(places.min()), int(places.max()), bits.stride))
        return self._filled(bits, places)

    def _cells(self, view: nki.View) -> Values:
        index = view.index
        assert index is not None and isinstance(index.source, nki.View)
        cells = self._read(index.source)
        is_flat = (index.stride, index.extent) == (view.dtype.size, math.prod(view.storage.shape))
        is_single = (view.lanes, view.offset, view.dtype) == (1, 0, view.storage.dtype)
        if not (is_flat and is_single and isinstance(cell := self.only(cells), Bits)):
            raise Declined("a loop indexes something other than single cells of a whole tensor")
        if index.source.dtype.size < 4:
            self._as_numbers(cells, index.source.dtype)
        self.skips &= self._op.arguments["oob_mode"] == "skip"
        return self._filled(Cell(view.tensor, cell), cells.first)

    def _write(self, dst: object, values: Values) -> None:
        if not isinstance(dst, nki.View) or not is_plain(dst) or dst.size != values.symbols.size:
            raise _unknown(self._op)
        if dst.buffer.on_chip and dst.index is None:
            if dst.tensor not in self._tiles:
                self._tiles[dst.tensor] = np.full((3, math.prod(dst.storage.shape)), -1)
            self._tiles[dst.tensor][:, offsets(dst)] = values
            return
        if dst.buffer.on_chip or not (dst.index and dst.index.per_row and dst.index.is_plain):
            raise _unknown(self._op)
        old, new = self._cells(dst), self.only(values)
        if not isinstance(new, Cell) or replace(new, weight=None) != self.only(old):
            raise _unknown(self._op)
        if not np.array_equal(old.first, values.first):
            raise _unknown(self._op)
        self.updates.append(self._as_numbers(values, dst.dtype))

    def _result(self, op: nki.InstructionOp) -> Values:
        given = op.arguments
        if not isinstance(dst := given.get("dst"), nki.View):
            raise _unknown(op)
        if op.instruction == "register_store" and given["src"] is self._index:
            if not dst.dtype.is_integer:
                raise _unknown(op)
            return self._as_numbers(self._filled(Counter(), np.zeros(1, np.int64)), dst.dtype)
        if op.instruction in COPIES and _keeps_bits(op):
            return self._read(op.view("src"))
        if op.instruction == "tensor_scalar" and str(given["op0"]).endswith(("_shift", "_and")):
            return self._cut(op, dst)
        return self._as_numbers(self._arithmetic(op), dst.dtype)

    def _cut(self, op: nki.InstructionOp, dst: nki.View) -> Values:
        given, data = op.arguments, op.view("data")
        if not (data.dtype.is_integer and dst.dtype.is_integer) or data.dtype.raw != dst.dtype.raw:
            raise _unknown(op)
        values = self._read(data)
        for stage in "01" if given["op1"] is not None else "0":
            operator, number = given[f"op{stage}"], given[f"operand{stage}"]
            is_mask = operator == "bitwise_and"
            is_known = is_mask or (dst.dtype.size == 4 and not given[f"reverse{stage}"])
            if not isinstance(number, int) or not is_known:
                raise _unknown(op)

            def cut(symbol: Symbol, operator: object = operator, by: int = number) -> Bits | None:
                return shifted(symbol, operator, by) if isinstance(symbol, Bits) else None

            values = self._mapped(values, cut)
        return values

    def _arithmetic(self, op: nki.InstructionOp) -> Values:
        given = op.arguments
        match op.instruction, given.get("reduce_op") or given.get("op") or given.get("op0"):
            case "dma_copy" | "tensor_copy", _:
                return self._numbers(given["src"])
            case "dma_compute", "add":
                srcs, scales = given["srcs"], given["scales"]
                if isinstance(srcs, list) and len(srcs) == 2 and scales in (None, (1, 1)):
                    return self._sum(srcs[0], srcs[1])
            case "tensor_tensor", "add":
                return self._sum(given["data1"], given["data2"])
            case "tensor_scalar", "add" if given["op1"] is None:
                if not isinstance(by := given["operand0"], int | float):
                    return self._sum(given["data"], by)
                values = self._numbers(given["data"])
                if (counter := self.only(values)) in self._carried:
                    assert isinstance(counter, Counter)
                    return self._filled(Advanced(counter, by), values.first)
            case "tensor_scalar", "multiply" if given["op1"] is None:
                values, by = self._numbers(given["data"]), given["operand0"]
                is_whole = isinstance(by, int | float) and 1 <= by < 2**24 and by == int(by)
                if isinstance(counter := self.only(values), Counter) and is_whole:
                    assert isinstance(by, int | float)
                    scaled = replace(counter, scale=counter.scale * int(by))
                    return self._filled(scaled, values.first)
            case _:
                pass
        raise _unknown(op)

    def _sum(self, left: object, right: object) -> Values:
        for inner, outer in ((left, right), (right, left)):
            if not isinstance(outer, nki.View) or outer.size > 1 or not outer.buffer.on_chip:
                continue
            if outer.tensor not in self._tiles:
                if self.only(values := self._numbers(inner)) != Counter():
                    raise _unknown(self._op)
                return self._filled(Counter(outer), values.first)
        terms = [self._numbers(left), self._numbers(right)]
        for old, weights in (terms, terms[::-1]):
            cell, weight = self.only(old), self.only(weights)
            is_sum = isinstance(cell, Cell) and cell.weight is None and isinstance(weight, Bits)
            if is_sum and old.first.size == weights.first.size:
                total = self._filled(replace(cell, weight=weight), old.first)
                return total._replace(second=weights.first)
        raise _unknown(self._op)
