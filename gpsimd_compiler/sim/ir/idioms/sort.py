from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gpsimd_compiler.dialects.irregular.sort import ROUND, SortOp, SortResult, SortSettings
from gpsimd_compiler.sim.ir.scalars import Array


def run(op: SortOp, ins: Sequence[Array], outs: Sequence[Array]) -> None:
    settings: SortSettings = op.settings
    keys = ins[0]
    magnitudes = (keys & 0x7FFFFFFF).astype(np.int64)
    falling = np.where(keys >> 31, magnitudes, -magnitudes)
    places = np.argsort(falling, axis=1, kind="stable")[:, : settings.count]
    for result, out in zip(settings.results, outs, strict=True):
        match SortResult(result):
            case SortResult.values:
                out[...] = np.take_along_axis(keys, places, axis=1)
            case SortResult.places:
                out[...] = places
            case SortResult.claims:
                ranked = np.take_along_axis(falling, places, axis=1).reshape(-1, ROUND)
                rounds = places.reshape(-1, ROUND)
                latest_first = np.lexsort((-rounds, ranked))
                out[...] = np.take_along_axis(rounds, latest_first, axis=1).reshape(out.shape)
            case SortResult.remaining:
                out[...] = keys
                np.put_along_axis(out, places[:, : settings.struck], settings.replacement, axis=1)
            case SortResult.counts | SortResult.ranking:
                out[...] = 0
