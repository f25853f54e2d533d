"""The instruction simulator, against QEMU, the host and arithmetic done by hand."""

import subprocess

import numpy as np
import pytest
from unit.operators.programs import assembly_program, instruction_cases, random_program
from unit.operators.support import SOURCES, call, tile

from gpsimd_compiler.sim.operators import OperatorLibrary
from gpsimd_compiler.sim.operators.tools import QEMU, XTENSA_LINKER
from gpsimd_compiler.sim.operators.xtensa import build_runtime, compile_object

pytestmark = pytest.mark.xtensa


def input_rows(seed):
    """Random words, mixed with those at which comparisons, clamps and shifts change."""
    rng = np.random.default_rng(seed)
    edges = np.array([-1, *range(13), 16, 32, 64, 128, 256, 2**15, 2**16, 2**31 - 1, -(2**31)])
    rows = rng.integers(0, 2**32, (128, 8))
    rows = np.where(rng.random(rows.shape) < 0.3, rng.choice(edges, rows.shape), rows)
    rows[: len(edges), 1] = edges
    rows[-4:, 2] = rows[-4:, 1]
    return rows.astype(np.uint32)


def run_as_operator(program, on, rows, words):
    sources = [SOURCES / "compute_rows.cpp", program]
    with OperatorLibrary.build(sources, on, cflags=[f"-DOUTPUT_WORDS={words}"]) as library:
        return call(library, "compute_rows", [rows], (len(rows), words))


def run_on_qemu(program, rows, words):
    folder = program.parent
    objects = [
        compile_object(SOURCES / "qemu_main.cpp", folder / "main.o", [f"-DOUTPUT_WORDS={words}"]),
        compile_object(program, folder / "program.o"),
        build_runtime(folder),
    ]
    link = [*XTENSA_LINKER.require(), "--no-relax", "-z", "noexecstack", *objects]
    subprocess.run([*link, "-o", folder / "program"], check=True)
    command = [*QEMU.require(), "-cpu", "de233_fpu", folder / "program"]
    output = subprocess.run(command, input=rows.tobytes(), stdout=subprocess.PIPE, check=True)
    return np.frombuffer(output.stdout, np.uint32).reshape(len(rows), words)


@pytest.mark.parametrize("seed", range(3))
def test_random_programs_agree_on_host_simulator_and_qemu(tmp_path, seed):
    functions, rows, program = 8, input_rows(seed), tmp_path / "program.cpp"
    program.write_text(random_program(seed, functions, statements=60))
    words = 16 * functions
    expected = run_as_operator(program, "host", rows, words)
    assert len(np.unique(expected)) > expected.size // 2, "the program computes too little"
    np.testing.assert_array_equal(run_as_operator(program, "xtensa", rows, words), expected)
    np.testing.assert_array_equal(run_on_qemu(program, rows, words), expected)


def test_each_instruction_agrees_with_qemu(tmp_path):
    cases, rows, program = instruction_cases(), input_rows(0), tmp_path / "program.cpp"
    program.write_text(assembly_program(cases))
    found = run_as_operator(program, "xtensa", rows, len(cases))
    differs = (found != run_on_qemu(program, rows, len(cases))).any(axis=0)
    assert [case for case, bad in zip(cases, differs, strict=True) if bad] == []


def test_instructions_that_qemu_cannot_check(tmp_path):
    minimum = "movi a5, 1; slli a5, a5, 31; movi a6, -1"
    cases = [
        ".byte 0x40, 0x35, 0x4B # depbits a5, a4, 19, 5",
        "rsr a4, prid",
        "rsr a5, ccount; nop; rsr a4, ccount; sub a4, a4, a5",
        f"{minimum}; quos a4, a5, a6",
        f"{minimum}; rems a4, a5, a6",
    ]
    rows, program = input_rows(0), tmp_path / "program.cpp"
    program.write_text(assembly_program(cases))
    found = run_as_operator(program, "xtensa", rows, len(cases))
    assert found.tolist() == [
        [old & ~(31 << 19) | (new & 31) << 19, partition // 16, 2, 2**31, 0]
        for partition, (old, new) in enumerate(rows[:, :2].tolist())
    ]


def test_count_is_exact_and_leaves_out_waiting(source):
    # Core 0 keeps the others waiting at the barrier, for a loop of three instructions a turn.
    operator = source(r"""
    GPSIMD_OP(count) {
      gp::Call c(call);
      uint32_t turns = c.in<uint32_t>(0).load(c.core(), 0);
      __asm__ volatile("1: nop; addi %0, %0, -1; bnez %0, 1b" : "+r"(turns));
      c.barrier();
    }""")

    def count(library, turns):
        arguments = np.array([[turns]] + [[1]] * 7, np.uint32)
        return library.call("count", [both := tile(arguments)], [both])

    with OperatorLibrary.build([operator], "xtensa") as library:
        assert count(library, 1001) - count(library, 1) == 3000
