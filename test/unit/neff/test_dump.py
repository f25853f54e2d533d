import json
import re
import subprocess
import sys

import pytest
from support.neff.files import REAL_NEFFS, make_members, pack_members, protobuf, real_neff, varint

from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.neff.disassembly import dump, dump_json
from gpsimd_compiler.neff.package import Neff
from gpsimd_compiler.neff.sites import ResolvedSite, Tile
from gpsimd_compiler.neff.slots import ENGINES, Slot
from gpsimd_compiler.neff.summary import info

TOKEN, SITE_2 = 0x4000, 2**20 + 2 * 4096


def marker(tag):
    slot = Slot.blank(0x43).with_fields(32, "8BIf", 8, 8, 128, 1, 4, 4, 0, 0, TOKEN, tag)
    for tensor in (16, 48):
        slot = slot.with_fields(tensor, "I3h3H", 0x4600, 1, 0, 0, 48, 1, 1)
    return slot


START = Slot.blank(0x49).with_fields(32, "BxB5xfI4h4H", 10, 128, SITE_2, TOKEN, *[1] * 8)
BOTH = Slot.blank(0xA0).with_fields(4, "4BI", 5, 4, 19, 3, 7)
BOTH = BOTH.with_fields(32, "4B2I", 5, 6, 21, 9, 11, 13)
POOL = [
    START,
    marker(SITE_2 + 512 + 32 * 3 + 1),
    marker(SITE_2 + 5 * 512),
    marker(2**20 + 512),
    BOTH,
]


def load(subgraphs, extra=None, **options):
    return Neff.from_bytes(pack_members(make_members(subgraphs, **options) | (extra or {})), "k")


def test_markers_are_named_and_a_constant_like_a_tag_is_not():
    neff = load({"sg00": {"pool": POOL, "dve": POOL}}, debug=True)
    heading, *lines = dump(neff, ["pool"])
    assert heading == "sg00 pool: 5 slots"
    assert [line.split("  # ")[1:] for line in lines] == [
        ["marker: site 2 start", "kernel.py:100"],
        ["marker: site 2 touch arg 3 chunk 1", "kernel.py:101"],
        ["marker: site 2 join arg 0 chunk 0", "kernel.py:102"],
        ["kernel.py:103"],
        ["kernel.py:104"],
    ]
    assert lines[0].split()[:2] == ["0", "MEMSET"]
    assert "dst=int32" in lines[1]
    assert not any("marker" in line for line in dump(neff, ["dve"]))
    assert info(neff).subgraphs[0].marker_sites == (2,)

    row = dump_json(neff, ["pool"])["subgraphs"][0]["engines"]["pool"][1]
    assert row["marker"] == {"site": 2, "role": "touch", "arg": 3, "chunk": 1, "tag": SITE_2 + 609}
    assert row["source"] == {"file": "kernel.py", "line": 101}
    assert row["operands"] in lines[1]


def test_both_waits_and_both_updates():
    neff = load({"sg00": {"sp": [BOTH]}})
    line = list(dump(neff, ["sp"]))[1]
    assert re.findall(r"S\[\d+\] \S+ \d+", line) == [
        "S[4] >= 7",
        "S[6] >= 11",
        "S[3] += 1",
        "S[9] += 13",
    ]
    [row] = dump_json(neff)["subgraphs"][0]["engines"]["sp"]
    assert (row["index"], row["name"], row["bytes"]) == (0, "EVENT_SEMAPHORE", BOTH.hex())
    assert [(each["semaphore"], each["value"]) for each in row["waits"]] == [(4, 7), (6, 11)]
    assert [(each["semaphore"], each["amount"]) for each in row["updates"]] == [(3, 1), (9, 13)]


def test_a_call_shows_its_entry():
    tile = Tile(0, 128, 0x4600, DType.int32, ((1, 48),))
    sites = [ResolvedSite(n, "hash", (tile,), (tile,), tile, (), ()) for n in (4, 7)]
    calls = [Slot.blank(0x85).with_fields(12, "B", index) for index in (1, 2)]
    neff = load({"sg00": {"pool": calls}}).with_library("sg00", sites, b"")
    _, known, unknown = dump(neff, ["pool"])
    assert "KERNEL_CALL" in known and "hash__s7" in known and "hash__s" not in unknown
    rows = dump_json(neff)["subgraphs"][0]["engines"]["pool"]
    assert [row["entry"] for row in rows] == ["hash__s7", None]


def test_the_chosen_engines_of_every_subgraph():
    neff = load({"a": {"pe": [BOTH]}, "b": {}})
    assert [line for line in dump(neff, ["pe", "act"]) if not line.startswith(" ")] == [
        *("a pe: 1 slot", "", "a act: 0 slots", ""),
        *("b pe: 0 slots", "", "b act: 0 slots"),
    ]
    subgraphs = dump_json(neff, ["pe"])["subgraphs"]
    assert [(each["name"], *each["engines"]) for each in subgraphs] == [("a", "pe"), ("b", "pe")]


@pytest.mark.parametrize(
    ("second", "shown"),
    [(b"/y/j.py", ["k.py:9", "j.py:9"]), (b"/y/k.py", ["/x/k.py:9", "/y/k.py:9"])],
)
def test_folders_are_shown_only_to_tell_files_apart(second, shown):
    def record(n):
        pairs = [(b"kernel_file", b"%d" % n), (b"kernel_line", b"9")]
        attributes = [(7, protobuf((1, key), (2, value))) for key, value in pairs]
        return 3, protobuf((1, 1000 + n), *attributes)

    unknown_fixed_fields = varint(8 << 3 | 1) + bytes(8) + varint(9 << 3 | 5) + bytes(4)
    backend = unknown_fixed_fields + protobuf(record(0), record(1), (5, b"/x/k.py"), (5, second))
    extra = {"sg00/debug_info_backend_SP0.dbg": backend}
    _, *lines = dump(load({"sg00": {"sp": [BOTH] * 2}}, extra, debug=True), ["sp"])
    assert [line.split("  # ")[1] for line in lines] == shown


@pytest.mark.parametrize("name", [name for name in REAL_NEFFS if "large" not in name])
def test_real_files(name):
    neff = Neff.read(real_neff(name))
    lines = [line for line in dump(neff) if line.startswith(" ")]
    streams = [subgraph.streams[engine] for subgraph in neff.subgraphs for engine in ENGINES]
    assert [int(line.split()[0]) for line in lines] == [n for s in streams for n in range(len(s))]
    assert sum(bool(re.search(r"# \w+\.py:\d+$", line)) for line in lines) > len(lines) / 3
    assert not any("marker" in line for line in lines)
    subgraphs = json.loads(json.dumps(dump_json(neff)))["subgraphs"]
    rows = [row for each in subgraphs for stream in each["engines"].values() for row in stream]
    assert [row["name"] for row in rows] == [line.split()[1] for line in lines]


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_reader_may_stop_early(options, tmp_path):
    path = tmp_path / "k.neff"
    path.write_bytes(load({"sg00": {"pool": [BOTH] * 4000}}).to_bytes())
    main = "from gpsimd_compiler.cli import main; main()"
    command = [sys.executable, "-c", main, "neff", "dump", path, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
