"""AWS's `nki` and `neuronx-cc`. They run in a process of their own, away from our `nki` modules."""

from __future__ import annotations

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import gpsimd_nki
from gpsimd_compiler.device.processes import run_tool
from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_nki.compiling import settings

INSTALL = (
    "pip install 'nki>=0.6' 'neuronx-cc>=2.27' --extra-index-url "
    "https://pip.repos.neuron.amazonaws.com, or set NEURON_VENV to an environment that has them"
)
_SCRIPT = Path(__file__).with_name("nki_process.py")
# The package of that name on PyPI is an empty placeholder, and has no nki.isa.
_PROBE = "import nki, nki.isa; print(getattr(nki, '__version__', 'unknown version'))"


def _python() -> Path:
    if not (environment := os.environ.get("NEURON_VENV")):
        return Path(sys.executable)
    if not (python := Path(environment, "bin", "python").absolute()).is_file():
        raise InputError(
            f"expected $NEURON_VENV to be a Python environment, found no {python}",
            fix="correct NEURON_VENV, or unset it",
        )
    return python


def _search_path() -> str:
    return os.pathsep.join([str(_python().parent), os.environ.get("PATH", os.defpath)])


def require_nki() -> str:
    """Its version."""
    with tempfile.TemporaryDirectory(prefix="gpsimd-") as empty:
        done = run_tool([_python(), "-c", _PROBE], cwd=Path(empty))
    last = done.output.strip().rpartition("\n")[2]
    if done.status != 0:
        raise InputError(f"AWS's nki does not import in {_python()}: {last}", fix=INSTALL)
    return last


def require_compiler() -> str:
    """Its path."""
    if (path := shutil.which("neuronx-cc", path=_search_path())) is None:
        raise InputError(f"found no neuronx-cc in {_python().parent} or on PATH", fix=INSTALL)
    return path


def run_nki(
    action: Literal["compile", "simulate"],
    file: Path,
    sizes: Mapping[str, object],
    folder: Path,
    hbm_table: str | None = None,
) -> None:
    """On the inputs of seed 0, writes `kernel.neff` and `sites.json`, or each `output_N.npy`."""
    request = {"action": action, "file": str(file), "folder": str(folder)}
    text = json.dumps({**request, "sizes": dict(sizes), "hbm_table": hbm_table})
    # NKI is documented to read these as it is imported.
    environment = os.environ | settings(folder, "trn3")
    environment |= {"PATH": _search_path(), "PYTHONDONTWRITEBYTECODE": "1"}
    environment.pop("NKI_SIMULATOR", None)
    with tempfile.TemporaryDirectory(prefix="gpsimd-") as beside:
        # Beside the script, our gpsimd_nki comes before the reference's, and brings nothing else.
        shutil.copytree(Path(gpsimd_nki.__file__).parent, Path(beside, "gpsimd_nki"))
        script = shutil.copy(_SCRIPT, beside)
        done = run_tool([_python(), script, text], environment=environment)
    if done.status != 0:
        raise InputError(
            f"AWS's nki could not {action} this kernel (exit status {done.status}):{done.tail}",
            where=SourceLine(str(file)),
            fix="correct what it reports; NKI 0.7.0 with neuronx-cc 2.28 is the known-good pair",
        )
