"""Each hazard breaks the naive injector, and ours either removes it or names it."""

import copy
import struct
from dataclasses import replace

import pytest
from support.neff import assembler as asm
from support.neff import naive
from support.neff.assembler import Call, Region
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
    with_second_wait,
)  # fmt: skip
from support.neff.executor import Run, waits_of
from support.neff.files import make_members, pack_members
from support.neff.judge import faults, library_of, naive_faults, neff_of
from support.neff.plans import plan_json, resolved_json, sites_json
from support.neff.scheduler import Loop, Program

from gpsimd_compiler.diagnostics import CheckError, GpsimdError, InputError
from gpsimd_compiler.neff import analyze, inject
from gpsimd_compiler.neff.package import Neff

# A compiler lets a marker's signal stand for the work before it, which then has none of its own.
SIGNALS = pytest.mark.parametrize("signals", ["always", "if needed"])


def races(program, *names):
    return any(f.startswith("race") and all(map(f.count, names)) for f in naive_faults(program))


def test_h1_second_wait():
    program = with_second_wait(simple(), "dve", "use")
    assert "stale: use" in naive_faults(program)
    assert_sound(program)


def reader_of_the_second_output(engine, **options):
    source = [asm.add("early", engine, E, D), Call(0, [A], [C, D]), asm.store("store", "sp", D)]
    return Program(source, **options)


def test_h2_wait_of_a_later_join():
    program = reader_of_the_second_output("dve")
    assert races(program, "early", "call0")
    assert_sound(program)


def test_h2_pool_reads_an_output_between_the_joins():
    program = reader_of_the_second_output("pool", moves={"early": "s0.join0.0"})
    assert races(program, "early", "call0")
    assert_not_injected(program, "H2", error=CheckError)


def test_h2_a_later_join_waits_for_a_reader_of_the_first():
    source = [asm.add("early", "dve", E, D), Call(0, [A], [C, D]), asm.add("next", "dve", F, C)]
    program = Program(source, moves={"next": "s0.join0.0", "early": "next"})
    assert "stale: early" in naive_faults(program)
    assert_not_injected(program, "H2", error=CheckError)


@SIGNALS
def test_a_wait_for_a_later_join_still_covers_the_work_between_the_joins(signals):
    between = asm.memset("between", "pool", E, signals=signals)
    source = [between, Call(0, [A], [C, D]), asm.add("use", "dve", F, D, E)]
    program = Program(source, moves={"between": "s0.join0.0"})
    assert "stale: use" in naive_faults(program)
    assert_sound(program)


def test_h3_scratch_over_an_input():
    scratch = Region(B.offset, ((1, 256),), partitions=1)
    program = Program([asm.memset("make", "dve", B), Call(0, [B], [A], scratch)])
    _, origins = result = naive.inject(program)
    names = {
        "dve": {1: "make"},
        "pool": {origins["pool"].index(program.index("s0.fill0.0")): "zero"},
    }
    names["pool"][len(origins["pool"]) - 1] = "call"
    run = Run(result[0], names, 0, [((B,), (A,))])
    assert run.saw["call", 0] == [{("make", 0), ("zero", 0)}]
    assert_not_injected(program, "H3", error=CheckError)


@pytest.mark.parametrize("plan", [plan_json, sites_json])
@pytest.mark.parametrize(
    "call",
    [
        Call(0, [A], [replace(A, offset=A.offset + 60)]),
        Call(0, [A], [A.rows(0, 64)]),
        Call(0, [A], [replace(A, dims=((4, 4), (1, 4)))]),
        Call(0, [A], [C], Region(C.offset, ((1, 256),), partitions=1)),
        Call(0, [A], [C, replace(C, offset=C.offset + 4)]),
    ],
    ids=["one word", "some rows", "transposed", "output over scratch", "two outputs"],
)
def test_h3_overlaps(call, plan):
    assert_not_injected(Program([call]), "H3", error=CheckError, plan=plan)


