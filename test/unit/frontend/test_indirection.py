"""`.indirect()`, and index tiles of several columns."""

import numpy as np
import pytest
from support.frontend import nameless_text, nisa, nl, round_trip, spec, tile, traced
from support.regions import Case, Offloaded, integers, reparsed, stored

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.sim.interpreter import Interpreter

DATA = integers(32, 40)
LISTS = np.stack([np.random.default_rng(group).permutation(36)[:32] for group in range(2)])
INDEX = LISTS.reshape(2, 2, 16).transpose(0, 2, 1).reshape(32, 2).astype(np.uint16)
"""Each group of 16 partitions has its list down its first column, and then down its second."""
PER_ROW = LISTS.repeat(16, axis=0)[:, :20]


def result_of(kernel, **inputs):
    round_trip(kernel, **inputs)
    module = trace(kernel, inputs)
    assert nameless_text(reparsed(module)) == nameless_text(module)
    return Interpreter(traced(kernel, **inputs)).run(inputs).outputs[0]


def gather(data, index, count=20):
    picked = tile(32, count)
    nisa.tensor_copy(picked, nl.load(data)[:, 4:].indirect(nl.load(index), count))
    return stored(picked)


def test_gather():
    result = result_of(gather, data=DATA, index=INDEX)
    assert result.defined.all()
    np.testing.assert_array_equal(result.values, np.take_along_axis(DATA[:, 4:], PER_ROW, 1))


def test_only_what_a_bad_index_selects_is_undefined():
    index = INDEX.copy()
    index[17, 0] = 36
    expected = np.ones((32, 33), bool)
    expected[16:, 1] = expected[:, 32] = False
    result = result_of(gather, data=DATA, index=index, count=33)
    np.testing.assert_array_equal(result.defined, expected)


def test_scatter_keeps_the_rest():
    def kernel(data, index):
        target = nl.zeros((32, 36), nl.int32)
        nisa.tensor_copy(target.indirect(nl.load(index), 20), nl.load(data[:, :20]))
        return stored(target)

    expected = np.zeros((32, 36), np.int32)
    np.put_along_axis(expected, PER_ROW, DATA[:, :20], 1)
    result = result_of(kernel, data=DATA, index=INDEX)
    assert result.defined.all()
    np.testing.assert_array_equal(result.values, expected)


def test_a_gather_onto_its_own_source_is_undefined():
    def kernel(data, index):
        both = nl.load(data)
        nisa.tensor_copy(both[:, :20], both.indirect(nl.load(index), 20))
        return stored(both)

    assert result_of(kernel, data=DATA, index=INDEX).defined[0].tolist() == [0] * 20 + [1] * 20


def test_calls_go_around_an_indirect_view():
    def kernel(data, index):
        mixed = nl.bitwise_xor(nl.right_shift(nl.load(data), 3), 5)
        picked = nl.bitwise_xor(mixed.indirect(nl.load(index), 20), 9)
        return stored(nl.bitwise_and(nl.left_shift(picked, 2), 0xFF0))

    result = Offloaded(Case(kernel, {"data": DATA, "index": INDEX})).check()
    assert len(result.calls) == 2
    result.check_printing()


TABLE = integers(50, 8, most=999).astype(np.int16)
ROWS = integers(128, 2, most=49).astype(np.uint32)


def test_a_transpose_takes_indices_column_by_column():
    def kernel(table, rows):
        turned = tile(8, 144, dtype="int16")
        nisa.dma_transpose(turned, table.ap([[8, 144], [1, 8]], vector_offset=nl.load(rows)))
        return stored(turned)

    result = result_of(kernel, table=TABLE, rows=ROWS)
    assert result.defined.all()
    np.testing.assert_array_equal(result.values, TABLE[ROWS.T.ravel()[:144]].T)


def batched_copy(table, rows):
    picked = tile(128, 8, dtype="int16")
    nisa.dma_copy(picked, table.ap([[8, 128], [1, 8]], vector_offset=nl.load(rows)))
    return stored(nl.bitwise_xor(picked, 1))


def test_a_copy_has_no_documented_order():
    result = result_of(batched_copy, table=TABLE, rows=ROWS)
    assert not result.defined.any() and "several columns" in "".join(result.why)


def test_such_a_copy_from_a_frozen_table_stays():
    case = Case(batched_copy, {"table": TABLE, "rows": ROWS}, frozen=("table",))
    views = [getattr(op, "accesses", list)() for op in Offloaded(case).check().kernel.walk()]
    assert sum(access.parameter == "src.index" for each in views for access in each) == 1


def test_spare_indices_are_ignored():
    result = result_of(batched_copy, table=TABLE, rows=ROWS[:, :1])

    def fewer(table, rows):
        return stored(nl.load(table.ap([[8, 5], [1, 8]], vector_offset=nl.load(rows))))

    found = result_of(fewer, table=TABLE, rows=ROWS[:, :1])
    np.testing.assert_array_equal(found.values, result.values[:5] ^ 1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: x.indirect(tile(16, 1)), "expected a tile in sbuf or psum"),
        (lambda x: tile(16, 8)[:, ::2].indirect(tile(16, 1)), "with contiguous rows"),
        (lambda x: tile(32, 8).indirect(tile(16, 1)), "index tile of 32 partitions"),
        (lambda x: tile(16, 8).indirect(tile(16, 1))[:, 2:], "at a fixed address to slice"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(InputError, match=message):
        traced(mistake, x=spec(16, 8))
