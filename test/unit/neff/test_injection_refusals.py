"""Streams that cannot be injected, and files that do not describe them."""

import pytest
from support.neff import assembler as asm
from support.neff.assembler import Call
from support.neff.cases import A, B, C, D, assert_not_injected, assert_sound, simple, two_sites
from support.neff.judge import library_of, neff_of
from support.neff.plans import plan_json, resolved_json, sites_json
from support.neff.scheduler import Program

from gpsimd_compiler.diagnostics import GpsimdError, InputError
from gpsimd_compiler.neff import analyze, inject

PLANS = pytest.mark.parametrize("plan", [plan_json, sites_json])


def assert_not_analyzed(program, plan, match):
    with pytest.raises(InputError, match=match):
        analyze(neff_of(program), plan)


@PLANS
@pytest.mark.parametrize("role", ["start", "touch", "chain", "fill", "schain", "join"])
def test_a_marker_is_missing_or_there_twice(role, plan):
    program = simple()
    pool, index = program.streams["pool"], program.index(f"s0.{role}0.0")
    pool.append(pool[index])
    assert_not_analyzed(program, plan(program.calls), role)
    pool[index] = pool[-1] = asm.event()
    assert_not_analyzed(program, plan(program.calls), role)


@PLANS
def test_the_plan_has_fewer_or_more_sites(plan):
    assert_not_analyzed(two_sites(), plan(two_sites().calls[:1]), "site 1")
    assert_not_analyzed(simple(), plan(two_sites().calls), "site 1")


@PLANS
@pytest.mark.parametrize(
    "change",
    [
        {"shape": [128, 17]},
        {"shape": [64, 16], "chunks": [[0, 64]]},
        {"dtype": "uint32"},
        {"chunks": [[0, 64], [64, 64]]},
    ],
)
def test_a_tile_is_not_the_plans(change, plan):
    program = simple()
    described = plan(program.calls)
    described["sites"][0]["ins"][1] |= change
    assert_not_analyzed(program, described, "site 0")


@pytest.mark.parametrize(
    "field",
    [
        (48, "I", A.rows(64, 1).address),
        (48, "H", 0x4004),
        (52, "h", 2),
        (34, "B", 27),
        (33, "B", 9),
    ],
    ids=["not adjacent", "offset", "step", "size", "dtype"],
)
def test_the_chunks_of_a_tile_disagree(field):
    program = Program([Call(0, [A.rows(0, 60)], [C])])
    program.patch("s0.touch0.1", field)
    assert_not_analyzed(program, plan_json(program.calls), "site 0")


def _join(site):
    return site["markers"][-1]


ALTERED = {
    "a slot of two sites": lambda first, second: second["markers"].insert(0, _join(first)),
    "an ordinary slot": lambda first, _: first["markers"].append(_join(first) + 1),
    "a slot past the end": lambda _, second: second["markers"].append(999),
    "no join": lambda first, _: (first["markers"].pop(), first["effective"].pop()),
    "no fill": lambda first, _: first["markers"].remove(first["effective"].pop(-2)),
    "another's fill": lambda first, second: first["effective"].append(second["effective"][-2]),
    "an address": lambda first, _: first["outs"][0].update(offset=D.offset),
    "swapped inputs": lambda first, _: first["ins"].reverse(),
    "an input less": lambda first, _: first["ins"].pop(),
    "an element size": lambda first, _: first["ins"][0].update(elem_bytes=2),
    "an entry": lambda first, second: first.update(entry=second["entry"]),
    "site numbers": lambda first, second: second.update(first),
}


@pytest.mark.parametrize("change", ALTERED)
def test_the_papers_resolved_file_has_no_hash_but_is_still_checked(change):
    program = two_sites()
    resolved = resolved_json(program)
    ALTERED[change](*resolved["sites"])
    with pytest.raises(InputError):
        inject(neff_of(program), resolved, library_of(program.calls))


