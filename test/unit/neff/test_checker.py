"""Each rule, with a program that breaks it and a neighbour that does not."""

import json
import random
from dataclasses import replace

import pytest
from support.neff import assembler as asm
from support.neff.checking import (
    NOP,
    UNDECODED,
    A,
    B,
    C,
    found,
    kernel_call,
    kinds,
    load,
    read,
    site_of,
    store,
    subgraph,
    synced,
    write,
)  # fmt: skip

from gpsimd_compiler.neff.checker import check, hangs, regressions


def test_a_race_names_both_slots():
    report = check([subgraph(dve=[write(A)], pe=[NOP, read(A)])])
    (race,) = report.findings
    assert (report.verdict, [slot[:2] for slot in race.slots]) == (
        "unsafe",
        [("dve", 0), ("pe", 1)],
    )
    assert "dve[0] writes SBUF p0..127 0x4000 (64 bytes) and pe[1] reads" in str(report)
    assert json.loads(json.dumps(report.to_json()))["findings"][0]["slots"][1]["index"] == 1


def test_a_wait_covers_the_signaller_and_its_earlier_slots_only():
    dve = [write(A), write(B, signal=6), write(C, signal=6)]
    assert found(dve=dve, pe=[asm.event((6, 1)), read(A), read(B)]) == []
    assert found(dve=dve, pe=[read(C, (6, 1))]) == ["race"]
    assert found(dve=dve, pe=[asm.event((6, 1), (6, 2)), read(C)]) == []


def test_order_passes_through_a_third_engine():
    streams = {"dve": [write(A, signal=6)], "pe": [read(A, (4, 1))]}
    assert found(act=[synced(NOP, (6, 1), 4)], **streams) == []
    assert found(act=[synced(NOP, None, 4)], **streams) == ["race"]


def test_a_signal_once_inputs_are_read_covers_no_write():
    early = [asm.patched(asm.add("", "", B, A).code, (6, "BB", 3, 6))]
    assert found(dve=early, act=[write(A, (6, 1))]) == []
    assert found(dve=early, pe=[read(B, (6, 1))]) == ["race"]


def test_reads_do_not_conflict_and_one_engine_only_warns():
    assert found(dve=[read(A)], pe=[read(A)]) == []
    report = check([subgraph(dve=[write(A), read(A)])])
    assert (report.verdict, kinds(report.findings)) == ("safe", ["warning"])
    assert found(dve=[write(A, signal=6), read(A, (6, 1))]) == []


def test_a_later_write_of_a_part_does_not_hide_the_rest():
    half = replace(A, dims=((1, 8),))
    act, rest = [write(half, (6, 1), 4)], replace(half, offset=A.offset + 32)
    assert found(act=act, dve=[write(A, signal=6)], sp=[read(rest, (4, 1))]) == []
    assert found(act=[write(A, signal=4), write(half, (4, 1))], sp=[read(rest)]) == ["race"]


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (asm.Region(0x4004, ((2, 8),), partitions=32), []),
        (asm.Region(0x4008, ((2, 8),), partitions=32), ["race"]),
        (asm.Region(0x4008, ((2, 8),), first=32, partitions=32), []),
        (asm.Region(0x4048, ((-2, 3),), partitions=32), ["race"]),
    ],
)
def test_strided_bytes_are_exact(other, expected):
    even = asm.Region(0x4000, ((2, 8),), partitions=32)
    assert found(dve=[write(even)], act=[write(other)]) == expected


def test_only_matmuls_may_accumulate_in_psum():
    psum = asm.Region(0x2000000, dtype="float32")
    matmul = asm.patched(read(A), (0, "B", 2), (39, "B", 128), (48, psum.operand()))
    assert found(pe=[matmul, matmul]) == []
    assert found(pe=[matmul], dve=[read(psum)]) == ["race"]


def test_pointer_scalars_and_register_loads_are_reads():
    assert found(dve=[write(A)], act=[asm.add_scalars("", "", B, C, A, 0).code]) == ["race"]
    assert found(dve=[write(A)], act=[asm.add_scalars("", "", B, C, 1.0, 0).code]) == []
    for region, expected in ((A, ["race"]), (B, [])):
        to_register = asm.slot(0xCE, (12, "BxBBII", 9, 1, 1, 0, region.offset))
        assert found(dve=[write(A)], pool=[to_register]) == expected


