"""Joining copies changes no result, whatever else touches the same tensors."""

import random

import pytest
from support.frontend import nisa, nl
from support.regions import Case, Offloaded, integers, scalar

from gpsimd_compiler.dialects import nki


def by_columns(rows, order, meddle=lambda *_: None):
    def kernel(x):
        y = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        nisa.dma_copy(y, x)
        for top in range(0, rows, 32):
            here = nl.ds(top, min(32, rows - top))
            tile = nl.load(x[here, :])
            word = scalar(tile[:, order[0] : order[0] + 1], nl.right_shift, 1)
            for n in order:
                mixed = nl.ndarray(word.shape, word.dtype, nl.sbuf)
                nisa.tensor_tensor(mixed, word, tile[:, n : n + 1], nl.bitwise_xor)
                nisa.dma_copy(y[here, n : n + 1], word := mixed)
                meddle(x, y)
        return y

    return Offloaded(Case(kernel, {"x": integers(rows, len(order))})).check()


@pytest.mark.parametrize(("rows", "each_way"), [(32, 1), (96, 1), (100, 2)])
def test_one_load_and_one_store_for_all_tiles_of_a_height(rows, each_way):
    result = by_columns(rows, [2, 0, 3, 1])
    result.check_printing()
    assert (
        sum(nki.is_instruction(op, "dma_copy") for op in result.kernel.walk()) == 1 + 2 * each_way
    )


@pytest.mark.parametrize("seed", range(12))
def test_with_other_copies_in_between(seed):
    rng = random.Random(seed)
    order = rng.sample(range(4), 4)

    def meddle(x, y):
        if rng.random() < 0.3:
            (dst, src), a, b = rng.sample([x, y], 2), rng.randrange(4), rng.randrange(4)
            nisa.dma_copy(dst[:, a : a + 1], src[:, b : b + 1])

    assert by_columns(96, order, meddle).calls
