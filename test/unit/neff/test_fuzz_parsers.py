"""Nothing but `InputError` may escape. GPSIMD_FUZZ_SCALE=100 runs a hundred times the cases."""

import json
import os
import random
from collections import Counter

import pytest
from support.neff.files import compress, make_members, make_tar, pack_members, with_header
from support.neff.library import make_library

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.neff.disassembly import dump, dump_json
from gpsimd_compiler.neff.library import check_library
from gpsimd_compiler.neff.package import Neff
from gpsimd_compiler.neff.sites import ResolvedSite, Tile
from gpsimd_compiler.neff.slots import Slot
from gpsimd_compiler.neff.summary import info

SCALE = int(os.environ.get("GPSIMD_FUZZ_SCALE", "1"))
TILE = Tile(0, 128, 0x4000, DType.int32, ((1, 8),))
SITE = ResolvedSite(0, "hash", (TILE,), (TILE,), TILE, (1, 2), (2,), "sg00", {"in_place": []})
ODD_VALUES = [
    *(None, True, 0, -1, 3, 256, 1 << 70, 1.0, float("nan")),
    *("", "SB", "x", "q", "/", "..", "\0", "\ud800", "Pool0.bin", "def.json", "dge-table"),
    *([], [0], [[]], ["x"], {}, {"": {}}),
]


def seed_members():
    """Two subgraphs, the first injected, with every kind of JSON and slots that refer to it."""
    trigger = Slot.blank(0xC1).with_fields(12, "B", ord("q"))
    dma = Slot.blank(0xD4).with_fields(20, "HxB", 0, 0x20).with_fields(44, "HxB", 1, 0x10)
    streams = {"pool": [Slot.blank(0xB1), Slot.blank(0x85), dma], "sp": [trigger]}
    source = {"from": "x", "from_off": 0, "from_sizes": [4, 2], "from_steps": [1, 4]}
    target = {"to": "SB", "to_off": 0, "to_sizes": [8], "to_steps": [1], "to_dtype": "int32"}
    descriptors = [{"op": "copy"} | source | target, {"from_arr": [source]} | target]
    definition = {
        "var": {
            "SB": {"type": "state-buffer", "var_id": 0},
            "x": {"type": "input", "var_id": 1, "size": 8},
            "spill": {"type": "virtual", "var_id": 2, "size": 8, "backing_variable_off": 0},
            "table": {"type": "dge-table", "var_id": 3, "list": [1]},
        },
        "dma_queue": {"q": {"type": "in", "owner": "sp", "num_queues": 16, "semaphore_set": [8]}},
    }
    transfers = {"sp": [{"id": 0, "queue": "q", "semaphore": 8, "desc": descriptors}]}
    subgraphs = {"sg00": streams, "sg01": streams}
    files = make_members(subgraphs, debug=True, definition=definition, dma=transfers)
    neff = Neff.from_bytes(pack_members(files), "seed").with_library("sg00", [SITE], b"")
    return dict(neff.members)


MEMBERS = seed_members()
TARS = {dialect: make_tar(MEMBERS.items(), dialect) for dialect in "ABC"}


def mutated(rng, data, resize=True):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 6])):
        at = rng.randrange(len(data) + 1)
        new = rng.choice([rng.randbytes(1), rng.randbytes(4), b"\0", b"\xff" * 4, b"7", b"\x80"])
        if resize and rng.random() < 0.2:
            data[at : at + rng.choice([0, 1, 64, len(data)])] = rng.choice([b"", new])
        else:
            data[at : at + len(new)] = new[: len(data) - at]
    return bytes(data)


def header_bytes(rng):
    data = with_header(TARS["C"])
    end = rng.choice([32, 1024])
    return mutated(rng, data[:end]) + data[end:]


def gzip_bytes(rng):
    dialect = rng.choice("ABC")
    stream = compress(TARS[dialect], dialect)
    end = rng.choice([16, len(stream)])
    return with_header(mutated(rng, stream[:end]) + stream[end:], dialect)


