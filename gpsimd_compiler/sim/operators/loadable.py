"""Refuses objects that need what a device's loader does not do, on the simulator and off it."""

from pathlib import Path

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.sim.operators import elf

_CONSTRUCTOR_SECTIONS = (".init_array", ".fini_array", ".ctors", ".dtors")
_DATA_RELOCATION_SECTIONS = (".rela.data", ".rela.rodata")


def check_sections(source: Path, compiled: Path) -> None:
    where = SourceLine(str(source))
    sections = elf.section_names(compiled)
    if any(name.startswith(_CONSTRUCTOR_SECTIONS) for name in sections):
        raise InputError(
            "has a static constructor or destructor, which a device would never run",
            where=where,
            fix="make the variable constexpr, or local to the operator",
        )
    if any(name.startswith(_DATA_RELOCATION_SECTIONS) for name in sections):
        raise InputError(
            "has a pointer in initialised data, which a device's loader may not relocate",
            where=where,
            fix="store an index, or set the pointer inside the operator",
        )
