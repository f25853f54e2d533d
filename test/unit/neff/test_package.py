import hashlib
import json
import subprocess
import sys

import pytest
from support.neff.files import REAL_NEFFS, make_members, pack, pack_members, protobuf, real_neff

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.neff.package import Neff
from gpsimd_compiler.neff.sites import ResolvedSite, Tile
from gpsimd_compiler.neff.slots import ENGINES, Slot
from gpsimd_compiler.neff.summary import info

A, B, C = (Slot.blank(opcode) for opcode in (0xB1, 0xA4, 0xA0))
STREAMS = {"pool": [A, B, C], "dve": [A, B, B]}
TILE = Tile(32, 64, 0x4000, DType.int32, ((1, 8), (16, 2)))
SITES = [
    ResolvedSite(n, "hash", (TILE,), (TILE,), TILE, (1, 2), (2,), "sg00", {"in_place": []})
    for n in (1, 0)
]
ASM, BACKEND = "sg00/debug_info_asm_Pool0.dbg", "sg00/debug_info_backend_Pool0.dbg"


def members(**options):
    return make_members({"sg00": STREAMS, "sg01": {"sp": [A]}}, **options)


def load(files):
    return Neff.from_bytes(pack_members(files), "k.neff")


def reread(neff):
    return Neff.from_bytes(neff.to_bytes(), neff.name)


def changed(old, new):
    return {path for path in new.members if old.members.get(path) != new.members[path]}


def lines(neff, engine="pool"):
    return [source and source.line for source in neff.source_lines("sg00", engine)]


@pytest.mark.parametrize(
    ("dialect", "target", "chip"),
    [("A", "sunda", "trn1"), ("B", "cayman", "trn2"), ("C", "mariana", "trn3"), ("C", "x", None)],
)
def test_reading(tmp_path, dialect, target, chip):
    data = pack({"sg00": STREAMS, "sg01": {"sp": [A]}}, dialect=dialect, target=target)
    (tmp_path / "k.neff").write_bytes(data)
    neff = Neff.read(tmp_path / "k.neff")
    assert (neff.name, neff.target, neff.chip) == (str(tmp_path / "k.neff"), target, chip)
    assert (neff.to_bytes(), neff.sha256) == (data, hashlib.sha256(data).hexdigest())
    first, second = neff.subgraphs
    assert first.streams == {"pool": (A, B, C), "act": (), "dve": (A, B, B), "pe": (), "sp": ()}
    assert (first.kernels, first.sites, second.name) == (None, (), "sg01")
    assert second.streams["sp"][0].opcode == 0xB1


def test_names_are_resolved_through_the_json():
    files = make_members({"sg00": STREAMS}, definition={"pool_instr": "x/y"})
    files["sg00/x/y"] = C
    files = {path.replace("sg00/", "core/"): data for path, data in files.items()}
    files["kelf-0.json"] = files["kelf-0.json"].replace(b"sg00/", b"core/")
    old = load(files)
    assert old.subgraph("sg00").streams["pool"] == (C,)
    new = old.with_streams("sg00", {"pool": [C, C]}, {"pool": [0, 0]}).with_library("sg00", [], b"")
    assert {"core/x/y", "core/ops.so"} < changed(old, new)


def test_changed_streams_take_their_debug_records_along():
    old = load(members(debug=True))
    streams = old.subgraphs[0].streams | {"pool": (C, A, A, C, A)}
    new = reread(old.with_streams("sg00", streams, {"pool": [2, 0, 0, 2, 0]}))
    assert new.subgraphs[0].streams == streams
    assert changed(old, new) == {"sg00/Pool0.bin", ASM}
    assert lines(new) == [102, 100, 100, 102, 100]
    assert new.source_lines("sg00", "dve")[1] == SourceLine("kernel.py", 101)
    assert new.members[ASM].startswith(protobuf((1, b"asm"), (2, b"backend.dbg")))
    assert new.members[ASM].endswith(protobuf((4, 3)))
    assert old.with_streams("sg00", old.subgraphs[0].streams, {}).to_bytes() == old.to_bytes()


