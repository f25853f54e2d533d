"""Injections written out slot by slot, right and wrong, against their originals."""

from dataclasses import replace

import pytest
from support.neff import assembler as asm
from support.neff.checking import (
    NOP,
    UNDECODED,
    A,
    B,
    C,
    kernel_call,
    kinds,
    load,
    read,
    site_of,
    subgraph,
    synced,
    write,
)  # fmt: skip

from gpsimd_compiler.neff.checker import regressions

CALL = asm.Call(0, [A], [B])
START, TOUCH, CHAIN, FILL, SCHAIN, JOIN = range(6)
ZERO = write(CALL.scratch, signal=3)
PLAIN = [(FILL, ZERO), (JOIN, kernel_call((3, 1), 3))]


def marked(*calls):
    """Each marker waits for the one before it, so S[3] reaches n + 1 with the marker in slot n."""
    codes = [op.code for call in calls for op in call.markers()]
    return [synced(code, (3, n) if n else None, 3) for n, code in enumerate(codes)]


def compare(pool, new_pool, calls=(CALL,), **others):
    """`new_pool` has pairs of an origin and a slot; `others` a stream before and after."""
    sites = []
    for call in calls:
        codes = [op.code[12:] for op in call.markers()]
        markers = tuple(n for n, code in enumerate(pool) if code[12:] in codes)
        roles = zip(markers, call.roles(), strict=True)
        effective = tuple(n for n, (role, *_) in roles if role in ("touch", "fill", "join"))
        sites.append(site_of(call, markers, effective))
    old = subgraph(pool=pool, **{engine: pair[0] for engine, pair in others.items()})
    new = subgraph(
        pool=[code for _, code in new_pool],
        kernels=tuple(call.entry for call in calls),
        sites=sites,
        **{engine: pair[1] for engine, pair in others.items()},
    )
    return regressions([old], [new], {"sg00": {"pool": [origin for origin, _ in new_pool]}})


def renumbered(code, old, new):
    return [synced(code, (3, old))], [synced(code, (3, new) if new else None)]


def test_a_consumer_must_wait_for_the_call():
    assert compare(marked(CALL), PLAIN, pe=renumbered(read(B), 6, 2)) == []
    assert kinds(compare(marked(CALL), PLAIN, pe=renumbered(read(B), 6, 6))) == ["hang"]
    early = compare(marked(CALL), PLAIN, pe=renumbered(read(B), 6, 1))
    assert [(each.kind, each.marker) for each in early] == [("race", None), ("lost-order", JOIN)]


@pytest.mark.parametrize(
    ("code", "expected"),
    [(read(A), []), (write(C), []), (write(A), [TOUCH]), (UNDECODED, [TOUCH])],
    ids=["reader", "unrelated", "writer", "undecoded"],
)
def test_what_followed_a_touch_may_overtake_the_call_only_if_harmless(code, expected):
    findings = compare(marked(CALL), PLAIN, dve=renumbered(code, 2, 0))
    assert [each.marker for each in findings if each.kind == "lost-order"] == expected
    assert compare(marked(CALL), PLAIN, dve=renumbered(code, 2, 2)) == []


def waiting_before(pool, index, wait):
    return [*pool[:index], asm.event(wait), *pool[index:]]


def test_the_wait_of_a_later_join_must_move_in_front_of_the_call():
    call = asm.Call(0, [A], [B, C])
    pool, pe = waiting_before(marked(call), 6, (5, 1)), ([read(C, signal=5)],) * 2
    wait = (6, asm.event((5, 1)))
    assert compare(pool, [PLAIN[0], wait, PLAIN[1]], [call], pe=pe) == []
    assert [each.marker for each in compare(pool, [*PLAIN, wait], [call], pe=pe)] == [None, 7]


def test_a_conflicting_pair_may_not_swap_although_it_stays_ordered():
    dve = [write(A, (3, 2), 6)], [write(A, None, 6)]
    findings = compare(marked(CALL), [(TOUCH, asm.event((6, 1))), *PLAIN], dve=dve)
    assert [(each.kind, each.marker) for each in findings] == [("lost-order", TOUCH)]


def test_the_producer_of_a_second_input_may_follow_the_first_touch():
    call = asm.Call(0, [A, C], [B])
    pool, dve = (
        waiting_before(marked(call), 3, (6, 1)),
        ([write(C, (3, 2), 6)], [write(C, None, 6)]),
    )
    new = [(3, asm.event((6, 1))), (6, ZERO), (8, kernel_call((3, 1), 3))]
    assert compare(pool, new, [call], dve=dve) == []


def test_an_earlier_user_of_the_scratch_tile_must_precede_the_memset():
    pool, pe = waiting_before(marked(CALL), FILL, (5, 1)), ([read(CALL.scratch, signal=5)],) * 2
    wait, zero, call = (3, asm.event((5, 1))), (4, ZERO), (6, kernel_call((3, 1), 3))
    assert compare(pool, [wait, zero, call], pe=pe) == []
    assert [each.marker for each in compare(pool, [zero, wait, call], pe=pe)] == [4]


