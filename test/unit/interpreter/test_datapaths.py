"""Which datapath an integer tile takes: native integers, raw bits or float32."""

import operator
from random import Random

import pytest
from unit.interpreter.support import (
    BIG,
    INT_MAX,
    INT_MIN,
    UINT_MAX,
    Data,
    U,
    empty,
    f32,
    i32,
    nearest,
    nisa,
    nl,
    once,
    random_words,
    run,
    saturated,
    signed,
    tile,
    u32,
)

ARITHMETIC = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
COMPARISONS = {
    "equal": operator.eq, "not_equal": operator.ne, "less": operator.lt, "less_equal": operator.le,
    "greater": operator.gt, "greater_equal": operator.ge, "maximum": max, "minimum": min,
}  # fmt: skip
BITWISE = {"bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor}
A, B = random_words(Random(1), 200), random_words(Random(2), 200)
PAIRS = list(zip(A, B, strict=True))


@pytest.mark.parametrize("engine", ["unknown", "gpsimd"])
@pytest.mark.parametrize("name", ARITHMETIC)
def test_int32_arithmetic_is_exact_and_wraps(name, engine):
    op, engine = getattr(nl, name), nisa.engine[engine]
    seen = once("tensor_tensor", "int32", i32(*A, INT_MAX), i32(*B, INT_MAX), op, engine)
    assert seen.known == [signed(ARITHMETIC[name](a, b)) for a, b in [*PAIRS, (INT_MAX, INT_MAX)]]
    assert seen.why == ""


@pytest.mark.parametrize("name", ARITHMETIC)
def test_the_vector_engine_rounds_operands_and_result_and_saturates(name):
    seen = once("tensor_tensor", "int32", i32(*A), i32(*B), getattr(nl, name), nisa.engine.vector)
    exact = [ARITHMETIC[name](int(nearest(a)), int(nearest(b))) for a, b in PAIRS]
    assert seen.known == [saturated(nearest(value)) for value in exact]


def test_psum_or_any_other_dtype_means_float32():
    odd, zero = i32(BIG + 1), i32(0)
    assert once("tensor_tensor", "int32", odd, zero, nl.add).known == [BIG + 1]
    assert once("tensor_tensor", "int32", odd, zero, nl.add, buffer="psum").known == [BIG]
    assert once("tensor_tensor", "int32", odd, Data([0], "int16"), nl.add).known == [BIG]


@pytest.mark.parametrize(
    ("dtype", "a", "b", "op", "fits", "wrapped"),
    [
        ("uint32", u32(UINT_MAX - 1, UINT_MAX), u32(1, 1), nl.add, UINT_MAX, 0),
        ("uint32", u32(5, 5), u32(5, 6), nl.subtract, 0, UINT_MAX),
        ("uint32", u32(65535, UINT_MAX), u32(65537, UINT_MAX), nl.multiply, UINT_MAX, 1),
        ("int32", u32(2**31, 2**31), i32(-1, 0), nl.add, INT_MAX, INT_MIN),
        ("uint32", i32(3, 3), i32(-3, -4), nl.add, 0, UINT_MAX),
    ],
)
def test_unsigned_overflow_is_undefined_unless_assumed(dtype, a, b, op, fits, wrapped):
    seen = once("tensor_tensor", dtype, a, b, op)
    assert (seen.known, seen.likely) == ([fits, U], [fits, wrapped])
    assert "overflows" in seen.why
    assert once("tensor_tensor", dtype, a, b, op, assume=["uint32-wraps"]).known == [fits, wrapped]


@pytest.mark.parametrize("name", COMPARISONS)
def test_native_comparisons_are_undefined_only_where_float32_disagrees(name):
    pairs = [*PAIRS, (BIG, BIG - 1), (BIG + 1, BIG), (BIG, BIG + 1), (-BIG - 1, 0), (INT_MAX, 0)]
    a, b = (i32(*column) for column in zip(*pairs, strict=True))
    function, op = COMPARISONS[name], getattr(nl, name)
    exact = [int(function(x, y)) for x, y in pairs]
    rough = [saturated(function(nearest(x), nearest(y))) for x, y in pairs]
    expected = [x if x == y else U for x, y in zip(exact, rough, strict=True)]
    assert U in expected
    seen = once("tensor_tensor", "int32", a, b, op)
    assert (seen.known, seen.likely) == (expected, exact)
    assert once("tensor_tensor", "int32", a, b, op, assume=["exact-int-compare"]).known == exact
    assert once("tensor_tensor", "int32", a, b, op, nisa.engine.vector).known == rough


def test_an_exact_minimum_still_has_to_fit():
    operands = i32(-1, 1), u32(UINT_MAX, UINT_MAX), nl.minimum
    assert once("tensor_tensor", "uint32", *operands, assume=["exact-int-compare"]).known == [U, 1]


def test_an_integer_power_is_defined_while_it_is_exact():
    seen = once("tensor_tensor", "int32", i32(3, 3, 2), i32(15, 16, -1), nl.power)
    assert seen.known == [14348907, U, U]


@pytest.mark.parametrize("name", BITWISE)
def test_bitwise_operators_are_exact(name):
    op, function = getattr(nl, name), BITWISE[name]
    seen = once("tensor_tensor", "int32", i32(*A), u32(*(b % 2**32 for b in B)), op)
    assert seen.known == [function(a, b) for a, b in PAIRS]
    for immediate in (0x80000001, -0x7FFFFFFF):
        seen = once("tensor_scalar", "int32", i32(*A), op, immediate)
        assert seen.known == [function(a, -0x7FFFFFFF) for a in A]
    seen = once("tensor_scalar", "int8", Data([-128, 85], "int8"), op, 0x0F)
    assert seen.known == [function(-128, 15), function(85, 15)]


def test_right_shifts_are_logical_and_left_shifts_truncate():
    counts = [count % 32 for count in range(len(A))]
    right = once("tensor_tensor", "int32", i32(*A), i32(*counts), nl.right_shift)
    assert right.known == [signed(a % 2**32 >> n) for a, n in zip(A, counts, strict=True)]
    left = once("tensor_tensor", "int32", i32(*A), i32(*counts), nl.left_shift)
    assert left.known == [signed(a << n) for a, n in zip(A, counts, strict=True)]
    assert once("tensor_scalar", "int32", i32(-1), nl.right_shift, 6).known == [0x03FFFFFF]


def test_two_bitvec_operators_with_reversal_and_a_tile_operand():
    data, masks = i32([0, 4], [1, 31]), i32([-1], [3])
    seen = once("tensor_scalar", "int32", data, nl.left_shift, 1, True, nl.bitwise_xor, masks)
    assert seen.known == [[-2, -17], [1, INT_MIN + 3]]
    assert once("tensor_scalar", "uint32", u32(1), nl.invert, None).known == [UINT_MAX - 1]


def test_undocumented_bitvec_cases():
    seen = once("tensor_tensor", "int32", i32(1, 1, 1), i32(31, 32, -1), nl.left_shift)
    assert seen.known == [INT_MIN, U, U]
    assert "shift count" in seen.why
    short = Data([4], "uint16")
    seen = once("tensor_scalar", "uint16", short, nl.right_shift, 1)
    assert (seen.known, seen.likely) == ([U], [2])
    seen = once("tensor_scalar", "uint32", short, nl.bitwise_or, 1)
    assert (seen.known, seen.likely) == ([U], [5])
    assert once("tensor_tensor", "uint16", short, u32(1), nl.bitwise_or).known == [U]
    assert once("tensor_scalar", "uint32", u32(1), nl.bitwise_or, 2**32).known == [U]


def test_scalar_arithmetic_is_float32_even_between_int32s():
    assert once("tensor_scalar", "int32", i32(*A), nl.add, 0).known == [
        saturated(nearest(a)) for a in A
    ]
    # The immediate is rounded first: 2^24 + 1 becomes 2^24.
    assert once("tensor_scalar", "int32", i32(BIG), nl.subtract, BIG + 1).known == [0]
    seen = once("scalar_tensor_tensor", "int32", i32(4096), nl.multiply, 4096, nl.add, i32(1))
    assert seen.known == [BIG]
    assert once("activation", "int32", nl.copy, i32(BIG + 3)).known == [BIG + 4]


@pytest.mark.parametrize("instruction", ["tensor_copy", "dma_copy"])
def test_copies_move_bits_or_convert_through_float32(instruction):
    assert once(instruction, "int32", i32(*A)).known == A
    assert once(instruction, "uint32", i32(-1, BIG + 1, INT_MAX)).known == [0, BIG, 2**31]
    assert once(instruction, "int32", u32(2**31, UINT_MAX, 7)).known == [INT_MAX, INT_MAX, 7]


def test_the_scalar_engine_may_copy_through_float32():
    seen = once("tensor_copy", "int32", i32(BIG, BIG + 1, BIG + 2, INT_MAX), nisa.engine.scalar)
    assert seen.known == [BIG, U, BIG + 2, INT_MAX]
    assert seen.likely[1] == BIG


def test_bit_moves_keep_nan_payloads_and_subnormals():
    patterns = [0x7F800001, 0xFFC12345, 0x00000001, 0x80000000]

    def body():
        source = tile(u32(*patterns)).view(nl.float32)
        copied, chosen, gathered, shuffled, selected = (empty("float32", 1, 4) for _ in range(5))
        column = empty("float32", 4, 1, buffer="psum")
        nisa.tensor_copy(copied, source)
        nisa.tensor_copy_predicated(chosen, copied, tile(u32(1, 1, 1, 1)))
        nisa.nc_n_gather(gathered, chosen, tile(u32(0, 1, 2, 3)))
        nisa.nc_stream_shuffle(shuffled, gathered, [0] * 32)
        nisa.affine_select(selected, [[0, 4]], 0, shuffled, 0.0)
        nisa.nc_transpose(column, selected)
        return column.view(nl.uint32)

    assert run(body).known == [[pattern] for pattern in patterns]


def test_iota_counts_from_the_tiles_first_partition():
    def body():
        part = empty("int32", 34, 6)[32:34, :]
        nisa.iota(part, [[10, 2], [-1, 3]], offset=BIG + 1, channel_multiplier=100)
        return part

    steps = [0, -1, -2, 10, 9, 8]
    assert run(body).known == [[BIG + 1 + row + step for step in steps] for row in (0, 100)]


def test_iota_casts_and_overflows():
    def iota(dtype, offset):
        return once("iota", dtype, [[1, 3]], offset, shape=(1, 3))

    assert iota("float32", BIG).known == [BIG, BIG, BIG + 2]
    assert iota("int8", 126).known == [126, 127, 127]
    assert iota("int32", INT_MAX - 1).known == [INT_MAX - 1, INT_MAX, U]
    assert iota("uint32", BIG).known == [BIG, U, BIG + 2]
    assert iota("uint32", BIG).likely[1] == BIG + 1
    assert iota("uint32", -1).known == [U, 0, 1]


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [
        ("int32", 0x12345679, 0x12345679),
        ("uint32", UINT_MAX, UINT_MAX),
        ("int16", 0.0, 0),
        ("float32", 0.1, nearest(0.1)),
        ("bfloat16", 257, 256),
        ("uint8", 256, U),
        ("uint32", -1, U),
    ],
)
def test_memset_is_typed(dtype, value, expected):
    assert once("memset", dtype, value, shape=(2, 2)).known == [[expected] * 2] * 2


def test_dma_compute_adds_integers_in_float32():
    def body():
        dst = empty("int32", 1, 2)
        nisa.dma_compute(dst, [tile(i32(BIG, 1)), tile(i32(1, 2)), tile(f32(0, 4))], nl.add)
        return dst

    assert run(body).known == [BIG, 7]
