from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpsimd_compiler.dialects.irregular.compact import CompactOp, CompactSettings
from gpsimd_compiler.sim.interpreter import BoundsError
from gpsimd_compiler.sim.ir.scalars import Array


def run(op: CompactOp, ins: Sequence[Array], outs: Sequence[Array]) -> None:
    settings: CompactSettings = op.settings
    hits, rows, places = ins
    if settings.bound and (largest := int(rows.max())) >= settings.bound:
        raise BoundsError(f"expected an index below {settings.bound}, found {largest}")
    is_hit = np.ascontiguousarray(hits).view(np.uint8) != 0
    height, count = len(outs[0]), int(is_hit.sum())
    pairs = np.tile(np.array([0, settings.padding], np.uint32), (outs[0].size // 2, 1))
    if count > len(pairs):
        raise BoundsError(f"expected at most {len(pairs)} hits, found {count}")
    pairs[:count, 0], pairs[:count, 1] = rows[is_hit], places[is_hit]
    outs[0][:] = pairs.reshape(-1, height, 2).transpose(1, 0, 2).reshape(height, -1)
    for batches in outs[1:]:
        batches[:] = -(-count // (height * settings.batch))
