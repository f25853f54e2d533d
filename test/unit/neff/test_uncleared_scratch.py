"""Sites that need no scratch: no MEMSET, and yet all the order that waiting for it gave."""

import hashlib
import json

import pytest
from support.neff import assembler as asm
from support.neff.assembler import Call
from support.neff.cases import A, B, C, E, assert_sound, simple_source
from support.neff.checking import kinds, site_of, subgraph, with_slot
from support.neff.executor import waits_of
from support.neff.judge import faults, faults_of, injected, library_of, neff_of, streams_of
from support.neff.plans import plan_json, sites_json
from support.neff.scheduler import Loop, Program

from gpsimd_compiler.neff import analyze, check, checker, inject

MEMSET, CALL = 0x49, 0x85


def uncleared(site=0, ins=(A, B), outs=(C,), **options):
    return Call(site, [*ins], [*outs], needs_scratch=False, **options)


def memsets(injection):
    return sum(code[0] == MEMSET for code in streams_of(injection.neff)["pool"])


def test_the_memset_goes_and_no_slot_comes_in_its_place():
    injection = assert_sound(Program(simple_source(uncleared())))
    usual = injected(Program(simple_source()))
    assert (memsets(injection), memsets(usual), injection.warnings) == (0, 1, ())
    assert len(streams_of(injection.neff)["pool"]) <= len(streams_of(usual.neff)["pool"])
    assert check(injection.neff).verdict == "safe"


def test_each_site_has_its_own_choice():
    first = uncleared()
    program = Program([*simple_source(first), Call(1, [E], [A], previous=first)])
    injection = assert_sound(program)
    assert memsets(injection) == 1 and check(injection.neff).verdict == "safe"
    assert [site.needs_scratch for site in injection.sites] == [False, True]


@pytest.mark.parametrize("signals", ["always", "if needed", "rarely"])
@pytest.mark.parametrize("written", [A, E], ids=["an input", "another tile"])
def test_the_call_waits_for_earlier_work_on_pool(written, signals):
    program = Program([asm.add("early", "pool", written, B, signals=signals), uncleared()])
    injection = assert_sound(program)
    assert memsets(injection) == 0

    streams, origins = streams_of(injection.neff), injection.origins["sg00"]
    streams["pool"] = [
        asm.event() if code[0] == 0xA0 and waits_of(code) else code for code in streams["pool"]
    ]
    assert "unawaited: early by call0" in faults(program, streams, origins)


def test_a_site_in_a_loop_leaves_the_other_engines_alone():
    program = Program([Loop(simple_source(uncleared()))])
    injection = assert_sound(program, unproven=["run-time-loops"])
    assert memsets(injection) == 0 and streams_of(injection.neff)["dve"] == program.streams["dve"]


def test_work_in_an_earlier_loop_is_given_no_signal():
    """With no clear, nine turns would add as much as the call, whose reader would then not wait."""
    loop = Loop([asm.add("early", "pool", E, B)], trips=9)
    program = Program([loop, uncleared(), asm.store("store", "sp", C)], clears=None)
    assert memsets(assert_sound(program, unproven=["run-time-loops"])) == 0


def test_work_that_signals_elsewhere_brings_the_memset_back():
    """It shares no byte with the call, which must wait for it all the same."""
    program = Program([asm.add("early", "pool", E, B), uncleared()])
    program.patch("early", (6, "BB", 19, 250))
    assert memsets(assert_sound(program)) == 1


def test_work_that_cannot_be_waited_for_brings_the_memset_back():
    """A store from a register might write any tile, and nothing makes it signal."""
    second = uncleared(1, [], [E], previous=(first := uncleared()))
    program = Program([first, second])
    program.insert("pool", program.index("s1.fill0.0"), asm.slot(0xAB))
    injection = injected(program)
    assert [site.needs_scratch for site in injection.sites] == [False, True]
    assert memsets(injection) == 1 and faults_of(program, injection) == []
    (warning,) = injection.warnings
    assert "op__s1 is cleared all the same" in warning


def test_clearing_anyway_stays_correct():
    """As by a reader that does not know the key, or by the paper's route."""
    program = Program(simple_source(uncleared()))
    neff, library = neff_of(program), library_of(program.calls)
    resolved = analyze(neff, plan_json(program.calls)).to_json()
    assert resolved["sites"][0].pop("needs_scratch") is False
    for sites in (resolved, analyze(neff, sites_json(program.calls))):
        injection = inject(neff, sites, library)
        assert memsets(injection) == 1 and faults_of(program, injection) == []


@pytest.mark.parametrize("source", ["as written", "edited"])
def test_analyze_clears_for_an_edited_operator_beside_the_plan(tmp_path, source):
    program = Program(simple_source(uncleared()))
    written = {"operators_sha256": hashlib.sha256(b"as written").hexdigest()}
    (tmp_path / "plan.json").write_text(json.dumps(plan_json(program.calls) | written))
    (tmp_path / "op.cpp").write_text(source)
    resolved = analyze(neff_of(program), tmp_path / "plan.json")
    assert resolved.sites[0].needs_scratch == (source == "edited")
    assert ("not cleared" in str(resolved)) == (source != "edited")


def test_check_accepts_no_memset_only_from_a_site_that_says_so():
    for call, expected in ((uncleared(), []), (Call(0, [A, B], [C]), ["call"])):
        graph = subgraph(pool=[asm.slot(CALL)], kernels=(call.entry,), sites=[site_of(call)])
        assert kinds(checker.check([graph]).findings) == expected


def test_check_finds_a_lost_wait_for_an_input_from_pool():
    injection = injected(Program([asm.add("early", "pool", A, B), uncleared()]))
    (graph,) = injection.neff.subgraphs
    assert not checker.check([graph]).findings
    for index, slot in enumerate(graph.streams["pool"]):
        graph = with_slot(graph, "pool", index, bytes(slot.with_wait(None)))
    assert kinds(checker.check([graph]).findings) == ["race"]
