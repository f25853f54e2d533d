"""Writing an output folder whole or not at all, and never over someone else's."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from gpsimd_compiler.bucket_index import INDEX, bucket_folders, has_buckets
from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.files import reporting_write_errors
from gpsimd_compiler.plan_file import PLAN, Plan

KERNEL, PROGRAM, INPUTS = "kernel.py", "program.mlir", "inputs.npz"
REPORT, TRACE = "report.html", "trace.json"
"""The plan lists these, but they are made last, since they tell how verification went."""

Files = dict[str, bytes]


def earlier_files(folder: Path) -> list[str]:
    """What an earlier compilation wrote there. Refuses a folder that holds something else."""
    with reporting_write_errors(folder):
        if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
            return []
        if has_buckets(folder):
            names = [name for name in bucket_folders(folder) if (folder / name / PLAN).exists()]
            return [INDEX, *(f"{n}/{file}" for n in names for file in _planned_files(folder / n))]
    return _planned_files(folder)


def _planned_files(folder: Path) -> list[str]:
    try:
        return list(dict.fromkeys(Plan.read(folder / PLAN).data["files"]))
    except InputError as error:
        found = f"a folder without a valid {PLAN} of ours" if folder.is_dir() else "a file"
        raise InputError(
            f"expected a new or empty folder, or an earlier output folder; found {found}",
            where=SourceLine(str(folder)),
            fix="choose another with -o, or remove this one yourself",
        ) from error


def dump(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)


def replace_files(folder: Path, files: Mapping[str, bytes], outdated: Iterable[str]) -> None:
    """Everything is written aside first, and then only renamed. A failure undoes the renames."""
    with tempfile.TemporaryDirectory(prefix=".gpsimd-", dir=folder) as temporary:
        new, old = Path(temporary, "new"), Path(temporary, "old")
        dump(new, files)
        moves = [(folder / name, old / name) for name in outdated if (folder / name).is_file()]
        moves += [(new / name, folder / name) for name in files]
        done: list[tuple[Path, Path]] = []
        try:
            for source, destination in moves:
                destination.parent.mkdir(parents=True, exist_ok=True)
                done.append((source.replace(destination), source))
        except BaseException:
            for destination, source in reversed(done):
                destination.replace(source)
            raise


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replaces an earlier output. Files that the user has added to it stay."""
    outdated = earlier_files(folder)
    for name in files:
        if name not in outdated and (folder / name).exists():
            raise InputError(
                "expected to write this file, but found one that the compiler did not write",
                where=SourceLine(str(folder / name)),
                fix="move it, or choose another folder with -o",
            )
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    with reporting_write_errors(folder):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            replace_files(folder, files, outdated)
        finally:
            parents = {parent for name in (*outdated, *files) for parent in Path(name).parents[:-1]}
            _remove_if_empty([*(folder / p for p in sorted(parents, reverse=True)), *missing])
