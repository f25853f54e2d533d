"""Bad input gives one clear message, and nothing is lost or half-written."""

import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest
from support.cli import MIXER, MIXER_INPUTS, assert_refused, contents, gpsimd, mixer
from support.frontend import write

import gpsimd_compiler
from gpsimd_compiler import InputError
from gpsimd_compiler.driver import emission


@pytest.fixture
def out(tmp_path):
    """An earlier output folder, which must come through every failure unchanged."""
    folder = tmp_path / "out"
    assert gpsimd("compile", mixer(tmp_path), "-o", folder, "--no-verify").status == 0
    before = contents(folder), sorted(folder.rglob("*"))
    yield folder
    assert (contents(folder), sorted(folder.rglob("*"))) == before


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("range(rounds):", "range(rounds)", ["bad.py:7"]),
        ("range(rounds)", "range(rounds // 0)", ["bad.py:7", "ZeroDivisionError"]),
        (
            "tile, shifted, nl.add",
            "tile, shifted[:64, :], nl.add",
            ["bad.py:9", "[128, 1]", "[64, 1]"],
        ),
        ("nisa.tensor_scalar", "nisa.tensor_scaler", ["bad.py:8", "tensor_scalar"]),
        ("    def make_inputs", '    FROZEN = ["y"]\n    def make_inputs', ["bad.py:13", "'y'"]),
        (
            "    def make_inputs",
            '    FROZEN = ["x"]\n    def make_inputs',
            ["bad.py:13", "every seed"],
        ),
        (
            "    def make_inputs",
            '    FROZEN = ["rounds"]\n    def make_inputs',
            ["bad.py:13", "constant"],
        ),
        (
            "    def make_inputs",
            '    RANGES = {"x": (0, 5)}\n    def make_inputs',
            ["bad.py:13", "0:5"],
        ),
        ("nisa.dma_copy(out, tile)", 'gp.call("f", [tile], [shifted])', ["bad.py:10", "gp.call"]),
    ],
)
def test_mistakes_in_the_file(tmp_path, out, old, new, words):
    source = write(tmp_path / "bad.py", (MIXER + MIXER_INPUTS).replace(old, new))
    assert_refused(gpsimd("compile", source, "-o", out, "--json"), *words)


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        (["--set", "colums=3"], "colums"),
        (["--set", "rows"], "NAME=VALUE"),
        (["--freeze", "z"], "'z'"),
        (["--freeze", "x", "--arg", "x=int32[8,1]"], "only a shape"),
        (["--range", "x=5"], "LO:HI"),
        (["--range", "x=9:1"], "low <= high"),
        (["--range", "x=0.2:0.8", "--arg", "x=int32[8,1]"], "hold some int32"),
        (["--range", "x=5e9:6e9", "--arg", "x=int32[8,1]", "--no-verify"], "hold some int32"),
        (["--assume", "finite-key"], "finite-keys"),
        (["--unproven", "anything"], "placed-tiles"),
        (["--arg", "x=int64[8,1]"], "no 64-bit type"),
        (["--arg", "x=int32[8,"], "int32[128,512]"),
        (["--arg", "x=@missing.npy"], "missing.npy"),
        (["--arg", "y=1"], "'y'"),
    ],
)
def test_mistakes_in_the_flags(tmp_path, out, flags, word):
    assert_refused(gpsimd("compile", tmp_path / "mixer.py", "-o", out, *flags), word)


