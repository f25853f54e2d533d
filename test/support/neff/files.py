"""NEFFs for tests: the real ones where they are at hand, and a packer with no product code."""

import hashlib
import io
import json
import os
import struct
import tarfile
import zlib
from pathlib import Path

import pytest

REAL_NEFFS = ("matmul_small.neff", "matmul_large.neff", "nki_attn_v6.neff", "nki_moe_v6b.neff")
FILE_NAMES = {"pool": "Pool", "act": "Activation", "dve": "DVE", "pe": "PE", "sp": "SP"}
UUID = bytes.fromhex("0123456789ab4def8123456789abcdef")
MTIME = 1_700_000_000


def real_neff(name):
    """They embed AWS's tables, and so are not in the repository."""
    file = name if name.endswith(".neff") else f"{name}.neff"
    beside = Path(__file__).resolve().parents[4] / "shared" / "neff"
    for folder in (os.environ.get("GPSIMD_TEST_NEFFS"), beside):
        if folder and (path := Path(folder, file)).is_file():
            return path
    pytest.skip(f"no {file}; set GPSIMD_TEST_NEFFS to a folder that has it")


def pack(
    subgraphs, *, target="mariana", dialect="C", gzip=True, debug=False, definition=None, dma=None
):
    """`subgraphs` maps names to streams by engine; an engine that is left out has no slots.

    `definition` adds keys to each def.json, and `dma` maps engines to their transfers. With
    `debug`, slot n of each stream comes from line 100 + n of kernel.py.
    """
    members = make_members(
        subgraphs, target=target, dialect=dialect, debug=debug, definition=definition, dma=dma
    )
    return pack_members(members, dialect=dialect, gzip=gzip)


def make_members(
    subgraphs, *, target="mariana", dialect="C", debug=False, definition=None, dma=None
):
    graphs = [{"name": name, "definition": f"{name}/def.json"} for name in subgraphs]
    files = {
        "info.json": {"tool_version": {"A": "2.0.0", "B": "2.23.0", "C": "2.27.0"}[dialect]},
        "kelf-0.json": {"graphs": graphs, "version": "0.5", "target": target},
    }
    for name, streams in subgraphs.items():
        keys = {"var": {"SB": {"type": "state-buffer", "var_id": 0}}, "dma_queue": {}}
        for engine, stem in FILE_NAMES.items():
            stem += "0" if dialect == "C" else ""
            stream = streams.get(engine, ())
            keys |= {engine: f"{stem}.json", f"{engine}_instr": f"{stem}.bin"}
            files[f"{name}/{stem}.bin"] = b"".join(stream)
            files[f"{name}/{stem}.json"] = {
                "name": f"{stem}.json",
                "instr": f"{stem}.bin",
                "dma": list((dma or {}).get(engine, ())),
            }
            if debug:
                asm, backend = f"debug_info_asm_{stem}.dbg", f"debug_info_backend_{stem}.dbg"
                keys |= {f"{engine}_asm_dbg": [asm], f"{engine}_dbg": [backend]}
                files[f"{name}/{asm}"], files[f"{name}/{backend}"] = debug_files(len(stream))
        keys |= {"runtime_semaphore_count": 3, "version": "0.6"}
        files[f"{name}/def.json"] = keys | (definition or {})
    return {
        path: data if isinstance(data, bytes) else json.dumps(data).encode()
        for path, data in files.items()
    }


def pack_members(members, *, dialect="C", gzip=True):
    tar = make_tar(members.items(), dialect)
    return with_header(compress(tar, dialect) if gzip else tar, dialect)


def make_tar(members, dialect="C"):
    """`members` are pairs of a name or a `TarInfo`, and bytes."""
    output = io.BytesIO()
    format = tarfile.PAX_FORMAT if dialect == "A" else tarfile.USTAR_FORMAT
    with tarfile.open(fileobj=output, mode="w", format=format) as tar:
        for name, data in members:
            entry = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o644 if dialect == "C" else 0o664
            if dialect == "A":
                entry.mtime = MTIME + 0.5  # A fraction needs a PAX record.
            if dialect == "B":
                entry.uid, entry.gid, entry.uname, entry.gname = 1000, 1000, "nobody", "nobody"
            tar.addfile(entry, io.BytesIO(data))
        end = output.tell()
    return output.getvalue()[: end + 1024]


def compress(tar, dialect="C"):
    mtime, flags = (0, 0) if dialect == "C" else (MTIME, 4)
    stream = struct.pack("<4sIBB", b"\x1f\x8b\x08", mtime, flags, 3)
    stream += zlib.compress(tar, 1, -15) + struct.pack("<II", zlib.crc32(tar), len(tar))
    return stream + bytes(0 if dialect == "C" else -len(stream) % 10240)


def with_header(payload, dialect="C", hash=None):
    md5 = hashlib.md5(payload).digest()
    if hash is None:
        hash = b"".join(md5[n : n + 4][::-1] for n in (0, 4, 8, 12)) if dialect == "B" else md5
    uuid = md5 if dialect == "C" else UUID
    fields = (2, 1024, len(payload), 2, 0, 1, hash, uuid, b"kernel.neff", 1, b"\1", 0xC00, 1)
    return struct.pack("<5Q128xI32s16s256sI64sQI468x", *fields) + payload


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def protobuf(*fields):
    """From pairs of a field's number and an integer or bytes."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


def debug_files(slots):
    def backend_record(slot):
        attributes = {b"kernel_file": b"0", b"kernel_line": b"%d" % (100 + slot)}
        pairs = [(7, protobuf((1, key), (2, value))) for key, value in attributes.items()]
        return protobuf((1, 1000 + slot), (2, b"I-%d" % slot), *pairs)

    records = [(3, protobuf((3, varint(1000 + slot)))) for slot in range(slots)]
    asm = protobuf((1, b"asm"), (2, b"backend.dbg"), *records, (4, 3))
    records = [(3, backend_record(slot)) for slot in range(slots)]
    return asm, protobuf((1, b"backend"), *records, (4, 3), (5, b"kernel.py"))
