"""Narrowing keys to bytes on the Vector Engine, so that one load of an operator brings four."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gpsimd_compiler.dialects.irregular.histogram import KEYS_IN_A_WORD
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.analysis.footprints import first_partition
from gpsimd_compiler.passes.histograms.matching import Histogram


class Packing(NamedTuple):
    """A key becomes `key * scale + bias` in float32, rounded and saturated to uint8."""

    scale: float
    bias: float
    edges: tuple[int, ...]
    """Those of the bins, in bytes."""


def packing(found: Histogram) -> Packing | None:
    keys, edges = found.keys, found.bins.edges
    fills_words = keys.columns % KEYS_IN_A_WORD == 0 and not keys.has_gaps
    is_aligned = found.group % KEYS_IN_A_WORD == 0 or KEYS_IN_A_WORD % found.group == 0
    if not fills_words or not is_aligned or any(first_partition(p.view) for p in keys.pieces):
        return None
    width = math.gcd(*(edge - edges[0] for edge in edges)) or 1
    scale, bias = np.float32(1 / width), np.float32(1 - (edges[0] + (width - 1) / 2) / width)
    # Every step is monotone, so it is enough that each edge stays one.
    before, at = (
        np.rint((np.array(edges) - back).astype(np.float32) * scale + bias).clip(
            *DType.uint8.limits
        )
        for back in (1, 0)
    )
    if (before == at).any():
        return None
    return Packing(float(scale), float(bias), tuple(at.astype(int).tolist()))
