# ruff: noqa: F821
import os
import sys
from pathlib import Path

import lit.formats

from gpsimd_compiler.passes.pipeline import deciding_passes, rewriting_passes

here = Path(__file__).parent
pipeline = (*deciding_passes("always"), *rewriting_passes("always"))

config.name = "gpsimd-compiler"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(here)
config.test_exec_root = str(here.parent.parent / "build" / "lit")
config.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

config.substitutions += [
    ("GENERIC_ROUNDTRIP", "gpsimd-opt %s --print-op-generic | gpsimd-opt | filecheck %s"),
    ("ROUNDTRIP", "gpsimd-opt %s | gpsimd-opt | filecheck %s"),
    (
        "REJECTED",
        "gpsimd-opt %s --split-input-file --verify-diagnostics --parsing-diagnostics"
        " | filecheck %s",
    ),
    # Ends a pipe, whose output must be the test's own input.
    ("UNCHANGED", "cat > %t && gpsimd-opt %s --split-input-file | diff - %t"),
    ("%pipeline", "'" + ",".join(str(step.spec()) for step in pipeline) + "'"),
    ("%examples", str(here.parent.parent / "examples")),
]
