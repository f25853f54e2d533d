"""The IR interpreter for operators: against their C++, and on operators that are wrong."""

import itertools

import numpy as np
import pytest
from support.operators.random_loops import RandomOperator
from support.operators.running import BuiltOperator
from support.operators.small_loops import OPERATORS, code_for, random_words
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, IntegerType, ModuleOp, f32, i32
from xdsl.ir import Block

from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.dialects import gpsimd
from gpsimd_compiler.lowering.cpp import print_operators
from gpsimd_compiler.passes.analysis.operator_cycles import estimate
from gpsimd_compiler.sim.interpreter import BoundsError
from gpsimd_compiler.sim.ir import cores
from gpsimd_compiler.sim.ir.scalars import evaluate, from_bits, on_bits, python_source
from gpsimd_compiler.sim.operators import OperatorLibrary
from gpsimd_compiler.target import TRN3


def compared(operators, on, folder):
    """Checks the C++ of each against the interpreter, and gives their cycles if on xtensa."""
    (source := folder / "op.cpp").write_text(print_operators(ModuleOp(operators)))
    cycles = []
    with OperatorLibrary.build([source], on) as library:
        for operator in operators:
            (expected,), (found,) = (
                BuiltOperator(operator, each)(random_words()) for each in (None, library)
            )
            assert (expected != random_words()).any(), operator.symbol
            np.testing.assert_array_equal(found, expected, operator.symbol)
            cycles.append(library.last_cycles)
    return cycles


def test_small_operators_on_the_host(tmp_path):
    compared([build() for build in OPERATORS.values()], "host", tmp_path)


@pytest.mark.xtensa
def test_small_operators_take_about_the_estimated_cycles(tmp_path):
    operators = [build() for build in OPERATORS.values()]
    for operator, cycles in zip(operators, compared(operators, "xtensa", tmp_path), strict=True):
        estimated = estimate(operator, TRN3).ns * TRN3.timing.gpsimd_ghz
        assert estimated == pytest.approx(cycles, rel=0.25), operator.symbol


@pytest.mark.parametrize(
    ("on", "seeds"),
    [("host", range(6)), pytest.param("xtensa", range(6, 10), marks=pytest.mark.xtensa)],
)
def test_random_operators(on, seeds, tmp_path):
    compared([RandomOperator(seed).operator for seed in seeds], on, tmp_path)


def scalar_ops():
    for type in (i32, IntegerType(8)):
        left, right = Block(arg_types=[type, type]).args
        for name in ("Addi", "Subi", "Muli", "AndI", "OrI", "XOrI", "ShLI", "ShRUI", "ShRSI"):
            yield getattr(arith, f"{name}Op")(left, right)
        for kind in (arith.MinUIOp, arith.MaxUIOp, arith.MinSIOp, arith.MaxSIOp):
            yield kind(left, right)
        yield from (arith.CmpiOp(left, right, name) for name in arith.CMPI_COMPARISON_OPERATIONS)
    byte, word, real = Block(arg_types=[IntegerType(8), i32, f32]).args
    yield from (arith.ExtSIOp(byte, i32), arith.ExtUIOp(byte, i32))
    yield from (arith.TruncIOp(word, IntegerType(bits)) for bits in (1, 16))
    yield from (gpsimd.MulHighOp(word, word), gpsimd.LeadingZerosOp(word))
    yield from (kind(real, real) for kind in (arith.AddfOp, arith.SubfOp, arith.MulfOp))


def test_the_shortcuts_for_single_values_agree_with_the_ops_on_arrays():
    words = [0, 1, 7, 31, 33, 0x80, 0x800001, 0x33800000, 0x3F800001, 0x7F7FFFFF, 0x7F800000]
    words += [0x7FC00001, 0x7FFFFFFF, 0x80000000, 0xBF800001, 0xFFFFFFFF]
    for op in scalar_ops():
        types = [value.type for value in op.operands]
        for bits in itertools.product(*({w % 2**t.bitwidth for w in words} for t in types)):
            with np.errstate(all="ignore"):
                expected = evaluate(op, list(map(from_bits, bits, types)))
            source = python_source(op, list(map(str, bits)))
            found = eval(source) if source else on_bits(op)(*bits)
            assert found == expected.view(f"u{expected.itemsize}").item(), (op.name, bits)


