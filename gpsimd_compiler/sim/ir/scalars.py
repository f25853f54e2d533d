"""Ops on scalars, applied to arrays of them. Integers are held as unsigned bits.

`evaluate` says what each op means. `python_source` and `on_bits` are shortcuts for single values.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects import arith
from xdsl.dialects.builtin import Float32Type, IntegerAttr, IntegerType
from xdsl.ir import Attribute, Operation
from xdsl.utils.hints import isa

from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.dialects import gpsimd, irregular
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.sim.interpreter.floats import ordered_zeros, rounded

Array: TypeAlias = NDArray[Any]

_POISON = 0xA5

_ON_BITS: dict[type[Operation], Callable[..., Array]] = {
    arith.AddiOp: np.add,
    arith.SubiOp: np.subtract,
    arith.MuliOp: np.multiply,
    arith.DivUIOp: np.floor_divide,
    arith.RemUIOp: np.remainder,
    arith.AndIOp: np.bitwise_and,
    arith.OrIOp: np.bitwise_or,
    arith.XOrIOp: np.bitwise_xor,
    arith.ShLIOp: np.left_shift,
    arith.ShRUIOp: np.right_shift,
    arith.MinUIOp: np.minimum,
    arith.MaxUIOp: np.maximum,
    arith.AddfOp: np.add,
    arith.SubfOp: np.subtract,
    arith.MulfOp: np.multiply,
    arith.NegfOp: np.negative,
    arith.SelectOp: np.where,
    arith.ExtUIOp: np.asarray,
    arith.TruncIOp: np.asarray,
    arith.IndexCastOp: np.asarray,
    arith.UIToFPOp: np.asarray,
}
_ON_SIGNED: dict[type[Operation], Callable[..., Array]] = {
    arith.ShRSIOp: np.right_shift,
    arith.MinSIOp: np.minimum,
    arith.MaxSIOp: np.maximum,
    arith.ExtSIOp: np.asarray,
    arith.SIToFPOp: np.asarray,
}
_RELATIONS: dict[str, Callable[..., Array]] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_FLOAT_PREDICATES = ("oeq", "une", "olt", "ole", "ogt", "oge")

_WRAPPING: dict[type[Operation], str] = {
    arith.AddiOp: "{0} + {1}",
    arith.SubiOp: "{0} - {1}",
    arith.MuliOp: "{0} * {1}",
    arith.ShLIOp: "{0} << {1} if {1} < 32 else 0",
    arith.TruncIOp: "{0}",
    arith.IndexCastOp: "{0}",
}
_EXACT: dict[type[Operation], str] = {
    arith.DivUIOp: "{0} // {1}",
    arith.RemUIOp: "{0} % {1}",
    arith.AndIOp: "{0} & {1}",
    arith.OrIOp: "{0} | {1}",
    arith.XOrIOp: "{0} ^ {1}",
    arith.ShRUIOp: "{0} >> {1}",
    arith.MinUIOp: "{0} if {0} < {1} else {1}",
    arith.MaxUIOp: "{0} if {0} > {1} else {1}",
    arith.SelectOp: "{1} if {0} else {2}",
    arith.ExtUIOp: "{0}",
    arith.BitcastOp: "{0}",
    gpsimd.MulHighOp: "{0} * {1} >> 32",
    gpsimd.LeadingZerosOp: "32 - ({0}).bit_length()",
}
_WRAPPING_SIGNED: dict[type[Operation], str] = {
    arith.ShRSIOp: "{0} >> ({1} & 0xFFFFFFFF)",
    arith.MinSIOp: "min({0}, {1})",
    arith.MaxSIOp: "max({0}, {1})",
    arith.ExtSIOp: "{0}",
}
_SYMBOLS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ON_DOUBLES: dict[type[Operation], Callable[[float, float], float]] = {
    arith.AddfOp: operator.add,
    arith.SubfOp: operator.sub,
    arith.MulfOp: operator.mul,
}


def _width(type: Attribute) -> int:
    """An index has the 32 bits of a core."""
    return type.bitwidth if isa(type, IntegerType) else 32


def numpy_type(type: Attribute) -> np.dtype[Any]:
    if isinstance(type, Float32Type):
        return np.dtype(np.float32)
    return np.min_scalar_type((1 << _width(type)) - 1)


def poisoned(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """Memory that nothing has written, with a value that shows if it is used."""
    return np.full((*shape, dtype.itemsize), _POISON, np.uint8).view(dtype)[..., 0]


def literal(values: Sequence[float], type: Attribute) -> Array:
    if not isinstance(type, Float32Type):
        values = [value % (1 << _width(type)) for value in values]
    return np.array(values, numpy_type(type))


def _signed(op: Operation, operands: Sequence[Array]) -> list[Array]:
    signs = (np.uint64(1 << _width(value.type) - 1) for value in op.operands)
    return [((v ^ sign) - sign).view(np.int64) for v, sign in zip(operands, signs, strict=True)]


def _extreme(name: str, left: Array, right: Array) -> Array:
    values = (np.maximum if name == "maximum" else np.minimum)(left, right)
    return ordered_zeros(name, values, (left == right) & (np.signbit(left) != np.signbit(right)))


def _unwrapped(op: Operation, operands: Sequence[Array]) -> Array:
    if isinstance(op, arith.DivUIOp | arith.RemUIOp) and not operands[1].all():
        raise CheckError(f"{op.name} divides by zero", where=source_line(op))
    if (function := _ON_BITS.get(type(op))) is not None:
        return function(*operands)
    if (function := _ON_SIGNED.get(type(op))) is not None:
        return function(*_signed(op, operands))
    match op:
        case arith.ConstantOp():
            return literal([cast(IntegerAttr, op.value).value.data], op.result.type)
        case gpsimd.MulHighOp():
            return operands[0].astype(np.uint64) * operands[1] >> np.uint64(32)
        case gpsimd.LeadingZerosOp():
            return 32 - np.frexp(operands[0].astype(np.float64))[1]
        case arith.BitcastOp():
            return operands[0].view(numpy_type(op.result.type))
        case arith.MaximumfOp():
            return _extreme("maximum", *operands)
        case arith.MinimumfOp():
            return _extreme("minimum", *operands)
        case irregular.RoundOp():
            return rounded(operands[0], op.dtype)
        case arith.CmpiOp():
            name = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
            return _RELATIONS[name[-2:]](*(_signed(op, operands) if name[0] == "s" else operands))
        case arith.CmpfOp() if (
            name := arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data]
        ) in _FLOAT_PREDICATES:
            return _RELATIONS[name[1:]](*operands)
        case _:
            raise InputError(f"the interpreter cannot run {op.name}", where=source_line(op))


def evaluate(op: Operation, operands: Sequence[Array]) -> Array:
    """The result of an op without effects. Arrays have at least one dimension, and broadcast."""
    values, type = _unwrapped(op, operands), op.results[0].type
    values = values.astype(numpy_type(type), copy=False)
    bits = _width(type)
    return values if bits == 8 * values.itemsize else values & (1 << bits) - 1


def from_bits(bits: int, type: Attribute) -> Array:
    dtype = numpy_type(type)
    return np.array([bits], f"u{dtype.itemsize}").view(dtype)


def python_source(op: Operation, operands: Sequence[str]) -> str | None:
    """An integer op as a Python expression from bits to bits, or None for other ops."""
    signs = [1 << _width(value.type) - 1 for value in op.operands]
    signed = [f"(({v} ^ {sign}) - {sign})" for v, sign in zip(operands, signs, strict=True)]
    if isinstance(op, arith.CmpiOp):
        name = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
        left, right = signed if name[0] == "s" else operands
        return f"1 if {left} {_SYMBOLS[name[-2:]]} {right} else 0"
    for table, texts in ((_WRAPPING, operands), (_WRAPPING_SIGNED, signed)):
        if type(op) in table:
            return f"({table[type(op)].format(*texts)}) & {(1 << _width(op.results[0].type)) - 1}"
    return _EXACT[type(op)].format(*operands) if type(op) in _EXACT else None


def on_bits(op: Operation) -> Callable[..., int]:
    """Any op without effects as a function from the bits of single values to bits."""

    def exactly(*operands: int) -> int:
        arrays = [from_bits(bits, v.type) for bits, v in zip(operands, op.operands, strict=True)]
        with np.errstate(all="ignore"):
            result = evaluate(op, arrays)
        return result.view(f"u{result.itemsize}").item()

    if (function := _ON_DOUBLES.get(type(op))) is None:
        return exactly
    pair = memoryview(bytearray(8))
    words, floats = pair.cast("I"), pair.cast("f")

    def through_doubles(left: int, right: int) -> int:
        # A double has over twice the digits, so rounding twice gives the same float32.
        words[0], words[1] = left, right
        if not abs(result := function(floats[0], floats[1])) < 2.0**127:
            return exactly(left, right)
        floats[0] = result
        return words[0]

    return through_doubles
