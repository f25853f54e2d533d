"""The ranges of a kernel's tiles, and what they rest on."""

import numpy as np
import pytest
from support.frontend import nisa, nl, tile
from support.regions import Case

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.frontend.stand_in import MODULES
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.passes.analysis.kernel_ranges import KernelRanges

X = np.tile(np.int32([3, 5, 7, 9]), (8, 1))
ANY = [(-(2**31), 2**31 - 1)]


def last_facts(body, **promises):
    def kernel(x):
        body(nl.load(x), x)

    return KernelRanges(nki.only_kernel(Case(kernel, {"x": X}, **promises).module())).facts[-2]


def bounds(facts):
    return [one.signed for one in facts.result]


def double(t, x):
    nisa.tensor_tensor(t, t, t, nl.add)


@pytest.mark.parametrize(
    ("promises", "expected", "premises"),
    [
        ({}, ANY, set()),
        ({"ranges": {"x": (-1, 9)}}, [(-2, 18)], {"--range x=-1:9"}),
        ({"frozen": ["x"]}, [(6, 6), (10, 10), (14, 14), (18, 18)], {"--freeze x"}),
    ],
)
def test_ranges_come_from_promises_and_never_from_samples(promises, expected, premises):
    facts = last_facts(double, **promises)
    assert (bounds(facts), facts.premises) == (expected, premises)


def test_ranges_follow_lanes_through_views():
    def body(t, x):
        nisa.memset(t[:, 1:2], 100)
        nisa.tensor_copy(tile(8, 3), t.ap([[4, 8], [-1, 3]], 3))

    assert bounds(last_facts(body, frozen=["x"])) == [(9, 9), (7, 7), (100, 100)]


def test_a_promise_ends_where_the_kernel_writes():
    def body(t, x):
        nisa.memset(t, 1000)
        nisa.dma_copy(x[0:1], t[0:1])
        nisa.dma_copy(t, x)

    assert bounds(last_facts(body, frozen=["x"])) == [(3, 1000)]


@pytest.mark.parametrize(
    "write",
    [
        lambda dst, one: nisa.memset(dst, 1),
        lambda dst, one: nisa.iota(dst, [[0, 1]], offset=1),
        lambda dst, one: nisa.dma_copy(dst, one),
        lambda dst, one: nisa.tensor_copy(dst, one),
        lambda dst, one: nisa.tensor_tensor(dst, one, one, nl.multiply),
        lambda dst, one: nisa.tensor_copy_predicated(dst, one, one.view(nl.uint32)),
    ],
)
def test_a_write_at_a_run_time_offset_keeps_the_range_of_the_rest(write):
    def body(t, x):
        nisa.memset(one := tile(8, 1), 1)
        write(t.ap([[4, 8], [1, 1]], scalar_offset=one[0:1], indirect_dim=1), one)
        nisa.tensor_copy(tile(8, 4), t)

    assert bounds(last_facts(body, frozen=["x"])) == [(1, 9)]


def test_nothing_is_known_of_what_a_loop_writes():
    def body(t, x):
        nl.fori_loop(0, 3, lambda _: double(t, x))
        nisa.tensor_copy(tile(8, 4), t)

    assert bounds(last_facts(body, frozen=["x"])) == ANY


def test_nothing_is_known_after_a_write_of_another_width():
    def body(t, x):
        nisa.memset(t.view(nl.uint8)[:, 3:4], 1)
        nisa.tensor_copy(tile(8, 1), t[:, 0:1])

    assert bounds(last_facts(body, frozen=["x"])) == ANY


def test_nothing_is_known_of_a_result_that_overlaps_its_source():
    def body(t, x):
        nisa.tensor_scalar(t[:, 1:4], t[:, 0:3], nl.add, 1)

    assert last_facts(body, frozen=["x"]).result is None


@pytest.mark.parametrize(("most", "premises"), [(9, set()), (2**31, {"--assume uint32-wraps"})])
def test_an_assumption_is_a_premise_only_where_it_is_needed(most, premises):
    def body(t, x):
        nisa.tensor_scalar(t, t, nl.bitwise_and, most)
        double(t.view(nl.uint32), x)

    facts = last_facts(body, assume=["uint32-wraps"])
    assert (facts.obstacle, facts.premises) == (None, premises)


def test_nothing_is_known_of_elements_that_straddle_others():
    def body(t, x):
        first, second = (nl.ndarray((8, 4), nl.int32, nl.sbuf, address=(0, n)) for n in (0, 2))
        nisa.memset(first, 1)
        nisa.tensor_copy(tile(8, 1), second[:, :1])

    assert bounds(last_facts(body)) == ANY


def test_frozen_bytes_may_be_read_as_words_that_do_not_fill_them():
    def kernel(x):
        nisa.dma_copy(tile(1, 1), x.ap([[1, 1], [1, 1]], dtype=nl.int32))

    module = Case(kernel, {"x": np.uint8([[1, 1, 0, 0, 9]])}, ["x"]).module()
    assert bounds(KernelRanges(nki.only_kernel(module)).facts[-2]) == [(257, 257)]


@pytest.mark.parametrize(
    "write",
    [
        lambda t: MODULES["nki.collectives"].all_reduce([t], [t], [[0, 1]], nl.add),
        lambda t: nisa.sendrecv(t, t, 0, 0, 0),
        lambda t: nisa.dropout(t, t, 0.5),
        lambda t: nisa.quantize_mx(tile(8, 1), tile(8, 4), t),
        lambda t: nisa.activate2(t, nl.copy, t, 1, 0, nl.add, nl.bypass),
        lambda t: nisa.tensor_tensor(t, t, t, nl.mod),
        lambda t: nisa.tensor_scalar(t, t, nl.add, 1, op1=nl.divide, operand1=2),
        lambda t: nisa.tensor_scalar(t, t, nl.logical_not, None),
        lambda t: nisa.tensor_scalar(t, t, None, None, op1=nl.add, operand1=1),
        lambda t: nisa.activation(t, nl.floor, t),
        lambda t: nisa.memset(t.view(nl.float8_e5m2_x4), 0),
        lambda t: nisa.tensor_copy(t, t.view(nl.tfloat32)),
    ],
)
def test_what_has_no_semantics_is_not_lifted_and_leaves_nothing_known(write):
    def body(t, x):
        write(t)
        nisa.tensor_copy(tile(8, 4), t)

    assert last_facts(lambda t, x: write(t), frozen=["x"]).obstacle is not None
    assert bounds(last_facts(body, frozen=["x"])) == ANY


@pytest.mark.parametrize(("cores", "expected"), [(1, [(5, 5)]), (2, ANY)])
def test_nothing_is_known_of_hbm_that_another_core_may_have_written(cores, expected):
    def kernel():
        t, shared = tile(8, 4), tile(8, 4, buffer="shared_hbm")
        nisa.memset(t, 5)
        nisa.dma_copy(shared, t)
        nisa.dma_copy(t, shared)

    program = nki.kernels(trace(kernel, {}, cores=cores))[0]
    assert bounds(KernelRanges(program).facts[-2]) == expected
