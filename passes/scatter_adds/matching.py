"""Finding `table[targets] += (targets == targets.T) @ updates`, or `-=`, tile by tile."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.dependences import Step
from gpsimd_compiler.passes.analysis.footprints import Indices
from gpsimd_compiler.passes.scatter_adds.identities import Identities, are_integers, numbers

_KEEP_DIFFERENCES = (DType.float32, DType.int32)
"""No difference of two integers becomes 0 in these."""


class Table(NamedTuple):
    """Rows that do not overlap, counted in elements of `dtype`."""

    tensor: SSAValue
    dtype: DType
    offset: int
    stride: int
    rows: int
    width: int

    @staticmethod
    def indexed_by(view: nki.View) -> Table | None:
        if view.buffer.on_chip or view.index is None or not view.index.per_row:
            return None
        if not view.index.is_plain:
            return None
        stride, rest = divmod(view.index.stride, view.dtype.size)
        if rest or not view.is_dense or stride < view.lanes or view.offset < 0:
            return None
        room = view.storage.bytes // view.dtype.size - view.offset - view.lanes
        rows = min(view.index.extent, room // stride + 1)
        return Table(view.tensor, view.dtype, view.offset, stride, rows, view.lanes)


class Source(NamedTuple):
    """Values that a tile holds just before a step."""

    step: int
    parameter: str
    view: nki.View
    in_hbm: tuple[SSAValue, Indices] | None
    """Where else they can be had at any time."""


@dataclass(frozen=True, eq=False)
class TileUpdate:
    table: Table
    targets: Source
    updates: Source
    scatter: int
    checked: bool
    is_float32: bool
    """Whether the rows and their sums are, from the gather to the scatter."""
    subtracts: bool

    @property
    def gather(self) -> int:
        return self.targets.step


class _Equality(NamedTuple):
    """Element [i, j] says whether `down[i]` equals `across[j]`."""

    down: Indices
    across: Indices


class _Difference(NamedTuple):
    """It is 0 exactly where the equality holds."""

    equality: _Equality


class _Totals(NamedTuple):
    targets: Indices
    updates: Source
    is_transposed: bool


class _Rows(NamedTuple):
    table: Table
    targets: Indices
    source: Source
    checked: bool
    is_float32: bool


class _Sums(NamedTuple):
    rows: _Rows
    totals: _Totals
    is_float32: bool
    subtracts: bool


_Value = _Equality | _Difference | _Totals | _Rows | _Sums


def may_scatter_totals(ops: Sequence[Operation]) -> bool:
    """By whole tensors, a test for equality must reach a matrix product, and that a scatter."""
    compared, multiplied = set[SSAValue](), set[SSAValue]()
    for op in ops:
        if not isinstance(op, nki.InstructionOp):
            continue
        is_compared, is_multiplied = (not s.isdisjoint(op.operands) for s in (compared, multiplied))
        if is_multiplied and _is_scatter(op):
            return True
        is_multiplied |= is_compared and op.instruction == "nc_matmul"
        if isinstance(dst := op.given_arguments.get("dst"), nki.View) and dst.index is None:
            if is_compared or "equal" in op.operators:
                compared.add(dst.tensor)
            if is_multiplied:
                multiplied.add(dst.tensor)
    return False


def _is_scatter(op: nki.InstructionOp) -> bool:
    return op.instruction == "dma_copy" and op.view("dst").index is not None


class Matcher:
    def __init__(self, ops: Sequence[Operation]) -> None:
        self._identities = Identities(ops)
        self._firsts: list[int] = []
        self._values: list[tuple[int, _Value]] = []
        self._last_write: dict[SSAValue, int] = {}
        self.accesses: dict[SSAValue, list[int]] = defaultdict(list)
        """For each tensor in HBM, the steps that touch it."""
        self.found: list[TileUpdate] = []
        for step, op in enumerate(ops):
            self._follow(step, op)

    def _follow(self, step: int, op: Operation) -> None:
        value, tags = None, None
        if isinstance(op, nki.InstructionOp) and (value := self._match(step, op)) is not None:
            first, tags = self._identities.fresh(op.view("dst"), isinstance(value, _Equality))
            self._firsts.append(first)
            self._values.append((tags.size, value))
        self._identities.step(op, tags)
        for _, view, effect in Step.of(op).accesses:
            if isinstance(view, nki.View) and not view.buffer.on_chip:
                self.accesses[view.tensor].append(step)
                if nki.Effect.WRITE in effect:
                    self._last_write[view.tensor] = step

    def _match(self, step: int, op: nki.InstructionOp) -> _Value | None:
        arguments = op.arguments
        match op.instruction:
            case "tensor_scalar":
                return self._with_scalar(op)
            case "tensor_tensor":
                return self._binary(op, arguments["op"], op.view("data1"), op.view("data2"))
            case "nc_matmul" if self._identities.overwrites(op):
                return self._totals(step, op, "stationary", "moving") or self._totals(
                    step, op, "moving", "stationary"
                )
            case "dma_copy" if _is_scatter(op):
                return self._scatter(step, op)
            case "dma_copy":
                return self._rows(step, op)
            case _:
                return None

    def _with_scalar(self, op: nki.InstructionOp) -> _Value | None:
        arguments, data = op.arguments, op.view("data")
        first, operand, second = arguments["op0"], arguments["operand0"], arguments["op1"]
        if (first, operand, second) == ("equal", 0, None):
            return self._where_zero(data, op.view("dst"))
        if not isinstance(operand, nki.View):
            return None
        if (first, second, arguments["operand1"]) == ("subtract", "equal", 0):
            return self._equality(op, data, operand)
        if second is not None or (first != "equal" and arguments["engine"] == "scalar"):
            return None
        return self._binary(op, first, *(data, operand)[:: -1 if arguments["reverse0"] else 1])

    def _binary(
        self, op: nki.InstructionOp, operator: nki.Argument, left: nki.View, right: nki.View
    ) -> _Value | None:
        if operator == "equal":
            return self._equality(op, left, right)
        if operator == "subtract" and op.view("dst").dtype in _KEEP_DIFFERENCES:
            equality = self._equality(op, left, right)
            if equality is not None:
                return _Difference(equality)
        if operator in ("add", "subtract"):
            return self._sums(op, left, right, subtracts=operator == "subtract")
        return None

    def _where_zero(self, data: nki.View, dst: nki.View) -> _Equality | None:
        match self._value_in(data):
            case (_Difference(equality), elements):
                shape = (len(equality.down), len(equality.across))
                is_whole = np.array_equal(elements.ravel(), np.arange(dst.size))
                return equality if is_whole and shape == (dst.rows, dst.lanes) else None
            case _:
                return None

    def _integers(self, view: nki.Argument) -> Indices | None:
        if not isinstance(view, nki.View) or not are_integers(tags := self._identities.read(view)):
            return None
        return numbers(tags, view.dtype)

    def _value_in(self, view: nki.View) -> tuple[_Value, Indices] | None:
        """The one value from which all of a view comes, and which elements of it."""
        found = numbers(self._identities.read(view), view.dtype)
        if found is None or (position := bisect_right(self._firsts, found.min()) - 1) < 0:
            return None
        (size, value), elements = self._values[position], found - self._firsts[position]
        return (value, elements) if elements.max() < size else None

    def _equality(self, op: nki.InstructionOp, left: nki.View, right: nki.View) -> _Equality | None:
        if left.lanes < right.lanes:
            left, right = right, left
        a, b, dst = self._integers(left), self._integers(right), op.view("dst")
        if a is None or b is None or a.shape != (dst.rows, dst.lanes) or len(b) != len(a):
            return None
        for down, across in ((a, b), (b, a)):
            if (down == down[:, :1]).all() and (across == across[:1]).all():
                return _Equality(down[:, 0].copy(), np.resize(across[0], dst.lanes))
        return None

    def _totals(self, step: int, op: nki.InstructionOp, mask: str, data: str) -> _Totals | None:
        match self._value_in(op.view(mask)):
            case (_Equality(down, across), elements) if len(elements) == elements.shape[1]:
                left, right = down[elements // len(across)], across[elements % len(across)]
            case _:
                return None
        targets = left.diagonal().copy()
        is_direct = (left == targets[:, None]) & (right == targets)
        if not (is_direct | (right == targets[:, None]) & (left == targets)).all():
            return None
        if (view := op.view(data)).index is not None:
            return None
        values = numbers(self._identities.read(view), view.dtype)
        place = None if values is None else self._identities.in_hbm(values)
        if place is not None and nki.tensor_type(place[0]).dtype.is_integer:
            place = None
        return _Totals(targets, Source(step, data, view, place), data == "stationary")

    def _rows(self, step: int, op: nki.InstructionOp) -> _Rows | None:
        src, dst = op.view("src"), op.view("dst")
        if (table := Table.indexed_by(src)) is None or table.rows < 1:
            return None
        index = cast(nki.View, cast(nki.DynamicIndex, src.index).source)
        if (targets := self._integers(index)) is None or index.index is not None:
            return None
        source = Source(step, "src.index", index, self._identities.in_hbm(targets))
        is_float32 = src.dtype is dst.dtype is DType.float32
        return _Rows(table, targets.ravel(), source, op.arguments["oob_mode"] != "skip", is_float32)

    def _sums(
        self, op: nki.InstructionOp, left: nki.View, right: nki.View, subtracts: bool
    ) -> _Sums | None:
        match self._value_in(left), self._value_in(right):
            case (_Rows() as rows, old), (_Totals() as totals, new):
                pass
            case (_Totals() as totals, new), (_Rows() as rows, old) if not subtracts:
                pass
            case _:
                return None
        count, width = len(rows.targets), rows.table.width
        order = np.arange(count * width)
        wanted = order.reshape(width, count).T.ravel() if totals.is_transposed else order
        if (
            totals.updates.view.lanes == width
            and op.view("dst").size == len(order)
            and np.array_equal(rows.targets, totals.targets)
            and np.array_equal(old.ravel(), order)
            and np.array_equal(new.ravel(), wanted)
        ):
            is_float32 = rows.is_float32 and op.view("dst").dtype is DType.float32
            return _Sums(rows, totals, is_float32, subtracts)
        return None

    def _scatter(self, step: int, op: nki.InstructionOp) -> None:
        dst = op.view("dst")
        match self._value_in(op.view("src")):
            case (_Sums() as sums, elements) if Table.indexed_by(dst) == sums.rows.table:
                rows, totals, is_float32, subtracts = sums
                targets = self._integers(cast(nki.DynamicIndex, dst.index).source)
            case _:
                return
        if (
            targets is not None
            and np.array_equal(targets.ravel(), rows.targets)
            and np.array_equal(elements.ravel(), np.arange(dst.size))
            and self._last_write.get(dst.tensor, -1) < rows.source.step
        ):
            checked = rows.checked or op.arguments["oob_mode"] != "skip"
            self.found.append(
                TileUpdate(
                    rows.table, rows.source, totals.updates, step, checked, is_float32, subtracts
                )
            )
