"""A NEFF's outer layer: a 1024-byte header, then a tar that is usually compressed.

Compilers package it in three dialects, and repacking keeps the input's:

    A (2.0 builds)    MD5 as is; a random uuid; zeros after the gzip stream; PAX
    B (2.18 to 2.23)  MD5 with each 4-byte group reversed; a random uuid; zeros; ustar
    C (2.27)          MD5 as is; the MD5 again as uuid; nothing after the gzip stream; ustar

The hash may also be a SHA-256, or all zero. Zero means that none was recorded: the runtime loads
such files, so they are accepted, and stay without one. The gzip and tar checksums still apply.
"""

from __future__ import annotations

import hashlib
import io
import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from types import MappingProxyType

from gpsimd_compiler.neff.archive import RECORD, Archive
from gpsimd_compiler.neff.shapes import Malformed, reading

HEADER_BYTES = 1024
MAX_PAYLOAD_BYTES = 1 << 30
"""Both as stored and once unpacked, since all of it is held in memory."""

_HASH, _UUID = slice(0xAC, 0xCC), slice(0xCC, 0xDC)
_GZIP_MAGIC = b"\x1f\x8b"
_GIVE_A_NEFF = "give the .neff file that neuronx-cc wrote"


class HashForm(StrEnum):
    MD5 = "MD5"
    SWAPPED_MD5 = "word-swapped MD5"
    SHA256 = "SHA-256"
    NONE = "no hash"

    def field(self, payload: bytes) -> bytes:
        if self is HashForm.NONE:
            return bytes(32)
        if self is HashForm.SHA256:
            return hashlib.sha256(payload).digest()
        order = ">" if self is HashForm.SWAPPED_MD5 else "<"
        return struct.pack(f"{order}4I16x", *struct.unpack("<4I", _md5(payload)))


@dataclass(frozen=True)
class Dialect:
    hash: HashForm
    uuid_is_md5: bool
    gzip_header: bytes | None
    """None for a plain tar."""
    padded: bool
    """Whether zeros after the gzip stream fill the payload to a multiple of 10240 bytes."""

    @property
    def name(self) -> str:
        if self.hash is HashForm.MD5:
            return "C" if self.uuid_is_md5 else "A"
        return "B" if self.hash is HashForm.SWAPPED_MD5 else "other"

    def uuid(self, payload: bytes) -> bytes:
        """The profiler pairs a profile with its NEFF by this, so new contents need a new one."""
        if self.uuid_is_md5:
            return _md5(payload)
        uuid = bytearray(hashlib.sha256(payload).digest()[:16])
        uuid[6], uuid[8] = uuid[6] & 0x0F | 0x40, uuid[8] & 0x3F | 0x80  # As in version 4.
        return bytes(uuid)

    def payload(self, tar: bytes) -> bytes:
        if self.gzip_header is None:
            return tar
        level = 9 if self.gzip_header[8] == 2 else 1  # Compilers use 1; the flag 2 announces 9.
        trailer = struct.pack("<II", zlib.crc32(tar), len(tar))
        stream = self.gzip_header + zlib.compress(tar, level, -zlib.MAX_WBITS) + trailer
        return stream + bytes(-len(stream) % RECORD if self.padded else 0)


@dataclass(frozen=True, eq=False, repr=False)
class Container:
    data: bytes
    """The whole file."""
    dialect: Dialect
    archive: Archive

    @staticmethod
    def from_bytes(data: bytes, name: str) -> Container:
        with reading(name):
            return _parse(data)

    @property
    def members(self) -> Mapping[str, bytes]:
        return MappingProxyType({name: each.data for name, each in self.archive.entries.items()})

    def updated(self, changes: Mapping[str, bytes]) -> Container:
        """With these members replaced or appended; itself if that changes nothing."""
        archive = self.archive.updated(changes)
        if archive == self.archive:
            return self
        payload = self.dialect.payload(archive.to_bytes())
        header = bytearray(self.data[:HEADER_BYTES])
        struct.pack_into("<Q", header, 16, len(payload))
        header[_HASH] = self.dialect.hash.field(payload)
        header[_UUID] = self.dialect.uuid(payload)
        return Container(bytes(header) + payload, self.dialect, archive)


