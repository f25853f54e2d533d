"""Runs compilers, and caches the pieces that are the same for every operator."""

import codecs
import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.sim.operators.scalar_only import NO_VECTOR_FLAGS, explain_refusal
from gpsimd_compiler.sim.operators.tools import version_of

RUNTIME = Path(__file__).parents[2] / "runtime"

LANGUAGE_FLAGS = ("-std=c++17", "-fno-exceptions", "-fno-rtti", f"-I{RUNTIME / 'include'}")
OPERATOR_FLAGS = (
    *LANGUAGE_FLAGS,
    *("-O2", "-fno-threadsafe-statics", "-Wall", "-Werror", "-Wno-unused-function"),
    *NO_VECTOR_FLAGS,
)

SOURCE_ERROR = re.compile(r"^(.+?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)$", re.MULTILINE)
_UNDEFINED = re.compile(r"undefined (?:reference to [`'](.+)'|symbol: (.+))")


def _is_utf16(source: Path) -> bool:
    """Without a byte order mark, half of its first character is zero."""
    try:
        with source.open("rb") as file:
            start = file.read(2)
    except OSError:
        return False  # the compiler says why it cannot be read
    return start in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) or 0 in start


def require_sources(sources: Sequence[Path]) -> None:
    for source in sources:
        if not source.is_file():
            raise InputError(
                "there is no such operator source",
                where=SourceLine(str(source)),
                fix="check the path, or compile the kernel again",
            )
        if _is_utf16(source):
            raise InputError(
                "expected UTF-8 text, found UTF-16",
                where=SourceLine(str(source)),
                fix="save the file as UTF-8",
            )


def run_tool(command: Sequence[str | Path], sources: Sequence[Path] = ()) -> None:
    """Runs a compiler or linker. A failure is reported at a line of `sources` if possible."""
    try:
        result = subprocess.run(
            command,
            capture_output=True,
            text=True,
            errors="replace",
            env={**os.environ, "LC_ALL": "C"},
        )
    except OSError as error:
        raise InputError(
            f"cannot run {command[0]}: {error.strerror}", fix="check it with `gpsimd doctor`"
        ) from error
    if result.returncode != 0:
        raise _explain(Path(command[0]).name, result.stderr, sources)


def _explain(tool: str, output: str, sources: Sequence[Path]) -> InputError:
    if error := SOURCE_ERROR.search(output):
        where = SourceLine(error[1], int(error[2]))
        # For an error within a header, the notes around it lead back to the user's line.
        for source in sources:
            line = rf"{re.escape(str(source))}:(\d+)"
            mention = re.search(f"^{line}:", output, re.M) or re.search(f"from {line}", output)
            if mention and Path(error[1]) not in sources:
                where = SourceLine(str(source), int(mention[1]))
        return explain_refusal(error[1], error[3], where) or InputError(
            f"{tool} cannot compile this: {error[3]}",
            where=where,
            fix="correct the C++; warnings count as errors, as they do for a device",
        )
    if "__tsan_atomic" in output:
        return InputError(
            "the operator uses atomics, which the cores do not have",
            fix="give each core its own bytes, and combine them after c.barrier()",
        )
    if undefined := _UNDEFINED.search(output):
        return InputError(
            f"the operator uses {undefined[1] or undefined[2]}, which nothing defines",
            fix="define it, or add the file that does",
        )
    return InputError(
        f"{tool} failed: {output.strip() or 'it gave no reason'}",
        fix="check the compiler flags, and the tools with `gpsimd doctor`",
    )


def unity_source(path: Path, *patterns: str) -> Path:
    """One file that includes the runtime's sources, since one compiler run is the quickest."""
    sources = [source for pattern in patterns for source in sorted(RUNTIME.glob(pattern))]
    path.write_text("".join(f'#include "{source}"\n' for source in sources))
    return path


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(home, "gpsimd-compiler").absolute()


def cached(path: Path, compiler: list[str], make: Callable[[], object]) -> Path:
    """Has `make` write `path` from the runtime's sources, unless the cache has a copy."""
    identity = repr((compiler, version_of(compiler), os.uname().machine, _sources_digest()))
    key = hashlib.sha256(identity.encode()).hexdigest()[:24]
    entry = cache_folder() / f"{key}-{path.name}"
    with contextlib.suppress(OSError):
        shutil.copy(entry, path)
        return path

    make()
    with contextlib.suppress(OSError):  # the cache only saves time
        entry.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as staging:
            os.replace(shutil.copy(path, staging), entry)
    return path


@cache
def _sources_digest() -> str:
    """Covers the C++, and this package's Python since that holds the flags."""
    digest = hashlib.sha256()
    for path in sorted([*RUNTIME.rglob("*"), *Path(__file__).parent.glob("*.py")]):
        if path.is_file():
            digest.update(path.name.encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()
