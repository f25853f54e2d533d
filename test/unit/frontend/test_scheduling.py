"""`no_reorder`, `depends_on` and `with_schedule` are kept, printed back and respected."""

import pytest
from support.frontend import EXAMPLES, nisa, nl, round_trip, source_of, tile, traced
from support.regions import Case, Offloaded, integers, reparsed, scalar, stored

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects.nki.schedule import BACKWARD, PINNED, is_pinned
from gpsimd_compiler.frontend.kernel_file import load_kernel_file
from gpsimd_compiler.frontend.stand_in import MODULES
from gpsimd_compiler.frontend.tracer import trace

jit = MODULES["nki"].jit


def fill(value, name=None):
    return nisa.memset(tile(1, 1), value, name=name)


def mix(data):
    return scalar(scalar(data, nl.right_shift, 7), nl.bitwise_xor, 99)


def test_blocks_and_edges_print_back():
    def kernel():
        first = fill(1)
        for _ in range(2):
            with nl.no_reorder():
                second = fill(2)
                with nl.no_reorder():
                    tile(1, 1)[...] = 3
        first.depends_on(fill(4)).depends_on(second)
        nl.fori_loop(0, 2, lambda _: fill(5).depends_on(first, fill(6)))

    source = round_trip(kernel)
    assert (source.count("with nl.no_reorder():"), source.count(".depends_on(")) == (2, 4)
    assert source_of(reparsed(trace(kernel, {}))).count(".depends_on(") == 4


def test_a_schedule_becomes_edges():
    def kernel():
        for value, name in enumerate("abc"):
            fill(value, name)

    source = round_trip(jit(kernel).with_schedule([("a", ["b", "c"]), ("c", "b")]))
    edges = [line.strip() for line in source.splitlines() if "depends_on" in line]
    assert sorted(edges) == [
        "memset.depends_on(memset_1)",
        "memset.depends_on(memset_2)",
        "memset_2.depends_on(memset_1)",
    ]


def loop_in_a_block():
    with nl.no_reorder():
        nl.fori_loop(0, 2, fill)


def edge_out_of_a_loop():
    for _ in nl.dynamic_range(2):
        inner = fill(1)
    fill(2).depends_on(inner)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (loop_in_a_block, "no run-time loop inside nl.no_reorder"),
        (edge_out_of_a_loop, "found an edge across the end of a loop"),
        (lambda: fill(1).depends_on(tile(1, 1)), "expected another instruction"),
        (jit(lambda: fill(1, "a")).with_schedule([("a", "b")]), "in the schedule, found 'b'"),
    ],
)
def test_mistakes(kernel, message):
    with pytest.raises(InputError, match=message):
        traced(kernel)


def test_pinned_work_stays_and_the_report_says_why():
    def kernel(x):
        data = nl.load(x)
        with nl.no_reorder():
            return stored(mix(data))

    result = Offloaded(Case(kernel, {"x": integers(128, 6)})).check()
    assert not result.calls and result.reasons == [PINNED]


def test_a_call_moves_no_pinned_instruction_past_another():
    """One call for both tiles needs the second load early, which must take the fill with it."""

    def kernel(x, y):
        first = mix(nl.load(x))
        out = stored(first)
        with nl.no_reorder():
            fill(1)
            data = nl.load(y)
        return out, stored(mix(data))

    result = Offloaded(Case(kernel, {"x": integers(128, 6), "y": integers(128, 6)})).check()
    assert result.tiles == [(128, 128)]
    assert [op.instruction for op in result.kernel.walk() if is_pinned(op)] == [
        "memset",
        "dma_copy",
    ]
    result.check_printing()


def test_no_call_beside_an_edge_that_runs_backwards():
    def kernel(x):
        first = nisa.dma_copy(data := tile(128, 6), x)
        out = stored(mix(data))
        first.depends_on(fill(1))
        return out

    result = Offloaded(Case(kernel, {"x": integers(128, 6)}))
    assert not result.calls and BACKWARD in result.reasons


def in_order(sort):
    with nl.no_reorder():
        return sort()


def beside_a_backward_edge(sort):
    fill(1).depends_on(fill(2))
    return sort()


def beside_a_batched_index(sort):
    table = nl.ndarray((4, 4), nl.int32, nl.hbm)
    nl.load(table.ap([[4, 4], [1, 4]], vector_offset=nl.zeros((4, 2), nl.int32)))
    return sort()


@pytest.mark.parametrize(
    ("around", "reason"),
    [
        (lambda sort: sort(), None),
        (in_order, PINNED),
        (beside_a_backward_edge, BACKWARD),
        (beside_a_batched_index, "several columns"),
    ],
)
def test_an_idiom_is_declined_with_the_reason(around, reason):
    file = load_kernel_file(EXAMPLES / "argsort.py")
    inputs = file.inputs(0, {"keys": 16})
    case = Case(lambda **given: around(lambda: file.kernel(**given)), inputs, assume=file.assume)
    result = Offloaded(case, last="select-idioms")
    assert bool(result.calls) == (reason is None)
    assert reason is None or any(reason in each for each in result.reasons)


def test_named_loads_neither_stop_a_call_nor_are_joined():
    def kernel(x):
        data = tile(128, 6)
        for column in range(6):
            nisa.dma_copy(data[:, column], x[:, column : column + 1], name="load")
        return stored(mix(data))

    result = Offloaded(Case(kernel, {"x": integers(128, 6)})).check()
    assert len(result.calls) == 1 and source_of(result.module).count('name="load"') == 6


def test_a_guess_joins_no_call():
    def kernel(x):
        return stored(mix(nl.mean(nl.load(x), 1)))

    result = Offloaded(Case(kernel, {"x": integers(128, 4, most=99)}, ranges={"x": (0, 99)}))
    result.check()
    assert source_of(result.module).count("stands_for_nl_mean") == 2
    assert any("nl.mean" in reason and "our choice" in reason for reason in result.reasons)
