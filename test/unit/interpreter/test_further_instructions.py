"""activate2, exponential, statistics, topk, rare operators and types, and what is not evaluated."""

import math
import statistics

import pytest
from unit.interpreter.support import NAN, Data, U, empty, f32, i32, nisa, nl, once, run, tile

from gpsimd_compiler.frontend.stand_in import MODULES

ncc = MODULES["nki.collectives"]
RESET, REDUCE = nisa.reduce_cmd.reset_reduce, nisa.reduce_cmd.reduce


@pytest.mark.parametrize(
    ("op0", "op1", "flags", "expected"),
    [
        ("multiply", "add", {}, [5, -7]),
        ("multiply", "subtract", {}, [1, -11]),
        ("multiply", "subtract", {"reverse1": True}, [-1, 11]),
        ("multiply", "bypass", {}, [3, -9]),
        ("add", "bypass", {}, [4, 0]),
        ("subtract", "bypass", {}, [-2, -6]),
        ("subtract", "bypass", {"reverse0": True}, [2, 6]),
        ("bypass", "bypass", {}, [1, -3]),
        ("add", "multiply", {}, [U, U]),
    ],
)
def test_activate2_stages(op0, op1, flags, expected):
    operators = getattr(nl, op0), getattr(nl, op1)
    seen = once("activate2", "float32", nl.copy, f32(1, -3), 3.0, f32(2), *operators, **flags)
    assert seen.known == expected


def test_prelu_takes_a_slope_for_each_partition():
    data, slopes = f32([4, -4], [4, -4]), f32([0.5], [2])
    seen = once("activate2", "float32", nl.prelu, data, 0, 0, nl.bypass, nl.bypass, slopes)
    assert seen.known == [[4, -2], [4, -8]]


@pytest.mark.parametrize(
    ("operator", "first", "expected"),
    [("add", 7, 8), ("minimum", 7, -2), ("abs_max", 7, 7), ("abs_max", -7, U), ("abs_min", 1, 1)],
)
def test_activate2_shares_the_accumulators_of_activation(operator, first, expected):
    def body():
        total, op = empty("float32", 1, 1), getattr(nl, operator)
        a, b = tile(f32(first)), tile(f32(3, -2))
        nisa.activation(a, nl.copy, a, reduce_op=op, reduce_cmd=RESET)
        stages = 0, 0, nl.bypass, nl.bypass
        nisa.activate2(b, nl.copy, b, *stages, reduce_op=op, reduce_res=total, reduce_cmd=REDUCE)
        return total

    assert run(body).known == [expected]


def test_exponential_subtracts_and_sums():
    def body():
        x, total = tile(f32(3, 2, -math.inf)), empty("float32", 1, 1)
        nisa.exponential(x, x, tile(f32(3)), total, nisa.reduce_cmd.load_reduce, 10.0)
        return x, total

    values, total = run(body)
    assert values.known == pytest.approx([1, 1 / math.e, 0])
    assert total.known == pytest.approx([11 + 1 / math.e])


def test_bn_stats_treats_even_and_odd_elements_apart():
    assert once("bn_stats", "float32", f32(1, 10, 2, 30, 6), shape=(1, 6)).known == [
        *(3, 3, 4 + 1 + 9),
        *(2, 20, 100 + 100),
    ]
    assert once("bn_stats", "float32", f32(5), shape=(1, 6)).known == [1, 5, 0, 0, U, 0]


def test_bn_aggr_gives_the_mean_and_variance_of_all_the_pieces():
    values = [1, 10, 2, 30, 6, -4]

    def body():
        x, stats = tile(f32(values, [U, *values[1:]])), empty("float32", 2, 12)
        nisa.bn_stats(stats[:, :6], x[:, :5])
        nisa.bn_stats(stats[:, 6:], x[:, 5:])
        nisa.bn_aggr(x[:, :2], stats)
        return x[:, :2]

    expected = [statistics.mean(values), statistics.pvariance(values)]
    assert run(body).known == [pytest.approx(expected), [U, U]]


def test_topk_searches_the_list_that_sixteen_partitions_share():
    first = [*range(16), 50, 3, 40, *[99] * 13]
    second = [7, 9, 7, *[0] * 29]

    def body():
        rows = [[each[row], each[row + 16]] for each in (first, second) for row in range(16)]
        values, indices = empty("bfloat16", 32, 2), empty("uint32", 32, 2)
        nisa.topk(values, indices, tile(Data(rows, "bfloat16")), 19)
        return values, indices

    values, indices = run(body)
    assert values.known == [[40, 50]] * 16 + [[7, 9]] * 16
    assert indices.known == [[18, 16]] * 16 + [[U, 1]] * 16


