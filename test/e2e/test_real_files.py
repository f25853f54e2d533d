"""Kernel files as people have them."""

import json
import shutil
import sys
import textwrap

import pytest
from support.cli import MIXER, MIXER_INPUTS, MIXER_REFERENCE, assert_refused, gpsimd, mixer
from support.frontend import HEADER, write

import gpsimd_compiler as gc

SOURCE = HEADER + textwrap.dedent(MIXER + MIXER_INPUTS + MIXER_REFERENCE)


def compiled_and_moved(source, tmp_path, *flags):
    """An output folder that has run far from its source, with the inputs of another seed."""
    found = gpsimd("compile", source, "-o", tmp_path / "out", "--json", *flags).json
    assert bool(found["sites"]) == ("--offload=never" not in flags)
    shutil.rmtree(source.parents[len(source.relative_to(tmp_path).parts) - 2])
    moved = (tmp_path / "out").rename(tmp_path / "else where")
    assert not (moved / "inputs.npz").exists()
    assert gpsimd("run", moved, "--seed=5", "--on=interpreter", "--json").json["matches_reference"]
    return moved


@pytest.mark.parametrize("offload", ["auto", "never"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_windows_files_with_foreign_names(tmp_path, encoding, offload):
    text = SOURCE.replace("kernel", "kérnel").replace("rounds", "größe").replace("tile", "été")
    text = text.replace("(x", "(ß").replace(" x)", " ß)").replace("x.", "ß.").replace('"x"', '"ß"')
    cookie = "# -*- coding: latin-1 -*-\n" if encoding == "latin-1" else ""
    text = f"{cookie}{text}kernel = kérnel".replace("    ", "\t").replace("\n", "\r\n")
    (source := tmp_path / "mes noyaux" / "mélange 1.py").parent.mkdir()
    source.write_bytes(text.encode(encoding))
    compiled_and_moved(source, tmp_path, f"--offload={offload}", "--set=rows=96")


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_an_undeclared_encoding(tmp_path, encoding):
    (tmp_path / "k.py").write_bytes(f"{SOURCE}NAME = 'é'".encode(encoding))
    assert_refused(gpsimd("explain", tmp_path / "k.py"), "k.py", "save the file as UTF-8")


def test_names_stay_text(tmp_path):
    name = "coding=utf-16 *\\ ??= \"'''\n#error {{x}}\u202e\\"
    (source := tmp_path / "in" / name).parent.mkdir()
    source.write_text(SOURCE + 'kernel.func.__name__ = "*/ }\\n#error"')
    moved = compiled_and_moved(source, tmp_path)
    for file, comment in (("op.cpp", "//"), ("kernel.py", "#")):
        lines = [line.strip() for line in (moved / file).read_text().split("\n")]
        quoting = [line for line in lines if "#error" in line and "__file__" not in line]
        assert quoting and all(line.startswith(comment) for line in quoting)
        assert not any(line.endswith("\\") for line in quoting)
    assert "??" not in (moved / "op.cpp").read_text()


def test_arguments_stay_text(tmp_path):
    text = "a'\"\\\nraise SystemExit */ ??/"
    (source := tmp_path / "in" / "k.py").parent.mkdir()
    source.write_text(SOURCE.replace("(x, rounds)", "(x, rounds, **notes)"))
    with pytest.raises(gc.InputError, match=r"k\.py:3: expected a Python name"):
        gc.compile(source, {text: 1})
    moved = compiled_and_moved(source, tmp_path, f"--arg=note={text!r}", "--no-verify")
    assert gc.load(moved / "kernel.py").inputs()["note"] == text


@pytest.mark.parametrize(
    ("line", "offload"),
    [
        ("from ..common.sizes import SHIFT", "auto"),
        ("from ..common.sizes import SHIFT", "never"),
        ("from project.common.sizes import SHIFT", "auto"),
    ],
)
def test_a_file_inside_a_package(tmp_path, line, offload):
    for name in ("__init__.py", "kernels/__init__.py", "common/__init__.py"):
        write(tmp_path / "project" / name, "")
    write(tmp_path / "project/common/sizes.py", "from .more import SHIFT")
    write(tmp_path / "project/common/more.py", "SHIFT = 7")
    write(tmp_path / "project/kernels/json.py", "raise SystemExit")
    source = tmp_path / "project/kernels/mixer.py"
    source.write_text(f"{line}\n{SOURCE.replace('7)', 'SHIFT)')}")
    moved = compiled_and_moved(source, tmp_path, f"--offload={offload}")
    assert (moved / "original/project/common/more.py").exists() and "project" not in sys.modules


def test_an_installed_package_leaves_its_neighbours_behind(tmp_path):
    site = tmp_path / "site-packages"
    (source := write(site / "library/mixer.py", "")).write_text(f"from . import sizes\n{SOURCE}")
    write(site / "library/__init__.py", "")
    write(site / "library/sizes.py", "import gpsimd_test_neighbour")
    (site / "gpsimd_test_neighbour.py").touch()
    modules = gc.load(source).local_modules
    assert sys.modules.pop("gpsimd_test_neighbour")
    assert [path.as_posix() for path in modules] == ["library/__init__.py", "library/sizes.py"]


def test_a_script_inside_a_package_keeps_its_neighbours(tmp_path):
    write(tmp_path / "project/__init__.py", "")
    write(tmp_path / "project/sizes.py", "SHIFT = 7")
    script = "    import sizes\n    def later(): import project"
    assert gc.load(mixer(tmp_path / "project", script)).namespace["sizes"].SHIFT == 7


def test_scripts(tmp_path):
    script = """
    import argparse, sys
    parser = argparse.ArgumentParser()
    parser.add_argument("--rows", default=3)
    assert parser.parse_args().rows == 3
    if __name__ == "__main__":
        sys.exit(1)
    """
    assert gpsimd("run", mixer(tmp_path, script), "--json").json["matches_reference"]
    refused = gpsimd("run", mixer(tmp_path, "    raise SystemExit(0)"), "--json")
    assert_refused(refused, "mixer.py:21", "__main__")


@pytest.mark.parametrize("command", ["compile", "explain", "run"])
def test_prints_show_once_and_beside_the_json(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    text = SOURCE + "print('loading')"
    for line, word in (("out = ", "tracing"), ("return {", "making"), ("words = x", "checking")):
        text = text.replace(line, f"print('{word}'); {line}")
    (tmp_path / "k.py").write_text(text)
    outcome = gpsimd(command, "k.py", "--json")
    expected = ["loading", "making", "tracing", "checking"][: 3 if command == "explain" else 4]
    assert outcome.json and outcome.err.split() == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("import neuronxcc.nki.language as nl", ["k.py:2", "legacy", "migration"]),
        ("from neuronxcc.nki import jit", ["k.py:2", "legacy", "migration"]),
        ("from neuronxcc import nki\n@nki.jit\ndef kernel(): pass", ["k.py:3", "migration"]),
        ("def kernel():\n while nisa.register_alloc(1): pass", ["k.py:3", "nl.while_loop"]),
    ],
)
def test_migration_hints(tmp_path, text, words):
    assert_refused(gpsimd("explain", write(tmp_path / "k.py", text)), *words)


def test_a_hand_edited_plan(tmp_path):
    out = tmp_path / "out"
    assert gpsimd("compile", mixer(tmp_path), "-o", out, "--no-verify").status == 0
    plan = json.loads((path := out / "plan.json").read_text())

    def run(**changes):
        text = json.dumps(plan | changes, indent="\t", sort_keys=True).replace("\n", "\r\n")
        path.write_bytes(text.encode("utf-8-sig"))
        return gpsimd("run", out, "--on=interpreter", "--json")

    assert run(note="mine", ranges={"x": [0, None]}).json["matches_reference"]
    assert_refused(run(ranges={"x": [0, 5]}), "plan.json", "0:5")
    assert_refused(run(ranges={"rounds": [0, 5]}), "plan.json", "$.ranges", "'rounds'")
    assert_refused(run(frozen={"y": "0" * 64}), "plan.json", "$.frozen", "'y'")
    assert_refused(run(assumptions=["finite-key"]), "plan.json", "finite-keys")
    path.write_text(json.dumps(plan, indent=1).replace('"mark"', '// mine\n"mark"'))
    assert_refused(gpsimd("run", out), "plan.json:5")
    path.write_text(json.dumps(plan).replace("{", '{"ranges": {"x": [0, 5]},', 1))
    assert_refused(gpsimd("run", out), "plan.json", "'ranges' twice")


def test_limits_and_cores_reach_the_trace(tmp_path):
    for command in ("explain", "run"):
        assert_refused(gpsimd(command, mixer(tmp_path), "--max-instructions=41"), "41")
    assert gpsimd("run", mixer(tmp_path), "--max-instructions=42").status == 0
    source = write(tmp_path / "k.py", "def kernel(): print(nl.program_id(0), nl.num_programs(0))")
    for command in ("explain", "run"):
        assert gpsimd(command, source, "--lnc=2").err.startswith("0 2\n1 2\n")
    assert_refused(gpsimd("run", source, "--lnc=3"), "1 or 2")


def test_saving_never_drops_a_result(tmp_path):
    text = MIXER.replace("return out", "nisa.dma_copy(x, shifted); return out") + MIXER_INPUTS
    for before, after in ("(,", " )", " .", "(.", '""'):
        text = text.replace(f"{before}x{after}", f"{before}output_0{after}")
    outcome = gpsimd("run", write(tmp_path / "k.py", text), "--save", tmp_path / "out.npz")
    assert_refused(outcome, "'output_0'", "rename")
    assert not (tmp_path / "out.npz").exists()
