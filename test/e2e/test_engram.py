"""One compilation offloads the hash and both retrievals of the whole Engram, and nothing else."""

import ast
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from support.frontend import EXAMPLES
from support.kernels.gathers import Compacted

import gpsimd_compiler
from gpsimd_compiler.dialects import gpsimd, nki
from gpsimd_compiler.dialects.locations import kernel_lines
from gpsimd_compiler.driver.execution import read_program
from gpsimd_compiler.passes.analysis.timeline import timeline
from gpsimd_compiler.passes.compaction.rewrite import FOUND
from gpsimd_compiler.passes.editing.remarks import GENERATED
from gpsimd_compiler.target import TRN3

EXAMPLE = EXAMPLES / "engram.py"
SMALL = {"context": 512, "vocabulary": 1000, "compressed": 900}


def functions(name):
    tree = ast.parse((EXAMPLES / f"{name}.py").read_text())
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


@pytest.mark.parametrize(("name", "step"), [("ngram_hash", "_hash"), ("table_gather", "_retrieve")])
def test_its_steps_are_those_of_the_other_examples(name, step):
    ours, theirs = functions("engram"), functions(name)
    for helper in (helper for helper in theirs if helper.startswith("_")):
        assert ast.dump(ours[helper]) == ast.dump(theirs[helper])
    loops = (
        next(ast.dump(node) for node in function.body if isinstance(node, ast.For))
        for function in (ours[step], theirs["kernel"])
    )
    assert len(set(loops)) == 1


def test_it_compiles_and_matches_its_reference(tmp_path):
    result = gpsimd_compiler.compile(EXAMPLE, sizes=SMALL)
    (site,) = (site for site in result.sites if "masked" in site.found)
    assert "remainders" in site.found and site.found.endswith("2 masked gathers")
    assert site.instructions_replaced == 366, "generated instructions are not the user's"
    assert "host" in result.verified_on

    result.save(tmp_path)
    body = nki.only_kernel(read_program(tmp_path / "program.mlir", "to model it")).body
    left = [op for op in body.ops if isinstance(op, gpsimd.CallOp) or GENERATED in op.attributes]
    alone = timeline(left, TRN3.timing, keep_unused=True).ns / 1000
    assert site.modelled_us.after == pytest.approx(alone, abs=0.01), "fusion removed the staging"


def dense_instructions(kernel):
    """Those of the kernel's last line. A loop may move among them, so their order is left out."""
    ops = [op for op in kernel.body.ops if isinstance(op, nki.InstructionOp)]
    *_, last = kernel_lines(op.location for op in ops)

    def plain(each):
        is_view = isinstance(each, nki.View)
        return replace(each, tensor=(each.tensor.name_hint, each.storage)) if is_view else each

    return Counter(
        (op.instruction, op.location, *map(plain, op.arguments.values()))
        for op in ops
        if kernel_lines([op.location]) == [last]
    )


def test_calls_precede_the_first_loop_and_the_dense_instructions_stay():
    """With the shard's start unknown, any lookup may hit, and that takes a loop."""
    file = gpsimd_compiler.load(EXAMPLE)
    inputs = file.inputs(0, SMALL | {"sequences": 1, "rows": 128})
    frozen = [name for name in file.frozen if name != "shard_start"]
    result = Compacted(file.kernel, inputs, "auto", None, frozen=frozen, assume=file.assume)
    result.check()
    ops = list(result.kernel.body.ops)
    first_loop = next(step for step, op in enumerate(ops) if isinstance(op, nki.LoopOp))
    assert not any(isinstance(op, gpsimd.CallOp) for op in ops[first_loop:])
    found = [call.found for call in result.calls]
    assert found.count(FOUND) == 2 and any("remainders" in each for each in found)
    before = dense_instructions(nki.only_kernel(result.case.module()))
    assert sum(count for (name, *_), count in before.items() if name == "nc_matmul") == 30
    assert dense_instructions(result.kernel) == before


def test_the_reference_depends_on_both_layers():
    file = gpsimd_compiler.load(EXAMPLE)
    inputs = file.inputs(0, SMALL)
    expected = file.expected(inputs)[0].astype(float)
    for name in ("shard_0", "shard_1", "projection_0", "projection_1", "gains_0", "gains_1"):
        changed = file.expected(inputs | {name: inputs[name][::-1]})[0].astype(float)
        assert not np.allclose(changed, expected, rtol=2 * file.tolerance), name
