"""A small ELF laid out like a library of operators. It holds no real code."""

import struct

CODE, DATA, TABLES = 0x01000000, 0x02000000, 0x03000000


def make_library(
    entries,
    *,
    machine=94,
    file_type=3,
    bits=32,
    big_endian=False,
    build_id=True,
    note_type=2,
    address=None,
    constructors=None,
    undefined=(),
    code_bytes=None,
    data_bytes=256,
    sections=True,
    segments=True,
):
    """The defaults make a sound one. `address` replaces that of every entry, `constructors` names
    a section such as ".init_array", and the last two say which tables of headers it has."""
    text = bytes(code_bytes or 16 * (len(entries) + 1))
    notes = _note(b"GNU", 3, bytes(range(20))) if build_id else b""
    for index, entry in enumerate(entries):
        start = struct.pack("<I", CODE + 16 * index if address is None else address)
        notes += _note(b"Neuron", note_type, start + entry.encode() + b"\0")

    strings, symbols = b"\0", bytes(16)
    for name in ("_start", *undefined):
        defined = name == "_start"
        symbols += struct.pack("<3IBBH", len(strings), CODE * defined, 0, 0x12, 0, defined)
        strings += name.encode() + b"\0"
    hashes = struct.pack("<2I", 1, len(symbols) // 16) + bytes(4 + len(symbols) // 4)
    symbols_at = TABLES + 64 + len(hashes)
    strings_at = symbols_at + len(symbols)
    tags = {4: TABLES + 64, 5: strings_at, 6: symbols_at, 10: len(strings), 11: 16}
    if constructors == ".init_array":
        tags |= {25: DATA, 27: 4}
    dynamic = b"".join(struct.pack("<2I", *tag) for tag in tags.items()).ljust(64, b"\0")

    # Name, type, flags, address, contents, linked section.
    parts = [
        (".text", 1, 6, CODE, text, 0),
        (".note", 7, 2, CODE + len(_padded(text)), notes, 0),
        (constructors or ".rodata", 1, 2, DATA, bytes(4), 0),
        (".bss", 8, 3, DATA + 4, b"", 0),
        (".dynamic", 6, 3, TABLES, dynamic, 8),
        (".hash", 5, 2, TABLES + 64, hashes, 7),
        (".dynsym", 11, 2, symbols_at, symbols, 8),
        (".dynstr", 3, 2, strings_at, strings, 0),
    ]
    names = b"\0" + b"".join(part[0].encode() + b"\0" for part in parts) + b".shstrtab\0"
    parts.append((".shstrtab", 3, 0, 0, names, 0))
    first = 52 + 6 * 32
    body, section_table, offsets = b"", bytes(40), []
    for name, kind, flags, start, contents, link in parts:
        offsets.append(first + len(body))
        size = data_bytes - 4 if name == ".bss" else len(contents)
        info, entry_size = {".dynsym": (1, 16), ".dynamic": (0, 8), ".hash": (0, 4)}.get(
            name, (0, 0)
        )
        row = (names.index(name.encode() + b"\0"), kind, flags, start, offsets[-1], size, link)
        section_table += struct.pack("<10I", *row, info, 4, entry_size)
        body += _padded(contents)

    def segment(kind, part, stored, size, flags):
        start = parts[part][3]
        return struct.pack("<8I", kind, offsets[part], start, start, stored, size, flags, 4)

    tables = strings_at + len(strings) - TABLES
    segment_table = (
        segment(1, 0, len(text), len(text), 5)
        + segment(1, 1, len(notes), len(notes), 4)
        + segment(4, 1, len(notes), len(notes), 4)
        + segment(1, 2, 4, data_bytes, 7)
        + segment(1, 4, tables, tables, 3)
        + segment(2, 4, 64, 64, 6)
    )
    header = struct.pack("<4s3B9x", b"\x7fELF", bits // 32, 1 + big_endian, 1)
    header += struct.pack("<HHII", file_type, machine, 1, CODE)
    header += struct.pack("<3IH", 52 * segments, (first + len(body)) * sections, 0, 52)
    header += struct.pack("<5H", 32, 6 * segments, 40, 10 * sections, 9 * sections)
    return header + segment_table + body + section_table * sections


def _note(owner, kind, descriptor):
    sizes = struct.pack("<3I", len(owner) + 1, len(descriptor), kind)
    return sizes + _padded(owner + b"\0") + _padded(descriptor)


def _padded(data):
    return data + bytes(-len(data) % 4)