def test_h3_views_that_interleave_do_not_overlap():
    evens = replace(A, dims=((2, 8),))
    assert_sound(Program([Call(0, [evens], [replace(evens, offset=A.offset + 4)])]))
    assert_sound(Program([Call(0, [A.rows(0, 5)], [A.rows(5, 40)])]))


def test_h3_in_place_only_if_our_plan_says_so():
    def undeclared(calls):
        plan = plan_json(calls)
        plan["sites"][0]["in_place"] = []
        return plan

    program = Program(simple_source(Call(0, [A, C], [C])))
    assert_sound(program, plan=plan_json)
    assert_sound(program, plan=sites_json)
    assert_not_injected(program, "H3", error=CheckError, plan=undeclared)


def test_h4_a_reader_of_one_input_holds_up_the_producer_of_another():
    inputs = [asm.memset("first", "dve", A), asm.memset("make", "dve", B)]
    source = [*inputs, Call(0, [A, B], [C]), asm.add("peek", "dve", D, A)]
    program = Program(source, moves={"peek": "s0.chain0.0", "make": "peek"})
    assert naive_faults(program)[0].startswith("deadlock")
    assert_not_injected(program, "H4", error=CheckError)


def test_h4_an_input_is_overwritten_only_after_the_call():
    source = [Call(0, [A, B], [C]), asm.memset("reuse", "dve", A)]
    assert_sound(Program(source, moves={"reuse": "s0.chain0.0"}))


@SIGNALS
def test_h5_ordinary_work_between_the_markers(signals):
    source = [asm.add("early", "pool", E, C, signals=signals), Call(0, [A], [C])]
    program = Program(source, moves={"early": "s0.fill0.0"})
    assert races(program, "early", "call0")
    assert_sound(program)


@SIGNALS
def test_h5_earlier_work_uses_what_becomes_the_scratch(signals):
    call = Call(0, [A], [C])
    program = Program([asm.add("early", "pool", call.scratch, call.scratch, signals=signals), call])
    assert races(program, "early", "zero0")
    assert_sound(program)


def test_h5_adds_no_signal_in_a_loop_that_keeps_its_count():
    """Each turn would add to the count, and the last store would then not wait for its call."""
    first = Call(0, [A], [C])
    second = Call(1, [B], [D], previous=first)
    loop = Loop([asm.add("turn", "pool", E, F)], trips=20)
    early = asm.add("early", "pool", second.scratch, second.scratch, signals="rarely")
    program = Program([loop, first, early, second, asm.store("store", "sp", D)], clears=None)
    assert_sound(program, unproven=["run-time-loops"])


@pytest.mark.parametrize("make", [asm.memset, asm.load])
def test_h5_pool_reuses_an_input_behind_the_call_with_no_wait(make):
    program = Program([Call(0, [A], [C]), make("reuse", "pool", A)])
    assert not waits_of(program.streams["pool"][program.index("reuse")])
    assert races(program, "call0", "reuse")
    assert_sound(program)


FLOATS = replace(F, dtype="float32")
DECOYS = {
    "the start's tag": asm.memset("decoy", "pool", FLOATS, struct.pack("<f", 2**20)),
    "1e30": asm.memset("decoy", "pool", FLOATS, struct.pack("<f", 1e30)),
    "a join's tag": asm.add_scalars("decoy", "pool", F, F, 1.0, asm.tag(0, "join")),
    "and a pointer": asm.add_scalars(
        "decoy", "pool", F, F, replace(FLOATS, dims=((1, 1),)), asm.tag(0, "join")
    ),
    "another site's": asm.add_scalars("decoy", "pool", F, F, 1.0, asm.tag(9, "touch")),
}


@pytest.mark.parametrize("behind", ["make", "s0.chain0.0", "store"])
@pytest.mark.parametrize("decoy", DECOYS)
def test_h6_constants_that_look_like_tags(decoy, behind):
    program = Program([*simple_source(), DECOYS[decoy]], moves={"decoy": behind})
    assert program.index("decoy") in naive.scan(program.streams["pool"])
    assert_sound(program)


