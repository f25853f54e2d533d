"""The examples in the manual work as they are printed."""

import re
import subprocess
import sys
from pathlib import Path

from frontend_support import EXAMPLES

DOCS = EXAMPLES.parent / "docs"


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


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
