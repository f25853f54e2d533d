# g++ warned of a write past the buffer, in a trip that the unrolled loop never makes.
# RUN: %fuzz check %s
import nki.isa as nisa
import nki.language as nl

def kernel():
    h10 = nl.ndarray((93, 1), nl.uint8, nl.shared_hbm)
    h11 = nl.ndarray((93, 1), nl.uint8, nl.shared_hbm)
    t6_0 = nl.ndarray((0 + 33, 1), nl.int8, nl.sbuf)
    t7_0 = nl.ndarray((0 + 33, 1), nl.uint8, nl.sbuf)
    t9_0 = nl.ndarray((0 + 33, 1), nl.uint8, nl.sbuf)
    nisa.scalar_tensor_tensor(t9_0.ap([[1, 33], [1, 1]], 0, dtype=nl.uint8), t7_0.ap([[1, 33], [1, 1]], 0, dtype=nl.uint8), nl.add, 256, nl.multiply, t6_0.ap([[1, 33], [1, 1]], 0, dtype=nl.int8), False, False)
    nisa.dma_copy(h10[0:0 + 33], t9_0.ap([[1, 33], [1, 1]], 0, dtype=nl.uint8))
    return (h11,)

# The inputs and promises.
import base64, zlib, ml_dtypes, numpy as np

FROZEN, RANGES = [], {}
ALLOWED, OFFLOAD = [], 'always'
MACHINE = {}

def make_inputs(rng):
    return {
    }