def test_a_site_is_left_out_of_the_resolved_file():
    program = two_sites()
    resolved = resolved_json(program)
    resolved["sites"].pop()
    with pytest.raises(InputError, match="site 1"):
        inject(neff_of(program), resolved, library_of(program.calls))


@pytest.mark.parametrize("opcode", [0xB5, 0xD2, 0xD3])
def test_control_flow_that_cannot_be_followed(opcode):
    program = simple()
    program.streams["pool"].append(asm.slot(opcode))
    assert_not_injected(program, unproven=["run-time-loops"])


def test_a_loop_that_does_not_clear_the_count():
    program = simple()
    program.insert("pool", 1, asm.zero_register(7), asm.label(1))
    program.streams["pool"] += [asm.count_up(7), asm.branch_below(7, 2, 1)]
    assert_not_injected(program)
    assert_not_injected(program, unproven=["run-time-loops"])


def test_a_hint_outside_its_stream():
    program = simple()
    program.streams["pool"].append(asm.hint(999))
    assert_not_injected(program, "999")


def test_a_clear_in_the_middle_of_a_site():
    program = simple()
    program.insert("pool", program.index("s0.fill0.0"), asm.clear(3, 3))
    assert_not_injected(program, unproven=["run-time-loops"])


@pytest.mark.parametrize(
    ("name", "field"),
    [
        pytest.param("later", (6, "B", 20), id="a decrement"),
        pytest.param("later", (6, "B", 25), id="an assignment"),
        pytest.param("later", (6, "B", 149), id="a register is added"),
        pytest.param("use", (7, "B", 3), id="another engine signals"),
        pytest.param("load", (13, "B", 3), id="a transfer signals"),
        pytest.param("use", (4, "B", 1), id="a wait for equality"),
        pytest.param("use", (4, "B", 133), id="a wait for a register"),
        pytest.param("use", (8, "I", 99), id="a wait above the total"),
    ],
)
def test_the_count_cannot_be_followed(name, field):
    program = simple()
    program.patch(name, field)
    assert_not_injected(program, "S[3]")


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(asm.slot(0xA0, (34, "BB", 19, 3)), id="second update"),
        pytest.param(asm.slot(0xA0, (32, "BB", 1, 3), (36, "I", 9)), id="second wait for equality"),
        pytest.param(asm.slot(0xD8, (16, "I", 3)), id="core barrier"),
        pytest.param(asm.slot(0xB0, (12, "B", 9)), id="unknown clear"),
        *(pytest.param(asm.slot(opcode), id=f"{opcode:X}") for opcode in (0xB3, 0xB4, 0xC5)),
    ],
)
def test_another_engine_may_use_the_count_in_other_ways(code):
    program = simple()
    program.streams["act"].append(code)
    assert_not_injected(program)


def test_the_markers_signal_two_semaphores():
    program = simple()
    program.patch("s0.chain0.0", (7, "B", 7))
    assert_not_injected(program, "different semaphores")


def test_a_queued_transfer_signals_the_count():
    transfer = {"id": 0, "queue": "q", "semaphore": 3, "desc": []}
    queue = {"type": "data", "owner": "act", "num_queues": 16, "semaphore_set": [3] * 16}
    options = {"dma": {"act": [transfer]}, "definition": {"dma_queue": {"q": queue}}}
    assert_not_injected(simple(), "S[3]", **options)


def test_pool_may_read_an_input_before_the_call_but_not_overwrite_it():
    def with_op(op):
        return Program([Call(0, [A, B], [C]), op], moves={"x": "s0.chain0.0"})

    assert_sound(with_op(asm.add("x", "pool", D, A)))
    assert_sound(with_op(asm.store("x", "pool", A)))
    assert_not_injected(with_op(asm.memset("x", "pool", A)), "H3")
    assert_not_injected(with_op(asm.load("x", "pool", A)), "H3")


def test_an_unknown_flag():
    with pytest.raises(GpsimdError, match="trn4"):
        inject(neff_of(simple()), resolved_json(simple()), b"", unproven=["trn4"])
