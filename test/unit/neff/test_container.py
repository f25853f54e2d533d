import gzip
import hashlib
import io
import re
import struct
import tarfile
import tracemalloc
import uuid
import zlib

import pytest
from support.neff.files import REAL_NEFFS, compress, make_tar, pack_members, real_neff, with_header

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.neff import archive, container
from gpsimd_compiler.neff.container import Container, HashForm, read_file

MEMBERS = {"z.json": b"{}", "sg00/a.bin": bytes(range(256)) * 5, "sg00/empty": b""}
CHANGES = {"sg00/a.bin": b"longer" * 1000, "sg00/new": b"new"}
TAR = make_tar(MEMBERS.items())
GOOD = pack_members(MEMBERS)


def load(data):
    return Container.from_bytes(data, "k.neff")


def refusal(data):
    with pytest.raises(InputError) as caught:
        load(data)
    assert str(caught.value).startswith("k.neff: ")
    assert caught.value.fix
    return caught.value.message


def untar(data):
    """Through the standard library: each member's metadata, contents and raw blocks."""
    payload = data[1024:]
    raw = gzip.decompress(payload) if payload.startswith(b"\x1f\x8b") else payload
    with tarfile.open(fileobj=io.BytesIO(raw)) as tar:
        return {
            each.name: (
                (each.mode, each.uid, each.gid, each.uname, each.gname, each.mtime),
                tar.extractfile(each).read(),
                raw[each.offset : each.offset_data + each.size],
            )
            for each in tar
        }


def without_identity(data):
    return data[:16] + data[24:0xAC] + data[0xDC:1024]


@pytest.mark.parametrize("gzipped", [True, False])
@pytest.mark.parametrize("dialect", "ABC")
def test_repacking_gives_what_the_same_packer_would(dialect, gzipped):
    data = pack_members(MEMBERS, dialect=dialect, gzip=gzipped)
    old = load(data)
    assert (old.dialect.name, dict(old.members)) == (dialect, MEMBERS)
    new = old.updated(CHANGES).data
    assert new == load(data).updated(CHANGES).data
    assert new[0xCC:0xDC] != data[0xCC:0xDC]
    assert without_identity(new) == without_identity(data)
    assert load(new).dialect == old.dialect

    expected = pack_members(MEMBERS | CHANGES, dialect=dialect, gzip=gzipped)
    if dialect == "C":
        assert new == expected
        return
    assert uuid.UUID(bytes=new[0xCC:0xDC]).version == 4
    if dialect == "B":
        assert new[:0xCC] + new[0xDC:] == expected[:0xCC] + expected[0xDC:]
    # The name of a PAX entry is free, so only what it means can be compared.
    assert [(name, *each[:2]) for name, each in untar(new).items()] == [
        (name, *each[:2]) for name, each in untar(expected).items()
    ]
    assert untar(new)["z.json"] == untar(data)["z.json"]


def test_no_change_gives_the_very_bytes():
    data = with_header(gzip.compress(TAR, 4))
    assert load(data).updated({"z.json": b"{}"}).data == data


@pytest.mark.parametrize("name", REAL_NEFFS)
def test_real_files_repack_in_their_dialect(name):
    data = read_file(real_neff(name))
    assert data == real_neff(name).read_bytes()
    old, before = load(data), untar(data)
    assert old.dialect.name == "B"
    assert dict(old.members) == {name: each[1] for name, each in before.items()}
    assert old.archive.to_bytes() == gzip.decompress(data[1024:])

    new = old.updated({"sg00/Pool.bin": bytes(64), "sg00/ops.so": b"so"}).data
    after = untar(new)
    assert list(after) == [*before, "sg00/ops.so"]
    assert [name for name in before if before[name] != after[name]] == ["sg00/Pool.bin"]
    assert after["sg00/ops.so"][:2] == (before["neff.json"][0], b"so")
    assert new[0xAC:0xCC] == with_header(new[1024:], "B")[0xAC:0xCC]
    assert (len(new) - 1024) % 10240 == 0
    assert new[1024:1034] == data[1024:1034]
    assert without_identity(new) == without_identity(data)


@pytest.mark.parametrize(
    ("form", "hash"),
    [(HashForm.SHA256, lambda d: hashlib.sha256(d).digest()), (HashForm.NONE, lambda d: bytes(32))],
)
def test_other_hashes_are_kept(form, hash):
    old = load(with_header(TAR, "A", hash(TAR)))
    new = old.updated(CHANGES).data
    assert old.dialect.hash is form
    assert new[0xAC:0xCC] == hash(new[1024:])


def test_optional_gzip_fields_are_kept():
    header = b"\x1f\x8b\x08\x1e" + bytes(6) + b"\3\0x\0z" + b"name\0" + b"comment\0"
    header += struct.pack("<H", zlib.crc32(header) & 0xFFFF)
    new = load(with_header(header + compress(TAR)[10:])).updated(CHANGES).data
    assert new[1024:].startswith(header)
    assert dict(load(new).members) == MEMBERS | CHANGES


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_and_whole_records(format):
    folder, output = "d" * 120, io.BytesIO()
    with tarfile.open(fileobj=output, mode="w", format=format) as tar:
        entry = tarfile.TarInfo(f"{folder}/old")
        entry.size, entry.pax_headers = 1, {"size": "1"}
        tar.addfile(entry, io.BytesIO(b"1"))
    changes = {f"{folder}/old": b"22", f"{folder}/new": b"333", "short": b"4"}
    new = load(with_header(output.getvalue())).updated(changes).data
    assert {name: each[1] for name, each in untar(new).items()} == changes == load(new).members
    assert (len(new) - 1024) % 10240 == 0


