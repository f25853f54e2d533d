"""`nki.simulate` in a kernel file runs on the interpreter."""

import numpy as np
import pytest
from support.frontend import nisa, nl, tile

import gpsimd_compiler
from gpsimd_compiler.frontend.stand_in import MODULES, jit

simulate = MODULES["nki"].simulate
X = np.arange(8, dtype=np.int32).reshape(2, 4)


@jit
def doubled(x, *, in_place=False, gap=False):
    nisa.dma_copy(rows := tile(*x.shape), x)
    nisa.tensor_tensor(rows, rows, rows, nl.add)
    nisa.dma_copy(out := x if in_place else tile(*x.shape, buffer="shared_hbm"), rows)
    return None if in_place else (None, out) if gap else out


def test_results_have_the_form_that_the_kernel_gave_them():
    assert np.array_equal(simulate(doubled)(X), 2 * X)
    nothing, result = simulate(doubled[2])(x=X, gap=True)
    assert nothing is None and np.array_equal(result, 2 * X)


def test_an_argument_is_written_in_place():
    assert simulate(doubled)(x := X.astype(np.int64), in_place=True) is None
    assert np.array_equal(x, 2 * X)


FILE = """
import nki, nki.language as nl, numpy as np

@nki.jit
def kernel(x):
    nl.store(out := nl.ndarray(x.shape, x.dtype, nl.shared_hbm), nl.load(x))
    return out

assert nki.simulate(kernel)(np.ones((2, 2), np.int32)).sum() == 4

def make_inputs(rng):
    return {"x": rng.integers(9, size=(2, 4), dtype=np.int32)}

def reference(x):
    return nki.simulate(kernel)(ARGUMENTS)
"""


def test_a_file_may_simulate_while_it_loads_and_in_its_reference(tmp_path):
    (path := tmp_path / "copied.py").write_text(FILE.replace("ARGUMENTS", "x"))
    assert gpsimd_compiler.compile(path).simulate().matches_reference
    path.write_text(FILE.replace("ARGUMENTS", "x, x"))
    with pytest.raises(gpsimd_compiler.InputError, match=r"copied.py:15: .*too many positional"):
        gpsimd_compiler.simulate(path)
