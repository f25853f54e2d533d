# A gather by an undefined index left its rows unwritten in the interpreter, so a call refused them.
# RUN: %fuzz check %s
import nki.isa as nisa
import nki.language as nl

def kernel(x2):
    t20 = nl.ndarray((0 + 3, 1), nl.int32, nl.sbuf)
    t25 = nl.ndarray((0 + 3, 1), nl.int32, nl.sbuf)
    h27 = nl.ndarray((3, 1), nl.int32, nl.shared_hbm)
    t19_0 = nl.ndarray((0 + 3, 1), nl.int32, nl.sbuf)
    nisa.dma_copy(t20.ap([[1, 3], [1, 1]], 0, dtype=nl.int32), x2.ap([[1, 3], [1, 1]], 0, vector_offset=t19_0.ap([[1, 3], [1, 1]], 0, dtype=nl.int32)))
    nisa.tensor_scalar(t25.ap([[1, 3], [1, 1]], 0, dtype=nl.int32), t20.ap([[1, 3], [1, 1]], 0, dtype=nl.int32), nl.add, 3)
    nisa.dma_copy(h27[0:0 + 3], t25.ap([[1, 3], [1, 1]], 0, dtype=nl.int32))
    return h27

# The inputs and promises.
import base64, zlib, ml_dtypes, numpy as np

FROZEN, RANGES = [], {}
ALLOWED, OFFLOAD = [], 'always'
MACHINE = {}

def make_inputs(rng):
    return {
        'x2': np.array([0, 0, 0], 'int32').reshape((3, 1)),
    }