def flipped(data, at):
    changed = bytearray(data)
    changed[at] ^= 1
    return bytes(changed)


def named(name, kind=tarfile.REGTYPE):
    entry = tarfile.TarInfo(name)
    entry.type = kind
    return with_header(make_tar([("first", b""), (entry, b"")]))


PAX = make_tar(MEMBERS.items(), "A")
REFUSED = {
    "empty": (b"", "not a NEFF: .* found an empty file"),
    "foreign": (b"\x7fELF" + bytes(5000), "not a NEFF: .* found the bytes 7f 45 4c 46"),
    "version": (b"\3" + GOOD[1:], "expected package version 1 or 2"),
    "cut header": (GOOD[:500], "truncated: .* found 500"),
    "cut payload": (GOOD[:-1], f"truncated: expected {len(GOOD):,} bytes"),
    "after the payload": (GOOD + b"\0", f"expected the file to end after {len(GOOD):,} bytes"),
    "huge": (GOOD[:16] + b"\xff" * 8 + GOOD[24:], "at most 1,073,741,824 bytes"),
    "payload changed": (flipped(GOOD, 1100), "wrong hash"),
    "hash changed": (flipped(GOOD, 0xAC + 20), "wrong hash"),
    "cut gzip": (with_header(compress(TAR)[:-3]), "truncated: expected more of the gzip stream"),
    "gzip checksum": (with_header(flipped(compress(TAR), -6), hash=bytes(32)), "a damaged one"),
    "after the gzip": (with_header(compress(TAR) + b"\0\0x"), "only zeros after the gzip stream"),
    "second gzip": (with_header(compress(TAR) * 2), "only zeros after the gzip stream"),
    "no tar": (with_header(compress(b"text" * 999)), "expected a tar header at byte 0"),
    "tar checksum": (with_header(flipped(TAR, 1025)), "expected a tar header at byte 1,024"),
    "cut member": (with_header(TAR[:2000]), "truncated: .* for member 'sg00/a.bin'"),
    "no tar end": (with_header(TAR[:-1024]), "truncated: expected 512 bytes for a tar header"),
    "after the tar": (with_header(TAR + TAR), "only padding after the end of the tar"),
    "endless zeros": (with_header(compress(TAR + bytes(1 << 20))), "only padding after the end"),
    "no members": (with_header(bytes(1024)), "found an empty one"),
    "PAX record": (with_header(PAX.replace(b"22 mtime", b"99 mtime")), "expected a PAX record"),
    "PAX size": (with_header(PAX.replace(b" mtime=", b" size=-")), "expected a size in a PAX"),
    "PAX path": (with_header(PAX.replace(b" mtime=", b" path=/")), "relative member name"),
    "sparse": (with_header(PAX.replace(b"mtime=1700000", b"GNU.sparse.x=")), "a regular file"),
    "duplicate": (named("first"), "found 'first' twice"),
    "absolute": (named("/tmp/x"), "relative member name .* found '/tmp/x'"),
    "parent": (named("a/../../x"), "found 'a/../../x'"),
    "alias": (named("./first"), "found './first'"),
    "control character": (named("a\x1bb"), r"found 'a\\x1bb'"),
    "symbolic link": (named("x", tarfile.SYMTYPE), "a regular file, found a symbolic link"),
    "hard link": (named("x", tarfile.LNKTYPE), "found a hard link"),
    "directory": (named("x", tarfile.DIRTYPE), "found a directory"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(case):
    data, pattern = REFUSED[case]
    assert re.search(pattern, refusal(data))


def test_a_member_past_the_limit_is_not_inflated():
    entry = tarfile.TarInfo("weights")
    entry.size = container.MAX_PAYLOAD_BYTES
    data = with_header(compress(entry.tobuf() + bytes(20 << 20)))
    tracemalloc.start()
    try:
        message = refusal(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "at most 1,073,741,824 bytes once unpacked" in message
    assert peak < 2 << 20


def test_the_limits_are_on_all_members_together(monkeypatch):
    data = pack_members({f"m{n}": bytes(4000) for n in range(4)})
    monkeypatch.setattr(container, "MAX_PAYLOAD_BYTES", 10_000)
    assert "up to the end of member 'm2'" in refusal(data)
    monkeypatch.undo()
    monkeypatch.setattr(archive, "MAX_MEMBERS", 3)
    assert "at most 3 members" in refusal(data)


@pytest.mark.parametrize(("name", "reason"), [("absent", "No such file"), ("", "Is a directory")])
def test_unreadable_files(tmp_path, name, reason):
    with pytest.raises(InputError, match=f"cannot read it: {reason}"):
        read_file(tmp_path / name)


def test_data_after_the_payload_is_seen_in_a_file(tmp_path):
    (tmp_path / "k.neff").write_bytes(GOOD + b"more")
    assert "expected the file to end" in refusal(read_file(tmp_path / "k.neff"))