def test_a_gather_reads_its_indices():
    gather = [asm.patched(load(B, 8), (15, "B", 1)), asm.slot(0xDA, (1, "BBxI", 0, 128, A.offset))]
    assert found(dve=[write(A)], pool=gather) == ["race"]
    assert found(dve=[write(C)], pool=gather) == []
    assert found(pool=gather[:1]) == ["unknown"]


def test_a_transfer_is_done_only_when_its_semaphore_is_full():
    pool = [synced(load(A, 8), signal=3)]
    assert found(pool=pool, pe=[read(A, (8, 16))]) == []
    assert found(pool=pool, pe=[read(A, (8, 15))]) == ["race"]
    assert found(pool=pool, pe=[read(A, (3, 1))]) == ["race"]
    assert found(pool=[*pool, asm.DRAIN, read(A)]) == ["race"]


def test_transfers_finish_in_order_within_a_queue_only():
    assert found(pool=[load(A, 8), load(B, 9)], pe=[read(A, (9, 16))]) == []
    assert found(pool=[load(A, 8), load(B, 24)], pe=[read(A, (24, 16))]) == ["race"]


def test_reusing_the_semaphore_of_a_running_transfer_warns():
    assert found(pool=[load(A, 8), load(B, 8)]) == ["warning"]
    assert found(pool=[load(A, 8), load(B, 8, (8, 16))]) == []


def test_a_trigger_moves_what_its_descriptor_says():
    descriptor = {"from": "x", "from_off": 0, "from_sizes": [8], "from_steps": [1]}
    descriptor |= {"to": "SB", "to_off": A.offset, "to_sizes": [4, 2], "to_steps": [1, 1 << 19]}
    dma = {"sp": [{"id": 7, "queue": "q1", "semaphore": 31, "desc": [descriptor]}]}
    sp = [asm.slot(0xC1, (12, b"q1"), (48, "I", 7))]
    assert found(dma=dma, sp=sp, pe=[read(A, (31, 16))]) == []
    assert found(dma=dma, sp=sp, pe=[read(A.rows(2, 1))]) == ["race"]
    assert found(dma=dma, sp=sp, pe=[read(A.rows(1, 1))]) == []
    assert found(sp=sp, pe=[read(A, (31, 16))]) == ["unknown"]


def test_hbm_conflicts_go_by_address():
    def spill(variable, semaphore):
        return [asm.patched(store(A, semaphore), (44, "B", variable))]

    assert found(pool=[store(A, 8)], sp=[store(A, 24, offset=8191)]) == ["race"]
    assert found(pool=[store(A, 8)], sp=[store(A, 24, offset=8192)]) == []
    assert found(pool=spill(3, 8), sp=spill(4, 24)) == ["race"]
    assert found(pool=spill(3, 8), sp=spill(5, 24)) == []
    assert found(pool=spill(99, 8)) == ["unknown"]


def test_a_run_time_offset_is_unknown_only_if_it_could_conflict():
    def from_table(index, wait=None):
        return [asm.patched(load(B, 24, wait), (20, "HxB", index, 0x28))]

    assert found(pool=[store(A, 8)], sp=from_table(0)) == ["unknown"]
    assert found(pool=[store(A, 8)], sp=from_table(0, (8, 16))) == []
    assert found(pool=[store(A, 8)], sp=from_table(1)) == []


def test_a_hang_shows_the_wait_and_its_supply():
    assert hangs([subgraph(dve=[write(A, signal=6)], pe=[read(A, (6, 1))])]) == []
    (short,) = hangs([subgraph(dve=[write(A, signal=6)], pe=[read(A, (6, 2))])])
    assert short.message == "pe[0] waits for S[6] >= 2, but all signals add up to 1"
    cycle = hangs([subgraph(dve=[synced(NOP, (5, 1)), write(A, None, 6)], pe=[read(A, (6, 1), 5)])])
    assert "dve[1] would release it, and that engine is stuck at dve[0]" in cycle[1].message


