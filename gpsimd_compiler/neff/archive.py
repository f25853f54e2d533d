"""The tar inside a NEFF. Unlike `tarfile`, this keeps the headers' bytes and skips no damage."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from gpsimd_compiler.neff.shapes import Malformed

BLOCK = 512
RECORD = 20 * BLOCK
MAX_MEMBERS = 50_000
_MAX_METADATA = 1 << 16
"""For the records before one member, and for the zeros after the last."""

_PAX, _GNU_NAME = b"x", b"L"
_KINDS = {
    b"1": "a hard link",
    b"2": "a symbolic link",
    b"3": "a device",
    b"4": "a device",
    b"5": "a directory",
    b"6": "a pipe",
}
_INHERITED = (b"atime", b"ctime", b"mtime", b"uid", b"gid", b"uname", b"gname")
"""The PAX records that a new member takes from its neighbour."""


@dataclass(frozen=True)
class _Member:
    extension: bytes
    """The blocks of a PAX or GNU long-name entry before the header, if there is one."""
    records: Mapping[bytes, bytes]
    header: bytes
    data: bytes
    padding: bytes

    def holding(self, data: bytes) -> _Member:
        if data == self.data:
            return self
        extension, records = self.extension, self.records
        if b"size" in records:
            records = {**records, b"size": b"%d" % len(data)}
            extension = _pax_entry(extension[:BLOCK], records)
        return _Member(extension, records, _sized(self.header, len(data)), data, _padding(data))

    def sibling(self, name: str, data: bytes) -> _Member:
        """A new member with this one's format, mode, owner and times."""
        path = name.encode()
        records = {key: value for key, value in self.records.items() if key in _INHERITED}
        if len(path) > 100:
            records[b"path"] = path
        header = _renamed(self.header, path)
        pax = _renamed(header[:156] + _PAX + header[157:], b"PaxHeader/" + path)
        extension = _pax_entry(pax, records) if records else b""
        return _Member(extension, records, _sized(header, len(data)), data, _padding(data))


@dataclass(frozen=True)
class Archive:
    entries: Mapping[str, _Member]
    whole_records: bool
    """Whether zeros fill it to a multiple of `RECORD`."""

    @staticmethod
    def parse(read: Callable[[int], bytes], limit: int) -> Archive:
        """Takes sizes from the headers, and so never asks `read` for much more than `limit`."""
        source = _Source(read, limit)
        entries: dict[str, _Member] = {}
        while any(header := source.take(BLOCK, "a tar header")):
            name, member = _read_member(source, header)
            if name in entries:
                raise Malformed(f"expected distinct member names, found {name!r} twice")
            if len(entries) == MAX_MEMBERS:
                raise Malformed(f"expected at most {MAX_MEMBERS:,} members, found more")
            entries[name] = member
        if not entries:
            raise Malformed("expected a tar with members, found an empty one")
        tail = source.take(BLOCK, "the end of the tar") + read(_MAX_METADATA)
        if any(tail) or read(1):
            raise Malformed("expected only padding after the end of the tar, found more data")
        return Archive(entries, whole_records=len(tail) > BLOCK)

    def updated(self, changes: Mapping[str, bytes]) -> Archive:
        """Replaces members where they are, and appends those that are new."""
        entries = dict(self.entries)
        last = next(reversed(entries.values()))
        for name, data in changes.items():
            old = entries.get(name)
            entries[name] = last.sibling(name, data) if old is None else old.holding(data)
        return replace(self, entries=entries)

    def to_bytes(self) -> bytes:
        parts: list[bytes] = []
        for member in self.entries.values():
            parts += member.extension, member.header, member.data, member.padding
        end = sum(map(len, parts)) + 2 * BLOCK
        return b"".join([*parts, bytes(2 * BLOCK + (-end % RECORD if self.whole_records else 0))])


@dataclass
class _Source:
    read: Callable[[int], bytes]
    limit: int
    offset: int = 0

    def take(self, count: int, what: str) -> bytes:
        self.offset += count
        if self.offset > self.limit:
            raise Malformed(
                f"expected a payload of at most {self.limit:,} bytes once unpacked, "
                f"found {self.offset:,} up to the end of {what}",
                fix="pass large weights to the kernel as inputs, not as constants",
            )
        data = self.read(count)
        if len(data) < count:
            raise Malformed(f"truncated: expected {count:,} bytes for {what}, found {len(data):,}")
        return data


