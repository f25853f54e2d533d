# A minimum of one element that may be a NaN was lifted as a copy.
# RUN: %fuzz check %s
import nki.isa as nisa
import nki.language as nl

def kernel():
    t2 = nl.ndarray((0 + 32, 4), nl.float32, nl.sbuf)
    t8 = nl.ndarray((0 + 32, 4), nl.float32, nl.sbuf)
    h9 = nl.ndarray((32, 4), nl.float32, nl.shared_hbm)
    h10 = nl.ndarray((32, 4), nl.uint16, nl.shared_hbm)
    nisa.tensor_reduce(t8.ap([[4, 32], [1, 4]], 0, dtype=nl.float32), nl.minimum, t2.ap([[4, 32], [1, 4], [1, 1]], 0, dtype=nl.float32), 2, False)
    nisa.dma_copy(h9[0:0 + 32], t8.ap([[4, 32], [1, 4]], 0, dtype=nl.float32))
    return (h10,)

# The inputs and promises.
import base64, zlib, ml_dtypes, numpy as np

FROZEN, RANGES = [], {}
ALLOWED, OFFLOAD = [], 'always'
MACHINE = {}

def make_inputs(rng):
    return {
    }
