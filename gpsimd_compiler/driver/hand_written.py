"""The user's own operators: their files in an output folder, their names, and their size."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp, StringAttr

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.locations import source_line
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.frontend.compiler_flags import FORCED_INCLUDE, parse_flags
from gpsimd_compiler.frontend.kernel_file import KernelFile
from gpsimd_compiler.lowering.plan import calls
from gpsimd_compiler.passes.editing.call_sites import symbols
from gpsimd_compiler.sim.operators import OperatorLibrary, xtensa_available

_FOLDER = "operators"
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include\b[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>|(\w+))', re.M)


@dataclass(frozen=True)
class HandWritten:
    """Paths are relative to the output folder."""

    files: dict[str, bytes]
    """The sources, and the headers that they include from the user's folders."""
    ops: tuple[str, ...]
    cflags: tuple[str, ...]

    @staticmethod
    def of(job: Job, kernel: nki.KernelOp) -> HandWritten | None:
        """None if the traced kernel has no call."""
        if not (found := calls(kernel)):
            return None
        file, where = job.file, source_line(found[0])
        if file is None:
            raise InputError(
                "a kernel with gp.call needs its file, beside which its operators lie",
                where=where,
                fix="pass the path of the kernel file in place of the function",
            )
        if file.is_generated:
            # Its operators hold only under promises that are in its plan, not in the file.
            raise InputError(
                "expected your own kernel, found a gp.call in one that the compiler wrote",
                where=where,
                fix="compile the original kernel; `gpsimd run` runs this one",
            )
        expect_sources(file, where)
        return _gather(file)

    def avoid_clashes(self, module: ModuleOp) -> None:
        """Renames each generated operator whose name the user's C++ has, even if not called."""
        text = b" ".join([*self.files.values(), *map(os.fsencode, self.cflags)])
        words = {word.decode() for word in re.findall(rb"\w+", text)}
        for operator in gpsimd.operators(module):
            if (old := operator.symbol) not in words:
                continue
            taken = words | symbols(module)
            new = next(name for number in count(1) if (name := f"{old}_{number}") not in taken)
            operator.sym_name = StringAttr(new)
            for call in calls(nki.only_kernel(module)):
                if call.callee == old:
                    call.set_arguments(call.arguments | {"callee": new})


def expect_sources(file: KernelFile, call: SourceLine | None) -> None:
    missing = [source for source in file.sources if not source.is_file()]
    if missing or not file.sources:
        found = f"no file {missing[0]}" if missing else "an empty OPS"
        raise InputError(
            f"expected the C++ source of this gp.call, found {found}",
            where=call,
            fix='put it in op.cpp beside the kernel file, or list it as OPS = ["FILE.cpp"]',
        )


def _gather(file: KernelFile) -> HandWritten:
    """The files keep their places relative to each other, so that every include still works."""
    flags = list(parse_flags(file.cflags))
    paths = [(flag.option, Path(os.path.abspath(flag.path))) for flag in flags if flag.path]
    searched = [path for option, path in paths if option != FORCED_INCLUDE]
    forced = [path for option, path in paths if option == FORCED_INCLUDE and path.is_file()]
    contents: dict[Path, bytes] = {}
    pending = [*file.sources, *forced]
    while pending:
        if (path := pending.pop()) not in contents:
            contents[path] = _read(path)
            pending += _included(path, contents[path], searched)
    used = [folder for folder in searched if any(p.is_relative_to(folder) for p in contents)]
    root = os.path.commonpath([*(path.parent for path in contents), *used])

    def moved(path: Path) -> str:
        return Path(_FOLDER, path.relative_to(root)).as_posix()

    cflags: list[str] = []
    for flag in flags:
        if flag.path is None:
            cflags.append(flag.option)
        elif (path := Path(os.path.abspath(flag.path))) in (*used, *forced):
            cflags += flag.words(moved(path))
        elif flag.option == FORCED_INCLUDE:
            raise InputError(
                f"CFLAGS: expected a file after -include, found no {flag.path}",
                where=SourceLine(str(file.path)),
                fix="give its path from the folder of the kernel file",
            )
    files = {moved(path): contents[path] for path in sorted(contents)}
    return HandWritten(files, tuple(map(moved, file.sources)), tuple(cflags))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"expected C++ that can be read, found: {error.strerror}",
            where=SourceLine(str(path)),
            fix="check its permissions",
        ) from error


def _included(path: Path, text: bytes, searched: Sequence[Path]) -> Iterator[Path]:
    """By reading, since a preprocessor would miss what only another target includes."""
    for match in _INCLUDE.finditer(text):
        quoted, angled, macro = match.groups()
        if macro is not None:
            raise InputError(
                f"expected a file name after #include, found the macro {macro.decode()}",
                where=SourceLine(str(path), text.count(b"\n", 0, match.start()) + 1),
                fix="name the header itself, so that it can be copied to the output folder",
            )
        for folder in [path.parent, *searched] if quoted else searched:
            if (header := folder / os.fsdecode(quoted or angled)).is_file():
                yield Path(os.path.abspath(header))


def check_fit(own: KernelFile, emitted: KernelFile) -> str | None:
    """Builds both kinds of operator for Xtensa, since only that tells the size of the user's.

    Returns a warning if the tools are missing.
    """
    if not xtensa_available():
        return (
            "the code and data of the hand-written operators were not checked against a core's "
            "limits, since the Xtensa tools are missing; see `gpsimd doctor`"
        )
    try:
        with OperatorLibrary.build(emitted.sources, "xtensa", cflags=emitted.cflags):
            return None
    except InputError as error:
        # A fault of the user's C++ alone is raised here, with the user's own paths.
        with OperatorLibrary.build(own.sources, "xtensa", cflags=own.cflags) as alone:
            raise InputError(
                f"with the generated operators added, {error.message}; without them there are "
                f"{alone.code_bytes} bytes of code and {alone.data_bytes} of data",
                where=SourceLine(str(own.path)),
                fix="make the hand-written operators smaller, or pass --offload never",
            ) from error
