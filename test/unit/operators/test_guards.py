"""Each rule that a running operator can break ends in a message that names it."""

import shutil
from itertools import takewhile

import numpy as np
import pytest
from unit.operators.support import SOURCES, call, tile

from gpsimd_compiler.diagnostics import CheckError, InputError, SourceLine
from gpsimd_compiler.sim.operators import OperatorLibrary
from gpsimd_compiler.sim.operators.running import Limits

BROKEN = SOURCES / "broken.cpp"

ON_BOTH = {
    "copy_past_partitions": "core 7 goes outside the call's tiles: it reads 16 bytes at "
    "partition 8, byte 0 of input 0 (8 partitions of 16 bytes)",
    "copy_past_row": "it writes 16 bytes at partition 0, byte 4 of output 0",
    "copy_to_nowhere": "writes 16 bytes at 0, outside the call's tiles and the core's own stack",
    "copy_no_rows": "zero-length copy (0 rows of 16 bytes)",
    "copy_no_bytes": "zero-length copy (1 rows of 0 bytes)",
    "copy_long_row": "a row of 16388 bytes, but the longest known to work has 16384",
    "return_early": "core 0 returned with 1 of its copies unfinished",
    "wait_for_no_copy": "waits for ticket 2, but its last copy has ticket 1",
    "both_write": "core 5 writes partition 2, byte 0 of output 0 (8 partitions of 16 bytes), "
    "which core 2 writes with no barrier",
    "read_while_written": "core 3 reads partition 0, byte 0 of output 0",
    "barrier_without_wait": "a barrier does not cover a pending copy: core 7 enters it without "
    "waiting for ticket 1",
    "skip_barrier": "after 1 in step, core 0 waits in c.barrier but core 6 has returned",
    "mix_collectives": "but core 1 waits in c.barrier",
    "extra_barrier": "core 0 has returned but core 3 waits in c.barrier",
    "index_out_of_bounds": "core 4 returned status 32 (bit 32: an index is out of bounds)",
    "wrong_element_size": "differs in size from the tile's elements; bit 256: set by c.fail",
    "large_stack": "bytes of stack, over the budget of 65536",
    "deep_recursion": "bytes of stack, over the budget of 65536",
    "store_past_row": "outside the call's tiles, at partition 0, byte 16 of output 0",
    "load_past_partitions": "outside the call's tiles, at partition 100, byte 0 of input 0",
    "load_past_row": "core 0 reads outside the call's tiles, at partition 0, byte 16 of input 0",
    "store_poison_past_row": "core 0 writes outside the call's tiles",
    "read_before_wait": "core 0 reads bytes that an unfinished copy writes: it has not waited "
    "for ticket 2",
    "reuse_before_wait": "core 0 writes bytes that an unfinished copy reads",
    "memcpy_before_wait": "core 0 reads bytes that an unfinished copy writes",
    "memset_before_wait": "core 0 writes bytes that an unfinished copy reads",
    "store_under_own_fetch": "core 0 writes bytes that an unfinished copy reads",
    "load_unfinished_flush": "which writes bytes that core 0 then reads",
    "scan_without_wait": "which reads bytes that core 5 then writes",
    "load_without_barrier": "which core 0 writes with no barrier",
    "both_store": "core 5 writes partition 2, byte 4 of output 0 (8 partitions of 16 bytes), "
    "which core 2 writes",
    "load_after_store": "core 6 reads partition 1, byte 0 of output 0",
    "store_after_load": "core 6 writes partition 6, byte 0 of input 0 (8 partitions of 16 bytes), "
    "which core 1 reads",
    "race_in_scratch": "core 1 writes partition 0, byte 256 of the scratch tile",
    "skip_one_byte": "output 0 is left unwritten in 1 of its 128 bytes: no core writes "
    "partition 6, byte 15 of output 0",
    "large_stack_without_copy": "bytes of stack, over the budget of 65536",
}

ON_HOST = {
    "missing_input": "core 0 asks for input 1, but the call has 1",
    "missing_output": "core 0 asks for output 1, but the call has 1",
    "index_before_array": "core 0 uses index -1 of an array of type",
    "fetch_past_array": "overruns a local array: it covers 32 bytes, but there are 28",
    "copy_from_past_array": "overruns a local array: it covers 16 bytes, but there are 12",
}

ON_XTENSA = {
    "null_pointer": "writes 4 bytes at 0, outside the call's tiles",
    "divide_by_zero": "core 0 divides by zero",
    "misaligned_load": "reads 4 bytes at the misaligned address",
    "bad_function_pointer": "looks for code at 0, where there is none",
    "vector_bundle": "not known to work on a device (bytes 1f 02 40)",
    "unknown_register": "reads the external register 0, which is not modelled",
    "missing_descriptor": "there is no 2D descriptor",
    "recursion_without_stack": "nests calls without using any stack",
}


def error_of(library, name):
    with pytest.raises(CheckError, match=f"operator {name}: ") as caught:
        call(library, name, [np.zeros((8, 4), np.uint32)], (8, 4))
    return caught.value


