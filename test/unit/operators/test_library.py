"""Building operators: bad input, missing tools, limits and the cache."""

import shutil
import subprocess
import tempfile
from dataclasses import replace

import numpy as np
import pytest
from unit.operators.support import call, tile

from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.sim.operators import OperatorLibrary, find_tools, xtensa_available
from gpsimd_compiler.sim.operators.compiling import LANGUAGE_FLAGS, RUNTIME, cached
from gpsimd_compiler.sim.operators.tools import HOST_COMPILER
from gpsimd_compiler.target import DTYPE_CODES, TRN3

STORE_VALUE = "GPSIMD_OP(op) { if (!call->core) gp::Call(call).out<int>(0).store(0, 0, VALUE); }"


def build_error(path, on, **options):
    with pytest.raises(InputError) as caught:
        OperatorLibrary.build([path], on, **options)
    assert caught.value.fix
    return caught.value


def test_flags_reach_the_compiler_and_nothing_is_left_behind(source, on, tmp_path, monkeypatch):
    scratch = tmp_path / "temporary files"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.chdir(tmp_path)
    path = source(STORE_VALUE)
    build_error(path, on)
    with OperatorLibrary.build([path], on, cflags=["-DVALUE=42"]) as library:
        assert call(library, "op", [], (1, 1)) == 42
    assert set(tmp_path.rglob("*")) == {path, scratch}


def test_only_xtensa_has_sizes_and_counts(library, on):
    working = library("working.cpp", on)
    count = working.call("write_nothing", [both := tile(np.zeros((1, 1), np.uint8))], [both])
    figures = [count, working.code_bytes, working.data_bytes]
    assert figures == [None] * 3 if on == "host" else min(figures) > 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("GPSIMD_OP(op) { missing(); }", "missing"),
        ("GPSIMD_OP(op) { int idle; }", "unused variable"),
        ("GPSIMD_OP(op) { gp::Call(call).in<void>(0); }", "void"),
    ],
)
def test_compile_error_has_its_line(source, on, text, words):
    path = source(text)
    error = build_error(path, on)
    assert error.where == SourceLine(str(path), 2)
    assert words in error.message


def test_undefined_function(source, on):
    path = source('extern "C" void absent(); GPSIMD_OP(op) { absent(); }')
    assert "uses absent, which" in build_error(path, on).message


def test_atomics_are_refused(source):
    path = source("GPSIMD_OP(op) { __atomic_fetch_add(&call->status, 0, __ATOMIC_SEQ_CST); }")
    assert "atomics, which the cores do not have" in build_error(path, "host").message


def test_bad_flag(source):
    assert "-fno-such-flag" in build_error(source(""), "host", cflags=["-fno-such-flag"]).message


def test_missing_source(tmp_path):
    assert build_error(tmp_path / "op.cpp", "host").where == SourceLine(str(tmp_path / "op.cpp"))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_source_in_utf16(tmp_path, encoding):
    (path := tmp_path / "op.cpp").write_text("// nothing yet\n", encoding)
    error = build_error(path, "host")
    assert (error.where, error.fix) == (SourceLine(str(path)), "save the file as UTF-8")


def test_sanitizers_need_the_host(source):
    assert "only on the host" in build_error(source(""), "xtensa", sanitize=True).message


@pytest.mark.parametrize("name", ["vadd", "memcpy", "gp_barrier"])
def test_unknown_operator(library, on, name):
    with pytest.raises(InputError, match=f"no operator named '{name}'; the C.. defines vadd_i32"):
        call(library("vadd_i32.cpp", on), name, [], (1, 1))


@pytest.mark.xtensa
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("GPSIMD_OP(op) { call->status = call->core * 0.5f; }", "float or double (__fixunssfsi"),
        ("gp::f32 start(1); GPSIMD_OP(op) { call->status = start.bits; }", "static constructor"),
        ("int a, *p = &a; GPSIMD_OP(op) { *p = 1; }", "pointer in initialised data"),
        ("uint8_t table[7168]; GPSIMD_OP(op) {}", "bytes of static data, but 7168 fit"),
        ('GPSIMD_OP(op) { __asm__(".space 65536"); }', "bytes of code, but 65536 fit"),
    ],
)
def test_refuses_what_a_device_could_not_load_or_run(source, text, words):
    assert words in build_error(source(text), "xtensa").message


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"dtype": DType.float8_e5m2}, "is float8_e5m2, which an operator cannot take"),
        ({"dims": ((1, 0),)}, "has no elements"),
        ({"offset": 4}, "covers bytes 4:80004 of partitions 0:2"),
        ({"dims": ((-1, 2),)}, "covers bytes -4:4"),
        ({"first_partition": 1}, "partitions 1:3"),
        ({"offset": 2, "dims": ()}, "not aligned for uint32"),
        ({"dims": ((1, 2), (3, 2), (9, 2), (27, 2))}, "takes at most 3"),
        ({"dtype": DType.uint8, "dims": ((1, 70_000),)}, "16-bit steps and counts"),
        ({"dtype": DType.uint8, "dims": ((40_000, 2),)}, "16-bit steps and counts"),
        ({"memory": np.zeros((2, 256 * 1024), np.uint8)}, "need 263168 bytes in 2 partitions"),
        ({"memory": np.zeros((129, 80_000), np.uint8)}, "in 129 partitions"),
    ],
)
def test_bad_tile(library, changes, words):
    output = replace(tile(np.zeros((2, 20_000), np.uint32)), **changes)
    with pytest.raises(InputError, match=words):
        library("working.cpp", "host").call("write_nothing", [], [output])


