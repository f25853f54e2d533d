"""The files of a build: `final.neff`, and in `device` its steps and what it was built from."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path

from gpsimd_compiler.device.source_folder import SourceFolder, sha256
from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.driver.folder import replace_files
from gpsimd_compiler.files import reporting_write_errors
from gpsimd_compiler.json_files import Json, json_text, read_json, validated
from gpsimd_compiler.plan_file import GENERATOR
from gpsimd_nki.compiling import NEFF, SITES

DEVICE = "device"
RESOLVED, LIBRARY, FINAL, MANIFEST = "sites_resolved.json", "ops.so", "final.neff", "build.json"
FILES = (NEFF, SITES, RESOLVED, LIBRARY, FINAL, MANIFEST)

_VERSION = 1
_SCHEMA: Json = {
    "type": "object",
    "required": ["generator", "sources", "final_sha256"],
    "properties": {"generator": {"const": GENERATOR}, "sources": {"type": "object"}},
}


def _place(name: str) -> str:
    return name if name == FINAL else f"{DEVICE}/{name}"


def _read(folder: Path, fix: str) -> Json:
    path, what = folder / DEVICE / MANIFEST, "the record of a build for the device"
    return validated(read_json(path, what, fix), _SCHEMA, _VERSION, str(path), what, fix)


def expect_replaceable(folder: Path) -> None:
    """Files that have the names of ours are replaced only if a build wrote them."""
    device = folder / DEVICE
    paths = [folder / _place(name) for name in FILES]
    if found := [device] if device.is_file() else [path for path in paths if path.exists()]:
        _read(folder, f"move {found[0]} away, since `gpsimd build` did not write it")


def write_build(folder: Path, files: Mapping[str, bytes], sources: Mapping[str, str]) -> None:
    """Replaces an earlier build, whole or not at all."""
    record = {
        "format_version": _VERSION,
        "generator": GENERATOR,
        "sources": dict(sources),
        "final_sha256": sha256(files[FINAL]),
    }
    with reporting_write_errors(device := folder / DEVICE):
        try:
            files = {**files, MANIFEST: f"{json_text(record)}\n".encode()}
            replace_files(folder, {_place(name): files[name] for name in files}, map(_place, FILES))
        except BaseException:
            with contextlib.suppress(OSError):
                device.rmdir()
            raise


def current_neff(folder: Path, source: SourceFolder) -> bytes:
    """The built NEFF, unless it or anything that it was built from has changed since."""
    fix, path = f"run `gpsimd build {folder}`", folder / FINAL
    record, now = _read(folder, fix), source.fingerprint()
    then: dict[str, str] = record["sources"]
    changed = [name for name in now | then if now.get(name) != then.get(name)]
    neff = b""
    with contextlib.suppress(OSError):
        neff = path.read_bytes()
    if sha256(neff) != record["final_sha256"]:
        changed.append(FINAL)
    if changed:
        raise InputError(
            f"expected a current build, but this has changed since: {', '.join(changed)}",
            where=SourceLine(str(path)),
            fix=f"{fix}; shapes and constants must be those that make_inputs gives",
        )
    return neff
