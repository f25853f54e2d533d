"""The examples in the manual work as they are printed."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
from support.cli import assert_refused, gpsimd
from support.frontend import EXAMPLES

from gpsimd_compiler.target.file import load_target

DOCS = EXAMPLES.parent / "docs"
TUTORIAL = EXAMPLES / "tutorial"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def block(page, language):
    return blocks(page, language)[0]


def test_python_example(tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    exec(block("usage.md", "python"), names := {})
    assert names["ids"].shape == (200, 48) and "ngram_hash_0" in capsys.readouterr().out
    assert (tmp_path / "build" / "hash" / "op.cpp").is_file()


def test_ir_example():
    command = [Path(sys.executable).with_name("gpsimd-opt"), "-p", "schedule-operators"]
    lowered = subprocess.check_output(command, input=block("architecture.md", "mlir"), text=True)
    assert "gpsimd.operator @f" in lowered


def test_target_example(tmp_path):
    (file := tmp_path / "chip.toml").write_text(block("usage.md", "toml"))
    target = load_target(file)
    assert (target.name, target.timing.marker_ns) == ("slow-calls", 200)


def test_the_tutorial_shows_its_files():
    excerpt, rule = blocks("tutorial.md", "python")
    assert excerpt in (TUTORIAL / "smooth.py").read_text()
    assert rule == (TUTORIAL / "raise_halving.py").read_text()
    assert blocks("tutorial.md", "mlir") == [(TUTORIAL / "raise_halving.mlir").read_text()]


def printed_by(command):
    program, *arguments = shlex.split(command)
    if program == "gpsimd":
        outcome = gpsimd(*arguments)
        assert outcome.status == 0, outcome
        return outcome.err + outcome.out
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.check_output(
        [program, *arguments], env=os.environ | {"PATH": path}, text=True
    )


def follow(page, commands):
    _, *steps = re.split(r"(?m)^\$ ", "".join(blocks(page, "console")))
    assert len(steps) == commands
    for command, *shown in map(str.splitlines, steps):
        printed = printed_by(command)
        for line in shown:
            assert line.strip(". ") in printed, (command, printed)


def test_getting_started(tmp_path, monkeypatch):
    (tmp_path / "mix.py").write_text(block("getting-started.md", "python"))
    monkeypatch.chdir(tmp_path)
    follow("getting-started.md", commands=3)


def test_the_tutorials_commands(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    follow("tutorial.md", commands=5)


def test_the_tutorials_identity_holds_in_its_whole_range():
    def holds(x):
        return np.array_equal(np.rint(x.astype(np.float32) * 0.5), (x + (x >> 1 & 1)) >> 1)

    for start in range(-(2**24), 2**24, 2**20):
        assert holds(np.arange(start, start + 2**20 + 1, dtype=np.int32))
    assert not holds(np.array([2**25 + 2], np.int32))


def test_the_tutorials_mistake_is_caught(tmp_path):
    rule = (TUTORIAL / "raise_halving.py").read_text()
    (wrong := tmp_path / "wrong.py").write_text(rule.replace("x, is_odd)", "x, 0)"))
    outcome = gpsimd("compile", TUTORIAL / "smooth.py", "--load-pass", wrong, "-o", tmp_path / "o")
    assert_refused(outcome, "raise-halving", "differs", status=1)
    assert not (tmp_path / "o").exists()
