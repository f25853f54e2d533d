"""What cannot be offloaded stays as it is, with its reason and the flag that would unlock it."""

import numpy as np
import pytest
from support.frontend import nisa, nl, tile
from support.regions import Case, Offloaded, integers, scalar, stored, tiled
from xdsl.context import Context

import gpsimd_nki as gp
from gpsimd_compiler.assumptions import Assumption, Unproven
from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.pipeline import deciding_passes


def binary(t, operator, dtype="int32"):
    result, words = tile(*t.shape, dtype=dtype), t.view(getattr(nl, dtype))
    nisa.tensor_tensor(result, words, words.ap([[4, 8], [-1, 4]], 3), operator)
    return result


def into(instruction, dtype="int32", lanes=4, **options):
    def body(t):
        instruction(result := nl.ndarray((8, lanes), getattr(nl, dtype), nl.sbuf, **options), t)
        return result

    return body


def through_psum(t):
    nisa.tensor_scalar(there := tile(8, 4, dtype="float32", buffer="psum"), t, nl.add, 1)
    nisa.tensor_copy(t, there)
    return t


def in_place(instruction):
    return lambda t: (instruction(t), t)[1]


def after_a_loop(t):
    nl.fori_loop(0, 2, lambda _: nisa.memset(t[:, :1], 1))
    return scalar(t, nl.bitwise_xor, 5)


def tiny_product(dst, t):
    nisa.tensor_scalar(dst, t, nl.multiply, 1e-45, engine=nisa.engine.scalar)


OBSTACLES = {
    "shift count": lambda t: binary(t, nl.left_shift),
    "16-bit integers is shifted": lambda t: scalar(t.view(nl.int16), nl.left_shift, 1),
    "different widths": lambda t: scalar(t, nl.bitwise_and, 1, "int16"),
    "does not fit in 8 bits": lambda t: scalar(t.view(nl.int8), nl.bitwise_and, 256),
    "may be a NaN": lambda t: scalar(t.view(nl.float32), nl.add, 1, "int32"),
    "NaN may be converted": into(lambda dst, t: nisa.tensor_copy(dst, t.view(nl.float32))),
    "floating-point work": into(nisa.reciprocal, "float32"),
    "0.0 and -0.0": lambda t: scalar(t, nl.maximum, -0.0, "float32"),
    "may be subnormal": into(tiny_product, "float32"),
    "copied on the Scalar": into(lambda dst, t: nisa.tensor_copy(dst, t, nisa.engine.scalar)),
    "sum may be rounded": into(lambda dst, t: nisa.tensor_reduce(dst, nl.add, t, 1), lanes=1),
    "depends on its order": into(lambda d, t: nisa.tensor_reduce(d, nl.subtract, t, 1), lanes=1),
    "no operator is generated": into(lambda d, t: nisa.affine_select(d, [[1, 4]], -1, t, 5)),
    "has a name": into(lambda dst, t: nisa.tensor_scalar(dst, t, nl.add, 1, name="step")),
    "predicated copy converts": in_place(
        lambda t: nisa.tensor_copy_predicated(t, 2**24 + 1, t.view(nl.uint32))
    ),
    "partly overlaps": in_place(lambda t: nisa.tensor_scalar(t[:, 1:], t[:, :3], nl.add, 1)),
    "written twice": in_place(
        lambda t: nisa.tensor_scalar(t.ap([[4, 8], [0, 2]]), t[:, 2:], nl.add, 1)
    ),
    "cannot reach PSUM": through_psum,
    "run-time loop": after_a_loop,
}

UNLOCKED = {
    Assumption.UINT32_WRAPS: lambda t: binary(t, nl.multiply, "uint32"),
    Assumption.EXACT_INT_COMPARE: lambda t: binary(t, nl.less),
    Unproven.PLACED_TILES: into(
        lambda dst, t: nisa.tensor_scalar(dst, t, nl.bitwise_xor, 5), address=(0, 4096)
    ),
}


def offloaded(body, offload="always", **promises):
    return Offloaded(tiled(lambda t, top: body(t), integers(8, 4), **promises), offload).check()


@pytest.mark.parametrize("reason", OBSTACLES)
def test_an_obstacle_is_named(reason):
    result = offloaded(OBSTACLES[reason])
    assert not result.calls
    assert any(reason in given for given in result.reasons), result.reasons


@pytest.mark.parametrize("name", UNLOCKED)
def test_a_flag_unlocks_it(name):
    (remark,) = offloaded(UNLOCKED[name]).declined
    assert remark.flag.data == f"--{'unproven' if isinstance(name, Unproven) else 'assume'} {name}"
    allowed = offloaded(UNLOCKED[name], assume=[name])
    assert (len(allowed.calls), allowed.reasons) == (1, [])


