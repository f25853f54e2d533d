"""How a kernel in which nothing is offloaded is held against its reference."""

import numpy as np
import pytest

import gpsimd_compiler
from gpsimd_compiler.driver import verification
from gpsimd_compiler.driver.comparison import Closeness

FILE = """
import nki.language as nl, numpy as np

def kernel(x):
    nl.store(out := nl.ndarray(x.shape, x.dtype, nl.shared_hbm), nl.load(x))
    return out

def make_inputs(rng):
    return {"x": rng.random((2, 4), np.float32)}

def reference(x):
    return x + (x[0, 0] != make_inputs(np.random.default_rng(0))["x"][0, 0])
"""


@pytest.fixture
def right_on_seed_0(tmp_path):
    (path := tmp_path / "copied.py").write_text(FILE)
    return path


def test_a_long_kernel_runs_on_one_sample(right_on_seed_0, monkeypatch):
    with pytest.raises(gpsimd_compiler.CheckError, match="on seed 1"):
        gpsimd_compiler.compile(right_on_seed_0)
    monkeypatch.setattr(verification, "MOST_WORK_REPEATED", 0)
    assert gpsimd_compiler.compile(right_on_seed_0).verified_on == ("interpreter",)


def test_a_very_large_kernel_is_not_called_verified(right_on_seed_0, monkeypatch):
    monkeypatch.setattr(verification, "_MOST_WORK", 0)
    result = gpsimd_compiler.compile(right_on_seed_0)
    assert result.verified_on == () and "so it was not run" in result.warnings[0]


@pytest.mark.parametrize("filler", [0, -3e38])
def test_a_tolerance_allows_for_sums_that_cancel(filler):
    expected = np.array([1e-9, 1e-9, 1, 1, 1, 2, *[filler] * 9], np.float32)
    found = expected + np.array([1e-3, 0.1, 0.1, *[0] * 12], np.float32)
    assert np.flatnonzero(Closeness(0.01).differing(found, expected)).tolist() == [1, 2]
