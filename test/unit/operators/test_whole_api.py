"""The parts of gp:: that only hand-written operators use, on both runners."""

import itertools
import subprocess

import ml_dtypes
import numpy as np
import pytest
from unit.operators.support import call

from gpsimd_compiler.diagnostics import CheckError, InputError
from gpsimd_compiler.sim.operators import OperatorLibrary
from gpsimd_compiler.sim.operators.compiling import RUNTIME
from gpsimd_compiler.sim.operators.tools import HOST_COMPILER


@pytest.fixture
def api(library, on):
    return library("whole_api.cpp", on)


def test_all_reduces(api):
    words = np.uint32([[5], [2**32 - 7], [2**31], [0], [2**31 - 1], [9], [1], [2**30]])
    numbers = np.float32([[1e8], [1], [-1e8], [1], [0.25], [3e8], [-3e8], [0.5]])
    signed = words.view(np.int32)
    folded = np.float32([np.cumsum(numbers)[-1], numbers.max()]).view(np.uint32)
    row = np.int64([words.sum(), words.max(), signed.max(), signed.min(), *folded]) % 2**32
    assert call(api, "reduce", [words, numbers], (8, 6)).tolist() == [row.tolist()] * 8


def test_identity_and_diagnostics(api):
    rows = [[core, 1, 192, 0, 4 if core == 7 else 8, 7, 1, 1, 1] for core in range(8)]
    assert call(api, "identity", [], (8, 9)).tolist() == rows


def test_correct_uses_of_the_lock_raise_no_alarm(api):
    assert sorted(call(api, "claim_slots", [], (1, 800))[0]) == list(range(800))
    assert call(api, "poll_for_others", [], (1, 1)).item() == 255
    assert call(api, "wait_for_holder", [], (1, 1)).item() == 128


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("forget_lock", "core 5 writes partition 0, byte 256 of the scratch tile"),
        ("write_after_unlock", "core 1 writes partition 0, byte 260 of the scratch tile"),
        ("lock_twice", "core 0 asks for the lock that it already holds"),
        ("unlock_only", "core 0 unlocks without holding the lock"),
        ("keep_lock", "core 0 returns while it holds the lock"),
        (
            "barrier_under_lock",
            "core 1 waits for the lock, but core 0 holds it and waits in c.barr",
        ),
        ("spin_on_flag", "timed out: it spins on partition 0, byte 256 of the scratch tile"),
        ("mix_reductions", "but core 2 waits in c.allreduce_min"),
    ],
)
def test_mistakes_in_cooperation(api, name, words):
    with pytest.raises(CheckError, match=words) as caught:
        call(api, name, [], (1, 1))
    assert caught.value.fix


@pytest.mark.parametrize(
    "dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32", "float16", ml_dtypes.bfloat16]
)
def test_any_tile_converts_through_f32(api, dtype):
    numbers = np.random.default_rng(0).uniform(-6e4, 6e4, (9, 5)).astype(np.float32)
    is_integer = np.issubdtype(dtype, np.integer)
    expected = (numbers.astype(np.int64) if is_integer else numbers).astype(dtype)
    assert call(api, "convert", [numbers], (9, 5), dtype).tobytes() == expected.tobytes()
    back = call(api, "convert", [expected], (9, 5), np.float32)
    np.testing.assert_array_equal(back, expected.astype(np.float32))


def test_tiles_of_16_bit_floats(api):
    brains = np.float32([[1.5], [-300], [1e-6], [0]]).astype(ml_dtypes.bfloat16)
    halves = call(api, "bf16_to_f16", [brains], (4, 1), np.float16)
    np.testing.assert_array_equal(halves, brains.astype(np.float32).astype(np.float16))


def test_soft_float_and_math(api):
    special = [0, -1, 1e-42, 1e30, np.inf, np.nan]
    single = np.float32([*special, *np.random.default_rng(0).normal(0, 4, 122)])
    found = call(api, "functions", [single[:, None]], (128, 14), np.float32).T
    x = single.astype(np.float64)
    with np.errstate(all="ignore"):
        exact = [np.sqrt(x), np.floor(x), np.ceil(x), np.trunc(x), x / 2.0**130, x * x - single**2]
        gelu = x / (1 + np.exp(-np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)))
        close = [np.exp(x), np.log(x), np.tanh(x), np.sin(x), np.cos(x), 1 / np.sqrt(x)]
        close = np.float32([*close, 1 / (1 + np.exp(-x)), gelu])
        np.testing.assert_array_equal(found[:6], np.float32(exact))
    np.testing.assert_allclose(found[6:], close, rtol=2.0**-22, atol=2.0**-148)


