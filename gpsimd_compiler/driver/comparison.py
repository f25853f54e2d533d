"""Comparing results, and saying where they first differ."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.assumptions import Assumption
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.interpreter import Execution, Result

Mask = NDArray[np.bool_]

_FLOAT32_STEP = 2.0**-23
_REORDERED_STEPS = 16
"""How many units in the last place a sum may move when its terms are reordered."""


@dataclass(frozen=True)
class Closeness:
    """By default bits must be equal, except that one NaN is as good as another."""

    tolerance: float | None = None
    ignores_zero_sign: bool = False
    assumed: Collection[str] = ()
    """The assumptions that a rewrite relies on."""
    summed: float = 0
    """The magnitude of the terms that may have been reordered, since they can cancel."""

    def differing(self, found: NDArray[Any], expected: NDArray[Any]) -> Mask:
        dtype = DType.of(found.dtype)
        assert dtype is not None
        if expected.dtype == dtype.raw.numpy and found.dtype.kind not in "iuf":
            expected = expected.view(found.dtype)
        if dtype.is_integer and self.tolerance is None:
            return found != expected
        with np.errstate(all="ignore"):
            a, b = found.astype(np.float64), expected.astype(np.float64)
            if self.tolerance is not None:
                same = np.isclose(a, b, rtol=self.tolerance, atol=0, equal_nan=True)
                if not dtype.is_integer and not same.all():
                    # Where a sum cancels, its error is that of the results around it.
                    same |= np.abs(a - b) <= self.tolerance * _typical_size(b)
            else:
                same = (a == b) & ((np.signbit(a) == np.signbit(b)) | self.ignores_zero_sign)
                same |= np.isnan(a) & np.isnan(b)
            if not dtype.is_integer and not same.all():
                same |= self._excused(a, b, float(np.spacing(np.ones((), found.dtype))))
        return ~same

    def _excused(self, found: NDArray[Any], expected: NDArray[Any], step: float) -> Mask:
        """`step` is the distance from 1 to the next number of the results' type."""
        excused = np.zeros(found.shape, np.bool_)
        if Assumption.MASKED_IS_ZERO in self.assumed:
            # A masked infinity was a NaN, and so was whatever the original made of that.
            excused |= (found == expected) | np.isnan(expected)
        if Assumption.ANY_SUM_ORDER in self.assumed:
            scale = np.abs(expected).max(where=np.isfinite(expected), initial=0)
            allowed = _REORDERED_STEPS * step * scale + _FLOAT32_STEP * self.summed
            excused |= np.abs(found - expected) <= allowed
        return excused


def _typical_size(values: NDArray[Any]) -> float:
    """The median magnitude, without zeros and the greatest, which are often only fillers."""
    sizes = np.abs(values[np.isfinite(values)])
    sizes = sizes[(sizes > 0) & (sizes < sizes.max(initial=0))]
    return float(np.median(sizes)) if sizes.size else 0


def _describe(name: str, found: NDArray[Any], expected: NDArray[Any], differing: Mask) -> str:
    place = tuple(int(index) for index in np.argwhere(differing)[0])
    types = f" ({expected.dtype} against {found.dtype})" if expected.dtype != found.dtype else ""
    return (
        f"{differing.sum()} of {differing.size} elements of {name} differ; "
        f"at {list(place)}, expected {expected[place]} and found {found[place]}{types}"
    )


def reference_difference(
    outputs: Sequence[Result],
    expected: Sequence[NDArray[Any]],
    closeness: Closeness,
    specified: Sequence[Mask] | None = None,
) -> str | None:
    """Only elements that are `specified` count, unless an output has none at all.

    But nothing can be said of an output that instructions which are not evaluated left so.
    """
    if len(outputs) != len(expected):
        return f"expected {len(expected)} outputs, found {len(outputs)}"
    for number, (output, wanted) in enumerate(zip(outputs, expected, strict=True)):
        name, found = f"output_{number}", output.values
        if found.shape != wanted.shape:
            return f"expected {name} of shape {list(wanted.shape)}, found {list(found.shape)}"
        differing = closeness.differing(found, wanted)
        if specified is not None and (specified[number].any() or not output.is_evaluated):
            differing &= specified[number]
        if differing.any():
            return _describe(name, found, wanted, differing)
    return None


def rewrite_difference(
    rewritten: Execution, original: Execution, assumed: Collection[str] = ()
) -> str | None:
    """Wherever the original's result is specified, the rewritten kernel's must be, and the same.

    `assumed` are the assumptions that the rewrite relies on.
    """
    names = [f"output_{number}" for number in range(len(original.outputs))]
    pairs = list(zip(names, rewritten.outputs, original.outputs, strict=True))
    pairs += [(name, rewritten.written[name], before) for name, before in original.written.items()]
    for key, (op, before) in original.consumed.items():
        name = f"what {op.name.removeprefix('nki.')} reads at {source_line(op)}"
        if key in rewritten.consumed:
            pairs.append((name, rewritten.consumed[key][1], before))
        elif before.defined.any():
            return f"{name} is never read"
    closeness = Closeness(assumed=assumed, summed=original.summed)
    for name, after, before in pairs:
        differing = closeness.differing(after.values, before.values)
        if (differing := (differing | ~after.defined) & before.defined).any():
            return _describe(name, after.values, before.values, differing)
    return None


def is_comparable(outputs: Sequence[Result]) -> bool:
    """False if all of them come from instructions that are not evaluated."""
    return not outputs or any(output.is_evaluated or output.defined.any() for output in outputs)


def unspecified_note(outputs: Sequence[Result]) -> str | None:
    """A warning if NKI does not say what some elements are."""
    count = sum(int(output.defined.size - output.defined.sum()) for output in outputs)
    if count == 0:
        return None
    why = "; ".join(outputs[0].why[:3]) or "they come from memory that is never written"
    return f"{count} elements of the results are unspecified in NKI and were not compared: {why}"
