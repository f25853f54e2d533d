"""Reads symbols and sections from ELF files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection


@dataclass(frozen=True)
class Symbol:
    name: str
    address: int
    is_defined: bool
    is_function: bool


def global_symbols(paths: Sequence[Path]) -> Iterator[Symbol]:
    for path in paths:
        table = _open(path).get_section_by_name(".symtab")
        if not isinstance(table, SymbolTableSection):
            continue
        for symbol in table.iter_symbols():
            if symbol["st_info"]["bind"] != "STB_LOCAL":
                is_defined = symbol["st_shndx"] != "SHN_UNDEF"
                is_function = symbol["st_info"]["type"] == "STT_FUNC"
                yield Symbol(symbol.name, symbol["st_value"], is_defined, is_function)


def operator_names(objects: Sequence[Path]) -> list[str]:
    """The functions with C linkage that these objects define."""
    return sorted(
        symbol.name
        for symbol in global_symbols(objects)
        if symbol.is_defined and symbol.is_function and not symbol.name.startswith(("_Z", "__"))
    )


def section_names(path: Path) -> list[str]:
    return [section.name for section in _open(path).iter_sections()]


def section_bytes(path: Path, name: str) -> bytes:
    section = _open(path).get_section_by_name(name)
    return b"" if section is None else section.data()


def _open(path: Path) -> ELFFile:
    return ELFFile(BytesIO(path.read_bytes()))
