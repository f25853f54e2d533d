"""Inputs too large to hold twice, and results that an assumption lets differ."""

import numpy as np
import pytest
from support.cli import gpsimd
from support.frontend import EXAMPLES, write

import gpsimd_compiler
from gpsimd_compiler import structures
from gpsimd_compiler.driver.comparison import Closeness

GATHER = EXAMPLES / "table_gather.py"
SMALL = {"tokens": 60, "shard_rows": 300, "width": 8, "hit_rate": 0.05}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    gpsimd_compiler.compile(GATHER, sizes=SMALL).save(path := tmp_path_factory.mktemp("gather"))
    return path


def test_the_emitted_reference_has_the_rewritten_kernels_bytes(folder):
    emitted = gpsimd_compiler.load(folder / "kernel.py")
    (expected,) = emitted.expected(inputs := emitted.inputs(3))
    run = gpsimd_compiler.simulate(folder, inputs)
    assert run.matches_reference and run.outputs[0].tobytes() == expected.tobytes()
    original = gpsimd_compiler.simulate(GATHER, inputs).outputs[0]
    assert original.tobytes() != expected.tobytes() and (original == expected).all()


def test_a_run_also_compares_with_the_original(tmp_path):
    """The reference would agree with an operator that is wrong in the IR and in the C++ alike."""
    for name, contents in gpsimd_compiler.compile(GATHER, sizes=SMALL, verify=False).files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(contents)
    original = tmp_path / "original" / GATHER.name
    original.write_text(original.read_text().replace("nl.greater_equal", "nl.greater"))
    outcome = gpsimd("run", tmp_path)
    assert outcome.status == 1 and "DIFFER" in outcome.out


@pytest.mark.parametrize(
    ("assumed", "expected", "found", "differs"),
    [
        ("masked-is-zero", [-0.0, np.nan, 1, 1], [0, 2, 1 + 2**-23, np.nan], [0, 0, 1, 1]),
        ("any-sum-order", [1, 1, 0, np.inf], [1 + 2**-23, 1.001, 2**-23, 1], [0, 1, 0, 1]),
        ("finite-keys", [-0.0, np.nan, 1, 1], [0, 2, 1 + 2**-23, 1], [1, 1, 1, 0]),
    ],
)
def test_each_assumption_excuses_only_its_own_differences(assumed, expected, found, differs):
    arrays = (np.array(values, np.float32) for values in (found, expected))
    assert Closeness(assumed=[assumed]).differing(*arrays).tolist() == differs


def test_large_inputs_are_made_once(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(structures, "LARGE_BYTES", 4000)
    counting = GATHER.read_text().replace("    shape = (", "    print('making')\n    shape = (")
    (source := tmp_path / "gather.py").write_text(counting)
    result = gpsimd_compiler.compile(source, sizes=SMALL)
    assert result.sites and "host" in result.verified_on
    assert capfd.readouterr().out.count("making") == 1


def test_a_large_shape_is_enough(tmp_path, monkeypatch):
    monkeypatch.setattr(structures, "LARGE_BYTES", 4000)
    shapes = ["row_ids=int32[60,24]", "shard=bfloat16[300,8]", "shard_start=int32[1,1]"]
    text = GATHER.read_text()
    (source := tmp_path / "gather.py").write_text(text[: text.index("def make_inputs")])
    arguments = [f"--arg={shape}" for shape in shapes]
    assert gpsimd("compile", source, "-o", tmp_path / "out", "--json", *arguments).json["sites"]
    assert gpsimd("run", tmp_path / "out", "--json").json["matches_reference"]


def test_made_up_keys_that_break_the_promise_do_not_fail_verification(tmp_path):
    source = write(
        tmp_path / "top.py",
        """
        ASSUME = ["finite-keys"]

        @nki.jit
        def kernel(x):
            nisa.tensor_copy(keys := nl.ndarray(x.shape, nl.float32), nl.load(x))
            order = nl.ndarray(x.shape, nl.uint32)
            for first in range(0, x.shape[1], 8):
                nisa.max8(best := nl.ndarray((1, 8), nl.float32), keys)
                nisa.nc_match_replace8(keys, keys, best, -1.0, dst_idx=order[:, first : first + 8])
            nisa.dma_copy(out := nl.ndarray(x.shape, nl.uint32, buffer=nl.shared_hbm), order)
            return out

        def make_inputs(rng):
            return {"x": rng.integers(0, 99, (1, 64), dtype=np.int16)}
        """,
    )
    result = gpsimd_compiler.compile(source, offload="always")
    assert "finite-keys" in result.assumptions and "host" in result.verified_on


def test_sums_that_cancel_do_not_fail_verification():
    rng, file = np.random.default_rng(0), gpsimd_compiler.load(EXAMPLES / "scatter_add.py")
    updates = rng.normal(size=(1024, 1))
    inputs = {
        "table": np.zeros((64, 1), np.float32),
        "targets": rng.integers(0, 64, 1024, dtype=np.int32),
        "updates": (updates - updates.mean()).astype(np.float32),
    }
    result = gpsimd_compiler.compile(file.kernel, inputs, assume=file.assume, offload="always")
    assert "any-sum-order" in result.assumptions and "host" in result.verified_on
