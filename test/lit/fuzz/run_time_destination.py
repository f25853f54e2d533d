# A copy to a run-time offset gave the whole tile the range of its source, so a mask was dropped.
# RUN: %fuzz check %s
import nki.isa as nisa
import nki.language as nl


def kernel(x, column):
    words, small = nl.load(x), nl.ndarray((2, 1), nl.int32)
    nisa.tensor_scalar(small, words[:, 0:1], nl.bitwise_and, 7)
    chosen = words.ap([[4, 2], [1, 1]], scalar_offset=nl.load(column), indirect_dim=1)
    nisa.tensor_copy(chosen, small)
    mixed = nl.ndarray((2, 4), nl.int32)
    nisa.tensor_scalar(mixed, words, nl.bitwise_and, 255)
    nisa.tensor_tensor(mixed, mixed, words, nl.bitwise_xor)
    nl.store(x, mixed)
    return x

# The inputs and promises.
import numpy as np

FROZEN, RANGES = [], {}
ALLOWED, OFFLOAD = [], 'always'
MACHINE = {}

def make_inputs(rng):
    return {
        'x': np.arange(1000, 1008, dtype='int32').reshape((2, 4)),
        'column': np.array([[2]], 'int32'),
    }
