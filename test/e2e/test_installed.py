"""The package as its users get it: installed into a new environment, away from the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from support.cli import HASH

ROOT = Path(__file__).parents[2]
SOURCES = ["dialects", "passes", "lowering", "gpsimd_compiler", "gpsimd_nki"]


def run(*command, cwd):
    done = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_project(folder):
    for name in SOURCES:
        shutil.copytree(ROOT / name, folder / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)


def wheel(project):
    """By way of the source distribution, so that both are tested."""
    run(sys.executable, "-m", "build", "--no-isolation", cwd=project)
    (built,) = (project / "dist").glob("*.whl")
    top_level = {name.split("/")[0] for name in zipfile.ZipFile(built).namelist()}
    assert {name for name in top_level if "dist-info" not in name} == set(SOURCES[3:])
    return built


def git_url(project):
    if shutil.which("git") is None:
        pytest.skip("needs git")
    identity = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "-c",
        "commit.gpgsign=false",
    ]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        run("git", *command, cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_compiles_and_runs_the_example(tmp_path, source):
    copy_project(project := tmp_path / "project")
    venv.create(environment := tmp_path / "env", symlinks=True)
    python = environment / "bin" / "python"
    # Borrow the dependencies. A plain path does not bring in the editable install beside them.
    own = run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))", cwd=tmp_path)
    Path(own.strip(), "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    flags = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *flags, source(project), cwd=tmp_path)
    shutil.rmtree(project)

    where = run(python, "-c", "import gpsimd_compiler.passes as p; print(p.__file__)", cwd=tmp_path)
    assert where.startswith(own.strip())
    shutil.copy(HASH, tmp_path)
    run(python.with_name("gpsimd"), "compile", HASH.name, "-o", "out", cwd=tmp_path)
    report = run(python.with_name("gpsimd"), "run", "out", "--json", cwd=tmp_path)
    assert json.loads(report)["matches_reference"]
