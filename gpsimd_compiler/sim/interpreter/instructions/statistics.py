"""Means and variances along each partition. The device's order is unknown, so we use float64."""

from __future__ import annotations

import numpy as np

from gpsimd_compiler.sim.interpreter.floats import Floats, side_by_side
from gpsimd_compiler.sim.interpreter.instructions.registry import evaluator
from gpsimd_compiler.sim.interpreter.machine import Machine
from gpsimd_compiler.sim.interpreter.operands import Operand
from gpsimd_compiler.sim.interpreter.tiles import whole_rows


def _moments(machine: Machine, x: Floats) -> Floats:
    """The count, the mean and the sum of squared deviations."""
    values = x.values.astype(np.float64)
    count = values.shape[1]
    mean = values.sum(axis=1, keepdims=True) / max(count, 1)
    squares = np.square(values - mean).sum(axis=1, keepdims=True)
    moments = np.hstack([np.full_like(mean, count), mean, squares]).astype(np.float32)
    of_nothing = machine.notes.doubt(np.array([False, not count, False]), "the mean of no elements")
    return Floats(moments, whole_rows(x.undefined)).spoiled(of_nothing)


@evaluator
def bn_stats(machine: Machine, dst: Operand, data: Operand) -> None:
    x = machine.floats(data)
    even, odd = x.moved(lambda array: array[:, ::2]), x.moved(lambda array: array[:, 1::2])
    machine.write_floats(dst, side_by_side(_moments(machine, even), _moments(machine, odd)))


@evaluator
def bn_aggr(machine: Machine, dst: Operand, data: Operand) -> None:
    x = machine.floats(data)
    counts, means, squares = (x.values[:, start::3].astype(np.float64) for start in range(3))
    total = counts.sum(axis=1, keepdims=True)
    mean = (counts * means).sum(axis=1, keepdims=True) / total
    variance = (squares + counts * np.square(means - mean)).sum(axis=1, keepdims=True) / total
    undefined = None
    if x.undefined is not None:
        has_weight = np.ones(x.values.shape, np.bool_)
        has_weight[:, 1::3] = counts != 0
        undefined = whole_rows(x.undefined & has_weight)
    result = Floats(np.hstack([mean, variance]).astype(np.float32), undefined)
    of_nothing = machine.notes.doubt(total == 0, "the mean of no elements")
    machine.write_floats(dst, result.spoiled(of_nothing))
