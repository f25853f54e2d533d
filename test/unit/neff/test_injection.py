"""What injection writes: the paper's bytes, loops, debug records, subgraphs and many sites."""

import json
import struct

import pytest
from support.neff import assembler as asm
from support.neff import naive
from support.neff.assembler import ENGINES, Call, Region
from support.neff.cases import (
    A,
    B,
    C,
    D,
    E,
    F,
    assert_not_injected,
    assert_sound,
    simple,
    simple_source,
    two_sites,
)  # fmt: skip
from support.neff.judge import faults_of, injected, library_of, neff_of, streams_of
from support.neff.plans import plan_json, resolved_json, sites_json
from support.neff.scheduler import Loop, Program

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.neff import analyze, check, inject
from gpsimd_compiler.neff.package import Neff

LOOPS = ["run-time-loops"]


def paper():
    """Twenty signals before the site, whose ten markers give nine."""
    tiles = [Region(0x8000 + 0x40 * n) for n in range(57)]
    work = [
        asm.memset(f"work{n}", "pool", tile, signals="always" if n >= 37 else "if needed")
        for n, tile in enumerate(tiles)
    ]
    out = Region(0x4600, ((1, 48),))
    call = Call(0, tiles[-3:], [out], kernel="ngram_hash", quiet={"s0.start0.0"})
    return Program([*work, call, asm.store("store", "pool", out)])


def test_the_papers_bytes():
    def shown(stream, first):
        return [code[:12].hex(" ") for code in stream[first : first + 2]]

    program = paper()
    assert shown(program.streams["pool"], 67) == [
        "43 10 00 00 05 03 13 03 1c 00 00 00",
        "d4 10 00 00 05 03 00 00 1d 00 00 00",
    ]
    assert program.streams["pool"][67][44:52].hex(" ") == "00 50 80 49 00 46 00 00"
    injection = assert_sound(program)
    for streams in (streams_of(injection.neff), naive.inject(program)[0]):
        assert shown(streams["pool"], 68) == [
            "85 10 00 00 00 00 15 03 09 00 00 00",
            "d4 10 00 00 05 03 00 00 1e 00 00 00",
        ]
    kernels = json.loads(injection.neff.members["sg00/gpsimd_kernels_def.json"])
    assert kernels == [{"name": "ngram_hash__s0", "lib": "/sg00/ops.so"}]
    assert injection.neff.members["sg00/ops.so"] == library_of(program.calls)


def test_only_the_streams_and_pools_json_change():
    program = two_sites()
    before, after = neff_of(program).members, injected(program).neff.members
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {"sg00/Pool0.bin", "sg00/Pool0.json", "sg00/DVE0.bin", "sg00/SP0.bin"}
    added = {"gpsimd_kernels_def": "gpsimd_kernels_def.json"}
    assert json.loads(after["sg00/Pool0.json"]) == json.loads(before["sg00/Pool0.json"]) | added


def test_check_finds_markers_until_they_are_injected():
    program = two_sites()
    assert "marker" in str(check(neff_of(program)).findings).lower()
    assert not check(injected(program).neff).findings


@pytest.mark.parametrize("signalling", [0, 1, 2])
def test_markers_that_hardly_signal(signalling):
    call = Call(0, [A], [C])
    names = [marker.name for marker in call.markers()]
    call.quiet = set(names[: len(names) - signalling])
    after = [asm.memset("later", "pool", D), asm.add("use", "dve", E, C, D)]
    program = Program([asm.load("load", "sp", A), call, *after], moves={"use": "later"})
    if not signalling:
        program.patch("s0.join0.0", (6, bytes(2)))
        program.patch("later", (6, "BB", 19, 3))
        program.patch("use", (8, "I", 1))
    assert sum(program.streams["pool"][program.index(name)][6] > 0 for name in names) == signalling
    assert_sound(program)


def test_an_immediate_update_on_a_marker_counts_in_full():
    call = Call(0, [A, B], [C])
    markers = call.markers()
    markers[3].signals = "immediate"
    call.markers = lambda: markers
    program = Program(simple_source(call))
    assert program.streams["pool"][program.index(markers[3].name)][6] == 21
    assert_sound(program)


def looping(clears):
    """Activation's stream grows too, since one of its waits needs a slot of its own."""
    source = [
        *simple_source(),
        asm.add("shared", "act", F, C, signals="immediate"),
        Loop([asm.add("again", "pool", D, C), asm.add("more", "dve", C, D)], 3),
        asm.store("last", "sp", C, 1 << 16),
    ]
    return Program(source, clears=clears)


@pytest.mark.parametrize("clears", ["all", "each", "pool", "sp"])
def test_hints_follow_their_branches(clears):
    program = looping(clears)
    streams = streams_of(assert_sound(program).neff)
    for engine in ("pool", "act"):
        stream = streams[engine]
        assert len(stream) > len(program.streams[engine])
        (index,) = [struct.unpack_from("<Q", code, 16)[0] for code in stream if code[0] == 0xDD]
        assert stream[index][0] == 0xA9


