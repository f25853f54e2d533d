# The loop over a core's rows had no bound that g++ could see, so it warned of a write past the buffer.
# RUN: %fuzz check %s
import nki.isa as nisa
import nki.language as nl


def kernel(x1):
    h8 = nl.ndarray((9, 2), nl.uint8, nl.shared_hbm)
    t2_0 = nl.ndarray((0 + 9, 2), nl.int32, nl.sbuf)
    nisa.dma_copy(t2_0.ap([[2, 9], [1, 2]], 0, dtype=nl.int32), x1[0 : 0 + 9])
    t5_0 = nl.ndarray((0 + 9, 2), nl.float32, nl.sbuf)
    nisa.tensor_scalar(t5_0.ap([[2, 9], [1, 2]], 0, dtype=nl.float32), t2_0.ap([[2, 9], [1, 2]], 0, dtype=nl.uint32), nl.subtract, 2)
    t6_0 = nl.ndarray((0 + 9, 2), nl.int32, nl.sbuf)
    nisa.tensor_scalar(t6_0.ap([[2, 9], [1, 2]], 0, dtype=nl.int32), t5_0.ap([[2, 9], [1, 2]], 0, dtype=nl.float32), nl.subtract, 65537)
    t7_0 = nl.ndarray((0 + 9, 2), nl.uint8, nl.sbuf)
    nisa.tensor_copy(t7_0.ap([[2, 9], [1, 2]], 0, dtype=nl.uint8), t6_0.ap([[2, 9], [1, 2]], 0, dtype=nl.int32))
    nisa.dma_copy(h8[0 : 0 + 9], t7_0.ap([[2, 9], [1, 2]], 0, dtype=nl.uint8))
    return h8

# The inputs and promises.
import base64, zlib, ml_dtypes, numpy as np

FROZEN, RANGES = [], {'x1': (216, 256)}
ALLOWED, OFFLOAD = [], 'always'

def make_inputs(rng):
    return {
        'x1': np.array([256, 227, 256, 227, 256, 227, 256, 227, 256, 227, 256, 227, 256, 227, 256, 227, 256, 227], 'int32').reshape((9, 2)),
    }
