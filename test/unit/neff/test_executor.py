"""The tests' own executor must notice each kind of mistake, or its silence would mean nothing."""

import pytest
from support.neff import assembler as asm
from support.neff import naive
from support.neff.assembler import Region
from support.neff.cases import A, B, C, D, simple
from support.neff.executor import Deadlock, Memory, Run, waits_of
from support.neff.judge import faults, naive_faults, run_marked
from support.neff.scheduler import Loop, Program


def run(program, seed):
    names = {e: {index: op.name for index, op in ops.items()} for e, ops in program.ops.items()}
    return Run(program.streams, names, seed)


def test_a_read_sees_the_last_writer_of_each_byte():
    memory, evens, odds = Memory(), Region(0, ((2, 8),)), Region(4, ((2, 8),))
    for name, region in enumerate([Region(0), evens, odds.rows(0, 64)]):
        memory.write([region], name)
    assert memory.writers(evens) == {1}
    assert memory.writers(Region(0).rows(0, 64)) == {1, 2}
    assert memory.writers(odds) == {0, 2}


@pytest.mark.parametrize("engine", ["dve", "act"])
def test_without_its_wait_a_read_sees_either_value_even_on_the_same_engine(engine):
    program = Program([asm.memset("write", "dve", A), asm.add("read", engine, B, A)])
    assert all(run(program, seed).saw["read", 0][0] == {("write", 0)} for seed in range(30))
    program.patch("read", (4, bytes(2)))
    runs = [run(program, seed) for seed in range(30)]
    assert {len(each.saw["read", 0][0]) for each in runs} == {0, 1}
    assert all(each.races for each in runs)


def test_a_wait_that_is_too_high_is_a_deadlock():
    program = simple()
    program.patch("use", (8, "I", 99))
    with pytest.raises(Deadlock, match="dve at slot"):
        run(program, 0)


def test_the_scheduler_uses_second_waits():
    writers = [asm.memset(e, e, A.rows(32 * n, 32)) for n, e in enumerate(["pool", "act", "dve"])]
    program = Program([*writers, asm.load_weights("read", A)])
    assert [len(waits_of(code)) for code in program.streams["pe"]] == [0, 2, 1]
    run_marked(program, 0)


def test_each_trip_sees_the_last_and_needs_the_clear():
    body = [asm.add("there", "dve", D, C), asm.add("back", "act", C, D)]
    program = Program([Loop(body, 3)], clears="sp")
    assert run_marked(program, 0).saw["there", 2][0] == {("back", 1)}
    program.streams["sp"] = [code for code in program.streams["sp"] if code[0] != 0xB0]
    assert run(program, 0).races


def test_the_naive_injector_is_right_where_there_is_no_hazard():
    assert naive_faults(simple()) == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [("use", "lost: later before use"), ("s0.touch0.0", "race: "), ("later", "stale: later")],
)
def test_a_wait_that_injection_drops_is_found(name, expected):
    program = simple()
    streams, origins = naive.inject(program)
    engine = "dve" if name == "use" else "pool"
    index = origins[engine].index(program.index(name))
    if name == "s0.touch0.0":
        index -= 1  # Its wait for the load is in a slot of its own.
    streams[engine][index] = asm.patched(streams[engine][index], (4, bytes(2)))
    found = faults(program, streams, origins, seeds=range(30))
    assert any(fault.startswith(expected) for fault in found), found
