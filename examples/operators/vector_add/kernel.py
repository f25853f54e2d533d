"""Adds two int32 tensors in a hand-written operator."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

import gpsimd_nki as gp


@nki.jit
def kernel(a, b):
    out = nl.ndarray(a.shape, dtype=nl.int32, buffer=nl.shared_hbm)
    ta, tb, tc = (nl.ndarray(a.shape, dtype=nl.int32, buffer=nl.sbuf) for _ in range(3))
    nisa.dma_copy(dst=ta, src=a)
    nisa.dma_copy(dst=tb, src=b)
    gp.call("vadd_i32", ins=[ta, tb], outs=[tc])
    nisa.dma_copy(dst=out, src=tc)
    return out


def make_inputs(rng, rows=128, columns=512):
    a, b = rng.integers(-(2**31), 2**31, (2, rows, columns), dtype=np.int32)
    return {"a": a, "b": b}


def reference(a, b):
    return [a + b]
