"""What `gpsimd` does with good input."""

import json
import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support.cli import MIXER, MIXER_INPUTS, MIXER_REFERENCE, contents, gpsimd, mixer
from support.frontend import EXAMPLES, write

import gpsimd_compiler


def saved(path):
    with np.load(path) as archive:
        return {name: archive[name] for name in archive}


def test_text_report(tmp_path):
    outcome = gpsimd("compile", mixer(tmp_path), "-o", tmp_path / "out")
    assert (outcome.status, outcome.err) == (0, "")
    assert "mixer.py:8-9" in outcome.out and "offloaded as mixer_0" in outcome.out
    assert "modelled" in outcome.out and "Verified on: interpreter, host" in outcome.out
    assert gpsimd("run", tmp_path / "out").out == "Ran on host. The results match the reference.\n"


def test_json_is_alone_on_standard_output(tmp_path):
    outcome = gpsimd(
        "compile", mixer(tmp_path, '    print("hello")'), "-o", tmp_path / "o", "--json"
    )
    assert len(outcome.json["sites"]) == 1 and "hello" in outcome.err


def test_explain_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = gpsimd("explain", mixer(tmp_path), "--arg", "rounds=1")
    assert "mixer.py:8-9" in outcome.out and "too little work" in outcome.out
    assert os.listdir(tmp_path) == ["mixer.py"]


@pytest.mark.parametrize(
    ("rounds", "mode", "sites"), [(1, "auto", 0), (1, "always", 1), (20, "never", 0)]
)
def test_offload_modes(tmp_path, rounds, mode, sites):
    flags = ["--offload", mode, "--arg", f"rounds={rounds}", "--json"]
    report = gpsimd("compile", mixer(tmp_path), "-o", tmp_path / "out", *flags).json
    assert (len(report["sites"]), len(report["declined"])) == (sites, 1 - sites)
    assert gpsimd("run", tmp_path / "out", "--json").json["matches_reference"]


@pytest.mark.parametrize(
    ("example", "size", "reason"),
    [("gla_chunk", "tokens=256", "floating-point"), ("paged_lookup", "sequences=4", "soft|wide")],
)
def test_with_nothing_to_offload_the_source_is_kept(tmp_path, example, size, reason):
    source = EXAMPLES / f"{example}.py"
    report = gpsimd("compile", source, "-o", tmp_path, "--set", size, "--json").json
    assert report["sites"] == [] and report["verified_on"] == ["interpreter"]
    assert any(word in d["reason"] for d in report["declined"] for word in reason.split("|"))
    assert (tmp_path / "kernel.py").read_bytes() == source.read_bytes()
    assert gpsimd("run", tmp_path, "--json").json["matches_reference"]


def test_a_folder_runs_with_the_sizes_it_was_compiled_for(tmp_path):
    gpsimd("compile", mixer(tmp_path), "-o", tmp_path / "out", "--set", "rows=33")
    (tmp_path / "mixer.py").unlink()
    assert gpsimd("run", tmp_path / "out", "--save", tmp_path / "r.npz").status == 0
    assert saved(tmp_path / "r.npz")["output_0"].shape == (33, 1)
    assert gpsimd_compiler.load(tmp_path / "out" / "kernel.py").inputs()["x"].shape == (33, 1)


def test_run_executes_the_files_on_disk(tmp_path):
    gpsimd("compile", mixer(tmp_path), "-o", out := tmp_path / "out")
    operator = (out / "op.cpp").read_text()
    (out / "op.cpp").write_text(operator.replace(">> 7", ">> 6", 1))
    outcome = gpsimd("run", out, "--json")
    assert outcome.status == 1 and json.loads(outcome.out)["matches_reference"] is False
    (out / "op.cpp").write_text(operator)
    kernel = (out / "kernel.py").read_text()
    halved = kernel.replace("dst=out, src=tile", "dst=out[:64, :], src=tile[:64, :]")
    assert halved != kernel
    (out / "kernel.py").write_text(halved)
    assert "64 of 128 elements of output_0 differ" in gpsimd("run", out).out


