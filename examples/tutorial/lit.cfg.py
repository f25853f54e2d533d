# ruff: noqa: F821
from pathlib import Path

import lit.formats

config.name = "tutorial"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(Path("build", "lit-tutorial").absolute())
