"""The ranges that the user promises for arguments, and holding values against them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.frontend.values import items_of, plain
from gpsimd_compiler.passes.analysis.intervals import to_float32
from gpsimd_compiler.structures import tensors_in

Ranges = Mapping[str, tuple[float, float]]


def checked_bounds(name: str, given: object) -> tuple[float, float]:
    pair = cast(NDArray[Any], given).tolist() if isinstance(given, np.ndarray) else given
    match [plain(bound) for bound in items_of(pair) or ()]:
        case [int() | float() as low, int() | float() as high] if low <= high:
            return low, high
        case _:
            raise InputError(
                f"expected two numbers, low <= high, as the range of '{name}', found {pair!r}"
            )


def integer_bounds(limits: tuple[int, int], bounds: tuple[float, float] | None) -> tuple[int, int]:
    low, high = (min(max(bound, limits[0]), limits[1]) for bound in bounds or limits)
    return int(np.ceil(low)), int(np.floor(high))


def expect_inhabited(name: str, dtype: DType, bounds: tuple[float, float] | None) -> None:
    if bounds is None or not dtype.is_integer:
        return
    low, high = integer_bounds(dtype.limits, bounds)
    if not bounds[0] <= low <= high <= bounds[1]:
        raise InputError(
            f"expected the range of '{name}' to hold some {dtype}, found {bounds[0]}:{bounds[1]}",
            fix="correct the range, or the type of the argument",
        )


def check_ranges(
    ranges: Ranges, inputs: Mapping[str, object], where: Callable[[], SourceLine | None]
) -> None:
    tensors = tensors_in(inputs)
    for name, (low, high) in ranges.items():
        values: NDArray[Any] = tensors[name]
        least, most = float(values.min()), float(values.max())
        if values.dtype == np.float32:
            low, high = to_float32(low), to_float32(high)
        if not (low <= least and most <= high):
            raise InputError(
                f"expected every element of '{name}' in its declared range {low}:{high}, "
                f"found {values.min()} to {values.max()}",
                where=where(),
                fix="pass values in that range, or compile with a wider one",
            )
