"""Installs stand-ins for Cadence's tools. They need the tools of tests marked `xtensa`."""

import json
import shlex
import shutil
import sys
from pathlib import Path

FAKE_CADENCE = Path(__file__).parents[1] / "fake_cadence"
PACKAGE = "tools/ncore2gp/xtensa-elf/lib/pisplitload"


def install(folder: Path) -> dict[str, str]:
    """Returns the variables to add to the environment. Linked objects are kept in `linked/`."""
    for name in ("bin", "linked", f"{PACKAGE}/ldscripts"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / PACKAGE / "specs").write_text("*startfile:\n\n")
    shutil.copy(FAKE_CADENCE / "elf32xtensa.xd", folder / PACKAGE / "ldscripts")
    for name in ("xt-clang", "xt-clang++", "xt-nm", "xt-objdump"):
        words = [sys.executable, "-IS", str(FAKE_CADENCE / "tool.py"), str(folder), name]
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    return {"GPSIMD_TOOLS": str(folder)}


def calls(folder: Path) -> list[list[str]]:
    """The name and arguments of each call so far."""
    log = folder / "calls.jsonl"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
