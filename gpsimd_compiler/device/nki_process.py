"""What runs in the Python that has AWS's `nki`. It may import only NumPy and `gpsimd_nki` of ours.

Its one argument is a request in JSON; see `neuron_sdk.py`.
"""

import importlib.util
import json
import sys
import traceback
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import numpy as np

import gpsimd_nki


def _load(path: Path) -> Any:
    sys.path.insert(1, str(path.parent))
    spec: Any = importlib.util.spec_from_file_location("gpsimd_kernel", path)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main(request: dict[str, Any]) -> None:
    module, folder = _load(Path(request["file"])), Path(request["folder"])
    inputs = dict(module.make_inputs(np.random.default_rng(0), **request["sizes"]))
    if request["hbm_table"] is not None:
        inputs.setdefault(request["hbm_table"], np.zeros((1, 16), np.int32))
    if request["action"] == "compile":
        gpsimd_nki.compile(module.kernel, inputs, folder)
        return
    results = import_module("nki").simulate(module.kernel)(**inputs)
    listed = cast(list[Any], results if isinstance(results, list | tuple) else [results])
    for number, result in enumerate(listed):
        np.save(folder / f"output_{number}.npy", np.asarray(result))


def _described(error: Exception, folder: Path) -> str:
    """With the lines of the user's own files that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).is_relative_to(folder)]
    lines = [f"{frame.filename}:{frame.lineno}: {frame.line}" for frame in own]
    return "\n".join([*lines, f"{type(error).__name__}: {error}"])


if __name__ == "__main__":
    given = json.loads(sys.argv[1])
    try:
        main(given)
    except Exception as failure:
        sys.exit(_described(failure, Path(given["file"]).parent))
