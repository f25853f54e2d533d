"""The hand-tuned n-gram hash that the generated operator is measured against."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.operators import OperatorLibrary, TileArgument
from gpsimd_compiler.target import TRN3

SOURCE = Path(__file__).with_name("op.cpp")
LAYERS, WINDOW, COLUMNS = 2, 4, 48


def run(
    windows: NDArray[np.integer[Any]],
    multipliers: NDArray[np.int64],
    primes: NDArray[np.integer[Any]],
    offsets: NDArray[np.integer[Any]],
    on: Literal["host", "xtensa"],
    *,
    corrections: int = 3,
) -> tuple[NDArray[np.int32], int | None]:
    """The (tokens, 48) row ids and, on xtensa, the instructions that they took.

    `windows` holds each token's compressed ids, newest first; their products with `multipliers`
    must be below 2**63. The paper makes three `corrections` to a remainder, though one is enough.
    """
    tokens = len(windows)
    if tokens == 0 or tokens % TRN3.partitions:
        raise ValueError(f"expected a multiple of {TRN3.partitions} tokens, found {tokens}")
    shapes = (windows.shape, multipliers.shape, primes.shape, offsets.shape)
    expected = ((tokens, WINDOW), (LAYERS, WINDOW), (COLUMNS,), (COLUMNS,))
    if shapes != expected:
        raise ValueError(f"expected arrays of shapes {expected}, found {shapes}")

    mu = np.array([2**64 // int(prime) for prime in primes], "<u8").view("<u4").reshape(-1, 2)
    columns = np.column_stack([mu, primes.astype("<u4"), offsets.astype("<u4")])
    constants = np.concatenate([multipliers.astype("<i8").ravel().view("<u4"), columns.ravel()])
    ids = np.empty((tokens, COLUMNS), np.int32)

    ins = [_tile(windows.astype("<u4", order="C"), TRN3.partitions), _tile(constants, 1)]
    with OperatorLibrary.build([SOURCE], on, cflags=[f"-DCORRECTIONS={corrections}"]) as library:
        instructions = library.call("ngram_hash", ins, [_tile(ids, TRN3.partitions)])
    return ids, instructions


def _tile(words: NDArray[Any], partitions: int) -> TileArgument:
    rows = words.reshape(partitions, -1)
    return TileArgument(rows.view(np.uint8), DType.uint32, 0, partitions, 0, ((1, rows.shape[1]),))
