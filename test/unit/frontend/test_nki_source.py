import math

import ml_dtypes
import numpy as np
import pytest
from support.frontend import (
    EXAMPLES,
    SMALL_SIZES,
    nisa,
    nl,
    printed_function,
    round_trip,
    source_of,
    spec,
    tile,
    traced,
    write,
)
from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.parser import Parser

import gpsimd_nki as gp
from gpsimd_compiler.diagnostics import InputError
from gpsimd_compiler.dialects import nki
from gpsimd_compiler.frontend.kernel_file import load_kernel_file
from gpsimd_compiler.frontend.tracer import trace
from gpsimd_compiler.lowering.nki_source import imports, print_kernel


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.py")))
def test_example_round_trips(name):
    file = load_kernel_file(EXAMPLES / f"{name}.py")
    source = round_trip(file.kernel, **file.inputs(0, SMALL_SIZES.get(name)))
    assert max(map(len, source.splitlines())) <= 100


def test_text(tmp_path):
    path = write(
        tmp_path / "k.py",
        """
        def kernel(x, k):
            ids = nl.load(x[0:4])
            out = nl.ndarray((4, 2, 4), nl.uint32)
            nisa.tensor_scalar(ids, ids, nl.add, k, engine=nisa.engine.unknown)
            gp.call("hash", [ids.view(nl.uint32)[:, ::2]], [out.reshape((4, 8))[:, 1:3]])
            return x
        """,
    )
    kernel = traced(load_kernel_file(path).kernel, x=spec(6, 8), k=3)
    kernel.body.block.insert_op_before(nki.AssumeOp("finite-keys"), kernel.body.block.first_op)
    assert imports(kernel) == [
        "import gpsimd_nki as gp",
        "import nki",
        "import nki.isa as nisa",
        "import nki.language as nl",
    ]
    assert print_kernel(kernel, name="renamed").splitlines() == [
        "@nki.jit",
        "def renamed(x, k=3):",
        '    assert x.shape == (6, 8), f"expected x of shape (6, 8), found {x.shape}"',
        '    assert x.dtype == nl.int32, f"expected x of int32, found {x.dtype}"',
        '    assert k == 3, f"expected k = 3, found {k!r}"',
        "",
        "    # k.py:3",
        "    ids = nl.ndarray((4, 8), dtype=nl.int32)",
        "    nisa.dma_copy(dst=ids, src=x[0:4, :])",
        "    # k.py:4",
        "    out = nl.ndarray((4, 2, 4), dtype=nl.uint32)",
        "    # k.py:5",
        "    nisa.tensor_scalar(dst=ids, data=ids, op0=nl.add, operand0=3)",
        "    # k.py:6",
        '    gp.call("hash", ins=[ids.view(nl.uint32)[:, 0:7:2]], '
        "outs=[out.reshape((4, 8))[:, 1:3]])",
        "    return x",
    ]


def test_unary_tensor_scalar_keeps_the_operand_that_nki_requires():
    source = round_trip(lambda: nisa.tensor_scalar(tile(1, 1), tile(1, 1), nl.abs, None) and None)
    assert "op0=nl.abs, operand0=None" in source


@pytest.mark.parametrize("value", [-0.0, 1e-7, 3, 3.0, math.inf, -math.inf, math.nan])
def test_numbers(value):
    round_trip(lambda: nisa.memset(tile(1, 1, dtype="float32"), value) and None)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(200, dtype=np.int32).reshape(2, 100),
        np.arange(999, dtype=np.uint16),
        np.array([0.1, -0.0, np.inf], np.float32),
        np.array([0x7FC00001], np.uint32).view(np.float32),
        np.array([[1.5]], ml_dtypes.bfloat16),
    ],
)
def test_shared_constants(array):
    source = round_trip(lambda: nl.shared_constant(array))
    assert max(map(len, source.splitlines())) <= 100


@pytest.mark.parametrize(
    ("value", "other"),
    [
        (4, 5),
        (None, 0),
        (math.nan, 0.0),
        ("{a}\"'\\\né", "a"),
        ([1, 2], [1, 2, 3]),
        ([[1], (math.nan, None)], [[2], (math.nan, None)]),
        (nl.int32, nl.int8),
    ],
)
def test_constants_are_asserted(value, other):
    def kernel(k, x):
        return [x]

    round_trip(kernel, k=value, x=spec(1))
    printed = printed_function(trace(kernel, {"k": value, "x": spec(1)}))
    for inputs, message in [
        ({"k": other, "x": spec(1)}, "expected k = "),
        ({"k": value, "x": spec(2)}, r"expected x of shape \(1,\), found \(2,\)"),
        ({"k": value, "x": spec(1, dtype="int8")}, "expected x of int32, found int8"),
    ]:
        with pytest.raises(InputError, match=message):
            trace(printed, inputs)


def test_defaults_still_apply():
    def kernel(x, scale=2, bias=None, config=print):
        pass

    round_trip(kernel, x=spec(1), bias=spec(1))


def test_names_never_clash():
    language, isa = nl, nisa

    def kernel(nl, nisa, tile, math, body):
        len = language.ndarray((1, 1), "float32", name="label", address=(0, 4))
        isa.memset(len, float("inf"))
        nki = language.load(nl)
        language.fori_loop(0, 2, lambda i: isa.dma_copy(language.empty_like(nki), tile))

    inputs = dict.fromkeys(["nl", "nisa", "tile", "math", "body"], spec(1, 1))
    assert "import nki.language as nl_1" in round_trip(kernel, **inputs)


def test_parsed_ir_prints_as_a_kernel_that_traces():
    context = Context()
    context.load_dialect(Builtin)
    context.load_dialect(nki.NKI)
    text = """
        nki.kernel @k(%x: !nki.tensor<int32[4, 2], hbm>) {
          nki.range %x in [0, 3]
          %0 = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
          %if.x = nki.alloc : !nki.tensor<int32[8], sbuf>
          nki.tensor_copy(dst = ap(%0, [[7, 1], [1, 1]], offset = 3), src = ap(%if.x, [[1, 1]]))
          nki.return None
        }
    """
    module = Parser(context, text).parse_module()
    assert "dst=tile[1:2, 1:2], src=if_x.ap([[1, 1]])" in source_of(module)
    trace(printed_function(module), {"x": spec(4, 2)})


def test_long_call_is_wrapped():
    def kernel():
        wide = tile(4, 100)
        gp.call("op", [wide[:, 10 * i : 10 * i + 5] for i in range(8)], [wide])
        gp.call("op", [], [wide])

    assert max(map(len, round_trip(kernel).splitlines())) <= 100
