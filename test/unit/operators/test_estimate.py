"""The static estimate: against the simulator, on loops that data decides, and as a judge."""

import runpy
from dataclasses import replace
from pathlib import Path

import pytest
from fuzz.kernels import RandomKernel
from support.regions import Offloaded, built
from xdsl.context import Context
from xdsl.dialects import arith, builtin, memref, scf, test
from xdsl.parser import Parser

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.dialects.module_target import set_target
from gpsimd_compiler.driver.operator_calls import CompiledCalls
from gpsimd_compiler.passes.analysis.cost import fastest_schedule, operator_cost
from gpsimd_compiler.passes.analysis.operator_cycles import estimate
from gpsimd_compiler.passes.chunk_wide_regions import ChunkWideRegions
from gpsimd_compiler.passes.schedule_operators import ScheduleOperators
from gpsimd_compiler.target import TRN3

FOLDER = Path(__file__).parents[3] / "benchmarks/cycle_cases"
GENERATED = runpy.run_path(str(FOLDER / "generated.py"))
CASES, written = GENERATED["CASES"], GENERATED["written"]
GHZ = TRN3.timing.gpsimd_ghz


@pytest.mark.xtensa
@pytest.mark.parametrize("name", CASES)
def test_within_a_quarter_of_the_simulator(name):
    estimated, simulated = GENERATED["compare"](CASES[name]())
    assert simulated > 0
    assert estimated == pytest.approx(simulated, rel=0.25)


@pytest.mark.xtensa
def test_random_kernels_within_a_quarter_of_the_simulator():
    results = {seed: Offloaded(RandomKernel(seed).case()) for seed in range(1000, 1008)}
    results = {seed: result for seed, result in results.items() if result.calls}
    assert len(results) >= 6
    for seed, result in results.items():
        with built([result], "xtensa") as library:
            result.check_results(calls := CompiledCalls(library))
        ns = {op.symbol: estimate(op, TRN3).ns for op in gpsimd.operators(result.module)}
        estimated = GHZ * sum(ns[call.callee] for call in result.calls)
        assert estimated == pytest.approx(calls.cycles, rel=0.25), seed


@pytest.mark.xtensa
def test_the_simulator_keeps_to_the_figures_that_it_was_fitted_on():
    rows = runpy.run_path(str(FOLDER / "published.py"))["rows"](TRN3.cycles)
    tiny, small_copy, _, barrier, *_ = (row for row in rows if row.is_fitted)
    for row in (tiny, small_copy, barrier):
        assert row.simulated == pytest.approx(row.device, rel=0.05), row.name


def cycles(body, **costs):
    """Of an operator in which %n and %flag depend on data. Every cost is 0 unless it is given."""
    context, tile = Context(), "!nki.tensor<int32[128, 256], sbuf>"
    for dialect in (builtin.Builtin, arith.Arith, memref.MemRef, scf.Scf, test.Test):
        context.load_dialect(dialect)
    context.load_dialect(nki.NKI)
    context.load_dialect(gpsimd.GPSIMD)
    fetch = (
        f"gpsimd.fetch %t[%zero size %one, %zero size 256], %m[%zero] : {tile}, memref<1x256xi32>"
    )
    body = body.replace("FETCH", fetch).replace("STORE", "memref.store %x, %m[%zero, %n] : MEM")
    text = f"""gpsimd.operator @f ins() outs(%t: {tile}) {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %m = memref.alloca() : MEM
      %x = memref.load %m[%zero, %zero] : MEM
      %n = arith.index_cast %x : i32 to index
      %flag = arith.cmpi eq, %n, %one : index
      {body}
    }}""".replace("MEM", "memref<1x256xi32>")
    (operator,) = gpsimd.operators(Parser(context, text).parse_module())
    given = dict.fromkeys(vars(TRN3.cycles), 0) | costs
    return GHZ * estimate(operator, replace(TRN3, cycles=replace(TRN3.cycles, **given))).ns


WHILE = "scf.while () : () -> () { scf.condition(%flag) } do { STORE\n scf.yield }"