def test_a_plain_file_is_compiled_to_run_on_the_host(tmp_path):
    assert gpsimd("run", mixer(tmp_path), "--json").json["on"] == "interpreter"
    run = gpsimd("run", tmp_path / "mixer.py", "--on", "host", "--json").json
    assert (run["on"], run["matches_reference"]) == ("host", True)


def test_arguments_by_shape_need_no_make_inputs_or_reference(tmp_path):
    source = write(tmp_path / "bare.py", MIXER.replace("def kernel", "def stir"))
    flags = ["--arg", "x=int32[100,1]", "--arg", "rounds=20"]
    assert gpsimd("compile", f"{source}:stir", "-o", tmp_path / "out", *flags, "--json").json[
        "sites"
    ]
    plain = gpsimd(
        "run", f"{source}:stir", *flags, "--seed=3", "--save", tmp_path / "a.npz", "--json"
    )
    built = gpsimd("run", tmp_path / "out", "--seed=3", "--save", tmp_path / "b.npz", "--json")
    assert (plain.json["matches_reference"], built.json["matches_reference"]) == (None, True)
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()


def test_arguments_from_files_are_stored_in_the_folder(tmp_path):
    np.save(tmp_path / "x.npy", np.full((8, 1), 128, np.int32))
    flags = ["--arg", f"x=@{tmp_path / 'x.npy'}", "--arg", "rounds=1", "--offload=always"]
    gpsimd("compile", write(tmp_path / "bare.py", MIXER), "-o", tmp_path / "out", *flags)
    (tmp_path / "x.npy").unlink()
    assert gpsimd("run", tmp_path / "out", "--save", tmp_path / "r.npz").status == 0
    assert (saved(tmp_path / "r.npz")["output_0"] == 129).all()


@pytest.mark.parametrize("offload", ["auto", "never"])
def test_helper_modules_and_data_files_travel_with_the_folder(tmp_path, offload):
    write(tmp_path / "src" / "kernel.py", MIXER)
    driver = "    from kernel import kernel\n" + MIXER_INPUTS
    np.save(tmp_path / "src" / "x.npy", np.arange(128, dtype=np.int32)[:, None])
    loader = """
    from kernel import kernel
    def make_inputs(rng):
        return {"x": np.load(__file__.replace("loader.py", "x.npy")), "rounds": 20}
    """
    for name, text in (("driver", driver), ("loader", loader)):
        source = write(tmp_path / "src" / f"{name}.py", text)
        assert gpsimd("compile", source, "-o", tmp_path / name, "--offload", offload).status == 0
    (tmp_path / "src").rename(tmp_path / "gone")
    for name in ("driver", "loader"):
        assert gpsimd("run", tmp_path / name, "--json").json["matches_reference"]


NEEDS_ITS_FOLDER = {
    "an import in the kernel": MIXER.replace("out = nl", "import helper; out = nl") + MIXER_INPUTS,
    "a relative path": MIXER + MIXER_INPUTS.replace("return", "open('helper.py').close(); return"),
    "an import in the reference": MIXER
    + MIXER_INPUTS
    + MIXER_REFERENCE.replace("words = x", "import helper; words = x"),
}


@pytest.mark.parametrize("offload", ["auto", "never"])
@pytest.mark.parametrize("need", NEEDS_ITS_FOLDER)
def test_a_folder_runs_from_anywhere(tmp_path, monkeypatch, need, offload):
    source = write(tmp_path / "src" / "mixer.py", NEEDS_ITS_FOLDER[need])
    source.with_name("helper.py").touch()
    monkeypatch.chdir(source.parent)
    assert gpsimd("compile", source, "-o", "../out", "--offload", offload).status == 0
    monkeypatch.chdir(tmp_path)
    assert gpsimd("run", "out", "--json").json["matches_reference"]


