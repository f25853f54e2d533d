"""The running sum of a whole tile, in row-major order."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

import gpsimd_nki as gp


@nki.jit
def kernel(x):
    values, sums = nl.ndarray(x.shape, nl.int32), nl.ndarray(x.shape, nl.int32)
    nisa.dma_copy(values, x)
    gp.call("prefix_scan", ins=[values], outs=[sums])
    out = nl.ndarray(x.shape, nl.int32, buffer=nl.shared_hbm)
    nisa.dma_copy(out, sums)
    return out


def make_inputs(rng, rows=128, columns=64):
    return {"x": rng.integers(-1000, 1000, (rows, columns), dtype=np.int32)}


def reference(x):
    return [np.cumsum(x, dtype=np.int32).reshape(x.shape)]
