"""The ELF notes from which the device's loader learns the entry points."""

from __future__ import annotations

import struct
from collections.abc import Mapping

from gpsimd_compiler.neff.elf import Elf
from gpsimd_compiler.neff.shapes import Malformed

PT_NOTE = 4

_OWNER = b"Neuron\0"
_ENTRY_POINT = 2
_UNPATCHED = 0xDEADBEEF


def entry_note(entry: str, address: int = _UNPATCHED) -> bytes:
    """The address is patched in after linking, since a symbol here would need a relocation."""
    descriptor = struct.pack("<I", address) + entry.encode() + b"\0"
    sizes = struct.pack("<3I", len(_OWNER), len(descriptor), _ENTRY_POINT)
    return sizes + _padded(_OWNER) + _padded(descriptor)


def patch_notes(library: bytes, addresses: Mapping[str, int]) -> bytes:
    """Gives the note of each entry its link-time address. The build-id stays as it is."""
    segments = [each for each in Elf(library).segments if each.type == PT_NOTE]
    if len(segments) != 1:
        raise Malformed(f"expected one segment of notes, found {len(segments)}")
    start, end = segments[0].offset, segments[0].offset + segments[0].file_size
    notes = library[start:end]
    for entry, address in addresses.items():
        if (count := notes.count(entry_note(entry))) != 1:
            raise Malformed(f"expected one unpatched note for {entry!r}, found {count}")
        notes = notes.replace(entry_note(entry), entry_note(entry, address))
    return library[:start] + notes + library[end:]


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)
