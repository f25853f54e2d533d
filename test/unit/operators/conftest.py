import contextlib
from functools import cache

import pytest
from unit.operators.support import SOURCES

from gpsimd_compiler.sim.operators import OperatorLibrary


@pytest.fixture(params=["host", pytest.param("xtensa", marks=pytest.mark.xtensa)])
def on(request):
    return request.param


@pytest.fixture(scope="session")
def library():
    """Builds a file of sources/, once for all tests."""
    with contextlib.ExitStack() as stack:

        @cache
        def build(name, on, **options):
            return stack.enter_context(OperatorLibrary.build([SOURCES / name], on, **options))

        yield build


@pytest.fixture
def source(tmp_path):
    """Writes an op.cpp whose second line starts with the given text."""

    def write(text):
        path = tmp_path / "op.cpp"
        path.write_text(f"#include <gpsimd/gpsimd.hpp>\n{text}\n")
        return path

    return write
