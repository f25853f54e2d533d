"""`products` finds tables of any layout, and never describes one wrongly."""

import itertools

import numpy as np
import pytest

from gpsimd_compiler.passes.analysis.tables import products

FACTORS = (0x9E3779B97F4A7C15, 0x2A75_C25E_B6E1)


def _column(factor, addend, high, rows=40):
    return [((row * factor + addend) % 2**64 >> 32 * high) % 2**32 for row in range(rows)]


def _table(columns, dtype=np.int32):
    return np.array([_column(*column) for column in columns], np.uint32).T.copy().view(dtype)


def _describes(found, table):
    return [_column(*product, len(table)) for product in found] == table.view("u4").T.tolist()


@pytest.mark.parametrize("addend", [0, 2**63 + 0xFFFF_FFF0])
@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
def test_columns_in_every_order_share_their_products(addend, dtype):
    for columns in itertools.permutations(itertools.product(FACTORS, [addend], [False, True])):
        assert products(_table(columns, dtype)) == list(columns)


@pytest.mark.parametrize("high", [False, True])
def test_a_table_of_only_one_word(high):
    table = _table([(factor, 0, high) for factor in FACTORS])
    assert _describes(products(table), table)


def test_narrow_integers_are_extended_by_their_own_sign():
    (found,) = products(np.arange(5, -5, -1, dtype=np.int8)[:, None])
    assert _column(*found, 10) == [value % 2**32 for value in range(5, -5, -1)]


@pytest.mark.parametrize("change", [1, -1, 1 << 20])
def test_any_one_entry_off(change):
    table = _table(list(itertools.product(FACTORS, [0], [False, True])))
    for place in np.ndindex(table.shape):
        wrong = table.astype(np.int64)
        wrong[place] += change
        wrong = wrong.astype(np.int32)
        found = products(wrong)
        # So few rows may leave a high word's factor open enough to fit a carry more or less.
        assert found is None or (place[1] % 2 and abs(change) == 1 and _describes(found, wrong))


def test_floats_and_single_rows_are_not_products():
    assert products(np.arange(8, dtype=np.float32)[:, None]) is None
    assert products(np.ones((1, 2), np.int32)) is None
