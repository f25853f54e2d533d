"""The element-wise functions of `nki.language`. Most are also operators of instructions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects.nki.guesses import PRINTED_AS_CALLS
from gpsimd_compiler.dialects.nki.symbols import ACTIVATIONS, ALU_OPERATORS, UNARY_OPERATORS
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.allocation import ndarray, record_guess, tile_like
from gpsimd_compiler.frontend.calls import checked
from gpsimd_compiler.frontend.isa import record
from gpsimd_compiler.frontend.tensor import NkiTensor, as_tensor
from gpsimd_compiler.frontend.values import as_dtype, as_integers

QUADRANT = 32
"""The partitions among which the Vector Engine can move data."""


def _recorder_for(name: str) -> Callable[..., object]:
    return partial(record_guess, name) if name in PRINTED_AS_CALLS else record


def _binary(name: str) -> Callable[..., NkiTensor]:
    emit = _recorder_for(name)

    def function(x: object, y: object, dtype: object = None) -> NkiTensor:
        if isinstance(x, NkiTensor) and isinstance(y, NkiTensor):
            x, y = _matched(x, y)
        reverse = not isinstance(x, NkiTensor) or (
            isinstance(y, NkiTensor) and x.ir.lanes == 1 < y.ir.lanes
        )
        tile, other = (y, x) if reverse else (x, y)
        result = tile_like(as_tensor(tile, f"'x' or 'y' of nl.{name}"), dtype)
        if isinstance(other, NkiTensor) and other.ir.lanes > 1:
            emit("tensor_tensor", result, tile, other, function)
        else:
            emit("tensor_scalar", result, tile, function, other, reverse)
        return result

    return _named(function, name)


def _matched(x: NkiTensor, y: NkiTensor) -> tuple[NkiTensor, NkiTensor]:
    """Broadcast, unless an instruction takes them as they are."""
    lanes = (x.ir.lanes, y.ir.lanes)
    if x.ir.rows == y.ir.rows and (lanes[0] == lanes[1] or 1 in lanes):
        return x, y
    shape = _common_shape(x, y)
    return spread(x, shape), spread(y, shape)


def _common_shape(*tiles: NkiTensor) -> tuple[int, ...]:
    shapes = [tile.shape for tile in tiles]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(
            f"expected shapes that broadcast, found {' and '.join(map(str, shapes))}",
            fix="make each dimension equal, or 1",
        ) from None


def _unary(name: str) -> Callable[..., NkiTensor]:
    emit = _recorder_for(name)

    def function(x: object, dtype: object = None) -> NkiTensor:
        tile = as_tensor(x, f"'x' of nl.{name}")
        result = tile_like(tile, dtype)
        if name == "invert":
            ones = tile.dtype.limits[1] if tile.dtype.is_unsigned else -1
            emit("tensor_scalar", result, tile, OPERATORS["bitwise_xor"], ones)
        elif name == "logical_not":
            emit("tensor_scalar", result, tile, OPERATORS["logical_xor"], 1)
        elif name in ("copy", "bypass"):
            emit("tensor_copy", result, tile)
        elif name == "reciprocal":
            emit(name, result, tile)
        else:
            emit("activation", result, function, tile)
        return result

    return _named(function, name)


def _named(function: Callable[..., NkiTensor], name: str) -> Callable[..., NkiTensor]:
    """As an instruction's argument, an operator is known by its name."""
    function.__name__ = function.__qualname__ = name
    return checked(function, f"nl.{name}")


OPERATORS: Mapping[str, Callable[..., NkiTensor]] = {
    name: _unary(name) if name in UNARY_OPERATORS | ACTIVATIONS else _binary(name)
    for name in sorted(ALU_OPERATORS | ACTIVATIONS)
}


def converted(tile: NkiTensor, dtype: object) -> NkiTensor:
    is_same = dtype is None or as_dtype(dtype) == tile.dtype
    return tile if is_same else OPERATORS["copy"](tile, dtype)


def spread(tile: NkiTensor, shape: tuple[int, ...]) -> NkiTensor:
    """The tile under a broadcast shape. Only more partitions need a copy."""
    sizes = zip(tile.shape, shape, strict=False)
    if tile.ndim != len(shape) or any(size not in (1, wanted) for size, wanted in sizes):
        raise InputError(
            f"expected a shape that broadcasts to {shape}, found {tile.shape}",
            fix="keep the number of dimensions, and widen only those of size 1",
        )
    if tile.shape[0] != shape[0]:
        row, tile = tile, ndarray((shape[0], *tile.shape[1:]), tile.dtype)
        for start in range(0, shape[0], QUADRANT):
            record("nc_stream_shuffle", tile[start : start + QUADRANT], row, [0] * QUADRANT)
    for dim in range(1, len(shape)):
        if tile.shape[dim] != shape[dim]:
            tile = tile.broadcast(dim, shape[dim])
    return tile


def broadcast_to(x: object, shape: object, dtype: object = None) -> NkiTensor:
    tile = as_tensor(x, "'x' of nl.broadcast_to")
    wide = spread(tile, as_integers(shape, "a size"))
    is_view = wide.shape[1:] != tile.shape[1:]
    return OPERATORS["copy"](wide, dtype) if is_view else converted(wide, dtype)


def where(condition: object, x: object, y: object, dtype: object = None) -> NkiTensor:
    mask = as_tensor(condition, "'condition' of nl.where")
    tiles = [each for each in (x, y) if isinstance(each, NkiTensor)]
    shape = _common_shape(mask, *tiles)
    result = ndarray(shape, (*tiles, mask)[0].dtype if dtype is None else dtype)
    if not mask.dtype.is_unsigned:
        mask = OPERATORS["not_equal"](mask, 0, DType.uint8)
    if isinstance(x, NkiTensor):
        x = spread(converted(x, result.dtype), shape)
    result[...] = spread(y, shape) if isinstance(y, NkiTensor) else y
    record("tensor_copy_predicated", result, x, spread(mask, shape))
    return result


def dropout(x: object, rate: object, dtype: object = None) -> NkiTensor:
    result = tile_like(as_tensor(x, "'x' of nl.dropout"), dtype)
    record("dropout", result, x, rate)
    return result