def marked_lines(name, mark):
    lines = BROKEN.read_text().splitlines()
    start = next(n for n, line in enumerate(lines) if line.startswith(f"BROKEN({name})"))
    body = takewhile(bool, lines[start:])
    return [n for n, line in enumerate(body, start + 1) if line.endswith(f"// {mark}")]


def check_lines(error, name):
    for line in marked_lines(name, "blamed"):
        assert error.where == SourceLine(str(BROKEN), line)
    for line in marked_lines(name, "mentioned"):
        assert f"(broken.cpp:{line})" in error.message


@pytest.mark.parametrize("name", ON_BOTH)
def test_broken_rule_is_named_with_its_lines(library, on, name):
    error = error_of(library("broken.cpp", on), name)
    assert ON_BOTH[name] in error.message
    check_lines(error, name)


@pytest.mark.parametrize("name", ON_HOST)
def test_host_checks_indices_that_stay_in_reach(library, name):
    error = error_of(library("broken.cpp", "host"), name)
    assert ON_HOST[name] in error.message
    check_lines(error, name)


@pytest.mark.xtensa
def test_clang_as_the_host_compiler_finds_the_same(monkeypatch):
    monkeypatch.setenv("CXX", "clang++-22")
    with OperatorLibrary.build([BROKEN], "host") as broken:
        for name, words in (ON_BOTH | ON_HOST).items():
            error = error_of(broken, name)
            assert words in error.message
            check_lines(error, name)


def test_without_addr2line_only_the_lines_are_missing(monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if "addr2line" in name else which(name))
    with OperatorLibrary.build([BROKEN], "host") as broken:
        error = error_of(broken, "read_before_wait")
    assert error.where is None and error.message.endswith("has not waited for ticket 2")


@pytest.mark.xtensa
@pytest.mark.parametrize("name", ON_XTENSA)
def test_xtensa_checks_every_instruction(library, name):
    assert ON_XTENSA[name] in error_of(library("broken.cpp", "xtensa"), name).message


@pytest.mark.parametrize("name", ["null_pointer", "divide_by_zero"])
def test_crash_has_its_line(library, on, name):
    check_lines(error_of(library("broken.cpp", on), name), name)


@pytest.mark.parametrize("name", ["large_stack", "deep_recursion", "large_stack_without_copy"])
def test_stack_overflow_has_a_line(library, on, name):
    assert error_of(library("broken.cpp", on), name).where.file == str(BROKEN)


def test_error_has_a_fix(library, on):
    error = error_of(library("broken.cpp", on), "return_early")
    assert error.fix == "call c.dma_wait_all() before returning"


@pytest.mark.parametrize("name", ["endless_loop", "endless_spin"])
def test_endless_loop_times_out(library, on, name, monkeypatch):
    """A spin meets the limit on polls or the one on time first, depending on the machine."""
    broken = library("broken.cpp", on)
    monkeypatch.setattr(broken, "limits", Limits(host_seconds=0.1, xtensa_instructions=100_000))
    error = error_of(broken, name)
    assert "core 0 timed out" in error.message
    assert error.fix.startswith("look for an endless loop")
    assert error.where.file == str(BROKEN)


def test_failed_call_leaves_the_memory_alone(library, on):
    output = np.full((8, 4), 7, np.uint32)
    with pytest.raises(CheckError):
        library("broken.cpp", on).call("both_write", [tile(output.copy())], [tile(output)])
    assert (output == 7).all()


@pytest.mark.parametrize(
    ("name", "words"),
    [("null_pointer", "core 0 crashed: Segmentation fault"), ("exit_early", "core 0 exited")],
)
def test_death_of_a_host_core_is_reported(library, name, words):
    assert words in error_of(library("broken.cpp", "host"), name).message


def test_operator_that_blocks_times_out(library, monkeypatch):
    broken = library("broken.cpp", "host")
    monkeypatch.setattr(broken, "limits", Limits(wall_seconds=0.2))
    assert "timed out after 0.2 s" in error_of(broken, "block").message


@pytest.mark.parametrize(
    ("name", "finding"),
    [
        ("overrun_local", "stack-buffer-overflow|insufficient space"),
        ("signed_overflow", "signed integer overflow"),
        ("store_past_row", "use-after-poison"),
    ],
)
def test_sanitizers_name_the_line(library, name, finding):
    error = error_of(library("broken.cpp", "host", sanitize=True), name)
    assert any(words in error.message for words in finding.split("|"))
    check_lines(error, name)


def test_sanitizers_keep_the_other_checks(library):
    error = error_of(library("broken.cpp", "host", sanitize=True), "both_write")
    assert ON_BOTH["both_write"] in error.message


@pytest.mark.xtensa
def test_new_is_refused_by_name(source):
    path = source("GPSIMD_OP(op) { gp_dma_copy(new int[call->core], call, 4); }")
    with pytest.raises(InputError, match="uses new or delete, but the cores have no heap"):
        OperatorLibrary.build([path], "xtensa")
