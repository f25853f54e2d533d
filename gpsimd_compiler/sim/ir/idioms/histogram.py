"""`irregular.histogram`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.dialects.irregular.histogram import HistogramSettings
from gpsimd_compiler.sim.ir.scalars import Array


def run(op: irregular.HistogramOp, ins: Sequence[Array], outs: Sequence[Array]) -> None:
    settings: HistogramSettings = op.settings
    keys = np.ascontiguousarray(ins[0]).view(op.key_type.numpy).astype(np.int64)
    slots = np.array(settings.slots)[np.searchsorted(settings.edges, keys, "right")]
    rows, results = -(-len(keys) // settings.shares), list[Array]()
    for share in range(settings.shares):
        groups = np.sort(slots[share * rows : (share + 1) * rows].reshape(-1, settings.group))
        is_first = np.diff(groups, prepend=-1) != 0
        results.append(counts := np.bincount(groups[is_first], minlength=settings.bins))
        if settings.sums:
            results.append(np.append(0, counts.cumsum()))
    outs[0][0] = np.concatenate(results)
