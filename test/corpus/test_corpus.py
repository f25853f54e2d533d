"""AWS's public kernels, where they are installed. benchmarks/library.py runs single steps."""

import numpy as np
import pytest

from corpus import CASES
from corpus.checks import check, difference


def _parameter(case):
    # Not strict, since a later nkilib may have mended it.
    marks = [pytest.mark.xfail(reason=case.broken)] if case.broken else []
    return pytest.param(case, id=case.name, marks=marks)


@pytest.mark.parametrize("case", [_parameter(case) for case in CASES.values()])
def test_kernel(case):
    if (missing := case.missing) is not None:
        pytest.skip(f"needs {missing}")
    assert check(case).failures == {}


def test_tolerance_is_relative_to_the_largest_value():
    expected = [np.array([100.0, 0.0])]
    assert difference([np.array([100.0, 0.9])], expected, 1e-2, 0) is None
    assert "1 of 2 elements" in difference([np.array([100.0, 1.1])], expected, 1e-2, 0)
    assert "found nan" in difference([np.array([np.nan, 0.0])], expected, 1e-2, 0)
    assert "expected 1 results" in difference([], expected, 1e-2, 0)
