"""As much of a little-endian ELF32 file as the library check needs, with every offset checked."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from gpsimd_compiler.neff.shapes import Malformed

PT_LOAD, _PT_DYNAMIC, _PT_NOTE = 1, 2, 4
_SHT_SYMTAB, SHT_NOTE, _SHT_DYNSYM = 2, 7, 11
_DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ = 4, 5, 6, 10
_SYMBOL = struct.Struct("<I10xH")
"""Its name and its section."""


class Segment(NamedTuple):
    type: int
    offset: int
    address: int
    file_size: int
    size: int
    flags: int


class Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int


class Note(NamedTuple):
    owner: bytes
    type: int
    descriptor: bytes


class Elf:
    def __init__(self, data: bytes) -> None:
        self._data = data
        if not data.startswith(b"\x7fELF"):
            found = f"the bytes {data[:4].hex(' ')}" if data else "an empty file"
            raise Malformed(f"expected an ELF file, found {found}")
        header = self._bytes(0, 52, "the ELF header")
        if header[4:6] != b"\1\1":
            bits = {1: "32-bit", 2: "64-bit"}.get(header[4], f"class {header[4]}")
            order = {1: "little-endian", 2: "big-endian"}.get(header[5], f"encoding {header[5]}")
            raise Malformed(f"expected a 32-bit little-endian ELF, found a {bits} {order} one")
        self.type, self.machine, segments_at, sections_at = struct.unpack_from(
            "<HH8xII", header, 16
        )
        segment_size, segments, section_size, sections, self._names = struct.unpack(
            "<5H", header[42:]
        )
        rows = self._table(segments_at, segments, segment_size, "<3I4x3I4x", "the program headers")
        self.segments = [Segment(*row) for row in rows]
        rows = self._table(sections_at, sections, section_size, "<7I12x", "the section headers")
        self.sections = [Section(*row) for row in rows]
        for segment in self.segments:
            self._require(segment.offset, segment.file_size, "a segment")

    def section_names(self) -> list[str]:
        names = self._section_bytes(self._names) if self.sections and self._names else b""
        return [_string(names, section.name) for section in self.sections]

    def notes(self) -> Iterator[Note]:
        """Those of the program headers, which the loader reads; failing that, of the sections."""
        spans = [(each.offset, each.file_size) for each in self.segments if each.type == _PT_NOTE]
        spans = spans or [
            (each.offset, each.size) for each in self.sections if each.type == SHT_NOTE
        ]
        for offset, size in spans:
            yield from _notes(self._bytes(offset, size, "the notes"))

    def dynamic(self) -> dict[int, int]:
        tags: dict[int, int] = {}
        segment = next((each for each in self.segments if each.type == _PT_DYNAMIC), None)
        if segment is None:
            return tags
        for tag, value in self._table(segment.offset, segment.file_size // 8, 8, "<2I", "the tags"):
            if tag == 0:
                break
            tags[tag] = value
        return tags

    def undefined_symbols(self) -> list[str]:
        names = {
            _string(strings, name)
            for symbols, strings in self._symbol_tables()
            for name, section in _SYMBOL.iter_unpack(symbols[: len(symbols) // 16 * 16])
            if name and not section
        }
        return sorted(names)

    def _symbol_tables(self) -> Iterator[tuple[bytes, bytes]]:
        for index, section in enumerate(self.sections):
            if section.type in (_SHT_SYMTAB, _SHT_DYNSYM):
                yield self._section_bytes(index), self._section_bytes(section.link)
        if self.sections or not (tags := self.dynamic()).keys() >= {
            _DT_HASH,
            _DT_SYMTAB,
            _DT_STRTAB,
        }:
            return
        # Without sections, only the hash table tells how many symbols there are.
        count = int.from_bytes(self._loaded(tags[_DT_HASH] + 4, 4), "little")
        symbols = self._loaded(tags[_DT_SYMTAB], count * _SYMBOL.size)
        yield symbols, self._loaded(tags[_DT_STRTAB], tags.get(_DT_STRSZ, 0))

    def _loaded(self, address: int, size: int) -> bytes:
        for segment in self.segments:
            if (
                segment.type == PT_LOAD
                and 0 <= address - segment.address <= segment.file_size - size
            ):
                return self._bytes(segment.offset + address - segment.address, size, "a table")
        raise Malformed(f"expected a segment with {size:,} bytes at {address:#x}, found none")

    def _section_bytes(self, index: int) -> bytes:
        if index >= len(self.sections):
            raise Malformed(f"expected a section number below {len(self.sections)}, found {index}")
        return self._bytes(self.sections[index].offset, self.sections[index].size, "a section")

    def _table(
        self, offset: int, count: int, size: int, format: str, what: str
    ) -> list[tuple[int, ...]]:
        if count == 0:
            return []
        if size != struct.calcsize(format):
            raise Malformed(
                f"expected {what} to take {struct.calcsize(format)} bytes each, found {size}"
            )
        return list(struct.iter_unpack(format, self._bytes(offset, count * size, what)))

    def _require(self, offset: int, size: int, what: str) -> None:
        if size and offset + size > len(self._data):
            raise Malformed(
                f"truncated: expected {offset + size:,} bytes to hold {what}, "
                f"found {len(self._data):,}"
            )

    def _bytes(self, offset: int, size: int, what: str) -> bytes:
        self._require(offset, size, what)
        return self._data[offset : offset + size]


def _notes(data: bytes) -> Iterator[Note]:
    at = 0
    while at + 12 <= len(data):
        owner_size, size, type = struct.unpack_from("<3I", data, at)
        start = at + 12 + owner_size + -owner_size % 4
        if start + size > len(data):
            raise Malformed(
                f"expected a note of at most {len(data) - at:,} bytes, found {start + size - at:,}"
            )
        owner = data[at + 12 : at + 12 + owner_size].rstrip(b"\0")
        yield Note(owner, type, data[start : start + size])
        at = start + size + -size % 4


def _string(table: bytes, offset: int) -> str:
    return table[offset : offset + 256].partition(b"\0")[0].decode(errors="replace")
