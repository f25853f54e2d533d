"""The checks raise no false alarm."""

import re

import numpy as np
import pytest
from unit.operators.support import POISON, SOURCES, call, tile

from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.operators import OperatorLibrary, TileArgument

SOURCE = SOURCES / "close_calls.cpp"
NAMES = re.findall(r"^CORRECT\((\w+)\)", SOURCE.read_text(), re.MULTILINE)


def check_copies(library, name):
    values = np.arange(32, dtype=np.uint32).reshape(8, 4)
    values[::2] = POISON
    np.testing.assert_array_equal(call(library, name, [values.copy()], (8, 4)), values)


@pytest.mark.parametrize("name", NAMES)
def test_correct_operator_runs(library, on, name):
    check_copies(library(SOURCE.name, on), name)


@pytest.mark.xtensa
def test_with_clang_as_the_host_compiler(monkeypatch):
    monkeypatch.setenv("CXX", "clang++-22")
    with OperatorLibrary.build([SOURCE], "host") as library:
        for name in NAMES:
            check_copies(library, name)


def test_only_output_elements_that_are_not_input_need_writing(library, on):
    memory = np.ones((2, 6), np.uint8)
    even, odd = (TileArgument(memory, DType.uint8, 0, 2, first, ((2, 3),)) for first in (0, 1))
    working = library("working.cpp", on)
    working.call("write_nothing", [even], [even])
    assert (memory == 1).all()
    with pytest.raises(CheckError, match="output 1 is left unwritten in 6 of its 6 bytes"):
        working.call("write_nothing", [even], [even, odd])


def test_gaps_of_an_output_need_no_writing(library, on):
    values = np.zeros((1, 5), np.uint16)
    even = TileArgument(values.view(np.uint8), DType.uint16, 0, 1, 0, ((2, 3),))
    library("working.cpp", on).call("copy_u16", [tile(np.array([[1, 2, 3]], np.uint16))], [even])
    assert values.tolist() == [[1, 0, 2, 0, 3]]