def test_several_signallers_must_be_ordered_or_all_awaited():
    dve = [write(A, signal=7)]
    assert found(dve=dve, act=[write(B, signal=7)], pe=[read(B, (7, 1))]) == ["unknown"]
    assert found(dve=dve, act=[write(B, signal=7)], pe=[read(A, (7, 2))]) == []
    assert found(dve=dve, act=[write(B, (7, 1), 7)], pe=[read(A, (7, 1))]) == []


def together(*parts):
    """A list is the same slots for every engine, and a dictionary gives some engines their own."""
    return {
        engine: [
            code
            for part in parts
            for code in (part.get(engine, []) if isinstance(part, dict) else part)
        ]
        for engine in asm.ENGINES
    }


FENCE = [asm.DRAIN, asm.BARRIER]
RESET = [FENCE, {"sp": [asm.clear(3, 6)]}, [asm.BARRIER]]
HANDOVER = {"dve": [write(A, signal=6)], "pe": [read(A, (6, 1))]}


def test_a_barrier_needs_every_engine_and_a_drain():
    first, second = {"dve": [write(A)]}, {"pe": [read(A)]}
    assert found(**together(first, FENCE, second)) == []
    assert found(**together(first, [asm.BARRIER], second)) == ["race"]
    assert found(**together(FENCE) | {"sp": []}) == ["hang"]


def test_a_core_barrier_joins_the_subgraphs():
    barrier = asm.slot(0xD8, (16, "I", 60))
    first = subgraph(pool=[store(A, 8), synced(barrier, (8, 16))])
    assert check([first, subgraph("sg01", pool=[barrier, store(A, 8)])]).findings == ()
    assert kinds(check([first, subgraph("sg01", pool=[store(A, 8), barrier])]).findings) == [
        "warning"
    ]
    assert kinds(hangs([first, subgraph("sg01")])) == ["hang"]


def test_a_clear_restarts_the_counts_that_it_names():
    assert found(**together(HANDOVER, *RESET, HANDOVER)) == []
    late = {"dve": [write(A, signal=6)], "pe": [read(A, (6, 2))]}
    assert found(**together(HANDOVER, *RESET, late)) == ["hang"]
    assert found(**together(HANDOVER, FENCE, {"sp": [asm.clear_mask([5, 7])]}, late)) == []


@pytest.mark.parametrize(
    ("parts", "outcome"),
    [
        ([{"dve": [write(A, signal=6)]}, [asm.BARRIER], RESET[1]], "may arrive afterwards"),
        ([HANDOVER, {"sp": [synced(asm.clear(6, 6), (6, 1))]}], "may miss the count"),
        ([FENCE, {"pool": [asm.clear(6, 6)], "dve": [write(A, signal=6)]}], "may be lost"),
        (
            [
                HANDOVER,
                FENCE,
                {"sp": [asm.clear(6, 6), write(B, None, 6)]},
                {"pe": [read(B, (6, 1))]},
            ],
            "may pass on the old count",
        ),
    ],
)
def test_a_clear_must_be_ordered_with_both_periods(parts, outcome):
    races = [each for each in check([subgraph(**together(*parts))]).findings if each.kind == "race"]
    assert any(outcome in race.message for race in races)


def test_a_loop_is_checked_across_its_back_edge():
    top, back = [asm.label(1)], [asm.branch_below(0, 4, 1)]
    assert found(**together(top, HANDOVER, *RESET, back)) == []
    assert "race" in found(**together(top, HANDOVER, back))
    assert found(**together(top, HANDOVER)) == []


def test_a_loop_may_test_at_its_top():
    top = [asm.label(1), asm.branch_below(0, 4, 2)]
    back = [asm.slot(0xA9, (48, "i", 1)), asm.label(2)]
    assert found(**together(top, HANDOVER, *RESET, back)) == []
    assert "race" in found(**together(top, HANDOVER, back))
    assert found(**together(top[:1], back)) == ["unknown"]


def test_a_forward_branch_is_checked_both_ways():
    skip, end = asm.branch_below(0, 4, 1), asm.label(1)
    assert found(dve=[skip, write(A, signal=6), end], pe=[read(A, (6, 1))]) == ["hang"]
    assert found(dve=[skip, write(A), end, synced(NOP, None, 6)], pe=[read(A, (6, 1))]) == []
    assert found(dve=[skip]) == ["unknown"]


