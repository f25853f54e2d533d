# A scatter-add on one core counted the targets that it skipped, and clang refused the unused count.
# RUN: %fuzz check %s
import nki.isa as nisa
import nki.language as nl


def kernel(table, targets, updates):
    skip = nisa.oob_mode.skip
    column, across = (nl.load(targets.ap(ap)) for ap in ([[1, 2], [1, 1]], [[0, 2], [1, 2]]))
    same, rows = nl.ndarray((2, 2), nl.float32), nl.ndarray((2, 1), nl.float32)
    nisa.tensor_tensor(same, across, column.broadcast(1, 2), nl.equal)
    totals = nl.ndarray((2, 1), nl.float32, nl.psum)
    nisa.nc_matmul(totals, same, nl.load(updates), accumulate=False)
    touched = table.ap([[1, 2], [1, 1]], vector_offset=column)
    nisa.dma_copy(rows, touched, oob_mode=skip)
    nisa.tensor_tensor(rows, rows, totals, nl.add)
    nisa.dma_copy(touched, rows, oob_mode=skip)
    return table

# The inputs and promises.
import base64, zlib, ml_dtypes, numpy as np

FROZEN, RANGES = [], {}
ALLOWED, OFFLOAD = ['any-sum-order', 'masked-is-zero'], 'always'
MACHINE = {}

def make_inputs(rng):
    return {
        'table': np.array([1.0, 1.0, 1.0], 'float32').reshape((3, 1)),
        'targets': np.array([1, 7], 'int32').reshape((2,)),
        'updates': np.array([2.0, 3.0], 'float32').reshape((2, 1)),
    }