def run(body, hbm=()):
    code = code_for([(1, 16)], [(8, 8192)], ["source", "target"])
    body(code, *code.tiles, code.array("local", 5000))
    operator = code.finish()
    operator.verify()
    return BuiltOperator(operator, None)(np.arange(16, dtype=np.uint32), hbm=hbm)[0]


def test_a_copy_happens_when_it_is_waited_for():
    def body(code, source, target, local):
        local[1] = local[2] = 77
        first = code.copy(local.at(1), source.at(0, 5), 1)
        code.copy(local.at(2), source.at(0, 6), 1)
        target[code.core, 0] = local[1]
        code.wait(first)
        target[code.core, 1], target[code.core, 2] = local[1], local[2]
        code.wait()
        target[code.core, 3] = local[2]

    assert run(body)[7, :4].tolist() == [77, 5, 77, 6]


def test_pitches_and_mapped_tensors():
    def body(code, source, target, _):
        table = code.hbm(source, 1, "table", 100)
        code.wait(code.copy(target.at(code.core, 0, pitch=3), table.at(code.core, 10), 2, rows=2))
        target[code.core, 2] = table[99]

    hbm = [np.zeros(1, np.uint32), np.arange(100, dtype=np.uint32)]
    assert run(body, hbm)[4, :5].tolist() == [4, 5, 99, 14, 15]
    with pytest.raises(CheckError, match="expected tensor 1 to be mapped"):
        run(body, hbm[:1])


def barrier_on_one_core(code, *_):
    with code.when(code.core.equals(3)):
        code.barrier()


def scan_against_barrier(code, *_):
    with code.when(code.core < 5):
        code.barrier()
    with code.otherwise():
        code.scan(1)


def endless(code, *_):
    with code.repeat(lambda: code.core < 8, trips=1):
        code.barrier()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (barrier_on_one_core, "core 0 has returned, but core 3 waits at a gpsimd.barrier"),
        (scan_against_barrier, "but core 5 waits at a gpsimd.scan"),
        (endless, "scf.while does not end"),
        (lambda c, s, t, a: a.__setitem__(c.core - 1, 0), "below 5000, found 4294967295"),
        (lambda c, s, t, a: t.__setitem__((0, 0), s[0, 16]), "load: expected an index below 16"),
        (lambda c, s, t, a: t.__setitem__((0, 0), s[0, 1] // c.core), "divides by zero"),
        (lambda c, s, t, a: c.wait(c.copy(a.at(), s.at(), c.core)), "found 1 of 0"),
        (lambda c, s, t, a: c.wait(c.copy(a.at(), s.at(), 1, rows=0)), "found 0 of 4"),
        (lambda c, s, t, a: c.wait(c.copy(t.at(), a.at(), 4097)), "found 1 of 16388"),
        (lambda c, s, t, a: c.wait(c.copy(a.at(4999), s.at(), 2)), "leaves local"),
        (lambda c, s, t, a: c.wait(c.copy(t.at(7), a.at(), 1, rows=2)), "leaves target"),
        (lambda c, s, t, a: c.copy(a.at(), s.at(), 1), "is not waited for"),
    ],
)
def test_a_wrong_operator_is_an_error(body, message, monkeypatch):
    monkeypatch.setattr(cores, "_MOST_TRIPS", 100)
    with pytest.raises(CheckError, match=message):
        run(body)


def test_fail_is_a_bounds_error():
    with pytest.raises(BoundsError):
        run(lambda code, *_: code.fail())


def test_an_operator_that_changed_is_translated_again():
    code = code_for([], [(1, 1)], ["target"])
    code.tiles[0][0, 0] = (number := code.word(5))
    interpreted = BuiltOperator(code.finish(), None)
    assert interpreted()[0].item() == 5
    number.value.owner.value = IntegerAttr(6, i32)
    assert interpreted()[0].item() == 6