def test_printf_reaches_standard_error_and_the_ring(api, capsys):
    ring = call(api, "print", [], (1, 6))
    lines = [
        "-5 -2147483648 4294967295 abc ABC é z 100%"
        "|   42|42   |-0042|  ab|7|-1099511627776|0x10|%q|%",
        "end".rjust(1000),
    ]
    assert capsys.readouterr() == ("", "".join(f"[print, core 3] {line}\n" for line in lines))
    written = len("\n".join(lines).encode()) + 1
    assert ring.tolist() == [[0x4B4C4F47, 1024, written, 3, 3, ord("d")]]


def test_printf_survives_a_failure(api, capsys):
    with pytest.raises(CheckError, match="operator print_and_fail: core 0 returned status 8"):
        call(api, "print_and_fail", [], (1, 1))
    assert capsys.readouterr().err == "[print_and_fail, core 0] last words of 0\n"


@pytest.mark.xtensa
def test_compiler_helpers(library):
    def expected(a, b):
        low, first = a % 2**32, (a & -a).bit_length()
        wide = [a * b % 2**64, -a % 2**64, int.from_bytes(a.to_bytes(8, "little"), "big")]
        order = [(x >= y) + (x > y) for x, y in [(a ^ 2**63, b ^ 2**63), (a, b)]]
        ones = [a.bit_count(), a.bit_count() % 2]
        ends = [64 - a.bit_length(), first - 1 if a else 64, first]
        words = [32 - low.bit_length(), (low & -low).bit_length()]
        return [*np.array(wide, np.uint64).view(np.uint32), *order, *ones, *ends, *words]

    values = [0, 1, 2**31, 2**32, 2**63, 2**64 - 1, 0x0123456789ABCDE0, 0xFEDCBA9800000000]
    pairs = list(itertools.product(values, values))
    rows = np.array(pairs, np.uint64).view(np.uint32)
    found = call(library("whole_api.cpp", "xtensa"), "helpers", [rows], (len(pairs), 15))
    assert found.tolist() == [expected(a, b) for a, b in pairs]


@pytest.mark.xtensa
def test_unused_parts_take_no_room(library):
    plain = library("vadd_i32.cpp", "xtensa")
    assert plain.code_bytes < 2048
    assert plain.data_bytes < 1024


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("GPSIMD_OP(op) { call->status = call->core * 0.5f; }", "uses float or double"),
        ("double half(double x) { return x / 2; }", "uses float or double"),
        ("GPSIMD_OP(op) { volatile long double x = call->core; x = x * x; }", "float or double"),
        ("typedef int v4 __attribute__((vector_size(16)));", "uses vector types"),
    ],
)
def test_float_and_vector_code_is_refused(source, on, text, words):
    path = source(text)
    with pytest.raises(InputError, match=words) as caught:
        OperatorLibrary.build([path], on)
    assert caught.value.where.file == str(path)


def test_the_c_header_is_c(tmp_path):
    text = r"""
        #include <gpsimd/gpsimd.h>
        void gp_print_words(const char *format, const uint64_t *words, uint32_t count) {
          gp_receipt_user(0, count == 3 && words[0] == 7 && words[1] >> 40 && words[2] == 9);
        }
        volatile gp_receipt_record gp_receipt;
        int main(void) {
          gp_printf("%-3d%% %llx %p %", 7, 1ull << 40, (void *)9);
          return !gp_receipt.user[0];
        }
    """
    flags = ["-xc", "-std=gnu11", "-Wall", "-Werror", f"-I{RUNTIME / 'include'}"]
    command = [*HOST_COMPILER.require(), *flags, "-", "-o", tmp_path / "program"]
    subprocess.run(command, input=text, text=True, check=True)
    assert subprocess.run([tmp_path / "program"]).returncode == 0
