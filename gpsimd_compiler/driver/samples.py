"""The inputs on which a compilation is verified."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.driver.job import LARGEST_READ_BYTES, Inputs, Job
from gpsimd_compiler.driver.ranges import check_ranges, integer_bounds
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.structures import TensorSpec, map_leaves, tensors_in
from gpsimd_compiler.target import FLOAT32_EXACT

_SEEDS = 3
_MOST_VARIED_ALONE = 8
_AWKWARD = (-1, 0, 1, *(sign * (FLOAT32_EXACT + step) for sign in (-1, 1) for step in (-1, 0, 1)))


class Sample(NamedTuple):
    name: str
    inputs: Inputs
    is_users: bool
    """The user's inputs must run and suit `reference`. Ours may be out of bounds."""
    is_extreme: bool = False
    arbitrary: int | None = None
    """The seed for the results of instructions that are not evaluated."""


def _arrays(inputs: Inputs) -> dict[str, NDArray[Any]]:
    """By path. The interpreter prefers such a key to what its container holds."""
    return {name: v for name, v in tensors_in(inputs).items() if isinstance(v, np.ndarray)}


def _specialisation(inputs: Inputs) -> dict[str, str]:
    """What a trace depends on, as far as that can be compared."""
    found = {name: f"{array.dtype}{array.shape}" for name, array in _arrays(inputs).items()}

    def note(path: str, leaf: object) -> object:
        if isinstance(leaf, Enum) or np.isscalar(leaf):
            found[path] = repr(leaf)
        return leaf

    for name, value in inputs.items():
        map_leaves(name, value, note)
    return found


def _check_frozen(job: Job, first: Inputs, inputs: Inputs, seed: int) -> None:
    for name in job.frozen:
        if not same_bytes(_arrays(first)[name], _arrays(inputs)[name]):
            raise InputError(
                f"expected the frozen argument '{name}' to be the same for every seed, "
                f"found other values for seed {seed} than for seed 0",
                where=job.declaration("FROZEN"),
                fix=f"build it from a fixed seed in make_inputs, or do not freeze '{name}'",
            )


def same_bytes(first: NDArray[Any], second: NDArray[Any]) -> bool:
    a, b = (np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in (first, second))
    return first.shape == second.shape and np.array_equal(a, b)


def _seeded(job: Job, first: Inputs) -> Iterator[Sample]:
    is_users = not job.has_drawn_arguments
    yield Sample("seed 0", first, is_users)
    for seed in range(1, _SEEDS if job.varies_with_seed and not job.is_large else 1):
        inputs = job.sample(seed)
        _check_frozen(job, first, inputs, seed)
        # A seed that changes a shape or a constant describes another compilation.
        if _specialisation(inputs) == _specialisation(first):
            check_ranges(job.ranges, inputs, lambda: job.declaration("RANGES"))
            yield Sample(f"seed {seed}", inputs, is_users)


def _extremes(array: NDArray[Any], bounds: tuple[float, float] | None) -> list[float]:
    """The ends of an argument's range, and the values within it where float32 starts to round."""
    dtype = cast(DType, DType.of(array.dtype))
    if dtype.is_integer:
        low, high = integer_bounds((0, 1) if array.dtype == np.bool_ else dtype.limits, bounds)
    elif dtype is DType.float32 and bounds is not None:
        low, high = bounds
    else:
        return []
    return [low, high, *(value for value in _AWKWARD if low < value < high)]


def _sprinkled(array: NDArray[Any], values: list[float], rng: np.random.Generator) -> NDArray[Any]:
    choices = np.array(values, np.float64).astype(array.dtype)
    picked = choices[rng.integers(len(choices), size=array.shape)]
    return np.where(rng.random(array.shape) < 0.5, picked, array)


def samples(job: Job) -> Iterator[Sample]:
    """Several seeds, then the first with elements moved to the extremes of their ranges."""
    has_shapes = any(isinstance(value, TensorSpec) for value in job.tensors.values())
    first = job.sample(0) if has_shapes else job.inputs
    yield from _seeded(job, first)

    rng = np.random.default_rng(0)
    arrays = {
        name: array
        for name, array in _arrays(first).items()
        if name not in job.frozen and array.nbytes <= LARGEST_READ_BYTES // 8
    }
    extremes = {k: found for k, a in arrays.items() if (found := _extremes(a, job.ranges.get(k)))}
    if not extremes:
        return
    seen = {name: [arrays[name].min(), arrays[name].max()] for name in extremes}
    # Whatever is used as an index is in bounds at 0, so this one runs where the others cannot.
    small = {name: [min(values, key=abs)] for name, values in extremes.items()}
    variations = {"the extremes of the sample": seen, "the extremes of every range": extremes}
    for name in list(extremes)[:_MOST_VARIED_ALONE] if len(extremes) > 1 else ():
        variations[f"the extremes of '{name}'"] = {name: extremes[name]}
    for label, values in variations.items():
        changed = {name: _sprinkled(arrays[name], values[name], rng) for name in values}
        yield Sample(label, first | changed, is_users=False, is_extreme=True)
    least = {name: np.full_like(arrays[name], values[0]) for name, values in small.items()}
    yield Sample("the values nearest to 0", first | least, is_users=False, is_extreme=True)