def test_records_may_be_spread_over_files_and_hold_unpacked_ids():
    files = members(debug=True, definition={"pool_asm_dbg": ["1.dbg", "2.dbg"]})
    first, empty, last = (3, protobuf((3, 7), (3, 1002))), (3, b""), (3, protobuf((3, 1000)))
    files |= {"sg00/1.dbg": protobuf(first, empty), "sg00/2.dbg": protobuf(last)}
    new = load(files).with_streams("sg00", {"pool": [A] * 5}, {"pool": [0, 1, 1, 2, 2]})
    assert lines(new) == [102, None, None, 100, 100]
    assert new.members["sg00/2.dbg"] == protobuf(last, last)


@pytest.mark.parametrize("asm", [b"", b"\xff" * 30, b"\x1a\x7f", b"\x1b", protobuf((3, b""))])
def test_damaged_or_stale_debug_files_are_left_alone(asm):
    old = load(members(debug=True) | {ASM: asm})
    new = old.with_streams("sg00", {"pool": [A, A]}, {"pool": [0, 0]})
    assert lines(old) == [None] * 3
    assert changed(old, new) == {"sg00/Pool0.bin"}


@pytest.mark.parametrize("files", [None, 7, [7], ["absent.dbg"], ["Pool0.bin"]])
def test_odd_lists_of_debug_files_are_ignored(files):
    old = load(members(debug=True, definition={"pool_asm_dbg": files}))
    new = old.with_streams("sg00", {"pool": [A, A]}, {"pool": [0, 0]})
    assert new.subgraphs[0].streams["pool"] == (A, A)
    assert lines(old) == [None] * 3


def test_a_damaged_backend_file_gives_no_lines():
    assert lines(load(members(debug=True) | {BACKEND: b"\x1a\x7f"})) == [None] * 3


def test_a_debug_file_of_two_engines_cannot_follow_one():
    old = load(members(debug=True, definition={"dve_asm_dbg": ["debug_info_asm_Pool0.dbg"]}))
    with pytest.raises(InputError, match="debug records of pool alone"):
        old.with_streams("sg00", {"pool": [A, A]}, {"pool": [0, 0]})


@pytest.mark.parametrize("origins", [[0], [0, 3], [0, -1]])
def test_origins_must_be_old_slots(origins):
    with pytest.raises(ValueError, match="origin of each new pool slot"):
        load(members()).with_streams("sg00", {"pool": [A, A]}, {"pool": origins})


def test_an_unknown_subgraph():
    with pytest.raises(InputError, match="expected a subgraph 'sg02', found sg00, sg01"):
        load(members()).with_library("sg02", SITES, b"")


@pytest.mark.parametrize("pool", [b"{}", b'{ "dma": [], "x": {"y": 1.50} }\n'])
def test_adding_a_library(pool):
    old = load(members() | {"sg00/Pool0.json": pool})
    new = reread(old.with_library("sg00", SITES, b"elf"))
    added = ["sg00/ops.so", "sg00/gpsimd_kernels_def.json", "sg00/gpsimd_sites.json"]
    assert list(new.members) == [*old.members, *added]
    assert changed(old, new) == {"sg00/Pool0.json", *added}
    assert new.members["sg00/ops.so"] == b"elf"
    assert json.loads(new.members[added[1]]) == [
        {"name": "hash__s1", "lib": "/sg00/ops.so"},
        {"name": "hash__s0", "lib": "/sg00/ops.so"},
    ]
    first, second = new.subgraphs
    key = {"gpsimd_kernels_def": "gpsimd_kernels_def.json"}
    assert first.engines["pool"] == json.loads(pool) | key
    assert (first.kernels, first.sites) == (("hash__s1", "hash__s0"), tuple(SITES))
    assert first.sites[0].planned == {"in_place": []}
    assert second.kernels is None
    assert new.with_library("sg01", SITES[:1], b"").subgraphs[1].kernels == ("hash__s1",)


