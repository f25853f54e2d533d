"""The functions of `nki.language` that move elements about, and the matrix product."""

from __future__ import annotations

from itertools import product

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.allocation import as_matrix, ndarray, tile_like
from gpsimd_compiler.frontend.elementwise import OPERATORS, QUADRANT, converted
from gpsimd_compiler.frontend.isa import record
from gpsimd_compiler.frontend.tensor import NkiTensor, as_tensor
from gpsimd_compiler.frontend.values import as_integer


def expand_dims(x: object, axis: int) -> NkiTensor:
    return as_tensor(x, "'x' of nl.expand_dims").expand_dim(axis)


def transpose(x: object, dtype: object = None) -> NkiTensor:
    tile = as_matrix(x, "'x' of nl.transpose")
    rows, columns = tile.shape
    if not tile.dtype.is_integer and tile.buffer is nki.Buffer.sbuf:
        record("nc_transpose", turned := ndarray((columns, rows), tile.dtype, "psum"), tile)
        return OPERATORS["copy"](turned, dtype)
    # The Tensor Engine takes neither integers nor PSUM.
    turned = ndarray((columns, rows), tile.dtype)
    for row, column in product(range(0, rows, QUADRANT), range(0, columns, QUADRANT)):
        down, across = slice(row, row + QUADRANT), slice(column, column + QUADRANT)
        record("nc_transpose", turned[across, down], tile[down, across])
    return converted(turned, dtype)


def matmul(x: object, y: object, transpose_x: bool = False) -> NkiTensor:
    left, moving = as_matrix(x, "'x' of nl.matmul"), as_matrix(y, "'y' of nl.matmul")
    stationary = left if transpose_x else transpose(left)
    result = ndarray((stationary.shape[1], moving.shape[1]), DType.float32, "psum")
    record("nc_matmul", result, stationary, moving, accumulate=False)
    return result


def gather_flattened(
    data: object, indices: object, axis: int = 0, dtype: object = None
) -> NkiTensor:
    source = as_tensor(data, "'data' of nl.gather_flattened")
    places = as_tensor(indices, "'indices' of nl.gather_flattened")
    if as_integer(axis, "'axis' of nl.gather_flattened") != 0:
        raise InputError(
            f"expected axis=0 in nl.gather_flattened, found {axis}, which is not documented",
            fix="drop it; each partition gathers from its own flattened row",
        )
    result = tile_like(places, source.dtype)
    record("nc_n_gather", result, source, converted(places, DType.uint32))
    return converted(result, dtype)
