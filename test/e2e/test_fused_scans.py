"""One call computes the ids of a masked gather and lists its hits, with the same results."""

import pytest
from support.frontend import nisa, nl
from support.kernels.gathers import (
    TABLE_ROWS,
    Compacted,
    Gather,
    by_predicate,
    by_scalar,
    by_skipping,
    by_two_masks,
    inputs_for,
    loaded,
    unclamped,
)
from support.regions import built, scalar

from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.driver.operator_calls import CompiledCalls
from gpsimd_compiler.passes.compaction.rewrite import FOUND
from gpsimd_compiler.sim.interpreter import BoundsError

KEY, FUSED = 0x2A5, ["a masked gather"]


def kernel_of(gather, tables=1, returns_ids=False):
    """The ids are the keys with some bits flipped, and pass through HBM."""

    def kernel(ids, table):
        mixed = nl.ndarray(ids.shape, nl.int32, nl.shared_hbm)
        for top in range(0, ids.shape[0], gather.height):
            here = nl.ds(top, min(gather.height, ids.shape[0] - top))
            tile = scalar(loaded(ids[here, :]), nl.bitwise_xor, KEY)
            nisa.dma_copy(mixed[here, :], tile)
        columns = ids.shape[1] // tables
        outs = [gather(mixed[:, nl.ds(n * columns, columns)], table) for n in range(tables)]
        return (*outs, mixed) if returns_ids else tuple(outs)

    return kernel


def inputs(**sizes):
    given = inputs_for(dtype="int32", width=2, **sizes)
    return given | {"ids": given["ids"] ^ KEY}


def compiled(given, gather=None, **options):
    return Compacted(kernel_of(gather or Gather(), **options), given, last=None).check()


def scans(result):
    """For each call that lists hits, what it says of them."""
    return [call.found.rpartition(", and ")[2] for call in result.calls if "masked" in call.found]


def meets(result):
    return any(isinstance(op, gpsimd.ScanOp) for op in result.module.walk())


def check_compiled(result, on, others=()):
    with built([result], on) as library:
        for given in (result.case.inputs, *others):
            result.check_on(given, CompiledCalls(library))


@pytest.mark.parametrize(("tokens", "rate"), [(1, 1), (7, 0), (128, 1), (129, 0.3), (300, 0)])
def test_any_height_and_any_rate(tokens, rate):
    result = compiled(inputs(tokens=tokens, columns=2, rate=rate))
    assert scans(result) == FUSED
    assert meets(result) == bool(result.loops)


@pytest.mark.parametrize("on", ["host", pytest.param("xtensa", marks=pytest.mark.xtensa)])
@pytest.mark.parametrize(("tokens", "columns", "loops"), [(61, 2, 0), (333, 9, 1)])
def test_the_list_holds_every_hit_whatever_the_sample_had(on, tokens, columns, loops):
    sizes = {"tokens": tokens, "columns": columns}
    result = compiled(inputs(**sizes, rate=0.02))
    assert (scans(result), len(result.loops), meets(result)) == (FUSED, loops, bool(loops))
    check_compiled(result, on, [inputs(**sizes, rate=rate, seed=1) for rate in (0, 1)])


@pytest.mark.parametrize("spelling", [by_predicate, by_scalar, by_skipping])
def test_other_spellings_and_short_tiles(spelling):
    result = compiled(inputs(tokens=70, columns=3), Gather(spelling, height=32))
    assert scans(result) == FUSED
    result.check_printing()


def test_two_tables_share_the_call_and_returned_ids_keep_their_tile():
    result = compiled(inputs(tokens=200, columns=4), tables=2, returns_ids=True)
    assert scans(result) == ["2 masked gathers"] and result.calls[0].outs[0].shape[1] >= 2 * 4


def test_an_index_out_of_bounds_stays_an_error_though_its_row_is_masked():
    given = inputs(tokens=150, columns=2, rate=1)
    assert scans(compiled(given, Gather(unclamped))) == FUSED
    given["ids"][149, 1] = -1 ^ KEY
    assert isinstance(compiled(given, Gather(unclamped)).expected, BoundsError)
    given["ids"][149, 1] = TABLE_ROWS ^ KEY
    assert isinstance(compiled(given, Gather(unclamped)).expected, BoundsError)


def test_two_masks_keep_their_own_call():
    assert scans(compiled(inputs(), Gather(by_two_masks))) == [FOUND]


@pytest.mark.parametrize(("columns", "expected"), [(64, FUSED), (65, [FOUND])])
def test_wide_rows_keep_their_own_call(columns, expected):
    """Unrolled, some 700 lookups spilled so many registers that the stack overflowed on Xtensa."""
    assert scans(compiled(inputs(tokens=3, columns=columns))) == expected


def test_absorbing_the_gathers_of_the_hits_counts_no_instruction_twice():
    result = compiled(inputs(tokens=128, columns=4, rate=1))
    (staged,) = (call for call in result.calls if "in a table" in call.found)
    assert staged.instructions_replaced == 0
