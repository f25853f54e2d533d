"""Which elements of a kernel's tiles hold the same value, however they were moved there.

Each element has a tag: a number for the value, whether it began as an integer, and the type of its
bits. Floats with one number are equal. Integers with one number are equal if any of them lies in
[0, 2**24), which is all that float32 and the 32-bit types agree on.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from xdsl.ir import Operation, SSAValue

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.views import pattern_offsets
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.dependences import Step
from gpsimd_compiler.passes.analysis.footprints import Indices as Tags
from gpsimd_compiler.target import FLOAT32_EXACT, TRN3

UNKNOWN, ZERO, ONE = 0, 1, 2
"""The numbers that are not handed out. UNKNOWN is also the tag of unwritten memory."""

_TYPE_MASK, _INTEGER, _BOOLEAN, _NUMBER_SHIFT = 0x1F, 0x20, 0x40, 7
_CODES = {dtype: code for code, dtype in enumerate(DType, 1)}
_CODES[DType.uint32] = _CODES[DType.int32]
_MOST_TRACKED = 1 << 20
"""Elements of a tensor in HBM that the kernel writes."""
_KEEP_LANE = 255
_KEEP_WHOLE = frozenset({"add", "subtract", "minimum", "maximum"})


def numbers(tags: Tags, dtype: DType) -> Tags | None:
    """None unless each element is known, and is read as the type that it was written as."""
    if dtype.is_opaque:
        return None
    return tags >> _NUMBER_SHIFT if ((tags & _TYPE_MASK) == _CODES[dtype]).all() else None


def are_integers(tags: Tags) -> bool:
    return bool((tags & _INTEGER).all())


def _tagged(values: Tags, dtype: DType, is_boolean: bool = False) -> Tags:
    flags = _INTEGER * dtype.is_integer | _BOOLEAN * is_boolean
    return values << _NUMBER_SHIFT | (flags | _CODES[dtype])


class Identities:
    """Follows the ops of a kernel's body in order. Tiles must not be placed by hand."""

    def __init__(self, ops: Sequence[Operation]) -> None:
        self._next = ONE + 1
        self._tags: dict[SSAValue, Tags] = {}
        self._inputs: dict[SSAValue, int] = {}
        self._last_use: dict[SSAValue, Operation] = {}
        self._written: set[SSAValue] = set()
        for op in ops:
            for _, target, effect in Step.of(op).accesses:
                if isinstance(target, nki.View):
                    self._last_use[target.tensor] = op
                    self._written |= {target.tensor} if nki.Effect.WRITE in effect else set()

    def _reserve(self, count: int) -> int:
        self._next += count
        return self._next - count

    def fresh(self, view: nki.View, is_boolean: bool = False) -> tuple[int, Tags]:
        """Tags for new values, numbered in row-major order, and the first number."""
        first = self._reserve(view.size)
        values = np.arange(first, first + view.size).reshape(view.rows, view.lanes)
        return first, _tagged(values, view.dtype, is_boolean)

    def in_hbm(self, values: Tags) -> tuple[SSAValue, Tags] | None:
        """The tensor that the kernel never writes from which all these come, and their offsets."""
        starts = list(self._inputs.values())
        if (position := bisect_right(starts, values.min()) - 1) < 0:
            return None
        tensor, offsets = list(self._inputs)[position], values - starts[position]
        return (tensor, offsets) if offsets.max() < nki.View.whole(tensor).size else None

    def _storage(self, view: nki.View) -> Tags | None:
        if view.index is not None or view.dtype.size != view.storage.dtype.size:
            return None
        if view.tensor not in self._tags:
            whole = nki.View.whole(view.tensor)
            if not view.buffer.on_chip and whole.size > _MOST_TRACKED:
                return None
            is_blank = view.buffer.on_chip
            tags = np.zeros(whole.size, np.int64) if is_blank else self.fresh(whole)[1].ravel()
            self._tags[view.tensor] = tags
        return self._tags[view.tensor]

    def read(self, view: nki.View) -> Tags:
        shape, storage = (view.rows, view.lanes), view.storage
        is_plain = view.index is None and view.dtype.size == storage.dtype.size
        if is_plain and view.tensor not in self._written and view.tensor not in self._tags:
            return self._read_input(view).reshape(shape)
        if (tags := self._storage(view)) is None:
            return self.fresh(view)[1]
        return tags[pattern_offsets(view.pattern, view.offset)].reshape(shape)

    def _read_input(self, view: nki.View) -> Tags:
        offsets, owner = pattern_offsets(view.pattern, view.offset), view.tensor.owner
        if isinstance(owner, nki.ConstantOp):
            values = owner.array.ravel()[offsets].astype(np.float32)
            if not view.storage.dtype.is_integer and np.isin(values, (0, 1)).all():
                return _tagged(np.where(values == 1, ONE, ZERO), view.storage.dtype, True)
        if view.buffer.on_chip:
            return np.zeros_like(offsets)
        if view.tensor not in self._inputs:
            self._inputs[view.tensor] = self._reserve(nki.View.whole(view.tensor).size)
        return _tagged(self._inputs[view.tensor] + offsets, view.storage.dtype)

    def _write(self, view: nki.View, tags: Tags) -> None:
        if (stored := self._storage(view)) is None:
            self._forget(view)
        else:
            stored[pattern_offsets(view.pattern, view.offset)] = tags.ravel()

    def _forget(self, view: nki.View) -> None:
        self._tags.pop(view.tensor, None)
        if view.buffer.on_chip:
            self._tags[view.tensor] = self.fresh(nki.View.whole(view.tensor))[1].ravel()

    def step(self, op: Operation, result: Tags | None = None) -> None:
        """Carries out an op. `result` gives the tags of its `dst`, if the caller has made them."""
        accesses = [a for a in Step.of(op).accesses if isinstance(a.target, nki.View)]
        if result is None and isinstance(op, nki.InstructionOp):
            result = self._moved(op)
        for parameter, view, effect in cast(list[tuple[str, nki.View, nki.Effect]], accesses):
            if nki.Effect.WRITE not in effect:
                continue
            if result is not None and parameter == "dst":
                self._write(view, result)
            elif not op.regions and view.index is None and view.size <= _MOST_TRACKED:
                self._write(view, self.fresh(view)[1])
            else:
                self._forget(view)
        for access in accesses:
            if self._last_use[tensor := cast(nki.View, access.target).tensor] is op:
                self._tags.pop(tensor, None)

    def _moved(self, op: nki.InstructionOp) -> Tags | None:
        arguments = op.arguments
        if any(isinstance(view, nki.View) and view.dtype.is_opaque for view in arguments.values()):
            return None
        if not isinstance(dst := arguments.get("dst"), nki.View) or dst.size > _MOST_TRACKED:
            return None
        match op.instruction:
            case "memset" if arguments["value"] in (0, 1) and not dst.dtype.is_integer:
                number = ONE if arguments["value"] else ZERO
                return _tagged(np.full(dst.size, number), dst.dtype, True)
            case "dma_copy" | "tensor_copy" if arguments.get("oob_mode") != "skip":
                return self._converted(op.view("src"), dst, arguments["engine"] == "scalar")
            case "tensor_scalar":
                return self._computed(op)
            case "activation" if _is_plain_copy(arguments):
                return self._converted(op.view("data"), dst, True)
            case "dma_transpose" if len(op.view("src").shape) == 2:
                is_plain = arguments["axes"] in (None, (1, 0)) and arguments["oob_mode"] != "skip"
                return self._transposed(op.view("src"), dst) if is_plain else None
            case "nc_transpose":
                return self._transposed(op.view("data"), dst)
            case "nc_matmul" if arguments["is_transpose"] and not arguments["accumulate"]:
                return self._transposed(op.view("stationary"), dst)
            case "nc_matmul" if self.overwrites(op):
                return self._selected(op.view("stationary"), op.view("moving"), dst)
            case "nc_stream_shuffle":
                return self._shuffled(op.view("src"), dst, arguments["shuffle_mask"])
            case _:
                return None

    def _computed(self, op: nki.InstructionOp) -> Tags | None:
        """Arithmetic that only moves integers, or that keeps them whole in float32."""
        arguments, dst, data = op.arguments, op.view("dst"), op.view("data")
        if (values := numbers(tags := self.read(data), data.dtype)) is None:
            return None
        steps = [(arguments[f"op{n}"], arguments[f"operand{n}"]) for n in (0, 1)]
        steps = [(name, operand) for name, operand in steps if name is not None]
        match steps:
            case [("add" | "multiply" as name, nki.View() as column)] if column.index is None:
                if (values == (ZERO if name == "add" else ONE)).all() and column.lanes == 1:
                    spread = replace(column, pattern=(column.pattern[0], (0, dst.lanes)))
                    is_integer = are_integers(self.read(column))
                    return self._converted(spread, dst, True) if is_integer else None
            case [("add", 0) | ("multiply", 1)] if are_integers(tags):
                return self._converted(data, dst, True)
            case _:
                pass
        # Repeated products could reach infinity.
        operators = _KEEP_WHOLE | ({"multiply"} if data.dtype.is_integer else set[str]())
        is_whole = all(name in operators and _is_whole(operand) for name, operand in steps)
        if is_whole and are_integers(tags) and dst.dtype is DType.float32:
            return self.fresh(dst)[1] | _INTEGER
        return None

    def _transposed(self, src: nki.View, dst: nki.View) -> Tags | None:
        tags = self._converted(src, dst, False)
        return None if tags is None else tags.T

    def _converted(self, src: nki.View, dst: nki.View, through_float: bool) -> Tags | None:
        if src.size != dst.size:
            return None
        tags = self.read(src)
        if src.dtype == dst.dtype and not through_float:
            return tags
        if numbers(tags, src.dtype) is None:
            return None
        is_kept = dst.dtype is DType.float32 or (tags & _BOOLEAN).all()
        if are_integers(tags):
            is_kept |= dst.dtype is DType.int32
            is_kept |= dst.dtype is DType.uint32 and src.dtype.is_unsigned
        return tags & ~_TYPE_MASK | _CODES[dst.dtype] if is_kept else None

    def overwrites(self, op: nki.InstructionOp) -> bool:
        """Whether a matrix multiplication gives just its product, in float32."""
        arguments, dst = op.arguments, op.view("dst")
        stationary, moving = op.view("stationary"), op.view("moving")
        if (
            arguments["is_transpose"]
            or arguments["perf_mode"] != "none"
            or (dst.dtype, dst.index) != (DType.float32, None)
            or stationary.dtype.is_integer
            or moving.dtype.is_integer
            or stationary.dtype.is_opaque
            or moving.dtype.is_opaque
            or (stationary.rows, dst.rows, dst.lanes)
            != (moving.rows, stationary.lanes, moving.lanes)
        ):
            return False
        if (accumulate := arguments["accumulate"]) is not None and not accumulate:
            return True
        before = self.read(dst)
        is_blank = accumulate is None and not before.any()
        return is_blank or bool((before >> _NUMBER_SHIFT == ZERO).all())

    def _selected(self, stationary: nki.View, moving: nki.View, dst: nki.View) -> Tags | None:
        """A product with one 1 in each column of an operand moves integers exactly."""
        for selector, data in ((stationary, moving), (moving, stationary)):
            picks, tags = numbers(self.read(selector), selector.dtype), self.read(data)
            if picks is None or picks.max() > ONE or ((picks == ONE).sum(axis=0) != 1).any():
                continue
            if data.dtype == dst.dtype and are_integers(tags):
                picked = tags[(picks == ONE).argmax(axis=0)]
                is_known = numbers(tags, data.dtype) is not None
                return (picked if selector is stationary else picked.T) if is_known else None
        return None

    def _shuffled(self, src: nki.View, dst: nki.View, mask: nki.Argument) -> Tags | None:
        lanes = np.array(mask, np.int64)
        if (src.dtype, src.lanes) != (dst.dtype, dst.lanes) or lanes.shape != (TRN3.quadrant,):
            return None
        block, lane = np.divmod(np.arange(dst.rows), TRN3.quadrant)
        is_moved, sources = lanes[lane] != _KEEP_LANE, block * TRN3.quadrant + lanes[lane]
        is_valid = (lanes[lane] >= 0) & (lanes[lane] < TRN3.quadrant) & (sources < src.rows)
        if (is_moved & ~is_valid).any():
            return None
        tags = self.read(dst)
        tags[is_moved] = self.read(src)[sources[is_moved]]
        return tags


def _is_whole(operand: nki.Argument) -> bool:
    return isinstance(operand, int | float) and abs(operand) <= FLOAT32_EXACT and operand % 1 == 0


def _is_plain_copy(arguments: nki.Arguments) -> bool:
    return (arguments["op"], arguments["bias"], arguments["scale"]) == ("copy", None, 1)