@pytest.mark.parametrize(("inputs", "outputs"), [(9, 1), (0, 9), (1, 0)])
def test_wrong_number_of_tiles(library, inputs, outputs):
    one = [tile(np.zeros((1, 1), np.uint8))]
    with pytest.raises(InputError, match=f"has {inputs} and {outputs}"):
        library("working.cpp", "host").call("write_nothing", one * inputs, one * outputs)


def test_cxx_that_does_not_exist(source, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-c++")
    assert "$CXX is 'no-such-c++'" in build_error(source(""), "host").message
    assert find_tools()[0].path is None


def test_cxx_that_cannot_start(source, tmp_path, monkeypatch):
    (tmp_path / "c++").touch(0o755)
    monkeypatch.setenv("CXX", str(tmp_path / "c++"))
    assert "cannot run" in build_error(source(""), "host").message


def test_cxx_may_have_arguments(source, monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", " ".join([*HOST_COMPILER.require(), "-DVALUE=7"]))
    # A cache folder that cannot be made is no obstacle either.
    monkeypatch.setenv("XDG_CACHE_HOME", str(source(STORE_VALUE)))
    with OperatorLibrary.build([tmp_path / "op.cpp"], "host") as library:
        assert call(library, "op", [], (1, 1)) == 7


@pytest.mark.xtensa
def test_clang_can_be_the_host_compiler(source, monkeypatch):
    monkeypatch.setenv("CXX", "clang++-22")
    with OperatorLibrary.build([source(STORE_VALUE)], "host", cflags=["-DVALUE=7"]) as library:
        assert call(library, "op", [], (1, 1)) == 7


@pytest.mark.parametrize("target", ["host", "xtensa"])
def test_no_tools(source, tmp_path, monkeypatch, target):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    assert build_error(source(""), target).fix.startswith("apt install")
    assert not xtensa_available()
    assert {(tool.path, tool.version) for tool in find_tools()} == {(None, None)}


@pytest.mark.xtensa
def test_all_tools():
    assert xtensa_available()
    assert all(shutil.which(tool.path) and tool.version for tool in find_tools())


def test_cache_is_kept_by_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    compiler, piece = HOST_COMPILER.require(), tmp_path / "piece"

    def fetch(command, contents):
        piece.unlink(missing_ok=True)
        return cached(piece, command, lambda: piece.write_text(contents)).read_text()

    assert fetch(compiler, "first") == "first"
    assert fetch(compiler, "second") == "first"
    assert fetch([*compiler, "-O0"], "third") == "third"
    assert len(list((tmp_path / "cache/gpsimd-compiler").iterdir())) == 2


def test_cpp_constants_are_those_of_the_target():
    names = {"bfloat16": "BF16", "float16": "FP16", "float32": "FP32"}
    constants = {
        "GP_NUM_CORES": TRN3.cores,
        "GP_PARTITIONS": TRN3.partitions,
        "GP_PARTITION_STRIDE": TRN3.sbuf_partition_bytes,
        "GP_MAX_ARGS": max(TRN3.call_inputs, TRN3.call_outputs),
        "sizeof(gp_tile::num) / 2": TRN3.call_free_dims,
        "gpsimd::sim::kCodeBytes": TRN3.limits.code_bytes,
        "gpsimd::sim::kStackBytes": TRN3.limits.stack_bytes,
        "gpsimd::sim::kCopyRowBytes": TRN3.copy_row_bytes,
        "gpsimd::sim::kScratchWords": TRN3.scratch_words,
        **{f"GP_{names.get(dtype, dtype.upper())}": code for dtype, code in DTYPE_CODES.items()},
    }
    checks = "".join(f"static_assert({name} == {value});\n" for name, value in constants.items())
    header = ["-include", RUNTIME / "sim/machine.hpp"]
    command = [*HOST_COMPILER.require(), *LANGUAGE_FLAGS, *header, "-fsyntax-only", "-xc++", "-"]
    subprocess.run(command, input=checks, text=True, check=True)


@pytest.mark.xtensa
def test_runtime_fits_the_room_that_the_target_leaves_it(source):
    # Only what is used gets linked, so this uses all that generated operators can.
    names = (
        "sf_add sf_sub sf_mul sf_div sf_rint sf_from_i32 sf_from_u32 sf_to_i32 sf_to_u32 gp_dma_2d "
        "memcpy memmove memset memcmp __ashldi3 __lshrdi3 __ashrdi3 __divdi3 __moddi3 __udivdi3 "
        "__umoddi3 gp_dma_wait gp_dma_wait_all"
    )
    uses = "".join(f'__asm__(".long {name}");' for name in names.split())
    with OperatorLibrary.build([source(f"GPSIMD_OP(op) {{ {uses} }}")], "xtensa") as library:
        assert library.code_bytes <= TRN3.runtime_code_bytes
        assert library.data_bytes <= TRN3.runtime_data_bytes
