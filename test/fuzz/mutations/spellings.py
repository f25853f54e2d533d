"""Other ways to write the examples' idioms, which reach the parts of a matcher that they do not."""

import numpy as np
from support.frontend import nl
from support.kernels import gathers, histograms, limbs, scatter_adds, sorts
from support.regions import Case

from fuzz.mutations.arguments import pick
from gpsimd_compiler.frontend.stand_in import nki_modules

with nki_modules():
    from support.kernels import posting_lists
    from support.kernels.hashes import Hash, inputs_of, kernel_of


def _flags(rng, *names):
    return {name: bool(rng.integers(2)) for name in names}


def sort(rng):
    spelling = sorts.Spelling(
        rounds=pick(rng, (2, 3)),
        positions=pick(rng, ("claims", "places", "both")),
        route=pick(rng, ("direct", "copy", "reversed-copy", "dma")),
        tiles=pick(rng, ("in-place", "ping-pong", "fresh", "copied-back")),
        replacement=pick(rng, (-np.inf, -100.0)),
        position_type=pick(rng, ("uint32", "uint16")),
        first_partition=pick(rng, (0, 0, 32)),
        **_flags(rng, "values", "backwards", "negated", "strikes_last", "returns_keys"),
    )
    keys = rng.integers(12, size=(pick(rng, (1, 3)), pick(rng, (24, 29))))
    keys = keys.astype(pick(rng, ("float32", "float32", "float16", "int16", "int32")))
    is_ranged = keys.dtype == np.int32 or rng.random() < 0.4
    promises = {"assume": (), "ranges": {"x": (-3, 11)}} if is_ranged else {}
    return sorts.sort_case(keys, spelling, **promises)


def scatter_add(rng):
    across = pick(rng, ("dma", "transpose", "zeros", "ones", "shuffle"))
    spelling = scatter_adds.Spelling(
        across,
        pick(rng, ("scalar", "fused difference", "difference", "tensor")),
        height=4,
        computed=across != "dma" and rng.random() < 0.3,
        subtracts=pick(rng, ((), (), (1,))),
        **_flags(rng, "preloaded", "swapped", "skip"),
    )
    sizes = (pick(rng, (9, 140)), pick(rng, (1, 2, 4)), pick(rng, (8, 11)))
    return spelling.case(*scatter_adds.whole_numbers(*sizes, seed=rng.integers(1000)))


def histogram(rng):
    bins = histograms.even_bins(pick(rng, (2, 3)), 4, pick(rng, (0, 4)))
    shape, dtype = (pick(rng, (4, 7)), pick(rng, (1, 2, 4))), pick(rng, ("i4", "i4", "i2", "u1"))
    return histograms.counting(
        histograms.keys_around(bins, shape, dtype, rng.integers(1000)),
        bins,
        pick(rng, [*histograms.ANY_BINS, histograms.divided, histograms.subtracted]),
        *(pick(rng, each) for each in (histograms.ROWS, histograms.TOTALS, histograms.ENDINGS)),
        height=pick(rng, (4, 8, 8)),
    )


def float_histogram(rng):
    bins = [(-0.3, 0.0), (0.0, 0.1), (0.25, np.inf)][: pick(rng, (2, 3))]
    keys = histograms.floats_around(bins, (7, pick(rng, (1, 4))), rng.integers(1000))
    steps = (pick(rng, each) for each in (histograms.ROWS, histograms.TOTALS, histograms.ENDINGS))
    return histograms.counting(keys, bins, histograms.compared, *steps, height=pick(rng, (4, 8)))


def one_hot(rng):
    def share(totals):
        return histograms.scalar(totals, nl.multiply, 0.1, nl.add, 1.0)

    ids = rng.integers(-1, 5, (pick(rng, (8, 16)), 1)).astype(pick(rng, ("i4", "f4")))
    return histograms.one_hot(ids, 4, share, height=8, **_flags(rng, "as_column"))


def lists(rng):
    sizes = {"cells": 60, "rows": 4, "depth": pick(rng, (1, 2)), "terms": pick(rng, (1, 2))}
    dtype = pick(rng, ("float32", "int32", "uint16"))
    inputs = posting_lists.make_inputs(
        rng, pick(rng, posting_lists.SPELLINGS), dtype=dtype, **sizes
    )
    return Case(posting_lists.kernel, inputs, posting_lists.FROZEN)


def gather(rng):
    spelling = pick(rng, gathers.PRODUCTS + gathers.EXACT)
    dtype = pick(rng, ("bfloat16", "float32", "int16"))
    how = gathers.Gather(spelling, height=4, spare=pick(rng, (0, 2)), **_flags(rng, "is_wide"))
    inputs = gathers.inputs_for(pick(rng, (4, 6)), 2, 3, dtype, 0.5, rng.integers(1000))
    inputs["table"] = np.where(np.isfinite(table := inputs["table"]), table, table.dtype.type(1))
    assume = ("masked-is-zero",) if spelling in gathers.PRODUCTS else ()
    return Case(how.kernel, inputs, assume=assume)


def remainder(rng):
    how = Hash(
        digits=(7,) * pick(rng, (5, 9)),
        vocabulary=20,
        layout=pick(rng, ("low first", "high first", "planar", "two tables")),
        fan_out=pick(rng, ("words", "view")),
    )
    return Case(kernel_of(how), inputs_of(how, rng.integers(1000)), how.frozen)


def words(rng):
    method = pick(rng, (limbs.by_columns, limbs.by_rows))
    bodies = (
        lambda a, b: [limbs.rotate(limbs.add(a, b), 7)],
        lambda a, b: [limbs.apply(nl.bitwise_xor, limbs.subtract(a, b), a)],
        lambda a, b: limbs.multiply(a, b, method=method),
    )
    return limbs.case(pick(rng, bodies), 2)


IDIOMS = (sort, scatter_add, histogram, lists, gather)
"""These have the most spellings."""
OTHERS = (remainder, words, float_histogram, one_hot)
