"""Scrambles seeds in plain NKI, then counts their bits in a hand-written operator.

`gpsimd compile` turns the chain of small instructions into a second, generated call.
"""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

import gpsimd_nki as gp


@nki.jit
def kernel(seeds, rounds):
    state, shifted, bits = (nl.ndarray(seeds.shape, nl.int32) for _ in range(3))
    nisa.dma_copy(state, seeds)
    for _ in range(rounds):
        for shift, distance in ((nl.left_shift, 13), (nl.right_shift, 17), (nl.left_shift, 5)):
            nisa.tensor_scalar(shifted, state, shift, distance)
            nisa.tensor_tensor(state, state, shifted, nl.bitwise_xor)
    gp.call("count_bits", ins=[state], outs=[bits])
    out = nl.ndarray(seeds.shape, nl.int32, buffer=nl.shared_hbm)
    nisa.dma_copy(out, bits)
    return out


def make_inputs(rng, rows=128, rounds=8):
    return {"seeds": rng.integers(1, 2**31, (rows, 1), dtype=np.int32), "rounds": rounds}


def reference(seeds, rounds):
    state = seeds.view(np.uint32)
    for _ in range(rounds):
        state ^= state << 13
        state ^= state >> 17
        state ^= state << 5
    return [np.unpackbits(state.view(np.uint8), axis=1).sum(1, np.int32, keepdims=True)]
