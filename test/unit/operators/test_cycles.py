"""The simulator's cycles, against small programs that were worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from unit.operators.programs import assembly_program
from unit.operators.support import SOURCES, call, tile

from gpsimd_compiler.sim.operators import OperatorLibrary
from gpsimd_compiler.target import TRN3

pytestmark = pytest.mark.xtensa

COSTS = replace(
    TRN3.cycles,
    **dict(issue=1, load=2, load_latency=7, store=4, multiply_latency=5, divide=23),
    **dict(taken_branch=11, call=13, sbuf_load=300, sbuf_store=40),
    **dict(idma_fixed=1000, idma_per_kb=100, barrier=5000, scan=7000, dispatch=0),
)
"""All different, so that no cost can stand in for another."""

PROGRAMS = {
    "add a5, a5, a5; add a5, a5, a5": 2,
    "l32i a5, a2, 0; l32i a6, a2, 4": 2 + 2,
    "l32i a5, a2, 0; add a6, a5, a5": 7 + 1,
    "l32i a5, a2, 0; nop; nop; add a6, a6, a5": 7 + 1,
    "l32i a5, a2, 0; movi a6, 5; addi a6, a6, 1": 2 + 1 + 1,
    "l32i a5, a2, 0; s32i a5, a1, 0": 7 + 4,
    "l32i a5, a2, 0; moveqz a5, a6, a6": 7 + 1,
    "mull a5, a6, a6; muluh a4, a6, a6": 1 + 1,
    "mull a5, a5, a5; mull a5, a5, a5; add a5, a5, a5": 5 + 5 + 1,
    "movi a6, 3; quou a5, a5, a6": 1 + 23,
    "bne a5, a5, 1f; nop; 1:": 1 + 1,
    "beq a5, a5, 1f; nop; 1:": 11,
    "j 1f; nop; 1:": 11,
    "movi a5, 3; 1: addi a5, a5, -1; bnez a5, 1b": 1 + 3 + 2 * 11 + 1,
    "movi a5, 9; loop a5, 1f; nop; 1:": 1 + 1 + 9,
    "call8 1f; j 2f; .p2align 2; 1: entry a1, 32; retw; 2:": 13 + 1 + 13 + 11,
}

OPERATORS = r"""
#include <gpsimd/gpsimd.hpp>

// Exactly one cycle a turn, for the turns in this core's row.
static void spin(uint32_t turns) {
  __asm__ volatile("loopnez %0, 1f; nop; 1:" : : "r"(turns) : "memory");
}
#define OPERATOR(name, body)                           \
  GPSIMD_OP(name) {                                    \
    gp::Call c(call);                                  \
    const auto tile = c.in<uint32_t>(0);               \
    const uint32_t turns = tile.load(c.core(), 0);     \
    [[maybe_unused]] const auto row = tile.row(c.core()); \
    [[maybe_unused]] uint32_t local[2][512];           \
    body;                                              \
  }
OPERATOR(alone, spin(turns); c.out<uint32_t>(0).store(c.core(), 0, 1))
OPERATOR(copy, c.dma(local[0], row, 2048); spin(turns); c.dma_wait_all())
OPERATOR(two_copies, const uint32_t first = c.dma(local[0], row, 2048); c.dma(local[1], row, 1024);
         c.dma_wait(first); spin(turns); c.dma_wait_all())
OPERATOR(barrier, spin(turns); c.barrier(); spin(1000 - turns))
OPERATOR(scan, c.exscan_add(turns))
"""


@pytest.fixture(scope="module")
def cycles(tmp_path_factory):
    path = tmp_path_factory.mktemp("cycles") / "op.cpp"
    path.write_text(OPERATORS)
    with OperatorLibrary.build([path], "xtensa") as library:

        def run(name, turns=0, **costs):
            rows = np.zeros((8, 512), np.uint32)
            rows[:, 0] = turns
            library.costs = replace(COSTS, **costs)
            library.call(name, [both := tile(rows)], [both])
            return library.last_cycles

        yield run


def test_instructions(tmp_path):
    settle = "movi a7, 9; loop a7, 9f; nop; 9:"
    cases = [
        f"{settle}; rsr a7, ccount; {program}; rsr a15, ccount; sub a4, a15, a7"
        for program in PROGRAMS
    ]
    (path := tmp_path / "program.cpp").write_text(assembly_program(cases))
    sources, flags = [SOURCES / "compute_rows.cpp", path], [f"-DOUTPUT_WORDS={len(cases)}"]
    with OperatorLibrary.build(sources, "xtensa", cflags=flags) as library:
        library.costs = COSTS
        found = call(library, "compute_rows", [np.ones((128, 8), np.uint32)], (128, len(cases)))
    # The first read of the counter takes a cycle too.
    assert dict(zip(PROGRAMS, (found[0] - 1).tolist(), strict=True)) == PROGRAMS


def test_a_call_lasts_from_dispatch_until_its_last_core_returns(cycles):
    assert cycles("alone", [5, 0, 0, 900, 0, 70, 0, 0], dispatch=50) == cycles("alone") + 950


def test_sbuf_accesses_block(cycles):
    assert cycles("alone", sbuf_load=400, sbuf_store=47) == cycles("alone") + 107


def test_a_copy_costs_a_fixed_part_and_its_bytes(cycles):
    assert cycles("copy", idma_fixed=1007, idma_per_kb=150) == cycles("copy") + 7 + 2 * 50


def test_a_wait_costs_only_what_is_left(cycles):
    assert cycles("copy", 800) == cycles("copy")
    assert cycles("copy", 5000) == cycles("copy", 5000, idma_fixed=0, idma_per_kb=0)


def test_copies_run_in_turn_and_a_ticket_waits_for_its_own(cycles):
    assert cycles("two_copies", idma_fixed=1010) == cycles("two_copies") + 2 * 10
    assert cycles("two_copies", 5000, idma_fixed=1010) == cycles("two_copies", 5000) + 10


def test_cores_meet_at_a_barrier(cycles):
    assert cycles("barrier", [0, 0, 600, 0, 0, 0, 0, 0]) == cycles("barrier") + 600


@pytest.mark.parametrize("name", ["barrier", "scan"])
def test_a_collective_costs_its_published_cycles_and_not_its_instructions(cycles, name):
    assert cycles(name) == cycles(name, **{name: 0}) + getattr(COSTS, name)
    assert cycles(name, idma_fixed=90_000, sbuf_store=9000) == cycles(name)
