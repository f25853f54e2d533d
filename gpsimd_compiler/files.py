"""Writing a file whole or not at all."""

from __future__ import annotations

import tempfile
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path

from gpsimd_compiler.diagnostics import InputError, SourceLine


@contextmanager
def reporting_write_errors(path: Path) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot write here: {error.strerror}",
            where=SourceLine(str(path)),
            fix="check the path, its permissions and the free space",
        ) from error


def expect_not_an_input(path: Path, inputs: Iterable[Path]) -> None:
    with reporting_write_errors(path):
        is_input = path.is_file() and any(p.is_file() and path.samefile(p) for p in inputs)
    if is_input:
        message = "expected an output file, found one of the inputs"
        raise InputError(message, where=SourceLine(str(path)), fix="choose another name")


def write_file(path: Path, contents: bytes, never: Iterable[Path] = ()) -> None:
    """`never` are the inputs, which must not be replaced."""
    expect_not_an_input(path, never)
    with reporting_write_errors(path):
        if path.exists() and not path.is_file():
            # A pipe or a device must be written to, not replaced.
            path.write_bytes(contents)
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gpsimd-", dir=path.parent) as temporary:
            (aside := Path(temporary, path.name)).write_bytes(contents)
            aside.replace(path)
