"""Chains of small gathers, in kernels that have no other irregular work."""

import pytest
from support.frontend import nisa, nl
from support.kernels import lookup_chains
from support.regions import Case, Offloaded, built

import gpsimd_compiler
from gpsimd_compiler.cli.display import show_explained
from gpsimd_compiler.driver.operator_calls import CompiledCalls
from gpsimd_compiler.passes.editing.remarks import stands_for
from gpsimd_compiler.sim.interpreter import BoundsError


def absorbed(result):
    return [call.instructions_replaced for call in result.calls if "in a table" in call.found]


@pytest.mark.parametrize(
    ("name", "calls"),
    [
        ("page_walk", [16, 16]),
        ("linked_list", [12, 12, 12]),
        ("find_roots", [12, 12, 12]),
        ("codebook", [17, 17]),
        ("transposed_indices", [8]),
    ],
)
def test_each_hop_of_all_tiles_is_a_call_that_pays(name, calls):
    result = Offloaded(getattr(lookup_chains, name)(), "auto").check()
    assert absorbed(result) == calls == [call.instructions_replaced for call in result.calls]


def test_always_ignores_the_price_and_keeps_the_order_of_scatters():
    case = lookup_chains.last_seen()
    priced, forced = (Offloaded(case, offload).check() for offload in ("auto", "always"))
    assert absorbed(priced) == [12]
    assert [each.flag.data for each in priced.declined] == ["--offload always"]
    assert absorbed(forced) == [12, 24]
    with built([forced], "host") as library:
        forced.check_results(CompiledCalls(library))
    assert Offloaded(case, "never").reasons == ["offloading is turned off"] * 2


def test_one_tile_that_follows_links_is_left_alone():
    result = Offloaded(lookup_chains.linked_list(rows=128, hops=8))
    assert not result.calls
    assert "each waits for the last" in result.reasons[0]


@pytest.mark.parametrize("hop", range(3))
def test_a_link_out_of_bounds_stays_an_error(hop):
    case = lookup_chains.linked_list(rows=300)
    place = case.inputs["starts"][-1]
    for _ in range(hop):
        place = case.inputs["links"][place[0]]
    place[0] = len(case.inputs["links"])
    result = Offloaded(case).check()
    assert isinstance(result.expected, BoundsError)
    assert absorbed(result) == [3, 3, 3]


def with_a_region(case):
    """Gathers are stacked, and loads joined, only in a kernel that has a call."""

    def kernel(links, starts):
        mixed = nl.ndarray((1, 1), nl.uint32)
        nisa.tensor_scalar(mixed, nl.load(links[:1]), nl.bitwise_xor, 5)
        nisa.dma_copy(out := nl.ndarray((1, 1), nl.uint32, nl.shared_hbm), mixed)
        return out, case.function(links, starts)

    return Case(kernel, case.inputs)


SHORT_TILES = with_a_region(lookup_chains.linked_list(128, hops=2, nodes=20_000, height=32))


def test_the_same_hop_of_short_tiles_is_stacked():
    result = Offloaded(SHORT_TILES).check()
    assert [count for count in map(stands_for, result.kernel.body.ops) if count > 1] == [4, 4, 4]
    result.check_printing()


def test_the_user_is_told_what_became_of_the_dmas(capsys):
    case = SHORT_TILES
    result = gpsimd_compiler.compile(case.function, case.inputs, offload="always", verify=False)
    merged = result.to_json()["merged_dmas"]
    counts = [(each["kind"], each["before"], each["after"]) for each in merged]
    assert counts == [("loads", 4, 1), ("gathers", 8, 2)]
    assert all("lookup_chains.py:" in each["innermost_source"] for each in merged)
    assert len(result.sites) == 1
    show_explained(result, as_json=False)
    for text in (capsys.readouterr().out, result.files["report.html"].decode()):
        assert "4 loads joined into one DMA" in text
        assert "8 gathers stacked into 2 DMAs" in text
        assert merged[0]["source"] in text
