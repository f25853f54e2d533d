"""Histograms whose keys or results share a tile with other things, or lie in a column."""

import numpy as np
import pytest
from support.frontend import nisa, nl
from support.kernels.histograms import copied, scalar, tile
from support.regions import Case, Offloaded, stored

BINS = 6
KEYS = np.random.default_rng(0).integers(-1, BINS + 1, (8, 5)).astype(np.int32)


def counted(keys, into=None, stride=1):
    """For each row."""
    into = tile(keys.shape[0], BINS) if into is None else into
    for key in range(BINS):
        place = into[0 : keys.shape[0], stride * key : stride * key + 1]
        nisa.tensor_reduce(place, nl.add, scalar(keys, nl.equal, key), axis=(1,))
    return into


def in_a_row(keys):
    nisa.tensor_partition_reduce(row := tile(1, BINS), nl.add, counted(keys))
    return row


def in_a_column(keys):
    sums = tile(BINS, 1, buffer=nl.psum)
    nisa.nc_matmul(sums, counted(keys), tile(keys.shape[0], 1, value=1.0))
    return copied(sums)


def padded_keys(x):
    nisa.dma_copy((keys := tile(12, 5, nl.int32, value=2))[0:8, :], x)
    return stored(in_a_row(keys))


def rows_never_written(x):
    nisa.dma_copy((keys := tile(12, 5, nl.int32))[0:8, :], x)
    nisa.tensor_partition_reduce(row := tile(1, BINS), nl.add, counted(keys)[0:8, :])
    return stored(row)


def keys_written_as_another_type(x):
    keys = tile(8, 8, nl.uint32, value=3)
    nisa.dma_copy(keys.view(nl.int32)[:, 0:5], x)
    return stored(in_a_row(keys))


def column_of_counts(x):
    return stored(scalar(in_a_column(nl.load(x)), nl.add, 7.0))


def counts_as_indices(x):
    rows = copied(in_a_column(nl.load(x[0:1, :])), nl.int32)
    out = nl.ndarray((BINS, 5), nl.int32, nl.shared_hbm)
    nisa.dma_copy(out, x.ap([[5, BINS], [1, 5]], vector_offset=rows, indirect_dim=0))
    return out


def rows_of_a_larger_tile(x):
    plan = counted(nl.load(x[0:1, :]), into=tile(4, BINS + 3, value=-1.0))
    nisa.dma_copy(plan[2:3, 1 : BINS + 1], scalar(plan[0:1, 0:BINS], nl.multiply, 3.0))
    return stored(plan)


def every_other_lane(x):
    spaced = counted(nl.load(x[0:1, :]), into=tile(1, 2 * BINS, value=1.0), stride=2)
    return stored(scalar(spaced[:, ::2], nl.add, 3.0)), stored(spaced[:, 1::2])


def broadcast_counts(x):
    twice = in_a_row(nl.load(x)).ap([[BINS, 1], [0, 2], [1, BINS]])
    nisa.tensor_scalar(out := nl.ndarray((1, 2, BINS), nl.float32, nl.sbuf), twice, nl.add, 1.0)
    return stored(out)


@pytest.mark.parametrize(
    "kernel",
    [
        padded_keys,
        rows_never_written,
        keys_written_as_another_type,
        column_of_counts,
        counts_as_indices,
        rows_of_a_larger_tile,
        every_other_lane,
        broadcast_counts,
    ],
)
def test_the_counting_goes_and_the_rest_of_each_tile_stays(kernel):
    result = Offloaded(Case(kernel, {"x": KEYS}), last="select-idioms").check()
    assert all(each.defined.all() for each in result.expected.values())
    assert [call.found for call in result.calls] == [f"a histogram of {BINS} bins"]
    assert all(op.name != "nki.tensor_reduce" for op in result.kernel.body.ops)
