"""What `irregular.accumulate` means."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpsimd_compiler.dialects.irregular.accumulate import AccumulateOp, AccumulateSettings, Field
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.sim.interpreter import BoundsError
from gpsimd_compiler.sim.ir.scalars import Array


def run(op: AccumulateOp, ins: Sequence[Array], outs: Sequence[Array]) -> None:
    settings: AccumulateSettings = op.settings
    bounds, hbm = ins[1].view(np.int32).ravel().tolist(), ins[len(op.ins) :]
    entries = min(field.entries for field in settings.fields)

    def values(field: Field, first: int, last: int) -> Array:
        words = hbm[field.tensor].ravel()[field.offset :: field.step][first:last]
        return (words.astype(np.int64) >> field.shift) & field.mask

    sums = np.zeros(outs[0].size, np.int64)
    for span in settings.spans:
        first, last = ((bounds[span.base] + bounds[at]) * span.unit for at in span[1:3])
        if first >= last:
            continue
        if first < 0 or last > entries:
            raise BoundsError(
                f"expected a list within {entries} entries, found {first} to {last}",
                where=source_line(op),
            )
        cells, weights = (values(field, first, last) for field in settings.fields)
        np.add.at(sums, cells[kept := cells < settings.cells], weights[kept])
    outs[0][...] = sums.reshape(outs[0].shape).astype(outs[0].dtype)