@pytest.mark.parametrize(
    ("body", "stores"),
    [
        ("%a, %b = gpsimd.split 60\n scf.for %i = %a to %b step %one { STORE }", 8),
        ("%a, %b = gpsimd.split 4000000000\n scf.for %i = %a to %b step %one { STORE }", 5e8),
        ("scf.for %i = %one to %zero step %one { STORE }", 0),
        ("scf.for %i = %zero to %n step %one { STORE }", 16),
        ("scf.for %i = %zero to %n step %one { STORE } {gpsimd.trips = 2.5 : f64}", 2.5),
        (WHILE + " attributes {gpsimd.trips = 0.25 : f64}", 0.25),
        (WHILE + " attributes {gpsimd.trips = 1000 : i64}", 1000),
        ("scf.if %flag { STORE }", 0.5),
        ("scf.if %flag { STORE\n gpsimd.fail }", 0),
        ("scf.if %flag { STORE } else { STORE\n STORE } {gpsimd.taken = 0.1 : f64}", 1.9),
        ("%no = arith.cmpi ult, %one, %zero : index\n scf.if %no { STORE }", 0),
    ],
)
def test_trips_and_branches(body, stores):
    assert cycles(body, store=1) == pytest.approx(stores)


@pytest.mark.parametrize(("store", "each_trip"), [(300, 470), (900, 900)])
@pytest.mark.parametrize("trips", [3, 10**9])
def test_a_copy_overlaps_the_work_before_its_wait(store, each_trip, trips):
    body = f"""%end = arith.constant {trips} : index
      scf.for %i = %zero to %end step %one {{
        %ticket = FETCH
        scf.for %j = %zero to %one step %one {{ STORE }}
        gpsimd.wait for %ticket
      }}"""
    found = cycles(body, store=store, idma_fixed=400, idma_per_kb=70)
    assert found == pytest.approx(trips * each_trip)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("scf.if %flag { STORE } {gpsimd.taken = 1.5 : f64}", "a probability as gpsimd.taken"),
        (WHILE + ' attributes {gpsimd.trips = "many"}', "not negative as gpsimd.trips"),
        ('"test.op"() : () -> ()', "cycles are known, found test.op"),
    ],
)
def test_what_cannot_be_priced_is_refused(body, message):
    with pytest.raises(InputError, match=message):
        cycles(body)


def scheduled(module):
    ScheduleOperators().apply(Context(), module)
    (operator,) = gpsimd.operators(module)
    return operator


@pytest.mark.parametrize("name", ["lookups, 512 x 3", "wide, 128 x 1024"])
def test_the_price_is_that_of_the_operator_which_is_built(name):
    module = CASES[name]()
    (region,) = irregular.maps(module)

    def state():
        return str(module), [len(list(v.uses)) for op in module.walk() for v in op.results]

    before = state()
    cost = operator_cost(region)
    assert state() == before
    assert cost == estimate(scheduled(module), TRN3)


def test_a_map_without_inputs_has_no_price():
    module = written([8], "", "int32[2]", "%c = arith.constant 1 : i32\n irregular.yield %c : i32")
    assert operator_cost(irregular.maps(module)[0]) is None


def copying(lanes, numbers=None):
    module = written([128], f"%x: int32[{lanes}]", f"int32[{lanes}]", "irregular.yield %x : i32")
    set_target(module, TRN3.with_numbers("other", numbers or {}))
    return module


def test_blocks_follow_the_cost_of_copies():
    def blocks(**costs):
        module = copying(256, {f"cycles.{name}": cost for name, cost in costs.items()})
        return fastest_schedule(irregular.maps(module)[0]).blocks.blocks_per_core

    assert blocks(idma_per_kb=0) == 1 < blocks() < blocks(idma_per_kb=700)


def test_a_small_stack_gives_small_blocks_and_chunks():
    module = copying(2000, {"limits.stack_bytes": 12_000})
    (region,) = irregular.maps(module)
    assert operator_cost(region) is None
    ChunkWideRegions().apply(Context(), module)
    assert region.chunks > 1
    assert scheduled(module).stack_bytes <= 12_000 - TRN3.frame_bytes
