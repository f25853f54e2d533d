"""The smallest kernel with an operator, for `gpsimd doctor --self-check`."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

import gpsimd_nki as gp


@nki.jit
def kernel(a, b):
    out = nl.ndarray(a.shape, dtype=nl.int32, buffer=nl.shared_hbm)
    left = nl.ndarray(a.shape, dtype=nl.int32, buffer=nl.sbuf)
    right = nl.ndarray(a.shape, dtype=nl.int32, buffer=nl.sbuf)
    total = nl.ndarray(a.shape, dtype=nl.int32, buffer=nl.sbuf)
    nisa.dma_copy(dst=left, src=a)
    nisa.dma_copy(dst=right, src=b)
    gp.call("vector_add", ins=[left, right], outs=[total])
    nisa.dma_copy(dst=out, src=total)
    return out


def make_inputs(rng):
    return {name: rng.integers(-(2**31), 2**31, (128, 64), dtype=np.int32) for name in "ab"}


def reference(a, b):
    return [a + b]
