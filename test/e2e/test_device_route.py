"""`gpsimd build`, `run --on device` and the self-check, against stand-ins for AWS's tools."""

import importlib
import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support import cadence
from support.cli import HASH, assert_refused, contents, gpsimd, mixer
from support.frontend import fake_sdk

import gpsimd_compiler
import gpsimd_nki
from gpsimd_compiler import neff
from gpsimd_compiler.device import runner, self_check
from gpsimd_compiler.device.device_runs import run_on_device
from gpsimd_compiler.neff.slots import Opcode

TEST = Path(__file__).parents[1]
VECTOR_ADD = self_check.KERNELS / "vector_add"


def script(path, *words, before=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\n{before} exec {shlex.join(map(str, words))} "$@"\n')
    path.chmod(0o755)


class Machine:
    """Has the stand-ins, and no way to the real tools."""

    def __init__(self, root, patch):
        self.toolchain, self._log = root / "reference", root / "log"
        paths = f"PYTHONPATH={shlex.quote(f'{TEST}/fake_sdk:{TEST}')}"
        script(root / "venv/bin/python", sys.executable, before=paths)
        script(root / "venv/bin/neuronx-cc", "false")
        for name in ("xt-clang", "xt-clang++", "xt-nm", "xt-objdump"):
            script(root / "cadence/bin" / name, "false")
        for name in ("gpsimd-cc", "gpsimd-run"):
            tool = TEST / "fake_sdk/toolchain/tool.py"
            script(
                self.toolchain / "toolchain/bin" / name, sys.executable, tool, name, before=paths
            )
        patch.setenv("NEURON_VENV", str(root / "venv"))
        patch.setenv("GPSIMD_TOOLS", str(root / "cadence"))
        patch.setenv("GPSIMD_NRT", str(root / "no-runtime"))
        patch.setenv("FAKE_LOG", str(self._log))
        patch.setenv("NEURON_LOGICAL_NC_CONFIG", "2")  # As importing torch-neuronx leaves it.
        patch.setenv("OPENBLAS_NUM_THREADS", "1")

    @property
    def calls(self):
        return [*map(str.split, self._log.read_text().splitlines())] if self._log.exists() else []

    def build(self, folder, *flags):
        return gpsimd("build", folder, "--toolchain", self.toolchain, *flags)

    def run(self, folder, *flags):
        return gpsimd("run", folder, "--on", "device", "--toolchain", self.toolchain, *flags)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path / "machine", monkeypatch)


def example(folder):
    shutil.copytree(VECTOR_ADD, folder)
    (folder / "extra.h").write_text("// Nothing yet.\n")
    edit(folder / "op.cpp", "\n", '\n#include "extra.h"\n')
    edit(folder / "kernel.py", "\n@nki.jit", 'CFLAGS = ["-DN=3"]\nITERS = 3\n@nki.jit')
    return folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def values(call, flag):
    return [call[n + 1].split("=")[0] for n, word in enumerate(call) if word == flag]


@pytest.fixture(scope="module")
def first_build(tmp_path_factory):
    root = tmp_path_factory.mktemp("built")
    with pytest.MonkeyPatch.context() as patch:
        machine = Machine(root, patch)
        return root / "add", machine.build(example(root / "add"), "--json"), machine.calls


@pytest.fixture
def built(first_build, tmp_path):
    return shutil.copytree(first_build[0], tmp_path / "add")


def test_gp_compile_writes_the_neff_and_the_sites_of_one_trace(machine, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['NEURON_VENV']}/bin")
    environment, out = dict(os.environ), tmp_path / "out"
    with fake_sdk(VECTOR_ADD):
        module = importlib.import_module("kernel")
        inputs = module.make_inputs(np.random.default_rng(0))
        for given in (inputs, list(inputs.values())):
            assert gpsimd_nki.compile(module.kernel, given, out) == out / "kernel.neff"
        assert inputs["a"].any() and dict(os.environ) == environment
        before = contents(out)
        with pytest.raises(RuntimeError, match=r"one kernel\.neff .* found 0"):
            gpsimd_nki.compile(lambda a, b: None, inputs, out)
    assert contents(out) == before and set(before) == {"kernel.neff", "sites.json"}
    tile = {"shape": [128, 64], "dtype": "int32", "partition_start": 0, "chunks": [[0, 128]]}
    scratch = tile | {"shape": [1, 256], "chunks": [[0, 1]]}
    site = {"site": 0, "kernel": "vector_add", "ins": [tile] * 2, "outs": [tile]}
    listed = {"mark": 2**20, "scratch_words": 256, "sites": [site | {"scratch": scratch}]}
    assert json.loads(before["sites.json"]) == listed


