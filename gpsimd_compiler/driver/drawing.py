"""Random values for a tensor that is given by its shape alone."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.driver.ranges import expect_inhabited, integer_bounds
from gpsimd_compiler.structures import TensorSpec, is_large

_REPEATED_ELEMENTS = 1_000_003


def draw(spec: TensorSpec, bounds: tuple[float, float] | None) -> tuple[str, tuple[Any, ...]]:
    """The method of a NumPy generator, and its arguments, for a tensor given by shape only.

    For a large one it gives a block, which `numpy.resize` is to repeat.
    """
    shape = (_REPEATED_ELEMENTS,) if is_large(spec) else spec.shape
    if not spec.dtype.is_integer:
        low, high = bounds or (-1.0, 1.0)
        return "uniform", (max(low, min(high, 0) - 1e4), min(high, max(low, 0) + 1e4), shape)
    low, high = integer_bounds(spec.dtype.limits, bounds)
    return "integers", (low, high + 1, shape)


def drawn(
    name: str, spec: TensorSpec, bounds: tuple[float, float] | None, rng: np.random.Generator
) -> NDArray[Any]:
    expect_inhabited(name, spec.dtype, bounds)
    method, arguments = draw(spec, bounds)
    try:
        values = getattr(rng, method)(*arguments).astype(spec.dtype.numpy)
        return np.resize(values, spec.shape) if is_large(spec) else values
    except MemoryError as error:
        raise InputError(
            f"expected random values for '{name}' to fit in memory, "
            f"found {math.prod(spec.shape):,} elements",
            fix="give a smaller shape; compiling with --no-verify needs no values",
        ) from error
