"""Registers, run-time loops and calls of operators."""

import numpy as np
import pytest
from unit.interpreter.support import (
    INT_MAX,
    UINT_MAX,
    Data,
    U,
    empty,
    f32,
    hbm,
    i32,
    nisa,
    nl,
    run,
    tile,
    u32,
)

import gpsimd_nki as gp
from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.sim.interpreter import steps


def loaded(view):
    register = nisa.register_alloc()
    nisa.register_load(register, view)
    return register


@pytest.mark.parametrize(
    ("data", "dtype", "expected"),
    [
        (i32(INT_MAX), "int32", INT_MAX),
        (u32(UINT_MAX), "int32", -1),
        (i32(-1), "uint32", UINT_MAX),
        (Data([200], "uint8"), "int16", 200),
        (Data([-1], "int8"), "int32", U),
        (i32(256), "uint8", U),
        (f32(0), "float32", 0),
        (f32(1), "int32", U),
        (i32(1), "float32", U),
        (i32(U), "int32", U),
    ],
)
def test_a_register_holds_32_bits(data, dtype, expected):
    def body():
        copy, dst = nisa.register_alloc(3), empty(dtype, 1, 1)
        nisa.register_move(copy, loaded(tile(data)))
        nisa.register_store(dst, copy)
        return dst

    assert run(body).known == [expected]


def summed(lower, upper, step=1):
    """The sum of 10^i over a loop, beside a tile that the loop does not write."""

    def body():
        powers, total = hbm(i32(*([10**i] for i in range(6)))), tile(i32(0, 7))

        def add(index):
            term = empty("int32", 1, 1)
            nisa.dma_copy(term, powers.ap([[1, 1], [1, 1]], scalar_offset=index))
            nisa.tensor_tensor(total[:, 0:1], total[:, 0:1], term, nl.add)

        nl.fori_loop(lower, loaded(tile(i32(upper))), add, step)
        return total

    return run(body)


def test_a_counted_loop():
    assert summed(1, 6, step=2).known == [101010, 7]
    assert summed(3, 3).known == summed(0, -1).known == [0, 7]


def test_an_undefined_bound_spoils_all_that_the_loop_writes():
    for lower in (0, 5):
        seen = summed(lower, U)
        assert seen.known == [U, 7]
        assert "number of iterations is undefined" in seen.why


def test_a_tile_of_a_loop_body_is_undefined_again_in_each_iteration():
    def body():
        result = empty("int32", 1, 1)

        def iteration(_):
            local = empty("int32", 1, 1)
            nisa.tensor_copy(result, local)
            nisa.memset(local, 9)

        nl.fori_loop(0, 2, iteration)
        return result

    seen = run(body)
    assert (seen.known, seen.likely) == ([U], [9])


def counted_down(start, by):
    def body():
        state = tile(i32(start, 0))

        def iteration(_):
            nisa.tensor_tensor(state, state, tile(i32(-by, 1)), nl.add)
            return loaded(state[:, 0:1])

        nl.while_loop(loaded(state[:, 0:1]), iteration)
        return state

    return run(body).known


def test_a_while_loop_tests_before_each_iteration():
    assert counted_down(12, by=3) == [0, 4]
    assert counted_down(0, by=3) == [0, 0]
    assert counted_down(U, by=1) == [U, U]


def test_a_loop_that_never_ends_is_stopped(monkeypatch):
    with pytest.raises(CheckError, match=f"counts from 0 to {INT_MAX}"):
        summed(0, INT_MAX)
    monkeypatch.setattr(steps, "LOOP_STEPS", 500)
    with pytest.raises(CheckError, match="end within 500 instructions") as raised:
        counted_down(1, by=0)
    assert raised.value.where.file.endswith("test_control.py")


def calling(source):
    def body():
        dst = empty("int32", 2, 3)
        gp.call("negate", ins=[source()], outs=[dst[:, 0:2]])
        return dst

    return body


def negate(op, memory):
    assert op.callee == "negate"
    source, dst = (memory[views[0].tensor] for views in (op.ins, op.outs))
    assert (dst.dtype, dst.shape) == (np.uint8, (2, 12))
    dst.view(np.int32)[:, 0:2] = -source.view(np.int32)[:, 0:2]


def test_a_handler_gets_whole_allocations_and_defines_the_outputs():
    body = calling(lambda: tile(i32([1, 2, U], [3, 4, U]))[:, 0:2])
    assert run(body, call=negate, strict_calls=True).known == [[-1, -2, U], [-3, -4, U]]


def test_a_handler_sees_a_placed_tile_without_its_neighbours():
    def placed():
        nisa.memset(empty("int32", 2, 8, address=(0, 0)), 1)
        source = empty("int32", 2, 2, address=(0, 8))
        nisa.memset(source[1:2, :], 2)
        return source

    assert run(calling(placed), call=negate).known == [[-1, -1, U], [-2, -2, U]]


def test_a_call_needs_a_handler():
    with pytest.raises(InputError, match="cannot run the operator 'negate'"):
        run(calling(lambda: tile(i32([1, 2], [3, 4]))))


def test_strict_calls_want_inputs_written_but_not_specified():
    def unspecified():
        source = empty("int32", 2, 2)
        nisa.rng(source)
        return source

    assert run(calling(unspecified), call=negate, strict_calls=True).known[0] == [-4, -4, U]
    with_a_hole = calling(lambda: tile(i32([1, 2], [U, 4])))
    assert run(with_a_hole, call=negate).known[0] == [-1, -2, U]
    with pytest.raises(CheckError, match=r"input 0 of 'negate' .* element \[1, 0\] never was"):
        run(with_a_hole, call=negate, strict_calls=True)
