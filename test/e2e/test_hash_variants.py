"""Hashes are raised however they are spelled, broken ones are not, and all stay exact.

The operators of all variants are built as one library, since a build costs more than the rest.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr, f32, i64

import gpsimd_compiler
from gpsimd_compiler.dialects import gpsimd, irregular, nki
from gpsimd_compiler.driver.job import Job
from gpsimd_compiler.driver.operator_calls import CompiledCalls
from gpsimd_compiler.frontend.stand_in import nki_modules
from gpsimd_compiler.lowering.cpp import print_operators
from gpsimd_compiler.passes.pipeline import deciding_passes, rewriting_passes
from gpsimd_compiler.sim.interpreter import Interpreter
from gpsimd_compiler.sim.operators import OperatorLibrary

with nki_modules():
    from support.kernels.hashes import Hash, inputs_of, kernel_of, true_remainders

SHORT = Hash(digits=(7,) * 5)
SMALL = Hash(moduli=(65_521, 40_000), join="one instruction")

RAISED = {
    "plain": Hash(),
    "1-bit digits": Hash(digits=(1,) * 40),
    "4-bit digits, 64 bits": Hash(digits=(4,) * 16),
    "11-bit digits, a partial one first": Hash(digits=(8, *(11,) * 5), moduli=(1_000_003, 999_983)),
    "16-bit digits": Hash(digits=(15, 16, 16, 16), moduli=(32_749, 30_011)),
    "unequal digits": Hash(digits=(20, 3, 7, 1, 6, 7, 5, 7, 7)),
    "first digit reduced too": replace(SHORT, from_zero=True),
    "tiny moduli": Hash(moduli=(2, 3, 7)),
    "composite moduli": Hash(moduli=(1_000_000, 15_015, 2**24 - 1)),
    "a power of two among them": Hash(moduli=(2**20, 1_000_003)),
    "only a power of two": Hash(moduli=(2**16,)),
    "moduli up to 2^24": Hash(moduli=(2**24 - 3, 2**24), corrections=("low",)),
    "one modulus, by memset": Hash(moduli=(16_000_057,), moduli_in="memset", window=3),
    "one modulus, as immediates": replace(SMALL, moduli=(65_521,), moduli_in="immediate"),
    "3 layers, window 3, 3 heads": Hash(moduli=(16_000_057, 10_007, 97), layers=3, window=3),
    "high word first": Hash(layout="high first"),
    "planar table": Hash(layout="planar", layers=2),
    "two tables": Hash(layout="two tables"),
    "high correction first": replace(SHORT, corrections=("high", "low")),
    "without the correction that cannot fire": Hash(corrections=("low",)),
    "predicated copies": replace(SHORT, correct_by="predicated copy"),
    "sign shifts": replace(SHORT, correct_by="sign shift"),
    "adjusted quotient": replace(SHORT, correct_by="quotient"),
    "clamps": replace(SHORT, correct_by="clamp"),
    "clamps as masks": replace(SHORT, correct_by="clamp and"),
    "unsigned minima": replace(SHORT, correct_by="unsigned minimum", assume=("exact-int-compare",)),
    "floor-biased estimate": Hash(estimate="floor"),
    "product written as int32": replace(SHORT, estimate="direct"),
    "joined by shift and add": replace(SHORT, join="shift add"),
    "joined by shift and xor": replace(SHORT, join="shift xor"),
    "joined by multiply and add": replace(SHORT, join="multiply add"),
    "joined in one instruction": SMALL,
    "digits cut before the fan-out": Hash(fan_out="digits", window=3),
    "broadcast views": Hash(fan_out="view", window=3),
    "unrelated work in between": replace(SHORT, busy=True),
    "all in float32": replace(SMALL, all_float=True),
    "all in float32, rounded by adding": replace(SMALL, all_float=True, estimate="magic"),
}

INEXACT = {
    "no low correction": replace(SHORT, corrections=("high",)),
    "floor-biased, no high correction": replace(SHORT, estimate="floor", corrections=("low",)),
    "last step uncorrected": replace(SHORT, uncorrected_step=4),
    "one modulus uncorrected": replace(SHORT, corrections=("low",), fix_error=(0, -9_999_991)),
    "one reciprocal needs the high correction": replace(
        SHORT, corrections=("low",), reciprocal_scale=(1, 0.99)
    ),
    "reciprocal too far off": replace(SHORT, reciprocal_scale=(1.02,)),
    "wrong correction constant": replace(SHORT, fix_error=(0, 1)),
}

WRONG_TABLE = {
    "last entry off": Hash(wrong_entry=(999, 3)),
    "last low word off": Hash(wrong_entry=(999, 0)),
    "one entry of a small table off": Hash(vocabulary=50, wrong_entry=(20, 0)),
}

UNFROZEN = {"unfrozen moduli": replace(SHORT, frozen=("table", "fixes", "reciprocals"))}

ALL = RAISED | INEXACT | WRONG_TABLE | UNFROZEN


@dataclass
class Compiled:
    original: Interpreter
    module: ModuleOp
    wide: Counter
    """After raise-remainders, the names of the ops that give 64 bits."""
    floats: int


@cache
def compiled(name):
    h = ALL[name]
    job = Job(kernel_of(h), given=inputs_of(h, 0), frozen=h.frozen, allowed=h.assume)
    module, original = job.module(), Interpreter(nki.only_kernel(job.module()))
    for step in (*deciding_passes("always"), *rewriting_passes("always")):
        step.apply(Context(), module)
        if step.name == "raise-remainders":
            module.verify()
            ops = [op for region in irregular.maps(module) for op in region.block.ops]
            wide = Counter(op.name for op in ops if i64 in op.result_types)
            floats = sum(f32 in op.result_types for op in ops)
    return Compiled(original, module, wide, floats)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    operators = []
    for number, name in enumerate(ALL):
        for op in list(compiled(name).module.walk()):
            if isinstance(op, gpsimd.CallOp):
                op.set_arguments(op.arguments | {"callee": f"{op.callee}_{number}"})
            elif isinstance(op, gpsimd.OperatorOp):
                op.sym_name = StringAttr(f"{op.symbol}_{number}")
                operators.append(op.clone())
    source = tmp_path_factory.mktemp("hashes") / "op.cpp"
    source.write_text(print_operators(ModuleOp(operators)))
    with OperatorLibrary.build([source], "host") as built:
        yield built


@pytest.mark.parametrize("name", RAISED)
def test_becomes_products_and_one_remainder(name):
    found = compiled(name)
    assert found.floats == 0
    assert found.wide["arith.remui"] == 1
    assert found.wide["arith.muli"] >= ALL[name].window
    assert found.wide["arith.ori"] + found.wide["arith.addi"] <= 2, "digits were not rejoined"
    dmas = [op for op in found.module.walk() if nki.is_instruction(op, "dma_copy")]
    assert all(op.view("src").index is None for op in dmas), "a gather is left"


@pytest.mark.parametrize("name", INEXACT | UNFROZEN)
def test_keeps_its_estimate(name):
    assert compiled(name).floats > 0


@pytest.mark.parametrize("name", WRONG_TABLE)
def test_keeps_its_table(name):
    assert compiled(name).wide["arith.muli"] == 0
    assert compiled(name).wide["arith.remui"] == 1


@pytest.mark.parametrize("name", ALL)
def test_operator_gives_what_the_original_does(name, library):
    h, found, is_remainder = ALL[name], compiled(name), []
    assert gpsimd.operators(found.module)
    rewritten = Interpreter(nki.only_kernel(found.module))
    for seed in range(3):
        inputs = inputs_of(h, seed)
        expected = found.original.run(inputs).outputs
        for want, got in zip(
            expected, rewritten.run(inputs, CompiledCalls(library)).outputs, strict=True
        ):
            assert want.defined.all() and got.defined.all()
            np.testing.assert_array_equal(got.values, want.values)
        is_remainder.append(np.array_equal(expected[0].values, true_remainders(h, inputs)))
    # These inputs really do expose each flaw, so raising it would have been wrong.
    assert all(is_remainder) == (name in RAISED | UNFROZEN)


def test_public_api_offloads_a_variant_on_its_merits():
    h = RAISED["digits cut before the fan-out"]
    kernel, inputs = kernel_of(h), inputs_of(h, 3)
    compilation = gpsimd_compiler.compile(kernel, inputs, frozen=h.frozen)
    assert len(compilation.sites) == 1
    assert "gp::f32" not in compilation.cpp
    found = compilation.simulate(inputs, on="host").outputs[0]
    np.testing.assert_array_equal(found, gpsimd_compiler.simulate(kernel, inputs).outputs[0])
    np.testing.assert_array_equal(found, true_remainders(h, inputs))
