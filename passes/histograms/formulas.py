"""The formulas that each instruction writes, from those that it reads."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.nki.symbols import (
    BITVEC_OPERATORS,
    COMPARISONS,
    UNARY_OPERATORS,
    WORDS,
)
from gpsimd_compiler.dialects.nki.views import pattern_offsets
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.histograms.terms import Cells, Numbers, Terms, Untracked
from gpsimd_compiler.target import FLOAT32_EXACT

_ARITHMETIC = ("add", "subtract", "multiply")
_EXACT = {*_ARITHMETIC, *COMPARISONS, "maximum", "minimum", "relu", "abs", "square", "sign"}
_LOGICAL = {"logical_or": "maximum", "logical_and": "minimum", "logical_xor": "not_equal"}
_ON_FLAGS = {"bitwise_or": "maximum", "bitwise_and": "minimum", "bitwise_xor": "not_equal"}
_LONGEST_SCAN = 2048


class Formulas:
    """Each public method is an instruction, and gives its `dst` or raises `Untracked`."""

    def __init__(
        self, terms: Terms, op: nki.InstructionOp, read: Callable[[nki.View], Cells]
    ) -> None:
        self._terms, self._op, self._read, self._apply = terms, op, read, terms.apply
        self._given: dict[str, Any] = op.arguments
        self._dst = op.view("dst")
        self.reduce_res: Cells | None = None

    def _floats(self, name: str) -> Cells:
        if isinstance(given := self._given[name], nki.View):
            return self._widened(self._read(given), given.dtype)
        if given is None:
            raise Untracked
        with np.errstate(over="ignore"):
            return self._terms.filled(float(np.float32(given)))

    def _widened(self, x: Cells, dtype: DType) -> Cells:
        return self._apply("convert", x, dtype=DType.float32) if dtype in WORDS else x

    def _stored(self, x: Cells, dtype: DType | None = None) -> Cells:
        dtype = dtype or self._dst.dtype
        return x if dtype is DType.float32 else self._apply("convert", x, dtype=dtype)

    def _spread(self, name: str) -> Cells:
        return self._floats(name).spread(self._op.view(name).rows, self._op.view(name).lanes)

    def _are(self, x: Cells, test: Callable[[Any], bool]) -> bool:
        return all(test(self._terms.all[n]) for n in set(x.terms.ravel().tolist()))

    def _are_flags(self, *tiles: Cells) -> bool:
        return all(self._are(x, lambda term: term.is_flag) for x in tiles)

    def _truth(self, x: Cells) -> Cells:
        return self._apply("not_equal", x, self._terms.filled(0))

    def _compute(self, operator: str, *operands: Cells) -> Cells:
        if operator in _LOGICAL:
            return self._apply(_LOGICAL[operator], *map(self._truth, operands))
        if operator not in _EXACT or len(operands) != 2 - (operator in {*UNARY_OPERATORS, "sign"}):
            raise Untracked
        return self._apply(operator, *operands)

    def _step(self, x: Cells, number: int, operand: str) -> Cells:
        if (operator := self._given[f"op{number}"]) is None:
            return x
        if operator in UNARY_OPERATORS:
            return self._compute(operator, x)
        pair = [x, self._floats(operand)]
        if operator == "multiply" and self._given.get("engine") == "scalar":
            return self._apply("scale", *pair)
        return self._compute(operator, *pair[:: -1 if self._given.get(f"reverse{number}") else 1])

    def _bits(self, name: str) -> Cells:
        view = self._op.view(name)
        if not view.dtype.is_integer or view.dtype != self._dst.dtype:
            raise Untracked
        return self._read(view)

    def _bitwise(self, operator: str, x: Cells, other: Cells) -> Cells:
        """Most masks scatter a bin all over the keys. Their results are better keys themselves."""
        if operator in _ON_FLAGS and self._are_flags(x, other):
            return self._apply(_ON_FLAGS[operator], x, other)
        is_count = self._are(other, lambda term: any(map(term.equals, range(1, 32))))
        if operator != "right_shift" or self._dst.dtype not in WORDS or not is_count:
            raise Untracked
        return self._apply(operator, x, other)

    def _native(self, operator: str, a: Cells, b: Cells) -> Cells:
        if operator in _LOGICAL or (operator not in ("add", "subtract") and self._are_flags(a, b)):
            return self._compute(operator, a, b)
        dtype, types = self._dst.dtype, [self._op.view(name).dtype for name in ("data1", "data2")]
        if types != [dtype, dtype]:
            raise Untracked
        if operator not in _ARITHMETIC:
            rounded = self._compute(operator, *(self._widened(x, dtype) for x in (a, b)))
            return self._apply("agreed", self._compute(operator, a, b), self._stored(rounded))
        is_raw = any(self._are(x, lambda term: term.operator == "key") for x in (a, b))
        is_uniform = any(
            x.terms.size == 1 and self._are(x, lambda t: t.is_constant) for x in (a, b)
        )
        if is_raw and (operator == "multiply" or not is_uniform):
            raise Untracked  # This is how the keys are made.
        return self._apply("wrap", self._apply(f"integer_{operator}", a, b), dtype=dtype)

    def _reduced(self, operator: str, x: Cells, dst: DType) -> Cells:
        source = self._op.view("data").dtype
        are_integers = source.is_integer and dst.is_integer
        if operator in ("logical_or", "logical_and"):
            x, operator = self._truth(x).spread(*x.terms.shape), _LOGICAL[operator]
        elif operator in _ON_FLAGS and are_integers and source == dst and self._are_flags(x):
            operator = _ON_FLAGS[operator]
        elif operator == "add" and are_integers:
            operator = "integer_add"
        return self._stored(self._terms.fold(operator, x), dst)

    def _with_total(self, x: Cells) -> Cells:
        given, total = self._given, self._given["reduce_res"]
        if isinstance(total, nki.View):
            operator = given["reduce_op"] or "add"
            is_plain = operator in ("add", "maximum", "minimum") and starts_afresh(self._op)
            if not is_plain or given.get("reduce_res_negate"):
                raise Untracked
            spread = x.spread(self._dst.rows, self._dst.lanes)
            self.reduce_res = self._reduced(operator, spread, total.dtype)
        return self._stored(x)

    def _immediate(self, name: str) -> Cells:
        value, dtype = self._given[name], self._dst.dtype
        if not dtype.is_integer:
            return self._stored(self._floats(name))
        least, most = dtype.limits
        if not max(least, -FLOAT32_EXACT) <= value <= min(most, FLOAT32_EXACT) or value % 1:
            raise Untracked
        return self._terms.filled(int(value))

    def _copied(self, name: str) -> Cells:
        view = self._op.view(name)
        if view.dtype != self._dst.dtype:
            return self._stored(self._floats(name))
        if view.dtype in WORDS and self._given.get("engine") == "scalar":
            return self._apply("agreed", self._read(view), self._stored(self._floats(name)))
        return self._read(view)

    def memset(self) -> Cells:
        return self._immediate("value")

    def iota(self) -> Cells:
        per_row = int(self._given["channel_multiplier"])
        rows = self._dst.rows if per_row else 1
        pattern = ((per_row, rows), *self._given["pattern"])
        values = pattern_offsets(pattern, int(self._given["offset"])).reshape(rows, -1)
        least = 0 if self._dst.dtype.is_unsigned else -FLOAT32_EXACT
        if values.min() < least or values.max() > FLOAT32_EXACT:
            raise Untracked
        return self._stored(self._terms.listed(values))

    def tensor_copy(self) -> Cells:
        return self._copied("src")

    def dma_copy(self) -> Cells:
        src, dst = self._op.view("src"), self._dst
        x = self._copied("src").spread(src.rows, src.lanes)
        return x.moved(lambda array: array.reshape(dst.rows, dst.lanes))

    def nc_transpose(self) -> Cells:
        return self._copied("data").moved(np.transpose)

    def tensor_copy_predicated(self) -> Cells:
        is_tile = isinstance(self._given["src"], nki.View)
        pair = [self._copied("src") if is_tile else self._immediate("src"), self._read(self._dst)]
        flag = self._truth(self._read(self._op.view("predicate")))
        return self._apply("select", flag, *pair[:: -1 if self._given["reverse_pred"] else 1])

    def tensor_tensor(self) -> Cells:
        operator, names = self._given["op"], ("data1", "data2")
        if operator in BITVEC_OPERATORS:
            return self._bitwise(operator, *map(self._bits, names))
        if self._op.uses_native_integers:
            return self._native(operator, *(self._read(self._op.view(name)) for name in names))
        return self._stored(self._compute(operator, *map(self._floats, names)))

    def tensor_scalar(self) -> Cells:
        given = self._given
        if given["op0"] not in BITVEC_OPERATORS:
            x = self._step(self._floats("data"), 0, "operand0")
            return self._stored(self._step(x, 1, "operand1"))
        if given["op1"] is not None or given["reverse0"] or type(given["operand0"]) is not int:
            raise Untracked
        operand = self._terms.filled(given["operand0"])
        return self._bitwise(given["op0"], self._bits("data"), operand)

    def scalar_tensor_tensor(self) -> Cells:
        return self.tensor_scalar()

    def tensor_scalar_reduce(self) -> Cells:
        return self._with_total(self._step(self._floats("data"), 0, "operand0"))

    def activation(self) -> Cells:
        x, given = self._floats("data"), self._given
        if given["bias"] is not None or given["scale"] != 1:
            x = self._apply("scale", x, self._floats("scale"))
        if given["bias"] is not None:
            x = self._apply("add", x, self._floats("bias"))
        return self._with_total(x if given["op"] == "copy" else self._compute(given["op"], x))

    def activation_reduce(self) -> Cells:
        return self.activation()

    def tensor_reduce(self) -> Cells:
        shape, axis = self._op.view("data").shape, self._given["axis"]
        listed = cast(tuple[int, ...], axis) if isinstance(axis, tuple) else (axis,)
        axes = sorted(each % len(shape) for each in listed)
        if self._given["negate"] or 0 in axes:
            raise Untracked

        def in_rows(array: Numbers) -> Numbers:
            moved = np.moveaxis(array.reshape(shape), axes, range(-len(axes), 0))
            return moved.reshape(-1, math.prod(shape[each] for each in axes))

        x = self._reduced(self._given["op"], self._spread("data").moved(in_rows), self._dst.dtype)
        return x.spread(self._dst.size, 1).moved(lambda array: array.reshape(self._dst.rows, -1))

    def tensor_partition_reduce(self) -> Cells:
        operator, x = self._given["op"], self._spread("data").moved(np.transpose)
        if operator != "add" and self._op.view("data").dtype in WORDS and not self._are_flags(x):
            raise Untracked  # It may compare more exactly than float32 does.
        return self._reduced(operator, x, self._dst.dtype).moved(np.transpose)

    def nc_matmul(self) -> Cells:
        """The product alone, in float32, where one side is all ones."""
        views = [self._op.view(name) for name in ("stationary", "moving")]
        is_plain = not self._given["is_transpose"] and self._given["perf_mode"] == "none"
        if not is_plain or any(view.dtype.is_integer for view in views):
            raise Untracked
        if self._dst.dtype is not DType.float32 or views[0].rows != views[1].rows:
            raise Untracked
        if (views[0].lanes, views[1].lanes) != (self._dst.rows, self._dst.lanes):
            raise Untracked
        for ones, data in (("stationary", "moving"), ("moving", "stationary")):
            if self._are(self._floats(ones), lambda term: term.equals(1)):
                sums = self._terms.fold("add", self._spread(data).moved(np.transpose))
                return sums.moved(np.transpose) if data == "moving" else sums
        raise Untracked

    def _scan(self, state: Cells, step: Callable[..., Cells], *tiles: Cells) -> Cells:
        if self._dst.rows > 1 or self._dst.lanes > _LONGEST_SCAN:
            raise Untracked
        states: list[Cells] = []
        tiles = tuple(tile.spread(1, self._dst.lanes) for tile in tiles)
        for lane in range(self._dst.lanes):
            state = step(state, *(tile.moved(lambda a, at=lane: a[:, at, None]) for tile in tiles))
            if self._dst.dtype is not DType.float32:
                # The state may be rounded to the type of the result, or not.
                state = self._apply("agreed", state, self._stored(state))
            states.append(state)
        return self._stored(Cells(*(np.hstack(side) for side in zip(*states, strict=True))))

    def tensor_tensor_scan(self) -> Cells:
        given = self._given

        def step(state: Cells, a: Cells, b: Cells) -> Cells:
            inner = self._compute(given["op0"], *((state, a) if given["reverse0"] else (a, state)))
            return self._compute(given["op1"], *((b, inner) if given["reverse1"] else (inner, b)))

        return self._scan(self._floats("initial"), step, *map(self._floats, ("data0", "data1")))

    def tensor_scalar_cumulative(self) -> Cells:
        has_words = self._dst.dtype in WORDS or self._op.view("src").dtype in WORDS
        if self._given["op1"] != "add" or not starts_afresh(self._op) or has_words:
            raise Untracked
        addends = self._step(self._floats("src"), 0, "imm0")
        return self._scan(self._terms.filled(0), partial(self._apply, "add"), addends)


def starts_afresh(op: nki.InstructionOp) -> bool:
    """Whether it ignores what earlier instructions left in the accumulators."""
    return op.arguments.get("reduce_cmd", "reset_reduce") == "reset_reduce"


def compared_floats(op: nki.InstructionOp) -> list[nki.View]:
    """The float32 tiles in SBUF that go into a comparison as they are, and into nothing else."""
    given = op.given_arguments
    if given.get("op0", given.get("op")) not in COMPARISONS:
        return []
    tiles = (given.get(name) for name in ("data", "operand0", "data1", "data2"))
    return [
        tile
        for tile in tiles
        if isinstance(tile, nki.View) and tile != given.get("operand1")
        if (tile.dtype, tile.buffer) == (DType.float32, nki.Buffer.sbuf)
    ]