CALL = asm.Call(0, [A], [B])
ZERO = write(CALL.scratch, signal=3)


def with_call(*pool, kernels=("op__s0",), **streams):
    return found(pool=pool, kernels=kernels, sites=[site_of(CALL)], **streams)


def test_a_call_needs_zeroed_scratch_and_an_entry():
    assert with_call(ZERO, kernel_call((3, 1))) == []
    assert with_call(ZERO, kernel_call()) == ["race"]
    assert with_call(kernel_call()) == ["call"]
    assert with_call(asm.patched(ZERO, (40, "I", 1)), kernel_call((3, 1))) == ["call"]
    assert with_call(asm.patched(ZERO, (56, "H", 255)), kernel_call((3, 1))) == ["call"]
    assert with_call(ZERO, kernel_call((3, 1), number=1)) == ["call", "unknown"]
    assert with_call(ZERO, dve=[kernel_call((3, 1))]) == ["call"]
    assert with_call(ZERO, kernel_call((3, 1)), kernels=("other__s0",)) == ["unknown"]


def test_a_call_uses_its_tiles_until_it_is_done():
    pool = ZERO, kernel_call((3, 1), 3)
    assert with_call(*pool, dve=[write(A, (3, 2))], pe=[read(A), read(B, (3, 2))]) == ["race"]
    assert with_call(*pool, dve=[write(A, (3, 2))], pe=[read(B, (3, 2))]) == []
    assert with_call(*pool, pe=[read(A)]) == []
    assert with_call(*pool, pe=[read(B, (3, 1))]) == ["race"]
    assert with_call(*pool, read(A), write(A)) == ["race", "warning"]


def test_markers_are_found_and_lone_constants_are_not():
    markers = [synced(op.code, (3, n) if n else None, 3) for n, op in enumerate(CALL.markers())]
    assert found(pool=markers) == ["marker"]
    assert found(pool=markers[:1]) == []


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (UNDECODED, "the operands of MAX8 are not decoded"),
        (asm.patched(read(A), (19, "B", 0x80)), "in a register"),
        (asm.slot(0xA4, (4, "BB", 1, 6)), "wait mode 1"),
        (asm.slot(0xA4, (6, "BB", 25, 6)), "update mode 25"),
        (asm.slot(0xB0, (12, "B", 3)), "clear mode 3"),
        (asm.slot(0xD3), "PSEUDO_FUNCTION_CALL"),
        (synced(NOP, (1, 1)), "not modelled"),
    ],
)
def test_what_is_not_modelled_is_not_proven(code, cause):
    report = check([subgraph(dve=[code] * 50)])
    assert report.verdict == "not-proven"
    assert len(report.findings) <= 2 and cause in report.findings[0].message


def test_long_lists_are_cut():
    assert "(and 49 more like it)" in str(check([subgraph(dve=[UNDECODED] * 50)]))
    writes = [write(asm.Region(0x4000 + 64 * n)) for n in range(50)]
    findings = check([subgraph(dve=writes, act=writes)]).findings
    assert (len(findings), findings[-1].message) == (21, "30 more are not shown")


def test_random_streams_never_raise():
    rng, verdicts = random.Random(0), set()
    opcodes = bytes.fromhex("02 21 41 43 49 85 a0 a2 a9 a9 b0 c1 cc cc ce d4 d4 d5 d8 da dd")

    def stream(zeros):
        def byte():
            return 0 if rng.random() < zeros else rng.choice([1, 5, 16, 19, rng.randrange(256)])

        count = rng.randrange(8)
        return [bytes([rng.choice(opcodes), *(byte() for _ in range(63))]) for _ in range(count)]

    for zeros in (0, 0.3, 0.8, 0.95) * 50:
        graphs = [subgraph(**{engine: stream(zeros) for engine in asm.ENGINES})]
        report = check(graphs)
        verdicts.add(report.verdict)
        assert str(report) and json.dumps(report.to_json())
        assert "lost-order" not in kinds(regressions(graphs, graphs, {}))
    assert verdicts == {"unsafe", "not-proven"}
