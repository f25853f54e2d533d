"""Each rule that a running operator can break ends in a message that names it."""

import numpy as np
import pytest
from unit.operators.support import SOURCES, call, tile

from gpsimd_compiler.diagnostics import CheckError, SourceLine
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
    "barrier_without_wait": "which core 0 reads with no barrier",
    "skip_barrier": "after 1 in step, core 0 waits in c.barrier but core 6 has returned",
    "mix_collectives": "core 0 waits in c.exscan_add but core 1 waits in c.barrier",
    "index_out_of_bounds": "core 4 returned status 32 (bit 32: an index is out of bounds)",
    "wrong_element_size": "differs in size from the tile's elements; bit 256: set by c.fail",
    "large_stack": "bytes of stack, over the budget of 65536",
    "deep_recursion": "bytes of stack, over the budget of 65536",
    "store_past_row": "outside the call's tiles, at partition 0, byte 16 of output 0",
    "load_past_partitions": "outside the call's tiles, at partition 100, byte 0 of input 0",
}

ON_XTENSA = {
    "null_pointer": "writes 4 bytes at 0, outside the call's tiles",
    "divide_by_zero": "core 0 divides by zero",
    "read_before_wait": "core 0 reads bytes that an unfinished copy writes (ticket 2 of core 0)",
    "reuse_before_wait": "core 0 writes bytes that an unfinished copy reads (ticket 1 of core 0)",
    "load_unfinished_flush": "reads bytes that an unfinished copy writes (ticket 1 of core 7)",
    "load_without_barrier": "which core 0 writes with no barrier",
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


def blamed_line(name):
    lines = BROKEN.read_text().splitlines()
    start = lines.index(f"BROKEN({name}) {{")
    blamed = next(n for n in range(start, len(lines)) if lines[n].endswith("// blamed"))
    return SourceLine(str(BROKEN), blamed + 1)


@pytest.mark.parametrize("name", ON_BOTH)
def test_broken_rule_is_named(library, on, name):
    assert ON_BOTH[name] in error_of(library("broken.cpp", on), name).message


@pytest.mark.xtensa
@pytest.mark.parametrize("name", ON_XTENSA)
def test_xtensa_checks_every_instruction(library, name):
    assert ON_XTENSA[name] in error_of(library("broken.cpp", "xtensa"), name).message


@pytest.mark.xtensa
@pytest.mark.parametrize("name", ["copy_past_partitions", "store_past_row", "read_before_wait"])
def test_xtensa_names_the_line(library, name):
    assert error_of(library("broken.cpp", "xtensa"), name).where == blamed_line(name)


def test_error_has_a_fix(library, on):
    error = error_of(library("broken.cpp", on), "return_early")
    assert error.fix == "call c.dma_wait_all() before returning"


def test_endless_loop_times_out(library, on, monkeypatch):
    broken = library("broken.cpp", on)
    monkeypatch.setattr(broken, "limits", Limits(host_seconds=0.1, xtensa_instructions=100_000))
    error = error_of(broken, "endless_loop")
    assert "core 0 timed out" in error.message
    assert error.fix == "look for an endless loop"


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


def test_missing_wait_gives_wrong_data_on_the_host(library):
    broken, ones = library("broken.cpp", "host"), np.ones((8, 4), np.uint32)
    assert call(broken, "read_before_wait", [ones], (8, 4))[0, :2].tolist() == [1, 0]
    assert call(broken, "reuse_before_wait", [ones], (8, 4))[0, 0] == 99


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
    assert error.where == blamed_line(name)


def test_sanitizers_keep_the_other_checks(library):
    error = error_of(library("broken.cpp", "host", sanitize=True), "both_write")
    assert ON_BOTH["both_write"] in error.message