def test_auto_declines_work_that_does_not_pay_for_a_call():
    (remark,) = offloaded(lambda t: scalar(t, nl.bitwise_xor, 5), "auto").declined
    assert (remark.reason.data, remark.flag.data) == (
        "too little work to pay for a call",
        "--offload always",
    )
    assert remark.price[0] < remark.price[1]


def test_a_region_of_constants_needs_no_call():
    def kernel(table):
        index, rows = tile(8, 1), tile(8, 2)
        nisa.memset(index, 3)
        nisa.dma_copy(rows, table.ap([[2, 8], [1, 2]], vector_offset=index))
        return stored(rows)

    result = Offloaded(Case(kernel, {"table": integers(16, 2)}, ["table"])).check()
    assert result.reasons == ["its operands are all constants, so a call has no input"]


def test_tables_that_overfill_the_data_memory_are_declined():
    def kernel(x, tables):
        results = []
        for column in range(3):
            index, row = scalar(nl.load(x), nl.bitwise_and, 511), tile(8, 1)
            nisa.dma_copy(row, tables.ap([[3, 8], [1, 1]], column, vector_offset=index))
            results.append(stored(row))
        return tuple(results)

    case = Case(kernel, {"x": integers(8, 1), "tables": integers(512, 3)}, ["tables"])
    result = Offloaded(case).check()
    assert len(result.calls) == 2
    assert ["7168 bytes of data" in reason for reason in result.reasons] == [True]


def test_operators_that_overfill_the_code_memory_are_declined():
    def body(t, top):
        for step in range(8):
            nisa.tensor_tensor(t, t, scalar(t, nl.right_shift, 1 + (top >> step) % 31), nl.add)
        return t

    result = Offloaded(tiled(body, integers(90, 16), height=1)).check()
    assert result.calls
    assert result.reasons
    assert all("65536 bytes of code" in reason for reason in result.reasons)


def test_a_call_whose_tiles_overfill_sbuf_is_declined():
    def body(t, top):
        nisa.tensor_scalar(t, t, nl.bitwise_xor, 5)
        return t

    result = Offloaded(tiled(body, np.zeros((1, 40000), np.int32))).check()
    assert ["of an SBUF partition" in reason for reason in result.reasons] == [True]


@pytest.mark.parametrize("written", [255, 256])
def test_written_calls_count_towards_the_limit_of_sites(written):
    def kernel(x):
        for _ in range(written):
            gp.call("mine", ins=[], outs=[tile(8, 1)])
        return stored(scalar(nl.load(x), nl.bitwise_xor, 5))

    module = Case(kernel, {"x": integers(8, 4)}).module()
    for step in deciding_passes("always"):
        step.apply(Context(), module)
    assert written + len(list(irregular.maps(module))) == 256


@pytest.mark.parametrize(
    ("operator", "operand", "rounds"), [(nl.multiply, 0.3, True), (nl.bitwise_xor, 5, False)]
)
def test_wide_work_says_if_rounding_adds_to_its_price(operator, operand, rounds):
    case = tiled(lambda t, top: scalar(t, operator, operand), integers(128, 512))
    (reason,) = Offloaded(case, "auto").reasons
    assert reason.startswith("wide work") and ("rounding" in reason) == rounds


@pytest.mark.parametrize(
    ("moduli", "frozen", "known"),
    [
        (np.array([1009, 16_000_057], np.int32), True, True),
        (np.array([1009, 2**32 - 5], np.uint32), True, True),
        (np.array([3.5, -7], np.float32), True, True),
        (np.array([1009, 0], np.int32), True, False),
        (np.array([1009, 7], np.int32), False, False),
    ],
)
def test_only_a_reciprocal_of_constants_is_folded(moduli, frozen, known):
    def kernel(x, moduli):
        inverse, quotient = tile(8, 2, dtype="float32"), tile(8, 2)
        nisa.reciprocal(inverse, nl.load(moduli.ap([[0, 8], [1, 2]])))
        nisa.tensor_tensor(quotient, nl.load(x), inverse, nl.multiply)
        return stored(quotient), stored(scalar(inverse.view(nl.int32), nl.bitwise_xor, 1))

    inputs = {"x": integers(8, 2), "moduli": moduli[None]}
    result = Offloaded(Case(kernel, inputs, ["moduli"] if frozen else [])).check()
    assert any("--freeze moduli" in call.premises for call in result.calls) == known