def test_builds_a_hand_written_folder_with_the_reference_toolchain(first_build):
    folder, outcome, calls = first_build
    final = folder / "final.neff"
    result = {"neff": str(final), "entries": ["vector_add__s0"], "verdict": "safe"}
    assert outcome.json == result | {"not_proven": []}
    assert [call[0] for call in calls] == ["nki", "gpsimd-cc"]
    assert calls[1][-2:] == [str(folder / "op.cpp"), "-DN=3"]
    assert neff.check(folder / "device/kernel.neff").verdict == "unsafe"
    resolved, library = folder / "device/sites_resolved.json", folder / "device/ops.so"
    again = neff.inject(folder / "device/kernel.neff", resolved, library).neff
    assert again.members == neff.read(final).members


@pytest.mark.xtensa
def test_builds_with_our_own_library(machine, tmp_path, monkeypatch):
    for name, value in cadence.install(tmp_path / "cadence").items():
        monkeypatch.setenv(name, value)
    result = gpsimd_compiler.build(example(tmp_path / "add"))
    assert isinstance(result, gpsimd_compiler.Build) and result.verdict == "safe"
    assert b"vector_add__s0" in neff.read(result.neff).members["sg00/ops.so"]
    assert any("-DN=3" in call for call in cadence.calls(tmp_path / "cadence"))


def test_every_missing_tool_is_reported_before_any_work(machine, built, tmp_path, monkeypatch):
    script(tmp_path / "empty/bin/python", "/bin/false")
    for name in ("NEURON_VENV", "GPSIMD_TOOLS", "PATH"):
        monkeypatch.setenv(name, str(tmp_path / "empty"))
    (built / "kernel.py").write_text("raise SystemError")
    missing = "nki does not import", "no neuronx-cc", "xt-clang", "pip install"
    assert_refused(gpsimd("build", built), *missing)
    assert_refused(gpsimd("build", built, "--toolchain", tmp_path), *missing, "bin/gpsimd-cc")


def test_a_failed_build_changes_nothing(machine, built, monkeypatch):
    edit(built / "op.cpp", "\n", "\n#error\n")
    before = contents(built)
    assert_refused(machine.build(built), "op.cpp:1: error: it does not compile")
    monkeypatch.setenv("FAKE_NKI_ERROR", "out of SBUF")
    assert_refused(machine.build(built), "kernel.py", "out of SBUF")
    assert contents(built) == before


def test_bad_requests(machine, built):
    assert_refused(machine.build(built / "kernel.py"), "expected a folder")
    assert_refused(machine.build(built, "--unproven", "luck"), "run-time-loops")
    assert_refused(gpsimd("run", built, "--on", "device"), "--write-device-registers")
    assert_refused(gpsimd("run", built, "--write-device-registers"), "--on device")
    assert_refused(gpsimd("doctor", "--write-device-registers"), "--self-check")
    (built / "device/build.json").unlink()
    assert_refused(machine.build(built), "did not write it")
    assert_refused(machine.run(built), "gpsimd build")
    assert machine.calls == []


def test_a_launch_on_two_cores_is_refused(machine, built):
    edit(built / "kernel.py", "def make_inputs", "kernel = kernel[2]\ndef make_inputs")
    for outcome in (machine.build(built), machine.run(built)):
        assert_refused(outcome, "found a launch on two", "AWS's compiler")
    assert machine.calls == []


def test_runs_through_either_runner(machine, built, tmp_path, monkeypatch):
    outcome = machine.run(built, "--seed", 5, "--save", tmp_path / "out.npz", "--json")
    assert (outcome.json["on"], outcome.json["matches_reference"]) == ("device", True)
    inputs = gpsimd_compiler.load(built / "kernel.py").inputs(5)
    assert np.array_equal(np.load(tmp_path / "out.npz")["output_0"], inputs["a"] + inputs["b"])
    ours = [str(machine.toolchain / "toolchain/bin/gpsimd-run")]
    monkeypatch.setattr(runner, "runner_command", lambda allowed: ours if allowed else [])
    assert gpsimd("run", built, "--on", "device", "--write-device-registers").status == 0
    flags = {"--in": ["a", "b"], "--expect": ["output_0"], "--sites": ["1"], "--iters": ["3"]}
    assert [{flag: values(call, flag) for flag in flags} for call in machine.calls] == [flags] * 2


def test_what_goes_wrong_on_the_device(machine, built, monkeypatch):
    monkeypatch.setenv("FAKE_FAULT", "wrong")
    outcome = machine.run(built)
    assert outcome.status == 1 and "1 of 8192 elements of output_0 differ" in outcome.out
    for fault, status, words in [
        ("receipt", 1, "core 3: status 64"),
        ("unsaved", 1, "32768 bytes as output_0.npy"),
        ("error", 2, "nrt_load failed"),
    ]:
        monkeypatch.setenv("FAKE_FAULT", fault)
        assert_refused(machine.run(built), words, status=status)