@pytest.mark.parametrize("bits", [b"\xff" * 4, struct.pack("<f", float("inf"))])
def test_h6_constants_that_are_no_numbers(bits):
    program = Program([*simple_source(), asm.memset("decoy", "pool", FLOATS, bits)])
    with pytest.raises((ValueError, OverflowError)):
        naive.scan(program.streams["pool"])
    assert_sound(program)


def test_h7_a_label_that_nothing_targets():
    with pytest.raises(naive.Refused, match="control flow"):
        naive.inject(simple(labelled=True))
    assert_sound(simple(labelled=True))


@pytest.mark.parametrize(
    "clear", [asm.clear(250, 255), asm.clear_mask([2, 35, 250]), asm.slot(0xB0, (13, "BB", 3, 3))]
)
def test_h8_a_clear_of_other_semaphores(clear):
    program = simple()
    program.insert("dve", 1, clear)
    assert "stale: use" in naive_faults(program)
    assert_sound(program)


def test_h8_a_clear_by_one_engine_restarts_the_count_for_all():
    body = [asm.add("again", "pool", D, C), asm.add("more", "dve", E, D)]
    program = Program([*simple_source(), Loop(body)], clears="pool")
    assert naive_faults(program)[0].startswith("deadlock")
    assert_sound(program)


def test_h9_an_extension_slot_has_no_wait():
    gather = asm.load("gather", "pool", F, extension=asm.extension_like_wait(9))
    program = Program([*simple_source(), gather])
    assert any(fault.startswith("damage") for fault in naive_faults(program))
    assert_sound(program)


@pytest.mark.parametrize("engine", ["dve", "pool"])
def test_h9_one_field_for_a_wait_and_an_update(engine):
    source = [
        Call(0, [A], [C]),
        asm.add("shared", engine, D, C, signals="immediate"),
        asm.memset("next", engine, E),
        asm.store("store", "sp", E),
    ]
    program = Program(source)
    assert "stale: store" in naive_faults(program)
    assert_sound(program)


@pytest.mark.parametrize("flag", [0x80, 0x40, 0x20])
@pytest.mark.parametrize("marker", ["s0.touch1.0", "s0.fill0.0", "s0.join0.0"])
def test_h9_a_tile_that_a_register_addresses(marker, flag):
    program = simple()
    program.patch(marker, (51, "B", flag))
    assert any(code[0] == 0x85 for code in naive.inject(program)[0]["pool"])
    assert_not_injected(program, "H9")


def test_h10_the_sites_of_an_earlier_compilation():
    earlier, now = Program(simple_source(Call(0, [A, B], [F]))), simple()
    stale = copy.copy(now)
    stale.calls = earlier.calls
    assert "stale: later" in faults(now, *naive.inject(stale), earlier.calls)
    for resolved in (analyze(neff_of(earlier), plan_json(earlier.calls)), resolved_json(earlier)):
        with pytest.raises(InputError, match="H10"):
            inject(neff_of(now), resolved, library_of(now.calls))


@pytest.mark.parametrize("target", ["sunda", "unheard-of"])
def test_h10_another_target(target):
    assert_not_injected(simple(), "H10", error=InputError, target=target, unproven=["trn2"])


def test_h10_a_kernel_list_is_not_overwritten():
    program = simple()
    members = make_members({"sg00": program.streams})
    members["sg00/Pool0.json"] = members["sg00/Pool0.json"][:-1] + b',"gpsimd_kernels_def":"k"}'
    members["sg00/k"] = b'[{"name": "theirs", "external_lib": "theirs.so"}]'
    neff = Neff.from_bytes(pack_members(members), "kernel.neff")
    with pytest.raises(GpsimdError, match="H10"):
        inject(neff, resolved_json(program), library_of(program.calls))


@pytest.mark.parametrize("dialect", "ABC")
def test_h10_a_payload_that_is_not_compressed(dialect):
    assert_sound(simple(), gzip=False, dialect=dialect)
