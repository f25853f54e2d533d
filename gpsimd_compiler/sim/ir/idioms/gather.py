from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from gpsimd_compiler.dialects.irregular.gather import GatherOp, GatherSettings
from gpsimd_compiler.sim.interpreter import BoundsError
from gpsimd_compiler.sim.ir.scalars import Array


def _elements(indices: Array, settings: GatherSettings) -> Array:
    """Where the rows lie in the flat table, side by side for each partition."""
    if (largest := int(indices.max(initial=0))) >= settings.extent:
        raise BoundsError(f"expected an index below {settings.extent}, found {largest}")
    starts = indices.astype(np.int64)[:, :, None] * settings.stride
    return (starts + np.arange(settings.width)).reshape(len(indices), -1)


def run(op: GatherOp, ins: Sequence[Array], outs: Sequence[Array]) -> None:
    settings: GatherSettings = op.settings
    table, indices, width = ins[0].flatten(), ins[1], settings.width
    steps = [0, *settings.gathers_before, indices.shape[1]]
    for scatter, (first, end) in enumerate(pairwise(steps)):
        outs[0][:, first * width : end * width] = table[_elements(indices[:, first:end], settings)]
        if scatter < len(settings.heights):
            places, values = (tile[: settings.heights[scatter]] for tile in ins[2:])
            for row, at in enumerate(_elements(places[:, scatter : scatter + 1], settings)):
                table[at] = values[row, scatter * width : (scatter + 1) * width]
    for updated in outs[1:]:
        updated[:] = table.reshape(updated.shape)