@pytest.mark.parametrize(
    "present",
    [
        {"sg00/ops.so": b""},
        {"sg00/gpsimd_kernels_def.json": b"[]"},
        {"sg00/gpsimd_sites.json": b'{"format_version": 1, "sites": []}'},
        {"sg00/Pool0.json": b'{"gpsimd_kernels_def": "k.json"}', "sg00/k.json": b"[]"},
    ],
)
def test_a_second_library_is_refused(present):
    with pytest.raises(InputError, match=f"already injected: .* {next(iter(present))}"):
        load(members() | present).with_library("sg00", SITES, b"elf")


def replaced(path, value):
    return members() | {path: value if isinstance(value, bytes) else json.dumps(value).encode()}


def without(path):
    return {name: data for name, data in members().items() if name != path}


def graphs(*pairs):
    listed = [{"name": name, "definition": f"{folder}/def.json"} for name, folder in pairs]
    return replaced("kelf-0.json", {"target": "mariana", "graphs": listed})


def descriptor(**keys):
    return members(dma={"sp": [{"id": 0, "desc": [keys]}]})


def site(**tile):
    sites = [SITES[0].to_json() | {"scratch": TILE.to_json() | tile}]
    return replaced("sg00/gpsimd_sites.json", {"format_version": 1, "sites": sites})


REFUSED = [
    (without("kelf-0.json"), "expected a member 'kelf-0.json', found none"),
    (without("sg01/def.json"), "expected a member 'sg01/def.json'"),
    (without("sg00/PE0.bin"), "expected a member 'sg00/PE0.bin'"),
    (without("sg00/SP0.json"), "expected a member 'sg00/SP0.json'"),
    (replaced("sg00/Pool0.json", {"gpsimd_kernels_def": "k"}), "expected a member 'sg00/k'"),
    (replaced("sg00/DVE0.bin", bytes(65)), "DVE0.bin: expected a multiple of 64 bytes, found 65"),
    (replaced("kelf-0.json", b"{"), "kelf-0.json: expected JSON"),
    (replaced("kelf-0.json", b"\xff"), "kelf-0.json: expected JSON"),
    (replaced("kelf-0.json", b"[" * 100_000), "kelf-0.json: expected JSON"),
    (replaced("kelf-0.json", []), "expected an object, found a list of 0"),
    (replaced("info.json", {"tool_version": "\ud800"}), "a printable string at tool_version"),
    (replaced("sg00/def.json", {}), 'expected a key "pool", found none'),
    (graphs(), "expected a list of at least 1 at graphs"),
    (graphs(("a", "sg00"), ("a", "sg01")), "distinct subgraph names, found 'a' twice"),
    (graphs(("a", "sg00"), ("b", "sg00")), "distinct subgraph folders"),
    (members(definition={"pe_instr": "SP0.bin"}), "found 'sg00/SP0.bin' twice"),
    (members(definition={"pe_instr": "../sg01/PE0.bin"}), "expected a member 'sg00/../sg01"),
    (
        members(definition={"var": {"x": {"type": "input", "var_id": True}}}),
        "var.x.var_id, found t",
    ),
    (members(definition={"dma_queue": {"q": {"semaphore_set": [8, 256]}}}), "semaphore_set[1]"),
    (members(dma={"sp": [{"id": "0"}]}), 'at dma[0].id, found "0"'),
    (descriptor(to="SB"), 'expected a key "to_off" at dma[0].desc[0]'),
    (descriptor(to="SB", to_off=0, to_sizes=[4, 2], to_steps=[1]), "expected 2 to_steps"),
    (descriptor(from_arr=[{"from": "SB"}]), "at dma[0].desc[0].from_arr[0]"),
    (
        replaced("sg00/gpsimd_sites.json", {"format_version": 2, "sites": []}),
        "expected 1 at format",
    ),
    (site(dtype="int64"), 'at sites[0].scratch.dtype, found "int64"'),
    (site(dims=[[1, 0]]), "from 1 to 65535 at sites[0].scratch.dims"),
    (site(dims=[[1, 60_000]] * 3), "expected a tile that fits a partition"),
]


