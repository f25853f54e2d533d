"""Inputs and results, definedness by the byte, aliasing and notes."""

import inspect
import math
import tracemalloc
from random import Random

import numpy as np
import pytest
from unit.interpreter.support import (
    Data,
    U,
    empty,
    f32,
    i32,
    interpreter,
    nisa,
    nl,
    once,
    published,
    run,
    tile,
)

from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects.nki.table import INSTRUCTIONS
from gpsimd_compiler.sim.interpreter.exchange import WAITING
from gpsimd_compiler.sim.interpreter.instructions import EVALUATORS


def doubling(source, target, factor):
    loaded = empty("int32", 2, 3)
    nisa.dma_copy(loaded, source)
    nisa.tensor_scalar(loaded, loaded, nl.multiply, factor)
    nisa.dma_copy(target[0:1, :], loaded[1:2, :])
    return published(loaded), source


def doubling_inputs():
    source = np.array([[1, 2, 3], [4, 5, 6]], np.int32)
    return {"source": source, "target": np.full((2, 3), 9, np.int32), "factor": 2}


@pytest.mark.parametrize(
    "laid_out",
    [
        np.copy,
        np.asfortranarray,
        lambda array: array.repeat(2, axis=1)[:, ::2],
        lambda array: np.frombuffer(array.tobytes(), np.int32).reshape(2, 3),
        lambda array: array.astype(">i4"),
    ],
)
def test_runs_repeat_and_leave_their_inputs_alone(laid_out):
    plain = doubling_inputs()
    decoded = interpreter(doubling, plain)
    inputs = {name: laid_out(plain[name]) for name in ("source", "target")} | {"factor": 100}
    writable = inputs["source"].flags.writeable
    for _ in range(2):
        execution = decoded.run(inputs)
        doubled, source = execution.outputs
        assert doubled.values.dtype == np.int32
        assert doubled.values.tolist() == [[2, 4, 6], [8, 10, 12]]
        assert source.values.tolist() == [[1, 2, 3], [4, 5, 6]]
        assert list(execution.written) == ["target"]
        assert execution.written["target"].values.tolist() == [[8, 10, 12], [9, 9, 9]]
        assert doubled.defined.shape == source.defined.shape == (2, 3)
        assert doubled.defined.all() and source.defined.all()
    assert inputs["target"].tolist() == [[9, 9, 9]] * 2
    assert inputs["source"].flags.writeable == writable


@pytest.mark.parametrize(
    ("given", "found"),
    [
        ({"source": np.zeros((3, 2), np.int32)}, r"int32\[3, 2\]"),
        ({"source": np.zeros((2, 3), np.int64)}, r"int64\[2, 3\]"),
        ({"source": [1, 2]}, "a list"),
        ({}, "no such input"),
    ],
)
def test_a_wrong_input_is_named(given, found):
    with pytest.raises(
        InputError, match=rf"'source' to be an array of int32\[2, 3\], found {found}"
    ):
        interpreter(doubling, doubling_inputs()).run(given)


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_table_that_is_only_read_costs_no_memory():
    def kernel(table):
        index = tile(i32([999_999], [0]))
        return published(table.ap([[64, 2], [1, 64]], vector_offset=index)), table

    table = np.zeros((1_000_000, 64), np.int32)
    table[999_999, 63] = 7
    decoded = interpreter(kernel, {"table": table})
    assert peak_bytes(lambda: decoded.run({"table": table})) < 200_000
    assert decoded.run({"table": table}).outputs[0].values[:, 63].tolist() == [7, 0]


def test_wide_tiles_need_no_index_arrays_and_dead_ones_are_freed():
    def kernel():
        current = empty("uint8", 128, 8192)
        nisa.memset(current, 1)
        for _ in range(20):
            previous, current = current, empty("uint8", 128, 8192)
            nisa.tensor_copy(current[:, 0:4096], previous[:, 0:8192:2])
            nisa.tensor_copy(current[:, 4096:8192], current[:, 0:4096])

    decoded = interpreter(kernel)
    # Two tiles and their status take 4 MB; the offsets of one operand would take as much again.
    assert peak_bytes(lambda: decoded.run({})) < 6 * 2**20


def test_fresh_memory_is_undefined_and_filled_as_the_simulator_fills_it():
    whole, real = run(lambda: (empty("int16", 1, 2), empty("bfloat16", 1, 1)))
    assert (whole.known, whole.likely, real.known) == ([U, U], [4, 4], [U])
    assert math.isnan(real.likely[0])
    assert "never written" in whole.why


def test_an_output_that_is_never_written_says_so():
    (result,) = interpreter(lambda: empty("int32", 2, buffer="shared_hbm")).run({}).outputs
    assert result.defined.tolist() == [False, False]
    assert "never written" in result.why[0]


def test_moves_carry_definedness_by_the_byte_and_arithmetic_by_the_element():
    def body():
        words = tile(Data([1, U, 3, 4, 5, 0, 0, 0], "uint8")).view(nl.int32)
        moved, added = empty("int32", 1, 2), empty("int32", 1, 2)
        nisa.tensor_copy(moved, words)
        nisa.tensor_tensor(added, words, words, nl.add)
        return moved.view(nl.uint8), added.view(nl.uint8), moved

    moved, added, whole = run(body)
    assert moved.known == [1, U, 3, 4, 5, 0, 0, 0]
    assert added.known == [U, U, U, U, 10, 0, 0, 0]
    assert whole.known == [U, 5]


