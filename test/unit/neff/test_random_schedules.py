"""Random five-engine schedules, run before and after injection. GPSIMD_SCHEDULES sets how many."""

import os
import re

import pytest
from support.neff.executor import waits_of
from support.neff.judge import faults_of, library_of, neff_of
from support.neff.plans import plan_json, resolved_sites, sites_json
from support.neff.schedules import random_program

from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.neff import analyze, inject

SCHEDULES = int(os.environ.get("GPSIMD_SCHEDULES", "100"))


def is_injected(seed, in_loops):
    program = random_program(seed, in_loops)
    for call in program.calls:
        call.needs_scratch = seed % 4 != 3 or (seed + call.site) % 3 == 0
    neff = neff_of(program)
    resolved = analyze(neff, (plan_json if seed % 2 else sites_json)(program.calls))
    expected = resolved_sites(program.calls, program.ops["pool"])
    for site, found in zip(expected, resolved.to_json()["sites"], strict=True):
        assert {key: found[key] for key in site} == site, seed
    try:
        flags = ["run-time-loops"] * in_loops
        injection = inject(neff, resolved, library_of(program.calls), unproven=flags)
    except CheckError as refusal:
        assert re.search(r"\bH[2-5]\b", refusal.message), (seed, refusal.message)
        return False
    assert faults_of(program, injection) == [], seed
    return True


@pytest.mark.parametrize("in_loops", [False, True], ids=["before loops", "in and after loops"])
def test_most_schedules_are_injected_and_none_wrongly(in_loops):
    assert sum(is_injected(seed, in_loops) for seed in range(SCHEDULES)) > 0.9 * SCHEDULES


def test_the_schedules_hold_what_makes_injection_hard():
    programs = [random_program(seed) for seed in range(40)]
    codes = [code for program in programs for stream in program.streams.values() for code in stream]
    assert {0xDA, 0xA9, 0xB0, 0xDD, 0xD4} <= {code[0] for code in codes}
    assert any(len(waits := waits_of(code)) == 2 and waits[1][0] == 3 for code in codes)
    assert any(code[4:7] == bytes([5, 3, 21]) for code in codes)
    markers, between = [], []
    for program in programs:
        pool, ops = program.streams["pool"], program.ops["pool"]
        for call in program.calls:
            own = [index for index, op in ops.items() if op.site == call.site]
            markers += [pool[index] for index in own]
            between += [pool[i] for i in ops if own[0] < i < own[-1] and ops[i].site is None]
    assert {code[6] for code in markers} == {0, 19}
    assert {0x41, 0x43, 0x49, 0xD4} == {code[0] for code in between}
    calls = [call for program in programs for call in program.calls]
    assert any(call.outs[0] in call.ins for call in calls)
    assert any(tile.chunks[0][0] < 0 for call in calls for tile in call.outs)
