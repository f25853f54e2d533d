import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

FROZEN = ["table"]
RANGES = {"ids": (0, 99)}


@nki.jit
def kernel(ids, table, prime):
    out = nl.ndarray((ids.shape[0], 1), nl.int32, buffer=nl.shared_hbm)
    for first in range(0, ids.shape[0], 128):
        here = nl.ds(first, min(128, ids.shape[0] - first))
        index = nl.load(ids[here, :])
        x = nl.load(table.ap([[1, index.shape[0]], [1, 1]], vector_offset=index))
        rest = nl.ndarray(x.shape, nl.int32)
        nisa.tensor_scalar(rest, x, nl.multiply, 1 / prime)
        nisa.tensor_tensor(rest, x, nl.multiply(rest, prime), nl.subtract)
        nisa.tensor_tensor(rest, rest, nl.multiply(nl.less(rest, 0), prime), nl.add)
        nl.store(out[here, :], rest)
    return out


def make_inputs(rng):
    table = 40503 * np.arange(100, dtype=np.int32)[:, None]
    return {"ids": rng.integers(0, 100, (130, 1), dtype=np.int32), "table": table, "prime": 97}


def reference(ids, table, prime):
    return [table[ids[:, 0]] % prime]
