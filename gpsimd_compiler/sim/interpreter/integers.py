"""The two exact datapaths: raw bits, and the 32-bit integer arithmetic of GPSIMD."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from gpsimd_compiler.assumptions import Assumption
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter.floats import OPERATORS, rounded
from gpsimd_compiler.sim.interpreter.notes import Notes, Unspecified
from gpsimd_compiler.sim.interpreter.tiles import Array, Mask, Tile, bits, union
from gpsimd_compiler.target import FLOAT32_EXACT

BITWISE: dict[str, np.ufunc] = {
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
}
_SHIFTS: dict[str, Callable[[Array, Array], Array]] = {
    "left_shift": np.left_shift,
    "right_shift": np.right_shift,
}


def outside(values: Array, dtype: DType) -> Array:
    least, most = dtype.limits
    return (values < least) | (values > most)


def mixed_widths(dtype: DType, notes: Notes, *tiles: Tile) -> Mask:
    mixed = any(tile.values.itemsize != dtype.size for tile in tiles)
    return notes.doubt(True, "a bitvec operator on tiles of different widths") if mixed else None


def bitvec(operator: str, dtype: DType, notes: Notes, *operands: Tile | int) -> Tile:
    """One operator on bit patterns, zero-extended to 32 bits. Both shifts are logical."""
    tiles = [operand for operand in operands if isinstance(operand, Tile)]
    words = [_word(operand) for operand in operands]
    doubt = mixed_widths(dtype, notes, *tiles)
    if operator == "invert":
        result = ~words[0]
    elif operator in BITWISE:
        result = BITWISE[operator](*words)
    else:
        result = _SHIFTS[operator](*words)
        doubt = union(
            doubt,
            notes.doubt(dtype.size < 4, f"a shift of {dtype}"),
            notes.doubt(words[1] > 31, "a shift count outside 0 to 31"),
        )
    values = result.astype(dtype.numpy, copy=False)
    return Tile(values).spoiled(doubt, *(tile.undefined for tile in tiles))


def _word(operand: Tile | int) -> Array:
    if isinstance(operand, Tile):
        return bits(operand.values).astype(np.uint32, copy=False)
    if not -(2**31) <= operand < 2**32:
        raise Unspecified(f"the immediate {operand} does not fit in 32 bits")
    return np.array(operand % 2**32, np.uint32)


def native(
    operator: str, a: Tile, b: Tile, dtype: DType, notes: Notes, assumptions: frozenset[str]
) -> Tile:
    """One arithmetic operator, where all three tiles are int32 or uint32."""
    if operator not in OPERATORS:
        raise Unspecified(f"{operator} is not documented for this instruction")
    function, x, y = OPERATORS[operator], a.values, b.values
    all_signed = x.dtype == y.dtype == dtype.numpy == np.int32
    wraps = all_signed or Assumption.UINT32_WRAPS in assumptions

    def overflow() -> Mask:
        # float64 holds every result that fits exactly, and rounds no other into range.
        exact = function(x.astype(np.float64), y.astype(np.float64))
        return notes.doubt(outside(exact, dtype), "uint32 or mixed-sign arithmetic overflows")

    if operator in ("add", "subtract", "multiply"):
        values = function(bits(x), bits(y)).view(dtype.numpy)
        doubt = None if wraps else overflow()
    elif operator == "power":
        power = function(x, y)
        values = rounded(power, dtype)
        inexact = (y < 0) | (np.abs(power) > FLOAT32_EXACT) | outside(power, dtype)
        doubt = notes.doubt(inexact, "an integer power is not exact in float32")
    elif operator in ("divide", "mod", "fmod"):
        exact = function(x.astype(np.float64), y.astype(np.float64))
        values = rounded(function(x.astype(np.float32), y.astype(np.float32)), dtype)
        doubt = notes.doubt(values != exact, f"an integer {operator} is not exact in float32")
    else:
        values = function(x.astype(np.int64), y.astype(np.int64)).astype(dtype.numpy)
        if Assumption.EXACT_INT_COMPARE in assumptions:
            doubt = None if wraps else overflow()
        else:
            in_floats = function(x.astype(np.float32), y.astype(np.float32)).astype(np.float32)
            differs = values != rounded(in_floats, dtype)
            doubt = notes.doubt(differs, f"{operator} of 32-bit integers differs in float32")
    return Tile(values).spoiled(a.undefined, b.undefined, doubt)
