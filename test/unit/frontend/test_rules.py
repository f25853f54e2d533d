import pytest
from support.frontend import EXAMPLES, SMALL_SIZES, nisa, nl, spec, tile, traced

import gpsimd_nki as gp
from gpsimd_compiler.dialects.nki.rules import violations
from gpsimd_compiler.frontend.kernel_file import load_kernel_file


def broken_rules(kernel):
    return [message for op in kernel.walk() for message in violations(op)]


def rules_broken_by(expression):
    def kernel(x):
        names = {
            "i": tile(64, 64),
            "f": tile(64, 64, dtype="float32"),
            "u8": tile(64, 64, dtype="uint8"),
            "p": tile(64, 64, dtype="float32", buffer="psum"),
            "rows": tile(64, 1),
            "one": tile(1, 1),
            "loop": lambda body=lambda: None: nl.fori_loop(0, 2, lambda _: body()),
            "gathered": lambda index: x.vector_select(0, index),
        }
        result = eval(expression, vars(nisa) | names | {"nl": nl, "gp": gp, "x": x, "tile": tile})
        return result if "hbm" in expression else x

    return broken_rules(traced(kernel, x=spec(64, 64)))


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (
            "memset(i[5:9], 0)",
            "of 4 partitions, to start at partition 0 or 32 or 64 or 96, found 5",
        ),
        ("memset(tile(128, 1)[32:80], 0)", "to start at partition 0 or 64, found 32"),
        ("memset(nl.ndarray((8, 1), nl.int8, address=(16, 0)), 0)", "found 16"),
        (
            "local_gather(i, x, i.view(nl.uint16))",
            "expected 'src_buffer' in sbuf or psum, found it in hbm",
        ),
        ("memset(i, 0, engine.scalar)", "expected the vector or gpsimd engine, found scalar"),
        ("tensor_copy(f, p, engine.gpsimd)", "'src' outside psum (GPSIMD cannot reach it)"),
        ("iota(p, [[1, 64]])", "GPSIMD cannot reach it"),
        ("tensor_tensor(p, f, f, nl.power)", "GPSIMD cannot reach it"),
        ("tensor_tensor(f, p, p, nl.add)", "at most one input in psum, found 'data1' and 'data2'"),
        (
            "tensor_scalar(i, i, nl.add, rows)",
            "float32 tile as 'operand0' of arithmetic, found int32",
        ),
        (
            "tensor_scalar(i, i, nl.bitwise_or, 1, engine=3)",
            "vector engine for bitwise_or, found gp",
        ),
        ("scalar_tensor_tensor(i, i, nl.add, 1, nl.bitwise_or, i)", "an arithmetic operator"),
        ("tensor_copy_predicated(i, i, i)", "'predicate' to be uint8 or uint16 or uint32, found"),
        ("tensor_copy_predicated(i, f, u8)", "'dst' to be float32 like 'src', found int32"),
        ("tensor_scalar_cumulative(f, i, nl.add, nl.add, 0)", "expected 'src' to be int8 or"),
        ("nc_n_gather(i, i, i)", "expected 'indices' to be uint32, found int32"),
        ("iota(rows, [[1, 1]] * 5)", "at most 4 pairs in 'pattern', found 5"),
        ("dma_copy(x, p)", "'src' outside psum (a DMA reaches only sbuf and HBM)"),
        ("dma_copy(f, x, dge_mode=dge_mode.hwdge)", "one type with hwdge"),
        ("dma_copy(x[:, 0], i.select(1, one))", "fixed address for 'src' in sbuf"),
        ("dma_copy(i.ap([[64, 64], [1, 64]], vector_offset=rows), x)", "found 'dst' in sbuf"),
        ("dma_copy(i, gathered(u8[:, 0:1]))", "as the index of 'src', found uint8 in sbuf"),
        ("dma_compute(x, [i, i], nl.maximum)", "expected add as 'reduce_op', found maximum"),
        ("dma_compute(x, [i, i], nl.add, [1.0, 2.0])", "a scale of 1 for each source"),
        ("dma_compute(x, [i] * 17, nl.add)", "1 to 16 sources, found 17"),
        ("dma_compute(x, [i, p], nl.add)", "'srcs[1]' outside psum"),
        ("dma_compute(gathered(rows), [i, i], nl.add)", "found 2 of which 0 are 'dst'"),
        ("dma_transpose(i, x, axes=(0, 1))", "as 'axes', found (0, 1)"),
        ("dma_transpose(i, gathered(rows))", "expected 2-byte data"),
        ("register_load(register_alloc(), p[0, 0])", "a register cannot be moved to or from psum"),
        ("nc_transpose(f, f)", "at most 32 x 32 on the Vector Engine, found 64 x 64"),
        ("nc_transpose(p, f, engine.vector)", "at most 32 x 32"),
        (
            "nc_transpose(f, f, engine.tensor)",
            "'dst' in psum on the Tensor Engine, found it in sbuf",
        ),
        ("nc_matmul(p, p, f)", "expected 'stationary' in sbuf"),
        ("nc_matmul(p, f, i)", "expected 'moving' to be float32 or"),
        ("nc_matmul(p.view(nl.int32), f, f)", "'dst' to be float32 or bfloat16, found int32"),
        ("tile(1, 4097, buffer='psum')", "at most 16384 bytes in a partition of psum, found 16388"),
        ("nl.ndarray((64, 1), nl.int8, address=(96, 0))", "found one that needs 160"),
        ("loop(loop)", "found one inside another"),
        ("tile(1, buffer='private_hbm')", "in shared_hbm or a parameter, found one in private_hbm"),
        ("loop(lambda: gp.call('op', [], [i]))", "found one inside a loop"),
        ("loop(), memset(i, 0), gp.call('op', [], [i])", "found one after it"),
    ],
)
def test_rule(expression, message):
    (found,) = rules_broken_by(expression)
    assert message in found


@pytest.mark.parametrize(
    "expression",
    [
        "dma_copy(x[0:4], i[5:9])",
        "memset(i[32:40], 0)",
        "core_barrier(x, (0, 1))",
        "tensor_copy(i, tile(64, 99).indirect(tile(64, 4, dtype='uint16'), 64))",
        "tensor_scalar(i, i, nl.bitwise_or, rows)",
        "tensor_tensor(p, p, f, nl.add)",
        "tensor_copy_predicated(i, 3, u8)",
        "dma_compute(x, [i, i], nl.add, [1.0, 1.0])",
        "nc_transpose(p, f)",
        "gp.call('op', [], [i]), loop(), loop()",
        "tile(1, buffer='shared_hbm')",
    ],
)
def test_legal_neighbour_of_a_rule(expression):
    assert rules_broken_by(expression) == []


@pytest.mark.parametrize("name", SMALL_SIZES)
def test_example_is_clean(name):
    file = load_kernel_file(EXAMPLES / f"{name}.py")
    assert broken_rules(traced(file.kernel, **file.inputs(0, SMALL_SIZES[name]))) == []
