"""What an instruction computes, exactly as the hardware does, as ops of a map's body.

Float32 roundings and saturations are all spelled out; rules remove them where ranges allow.
Whether the documentation defines the result for given operands is for `analysis.obstacles`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import cast

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from gpsimd_compiler.dialects import irregular, nki
from gpsimd_compiler.dialects.nki.shapes import reduced_axes
from gpsimd_compiler.dialects.nki.symbols import BITVEC_OPERATORS, UNARY_OPERATORS
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.maps.builder import BinaryOp, BodyBuilder

_BITVEC: dict[str, BinaryOp] = {
    "bitwise_and": arith.AndIOp,
    "bitwise_or": arith.OrIOp,
    "bitwise_xor": arith.XOrIOp,
    "left_shift": arith.ShLIOp,
    "right_shift": arith.ShRUIOp,
}
_FLOAT: dict[str, BinaryOp] = {
    "add": arith.AddfOp,
    "subtract": arith.SubfOp,
    "multiply": arith.MulfOp,
    "maximum": arith.MaximumfOp,
    "minimum": arith.MinimumfOp,
}
_SIGNED: dict[str, BinaryOp] = {
    "add": arith.AddiOp,
    "subtract": arith.SubiOp,
    "multiply": arith.MuliOp,
    "maximum": arith.MaxSIOp,
    "minimum": arith.MinSIOp,
}
_UNSIGNED: dict[str, BinaryOp] = _SIGNED | {"maximum": arith.MaxUIOp, "minimum": arith.MinUIOp}
_LOGICAL: dict[str, BinaryOp] = {
    "logical_and": arith.AndIOp,
    "logical_or": arith.OrIOp,
    "logical_xor": arith.XOrIOp,
}
_RELATIONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}

LIFTED_OPERATORS = frozenset(
    {*_BITVEC, *_FLOAT, *_LOGICAL, *_RELATIONS, "invert", "abs", "square", "relu", "copy"}
)


def reinterpret(builder: BodyBuilder, value: SSAValue, stored: DType, read: DType) -> SSAValue:
    """An element that was written as one type, as a view of another of the same size reads it."""
    if stored == read or read.size == 4:
        return builder.bitcast(value, irregular.element_type(read))
    if read.is_unsigned:
        return builder.binary(arith.AndIOp, value, read.limits[1])
    at_top = builder.binary(arith.ShLIOp, value, 32 - read.bits)
    return builder.binary(arith.ShRSIOp, at_top, 32 - read.bits)


class _Lifter:
    def __init__(
        self, op: nki.InstructionOp, tiles: Mapping[str, SSAValue], builder: BodyBuilder
    ) -> None:
        self.op, self.arguments, self.tiles, self.builder = op, op.arguments, tiles, builder
        self.dtype = op.view("dst").dtype

    def _dtype_of(self, parameter: str) -> DType:
        return cast(nki.View, self.arguments[parameter]).dtype

    def _as_bits(self, parameter: str) -> SSAValue:
        """An operand as the destination's type, with no conversion."""
        if parameter in self.tiles:
            tile, dtype = self.tiles[parameter], self._dtype_of(parameter)
            return reinterpret(self.builder, tile, dtype, self.dtype)
        return self._immediate(cast(float, self.arguments[parameter]))

    def _immediate(self, value: float) -> SSAValue:
        if not self.dtype.is_integer:
            return self.builder.constant(value, f32)
        least = self.dtype.limits[0]
        return self.builder.constant((int(value) - least) % (1 << self.dtype.bits) + least)

    def _as_float(self, parameter: str) -> SSAValue:
        if parameter not in self.tiles:
            return self.builder.constant(cast(float, self.arguments[parameter]), f32)
        tile, dtype = self.tiles[parameter], self._dtype_of(parameter)
        if not dtype.is_integer:
            return tile
        convert = arith.UIToFPOp if dtype is DType.uint32 else arith.SIToFPOp
        return self.builder.add(convert(tile, f32))

    def _store_float(self, value: SSAValue) -> SSAValue:
        if not self.dtype.is_integer:
            return value
        if self.dtype.size < 4:
            for clamp, limit in zip(
                (arith.MaximumfOp, arith.MinimumfOp), self.dtype.limits, strict=True
            ):
                value = self.builder.binary(clamp, value, limit)
        return self.builder.add(irregular.RoundOp(value, unsigned=self.dtype is DType.uint32))

    def _bitvec(self, operator: str, left: SSAValue, right: SSAValue) -> SSAValue:
        if operator == "invert":
            return self.builder.binary(arith.XOrIOp, left, self._immediate(-1))
        return self.builder.binary(_BITVEC[operator], left, right)

    def _truth(self, operator: str, left: SSAValue, right: SSAValue, sign: str) -> SSAValue:
        """1 or 0 for a comparison or logical operator. `sign` is "s", "u", or "o" for floats."""
        if operator in _LOGICAL:
            zero = self.builder.constant(0, left.type)
            left, right = (self._truth("not_equal", side, zero, sign) for side in (left, right))
            return self.builder.binary(_LOGICAL[operator], left, right)
        relation = _RELATIONS[operator]
        if sign == "o":
            compare = arith.CmpfOp(left, right, "une" if relation == "ne" else sign + relation)
        else:
            prefix = "" if relation in ("eq", "ne") else sign
            compare = arith.CmpiOp(left, right, prefix + relation)
        return self.builder.resize(self.builder.add(compare), 32)

    def _float(self, operator: str, left: SSAValue, right: SSAValue) -> SSAValue:
        builder = self.builder
        match operator:
            case "copy":
                return left
            case "square":
                return builder.binary(arith.MulfOp, left, left)
            case "relu":
                return builder.binary(arith.MaximumfOp, left, 0.0)
            case "abs":
                negated = builder.binary(arith.SubfOp, builder.constant(0.0, f32), left)
                return builder.binary(arith.MaximumfOp, left, negated)
            case _ if operator in _FLOAT:
                return builder.binary(_FLOAT[operator], left, right)
            case _:
                return builder.add(arith.SIToFPOp(self._truth(operator, left, right, "o"), f32))

    def _chain(self, first: str, *stages: tuple[str, str, str | None]) -> SSAValue:
        """Applies operators in turn; a stage names its operator, operand and reversal flag."""
        is_bitvec = self.arguments[stages[0][0]] in BITVEC_OPERATORS
        read, apply = (self._as_bits, self._bitvec) if is_bitvec else (self._as_float, self._float)
        value = read(first)
        for operator, operand, reverse in stages:
            if (name := self.arguments[operator]) is not None:
                other = value if name in UNARY_OPERATORS else read(operand)
                swap = reverse is not None and self.arguments[reverse]
                value = apply(str(name), *((other, value) if swap else (value, other)))
        return value if is_bitvec else self._store_float(value)

    def copy(self) -> SSAValue:
        if self._dtype_of("src") == self.dtype:
            return self.tiles["src"]
        return self._store_float(self._as_float("src"))

    def memset(self) -> SSAValue:
        return self._immediate(cast(float, self.arguments["value"]))

    def predicated_copy(self) -> SSAValue:
        relation = "eq" if self.arguments["reverse_pred"] else "ne"
        zero = self.builder.constant(0, i32)
        chosen = self.builder.add(arith.CmpiOp(self.tiles["predicate"], zero, relation))
        return self.builder.add(arith.SelectOp(chosen, self._as_bits("src"), self.tiles["dst"]))

    def tensor_tensor(self) -> SSAValue:
        operator = str(self.arguments["op"])
        if operator in BITVEC_OPERATORS or not self.op.uses_native_integers:
            return self._chain("data1", ("op", "data2", None))
        left, right = self.tiles["data1"], self.tiles["data2"]
        unsigned = self._dtype_of("data1").is_unsigned and self._dtype_of("data2").is_unsigned
        if operator in _SIGNED:
            return self.builder.binary((_UNSIGNED if unsigned else _SIGNED)[operator], left, right)
        return self._truth(operator, left, right, "u" if unsigned else "s")

    def two_operators(self) -> SSAValue:
        return self._chain("data", ("op0", "operand0", "reverse0"), ("op1", "operand1", "reverse1"))

    def activation(self) -> SSAValue:
        data = self._as_float("data")
        return self._store_float(self._float(str(self.arguments["op"]), data, data))

    def reduce(self) -> SSAValue:
        """As a tree, so only for reductions whose order does not matter."""
        operator, data = str(self.arguments["op"]), self.op.view("data")
        is_bitvec = operator in BITVEC_OPERATORS
        apply = self._bitvec if is_bitvec else self._float
        source = self._as_bits("data") if is_bitvec else self._as_float("data")
        axes = [axis - 1 for axis in reduced_axes(self.arguments)]
        lanes = np.moveaxis(np.arange(data.lanes).reshape(data.shape[1:]), axes, range(len(axes)))
        kept = self.op.view("dst").lanes
        picks = [(source, int(lane)) for lane in lanes.ravel()]
        while (half := len(picks) // kept // 2 * kept) > 0:
            sides = (self.builder.take(picks[start : start + half]) for start in (0, half))
            combined = apply(operator, *sides)
            picks = [(combined, lane) for lane in range(half)] + picks[2 * half :]
        result = self.builder.take(picks)
        if self.arguments["negate"]:
            result = self.builder.binary(arith.MulfOp, result, -1.0)
        return result if is_bitvec else self._store_float(result)


_LIFTERS: dict[str, Callable[[_Lifter], SSAValue]] = {
    "dma_copy": _Lifter.copy,
    "tensor_copy": _Lifter.copy,
    "memset": _Lifter.memset,
    "tensor_copy_predicated": _Lifter.predicated_copy,
    "tensor_tensor": _Lifter.tensor_tensor,
    "tensor_scalar": _Lifter.two_operators,
    "scalar_tensor_tensor": _Lifter.two_operators,
    "activation": _Lifter.activation,
    "tensor_reduce": _Lifter.reduce,
}

LIFTED_INSTRUCTIONS = frozenset(_LIFTERS)


def lift(op: nki.InstructionOp, tiles: Mapping[str, SSAValue], builder: BodyBuilder) -> SSAValue:
    """The value that `op` writes, given one for each parameter through which it reads a tile."""
    return _LIFTERS[op.instruction](_Lifter(op, tiles, builder))