def read_file(path: Path | str) -> bytes:
    """Looks at the header first, so that a huge foreign file is refused at once."""
    with reading(str(path)):
        try:
            with open(path, "rb") as file:
                header = file.read(HEADER_BYTES)
                return header + file.read(_payload_size(header) + 1)
        except OSError as error:
            raise Malformed(f"cannot read it: {error.strerror}", fix=_GIVE_A_NEFF) from None


def _payload_size(data: bytes) -> int:
    version, header_size, size = struct.unpack("<3Q", data[:24].ljust(24, b"\0"))
    # There is no magic number, so these two fields stand in for one.
    if version not in (1, 2) or header_size != HEADER_BYTES:
        found = f"the bytes {data[:16].hex(' ')}" if data else "an empty file"
        raise Malformed(
            f"not a NEFF: expected package version 1 or 2 and a header size of {HEADER_BYTES}, "
            f"found {found}",
            fix=_GIVE_A_NEFF,
        )
    if size > MAX_PAYLOAD_BYTES:
        raise Malformed(
            f"expected a payload of at most {MAX_PAYLOAD_BYTES:,} bytes, "
            f"found {size:,} in the header",
            fix="pass large weights to the kernel as inputs, not as constants",
        )
    return size


def _parse(data: bytes) -> Container:
    size = HEADER_BYTES + _payload_size(data)
    if len(data) < size:
        raise Malformed(f"truncated: expected {size:,} bytes, found {len(data):,}")
    if len(data) > size:
        raise Malformed(f"expected the file to end after {size:,} bytes, found more data")
    payload = data[HEADER_BYTES:]
    form = next((form for form in HashForm if form.field(payload) == data[_HASH]), None)
    if form is None:
        raise Malformed(
            f"wrong hash: expected the payload's MD5 ({_md5(payload).hex()}, as is or "
            f"word-swapped) or its SHA-256, found {data[_HASH].hex()}"
        )
    uuid_is_md5 = data[_UUID] == _md5(payload)
    if not payload.startswith(_GZIP_MAGIC):
        archive = Archive.parse(io.BytesIO(payload).read, MAX_PAYLOAD_BYTES)
        return Container(data, Dialect(form, uuid_is_md5, None, padded=False), archive)
    stream = _Inflater(payload)
    archive = Archive.parse(stream.read, MAX_PAYLOAD_BYTES)
    # A stream of dialect A or B may by chance have needed no zeros.
    padded = stream.padding() > 0 or (not uuid_is_md5 and len(payload) % RECORD == 0)
    return Container(data, Dialect(form, uuid_is_md5, _gzip_header(payload), padded), archive)


class _Inflater:
    """Inflates only as much as is asked for."""

    def __init__(self, payload: bytes) -> None:
        self._input = io.BytesIO(payload)
        self._zlib = zlib.decompressobj(16 + zlib.MAX_WBITS)

    def read(self, count: int) -> bytes:
        output = io.BytesIO()
        while output.tell() < count and not self._zlib.eof:
            chunk = self._zlib.unconsumed_tail or self._input.read(1 << 16)
            try:
                written = output.write(self._zlib.decompress(chunk, count - output.tell()))
            except zlib.error as error:
                raise Malformed(f"expected a gzip stream, found a damaged one ({error})") from None
            if not chunk and not written:
                raise Malformed("truncated: expected more of the gzip stream, found its end")
        return output.getvalue()

    def padding(self) -> int:
        rest = self._zlib.unused_data + self._input.read()
        if rest.strip(b"\0"):
            raise Malformed("expected only zeros after the gzip stream, found more data")
        return len(rest)


def _gzip_header(stream: bytes) -> bytes:
    """With its optional extra field, name, comment and checksum; zlib has accepted them all."""
    flags, end = stream[3], 10
    if flags & 4:
        end += 2 + int.from_bytes(stream[10:12], "little")
    for text in (8, 16):
        if flags & text:
            end = stream.index(0, end) + 1
    return stream[: end + (flags & 2)]


def _md5(payload: bytes) -> bytes:
    return hashlib.md5(payload, usedforsecurity=False).digest()
