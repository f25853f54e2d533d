"""Finds the programs that build operators."""

import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass

from gpsimd_compiler.diagnostics import InputError


@dataclass(frozen=True)
class Tool:
    """What `gpsimd doctor` says of a program. `path` is None if it is missing."""

    name: str
    path: str | None
    version: str | None
    unlocks: str
    install: str


@dataclass(frozen=True)
class Program:
    name: str
    candidates: tuple[str, ...]
    unlocks: str
    install: str
    variable: str | None = None
    """An environment variable that overrides the candidates. It may hold arguments too."""

    def find(self) -> list[str] | None:
        """The words that start the program."""
        for candidate in [self._override] if self._override else self.candidates:
            words = [candidate] if shutil.which(candidate) else shlex.split(candidate)
            if path := shutil.which(words[0]):
                return [os.path.abspath(path), *words[1:]]
        return None

    def require(self) -> list[str]:
        if command := self.find():
            return command
        if self._override:
            raise InputError(
                f"${self.variable} is {self._override!r}, but there is no such program",
                fix=f"set {self.variable} to a {self.name}, or unset it",
            )
        raise InputError(
            f"{self.unlocks} needs a {self.name}, but found no {' or '.join(self.candidates)}",
            fix=self.install,
        )

    @property
    def _override(self) -> str:
        return os.environ.get(self.variable, "").strip() if self.variable else ""


HOST_COMPILER = Program(
    "C++ compiler", ("c++", "g++", "clang++"), "running operators", "apt install g++", "CXX"
)
XTENSA_COMPILER = Program(
    "clang with the Xtensa target", ("clang-22",), "--on xtensa", "apt install clang-22"
)
XTENSA_LINKER = Program(
    "linker for Xtensa",
    ("xtensa-lx106-elf-ld",),
    "--on xtensa",
    "apt install binutils-xtensa-lx106",
)
QEMU = Program(
    "QEMU for Xtensa",
    ("qemu-xtensa",),
    "the tests that cross-check the Xtensa simulator",
    "apt install qemu-user",
)


def version_of(command: list[str]) -> str | None:
    try:
        result = subprocess.run([*command, "--version"], capture_output=True, text=True)
    except OSError:
        return None
    return result.stdout.partition("\n")[0] or None


def find_tools() -> list[Tool]:
    tools: list[Tool] = []
    for program in (HOST_COMPILER, XTENSA_COMPILER, XTENSA_LINKER, QEMU):
        command = program.find()
        path, version = (command[0], version_of(command)) if command else (None, None)
        tools.append(Tool(program.name, path, version, program.unlocks, program.install))
    return tools


def xtensa_available() -> bool:
    """Whether operators can be built and run with `on="xtensa"`."""
    return all(program.find() for program in (HOST_COMPILER, XTENSA_COMPILER, XTENSA_LINKER))