@pytest.mark.parametrize("name", ["kernel.py", "op.cpp", "extra.h", "final.neff"])
def test_a_stale_build_never_runs(machine, built, name):
    (built / name).write_bytes((built / name).read_bytes() + b"\n")
    assert_refused(machine.run(built), f"has changed since: {Path(name).name}", "gpsimd build")
    assert machine.calls == []


def test_other_shapes_never_run(machine, built):
    outcome = machine.run(built, "--arg", "a=int32[64,64]", "--arg", "b=int32[64,64]")
    assert_refused(outcome, "as traced for these arguments")


def test_hbm_tensors_are_mapped(machine, tmp_path):
    folder = example(tmp_path / "add")
    edit(folder / "kernel.py", "ITERS = 3", 'HBM = ["b"]')
    for function in ("kernel", "reference"):
        edit(folder / "kernel.py", f"def {function}(a, b)", f"def {function}(a, b, gp_hbm)")
    assert "Not proven: that it runs" in machine.build(folder).out
    assert machine.run(folder).status == 0
    flags = {"--in": ["a", "b", "gp_hbm"], "--hbm": ["b"], "--hbm-param": ["gp_hbm"]}
    assert {flag: values(machine.calls[-1], flag) for flag in flags} == flags


@pytest.mark.parametrize("dropped", ["", "a"])
def test_an_argument_that_is_written_is_read_back(machine, tmp_path, monkeypatch, dropped):
    folder = example(tmp_path / "add")
    store = "    nisa.dma_copy(dst=out, src=total)\n"
    edit(folder / "kernel.py", store, store + store.replace("dst=out", "dst=a"))
    monkeypatch.setenv("FAKE_NKI_DROPS", dropped)
    assert machine.build(folder).status == 0
    result = run_on_device(folder, 0, {}, toolchain=machine.toolchain, write_device_registers=False)
    assert result.matches_reference and values(machine.calls[-1], "--iters") == ["1"]
    if dropped:
        assert not result.written and "'a', which is no output" in result.warnings[0]
    else:
        assert np.array_equal(result.written["a"], result.outputs[0]) and not result.warnings


def test_receipts_are_not_counted_for_a_call_in_a_loop(machine, tmp_path):
    folder = example(tmp_path / "add")
    edit(folder / "kernel.py", "gp.call(", "nl.fori_loop(0, 2, lambda _: gp.call(")
    edit(folder / "kernel.py", "outs=[total])", "outs=[total]))")
    assert machine.build(folder).status == 0
    outcome = machine.run(folder)
    assert outcome.status == 0 and "run-time loop" in outcome.err, outcome
    assert "--sites" not in machine.calls[-1]


def test_an_input_that_the_neff_lacks_is_not_passed(machine, tmp_path, monkeypatch):
    monkeypatch.setenv("FAKE_NKI_DROPS", "b")
    folder = example(tmp_path / "add")
    assert machine.build(folder).status == 0
    machine.run(folder)
    assert values(machine.calls[-1], "--in") == ["a"]


def test_an_output_folder_keeps_its_promises_and_compiles_again(machine, tmp_path, monkeypatch):
    source, out = mixer(tmp_path), tmp_path / "out"
    compiling = "compile", source, "-o", out, "--no-verify", "--range", "x=0:999"
    assert gpsimd(*compiling).status == 0
    assert machine.build(out, "--json").json["verdict"] == "safe"
    assert "plan" in json.loads((out / "device/sites_resolved.json").read_text())["sites"][0]
    file = gpsimd_compiler.load(source)
    np.save(tmp_path / "right.npy", file.expected(file.inputs(0))[0])
    monkeypatch.setenv("FAKE_OUTPUT", str(tmp_path / "right.npy"))
    assert gpsimd(*compiling).status == 0
    assert machine.run(out, "--json").json["matches_reference"]
    assert values(machine.calls[-1], "--in") == ["x"]
    assert_refused(machine.run(out, "--arg", "x=int32[128,1]"), "declared range")
    assert gpsimd(*compiling, "--arg", "rounds=21").status == 0
    assert_refused(machine.run(out), "op.cpp", "has changed")


def test_an_edited_operator_has_its_scratch_cleared_again(machine, tmp_path):
    def memsets():
        pool = neff.read(out / "final.neff").subgraph("sg00").streams["pool"]
        return sum(slot.opcode == Opcode.MEMSET for slot in pool)

    flags = "--unproven", "uncleared-scratch", "--no-verify"
    out = tmp_path / "out"
    assert gpsimd("compile", mixer(tmp_path), "-o", out, *flags).status == 0
    outcome = machine.build(out, "--json")
    assert (outcome.json["verdict"], memsets()) == ("safe", 0) and "warning" not in outcome.err
    edit(out / "op.cpp", "\n", "\n// Who knows what this does.\n")
    outcome = machine.build(out, "--json")
    assert (outcome.json["verdict"], memsets()) == ("safe", 1)
    assert "warning: op.cpp or the calls have been edited" in outcome.err