def _read_member(source: _Source, header: bytes) -> tuple[str, _Member]:
    size, extension, long_name = _checked_size(header, source), b"", b""
    records: dict[bytes, bytes] = {}
    if header[156:157] in (_PAX, _GNU_NAME) and size <= _MAX_METADATA:
        body = source.take(size + -size % BLOCK, "an extended tar header")
        if header[156:157] == _PAX:
            records = _pax_records(body[:size])
        else:
            long_name = _text(body)
        extension, header = header + body, source.take(BLOCK, "a tar header")
        size = _checked_size(header, source)
    if b"size" in records:
        if not re.fullmatch(rb"\d{1,20}", records[b"size"]):
            raise Malformed(f"expected a size in a PAX record, found {records[b'size'][:20]!r}")
        size = int(records[b"size"])
    path = records.get(b"path") or long_name or _header_name(header)
    name = path.decode(errors="surrogateescape")
    kind = b"S" if any(key.startswith(b"GNU.sparse") for key in records) else header[156:157]
    if kind not in (b"0", b"\0"):
        found = _KINDS.get(kind, f"a tar entry of type {kind.decode('latin-1')!r}")
        raise Malformed(f"expected member {name!r} to be a regular file, found {found}")
    _require_safe(name)
    data = source.take(size, f"member {name!r}")
    padding = source.take(-size % BLOCK, f"the padding of member {name!r}")
    return name, _Member(extension, records, header, data, padding)


def _checked_size(header: bytes, source: _Source) -> int:
    size, checksum = (_text(field).strip() for field in (header[124:136], header[148:156]))
    octal = all(re.fullmatch(rb"[0-7]+", field) for field in (size, checksum))
    if not octal or int(checksum, 8) != _checksum(header):
        raise Malformed(
            f"expected a tar header at byte {source.offset - BLOCK:,} of the payload, "
            "found a block without a valid size and checksum"
        )
    return int(size, 8)


def _pax_records(body: bytes) -> dict[bytes, bytes]:
    records: dict[bytes, bytes] = {}
    while body:
        start = re.match(rb"(\d{1,6}) ([^=]+)=", body)
        length = int(start[1]) if start else 0
        if not start or length <= start.end() or body[length - 1 : length] != b"\n":
            raise Malformed(f"expected a PAX record, found {body[:20]!r}")
        records[start[2]] = body[start.end() : length - 1]
        body = body[length:]
    return records


def _pax_entry(header: bytes, records: Mapping[bytes, bytes]) -> bytes:
    body = b""
    for key, value in records.items():
        line = b" %s=%s\n" % (key, value)
        # The length counts its own digits.
        body += b"%d" % (len(line) + len(str(len(line) + len(str(len(line)))))) + line
    return _sized(header, len(body)) + body + _padding(body)


def _require_safe(name: str) -> None:
    if not name.isprintable() or {"", ".", ".."} & set(name.split("/")):
        raise Malformed(
            f"expected a printable, relative member name without '.' or '..', found {name[:200]!r}"
        )


def _is_ustar(header: bytes) -> bool:
    return header[257:263] == b"ustar\0"


def _header_name(header: bytes) -> bytes:
    prefix = _text(header[345:500]) if _is_ustar(header) else b""
    return (prefix + b"/" if prefix else b"") + _text(header[:100])


def _renamed(header: bytes, path: bytes) -> bytes:
    return path[:100].ljust(100, b"\0") + header[100:345].ljust(BLOCK - 100, b"\0")


def _sized(header: bytes, size: int) -> bytes:
    """Keeps the byte that ends the size field, in which writers differ."""
    end = b" " if header[135:136] == b" " else b"\0"
    header = header[:124] + b"%011o" % size + end + header[136:]
    return header[:148] + b"%06o\0 " % _checksum(header) + header[156:]


def _checksum(header: bytes) -> int:
    return sum(header[:148]) + 8 * ord(" ") + sum(header[156:])


def _padding(data: bytes) -> bytes:
    return bytes(-len(data) % BLOCK)


def _text(field: bytes) -> bytes:
    return field.partition(b"\0")[0]
