"""Every value that a loop's bounds can take, when they come from rows of frozen tables."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.symbols import COPIES, WORDS
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.accumulation.history import (
    Element,
    History,
    Numbers,
    greatest_exact,
    is_plain,
    offsets,
)
from gpsimd_compiler.passes.editing.proposal import Declined

_UNKNOWN = "the bounds of a loop do not come from one row of a frozen table"
_MOST_STEPS = 8

_OPERATORS: dict[str, Callable[[Numbers, Numbers], Numbers]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "minimum": np.minimum,
    "maximum": np.maximum,
}
_BIT_OPERATORS: dict[str, Callable[[Numbers, Numbers], Numbers]] = {
    "bitwise_and": np.bitwise_and,
    "left_shift": np.left_shift,
    "right_shift": np.right_shift,
}


class Choices(NamedTuple):
    """A number for each value of one run-time index, or a single number without one."""

    chosen_by: Hashable | None
    values: Numbers

    @staticmethod
    def constant(value: int) -> Choices:
        return Choices(None, np.array([value], np.int64))


def together(choices: Sequence[Choices]) -> tuple[Hashable | None, list[Numbers]]:
    """Row by row. An index that is beyond one of the tables has stopped the kernel by then."""
    indexed = [each for each in choices if each.chosen_by is not None]
    if len({each.chosen_by for each in indexed}) > 1:
        raise Declined(_UNKNOWN)
    rows = min((each.values.size for each in indexed), default=1)
    values = [np.broadcast_to(each.values[:rows], rows) for each in choices]
    return indexed[0].chosen_by if indexed else None, values


def register_source(
    history: History, register: SSAValue, before: int
) -> tuple[nki.InstructionOp | None, Element | int]:
    """What a register was last given, and by which instruction."""
    for position, _ in history.writes(register, before):
        if isinstance(op := history.ops[position], nki.InstructionOp):
            src = op.arguments.get("src")
            if op.instruction == "register_move" and isinstance(src, int):
                return op, src
            if op.instruction == "register_load" and isinstance(src, nki.View):
                return op, word_of(src, position)
        raise Declined(_UNKNOWN)
    alloc = register.owner
    if not isinstance(alloc, nki.RegisterAllocOp) or alloc.initial is None:
        raise Declined(_UNKNOWN)
    assert isinstance(alloc.initial.data, int)
    return None, alloc.initial.data


def word_of(view: nki.View, before: int) -> Element:
    is_word = view.dtype in WORDS and is_plain(view)
    if not is_word or view.index is not None or view.buffer is not nki.Buffer.sbuf:
        raise Declined("the bounds of a loop are not 32-bit integers in a tile")
    return Element.of(view, 0, before)


class Bounds:
    """Values are followed only while they stay within what every engine computes exactly."""

    def __init__(self, history: History) -> None:
        self._history = history
        self.tables: set[str] = set()
        """The frozen parameters that were consulted."""

    def of(self, source: Element | int, steps: int = _MOST_STEPS) -> Choices:
        if isinstance(source, int):
            return _exact(Choices.constant(source), DType.int32)
        if not steps or (write := self._history.last_write(source)) is None:
            raise Declined(_UNKNOWN)
        position, op, number = write
        arguments, dst = op.arguments, op.view("dst")

        def operand(name: str) -> Choices:
            given = arguments[name]
            if isinstance(given, int | float) and abs(given) < 2**31 and given == int(given):
                return self.of(int(given))
            if not isinstance(given, nki.View) or not is_plain(given):
                raise Declined(_UNKNOWN)
            at = number // dst.lanes if name.startswith("operand") else number
            if given.index is not None or at >= given.size:
                raise Declined(_UNKNOWN)
            return _exact(self.of(Element.of(given, at, position), steps - 1), given.dtype)

        if op.instruction in COPIES and not op.view("src").buffer.on_chip:
            found = self._loaded(op, number, source._replace(before=position), steps)
        elif op.instruction in COPIES:
            found = operand("src")
        elif op.instruction == "memset":
            found = operand("value")
        elif op.instruction == "tensor_tensor":
            found = _combined(arguments["op"], operand("data1"), operand("data2"), dst.dtype)
        elif op.instruction == "tensor_scalar":
            found = operand("data")
            for stage in "01" if arguments["op1"] is not None else "0":
                pair = [found, operand(f"operand{stage}")]
                left, right = pair[::-1] if arguments[f"reverse{stage}"] else pair
                found = _combined(arguments[f"op{stage}"], left, right, dst.dtype)
        else:
            raise Declined(_UNKNOWN)
        return _exact(found, dst.dtype)

    def _loaded(self, op: nki.InstructionOp, number: int, old: Element, steps: int) -> Choices:
        src, history = op.view("src"), self._history
        if not is_plain(src) or not src.dtype.is_integer:
            raise Declined(_UNKNOWN)
        if (index := src.index) is None and not history.is_frozen(src.tensor):
            raise Declined(_UNKNOWN)
        if index is not None and not index.is_plain:
            raise Declined(_UNKNOWN)
        table, places = history.contents(src.tensor).view(src.dtype.numpy), offsets(src)
        self.tables.add(history.names[src.tensor])
        if index is None:
            return _exact(Choices.constant(int(table[places[number]])), src.dtype)

        stride, rest = divmod(index.stride, src.dtype.size)
        source = index.source
        if not isinstance(source, nki.View) or source.index is not None or not is_plain(source):
            raise Declined(_UNKNOWN)
        if rest or stride < 1 or not 0 <= places.min() <= places.max() < table.size:
            raise Declined(_UNKNOWN)
        rows = min(index.extent, (table.size - 1 - int(places.max())) // stride + 1)
        values = table[places[number] :: stride][:rows].astype(np.int64)
        chosen_by = Element.of(source, number // src.lanes if index.per_row else 0, old.before)
        key: Hashable = history.origin(chosen_by)
        if op.arguments["oob_mode"] == "skip":
            if (kept := self.of(old, steps - 1)).chosen_by is not None:
                raise Declined(_UNKNOWN)
            key, values = (key, rows), np.append(values, kept.values)
        return _exact(Choices(key, values), src.dtype)


def _exact(choices: Choices, dtype: DType) -> Choices:
    if not dtype.is_integer and dtype is not DType.float32:
        raise Declined(f"the bounds of a loop pass through {dtype}")
    most = greatest_exact(dtype)
    if choices.values.min() < (0 if dtype.is_unsigned else -most) or choices.values.max() > most:
        raise Declined(f"the bounds of a loop can leave the range that is exact in {dtype}")
    return choices


def _combined(operator: object, left: Choices, right: Choices, dtype: DType) -> Choices:
    index, (a, b) = together([left, right])
    if operator in _BIT_OPERATORS:
        is_shift_known = operator == "bitwise_and" or b.max() < 32
        if (
            not dtype.is_integer
            or dtype.size < 4
            or min(a.min(), b.min()) < 0
            or not is_shift_known
        ):
            raise Declined(_UNKNOWN)
    if (function := (_OPERATORS | _BIT_OPERATORS).get(str(operator))) is None:
        raise Declined(_UNKNOWN)
    return _exact(Choices(index, function(a, b)), DType.int32)
