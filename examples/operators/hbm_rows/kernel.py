"""Looks up rows of a table that stays in HBM, where the operator reads it directly."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

import gpsimd_nki as gp

TABLE_ROWS = 4096
HBM = ["table"]
CFLAGS = [f"-DTABLE_ROWS={TABLE_ROWS}"]


@nki.jit
def kernel(ids, table, gp_hbm):
    assert table.shape[0] == TABLE_ROWS
    addresses, wanted = nl.ndarray((1, 16), nl.int32), nl.ndarray(ids.shape, nl.int32)
    nisa.dma_copy(addresses, gp_hbm)
    nisa.dma_copy(wanted, ids)
    # NKI cannot see the operator's reads. This one keeps the table among the kernel's inputs.
    first_row = nl.ndarray((1, table.shape[1]), nl.int32)
    nisa.dma_copy(first_row, table[0:1, :])
    rows = nl.ndarray((ids.shape[0], table.shape[1]), nl.int32)
    gp.call("hbm_rows", ins=[addresses, wanted, first_row], outs=[rows])
    out = nl.ndarray(rows.shape, nl.int32, buffer=nl.shared_hbm)
    nisa.dma_copy(out, rows)
    return out


def make_inputs(rng, lookups=128, columns=32):
    return {
        "ids": rng.integers(0, TABLE_ROWS, (lookups, 1), dtype=np.int32),
        "table": rng.integers(-(2**31), 2**31, (TABLE_ROWS, columns), dtype=np.int32),
        "gp_hbm": np.zeros((1, 16), np.int32),  # The runner fills it.
    }


def reference(ids, table, gp_hbm):
    return [table[ids[:, 0]]]
