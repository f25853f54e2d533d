"""`gp.compile`: asks AWS's `nki` for a kernel's NEFF, and lists its call sites.

The method and the variables are those that He and Cong used with NKI 0.7.0. This code has only run
against a stand-in.
"""

import json
import os
import shutil
import warnings
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpsimd_nki import protocol
from gpsimd_nki.sites import forget_trace, traced_sites

NEFF, SITES = "kernel.neff", "sites.json"
_ARTIFACTS = ".gpsimd-nki"


def compile(
    kernel: Callable[..., Any],
    example_inputs: Mapping[str, Any] | Sequence[Any],
    out_dir: str | os.PathLike[str],
    target: str = "trn3",
) -> Path:
    """Writes `kernel.neff` and `sites.json` into `out_dir`, and returns the path of the first.

    NKI compiles a kernel when it is called with NumPy arrays, and then tries to run it. It is given
    copies, since what the markers compute is nonsense.
    """
    folder = Path(out_dir).absolute()
    artifacts = folder / _ARTIFACTS
    shutil.rmtree(artifacts, ignore_errors=True)
    artifacts.mkdir(parents=True)
    try:
        forget_trace()
        with _environment(settings(folder, target)):
            neff = _compiled(kernel, example_inputs, artifacts)
        listed = {"mark": protocol.MARK, "scratch_words": protocol.SCRATCH_WORDS}
        (artifacts / SITES).write_text(json.dumps({**listed, "sites": traced_sites()}, indent=1))
        (artifacts / SITES).replace(folder / SITES)
        return neff.replace(folder / NEFF)
    finally:
        shutil.rmtree(artifacts, ignore_errors=True)


def settings(folder: Path, target: str) -> dict[str, str]:
    """The environment of a compile. A cached kernel is not traced, and so would show no sites."""
    return {
        "NEURON_PLATFORM_TARGET_OVERRIDE": target,
        "NEURON_LOGICAL_NC_CONFIG": "1",
        "NKI_DISABLE_COMPILE_CACHE": "1",
        "NKI_ENABLE_TRACE_CACHE": "0",
        "NKI_ARTIFACTS_DIR": str(folder / _ARTIFACTS),
    }


@contextmanager
def _environment(variables: Mapping[str, str]) -> Generator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)


def _copy(value: Any) -> Any:
    return value.copy() if hasattr(value, "__array_interface__") else value


def _compiled(
    kernel: Callable[..., Any], inputs: Mapping[str, Any] | Sequence[Any], artifacts: Path
) -> Path:
    try:
        if isinstance(inputs, Mapping):
            kernel(**{name: _copy(value) for name, value in inputs.items()})
        else:
            kernel(*map(_copy, inputs))
    except Exception as error:
        if not any(artifacts.rglob(NEFF)):
            raise
        # The NEFF survives a failure to run it, which is the rule without AWS's runtime.
        if not (isinstance(error, ImportError) and "nki.runtime" in str(error)):
            warnings.warn(f"gp.compile: nki wrote the NEFF, then failed: {error}", stacklevel=3)
    if len(found := list(artifacts.rglob(NEFF))) != 1:
        raise RuntimeError(
            f"gp.compile: expected nki to write one {NEFF} in $NKI_ARTIFACTS_DIR, found "
            f"{len(found)}. That takes a @nki.jit kernel, NKI 0.6 or later, and no NKI_SIMULATOR"
        )
    return found[0]