def test_an_undefined_scalar_spoils_its_row():
    seen = once("tensor_scalar", "float32", f32([1, 2], [U, 4]), nl.add, f32([U], [1]))
    assert seen.known == [[U, U], [U, 5]]


def test_notes_are_distinct_and_name_the_line():
    line = inspect.currentframe().f_lineno + 5

    def body():
        data = tile(i32(1, 2))
        for _ in range(3):
            nisa.tensor_scalar(data[:, 0:1], data[:, 1:2], nl.left_shift, 40)
        return data

    seen = run(body)
    assert seen.known == [U, 2]
    assert seen.why.endswith(f"test_memory.py:{line}: tensor_scalar: a shift count outside 0 to 31")
    assert "\n" not in seen.why


def test_unwritten_memory_that_reaches_no_result_earns_no_note():
    seen = once("nc_n_gather", "int32", i32(1, U), Data([0, 0], "uint32"))
    assert (seen.known, seen.why) == ([1, 1], "")


@pytest.mark.parametrize(
    ("dst", "src", "expected"),
    [
        (slice(0, 4), slice(0, 4), [11, 12, 13, 14]),
        (slice(0, 2), slice(2, 4), [13, 14, 3, 4]),
        (slice(0, 4, 2), slice(1, 4, 2), [12, 2, 14, 4]),
        (slice(1, 4), slice(0, 3), [1, 11, U, U]),
        (slice(0, 2), slice(0, 4, 2), [11, 13, 3, 4]),
    ],
)
def test_only_a_partial_overlap_is_undefined(dst, src, expected):
    def body():
        data = tile(f32([1, 2, 3, 4], [1, 2, 3, 4]))
        nisa.tensor_scalar(data[:, dst], data[:, src], nl.add, 10.0)
        return data

    assert run(body).known == [expected] * 2


@pytest.mark.parametrize("seed", range(100))
def test_any_two_strided_views_of_one_tensor(seed):
    rng = Random(seed)
    pitch, views = rng.randint(-6, 6), []
    for _ in range(2):
        start, outer, inner = rng.randint(18, 24), rng.choice([pitch, pitch, 5]), rng.randint(-2, 2)
        places = [start + outer * i + inner * j for i in range(3) for j in range(2)]
        views.append(([[outer, 3], [inner, 2]], start, places))
    (*dst, written), (*src, read) = views

    def body():
        memory = published(tile(i32(*range(48))))
        nisa.dma_copy(memory.ap(*dst), memory.ap(*src))
        return memory

    # Each cell holds its own address, until another element of the copy writes over it.
    moved = [U if at in written[:i] + written[i + 1 :] else at for i, at in enumerate(read)]
    arrivals = [{v for v, to in zip(moved, written, strict=True) if to == at} for at in range(48)]
    expected = [U if len(vs) > 1 else next(iter(vs), at) for at, vs in enumerate(arrivals)]
    assert run(body).known == expected


@pytest.mark.parametrize(("index", "expected"), [(2, [3, 4, 3, 4]), (1, [U, 3, 3, 4])])
def test_overlap_through_a_run_time_offset(index, expected):
    def body():
        data = tile(i32(1, 2, 3, 4))
        moved = data.ap([[4, 1], [1, 2]], scalar_offset=tile(i32(index)), indirect_dim=1)
        nisa.tensor_copy(data[:, 0:2], moved)
        return data

    assert run(body).known == expected


def test_placed_tiles_alias_by_bytes():
    def body():
        words = empty("int32", 34, 2, address=(0, 8))
        nisa.memset(words, 0x00020001)
        halves = empty("int16", 2, 3, address=(32, 12))
        nisa.memset(halves[1:2, 0:1], 9)
        elsewhere = empty("int32", 34, 2, buffer="psum", address=(0, 8))
        nisa.memset(elsewhere, 0)
        return halves, words[31:34, 1:2]

    halves, words = run(body)
    assert (halves.known, halves.likely[0]) == ([[1, 2, U], [9, 2, U]], [1, 2, 4])
    assert words.known == [[0x00020001], [0x00020001], [0x00020009]]


def test_placed_tiles_can_partly_overlap_each_other():
    def body():
        first, second = (empty("int32", 1, 2, address=(0, start)) for start in (0, 4))
        nisa.memset(first, 1)
        nisa.tensor_copy(second, first)
        return second

    assert run(body).known == [1, U]


def test_an_instruction_that_is_not_evaluated_leaves_its_outputs_undefined():
    unevaluated = {name for name, row in INSTRUCTIONS.items() if row.module == "nki.isa"}
    assert unevaluated - EVALUATORS.keys() - WAITING.keys() == {
        *("rng", "rand2", "dropout", "set_rng_seed", "rand_set_state", "rand_get_state"),
        *("quantize_mx", "nc_matmul_mx"),
    }

    def body():
        data = tile(i32(1, 2, 3))
        nisa.rng(data[:, 0:2])
        return data

    seen = run(body)
    assert seen.known == [U, U, 3]
    assert "rng: it is not evaluated" in seen.why