def tar_bytes(rng):
    dialect = rng.choice("ABC")
    tar = TARS[dialect]
    headers = [at for at in range(0, len(tar), 512) if tar[at + 257 : at + 262] == b"ustar"]
    at = rng.choice([headers[-1], rng.choice(headers)])
    header, rest = tar[at : at + 512], tar[at + 512 :]
    if rng.random() < 0.3:
        rest = mutated(rng, rest[:24]) + rest[24:]
    else:
        start, end = rng.choice([(0, 32), (124, 136), (156, 157), (257, 265), (345, 350), (0, 512)])
        header = header[:start] + mutated(rng, header[start:end], resize=False) + header[end:]
        checksum = sum(header[:148] + b" " * 8 + header[156:])
        header = header[:148] + b"%06o\0 " % checksum + header[156:]
    return with_header(tar[:at] + header + rest, dialect)


def member_bytes(suffix):
    def make(rng):
        path = rng.choice([path for path in MEMBERS if path.endswith(suffix) and MEMBERS[path]])
        return pack_members(MEMBERS | {path: mutated(rng, MEMBERS[path])}, gzip=False)

    return make


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def json_values(rng):
    roots = {path: json.loads(data) for path, data in MEMBERS.items() if path.endswith(".json")}
    parent, key = rng.choice(list(places(roots)))
    if rng.random() < 0.25:
        del parent[key]
    else:
        parent[key] = rng.choice(ODD_VALUES)
    files = {path: data for path, data in MEMBERS.items() if not path.endswith(".json")}
    files |= {path: json.dumps(root).encode() for path, root in roots.items()}
    return pack_members(files, gzip=False)


def random_slots(rng):
    """Of every opcode, with many of the small numbers that select the forms of operands."""
    values = [0] * 200 + [*range(12)] * 12 + [*range(256)]
    slots = b"".join(bytes([opcode, *rng.choices(values, k=63)]) for opcode in range(256))
    return pack_members(MEMBERS | {"sg00/Pool0.bin": slots[: rng.choice([-1, None, None])]})


def use(data):
    neff = Neff.from_bytes(data, "fuzz.neff")
    "\n".join([str(info(neff)), *dump(neff)]).encode()
    json.dumps([info(neff).to_json(), dump_json(neff)], allow_nan=False)
    last = neff.subgraphs[-1]
    pool = last.streams["pool"]
    neff = neff.with_streams(last.name, {"pool": pool * 2}, {"pool": [*range(len(pool))] * 2})
    neff = neff.with_library(last.name, [SITE], b"elf")
    try:
        again = Neff.from_bytes(neff.to_bytes(), "repacked.neff")
    except InputError as error:
        raise AssertionError("what was repacked must be readable") from error
    assert again.members == neff.members
    assert again.subgraphs[-1].streams["pool"] == pool * 2


def outcomes(cases, make, use):
    counts = Counter()
    for seed in range(cases * SCALE):
        data = make(random.Random(seed))
        try:
            use(data)
            counts["accepted"] += 1
        except InputError as error:
            str(error).encode()
            counts["refused"] += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    return counts


NEFF_FUZZERS = {
    "header": (80, header_bytes),
    "gzip": (120, gzip_bytes),
    "tar": (150, tar_bytes),
    "JSON text": (80, member_bytes(".json")),
    "JSON values": (250, json_values),
    "protobuf": (100, member_bytes(".dbg")),
    "slots": (12, random_slots),
}


@pytest.mark.parametrize("layer", NEFF_FUZZERS)
def test_neffs(layer):
    counts = outcomes(*NEFF_FUZZERS[layer], use)
    # Both outcomes must occur, or the mutations do not reach the layer. Debug files never refuse.
    assert counts["accepted"]
    assert bool(counts["refused"]) == (layer != "protobuf")


@pytest.mark.parametrize("layout", [{}, {"sections": False}, {"segments": False}], ids=str)
def test_libraries(layout):
    library = make_library(["a__s0", "b__s1"], **layout)
    counts = outcomes(
        1500, lambda rng: mutated(rng, library), lambda data: check_library(data, "so", ["a__s0"])
    )
    assert counts["accepted"] and counts["refused"]
