"""The protobuf files that tie slots to source lines. The runtime ignores them; profilers do not.

An engine's asm file has one record for each slot, which lists ids of records in its backend file.
Those have the line, and the position of the file's name in a list.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpsimd_compiler.diagnostics import SourceLine
from gpsimd_compiler.neff.shapes import Malformed

_RECORD, _PATH = 3, 5
_BACKEND_IDS = 3
_ID, _ATTRIBUTE = 1, 7
_KEY, _VALUE = 1, 2


class _Field(NamedTuple):
    number: int
    value: int | bytes
    raw: bytes


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number there, and where it ends."""
    value = 0
    for index, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    raise Malformed(f"an unfinished number at byte {at}")


def _fields(data: bytes) -> Iterator[_Field]:
    at = 0
    while at < len(data):
        start = at
        key, at = _varint(data, at)
        value: int | bytes
        if key & 7 == 0:
            value, at = _varint(data, at)
        elif key & 7 == 2:
            size, at = _varint(data, at)
            value, at = data[at : at + size], at + size
        elif key & 7 in (1, 5):
            size = 8 if key & 7 == 1 else 4
            value, at = int.from_bytes(data[at : at + size], "little"), at + size
        else:
            raise Malformed(f"wire type {key & 7} at byte {start}")
        if at > len(data):
            raise Malformed(f"an unfinished field at byte {start}")
        yield _Field(key >> 3, value, data[start:at])


def _strings(data: bytes, number: int) -> list[bytes]:
    values = (field.value for field in _fields(data) if field.number == number)
    return [value for value in values if isinstance(value, bytes)]


def _backend_ids(record: bytes) -> Iterator[int]:
    for value in (field.value for field in _fields(record) if field.number == _BACKEND_IDS):
        if isinstance(value, int):
            yield value
            continue
        at = 0
        while at < len(value):
            number, at = _varint(value, at)
            yield number


def _backend_lines(data: bytes) -> Iterator[tuple[int | bytes, SourceLine]]:
    paths = {b"%d" % index: path for index, path in enumerate(_strings(data, _PATH))}
    for record in _strings(data, _RECORD):
        identifier: int | bytes = 0
        attributes: dict[int | bytes, int | bytes] = {}
        for number, value, _ in _fields(record):
            if number == _ID:
                identifier = value
            elif number == _ATTRIBUTE and isinstance(value, bytes):
                pair = {field.number: field.value for field in _fields(value)}
                attributes[pair.get(_KEY, b"")] = pair.get(_VALUE, b"")
        file, line = attributes.get(b"kernel_file"), attributes.get(b"kernel_line")
        if (
            isinstance(file, bytes)
            and isinstance(line, bytes)
            and line.isdigit()
            and len(line) < 10
        ):
            path = paths.get(file, b"?" if file.isdigit() else file).decode(errors="replace")
            yield identifier, SourceLine(path if path.isprintable() else ascii(path), int(line))


def source_lines(
    asm: Sequence[bytes], backend: Sequence[bytes], slots: int
) -> list[SourceLine | None]:
    """The line of each slot. Files that are damaged, or out of step with the stream, give none."""
    try:
        records = [record for data in asm for record in _strings(data, _RECORD)]
        if len(records) != slots:
            return [None] * slots
        lines = {key: line for data in backend for key, line in _backend_lines(data)}
        return [
            next((lines[key] for key in _backend_ids(record) if key in lines), None)
            for record in records
        ]
    except Malformed:
        return [None] * slots


def follow_stream(asm: Sequence[bytes], slots: int, origins: Sequence[int]) -> list[bytes]:
    """An engine's asm files with the record of old slot `origins[n]` for each new slot n.

    Files that were damaged or out of step to begin with told nothing, and are left as they are.
    """
    try:
        files = [list(_fields(data)) for data in asm]
    except Malformed:
        return list(asm)
    records = [field.raw for fields in files for field in fields if field.number == _RECORD]
    if len(records) != slots:
        return list(asm)
    # Each old record's place takes the run of new ones that were made from it, or moved there.
    places: list[list[bytes]] = [[] for _ in records]
    place = 0
    for origin in origins:
        place = max(place, origin)
        places[place].append(records[origin])
    runs = map(b"".join, places)
    return [
        b"".join(next(runs) if field.number == _RECORD else field.raw for field in fields)
        for fields in files
    ]