def test_a_pool_slot_without_a_wait_may_not_cross_the_call():
    pool = marked(CALL)
    pool[TOUCH:CHAIN] = pool[TOUCH], write(A)
    new = [(2, write(A)), (4, ZERO), (6, kernel_call((3, 1), 3))]
    assert [each.marker for each in compare(pool, new)] == [TOUCH]


@pytest.mark.parametrize(("source", "expected"), [(B, ["lost-order"]), (A, [])])
def test_two_calls_may_swap_only_if_their_tiles_do_not_conflict(source, expected):
    calls = CALL, asm.Call(1, [source], [C])

    def site(number, count):
        zero = write(calls[number].scratch, (3, count) if count else None, 3)
        call = kernel_call((3, count + 1), 3, number)
        return [(6 * number + FILL, zero), (6 * number + JOIN, call)]

    assert compare(marked(*calls), site(0, 0) + site(1, 2), calls) == []
    assert kinds(compare(marked(*calls), site(1, 0) + site(0, 2), calls)) == expected


def test_order_that_passed_through_markers_must_hold_for_undecoded_slots():
    pool = [UNDECODED, *marked(CALL)]
    new = [(0, synced(UNDECODED, None, 3)), (4, synced(ZERO, (3, 1))), (6, kernel_call((3, 2), 3))]
    other = synced(write(C), (3, 1))
    assert compare(pool, new, dve=([other], [other])) == []
    (lost,) = compare(pool, new, dve=([other], [write(C)]))
    assert lost.message.startswith("pool[0] finished before dve[0] started, and no longer has to")


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ([(TOUCH, marked(CALL)[TOUCH]), *PLAIN], "marker"),
        (PLAIN[:1], "call"),
        ([PLAIN[0], (JOIN, kernel_call((3, 1), number=1))], "call"),
        ([(FILL, write(C, signal=3)), PLAIN[1]], "call"),
        ([PLAIN[0], (JOIN, kernel_call())], "race"),
    ],
)
def test_a_site_must_become_one_memset_and_its_call(new, expected):
    assert kinds(compare(marked(CALL), new)) == [expected]


def after(old, new, origins):
    return kinds(regressions([subgraph(dve=old)], [subgraph(dve=new)], {"sg00": {"dve": origins}}))


def test_other_slots_must_survive_unchanged_and_in_order():
    assert after([write(A), NOP], [write(A), asm.event(), NOP], [0, 1, 1]) == []
    assert after([write(A), NOP], [write(B), NOP], [0, 1]) == ["lost-order"]
    assert after([write(A), NOP], [NOP], [1]) == ["lost-order"]
    assert after([write(A), NOP], [NOP, write(A)], [1, 0]) == ["lost-order"]
    dma = [load(A, 8), asm.extension_like_wait(1)]
    assert after(dma, [asm.event(), *dma], [0, 0, 1]) == []
    assert after(dma, [dma[0], asm.event(), dma[1]], [0, 1, 1]) == ["lost-order"]
    assert after([asm.hint(1), NOP], [asm.event(), asm.hint(2), NOP], [0, 0, 1]) == []
    assert after([asm.hint(1), NOP], [asm.event(), asm.hint(1), NOP], [0, 0, 1]) == ["lost-order"]


def test_the_last_wait_for_a_transfer_must_stay():
    assert after([load(A, 8), asm.event((8, 16))], [load(A, 8), asm.event()], [0, 1]) == [
        "lost-order"
    ]


def test_an_old_race_is_no_regression_but_unmodelled_synchronisation_is():
    racy = {"dve": ([write(C)],) * 2, "act": ([write(C), UNDECODED],) * 2}
    racy["sp"] = ([load(asm.Region(0x7000), 8)] * 2,) * 2
    assert compare(marked(CALL), PLAIN, **racy) == []
    equals = asm.slot(0xA4, (4, "BB", 1, 6))
    assert kinds(compare(marked(CALL), PLAIN, dve=([equals], [equals]))) == ["unknown"]
    assert kinds(compare(marked(CALL), PLAIN, dve=([equals], [NOP]))) == ["unknown"]


def test_a_call_in_a_loop_is_compared_in_both_turns():
    call = replace(CALL, outs=[A])
    top, end = [asm.label(1)], [asm.DRAIN, asm.clear(3, 3), asm.branch_below(0, 4, 1)]
    pool = [*top, *marked(call), *end]
    new = [(0, top[0]), (4, ZERO), (6, kernel_call((3, 1), 3)), *enumerate(end, 7)]
    assert compare(pool, new, [call]) == []
    hoisted = [new[1], new[0], *new[2:]]
    assert compare(pool, hoisted, [call]) != []
