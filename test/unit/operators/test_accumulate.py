"""The operator for `irregular.accumulate`, against the op's meaning."""

import numpy as np
import pytest
from support.operators.running import built

from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dialects.irregular.accumulate import AccumulateOp, AccumulateSettings
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.operators import fastest_operator
from gpsimd_compiler.sim.ir.idioms import run_idiom
from gpsimd_compiler.sim.operators import hbm_table
from gpsimd_compiler.target import TRN3

XTENSA = pytest.param("xtensa", marks=pytest.mark.xtensa)


def problem(lists, dtype, shape, cells, is_packed=True):
    """The op, its inputs and the tensors, for lists of cells."""
    cell = np.concatenate(lists).astype(np.uint32)
    weight = np.random.default_rng(1).integers(256, size=cell.size, dtype=np.uint8)
    if is_packed:
        hbm = [cell << 8 | weight]
        fields = (0, cell.size, 32, 1, 0, 8, 2**24 - 1), (0, cell.size, 32, 1, 0, 0, 255)
    else:
        hbm = [weight, np.stack([~cell, cell], axis=1).ravel()]
        fields = (1, 2 * cell.size, 32, 2, 1, 0, 2**32 - 1), (0, cell.size, 8, 1, 0, 1, 63)
    bounds = np.cumsum([0, *map(len, lists)]).astype(np.int32)[None]
    ins = [hbm_table(hbm), bounds]
    spans = tuple((0, k, k + 1, 1) for k in range(len(lists)))
    settings = AccumulateSettings(*fields, spans, cells, sum(map(np.any, lists)).item(), cell.size)
    types = [nki.TensorType.of(DType.of(array.dtype), array.shape) for array in ins]
    return AccumulateOp.of("sum", types, [nki.TensorType.of(dtype, shape)], settings), ins, hbm


def meaning(op, ins, hbm):
    sums = np.zeros(op.outs[0].shape, op.outs[0].dtype.numpy)
    run_idiom(op, ins, [sums], hbm)
    return sums


def spread(cells, length):
    return np.sort(np.random.default_rng(length).permutation(cells)[:length])


@pytest.mark.parametrize("on", ["interpreter", XTENSA])
@pytest.mark.parametrize(
    ("dtype", "shape", "is_packed"),
    [
        (DType.uint16, (128, 2048), True),
        (DType.uint32, (11, 9001), False),
        (DType.uint8, (3, 7), True),
    ],
)
def test_lists_of_every_shape(on, dtype, shape, is_packed):
    cells = shape[0] * shape[1] - 3
    some = min(cells, 9000)
    lists = [
        spread(cells, some // 2),
        np.arange(0),
        np.arange(some),
        np.arange(cells - some, cells + 9),
        np.append(np.arange(some - 1), cells - 1),
        np.append(cells // 2, np.full(5000, cells)),
        np.array([0]),
    ]
    op, ins, hbm = problem(lists, dtype, shape, cells, is_packed)
    with built(fastest_operator(op)[0], on) as run:
        np.testing.assert_array_equal(run(*ins, hbm=hbm)[0], meaning(op, ins, hbm))
        ins[1][0, -1] += 1
        with pytest.raises(CheckError, match="out of bounds"):
            run(*ins, hbm=hbm)


@pytest.mark.parametrize("is_packed", [True, False])
def test_a_chunk_arrives_while_the_last_is_added(is_packed):
    """Lists end on either side of the end of a chunk, and of a pass."""
    cells = 13 * 9001
    lengths = (1, 1023, 1024, 1025, 2047, 2048, 2049, 4096, 9001, 9002)
    lists = [*map(np.arange, lengths), np.arange(cells), spread(cells, 777)]
    op, ins, hbm = problem(lists, DType.uint32, (13, 9001), cells, is_packed)
    with built(fastest_operator(op)[0], "host") as run:
        np.testing.assert_array_equal(run(*ins, hbm=hbm)[0], meaning(op, ins, hbm))
        ins[1][:] = 0
        assert not run(*ins, hbm=hbm)[0].any()


@pytest.mark.xtensa
@pytest.mark.parametrize("entries", [14_000, 137_000])
def test_the_estimate_is_near_the_simulator(entries):
    shares = np.geomspace(5, 1, 8)
    lists = [spread(2**18, int(length)) for length in entries * shares / shares.sum()]
    op, ins, hbm = problem(lists, DType.uint16, (128, 2048), 2**18)
    operator, cost = fastest_operator(op)
    with built(operator, "xtensa") as run:
        run(*ins, hbm=hbm)
        simulated = run.library.last_cycles
    assert cost.ns * TRN3.timing.gpsimd_ghz == pytest.approx(simulated, rel=0.25)
