"""The checker on compiler output, as it is and with one wait changed."""

from dataclasses import replace

import pytest
from support.neff.checking import kinds, real_subgraphs, with_slot
from support.neff.files import REAL_NEFFS

from gpsimd_compiler.neff.checker import check, hangs, regressions

MUTATED = ("matmul_small", "nki_attn_v6", "nki_moe_v6b")


def waits(graph, field):
    return [
        (engine, index, slot)
        for engine, stream in graph.streams.items()
        for index, slot in enumerate(stream)
        if getattr(slot, field) is not None
    ]


def first_computing_wait_for_a_transfer(graph):
    """Waits in front of DMA slots often only free a semaphore, and not the data."""
    return next(
        (engine, index, slot)
        for engine, index, slot in waits(graph, "wait")
        if slot.wait.semaphore >= 8 and engine in ("act", "dve", "pe")
    )


@pytest.mark.parametrize("name", REAL_NEFFS)
def test_real_neffs_are_safe(name):
    assert check(real_subgraphs(name.removesuffix(".neff"))).verdict == "safe"


def test_each_wait_of_the_small_matmul_for_another_lane_matters():
    graph = real_subgraphs("matmul_small")[0]
    changed = [each for each in waits(graph, "wait") if each[2].opcode != 0xA4]
    assert len(changed) >= 6
    for engine, index, slot in changed:
        broken = with_slot(graph, engine, index, slot.with_wait(None))
        assert check([broken]).verdict == "unsafe", (engine, index)


@pytest.mark.parametrize("name", MUTATED)
def test_removing_a_wait_for_a_transfer_is_caught(name):
    graph = real_subgraphs(name)[0]
    engine, index, slot = first_computing_wait_for_a_transfer(graph)
    broken = with_slot(graph, engine, index, slot.with_wait(None))
    assert "race" in kinds(check([broken]).findings)
    assert kinds(regressions([graph], [broken], {})) == ["lost-order"]
    assert regressions([graph], [graph], {}) == []


@pytest.mark.parametrize("name", MUTATED)
def test_raising_a_wait_past_its_supply_hangs(name):
    graph = real_subgraphs(name)[0]
    engine, index, slot = waits(graph, "wait")[-1]
    raised = slot.with_wait(slot.wait._replace(value=1 << 20))
    assert hangs([with_slot(graph, engine, index, raised)])[0].slots[0][:2] == (engine, index)


def test_raising_a_wait_within_its_supply_can_close_a_cycle():
    graph = real_subgraphs("matmul_small")[0]
    index, slot = next((i, slot) for engine, i, slot in waits(graph, "wait") if engine == "act")
    last = max(slot.wait.value for engine, _, slot in waits(graph, "wait") if engine == "act")
    raised = slot.with_wait(slot.wait._replace(value=last))
    assert "is stuck at" in hangs([with_slot(graph, "act", index, raised)])[0].message


def test_second_waits_count():
    graph = real_subgraphs("nki_attn_v6")[0]
    ignored = {
        engine: tuple(slot.with_second_wait(None) if slot.second_wait else slot for slot in stream)
        for engine, stream in graph.streams.items()
    }
    assert "race" in kinds(check([replace(graph, streams=ignored)]).findings)
    engine, index, slot = waits(graph, "second_wait")[-1]
    removed = with_slot(graph, engine, index, slot.with_second_wait(None))
    assert "race" in kinds(check([removed]).findings)
    raised = slot.with_second_wait(slot.second_wait._replace(value=1 << 20))
    assert hangs([with_slot(graph, engine, index, raised)])[0].slots[0][:2] == (engine, index)
