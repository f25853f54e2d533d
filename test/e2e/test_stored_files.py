"""What earlier releases wrote still opens. The files in test/stored are never regenerated."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.cli import gpsimd
from support.neff.library import make_library

from gpsimd_compiler import neff

STORED = Path(__file__).parents[1] / "stored"
FOLDERS = sorted(STORED.glob("*/folder"))


def name(path):
    return path.relative_to(STORED).as_posix()


@pytest.mark.parametrize("on", ["interpreter", "host"])
@pytest.mark.parametrize("folder", FOLDERS, ids=name)
def test_a_folder_runs(folder, on):
    assert gpsimd("run", folder, "--on", on, "--json").json["matches_reference"]


@pytest.mark.parametrize("folder", FOLDERS, ids=name)
def test_a_folder_is_recognised_as_ours(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "out")
    (source,) = folder.glob("original/*.py")
    assert gpsimd("compile", source, "-o", tmp_path / "out", "--no-verify").status == 0


@pytest.mark.parametrize("path", sorted(STORED.rglob("*.mlir")), ids=name)
def test_ir_is_lowered(path):
    command = [Path(sys.executable).with_name("gpsimd-opt"), path, "-t", "gpsimd-cpp"]
    passes = "raise-remainders,expand-wide-arithmetic,insert-calls,schedule-operators"
    assert b"GPSIMD_OP(" in subprocess.check_output([*command, "-p", passes])


@pytest.mark.parametrize("resolved", sorted(STORED.glob("*/resolved.json")), ids=name)
def test_resolved_sites_are_injected(resolved):
    """The two .bin files were laid out by the tests' assembler, and are no real NEFFs."""
    entries = [site["entry"] for site in json.loads(resolved.read_text())["sites"]]
    injection = neff.inject(resolved.with_name("marked.bin"), resolved, make_library(entries))
    assert [site.entry for site in injection.sites] == entries
    assert neff.check(resolved.with_name("injected.bin")).verdict == "safe"
