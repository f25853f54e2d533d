"""Turning the updates of a scatter-add into integers, which a core sums without soft-float."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.irregular.scatter_add import ScatterLayout
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.editing.proposal import Proposal

_ROUNDER = 1.5 * 2**23
"""Added to a small number, it leaves the nearest integer in the lowest bits."""
_ROUNDED_BITS = 22
_MOST_FRACTION_BITS = 64


class FixedPoint(NamedTuple):
    """The updates that are summed as integers. Any others cost time, and nothing else."""

    bits: int
    """With the sign."""
    point: int | None
    """How many are after the point. None if the updates are not expected to fit."""
    is_packed: bool

    @staticmethod
    def suiting(layout: ScatterLayout, count: int, sample: NDArray[Any] | None) -> FixedPoint:
        # Twice any sum must fit a word.
        bits = min(_ROUNDED_BITS, 31 - count.bit_length())
        fewer = min(bits, layout.packed_bits - 1)
        if sample is None:
            return FixedPoint(bits, None, False)
        if layout.width == 1 and (point := _point(sample, fewer)) is not None:
            return FixedPoint(fewer, point, True)
        return FixedPoint(bits, _point(sample, bits), False)


def _point(updates: NDArray[Any], bits: int) -> int | None:
    """Where to put the point so that these fit, with the spare bits shared between both ends."""
    values = np.unique(updates.astype(np.float64))
    if not (abs(values) < 2 ** (bits - 1)).all():
        return None
    for least in range(_MOST_FRACTION_BITS):
        if (np.rint(values) == values).all():
            spare = bits - 1 - int(abs(values).max()).bit_length()
            return least + spare // 4 if spare >= 0 else None
        values = values * 2
    return None


def to_fixed_point(
    proposal: Proposal, updates: nki.View, bits: int, point: int
) -> tuple[nki.View, nki.View]:
    """Twice each update in units of 2**-point, and by partition whether that lost nothing.

    Only the comparison at the end is relied on. No float that could be NaN becomes an integer.
    """
    work = proposal.tile("rounded", DType.float32, *updates.shape)
    steps = proposal.tile("steps", DType.int32, *updates.shape)
    exact = proposal.tile("exact", DType.float32, updates.rows, 1)
    proposal.scalar(work, updates, "add", _ROUNDER * 2.0**-point)
    proposal.scalar(steps, work.reinterpreted(DType.int32), "left_shift", 32 - bits)
    proposal.scalar(steps, steps, "multiply", 2.0 ** (bits - 31))
    proposal.scalar(work, steps, "multiply", 2.0 ** (-point - 1))
    proposal.instruction("tensor_tensor", dst=work, data1=work, data2=updates, op="equal")
    proposal.instruction("tensor_reduce", dst=exact, op="minimum", data=work, axis=1)
    return steps, exact


def pack(proposal: Proposal, layout: ScatterLayout, targets: nki.View, steps: nki.View) -> None:
    """Puts each target above its step, with `padded_rows` for any that is out of bounds."""
    keys = proposal.tile("keys", DType.int32, *targets.shape)
    unsigned, field = targets.reinterpreted(DType.uint32), layout.packed_bits
    proposal.scalar(keys, unsigned, "minimum", layout.rows)
    if layout.rows < layout.padded_rows:
        outside = proposal.tile("outside", DType.float32, *targets.shape)
        proposal.scalar(outside, keys, "equal", layout.rows)
        proposal.scalar(outside, outside, "multiply", layout.padded_rows)
        proposal.instruction("tensor_tensor", dst=keys, data1=keys, data2=outside, op="maximum")
    proposal.scalar(keys, keys, "left_shift", field)
    proposal.scalar(steps, steps, "bitwise_and", (1 << field) - 1)
    proposal.instruction("tensor_tensor", dst=steps, data1=steps, data2=keys, op="bitwise_or")
