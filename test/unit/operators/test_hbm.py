"""Operators read mapped HBM tensors, within their bounds."""

from dataclasses import replace

import numpy as np
import pytest
from unit.operators.support import tile

from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.sim.operators import hbm_addresses, hbm_table

MB = 1 << 20
TENSORS = [
    np.arange(600, dtype=np.uint32)[::2],
    np.zeros(0, np.uint32),
    np.arange(5 * MB, dtype=np.uint32) * 3,
]


def run(library, name, tensor, words, width=1, hbm=TENSORS, table=None):
    choices = np.zeros((8, 2), np.int32)
    choices[:, 0], choices[:, 1] = tensor, words
    output = np.zeros((8, width), np.uint32)
    table = hbm_table(TENSORS) if table is None else table
    library.call(name, [tile(table), tile(choices)], [tile(output)], hbm=hbm)
    return output


@pytest.mark.parametrize(("name", "width"), [("load_word", 1), ("copy_row", 256)])
@pytest.mark.parametrize("tensor", [0, 2])
def test_reads_from_first_word_to_last(library, on, name, width, tensor):
    words = np.linspace(0, TENSORS[tensor].size - width, 8).astype(int)
    output = run(library("hbm.cpp", on), name, tensor, words, width)
    assert (output == TENSORS[tensor][words[:, None] + np.arange(width)]).all()


@pytest.mark.parametrize(
    ("name", "word", "message"),
    [
        ("copy_row", 300, "reads 4 bytes at byte 1200 of HBM tensor 0 (1200 bytes)"),
        ("copy_row", -1, "reads 4 bytes at byte -4 of HBM tensor 0"),
        ("load_word", 300, "reads 4 bytes at byte 1200 of HBM tensor 0 (1200 bytes)"),
        ("load_word", 100_000, "at byte 400000 of HBM tensor 0"),
        ("store_word", 2, "writes byte 8 of HBM tensor 0, but mapped tensors are read-only"),
        ("copy_to_hbm", 2, "writes byte 8 of HBM tensor 0, but mapped tensors are read-only"),
    ],
)
def test_bad_access_is_named(library, on, name, word, message):
    with pytest.raises(CheckError) as caught:
        run(library("hbm.cpp", on), name, 0, word)
    assert message in caught.value.message


def test_nothing_mapped(library, on):
    with pytest.raises(CheckError, match="no tensor is mapped"):
        run(library("hbm.cpp", on), "load_word", 0, 0, hbm=())
    with pytest.raises(CheckError, match="HBM is not mapped"):
        run(library("hbm.cpp", on), "load_word", 0, 0, table=np.zeros((1, 16), np.int32))


@pytest.mark.xtensa
@pytest.mark.parametrize(
    ("name", "width", "cost", "times"),
    [
        ("load_word", 1, "hbm_load", 1),
        ("copy_row", 512, "idma_hbm_fixed", 1),
        ("copy_row", 512, "idma_hbm_per_kb", 2),
    ],
)
def test_cost_is_charged(library, monkeypatch, name, width, cost, times):
    built = library("hbm.cpp", "xtensa")
    run(built, name, 2, 0, width)
    before = built.last_cycles
    dearer = replace(built.costs, **{cost: getattr(built.costs, cost) + 1000})
    monkeypatch.setattr(built, "costs", dearer)
    run(built, name, 2, 0, width)
    assert built.last_cycles - before == 1000 * times


def test_windows_are_aligned_and_fill_the_space():
    sizes = [1, 200 * MB, 16 * MB, 16 * MB + 1, 128 * MB, 64 * MB]
    assert [address >> 24 for address in hbm_addresses(sizes)] == [254, 224, 255, 252, 240, 248]
    assert len(hbm_addresses([1] * 14)) == 14
    with pytest.raises(InputError, match="need 528 MB of addresses, but the cores have 512"):
        hbm_addresses([*sizes, 1])
    with pytest.raises(InputError, match="15 HBM tensors"):
        hbm_addresses([1] * 15)