@pytest.mark.parametrize(("files", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_refusals(files, message):
    with pytest.raises(InputError) as caught:
        load(files)
    assert str(caught.value).startswith("k.neff: ")
    assert message in caught.value.message


def test_info():
    variables = {
        "b": {"type": "input", "var_id": 2, "size": 4096},
        "a": {"type": "input", "var_id": 1},
        "out": {"type": "output", "var_id": 3, "size": 8},
        "spill": {"type": "virtual", "var_id": 4, "size": 8},
    }
    data = pack({"sg00": STREAMS}, definition={"var": variables}, gzip=False)
    neff = Neff.from_bytes(data, "k.neff").with_library("sg00", SITES, b"")
    assert str(info(neff)).splitlines() == [
        "k.neff",
        "  target        mariana (trn3)",
        "  compiler      2.27.0",
        "  dialect       C (MD5, plain tar)",
        f"  sha256        {neff.sha256}",
        "subgraph sg00",
        "  slots         pool 3, act 0, dve 3, pe 0, sp 0",
        "  marker sites  none",
        "  kernels       hash__s1, hash__s0",
        "  inputs        a",
        "                b (4,096 bytes)",
        "  outputs       out (8 bytes)",
    ]
    summary = info(neff).to_json()
    assert [summary[key] for key in ("target", "chip", "dialect")] == ["mariana", "trn3", "C"]
    assert summary["subgraphs"] == [
        {
            "name": "sg00",
            "slots": {"pool": 3, "act": 0, "dve": 3, "pe": 0, "sp": 0},
            "kernels": ["hash__s1", "hash__s0"],
            "marker_sites": [],
            "inputs": [{"name": "a", "bytes": None}, {"name": "b", "bytes": 4096}],
            "outputs": [{"name": "out", "bytes": 8}],
        }
    ]


def test_info_loads_nothing_slow(tmp_path):
    (tmp_path / "k.neff").write_bytes(load(members()).with_library("sg00", SITES, b"").to_bytes())
    script = (
        "import sys; from gpsimd_compiler.neff.summary import Neff, info; "
        "str(info(Neff.read(sys.argv[1]))); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "k.neff"], text=True)
    assert not {"numpy", "xdsl", "jsonschema", "elftools"} & set(loaded.split())


@pytest.mark.parametrize(
    ("name", "slots"),
    list(zip(REAL_NEFFS, [[7, 7], [6873, 6873], [338, 2], [931, 2]], strict=True)),
)
def test_real_files(name, slots):
    old = Neff.read(real_neff(name))
    assert old.to_bytes() == real_neff(name).read_bytes()
    summary = info(old)
    assert (summary.chip, summary.compiler_version[:5]) == ("trn2", "2.23.")
    assert [subgraph.slots["pool"] for subgraph in summary.subgraphs] == slots
    assert {each.streams[engine][0].opcode for each in old.subgraphs for engine in ENGINES} == {
        0xB1
    }

    pool, before = old.subgraphs[0].streams["pool"], lines(old)
    origins = [0, 1, 4, 4, *range(3, len(pool))]
    new = reread(old.with_streams("sg00", {"pool": [pool[n] for n in origins]}, {"pool": origins}))
    assert changed(old, new) == {"sg00/Pool.bin", "sg00/debug_info_asm_Pool.dbg"}
    assert any(before)
    assert lines(new) == [before[n] for n in origins]
