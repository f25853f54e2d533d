"""The linker support package: Cadence's `pisplitload`, with a section and headers for the notes.

What the installed scripts must contain is known, but not their text or where they lie. So they are
searched for and parsed, and one of another shape is refused.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from gpsimd_compiler.device.cadence import INSTALL
from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.neff.shapes import Malformed, reading

USE_READY_PACKAGE = (
    "set GPSIMD_LSP to a linker support package that keeps the notes, "
    "such as kl/lsp_kl of the paper's toolchain"
)

_SCRIPTS = "ldscripts/elf32xtensa.x*"
_NOTE_HEADERS = "\n  gp_note_load PT_LOAD FLAGS(4);\n  gp_note PT_NOTE FLAGS(4);"
_NOTE_SECTION = """
  .note : ALIGN(4)
  {{
    KEEP(*(.note.gnu.build-id))
    KEEP(*(.note.neuron))
  }} {region} :gp_note_load :gp_note
"""
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_FIRST_HEADER = re.compile(r"\bPHDRS\s*\{\s*(\w+)\s+PT_LOAD\b[^;}]*;")
_PLACEMENT = re.compile(r"(\s*>\s*\w+)?(?:\s*AT\s*>\s*\w+)?((?:\s*:\s*\w+)*)(?:\s*=\s*\w+)?")
"""What follows an output section: its region, load region, program headers and fill."""


def find_package(root: Path) -> Path:
    """The one that `$GPSIMD_LSP` names, else the installed `pisplitload`."""
    if ready := os.environ.get("GPSIMD_LSP"):
        if not any(Path(ready).glob(_SCRIPTS)):
            raise InputError(
                f"$GPSIMD_LSP is {ready!r}, but that has no {_SCRIPTS}",
                fix=f"unset it, or {USE_READY_PACKAGE}",
            )
        return Path(ready).absolute()
    found = sorted(
        {each.resolve() for each in root.rglob("pisplitload") if any(each.glob(_SCRIPTS))}
    )
    found = [each for each in found if "ncore2gp" in each.parts] or found
    if len(found) != 1:
        raise InputError(
            f"expected one linker support package named pisplitload under {root}, "
            f"found {', '.join(map(str, found)) or 'none'}",
            fix=USE_READY_PACKAGE if found else INSTALL,
        )
    return found[0]


def derive_package(root: Path, folder: Path) -> Path:
    """The package to link with, which is written to `folder` unless the user has a ready one."""
    installed = find_package(root)
    if os.environ.get("GPSIMD_LSP"):
        return installed
    # Scripts for partial links have no program headers.
    texts = {path: path.read_text("latin-1") for path in sorted(installed.glob(_SCRIPTS))}
    texts = {path: text for path, text in texts.items() if "PHDRS" in text}
    if not texts:
        raise InputError(
            "expected a link script with PHDRS, found none",
            where=SourceLine(str(installed)),
            fix=USE_READY_PACKAGE,
        )
    # Copying only contents, since the installed files may be read-only.
    shutil.copytree(installed, folder, copy_function=shutil.copyfile)
    for path, text in texts.items():
        with reading(str(path), fix=USE_READY_PACKAGE):
            (folder / path.relative_to(installed)).write_text(with_notes(text), "latin-1")
    return folder


def with_notes(script: str) -> str:
    """Adds the notes' two program headers after the code's, and their section after the code."""
    bare = _COMMENT.sub(lambda comment: " " * len(comment[0]), script)
    code = _FIRST_HEADER.search(bare)
    if code is None:
        raise Malformed("expected PHDRS to start with the PT_LOAD of the code, found none")
    if ".dyninfo" not in bare:
        raise Malformed("expected the script to add .dyninfo to .dynamic, found no .dyninfo")
    placements = [each for each, headers in _placements(bare) if code[1] in headers]
    if not placements or placements[-1].start() < code.end():
        raise Malformed(f"expected an output section in the segment {code[1]!r}, found none")
    last = placements[-1]
    section = _NOTE_SECTION.format(region=(last[1] or "").strip())
    before, between, after = (
        script[: code.end()],
        script[code.end() : last.end()],
        script[last.end() :],
    )
    return before + _NOTE_HEADERS + between + section + after


def _placements(script: str) -> Iterator[tuple[re.Match[str], list[str]]]:
    """For each output section, the text that places it, and the program headers that it is in."""
    sections = re.search(r"\bSECTIONS\s*\{", script)
    if sections is None:
        return
    depth = 1
    headers: list[str] = []
    for brace in re.compile("[{}]").finditer(script, sections.end()):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return
        if depth == 1 and (placement := _PLACEMENT.match(script, brace.end())):
            # A section that names no header is in those of the section before it.
            headers = re.findall(r"\w+", placement[2]) or headers
            yield placement, headers