@pytest.mark.parametrize("command", ["compile", "explain", "run"])
def test_a_missing_file(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    assert_refused(gpsimd(command, "absent.py"), "absent.py", "no such file")
    assert os.listdir(tmp_path) == []


def test_a_path_that_cannot_be_looked_up():
    assert_refused(gpsimd("run", "x" * 5000), "cannot be read")


def test_damaged_inputs(tmp_path, out):
    np.savez_compressed(file := tmp_path / "in.npz", x=np.arange(10_000))
    whole = file.read_bytes()
    file.write_bytes(whole[:100] + b"\xff" * 40 + whole[140:])
    assert_refused(gpsimd("run", out, "--inputs", file), "in.npz", "expected a .npz file")


@pytest.fixture(scope="module")
def ranged(tmp_path_factory):
    """An output folder that holds only for a declared range."""
    source = mixer(folder := tmp_path_factory.mktemp("ranged"))
    gpsimd_compiler.compile(source, ranges={"x": (0, 999)}, verify=False).save(folder / "out")
    return folder / "out"


@pytest.mark.parametrize("name", ["", "kernel.py", "kernel.py:kernel"])
def test_the_plan_is_checked_however_the_folder_is_named(tmp_path, ranged, name):
    np.save(tmp_path / "x.npy", np.full((128, 1), 5000, np.int32))
    assert_refused(gpsimd("run", ranged / name, f"--arg=x=@{tmp_path}/x.npy"), "0:999")


def test_the_original_in_a_folder_is_not_bound_by_the_plan(ranged):
    original = gpsimd_compiler.load(ranged / "kernel.py:original_kernel")
    run = gpsimd_compiler.simulate(original, {"x": np.full((128, 1), 5000, np.int32)})
    assert (run.on, run.matches_reference) == ("interpreter", True)


def test_random_values_keep_to_the_range_of_the_plan(ranged):
    outcome = gpsimd("run", ranged, "--arg=x=int32[128,1]", "--on=interpreter", "--json")
    assert outcome.json["matches_reference"]


def test_a_missing_compiler(tmp_path, out, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    assert_refused(gpsimd("compile", tmp_path / "mixer.py", "-o", out), "C++ compiler", "fix:")
    assert_refused(gpsimd("run", out), "C++ compiler")


def test_a_kernel_that_disagrees_with_its_reference(tmp_path, out):
    source = mixer(tmp_path, "    def reference(x, rounds):\n        return [x]", "wrong.py")
    assert_refused(gpsimd("compile", source, "-o", out), "wrong.py:", "output_0", status=1)
    assert gpsimd("run", source).status == 1


def test_a_reference_of_another_type_is_pointed_out(tmp_path, out):
    unsigned = "    def reference(x, rounds):\n        return [~x.view(np.uint32)]"
    outcome = gpsimd("compile", mixer(tmp_path, unsigned, "wrong.py"), "-o", out)
    assert_refused(outcome, "uint32 against int32", status=1)


def test_a_shape_too_large_to_draw(tmp_path, out):
    huge = f"unused=int32[{2**28},{2**28}]"
    source = write(tmp_path / "huge.py", MIXER.replace("x, rounds", "x, unused, rounds=2"))
    command = ["compile", source, "--arg", "x=int32[8,1]", "--arg", huge]
    assert_refused(gpsimd(*command, "-o", out), "'unused'", "--no-verify")
    assert gpsimd(*command, "-o", tmp_path / "unverified", "--no-verify").status == 0


@pytest.mark.parametrize(
    ("old", "new", "sample"),
    [(">> 7", ">> 6", "seed 0"), ("x0 >> 7", "uint32_t(int32_t(x0) >> 7)", "extremes")],
)
def test_verification_catches_a_wrong_operator(tmp_path, out, monkeypatch, old, new, sample):
    """The second is wrong only for negative inputs, which `make_inputs` never gives."""
    right = emission.print_operators
    monkeypatch.setattr(emission, "print_operators", lambda m: right(m).replace(old, new, 1))
    outcome = gpsimd("compile", tmp_path / "mixer.py", "-o", out)
    assert_refused(outcome, "differs from the original", sample, status=1)


def test_verification_catches_illegal_nki(tmp_path, out, monkeypatch):
    right = emission.print_kernel
    added = "    nisa.memset(call_out[5:6, :], 0)\n    return "
    monkeypatch.setattr(
        emission, "print_kernel", lambda k, name: right(k, name=name).replace("    return ", added)
    )
    assert_refused(gpsimd("compile", tmp_path / "mixer.py", "-o", out), "not legal NKI", status=1)


@pytest.mark.parametrize("name", ["notes.txt", "kernel.py", "plan.json"])
def test_a_foreign_folder_is_never_overwritten(tmp_path, name):
    (folder := tmp_path / "theirs").mkdir()
    (folder / name).write_text('{"sites": []}')
    assert_refused(gpsimd("compile", mixer(tmp_path), "-o", folder), str(folder))
    assert_refused(gpsimd("compile", mixer(tmp_path), "-o", folder / name), "found a file")
    assert_refused(gpsimd("run", folder), "kernel.py" if name == "kernel.py" else "plan.json")
    assert contents(folder) == {name: b'{"sites": []}'}


def test_a_file_of_the_users_is_not_replaced_by_a_new_one_of_ours(tmp_path):
    gpsimd("compile", mixer(tmp_path), "-o", folder := tmp_path / "out", "--no-verify")
    (folder / "inputs.npz").write_text("mine")
    np.save(tmp_path / "x.npy", np.zeros((8, 1), np.int32))
    flags = ["--arg", f"x=@{tmp_path / 'x.npy'}", "--no-verify"]
    assert_refused(gpsimd("compile", tmp_path / "mixer.py", "-o", folder, *flags), "inputs.npz")
    assert (folder / "inputs.npz").read_text() == "mine"


@pytest.mark.parametrize("failing_move", [0, 3, 7])
def test_a_failure_while_writing_is_undone(tmp_path, out, monkeypatch, failing_move):
    replace, moves = Path.replace, iter(range(100))

    def failing(source, destination):
        if next(moves) == failing_move:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", failing)
    outcome = gpsimd("compile", tmp_path / "mixer.py", "-o", out, "--set=rows=64", "--no-verify")
    assert_refused(outcome, "No space left")


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"format_version": 2}, "upgrade"),
        ({"sites": 3}, "$.sites"),
        ({"files": ["../x"]}, "$.files"),
    ],
)
def test_an_unreadable_plan(tmp_path, change, word):
    gpsimd("compile", mixer(tmp_path), "-o", folder := tmp_path / "out", "--no-verify")
    (folder / "plan.json").write_text(
        json.dumps(json.loads((folder / "plan.json").read_text()) | change)
    )
    assert_refused(gpsimd("run", folder), "plan.json", word)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x": np.zeros((64, 1), np.int32)}, ["int32[128, 1]", "int32[64, 1]"]),
        ({"x": np.zeros((128, 1), np.int16)}, ["int16[128, 1]"]),
        ({"x": np.full((128, 1), 1 << 40)}, ["int64", "exactly to int32"]),
        ({"z": np.zeros(1)}, ["'z'"]),
        ({"rounds": np.array(3)}, ["rounds", "20"]),
        ({"x": np.array([None])}, ["in.npz", "pickled"]),
    ],
)
def test_inputs_that_do_not_suit_the_folder(tmp_path, out, arrays, words):
    np.savez(tmp_path / "in.npz", **arrays)
    flags = ["--inputs", tmp_path / "in.npz", "--save", tmp_path / "saved.npz"]
    assert_refused(gpsimd("run", out, *flags), *words)
    assert not (tmp_path / "saved.npz").exists()


def test_no_device(out):
    assert_refused(gpsimd("run", out, "--on", "device"), "device")


def test_debug_shows_the_traceback(tmp_path):
    with pytest.raises(InputError):
        gpsimd("explain", tmp_path / "absent.py", "--debug")
