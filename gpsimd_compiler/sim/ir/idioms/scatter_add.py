"""The meaning of `irregular.scatter_add`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpsimd_compiler.dialects.irregular.scatter_add import GUARD_BITS, ScatterAddOp, ScatterLayout
from gpsimd_compiler.sim.interpreter import BoundsError
from gpsimd_compiler.sim.ir.scalars import Array

_NAN = 0x7FC00000
_SIGN = 0x80000000


def run(op: ScatterAddOp, ins: Sequence[Array], outs: Sequence[Array]) -> None:
    (targets, updates, steps, exact), (sums, are_floats, runs, starts) = ins, outs
    layout, targets, is_exact = op.layout, targets.reshape(-1), bool(exact.all())
    amounts = (steps if is_exact else updates).reshape(-1, layout.width)
    records, inside = np.column_stack([targets, amounts]), targets < layout.rows
    if is_exact and op.settings.packed:
        records, targets, spare = (
            amounts,
            amounts[:, 0] >> layout.packed_bits,
            32 - layout.packed_bits,
        )
        amounts = ((amounts << spare).view(np.int32) >> spare).view(np.uint32)
        inside = targets < layout.padded_rows
    if op.settings.checked and np.count_nonzero(~inside) != op.settings.padding:
        raise BoundsError(f"expected every target of '{op.symbol}' to be below {layout.rows}")
    _sort_runs(
        layout, np.where(inside, targets // layout.bin_rows, layout.bins), records, runs, starts
    )

    rows, group = np.unique(targets[inside], return_inverse=True)
    table = np.zeros((sums.size // layout.width, layout.width), np.uint32)
    table[rows] = (_integer_sums if is_exact else _float_sums)(amounts[inside], group, len(rows))
    sums[:], are_floats[:] = table.reshape(sums.shape), not is_exact


def _sort_runs(
    layout: ScatterLayout, bins: Array, records: Array, runs: Array, starts: Array
) -> None:
    words, records = records.shape[1], records.reshape(layout.runs, layout.run_length, -1)[:, ::-1]
    for run, keys in enumerate(bins.reshape(layout.runs, -1)[:, ::-1]):
        order = np.argsort(keys, kind="stable")
        runs[run] = np.resize(records[run, order], runs.shape[1])
        starts[run] = np.searchsorted(keys[order], np.arange(layout.bins + 2)) * words


def _totals(terms: Array, group: Array, count: int) -> Array:
    totals = np.zeros((count, terms.shape[1]), terms.dtype)
    np.add.at(totals, group, terms)
    return totals


def _integer_sums(steps: Array, group: Array, count: int) -> Array:
    return _totals(steps, group, count) | 1


def _float_sums(bits: Array, group: Array, count: int) -> Array:
    with np.errstate(all="ignore"):
        values = bits.view(np.float32).astype(np.float64)
        largest = np.ones((count, bits.shape[1]), np.int32)
        np.maximum.at(largest, group, (bits >> 23 & 0xFF).astype(np.int32))
        unit = largest - (127 + 23 + GUARD_BITS)
        is_finite = np.isfinite(values)
        terms = np.ldexp(np.where(is_finite, values, 0), -unit[group]).astype(np.int64)
        totals = _totals(terms, group, count)
        # Float64 holds the longer totals once their lowest bits are merged into one.
        totals = np.where(
            abs(totals) >= 2**53, totals & ~0x7FF | (totals & 0x7FF != 0) << 11, totals
        )
        finite = np.ldexp(totals.astype(np.float64), unit)
        special = _totals(np.where(is_finite, 0, values), group, count)
        sums = np.where(special == 0, finite, special).astype(np.float32) + np.float32(0)
    return np.where(np.isnan(sums), _NAN, sums.view(np.uint32)) ^ _SIGN
