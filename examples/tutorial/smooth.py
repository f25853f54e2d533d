"""Smooths 128 signals of 16-bit samples: each step averages the level with the next sample."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

RANGES = {"samples": (0, 65535)}


@nki.jit
def kernel(samples):
    signals, steps = samples.shape
    tile = nl.ndarray(samples.shape, nl.int32)
    nisa.dma_copy(tile, samples)
    level = tile[:, 0:1]
    for step in range(1, steps):
        total = nl.ndarray((signals, 1), nl.int32)
        nisa.tensor_tensor(total, level, tile[:, step : step + 1], nl.add)
        level = nl.ndarray((signals, 1), nl.int32)
        nisa.tensor_scalar(level, total, nl.multiply, 0.5)
    result = nl.ndarray((signals, 1), nl.int32, buffer=nl.shared_hbm)
    nisa.dma_copy(result, level)
    return result


def make_inputs(rng, steps=32):
    return {"samples": rng.integers(0, 65536, (128, steps), dtype=np.int32)}


def reference(samples):
    level = samples[:, 0]
    for sample in samples.T[1:]:
        level = np.rint((level + sample) / 2).astype(np.int32)
    return [level[:, None]]