def test_bfloat16_travels_as_bits(tmp_path):
    source = write(
        tmp_path / "copy.py",
        """
        import ml_dtypes
        def kernel(x):
            out = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm)
            nisa.dma_copy(out, x)
            return out
        def make_inputs(rng):
            return {"x": np.zeros((1, 2), ml_dtypes.bfloat16)}
        """,
    )
    bits = np.array([[1.5, -2]], ml_dtypes.bfloat16).view(np.uint16)
    np.savez(tmp_path / "in.npz", x=bits)
    gpsimd("run", source, "--inputs", tmp_path / "in.npz", "--save", tmp_path / "out.npz")
    result = saved(tmp_path / "out.npz")["output_0"]
    assert result.dtype == np.uint16 and (result == bits).all()


def test_a_range_is_used_reported_and_enforced(tmp_path):
    scaled = MIXER.replace("nl.right_shift, 7", "nl.multiply, 3").replace(
        "nl.add", "nl.bitwise_xor"
    )
    source = write(tmp_path / "scaled.py", scaled + MIXER_INPUTS)
    flags = ["-o", tmp_path / "out", "--arg", "rounds=1", "--offload=always", "--json"]
    assert gpsimd("compile", source, *flags).json["assumptions"] == []
    assert "gp::f32" in (tmp_path / "out" / "op.cpp").read_text()
    report = gpsimd("compile", source, *flags, "--range", "x=0:999").json
    assert report["assumptions"] == ["range:x=0:999"]
    assert "gp::f32" not in (tmp_path / "out" / "op.cpp").read_text()
    np.savez(tmp_path / "in.npz", x=np.full((128, 1), 1000, np.int32))
    outcome = gpsimd("run", tmp_path / "out", "--inputs", tmp_path / "in.npz")
    assert outcome.status == 2 and "0:999" in outcome.err


def test_recompiling_replaces_our_files_and_keeps_the_users(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((8, 1), np.int32))
    out, source = tmp_path / "out", mixer(tmp_path)
    gpsimd("compile", source, "-o", out, "--arg", f"x=@{tmp_path / 'x.npy'}", "--offload=always")
    (out / "notes.txt").write_text("mine")
    assert {"inputs.npz", "original/mixer.py"} <= set(contents(out))
    assert gpsimd("compile", source, "-o", out, "--offload=never").status == 0
    assert sorted(os.listdir(out)) == [
        "kernel.py",
        "notes.txt",
        "op.cpp",
        "plan.json",
        "program.mlir",
        "report.html",
        "trace.json",
    ]


def test_a_broken_hardware_rule_in_the_users_code_is_only_a_warning(tmp_path):
    odd = "        nisa.tensor_copy(shifted[5:9, :], tile[5:9, :])\n        for _ in"
    source = write(tmp_path / "odd.py", MIXER.replace("        for _ in", odd) + MIXER_INPUTS)
    outcome = gpsimd("compile", source, "-o", tmp_path / "out")
    assert outcome.status == 0 and "warning: odd.py:7: tensor_copy" in outcome.err


def test_doctor(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    tools = {tool["name"]: tool for tool in gpsimd("doctor", "--json").json["tools"]}
    assert tools["xdsl"]["version"].startswith("0.74") and tools["C++ compiler"]["version"] is None
    assert "MISSING: apt install g++" in gpsimd("doctor").out


def test_hash_randomisation_does_not_change_the_output(tmp_path):
    command = [Path(sys.executable).with_name("gpsimd"), "compile", EXAMPLES / "table_gather.py"]
    command += ["--set=tokens=130", "--set=shard_rows=50", "--offload=always", "--no-verify"]
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([*command, "-o", tmp_path / seed], env=environment, check=True)
    assert b"GPSIMD_OP" in contents(tmp_path / "1")["op.cpp"]
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


def test_json_is_safe_from_a_subprocess_of_the_users(tmp_path):
    source = mixer(
        tmp_path, '    import atexit, os; os.system("echo hello"); atexit.register(print, 1)'
    )
    command = [Path(sys.executable).with_name("gpsimd"), "run", source, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["matches_reference"] and "hello" in done.stderr