def test_debug_records_stay_in_step():
    program = looping("all")
    injection = injected(program, debug=True)
    neff = Neff.from_bytes(injection.neff.to_bytes(), "result")
    assert faults_of(program, injection) == []
    for engine in ENGINES:
        lines = [source.line for source in neff.source_lines("sg00", engine)]
        assert lines == [100 + old for old in injection.origins["sg00"][engine]]
    pool = streams_of(neff)["pool"]
    call = neff.source_lines("sg00", "pool")[[code[0] for code in pool].index(0x85)]
    assert call.line == 100 + program.index("s0.join0.0")


@pytest.mark.parametrize("clears", ["all", "each", "pool", "sp"])
@pytest.mark.parametrize("place", ["inside", "after"])
def test_a_site_with_loops_leaves_the_other_engines_alone(place, clears):
    other = [asm.add("other", "act", F, F)]
    source = [Loop(simple_source(), 3)] if place == "inside" else [Loop(other), *simple_source()]
    program = Program(source, clears=clears)
    assert_not_injected(program, "--unproven run-time-loops")
    streams = streams_of(assert_sound(program, unproven=LOOPS).neff)
    assert len(streams["pool"]) == len(program.streams["pool"])
    assert all(streams[engine] == program.streams[engine] for engine in ENGINES[1:])


@pytest.mark.parametrize("clears", ["all", "each", "pool", "sp"])
def test_a_site_in_a_loop_is_renumbered_if_other_work_signals_within_it(clears):
    body = [asm.memset("between", "pool", F, signals="always"), *simple_source()]
    around = [asm.add(name, engine, F, F) for name, engine in (("x", "pool"), ("y", "dve"))]
    program = Program([Loop(body, 3), *around], moves={"between": "s0.chain0.0"}, clears=clears)
    streams = streams_of(assert_sound(program, unproven=LOOPS).neff)
    changed = [old != new for old, new in zip(program.streams["dve"], streams["dve"], strict=True)]
    assert changed.count(True) == 1 and changed[program.index("use")]


def test_a_hundred_sites():
    source, call = [asm.load("load", "sp", A)], None
    for site in range(100):
        call = Call(site, [A], [B], previous=call)
        source += [call, asm.add(f"back{site}", ("dve", "pool", "act")[site % 3], A, B)]
    program = Program(source)
    injection = injected(program)
    assert faults_of(program, injection, seeds=[0]) == []
    calls = [code for code in streams_of(injection.neff)["pool"] if code[0] == 0x85]
    assert [code[12] for code in calls] == list(range(100))


def test_each_subgraph_has_its_own_addresses_and_library():
    programs = {"sg00": simple(), "sg01": Program(simple_source(Call(0, [B, A], [F])))}
    neff, calls = neff_of(*programs.values(), target="cayman"), programs["sg00"].calls
    resolved = analyze(neff, plan_json(calls))
    assert [(s.subgraph, s.outs[0].offset) for s in resolved.sites] == [
        ("sg00", C.offset),
        ("sg01", F.offset),
    ]
    libraries = {"sg00": library_of(calls), "sg01": library_of([*calls, Call(1, [], [A])])}
    flags = ["two-subgraphs", "trn2"]
    for given in ([], flags[:1], flags[1:]):
        with pytest.raises(InputError) as refusal:
            inject(neff, resolved, libraries, unproven=given)
        assert [flag for flag in flags if f"--unproven {flag}" not in str(refusal.value)] == given
    # Addresses are compiled into a library, so one cannot serve both.
    with pytest.raises(InputError):
        inject(neff, resolved, libraries["sg00"], unproven=flags)
    injection = inject(neff, resolved, libraries, unproven=flags)
    for name, program in programs.items():
        assert faults_of(program, injection, name) == []
        assert injection.neff.members[f"{name}/ops.so"] == libraries[name]


def test_either_toolchain_can_do_either_step(tmp_path):
    program = two_sites()
    neff, sites, ours, theirs = (tmp_path / name for name in ("k.neff", "s", "ours", "theirs"))
    neff.write_bytes(neff_of(program).to_bytes())
    sites.write_text(json.dumps(sites_json(program.calls)))
    analyze(neff, sites).save(ours)
    written, expected = json.loads(ours.read_text()), resolved_json(program)
    assert written["neff"] == str(neff)
    for found, site in zip(written["sites"], expected["sites"], strict=True):
        assert {key: found[key] for key in site} == site

    theirs.write_text(json.dumps(expected))
    results = [inject(neff, file, library_of(program.calls)) for file in (ours, theirs)]
    assert faults_of(program, results[1]) == []
    assert streams_of(results[0].neff) == streams_of(results[1].neff)


def test_order_markers_are_optional():
    program = Program([Call(0, [A], [B]), Call(1, [B], [C]), asm.store("store", "sp", C)])
    assert_sound(program, plan=sites_json)
