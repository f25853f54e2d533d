"""Counts bytes by their upper bits, and finds the largest."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

import gpsimd_nki as gp

BIN_BITS = 4
CFLAGS = [f"-DBIN_BITS={BIN_BITS}"]


@nki.jit
def kernel(x):
    values = nl.ndarray(x.shape, nl.uint8)
    counts, largest = nl.ndarray((1, 2**BIN_BITS), nl.int32), nl.ndarray((1, 1), nl.int32)
    nisa.dma_copy(values, x)
    gp.call("histogram", ins=[values], outs=[counts, largest])
    counts_out = nl.ndarray(counts.shape, nl.int32, buffer=nl.shared_hbm)
    largest_out = nl.ndarray(largest.shape, nl.int32, buffer=nl.shared_hbm)
    nisa.dma_copy(counts_out, counts)
    nisa.dma_copy(largest_out, largest)
    return counts_out, largest_out


def make_inputs(rng, rows=128, columns=256):
    return {"x": rng.binomial(255, rng.random((rows, 1)) * 0.9, (rows, columns)).astype(np.uint8)}


def reference(x):
    counts = np.bincount(x.ravel() >> (8 - BIN_BITS), minlength=2**BIN_BITS)
    return [counts[None].astype(np.int32), x.max(keepdims=True).astype(np.int32)]