def test_an_operator_that_only_agrees_with_itself_fails(machine, tmp_path):
    """The output folder's own reference runs the same C++."""
    folder, out = example(tmp_path / "add"), tmp_path / "out"
    edit(folder / "kernel.py", "[a + b]", "[a - b]")
    assert gpsimd("compile", folder / "kernel.py", "-o", out, "--no-verify").status == 0
    assert machine.build(out).status == 0
    outcome = machine.run(out)
    assert outcome.status == 1 and "DIFFER" in outcome.out, outcome


def test_frozen_values_are_checked(machine, tmp_path):
    out = tmp_path / "out"
    assert gpsimd("compile", mixer(tmp_path), "-o", out, "--no-verify", "--freeze=x").status == 0
    assert_refused(machine.run(out, "--arg", "x=int32[128,1]"), "frozen argument 'x'")


def test_floats_are_compared_by_our_rules_and_no_call_needs_no_library(machine, tmp_path):
    folder = example(tmp_path / "add")
    text = (folder / "kernel.py").read_text().replace("nl.int32", "nl.float32")
    text = text.replace("gp.call(", "(lambda *_, **__: None)(").replace(
        "np.int32)", "np.int32).astype('f')"
    )
    text = text.replace("[a + b]", "[(a + b) * np.float32(1.0001)]\nTOLERANCE = 1e-3")
    (folder / "kernel.py").write_text(text)
    assert machine.build(folder, "--json").json["entries"] == []
    assert machine.run(folder, "--json").json["matches_reference"]
    nki, run = machine.calls
    assert (nki, values(run, "--expect"), values(run, "--sites")) == (["nki"], [], ["0"])


def test_the_shipped_hash_is_the_example():
    assert self_check.HASH.read_bytes() == HASH.read_bytes()


def test_self_check(machine, tmp_path, monkeypatch):
    """The stand-in for nki.simulate is made wrong, which shows how a failure is reported."""
    monkeypatch.setenv("FAKE_NKI_SKEW", "1")
    monkeypatch.setenv("CXX", "no-such-compiler")
    file = tmp_path / "report.json"
    outcome = gpsimd("doctor", "--self-check", "-o", file, "--toolchain", machine.toolchain)
    report = json.loads(file.read_text())
    found = {(each["kernel"], each["level"]): each["status"] for each in report["checks"]}
    assert outcome.status == 1 and found == {
        ("vector add", "host"): "skipped",
        ("vector add", "xtensa"): "skipped",
        ("vector add", "build"): "passed",
        ("vector add", "device"): "passed",
        ("hash", "interpreter"): "passed",
        ("hash", "nki.simulate"): "failed",
        ("hash", "compile"): "passed",
        ("hash", "host"): "skipped",
        ("hash", "xtensa"): "skipped",
        ("hash", "build"): "passed",
        ("hash", "device"): "passed",
    }
    assert {"nki", "neuronx-cc", "xt-clang", "libnrt"} <= {t["name"] for t in report["tools"]}
    assert "differs from nki.simulate" in file.read_text()
    assert "history.must_alias_input" in values(machine.calls[-1], "--in")
    assert values(machine.calls[-1], "--expect") == ["output_0", "history"]


def test_agreement_with_nki_simulate(machine, tmp_path):
    assert self_check._compare_with_nki(tmp_path) == "matches our interpreter"


def test_the_shipped_vector_add_is_right():
    assert gpsimd_compiler.simulate(VECTOR_ADD / "kernel.py").matches_reference


def levels(tmp_path, *flags):
    gpsimd("doctor", "--self-check", "-o", tmp_path / "report.json", *flags)
    return json.loads((tmp_path / "report.json").read_text())["checks"]


@pytest.mark.neuron_sdk
def test_with_the_real_sdk(tmp_path):
    checks = [each for each in levels(tmp_path) if each["level"] in ("build", "nki.simulate")]
    assert [each["status"] for each in checks] == ["passed"] * 3, checks


@pytest.mark.device
def test_on_a_real_device(tmp_path):
    toolchain = os.environ.get("GPSIMD_TEST_TOOLCHAIN")
    flags = ["--toolchain", toolchain] if toolchain else ["--write-device-registers"]
    checks = [each for each in levels(tmp_path, *flags) if each["level"] == "device"]
    assert [each["status"] for each in checks] == ["passed"] * 2, checks