@pytest.mark.parametrize(
    ("name", "floats", "integers"),
    [
        ("divide", [3.5, -3.5, 3], [U, U, 3, U]),
        ("mod", [1, 1, 0], [1, 1, 0, U]),
        ("fmod", [1, -1, 0], [1, -1, 0, U]),
    ],
)
def test_division_is_defined_for_integers_only_where_float32_is_exact(name, floats, integers):
    op = getattr(nl, name)
    assert once("tensor_scalar", "float32", f32(7, -7, 6), op, 2).known == floats
    operands = i32(7, -7, 6, 2**24 + 1), i32(2, 2, 2, 2)
    assert once("tensor_tensor", "int32", *operands, op).known == integers


def test_unary_operators():
    assert once("tensor_scalar", "int32", f32(0, 2, NAN), nl.logical_not, None).known == [1, 0, 0]
    assert once("tensor_scalar", "float32", f32(2), nl.bypass, 9, op1=nl.add, operand1=1).known == [
        3
    ]


def test_tensor_scalar_may_lack_its_first_operator():
    seen = once("tensor_scalar", "float32", f32(-2, 2), None, None, op1=nl.maximum, operand1=1)
    assert seen.known == [1, 2]


def test_a_reduction_may_overwrite_its_source_only_with_one_result_for_each_partition():
    def body():
        one, two = tile(f32(1, 2, 3, 4)), tile(f32(1, 2, 3, 4))
        nisa.tensor_reduce(one[:, 2:3], nl.add, one, 1)
        nisa.tensor_reduce(two[:, 2:4], nl.add, two.reshape((1, 2, 2)), 2)
        return one, two

    one, two = run(body)
    assert (one.known, two.known[3]) == ([1, 2, 10, 4], U)


def test_packed_types_are_moved_and_cleared_but_never_taken_for_integers():
    def body():
        source = tile(i32(0x01020304)).view(nl.float8_e5m2_x4)
        packed, numbers = empty("float8_e5m2_x4", 1, 3), empty("uint32", 1, 2)
        nisa.tensor_copy(packed[:, :1], source)
        nisa.memset(packed[:, 1:2], 0)
        nisa.memset(packed[:, 2:], 1)
        nisa.tensor_copy(numbers[:, :1], source)
        nisa.tensor_scalar(numbers[:, 1:], source, nl.add, 1)
        return packed.view(nl.int32), numbers

    packed, numbers = run(body)
    assert (packed.known, numbers.known) == ([0x01020304, 0, U], [U, U])
    assert "a packed type is converted" in numbers.why


def test_a_scale_is_defined_only_for_a_power_of_two():
    def body():
        scales = empty("float8_e8m0fnu", 1, 3)
        nisa.tensor_copy(scales, tile(f32(1, 0.25, 3)))
        return scales.view(nl.uint8)

    assert run(body).known == [127, 125, U]


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda dst, src: nisa.dropout(dst, src, 0.5), "random numbers"),
        (lambda dst, src: nisa.rand2(dst, 0.0, 1.0), "random numbers"),
        (lambda dst, src: nisa.quantize_mx(empty("uint32", 1, 1), src, dst), "not evaluated"),
        (lambda dst, src: ncc.all_reduce([src], [dst], [[0, 1]], nl.add), "other ranks"),
        (lambda dst, src: nisa.register_store(dst, ncc.rank_id()), ""),
    ],
)
def test_what_is_not_evaluated_spoils_exactly_what_it_writes(call, reason):
    def body():
        x = tile(i32(1, 2, 3))
        call(x[:, 1:2], x[:, :1])
        return x

    seen = run(body)
    assert seen.known == [1, U, 3]
    assert reason in seen.why


def test_matmul_tiling_does_not_change_the_product():
    keywords = {"tile_position": (32, 64), "tile_size": (32, 32), "shape": (2, 1), "buffer": "psum"}
    seen = once("nc_matmul", "float32", f32([1, 2], [3, 4]), f32([5], [6]), **keywords)
    assert seen.known == [[23], [34]]


def test_a_psum_tile_starts_its_own_sum_at_an_address_that_another_used():
    def body():
        first, second = (empty("float32", 1, 2, buffer="psum", address=(0, 0)) for _ in range(2))
        one = tile(f32(1))
        nisa.nc_matmul(first, one, tile(f32(100, 200)))
        nisa.nc_matmul(second[:, :1], one, tile(f32(1)))
        nisa.nc_matmul(second, one, tile(f32(2, 3)))
        return second

    assert run(body).known == [3, 3]


def test_a_placed_psum_tile_starts_its_sum_again_in_each_iteration_that_allocates_it():
    def body():
        result, two = empty("float32", 1, 1), tile(f32(2))

        def step(_):
            total = empty("float32", 1, 1, buffer="psum", address=(0, 0))
            nisa.nc_matmul(total, two, two)
            nisa.nc_matmul(total, two, two)
            nisa.tensor_copy(result, total)

        nl.fori_loop(0, 3, step)
        return result

    assert run(body).known == [8]
