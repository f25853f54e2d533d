"""Sites before and after an instruction that the interpreter does not evaluate."""

import pytest

import gpsimd_compiler
from gpsimd_compiler.driver import emission
from gpsimd_compiler.report import verdict

SOURCE = """\
import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np


@nki.jit
def kernel(x):
    out, tile = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm), nl.load(x)
    nisa.tensor_scalar(tile, tile, nl.bitwise_xor, 4660)
    nisa.tensor_scalar(tile, tile, nl.bitwise_and, 65535)
    nisa.rand_set_state(tile)
    noise = nl.ndarray(x.shape, x.dtype)
    nisa.rng(noise)
    nisa.tensor_scalar(noise, noise, nl.bitwise_xor, 22136)
    nisa.tensor_scalar(noise, noise, nl.right_shift, 3)
    nl.store(out, noise)
    return out


def make_inputs(rng):
    return {"x": rng.integers(0, 2**31, (128, 6)).astype(np.uint32)}


def reference(x):
    return [x]
"""


@pytest.fixture
def source(tmp_path):
    (path := tmp_path / "noise.py").write_text(SOURCE)
    return path


def test_it_compiles_says_how_it_was_verified_and_is_not_held_to_its_reference(source):
    result = gpsimd_compiler.compile(source, offload="always")
    assert len(result.sites) == 2 and result.verified_on == ("interpreter", "host")
    assert "rand_set_state, rng, so the sites were verified with" in result.warnings[-1]
    for run in (result.simulate(), gpsimd_compiler.simulate(source)):
        assert run.matches_reference is None and run.mismatch is None
        assert "No result was evaluated" in verdict(run)


@pytest.mark.parametrize(
    ("constant", "where"), [(4660, "what rand_set_state reads"), (22136, "output_0")]
)
def test_a_fault_on_either_side_is_found(source, monkeypatch, constant, where):
    print_operators = emission.print_operators

    def faulty(module):
        text = print_operators(module)
        for spelling in (str, hex):
            text = text.replace(spelling(constant), spelling(constant ^ 256))
        return text

    monkeypatch.setattr(emission, "print_operators", faulty)
    with pytest.raises(gpsimd_compiler.CheckError, match=f"arbitrary results 0 .host.*{where}"):
        gpsimd_compiler.compile(source, offload="always")
