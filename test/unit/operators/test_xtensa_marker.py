"""test/conftest.py: a run that requires the Xtensa tests cannot pass by skipping them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest

@pytest.mark.xtensa
def test_marked(): pass

def test_skipped_for_another_reason(): pytest.skip()
"""


@pytest.mark.parametrize(
    ("required", "options", "status", "summary"),
    [("", [], 0, "2 skipped"), ("1", ["-n", "1"], 1, "1 skipped, 1 error")],
)
def test_without_the_tools(tmp_path, required, options, status, summary):
    shutil.copy(Path(__file__).parents[2] / "conftest.py", tmp_path)
    (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers = xtensa\n")
    (tmp_path / "test_sample.py").write_text(TESTS)
    environment = {**os.environ, "PATH": str(tmp_path), "GPSIMD_REQUIRE_XTENSA": required}
    command = [sys.executable, "-m", "pytest", "-ra", *options]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == status
    assert summary in result.stdout
    assert "no clang-22 (apt install clang-22)" in result.stdout
